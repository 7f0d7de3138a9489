"""Triton kernels whose tensor descriptors do not fit their tensors. They need sm_90. Usage: descriptors.py <name>"""

import json
import sys

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


def truth(**facts):
    print("truth", json.dumps(facts), flush=True)


def at_edge(rows, columns):
    """It fills a segment of its own, and the one after it is given back."""
    tensors = [torch.zeros(rows, columns, device="cuda") for _ in range(3)]
    lowest = min(tensors, key=torch.Tensor.data_ptr)
    del tensors
    torch.cuda.empty_cache()
    return lowest


@triton.jit
def sum_tiles(tiles, out, ROWS: tl.constexpr):
    tile = tiles.load([tl.program_id(0) * ROWS, 0])  # FAULT triton-padded-descriptor
    tl.store(out + tl.program_id(0), tl.sum(tile))


def triton_padded_descriptor():
    out = torch.zeros(64, device="cuda")
    x = at_edge(1024, 8192)
    padded = TensorDescriptor(x, [1088, 8192], [8192, 1], [64, 32])
    truth(
        kernel="sum_tiles",
        category="memory-fault",
        access="read",
        argument=0,
        name="tiles",
        block=[16, 0, 0],
        cause="bad-tensor-map",
    )
    sum_tiles[(17,)](padded, out, ROWS=64)  # LAUNCH triton-padded-descriptor


@triton.jit
def clear_tiles(x, rows, columns, stride, ROWS: tl.constexpr):
    tiles = tl.make_tensor_descriptor(x, [rows, columns], [stride, 1], [ROWS, 32])
    tiles.store([tl.program_id(0) * ROWS, 0], tl.zeros([ROWS, 32], tl.float32))  # FAULT triton-device-descriptor


def triton_device_descriptor():
    scratch = torch.zeros(1 << 16, dtype=torch.int8, device="cuda")
    triton.set_allocator(lambda size, alignment, stream: scratch)
    x = at_edge(1024, 8192)
    truth(kernel="clear_tiles", category="memory-fault", access="write", cause="bad-tensor-map")
    clear_tiles[(16,)](x, 1024, 8192, 8192 + 256, ROWS=64)  # LAUNCH triton-device-descriptor


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
    torch.cuda.synchronize()
