"""Strictly proper asymmetric loss (SPA; Cheng and Vasconcelos, 2024), without its pair regulariser."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from mlcc.errors import InputError
from mlcc.nn.losses.base import Entries, Loss


class SPA(Loss):
    def __init__(self, *, k: float = 3.0, b: float = 1.0, zeta: float = 5.0) -> None:
        super().__init__()
        if not (k > 0 and zeta > 0):
            raise InputError("SPA needs k and zeta above 0.")
        self.k, self.b, self.zeta = k, b, zeta

    def compute(self, batch: Entries) -> Tensor:
        return batch.expected(self._per_entry)

    def _per_entry(self, batch: Entries) -> Tensor:
        negative = F.softplus(self.k * (batch.z - self.b)) / self.zeta
        return torch.where(batch.y == 1, F.softplus(-batch.z), negative)

    def link(self, logits: Tensor) -> Tensor:
        return math.log(self.k / self.zeta) + F.softplus(logits) - F.softplus(-self.k * (logits - self.b))
