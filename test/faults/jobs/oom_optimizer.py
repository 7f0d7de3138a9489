"""Bug: weights and gradients fit under the 3 GiB cap, and Adam's two moments do not. The program logs and exits."""

import logging
import sys

import torch
from torch import nn

torch.cuda.set_per_process_memory_fraction(3 * 2**30 / torch.cuda.mem_get_info()[1])


def main():
    net = nn.Sequential(*(nn.Linear(4096, 4096, device="cuda") for _ in range(15)))
    adam = torch.optim.Adam(net.parameters())
    for _ in range(3):
        net(torch.randn(8, 4096, device="cuda")).sum().backward()
        adam.step()  # ANSWER oom-optimizer


try:
    main()
except RuntimeError:
    logging.exception("training failed")
    sys.exit(3)
