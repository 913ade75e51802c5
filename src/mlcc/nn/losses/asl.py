"""Asymmetric loss (ASL)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from mlcc.errors import InputError
from mlcc.nn.losses.base import Entries, Loss


class ASL(Loss):
    def __init__(self, *, gamma: float = 4.0, shift: float = 0.05) -> None:
        super().__init__()
        self.gamma, self.shift = gamma, shift
        if not (gamma >= 0 and 0 <= shift < 1):
            raise InputError("ASL needs gamma at 0 or more, and shift from 0 to below 1.")

    def compute(self, batch: Entries) -> Tensor:
        return batch.expected(self._per_entry)

    def _per_entry(self, batch: Entries) -> Tensor:
        shifted = (batch.z.sigmoid() - self.shift).clamp(min=1e-12)
        # ln(1 − shifted) = ln(1 − p + shift), in a form that stays finite at p = 1 with no shift.
        log_shift = torch.full_like(shifted, math.log(self.shift) if self.shift > 0 else -math.inf)
        log_rest = torch.logaddexp(F.logsigmoid(-batch.z), log_shift).clamp(max=0)
        return -torch.where(batch.y == 1, F.logsigmoid(batch.z), shifted**self.gamma * log_rest)
