"""After a fault, prints what each call that waits, queries or copies gives. Usage: calls.py FAULT FIRST_CALL"""

import fcntl
import os
import sys
import time

import torch
import triton
import triton.language as tl

DATA = torch.ones(1024, device="cuda")
PINNED = torch.empty(1024, pin_memory=True)
EVENT, GRAPH = torch.cuda.Event(), torch.cuda.CUDAGraph()
DATA.neg()
with torch.cuda.graph(GRAPH):
    DATA.neg()


@triton.jit
def read_far(data, far):
    tl.store(data, tl.load(data + far.to(tl.int64) * 4096))


def memory():
    read_far[(1,)](torch.ones(1 << 16, device="cuda"), 3)
    torch.cuda._sleep(200_000_000)  # the host must be past its launch before the kernel faults
    read_far[(1,)](DATA, 900_000_001)


def failed_assert():
    index = torch.tensor([5000], device="cuda")
    DATA[index * 0]
    torch.cuda._sleep(200_000_000)
    DATA[index]


CALLS = {
    "synchronize": torch.cuda.synchronize,
    "stream-query": torch.cuda.current_stream().query,
    "event-query": EVENT.query,
    "copy": DATA.cpu,
    "async-copy": lambda: PINNED.copy_(DATA, non_blocking=True),
    "item": DATA[0].item,
    "graph-replay": GRAPH.replay,
}

fault, first = sys.argv[1:]
# The driver can take half a minute over faults that come at once, so copies of this program take turns.
fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)
{"memory": memory, "assert": failed_assert}[fault]()
EVENT.record()
time.sleep(0.5)
for name in [first, *CALLS]:
    try:
        print(name, "returned", CALLS[name]())
    except RuntimeError as error:
        print(name, "raised", type(error).__name__, str(error).splitlines()[0])
torch.cuda.synchronize()
