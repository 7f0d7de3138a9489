"""Bug: the text at step 6 is all padding, so a whole row of scores is masked, and its softmax is NaN."""

import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(4)


class Pooling(nn.Module):
    def __init__(self):
        super().__init__()
        self.score = nn.Linear(32, 1)

    def forward(self, hidden, padding):
        scores = self.score(hidden).squeeze(-1).masked_fill(padding, float("-inf"))
        weights = scores.softmax(-1)  # ANSWER nan-empty-text
        return (weights.unsqueeze(-1) * hidden).sum(1)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.pool, self.head = nn.Embedding(100, 32, padding_idx=0), Pooling(), nn.Linear(32, 3)

    def forward(self, ids):
        return self.head(self.pool(self.embed(ids), ids == 0))


model = Classifier().to(device)
optimizer = torch.optim.Adam(model.parameters())
for step in range(9):
    lengths = torch.randint(1, 12, (8, 1))
    if step == 6:
        lengths[2] = 0
    ids = torch.randint(1, 100, (8, 12)) * (torch.arange(12) < lengths)
    with torch.autocast(device, torch.bfloat16):
        loss = nn.functional.cross_entropy(model(ids.to(device)), torch.randint(0, 3, (8,), device=device))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print("RESULT", step, loss.item())
