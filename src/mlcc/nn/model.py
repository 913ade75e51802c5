"""Any head on any backbone."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.errors import InputError, check_choice
from mlcc.nn import labels as label_sources
from mlcc.nn.backbones import Backbone, Features, create_backbone
from mlcc.nn.head_start import HeadStart
from mlcc.nn.heads import HEADS
from mlcc.nn.heads.base import Head, HeadShape, Output


class Model(nn.Module):
    """Pixels in; logits and, where the head has them, per-label features out."""

    def __init__(
        self, backbone: Backbone, head: Head, grid: int | None = None, head_start: HeadStart | None = None
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.grid, self.head_start = backbone, head, grid, head_start

    @property
    def feature_dim(self) -> int | None:
        return self.head.feature_dim

    def forward(self, inputs: Tensor | Features, known: Tensor | None = None) -> Output:
        """`inputs` is B × 3 × H × W pixels (uint8, or floats in [0, 1]), or the backbone's features."""
        cells, pooled = self.encode(inputs)
        output = self.head(self._on_grid(cells), known, pooled)
        if self.head_start is None:
            return output
        return output._replace(logits=output.logits + self.head_start(pooled))

    def encode(self, inputs: Tensor | Features) -> Features:
        if isinstance(inputs, Tensor):
            return self.backbone(inputs)
        return Features(inputs.cells.float(), inputs.pooled.float())

    def _on_grid(self, cells: Tensor) -> Tensor:
        """Average a larger map down to grid × grid cells."""
        side = math.isqrt(self.backbone.num_cells)
        if not self.grid or side <= self.grid:
            return cells
        cell_map = cells.unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return F.adaptive_avg_pool2d(cell_map, self.grid).flatten(2).transpose(1, 2)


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
    """A model for a training loop of one's own.

    labels: their names, or their number.
    width: of a narrow head; None gives the original's widths.
    y_true: the training rows' N × C labels, for the label graph and the starting biases.
    label_vectors: "learned", a file in GloVe's format, or a sentence encoder.
    """
    check_choice("model", name, HEADS)
    names = [str(index) for index in range(labels)] if isinstance(labels, int) else list(labels)
    y = torch.eye(len(names)) if y_true is None else torch.tensor(np.asarray(y_true, np.float32))
    if y.shape[1:] != (len(names),):
        raise InputError(f"y_true must be N × {len(names)}, a column for each label, not {[*y.shape]}.")
    vectors = label_sources.label_vectors(names, label_vectors) if HEADS[name].uses_label_vectors else None
    trunk = create_backbone(backbone, pretrained=pretrained, image_size=image_size)
    head = HEADS[name](HeadShape(trunk.dim, width, dropout), label_sources.LabelFacts.from_rows(y, vectors))
    return Model(trunk, head, grid)
