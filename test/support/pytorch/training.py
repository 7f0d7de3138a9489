"""Trains on the CPU, and launches on the stand-in driver where a GPU's kernels would be. Usage: training.py <fault>"""

import sys
import traceback

import torch
from gpu import BAD_PAGE, Gpu

gpu = Gpu()


class Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        gpu.launch()
        return x + 1

    @staticmethod
    def backward(ctx, grad):
        if sys.argv[1] == "raise":
            raise KeyError
        gpu.launch(BAD_PAGE)
        return grad


class Head(torch.nn.Module):
    def forward(self, x):
        return Lookup.apply(x)  # FORWARD


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = torch.nn.ModuleList([Head(), Head()])

    def forward(self, x):
        return self.heads[1](x * 2)


model = Model()
loss = model(torch.ones(4, 8, requires_grad=True)).sum()
gpu.synchronize()
try:
    loss.backward()
except KeyError as error:
    print("RESULT", [frame.name for frame in traceback.extract_tb(error.__traceback__)])
gpu.synchronize()
