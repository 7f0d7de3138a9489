"""Bug: at step 5 an anchor is its own positive. The loss is finite, and the root of a distance of 0 has no gradient."""

import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(3)


def distance(a, b):
    return (a - b).pow(2).sum(-1).sqrt()  # ANSWER nan-triplet


tower = nn.Sequential(nn.Linear(20, 64), nn.ReLU(), nn.Linear(64, 16)).to(device)
optimizer = torch.optim.SGD(tower.parameters(), 0.01, momentum=0.9)
for step in range(8):
    anchors, positives, negatives = torch.randn(3, 32, 20, device=device)
    if step == 5:
        positives[9] = anchors[9]
    a, p, n = tower(anchors), tower(positives), tower(negatives)
    loss = (distance(a, p) - distance(a, n) + 1).clamp(min=0).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print("RESULT", step, loss.item())
