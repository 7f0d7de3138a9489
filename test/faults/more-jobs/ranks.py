"""Three ranks with a bug each way.

uneven  Rank 2 has one batch fewer, so it waits in the closing barrier while the others wait for its gradients.
marker  Rank 0 polls for a file under another name than it was written with, while the others wait in a barrier.
"""

import datetime
import os
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch import nn


def save(rank, folder, model):
    torch.save(model.state_dict(), folder / f"shard-{rank}.pt")
    if rank == 0:
        while not all((folder / f"shard_{other}.pt").exists() for other in range(3)):
            time.sleep(0.5)  # ANSWER ranks-marker
        (folder / "complete").touch()
    dist.barrier()


def train(rank, folder, bug):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    limit = datetime.timedelta(seconds=7)
    dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=3, timeout=limit)
    model = nn.parallel.DistributedDataParallel(nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for batch in torch.randn(14 if bug == "uneven" else 15, 8, 16)[rank::3]:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    if bug == "marker":
        save(rank, folder, model)
    dist.barrier()  # ANSWER ranks-uneven
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made:
        mp.start_processes(train, (Path(made), sys.argv[1]), nprocs=3, start_method="fork")
