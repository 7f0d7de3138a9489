"""Bug: REINFORCE divides returns by their deviation, and one episode lasts a single step."""

import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(2)


def update(optimizer, chances, rewards):
    returns = torch.tensor(rewards, device=device).flip(0).cumsum(0).flip(0)
    returns = (returns - returns.mean()) / (returns.std() + 1e-8)  # ANSWER nan-policy
    optimizer.zero_grad()
    (-torch.stack(chances) * returns).sum().backward()
    optimizer.step()


def main():
    policy = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 2)).to(device)
    optimizer = torch.optim.Adam(policy.parameters(), 1e-2)
    for length in (9, 14, 6, 11, 1, 8):
        chances = []
        for _ in range(length):
            choice = torch.distributions.Categorical(logits=policy(torch.randn(4, device=device)))
            chances.append(choice.log_prob(choice.sample()))
        update(optimizer, chances, [1.0] * length)
        print("RESULT", length, sum(chances).item())


main()
