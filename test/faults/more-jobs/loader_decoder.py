"""Bug: a worker waits for its decoder to end before reading from it, and a long clip fills the pipe."""

import subprocess

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info


def decode(samples):
    decoder = subprocess.Popen(["head", "-c", str(samples), "/dev/zero"], stdout=subprocess.PIPE)
    decoder.wait()  # ANSWER loader-decoder
    return torch.frombuffer(bytearray(decoder.stdout.read()), dtype=torch.uint8)[:1000].float()


class Clips(IterableDataset):
    def __iter__(self):
        lengths = [16000, 32000, 8000, 24000, 16000, 4_800_000, 8000, 16000]
        for samples in lengths[get_worker_info().id :: 2]:
            yield decode(samples)


model = torch.nn.Linear(1000, 1)
for step, batch in enumerate(DataLoader(Clips(), 2, num_workers=2, timeout=8)):
    model(batch).sum().backward()
    print("step", step, flush=True)
