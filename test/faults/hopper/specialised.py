"""A warp-specialised Gluon kernel that deadlocks. It needs sm_90, and ends after 8 s. Usage: specialised.py <name>"""

import json
import os
import sys
import time

import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier


def truth(**facts):
    print("truth", json.dumps(facts), flush=True)


@gluon.jit
def producer(full, empty, steps):
    for step in range(steps - 1):
        mbarrier.wait(empty.index(step % 2), (step // 2 & 1) ^ 1)
        mbarrier.arrive(full.index(step % 2), count=1)


@gluon.jit
def consumer(full, empty, steps, out):
    for step in range(steps):
        mbarrier.wait(full.index(step % 2), step // 2 & 1)  # FAULT triton-producer-hang
        gl.store(out, step)
        mbarrier.arrive(empty.index(step % 2), count=1)


@gluon.jit
def hand_over(out, steps):
    full = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    for stage in gl.static_range(2):
        mbarrier.init(full.index(stage), count=1)
        mbarrier.init(empty.index(stage), count=1)
    gl.warp_specialize([(consumer, (full, empty, steps, out)), (producer, (full, empty, steps))], [1], [24])


def triton_producer_hang():
    out = torch.empty(1, dtype=torch.int32, device="cuda")
    truth(kernel="hand_over", category="hang", cause="barrier-deadlock")
    hand_over[(2,)](out, 8, num_warps=4)  # LAUNCH triton-producer-hang
    time.sleep(8)
    os._exit(1)


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
