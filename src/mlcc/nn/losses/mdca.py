"""Multi-class difference in confidence and accuracy (MDCA)."""

from torch import Tensor

from mlcc.nn.losses.base import Entries, Loss, check_not_negative


class MDCA(Loss):
    """With `authors`, as in the DCLR authors' code: β = 0.01."""

    def __init__(self, *, beta: float | None = None, authors: bool = False) -> None:
        super().__init__()
        self.beta = (0.01 if authors else 0.1) if beta is None else beta
        check_not_negative(beta=self.beta)

    def compute(self, batch: Entries) -> Tensor:
        counts = batch.counted.sum(0)
        gaps = ((batch.z.sigmoid() - batch.y) * batch.counted).sum(0) / counts.clamp(min=1)
        return batch.bce() + self.beta * gaps.abs().sum() / (counts > 0).sum().clamp(min=1)
