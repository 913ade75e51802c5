"""The table of training methods."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from mlcc.errors import InputError, check_choice
from mlcc.nn.dclr.loss import DCLRLoss
from mlcc.nn.losses import asl, dca, dwbl, focal, mbls, mdca, mmce, nll, smoothing, spa
from mlcc.nn.losses.base import Loss
from mlcc.plugins import Registry

_BUILT_IN: dict[str, type[Loss]] = {
    "nll": nll.NLL,
    "ls": smoothing.LabelSmoothing,
    "fl": focal.Focal,
    "flsd": focal.SampleDependentFocal,
    "dca": dca.DCA,
    "mmce": mmce.MMCE,
    "mdca": mdca.MDCA,
    "mbls": mbls.MbLS,
    "dwbl": dwbl.DWBL,
    "asl": asl.ASL,
    "spa": spa.SPA,
    "dclr": DCLRLoss,
}
METHODS = Registry("loss", _BUILT_IN)
LossType = TypeVar("LossType", bound=type[Loss])

# A run supplies these to any loss whose constructor names them.
FACTS = ("counts", "num_labels", "feature_dim", "total_steps", "seed")


def register_loss(name: str) -> Callable[[LossType], LossType]:
    """Offer a loss of one's own wherever a method is named: `create_loss`, `--method` and a grid.

    Parameters
    ----------
    name : str
        Letters, digits and any of `_.+=-`.

    Returns
    -------
    callable
        A decorator for a subclass of `Loss`.

    Examples
    --------
    >>> import torch
    >>> from mlcc.nn import Loss, create_loss, register_loss
    >>> @register_loss("brier")
    ... class Brier(Loss):
    ...     def compute(self, batch):
    ...         return batch.mean((batch.z.sigmoid() - batch.y) ** 2)
    >>> create_loss("brier")(torch.zeros(1, 2), torch.ones(1, 2))
    tensor(0.2500)
    """
    METHODS.check_name(name)

    def register(loss: LossType) -> LossType:
        METHODS.add(name, loss, loss, Loss)
        return loss

    return register


def arguments_of(name: str) -> dict[str, inspect.Parameter]:
    check_choice("method", name, METHODS)
    try:
        parameters = dict(inspect.signature(METHODS[name], eval_str=True).parameters)
    except NameError:  # an annotation that only a type checker can follow
        written = inspect.signature(METHODS[name]).parameters
        parameters = {key: p.replace(annotation=p.empty) for key, p in written.items()}
    return {key: p for key, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def create_loss(name: str, **options: Any) -> Loss:
    """The loss of a training method, for a loop of one's own.

    Parameters
    ----------
    name : str
        "nll", "ls", "fl", "flsd", "dca", "mmce", "mdca", "mbls", "dwbl", "asl", "spa", "dclr",
        or a name from `register_loss`.
    **options
        The method's options, such as `alpha` for "ls" (docs/reference/losses.md). "dwbl" needs `counts`,
        each label's positives, of shape (n_labels,). "dclr" needs the first three arguments of `DCLRLoss`.

    Returns
    -------
    torch.nn.Module
        Called as `loss(logits, y_true)`, both of shape (n_images, n_labels), with NaN for an unknown label.
        `loss.link(logits).sigmoid()` gives the trained model's probabilities.

    Examples
    --------
    >>> import torch
    >>> from mlcc.nn import create_loss
    >>> loss = create_loss("fl", gamma=2.0)
    >>> loss(torch.zeros(1, 2), torch.tensor([[1.0, 0.0]]))
    tensor(0.1733)
    """
    arguments = arguments_of(name)
    for option in options:
        check_choice(f"option of {name}", option, arguments)
    if missing := [key for key, p in arguments.items() if p.default is p.empty and key not in options]:
        raise InputError(f"The method {name!r} needs {', '.join(f'{key}=' for key in missing)}.")
    return METHODS[name](**options)


def create_loss_for_run(name: str, options: dict[str, Any], **facts: Any) -> Loss:
    """Like `create_loss`, handing over those facts of the run that the method's constructor asks for."""
    if "counts" in facts:
        facts["counts"] = torch.as_tensor(facts["counts"])
    return create_loss(name, **{key: facts[key] for key in arguments_of(name) if key in facts}, **options)
