"""What each of two processes runs, under torchrun."""

import sys
from pathlib import Path

import torch
from accelerate.utils import gather_object

import mlcc
from mlcc.cli import app
from mlcc.nn import DCLRLoss
from tests.training.pieces import train_in_pieces
from tests.training.quick import WITHOUT_CHANCE

folder = Path(sys.argv[1])
train, test, config = folder / "train.csv", folder / "test.csv", folder / "settings.toml"

mlcc.train(train, folder / "two", config=config)
assert torch.distributed.get_world_size() == 2
app(["predict", str(folder / "two"), str(test), "--out", str(folder / "two.csv")], standalone_mode=False)
mlcc.train(train, folder / "two-frozen", config=config, preset="frozen", model="linear", epochs=1)
mlcc.train(train, folder / "two-plain", config=config, **WITHOUT_CHANCE)
mlcc.train(train, folder / "unbroken", config=config, epochs=1)
train_in_pieces(train, folder / "pieces", config=config, epochs=1, checkpoints=1)

torch.manual_seed(torch.distributed.get_rank())
loss = DCLRLoss(3, 4, 8, projection=False, bank_size=1000)
for _ in range(8):
    loss(torch.randn(20, 3), torch.ones(20, 3), torch.randn(20, 3, 4))
first, second = gather_object([loss.state_dict()])
assert all(first[key].equal(second[key]) for key in first)
assert loss.bank.sizes.tolist() == [2 * 8 * 20] * 3

# The pairs are those of the whole batch, and the ranks' mean gradient is that of one process.
torch.manual_seed(0)
rank, y, features = torch.distributed.get_rank(), torch.rand(8, 3).round(), torch.randn(8, 3, 4)
results = []
for rows, training in ((slice(None), False), (slice(4 * rank, 4 * rank + 4), True)):
    loss = DCLRLoss(3, 4, 8, projection=False, classification=False, warmup=0).train(training)
    leaf = features.clone().requires_grad_()
    value = loss(torch.zeros(8, 3)[rows], y[rows], leaf[rows])
    results.append((value.detach(), *torch.autograd.grad(value, leaf)))
(alone, gradient), (together, share) = results
torch.testing.assert_close(together, alone)
torch.testing.assert_close(sum(gather_object([share])) / 2, gradient)
