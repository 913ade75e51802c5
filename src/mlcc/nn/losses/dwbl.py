"""Dynamically weighted balanced loss (DWBL)."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F

from mlcc.nn.losses.base import Entries, Loss


class DWBL(Loss):
    """`counts` holds each label's positives in the training rows."""

    weights: Tensor

    def __init__(self, *, counts: ArrayLike | Tensor) -> None:
        super().__init__()
        positives = torch.as_tensor(counts, dtype=torch.float32).clamp(min=1)
        self.register_buffer("weights", 1 + (positives.max() / positives).log())

    def compute(self, batch: Entries) -> Tensor:
        q = batch.margin.sigmoid()
        return batch.mean(-(self.weights ** (1 - q)) * F.logsigmoid(batch.margin) - 0.5 * q * (1 - q))
