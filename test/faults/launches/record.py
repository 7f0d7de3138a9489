"""Triton launches for the record that Python keeps. Usage: record.py illegal-access | assert | cost"""

import json
import sys
import timeit

import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.jit
def scale(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) * tl.load(y + at, at < n), at < n)


@triton.jit
def gather(table, rows, out, count, CHECK: tl.constexpr, WIDTH: tl.constexpr):
    row = tl.load(rows + tl.program_id(0))
    if CHECK:
        tl.device_assert(row < count, "no such row")
    tl.store(out + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH), tl.load(table + row * WIDTH + tl.arange(0, WIDTH)))


def fault(check):
    table, out = torch.ones(16, 8, device=DEVICE), torch.empty(4, 8, device=DEVICE)
    rows = torch.tensor([0, 1, 1 << 36, 3], device=DEVICE)
    scale[(1,)](table, table, table, 128, BLOCK=128)
    gather[(4,)](table, rows, out, 16, CHECK=check, WIDTH=8, debug=check)  # LAUNCH
    torch.cuda.synchronize()


def cost():
    """Nanoseconds that the record adds to a launch with three tensors: the hooked call, less Triton's own."""
    x, y, out = torch.ones(3, 4, 32, device=DEVICE)
    kernel = scale[(1,)](x, y, out, 128, BLOCK=128)
    hooked = type(kernel).launch_metadata
    scope = {"kernel": kernel, "args": (x, y, out, 128, 128), "launch": lambda: scale[(1,)](x, y, out, 128, BLOCK=128)}

    def best(statement, function):
        return min(timeit.repeat(statement, globals={**scope, "call": function}, number=50, repeat=50)) / 50 * 1e9

    call = "call(kernel, (1,), 0, *args)"
    rounds = [(best(call, hooked), best(call, hooked.__wrapped__), best("launch()", None)) for _ in range(8)]
    ours, own, launch = map(min, zip(*rounds))
    print(json.dumps({"added": round(ours - own), "hooked": round(ours), "own": round(own), "launch": round(launch)}))


cost() if sys.argv[1] == "cost" else fault(sys.argv[1] == "assert")
