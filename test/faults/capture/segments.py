"""A fault over tensors of known content: element i is 7 * i + the tensor's seed. Usage: segments.py <name>"""

import json
import os
import sys

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch
import triton
import triton.language as tl


def filled(seed, count):
    print("uploaded", seed, count)
    return (7 * torch.arange(count, dtype=torch.int32) + seed).cuda()


@triton.jit
def add_far(large, small, out, far):
    tl.store(out, tl.load(large) + tl.load(small + far))  # FAULT triton-expandable


def triton_expandable():
    """The large tensor starts inside one chunk of its segment, and spans several."""
    before = torch.empty(3 << 20, dtype=torch.uint8, device="cuda")
    large, small, out = filled(1, 11_000_001), filled(2, 77), torch.zeros(1, dtype=torch.int32, device="cuda")
    truth = {"kernel": "add_far", "category": "memory-fault", "access": "read", "argument": 1, "shape": [77]}
    print("truth", json.dumps(truth), flush=True)
    add_far[(1,)](large, small, out, 1 << 38)  # LAUNCH triton-expandable
    print(out.item(), len(before))


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
