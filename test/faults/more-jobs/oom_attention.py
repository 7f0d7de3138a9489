"""Bug: attention is written out, and the scores of one long document take 8 GiB (2 GiB cap). Nothing leaks."""

import torch
from torch import nn

torch.cuda.set_per_process_memory_fraction(2 * 2**30 / torch.cuda.mem_get_info()[1])


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(256, 768)

    def forward(self, x):
        q, k, v = self.qkv(x).view(len(x), 3, 8, 32).permute(1, 2, 0, 3)
        scores = q @ k.transpose(-1, -2)  # ANSWER oom-attention
        return (scores.softmax(-1) @ v).transpose(0, 1).flatten(1)


encoder = nn.Sequential(nn.Embedding(5000, 256), Attention()).cuda().eval()
embeddings = []
with torch.inference_mode():
    for length in (300, 1200, 850, 16384, 400):
        embeddings.append(encoder(torch.randint(0, 5000, (length,), device="cuda")).mean(0))
print("RESULT", len(embeddings))
