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
        confidence, order = batch.z.abs().sigmoid().flatten().sort()
        error = (batch.confidence_gap * batch.counted).flatten().gather(0, order) / count.clamp(min=1)
        # With the confidences r sorted, exp(−|r_i − r_j| / w) = exp(r_j / w) / exp(r_i / w) for j ≤ i. So a
        # cumulative sum does the work of the n × n kernel matrix.
        growth = (confidence / _KERNEL_WIDTH).exp()
        square = (error * (2 * (error * growth).cumsum(0) / growth - error)).sum()
        return batch.bce() + self.beta * (square.clamp(min=0) + 1e-10).sqrt() * (count > 0)
