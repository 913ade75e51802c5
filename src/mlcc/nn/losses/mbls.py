"""Margin-based label smoothing (MbLS)."""

import torch
from torch import Tensor

from mlcc.nn.losses.base import Entries, Loss, check_not_negative


class MbLS(Loss):
    """With `authors`, as in the DCLR authors' code: distances to the image's largest logit, and m = 10."""

    def __init__(self, *, margin: float | None = None, beta: float = 0.1, authors: bool = False) -> None:
        super().__init__()
        self.margin = (10.0 if authors else 6.0) if margin is None else margin
        self.beta, self.authors = beta, authors
        check_not_negative(beta=beta, margin=self.margin)

    def compute(self, batch: Entries) -> Tensor:
        if self.authors:
            distance = batch.z.masked_fill(~batch.counted, -torch.inf).amax(1, keepdim=True) - batch.z
        else:
            distance = batch.z.abs()
        return batch.bce() + self.beta * batch.mean((distance - self.margin).relu())
