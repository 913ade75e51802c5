"""Runs with a loss or a head from outside the package. They hold its name, which is only ever looked up."""

from pathlib import Path

from torch import Tensor

from mlcc.console import warn
from mlcc.nn.dclr.loss import DCLRLoss
from mlcc.nn.heads import HEADS
from mlcc.nn.losses.base import Loss
from mlcc.nn.losses.stored_link import StoredLink, link_table
from mlcc.nn.methods import METHODS
from mlcc.training.settings import Settings
from mlcc.training.task import Task

_LINK = "stored_link"


def final_weights(task: Task, method: str, labels: int) -> dict[str, Tensor]:
    """Return the weights to store.

    With an outside loss they include its link function as a table, so that the run predicts without that
    loss.
    """
    weights = task.own_state()
    if not METHODS.is_outside(method):
        return weights
    table = link_table(task.loss, labels, next(task.parameters()).device)
    if table is None:
        warn(f"no table gives the loss's link, so the run opens only where {method!r} is registered.")
        return weights
    return weights | {_LINK: table}


def weights_to_load(
    stored: dict[str, Tensor], settings: Settings, run: Path
) -> tuple[dict[str, Tensor], StoredLink | None]:
    """Return the weights to load, and a stand-in for the run's loss if its link was stored.

    A subclass of DCLR that is still registered gets no stand-in, so that it can teach.
    """
    if settings.model not in HEADS:
        raise HEADS.missing(run, settings.model)
    if _LINK not in stored and settings.method not in METHODS:
        raise METHODS.missing(run, settings.method, " for its link")
    weights = {name: tensor for name, tensor in stored.items() if name != _LINK}
    if _LINK not in stored or issubclass(METHODS.get(settings.method, Loss), DCLRLoss):
        return weights, None
    model_weights = {name: tensor for name, tensor in weights.items() if not name.startswith("loss.")}
    return model_weights, StoredLink(stored[_LINK])
