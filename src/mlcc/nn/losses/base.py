"""What every loss shares: unknown labels, the mask, and float32."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.errors import InputError


class Entries(NamedTuple):
    """A batch of B × C entries. Masks stand in for indexing, which would make a GPU wait for the host."""

    z: Tensor  # logits
    y: Tensor  # 0 where unknown
    known: Tensor
    counted: Tensor  # known, and not masked out
    features: Tensor | None

    def mean(self, values: Tensor) -> Tensor:
        return torch.where(self.counted, values, 0).sum() / self.counted.sum().clamp(min=1)

    def bce(self, targets: Tensor | None = None) -> Tensor:
        targets = self.y if targets is None else targets
        return self.mean(F.binary_cross_entropy_with_logits(self.z, targets, reduction="none"))

    @property
    def margin(self) -> Tensor:
        """The logit of q, the probability given to the true value."""
        return self.z * (2 * self.y - 1)

    @property
    def confidence_gap(self) -> Tensor:
        """r − a: the confidence in the predicted side, less 1 where that side is right."""
        return self.z.abs().sigmoid() - ((self.z >= 0) == (self.y == 1)).to(self.z.dtype)


class Loss(nn.Module):
    """A subclass implements `compute`. Its keyword arguments are the method's options."""

    def forward(
        self, logits: Tensor, y: Tensor, features: Tensor | None = None, *, mask: Tensor | None = None
    ) -> Tensor:
        """`logits` and `y` are B × C, with NaN in `y` for unknown. Only entries where `mask` holds count."""
        if logits.ndim != 2 or logits.shape != y.shape:
            raise InputError(f"Logits and labels must both be B × C, not {[*logits.shape]} and {[*y.shape]}.")
        z = logits.to(torch.promote_types(logits.dtype, torch.float32))
        y = y.to(z.dtype)
        known = ~y.isnan()
        entries = Entries(z, y.nan_to_num(0), known, known if mask is None else known & mask.bool(), features)
        if not torch.amp.is_autocast_available(z.device.type):
            return self.compute(entries)
        with torch.autocast(z.device.type, enabled=False):
            return self.compute(entries)

    def compute(self, batch: Entries) -> Tensor:
        raise NotImplementedError

    def link(self, logits: Tensor) -> Tensor:
        """The logit of the probability that the model's output stands for."""
        return logits


def check_smoothing(alpha: float) -> float:
    if not 0 <= alpha < 0.5:
        raise InputError(f"alpha must be at least 0 and below 0.5, not {alpha}.")
    return alpha


def check_not_negative(**options: float) -> None:
    for name, value in options.items():
        if not value >= 0:
            raise InputError(f"{name} must be 0 or more, not {value}.")
