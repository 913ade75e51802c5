"""What every loss shares: unknown labels, the mask, and float32."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.errors import InputError
from mlcc.nn.losses.label_check import LabelCheck


class Entries(NamedTuple):
    """A checked batch, as `Loss.compute` gets it.

    Masks stand in for indexing, which would make a GPU wait for the host.

    Parameters
    ----------
    z : Tensor of shape (n_rows, n_labels)
        The logits, in float32 or wider.
    y : Tensor of shape (n_rows, n_labels)
        The labels, from 0 to 1, with 0 where they are unknown.
    known : bool Tensor of shape (n_rows, n_labels)
        Where the label is known.
    counted : bool Tensor of shape (n_rows, n_labels)
        Where it is known, and not masked out.
    features : Tensor or None
        The head's per-label or pooled features, where it has any.

    Examples
    --------
    >>> known = torch.tensor([[True, False]])
    >>> Entries(torch.tensor([[0.0, 9.0]]), torch.zeros(1, 2), known, known, None).bce()
    tensor(0.6931)
    """

    z: Tensor
    y: Tensor
    known: Tensor
    counted: Tensor
    features: Tensor | None

    def mean(self, values: Tensor) -> Tensor:
        """The mean over the entries that count.

        Parameters
        ----------
        values : Tensor of shape (n_rows, n_labels)
            A value for each entry.

        Returns
        -------
        Tensor of shape ()
            0 where no entry counts.
        """
        return torch.where(self.counted, values, 0).sum() / self.counted.sum().clamp(min=1)

    def bce(self, targets: Tensor | None = None) -> Tensor:
        """The binary cross-entropy of the logits.

        Parameters
        ----------
        targets : Tensor of shape (n_rows, n_labels), optional
            By default the labels.

        Returns
        -------
        Tensor of shape ()
            Its `mean`.
        """
        targets = self.y if targets is None else targets
        return self.mean(F.binary_cross_entropy_with_logits(self.z, targets, reduction="none"))

    def expected(self, each: Callable[["Entries"], Tensor]) -> Tensor:
        """Extend a loss that is written for labels of 0 and 1 to soft ones.

        Parameters
        ----------
        each : callable
            From a batch whose labels are all 0 or 1 to the loss of each entry.

        Returns
        -------
        Tensor of shape ()
            The `mean` of y × the loss of a 1, plus (1 − y) × the loss of a 0.
        """
        rounded = self.y.round()
        other_weight = (self.y - rounded).abs()
        # An infinite logit on the right side must not bring in 0 × infinity from the wrong one.
        other = self._replace(y=1 - rounded, z=torch.where(other_weight > 0, self.z, 0))
        return self.mean((1 - other_weight) * each(self._replace(y=rounded)) + other_weight * each(other))

    @property
    def margin(self) -> Tensor:
        """The logit of the probability given to the true value. For labels of 0 and 1: see `expected`."""
        return self.z * (2 * self.y - 1)

    @property
    def confidence_gap(self) -> Tensor:
        """The confidence in the predicted side, less the chance that this side is right."""
        return self.z.abs().sigmoid() - torch.where(self.z >= 0, self.y, 1 - self.y)


class Loss(nn.Module):
    """A training method. A subclass implements `compute`, and its keyword arguments are the method's options.

    Attributes
    ----------
    takes_soft_labels : bool
        A subclass sets it to False to have labels between 0 and 1 refused.

    Examples
    --------
    >>> from mlcc.nn import Loss
    >>> class Brier(Loss):
    ...     def compute(self, batch):
    ...         return batch.mean((batch.z.sigmoid() - batch.y) ** 2)
    >>> Brier()(torch.zeros(1, 2), torch.tensor([[1, -100]]))
    tensor(0.2500)
    """

    takes_soft_labels = True

    def __init__(self) -> None:
        super().__init__()
        self._check_labels = LabelCheck()
        # `from_pretrained` builds a model with no values, and fills only what its checkpoint holds.
        self._built_on_meta = nn.ParameterList([torch.empty(0)])[0].is_meta

    def forward(
        self, logits: Tensor, y: Tensor, features: Tensor | None = None, *, mask: Tensor | None = None
    ) -> Tensor:
        """The loss of a batch. Call the module itself, as with any torch module.

        Parameters
        ----------
        logits : Tensor of shape (n_images, n_labels)
            The model's outputs, before any sigmoid.
        y : Tensor of shape (n_images, n_labels)
            True labels: 0, 1, or soft ones between. NaN and -100 are unknown, and do not count.
        features : Tensor of shape (n_images, n_labels, feature_dim) or (n_images, feature_dim), optional
            Per-label or pooled features. DCLR needs them, and the other methods ignore them.
        mask : Tensor of shape (n_images, n_labels), optional
            Only entries where it is true count. The others still shape the smoothed targets.

        Returns
        -------
        Tensor of shape ()
            The loss, in float32 or wider even under autocast.

        Raises
        ------
        InputError
            For any other label. On a GPU, which must not wait for the check, that batch's loss is NaN and
            the error comes within 256 calls.

        Examples
        --------
        >>> from mlcc.nn import create_loss
        >>> create_loss("nll")(torch.tensor([[0.0, 9.0]]), torch.tensor([[1.0, torch.nan]]))
        tensor(0.6931)
        """
        if logits.ndim != 2 or logits.shape != y.shape:
            raise InputError(f"Logits and labels must both be B × C, not {[*logits.shape]} and {[*y.shape]}.")
        z = logits.to(torch.promote_types(logits.dtype, torch.float32))
        y, nan_if_invalid = self._check_labels(y.to(z.dtype), soft=self.takes_soft_labels)
        self._ready()
        known = ~y.isnan()
        entries = Entries(z, y.nan_to_num(0), known, known if mask is None else known & mask.bool(), features)
        if not torch.amp.is_autocast_available(z.device.type):
            return self.compute(entries) + nan_if_invalid
        with torch.autocast(z.device.type, enabled=False):
            return self.compute(entries) + nan_if_invalid

    def compute(self, batch: Entries) -> Tensor:
        """What a new method implements. `forward` calls it, with autocast off.

        Parameters
        ----------
        batch : Entries
            The logits and the checked labels.

        Returns
        -------
        Tensor of shape ()
            The loss.
        """
        raise NotImplementedError

    def fill_state(self) -> None:
        """Give parameters and buffers their first values, in a loss that has any.

        It is called once, before the first batch, if the loss was built on the meta device. `from_pretrained`
        does that, and leaves arbitrary numbers in what its checkpoint lacks. To keep what a checkpoint did
        hold, note in the state that training has begun, as DCLR does with its step count.
        """
        if [*self.parameters(), *self.buffers()]:
            raise InputError(
                f"{type(self).__name__} was built with no values, as from_pretrained does it, so its state "
                "may be arbitrary. Create it after the model is loaded, or give it a fill_state method."
            )

    def _ready(self) -> None:
        if self._built_on_meta:
            with torch.no_grad():
                self.fill_state()
            self._built_on_meta = False

    def link(self, logits: Tensor) -> Tensor:
        """The logit of the probability that an output stands for. Of mlcc's own, only `spa` changes it.

        Parameters
        ----------
        logits : Tensor of any shape
            The outputs of a model that was trained with this loss.

        Returns
        -------
        Tensor of the same shape
            Logits, whose sigmoid gives the probabilities.

        Examples
        --------
        >>> from mlcc.nn import create_loss
        >>> create_loss("nll").link(torch.zeros(1, 2)).sigmoid()
        tensor([[0.5000, 0.5000]])
        """
        return logits


def check_smoothing(alpha: float) -> float:
    if not 0 <= alpha < 0.5:
        raise InputError(f"alpha must be at least 0 and below 0.5, not {alpha}.")
    return alpha


def check_not_negative(**options: float) -> None:
    for name, value in options.items():
        if not value >= 0:
            raise InputError(f"{name} must be 0 or more, not {value}.")
