"""Label smoothing for several labels an image (Eq. 2)."""

import torch
from torch import Tensor

from mlcc.nn.losses.base import Entries, Loss, check_smoothing


def smoothed_targets(batch: Entries, alpha: float) -> Tensor:
    """Each positive gives up `alpha`, and the image's known negatives share it evenly."""
    positives = batch.y.sum(1, keepdim=True)
    negatives = (batch.known.sum(1, keepdim=True) - positives).clamp(min=1)
    return torch.where(batch.y == 1, 1 - alpha, (alpha * positives / negatives).clamp(max=0.5))


class LabelSmoothing(Loss):
    def __init__(self, *, alpha: float = 0.05) -> None:
        super().__init__()
        self.alpha = check_smoothing(alpha)

    def compute(self, batch: Entries) -> Tensor:
        return batch.bce(smoothed_targets(batch, self.alpha))
