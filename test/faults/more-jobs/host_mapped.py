"""Bug: a checkpoint is loaded with `mmap=True`, and its file is then opened for writing, which cuts it short."""

import tempfile
from pathlib import Path

import torch
from torch import nn

path = Path(tempfile.mkdtemp(), "latest.pt")
torch.save(nn.Linear(512, 512).state_dict(), path)
model = nn.Linear(512, 512)
model.load_state_dict(torch.load(path, mmap=True), assign=True)
print("RESULT", model(torch.ones(512)).shape, flush=True)
with path.open("wb") as file:
    halved = {name: weight.half() for name, weight in model.state_dict().items()}  # ANSWER host-mapped
    torch.save(halved, file)
