"""Programs that the probe must get along with. Usage: beside.py <name>"""

import sys
import threading
import time

import torch


def profiled():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        torch.ones(8, device="cuda")[torch.tensor([9], device="cuda")]
        torch.cuda.synchronize()


def healthy():
    """Quiet spells, graph captures and a second stream, none of which is a hang."""
    x = torch.ones(256, 256, device="cuda")
    y = x @ x
    for _ in range(3):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            time.sleep(0.3)
            y = x @ x
        graph.replay()
    with torch.cuda.stream(torch.cuda.Stream()):
        thread = threading.Thread(target=lambda: [x + 1 for _ in range(5000)])
        thread.start()
        thread.join()
    time.sleep(2.5)
    print(int(y.sum()))


globals()[sys.argv[1]]()
