"""Steps outside a tensor in seeded ways, each in a process of its own. Usage: overruns.py end|start

Prints one line of JSON for each: what it did, by how many bytes, and whether the GPU raised an error.
"""

import itertools
import json
import multiprocessing
import os
import random
import sys

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["at"], do_not_specialize_on_alignment=["victim"])
def touch(victim, out, at: tl.int64, WRITE: tl.constexpr):
    if WRITE:
        tl.store(victim + at, 1.0)
    else:
        tl.store(out, tl.load(victim + at))


def cases(side):
    seeded = random.Random(side)
    ways = list(itertools.product(["read", "write"], ["element", "row"], ["eager", "graph input", "made in a graph"]))
    sizes = [100, 10**9] + [int(10 ** seeded.uniform(2, 9)) for _ in range(2 * len(ways) - 2)]
    seeded.shuffle(sizes)
    for (kind, step, place), size in zip(2 * ways, sizes):
        columns = max(5, int((size / 4) ** 0.5))
        columns += -columns % 4 if size > 100 and seeded.random() < 0.8 else 0
        rows = max(1, size // 4 // columns)
        far = 1 if step == "element" else columns
        yield {"kind": kind, "step": step, "place": place, "shape": [rows, columns], "bytesOutside": 4 * far}


def attempt(case):
    rows, columns = case["shape"]
    far = case["bytesOutside"] // 4
    at = rows * columns - 1 + far if sys.argv[1] == "end" else -far
    out, victim = torch.zeros(1, device="cuda"), torch.zeros(rows, columns, device="cuda")
    touch[(1,)](victim, out, 0, case["kind"] == "write")
    torch.cuda.synchronize()
    try:
        if case["place"] == "eager":
            touch[(1,)](victim, out, at, case["kind"] == "write")
        else:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                target = victim if case["place"] == "graph input" else victim + 1
                touch[(1,)](target, out, at, case["kind"] == "write")
            graph.replay()
        torch.cuda.synchronize()
        error = None
    except RuntimeError as raised:
        error = str(raised).splitlines()[0]
    print(json.dumps({**case, "pid": os.getpid(), "error": error}), flush=True)
    os._exit(0)


running = []
for each in cases(sys.argv[1]):
    if len(running) == 2:
        running.pop(0).join()
    running.append(multiprocessing.get_context("fork").Process(target=attempt, args=(each,)))
    running[-1].start()
