"""Mistakes that only guards notice. Usage: misses.py <name>"""

import json
import sys


def truth(**facts):
    print("truth", json.dumps(facts), flush=True)


def triton_dropped_tail():
    import torch
    from kernels import total

    values, out = torch.ones(1000, device="cuda"), torch.zeros(1, device="cuda")  # ALLOCATED
    truth(kernel="total", category="memory-fault", access="read", argument=0, name="values")
    total[(1,)](values, out, 1000, BLOCK=1024)  # LAUNCH triton-dropped-tail
    print("RESULT", out.item())


def triton_stale_address():
    import torch
    from kernels import gather_through

    weights, out = torch.ones(1000, device="cuda"), torch.zeros(1, device="cuda")
    address = weights.data_ptr()
    gather_through[(1,)](address, out)
    torch.cuda.synchronize()
    del weights
    truth(kernel="gather_through", category="memory-fault", access="read", cause="use-after-free")
    gather_through[(1,)](address, out)  # LAUNCH triton-stale-address
    print("RESULT", out.item())


def cupy_one_too_many():
    import cupy

    source = 'extern "C" __global__ void clear(float* x, int n) { if (threadIdx.x <= n) x[threadIdx.x] = 0; }'
    values = cupy.ones(100, dtype=cupy.float32)
    truth(kernel="clear", category="memory-fault", access="write", argument=0, thread=[100, 0, 0])
    cupy.RawKernel(source, "clear")((1,), (128,), (values, cupy.int32(100)))  # LAUNCH cupy-one-too-many
    print("RESULT", values.get().sum())


globals()[sys.argv[1].replace("-", "_")]()
