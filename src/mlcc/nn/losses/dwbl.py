"""Dynamically weighted balanced loss (DWBL)."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F

from mlcc.errors import InputError
from mlcc.nn.losses.base import Entries, Loss


class DWBL(Loss):
    """`counts` holds each label's positives in the training rows."""

    weights: Tensor

    def __init__(self, *, counts: ArrayLike | Tensor) -> None:
        super().__init__()
        self._counts = counts
        self.register_buffer("weights", self._weights())

    def _weights(self) -> Tensor:
        positives = torch.as_tensor(self._counts, dtype=torch.float32).clamp(min=1)
        return 1 + (positives.max() / positives).log()

    def fill_state(self) -> None:
        if isinstance(self._counts, Tensor) and self._counts.is_meta:
            raise InputError(
                "DWBL's counts were made inside from_pretrained, and hold no values. Give a list."
            )
        self.weights.copy_(self._weights())

    def compute(self, batch: Entries) -> Tensor:
        return batch.expected(self._per_entry)

    def _per_entry(self, batch: Entries) -> Tensor:
        q = batch.margin.sigmoid()
        return -(self.weights ** (1 - q)) * F.logsigmoid(batch.margin) - 0.5 * q * (1 - q)
