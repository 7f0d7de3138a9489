"""Times training steps of a small Llama for each line of input: wall time on a GPU, and CPU time without one."""

import contextlib
import sys
import time

import torch
import torch.nn.functional as F
from torch import nn

layers, width, batch, length, steps = map(int, sys.argv[1:6])
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.set_num_threads(1)


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x):
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.o = (nn.Linear(width, width, bias=False) for _ in range(4))
        self.gate, self.up = (nn.Linear(width, width * 11 // 4, bias=False) for _ in range(2))
        self.down = nn.Linear(width * 11 // 4, width, bias=False)
        self.first, self.second = Norm(), Norm()

    def forward(self, x, cos, sin):
        normed = self.first(x)
        q, k, v = (part(normed).view(batch, length, -1, 64).transpose(1, 2) for part in (self.q, self.k, self.v))
        q, k = (one * cos + torch.cat((-one[..., 32:], one[..., :32]), -1) * sin for one in (q, k))
        x = x + self.o(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(x.shape))
        normed = self.second(x)
        return x + self.down(F.silu(self.gate(normed)) * self.up(normed))


class Llama(nn.Module):
    def __init__(self, words):
        super().__init__()
        self.embed, self.head = nn.Embedding(words, width), nn.Linear(width, words, bias=False)
        self.layers = nn.ModuleList(Layer() for _ in range(layers))
        self.register_buffer("angles", torch.arange(length)[:, None] * 0.9 ** torch.arange(32).repeat(2))

    def forward(self, tokens):
        x, cos, sin = self.embed(tokens), self.angles.cos(), self.angles.sin()
        for layer in self.layers:
            x = layer(x, cos, sin)
        return F.cross_entropy(self.head(x).flatten(0, 1).float(), tokens.flatten())


model = Llama(8 * width).to(device, torch.bfloat16 if device == "cuda" else torch.float32)
optimizer = torch.optim.AdamW(model.parameters(), 1e-5)
tokens = torch.randint(0, 8 * width, (batch, length), device=device)
anomalies = torch.autograd.detect_anomaly if "anomaly" in sys.argv else contextlib.nullcontext


def now():
    if device == "cpu":
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


def step():
    with anomalies():
        optimizer.zero_grad()
        model(tokens).backward()
        optimizer.step()


step()
# The driver asks each process in turn, so that drift hits all alike. Several steps let the host run ahead of a GPU.
print("ready", flush=True)
for _ in sys.stdin:
    began = now()
    for _ in range(steps):
        step()
    print((now() - began) * 1000 / steps, flush=True)
