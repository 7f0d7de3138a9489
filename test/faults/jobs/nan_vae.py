"""Bug: a VAE takes its variance as `exp(logvar)`, and one outlier in the data overflows that."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(1)


class Posterior(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(64, 16)

    def forward(self, hidden):
        mean, logvar = self.head(hidden).chunk(2, -1)
        variance = torch.exp(logvar)  # ANSWER nan-vae
        return mean + torch.randn_like(mean) * variance.sqrt(), 0.5 * (mean**2 + variance - logvar - 1).sum(-1).mean()


class Vae(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(32, 64), nn.ReLU(inplace=True), nn.Dropout(0.1))
        self.posterior, self.decoder = Posterior(), nn.Linear(8, 32)

    def forward(self, x):
        code, divergence = self.posterior(self.encoder(x))
        return (self.decoder(code) - x).square().mean() + divergence


rows = torch.randn(640, 32)
rows[403] *= 2000
model = Vae().to(device)
optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
for at, (batch,) in enumerate(DataLoader(TensorDataset(rows), 16, num_workers=1)):
    loss = model(batch.to(device)) / 2
    loss.backward()
    if at % 2:
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    print("RESULT", at, loss.item())
