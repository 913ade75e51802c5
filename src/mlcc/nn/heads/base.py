"""What every head shares."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from mlcc.nn.dropout import Dropout
from mlcc.nn.labels import GLOVE_DIM, GLOVE_NORM, LabelFacts


class Output(NamedTuple):
    """What a head returns.

    Parameters
    ----------
    logits : Tensor of shape (n_rows, n_labels)
        The scores, before any sigmoid.
    features : Tensor of shape (n_rows, n_labels, feature_dim) or (n_rows, feature_dim), optional
        For DCLR: a vector for each label, or one pooled vector.
    attention : Tensor of shape (n_rows, n_labels, n_cells), optional
        Where each label looks. It sums to 1 over the cells.

    Examples
    --------
    >>> Output(torch.zeros(4, 3)).features is None
    True
    """

    logits: Tensor
    features: Tensor | None = None
    attention: Tensor | None = None


@dataclass(frozen=True)
class HeadShape:
    """The sizes that a head is built with.

    Parameters
    ----------
    dim : int
        The backbone's channels.
    width : int, optional
        The setting `width`. None asks for the widths of the head's paper.
    dropout : float, default=0.0
        The setting `dropout`, for the cells.
    hidden : int, default=0
        For the attention head alone: the units of its optional second layer.
    centred : bool, default=False
        For the attention head alone: it measures its inputs from their mean over the training rows.

    Examples
    --------
    >>> HeadShape(768, width=128).dim
    768
    """

    dim: int
    width: int | None = None
    dropout: float = 0.0
    hidden: int = 0
    centred: bool = False


class Head(nn.Module):
    """From a backbone's cells to logits. A subclass implements `forward`.

    Parameters
    ----------
    shape : HeadShape
        Its sizes.
    labels : LabelFacts
        What the training rows say of the labels. Keep what is used of it in parameters or buffers.

    Attributes
    ----------
    has_label_features : bool
        Its output has `features`, for each label or pooled. Without them, DCLR trains a teacher first.
    feature_dim : int or None
        Their length.
    has_attention : bool
        Its output has `attention`, which reports and `predict --attention` draw.
    uses_label_vectors : bool
        It wants `labels.vectors`.
    takes_known_labels : bool
        It reads `known`, and implements `reveal`.

    Examples
    --------
    >>> class FirstCell(Head):
    ...     def __init__(self, shape, labels):
    ...         super().__init__(shape, labels)
    ...         self.classifier = nn.Linear(shape.dim, labels.count)
    ...
    ...     def forward(self, cells, known=None, pooled=None, mask=None):
    ...         return Output(self.classifier(cells[:, 0]))
    >>> FirstCell(HeadShape(8), LabelFacts.from_rows(torch.eye(3)))(torch.rand(4, 5, 8)).logits.shape
    torch.Size([4, 3])
    """

    has_label_features: ClassVar[bool] = False
    has_attention: ClassVar[bool] = False
    uses_label_vectors: ClassVar[bool] = False
    takes_known_labels: ClassVar[bool] = False
    feature_dim: int | None = None
    centred = False  # see `HeadShape`

    def __init__(self, shape: HeadShape, labels: LabelFacts) -> None:
        super().__init__()

    def forward(
        self,
        cells: Tensor,
        known: Tensor | None = None,
        pooled: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Output:
        """Score a batch.

        Parameters
        ----------
        cells : Tensor of shape (n_rows, n_cells, dim)
            An image's patches, a text's tokens, or an embedding as one cell.
        known : Tensor of shape (n_rows, n_labels), optional
            The labels that the head may see, with NaN for the others.
        pooled : Tensor of shape (n_rows, dim), optional
            The backbone's own vector for the whole input.
        mask : bool Tensor of shape (n_rows, n_cells), optional
            False for the cells that only pad a short text, which must not change its row's output.
            None where all the cells are real.

        Returns
        -------
        Output
            `logits` of shape (n_rows, n_labels), and any per-label features and attention.
        """
        raise NotImplementedError

    def reveal(self, y: Tensor) -> Tensor | None:
        """The labels that the head may see in a training step. The loss leaves them out.

        Parameters
        ----------
        y : Tensor of shape (n_rows, n_labels)
            The true labels, with NaN for unknown.

        Returns
        -------
        Tensor of shape (n_rows, n_labels), or None
            Some of them, with NaN for the others. None, the default, shows it none.
        """
        return None


def normalising(shape: HeadShape) -> nn.Module:
    """Return a layer norm and dropout.

    The norm has no scale and shift: a linear layer follows, so they would only double the backward pass.
    """
    return nn.Sequential(nn.LayerNorm(shape.dim, elementwise_affine=False), Dropout(shape.dropout))


def narrowing(shape: HeadShape) -> nn.Module:
    """Brings the cells to a narrow head's width."""
    if shape.width is None:
        return nn.Identity()
    return nn.Sequential(normalising(shape), nn.Linear(shape.dim, shape.width))


def vectors_parameter(labels: LabelFacts) -> nn.Parameter:
    """Return the labels' given vectors, frozen, or random ones of GloVe's size to be learned."""
    if labels.vectors is not None:
        return nn.Parameter(labels.vectors.clone(), requires_grad=False)
    return nn.Parameter(torch.randn(labels.count, GLOVE_DIM) * GLOVE_NORM / GLOVE_DIM**0.5)


class PerLabelLinear(nn.Module):
    """Each label's own classifier on its own feature, starting from the label's prevalence."""

    def __init__(self, labels: LabelFacts, dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(labels.count, dim).uniform_(-(dim**-0.5), dim**-0.5))
        self.bias = nn.Parameter(labels.prior_logits.clone())

    def forward(self, features: Tensor) -> Tensor:
        return (features * self.weight).sum(-1) + self.bias
