"""Any head on any encoder."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from mlcc.errors import InputError, check_choice
from mlcc.nn import labels as label_sources
from mlcc.nn.encoders import AnyFeatures, Encoder, TokenFeatures
from mlcc.nn.encoders.images import create_backbone
from mlcc.nn.heads import HEADS
from mlcc.nn.heads.base import Head, HeadShape, Output
from mlcc.nn.losses.label_check import LabelCheck
from mlcc.nn.pooling import pool_to_grid


class Model(nn.Module):
    """The encoder's inputs in; logits and, where the head has them, per-label features out."""

    def __init__(
        self,
        backbone: Encoder,
        head: Head,
        grid: int | None = None,
        head_start: nn.Module | None = None,
    ) -> None:
        """`head_start` maps the encoder's features to logits, which are added to the head's."""
        super().__init__()
        self.backbone, self.head, self.grid, self.head_start = backbone, head, grid, head_start

    @property
    def feature_dim(self) -> int | None:
        """The length of each label's feature vector, for `DCLRLoss`. None where the head has none."""
        return self.head.feature_dim

    def forward(self, inputs: Tensor | AnyFeatures, known: Tensor | None = None) -> Output:
        """Score a batch. Call the module itself, as with any torch module.

        Parameters
        ----------
        inputs : Tensor of shape (n_images, 3, height, width), or what `encode` returned
            RGB pixels, as uint8 or as floats from 0 to 1. The model resizes and normalises them.
        known : Tensor of shape (n_images, n_labels), optional
            For `ctran`: the labels that it may see, with NaN for the others.

        Returns
        -------
        Output
            `logits` of shape (n_images, n_labels). With `attention` and `ssgrl` also `features` of shape
            (n_images, n_labels, feature_dim) and `attention` of shape (n_images, n_labels, n_cells); the
            other heads give None for both.
        """
        features = self.encode(inputs)
        mask = features.mask if isinstance(features, TokenFeatures) else None
        output = self.head(self._on_grid(features.cells), known, features.pooled, mask)
        if self.head_start is None:
            return output
        return output._replace(logits=output.logits + self.head_start(features))

    def encode(self, inputs: Tensor | AnyFeatures) -> AnyFeatures:
        """The backbone's `cells` (n_images, n_cells, channels) and `pooled` vector (n_images, channels)."""
        if isinstance(inputs, Tensor):
            return self.backbone(inputs)
        return type(inputs)(*(part.float() if part.is_floating_point() else part for part in inputs))

    def _on_grid(self, cells: Tensor) -> Tensor:
        """Average a larger map down to grid × grid cells."""
        side = self.backbone.side
        return pool_to_grid(cells, self.grid) if self.grid and side and side > self.grid else cells


def create_model(
    name: str,
    labels: int | Sequence[str],
    *,
    backbone: str = "resnet50",
    pretrained: bool = True,
    image_size: int | None = None,
    width: int | None = None,
    grid: int | None = None,
    dropout: float = 0.0,
    y_true: ArrayLike | None = None,
    label_vectors: str = label_sources.LEARNED,
) -> Model:
    """A head on a backbone, for a training loop of one's own.

    Parameters
    ----------
    name : str
        The head: "attention", "ssgrl", "mlgcn", "ctran", "linear", or a name from `register_head`.
    labels : int or sequence of str
        The number of labels, or their names.
    backbone : str, default="resnet50"
        A timm name, a Hugging Face vision model, a folder that either library saved, or "tiny".
    pretrained : bool, default=True
        Load the backbone's weights, downloading them if need be. "tiny" has none.
    image_size : int, optional
        The side of the square that images are resized to. By default the backbone's own.
    width : int, optional
        The width of a narrow head. By default the head has its paper's widths.
    grid : int, optional
        Average the backbone's map down to `grid` × `grid` cells. By default all cells are kept.
    dropout : float, default=0.0
        The dropout on the head's input.
    y_true : array-like of shape (n_rows, n_labels), optional
        The training rows' labels, with NaN or -100 for unknown. They give the label graph and the biases.
    label_vectors : str, default="learned"
        For "ssgrl" and "mlgcn": "learned", a file in GloVe's format, or a sentence encoder.

    Returns
    -------
    torch.nn.Module
        Takes pixels of shape (n_images, 3, height, width), as uint8 or as floats from 0 to 1. Its output has
        `logits` of shape (n_images, n_labels), and with "attention" and "ssgrl" also `features` of shape
        (n_images, n_labels, model.feature_dim), for `DCLRLoss`.

    Examples
    --------
    >>> import torch
    >>> from mlcc.nn import create_model
    >>> model = create_model("ssgrl", ["cat", "dog"], backbone="tiny", width=16)
    >>> model(torch.rand(4, 3, 32, 32)).logits.shape
    torch.Size([4, 2])
    """
    check_choice("model", name, HEADS)
    names = [str(index) for index in range(labels)] if isinstance(labels, int) else list(labels)
    y = torch.eye(len(names)) if y_true is None else torch.tensor(np.asarray(y_true, np.float32))
    if y.shape[1:] != (len(names),):
        raise InputError(f"y_true must be N × {len(names)}, a column for each label, not {[*y.shape]}.")
    y, _ = LabelCheck()(y)
    vectors = label_sources.label_vectors(names, label_vectors) if HEADS[name].uses_label_vectors else None
    trunk = create_backbone(backbone, pretrained=pretrained, image_size=image_size)
    head = HEADS[name](HeadShape(trunk.dim, width, dropout), label_sources.LabelFacts.from_rows(y, vectors))
    return Model(trunk, head, grid)
