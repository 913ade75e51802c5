"""Plain binary cross-entropy."""

from torch import Tensor

from mlcc.nn.losses.base import Entries, Loss


class NLL(Loss):
    """Also takes soft targets in place of 0 and 1."""

    def compute(self, batch: Entries) -> Tensor:
        return batch.bce()
