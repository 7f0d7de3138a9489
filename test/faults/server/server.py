"""A worker shaped like an inference server: spawned, with a frozen heap, CUDA graphs and a cache of 90% of the GPU."""

import gc
import json
import multiprocessing
import sys

import torch
import triton
import triton.language as tl

LAYERS, BATCH, PAGES_PER_REQUEST, PAGE_TOKENS, WIDTH = 2, 8, 16, 16, 256
CACHE_SHARE = 0.9


@triton.jit
def paged_attention(query, cache, block_table, lengths, out, table_stride, TOKENS: tl.constexpr, WIDTH: tl.constexpr):
    request = tl.program_id(0)
    columns = tl.arange(0, WIDTH)
    within_page = tl.arange(0, TOKENS)[:, None] * WIDTH + columns[None, :]
    own = tl.load(query + request * WIDTH + columns).to(tl.float32)
    total = tl.zeros([WIDTH], tl.float32)
    for step in range(tl.cdiv(tl.load(lengths + request), TOKENS)):
        page = tl.load(block_table + request * table_stride + step).to(tl.int64)
        keys = tl.load(cache + page * TOKENS * WIDTH + within_page).to(tl.float32)  # FAULT triton-server
        total += tl.sum(tl.sigmoid(tl.sum(keys * own[None, :], 1))[:, None] * keys, 0)
    tl.store(out + request * WIDTH + columns, total)


class Runner:
    def __init__(self):
        gpu = {"device": "cuda", "dtype": torch.bfloat16}
        self.layers = torch.nn.ModuleList(torch.nn.Linear(WIDTH, WIDTH, **gpu) for _ in range(LAYERS))
        self.inputs = torch.ones(BATCH, WIDTH, **gpu)
        self.block_table = torch.zeros(BATCH, PAGES_PER_REQUEST, dtype=torch.int32, device="cuda")
        self.lengths = torch.full((BATCH,), 100, dtype=torch.int32, device="cuda")
        pages = int(CACHE_SHARE * torch.cuda.mem_get_info()[1]) // (LAYERS * PAGE_TOKENS * WIDTH * 2)
        self.kv_caches = [torch.zeros(pages, PAGE_TOKENS, WIDTH, **gpu) for _ in range(LAYERS)]
        self.forward()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = self.forward()

    @torch.inference_mode()
    def forward(self):
        hidden = self.inputs
        for layer, cache in zip(self.layers, self.kv_caches):
            query = layer(hidden)
            hidden = torch.empty_like(query)
            arguments = query, cache, self.block_table, self.lengths, hidden, PAGES_PER_REQUEST, PAGE_TOKENS, WIDTH
            paged_attention[(BATCH,)](*arguments)  # LAUNCH triton-server
        return hidden

    def step(self, block_table):
        self.block_table.copy_(torch.tensor(block_table))
        self.graph.replay()
        return self.outputs.argmax(1).tolist()


def serve(connection):
    runner = Runner()
    gc.collect()
    gc.freeze()
    connection.send(list(runner.kv_caches[0].shape))
    while True:
        connection.send(runner.step(connection.recv()))


def triton_server():
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=serve, args=(theirs,), daemon=True).start()
    theirs.close()
    truth = {"kernel": "paged_attention", "category": "memory-fault", "access": "read", "argument": 1, "name": "cache"}
    truth |= {"block": [5, 0, 0], "badElement": [5, 4], "badValue": 900_000_000, "dtype": "bfloat16"}
    print("truth", json.dumps({**truth, "shape": ours.recv()}), flush=True)
    table = [[request * PAGES_PER_REQUEST + page for page in range(PAGES_PER_REQUEST)] for request in range(BATCH)]
    for step in range(50):
        if step == 40:
            table[5][4] = 900_000_000
        ours.send(table)
        ours.recv()


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
