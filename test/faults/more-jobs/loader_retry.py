"""Bug: the dataset tries a damaged sample again for ever, so one worker is busy and never delivers."""

import json

import torch
from torch.utils.data import DataLoader, Dataset


class Records(Dataset):
    def __init__(self):
        self.lines = [json.dumps([float(at)] * 8) for at in range(64)]
        self.lines[45] = self.lines[45][:-3]

    def __len__(self):
        return len(self.lines)

    def __getitem__(self, at):
        while True:
            try:
                return torch.tensor(json.loads(self.lines[at]))  # ANSWER loader-retry
            except ValueError:
                continue


model = torch.nn.Linear(8, 1)
for step, batch in enumerate(DataLoader(Records(), 4, num_workers=2, timeout=8)):
    model(batch).sum().backward()
    print("step", step, flush=True)
