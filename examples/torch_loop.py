"""Watch calibration in a plain PyTorch loop. Needs torch."""

import torch
from sklearn.datasets import make_multilabel_classification
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import mlcc

torch.manual_seed(0)
X, y = (torch.tensor(part).float() for part in make_multilabel_classification(3000, random_state=0))
train = DataLoader(TensorDataset(X[:2000], y[:2000]), batch_size=64, shuffle=True)
validation = DataLoader(TensorDataset(X[2000:], y[2000:]), batch_size=256)

model = nn.Sequential(nn.Linear(20, 64), nn.ReLU(), nn.Linear(64, 5))
optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3)
accumulator = mlcc.Accumulator(labels=["art", "food", "law", "sport", "travel"], logits=True)

for epoch in range(1, 6):
    model.train()
    for inputs, targets in train:
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(model(inputs), targets).backward()
        optimiser.step()

    model.eval()
    accumulator.reset()
    with torch.no_grad():
        for inputs, targets in validation:
            accumulator.update(targets, model(inputs))
    result = accumulator.compute()
    print(f"Epoch {epoch}: mAP {result.map:.3f}, ECE {result.ece:.4f} (floor {result.ece_floor:.4f})")

print(result)
