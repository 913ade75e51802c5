"""All that prediction needs of a loss from outside the package: its link, as a table."""

import torch
from torch import Tensor

from mlcc.nn.losses.base import Loss

_MAX_ABS_LOGIT, _KNOTS_PER_UNIT = 32, 32
_TOLERANCE = 1e-3  # on the logit
_TRIAL_ROWS = 256


class StoredLink(Loss):
    """A link function that interpolates linearly between evenly spaced knots, and extrapolates past them.

    With no knots, it is the identity.
    """

    table: Tensor  # knots × C, or knots × 1 where the labels share a link

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.register_buffer("table", table, persistent=False)

    def link(self, logits: Tensor) -> Tensor:
        if not len(self.table):
            return logits
        table = self.table.expand(-1, logits.shape[1])
        place = (logits.float() + _MAX_ABS_LOGIT) * _KNOTS_PER_UNIT
        left = place.nan_to_num(0).floor().clamp(0, len(table) - 2).long()
        low, high = table.gather(0, left), table.gather(0, left + 1)
        return low + (place - left) * (high - low)


@torch.no_grad()
def link_table(loss: Loss, labels: int, device: torch.device) -> Tensor | None:
    """Tabulate the loss's link. Return None if no table reproduces it, as when it mixes a row's labels."""
    draws = torch.randn(_TRIAL_ROWS, labels, generator=torch.Generator().manual_seed(0))
    trial = _MAX_ABS_LOGIT / 4 * draws.to(device)
    wanted = loss.link(trial.clone())
    if wanted.equal(trial):
        return torch.empty(0, 1)
    knots = torch.linspace(
        -_MAX_ABS_LOGIT, _MAX_ABS_LOGIT, 2 * _MAX_ABS_LOGIT * _KNOTS_PER_UNIT + 1, device=device
    )
    table = loss.link(knots[:, None].repeat(1, labels)).float()
    table = table[:, :1] if (table == table[:, :1]).all() else table
    close = StoredLink(table).link(trial).allclose(wanted.float(), _TOLERANCE, _TOLERANCE)
    return table if close and table.isfinite().all() else None
