"""Takes three steps of an optimizer, and prints the inventory."""

import torch
from faultscene_probe import fault

torch.cuda.init()
torch.autograd.profiler.record_function = torch.profiler.record_function  # the stand-in's
weight = torch.ones(2, requires_grad=True)
optimizer = torch.optim.Adam([weight], lr=0.1, foreach=False)
for _ in range(3):
    weight.sum().backward()
    optimizer.step()
fault.save(b"/dev/stdout", False)
