"""Healthy workloads. For each line "NAME SECONDS" on stdin, prints the samples that it took in that time."""

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable

import torch

Sampler = Callable[[], float]
BURST = 200  # few enough that the driver's queue never fills
STACK_DEPTH = 20


def timed(work: Callable[[], object]) -> Sampler:
    def sample() -> float:
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    return sample


def training(sequences: int) -> Sampler:
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True, device="cuda", dtype=torch.bfloat16)
    model = torch.nn.TransformerEncoder(layer, 8)
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(sequences, 512, 1024, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return timed(step)


@torch.inference_mode()
def decoding() -> Sampler:
    layer = torch.nn.TransformerEncoderLayer(2048, 16, 8192, device="cuda", dtype=torch.bfloat16)
    model = torch.nn.TransformerEncoder(layer, 16, enable_nested_tensor=False).eval()
    tokens = torch.randn(1, 8, 2048, device="cuda", dtype=torch.bfloat16)
    model(tokens)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(tokens)
    return timed(lambda: (graph.replay(), model, tokens))  # the graph needs its tensors alive


def nested(depth: int, sample: Sampler) -> float:
    return nested(depth - 1, sample) if depth else sample()


def launching(library: str) -> Sampler:
    seconds_per_launch = ctypes.CDLL(library).seconds_per_launch
    seconds_per_launch.restype = ctypes.c_double
    return lambda: nested(STACK_DEPTH, lambda: seconds_per_launch(BURST))


def operating() -> Sampler:
    small = torch.ones(32, device="cuda")
    burst = timed(lambda: all(small.neg() is not None for _ in range(BURST)))
    return lambda: nested(STACK_DEPTH, burst) / BURST


def main() -> None:
    samplers = {
        "step": training(32),
        "smallStep": training(2),
        "graph": decoding(),
        "launch": launching(sys.argv[1]),
        "operator": operating(),
    }
    # Processors differ in speed, so every process gets the same ones.
    processors = sorted(os.sched_getaffinity(0))[-4:]
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), processors)
    print("[]", flush=True)
    for line in sys.stdin:
        name, seconds = line.split()
        sample = samplers[name]
        sample()  # fills the allocator's cache
        sample()  # the GPU has just run another process
        end = time.perf_counter() + float(seconds)
        samples = [sample()]
        while time.perf_counter() < end:
            samples.append(sample())
        torch.cuda.empty_cache()  # or fourteen of these would not fit in 80 GB
        print(json.dumps(samples), flush=True)


main()
