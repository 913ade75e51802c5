"""Maximum mean calibration error (MMCE)."""

from torch import Tensor

from mlcc.nn.losses.base import Entries, Loss, check_not_negative

_KERNEL_WIDTH = 0.4


class MMCE(Loss):
    def __init__(self, *, beta: float = 1.0) -> None:
        super().__init__()
        self.beta = beta
        check_not_negative(beta=beta)

    def compute(self, batch: Entries) -> Tensor:
        count = batch.counted.sum()
        r, order = batch.z.abs().sigmoid().flatten().sort()
        e = (batch.confidence_gap * batch.counted).flatten().gather(0, order) / count.clamp(min=1)
        # With r sorted, exp(−|r_i − r_j| / w) = exp(r_j / w) / exp(r_i / w) for j ≤ i: no n × n matrix.
        growth = (r / _KERNEL_WIDTH).exp()
        square = (e * (2 * (e * growth).cumsum(0) / growth - e)).sum()
        return batch.bce() + self.beta * (square.clamp(min=0) + 1e-10).sqrt() * (count > 0)
