"""A fault among hundreds of unfinished launches of kernels that have run before. Usage: queued.py <name>"""

import json
import sys

import torch
import triton
import triton.language as tl

LAYERS, BAD_LAYER = 48, 29


@triton.jit
def read_pages(cache, page_table, out, PAGE: tl.constexpr):
    row, lanes = tl.program_id(0), tl.arange(0, PAGE)
    page = tl.load(page_table + row)
    values = tl.load(cache + page * PAGE + lanes)  # FAULT triton-queued triton-long-graph
    tl.store(out + row * PAGE + lanes, values)


def model():
    caches = [torch.randn(16, 1024, device="cuda", dtype=torch.bfloat16) for _ in range(LAYERS)]
    tables = [torch.arange(64, device="cuda") % 16 for _ in range(LAYERS)]
    weights = [torch.randn(1024, 1024, device="cuda", dtype=torch.bfloat16) for _ in range(LAYERS)]

    def step():
        x = torch.ones(64, 1024, device="cuda", dtype=torch.bfloat16)
        for cache, table, weight in zip(caches, tables, weights):
            out = torch.empty_like(x)
            # A temporary, whose memory the next layer takes over.
            read_pages[(64,)](cache, table + 0, out, PAGE=1024)  # LAUNCH triton-queued triton-long-graph
            x = torch.nn.functional.layer_norm(torch.relu(x @ weight) + out, [1024])
        return x

    for _ in range(3):
        step()
    return step, caches[BAD_LAYER], tables[BAD_LAYER]


def spoil(cache, table):
    table[37] = 900_000_000
    start = cache.data_ptr() + 900_000_000 * 2048
    facts = {"kernel": "read_pages", "category": "memory-fault", "block": [37, 0, 0], "argument": 0}
    element = {"badElement": [37], "badValue": 900_000_000, "addressRange": [hex(start), hex(start + 2048)]}
    print("truth", json.dumps(facts | element), flush=True)


def triton_queued():
    step, cache, table = model()
    torch.cuda._sleep(100_000_000)
    spoil(cache, table)
    for _ in range(3):
        step()
    torch.cuda.synchronize()


def triton_long_graph():
    step, cache, table = model()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    graph.replay()
    spoil(cache, table)
    graph.replay()
    torch.cuda.synchronize()


globals()[sys.argv[1].replace("-", "_")]()
