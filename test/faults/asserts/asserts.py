"""PyTorch's everyday device asserts. Usage: asserts.py <name>"""

import json
import sys

import torch
from torch.nn import functional


def spoiled(shape, below, at, value):
    """Valid indices, but for one."""
    indices = torch.arange(torch.Size(shape).numel()).reshape(shape) % below
    indices[at] = value
    flat = int(torch.arange(indices.numel()).reshape(shape)[at])
    truth(badElement=[list(at), [flat]], badValue=value)
    return indices.cuda()


def truth(**facts):
    print("truth", json.dumps({"category": "device-assert", **facts}), flush=True)


def ones(*shape):
    return torch.ones(shape, device="cuda")


def torch_small_embedding():
    table, tokens = ones(100, 30), spoiled((2, 5), 100, (1, 3), 100)
    functional.embedding(tokens, table).sum().item()  # LAUNCH torch-small-embedding


def torch_index():
    scores, rows, columns = ones(50, 70), torch.arange(40, device="cuda"), spoiled((40,), 70, (23,), -71)
    scores[rows, columns].sum().item()  # LAUNCH torch-index


def torch_index_put():
    cache, slots = ones(128, 24), spoiled((16,), 128, (9,), 4000)
    cache[slots] = ones(16, 24)  # LAUNCH torch-index-put
    cache.sum().item()


def torch_gather():
    logits, picks = ones(4, 12, 500), spoiled((4, 12, 3), 500, (2, 7, 1), 500)
    logits.gather(2, picks).sum().item()  # LAUNCH torch-gather


def torch_scatter():
    one_hot, labels = ones(32, 10), spoiled((32, 1), 10, (30, 0), 255)
    one_hot.scatter_(1, labels, 0.0).sum().item()  # LAUNCH torch-scatter


def torch_cross_entropy():
    logits, labels = ones(256, 10), spoiled((256,), 10, (131,), 10)
    functional.cross_entropy(logits, labels).item()  # LAUNCH torch-cross-entropy


def torch_segmentation_loss():
    scores, mask = ones(2, 21, 16, 16), spoiled((2, 16, 16), 21, (1, 4, 9), 255)
    functional.nll_loss(scores, mask).item()  # LAUNCH torch-segmentation-loss


def torch_multinomial():
    probabilities = ones(8, 1000) / 1000
    probabilities[3, 412] = -0.5
    truth(badElement=[[3, 412], [3412]], badValue=-0.5, cause="bad-value")
    torch.multinomial(probabilities, 1).tolist()  # LAUNCH torch-multinomial


def torch_nan_logits():
    logits = ones(1, 32000).half()
    logits[0, 5] = float("inf")
    truth(badElement=[[0, 0], [0]], cause="bad-value")
    torch.multinomial(logits.softmax(-1), 1).tolist()  # LAUNCH torch-nan-logits


def torch_many_samples():
    weights = ones(4, 300)
    weights[2, 44] = -3
    truth(badElement=[[2, 44], [644]], badValue=-3, cause="bad-value")
    torch.multinomial(weights, 16, replacement=True).tolist()  # LAUNCH torch-many-samples


def torch_index_add():
    sums, targets = ones(50, 8), spoiled((400,), 50, (333,), 50)
    sums.index_add_(0, targets, ones(400, 8)).sum().item()  # LAUNCH torch-index-add


def torch_loss_per_token():
    logits, labels = ones(512, 100), spoiled((512,), 100, (400,), -1)
    functional.cross_entropy(logits, labels, reduction="none").sum().item()  # LAUNCH torch-loss-per-token


def torch_odd_embedding():
    table, tokens = ones(77, 33), spoiled((4, 50), 77, (3, 21), 77).int()
    functional.embedding(tokens, table).sum().item()  # LAUNCH torch-odd-embedding


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
