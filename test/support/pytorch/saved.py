"""Lists what the autograd graph holds, and says how often a checkpointed function has run."""

import json

import torch
from faultscene_probe.saved_tensors import saved_for_backward
from faultscene_probe.training import module_paths
from torch.utils.checkpoint import checkpoint

runs = []


def layer(x):
    runs.append(1)
    return x.sin()


shared = torch.nn.ReLU()
model = torch.nn.Sequential(torch.nn.Embedding(5, 3), shared, shared)
wrapped = torch.nn.DataParallel(model)
loss = checkpoint(layer, model[0](torch.arange(4).view(2, 2) + 1), use_reentrant=False).sum()
shapes = [list(tensor.shape) for tensor in saved_for_backward([loss], torch)]
paths = list(module_paths([wrapped, *model.modules()]).values())
print(json.dumps({"shapes": shapes, "runs": len(runs), "paths": paths}))
