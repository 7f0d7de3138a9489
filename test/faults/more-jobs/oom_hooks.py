"""Bug: hooks keep each layer's output of every batch on the GPU, in `self.features` (2 GiB cap). No graph is kept."""

from collections import defaultdict

import torch
from torch import nn

torch.cuda.set_per_process_memory_fraction(2 * 2**30 / torch.cuda.mem_get_info()[1])


class Recorder:
    def __init__(self, model):
        self.features = defaultdict(list)
        for name, layer in model.named_children():
            if isinstance(layer, nn.Linear):
                layer.register_forward_hook(lambda _, inputs, output, name=name: self.features[name].append(output))


@torch.no_grad()
def collect(model):
    recorder = Recorder(model)
    for _ in range(300):
        model(torch.randn(2048, 1024, device="cuda"))  # ANSWER oom-hooks
    return {name: torch.cat(outputs).std() for name, outputs in recorder.features.items()}


print(collect(nn.Sequential(nn.Linear(1024, 2048), nn.GELU(), nn.Linear(2048, 1024)).cuda()))
