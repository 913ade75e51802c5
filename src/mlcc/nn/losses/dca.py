"""Difference between confidence and accuracy (DCA)."""

from torch import Tensor

from mlcc.nn.losses.base import Entries, Loss, check_not_negative


class DCA(Loss):
    """With `authors`, as in the DCLR authors' code: mean p against mean y, and β = 0.05."""

    def __init__(self, *, beta: float | None = None, authors: bool = False) -> None:
        super().__init__()
        self.beta = (0.05 if authors else 1.0) if beta is None else beta
        self.authors = authors
        check_not_negative(beta=self.beta)

    def compute(self, batch: Entries) -> Tensor:
        gap = batch.z.sigmoid() - batch.y if self.authors else batch.confidence_gap
        return batch.bce() + self.beta * batch.mean(gap).abs()
