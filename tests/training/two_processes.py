"""What each of two processes runs, under torchrun."""

import sys
from pathlib import Path

import torch
from accelerate.utils import gather_object

import mlcc
from mlcc.cli import app
from mlcc.nn import DCLRLoss

folder = Path(sys.argv[1])
train, test, config = folder / "train.csv", folder / "test.csv", folder / "settings.toml"

mlcc.train(train, folder / "two", config=config)
assert torch.distributed.get_world_size() == 2
app(["predict", str(folder / "two"), str(test), "--out", str(folder / "two.csv")], standalone_mode=False)
mlcc.train(train, folder / "two-frozen", config=config, preset="frozen", model="linear", epochs=1)

torch.manual_seed(torch.distributed.get_rank())
loss = DCLRLoss(3, 4, 8, projection=False, bank_size=1000)
for _ in range(8):
    loss(torch.randn(20, 3), torch.ones(20, 3), torch.randn(20, 3, 4))
first, second = gather_object([loss.state_dict()])
assert all(first[key].equal(second[key]) for key in first)
assert loss.bank.sizes.tolist() == [2 * 8 * 20] * 3
