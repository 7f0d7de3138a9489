"""Bug: validation runs with gradients on and sums the loss, so `total` keeps every batch's graph (2 GiB cap)."""

import torch
from torch import nn

torch.cuda.set_per_process_memory_fraction(2 * 2**30 / torch.cuda.mem_get_info()[1])


class Trainer:
    def __init__(self):
        self.model = nn.Sequential(nn.Linear(512, 4096), nn.Tanh(), nn.Linear(4096, 512)).cuda()

    def loss_of(self, batch):
        return (self.model(batch) - batch).square().mean()

    def validate(self, batches):
        self.model.eval()
        total = 0
        for batch in batches:
            total += self.loss_of(batch.cuda())  # ANSWER oom-validation
        return total


print(Trainer().validate(torch.zeros(2048, 512) for _ in range(400)))
