"""The focal loss (FL), and its sample-dependent form (FLSD)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mlcc.nn.losses.base import Entries, Loss, check_not_negative


def _focal(batch: Entries, gamma: Tensor | float) -> Tensor:
    # (1 − q)^γ through the log-sigmoid: the power's own gradient is infinite at q = 1.
    weight = (gamma * F.logsigmoid(-batch.margin)).exp()
    return -weight * F.logsigmoid(batch.margin)


class Focal(Loss):
    def __init__(self, *, gamma: float = 0.5) -> None:
        super().__init__()
        self.gamma = gamma
        check_not_negative(gamma=gamma)

    def compute(self, batch: Entries) -> Tensor:
        return batch.expected(lambda hard: _focal(hard, self.gamma))


class SampleDependentFocal(Loss):
    def __init__(self, *, gamma: float = 0.5, hard_gamma: float = 1.0) -> None:
        super().__init__()
        self.gamma, self.hard_gamma = gamma, hard_gamma
        check_not_negative(gamma=gamma, hard_gamma=hard_gamma)

    def compute(self, batch: Entries) -> Tensor:
        return batch.expected(self._per_entry)

    def _per_entry(self, batch: Entries) -> Tensor:
        return _focal(batch, torch.where(batch.margin.sigmoid() <= 0.2, self.hard_gamma, self.gamma))
