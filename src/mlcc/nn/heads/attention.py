"""Class-specific residual attention, after Zhu and Wu (ICCV 2021)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.nn.heads.base import Head, HeadShape, Output, normalising
from mlcc.nn.labels import LabelFacts
from mlcc.nn.pooling import mask_padding, mean_of_cells


class AttentionHead(Head):
    """A label's logit is its score on the whole input plus its score on the cells where it scores highest."""

    has_label_features = True
    has_attention = True
    usual: Tensor | None  # in a centred head, the mean cell and the mean pooled vector of the training rows

    def __init__(self, shape: HeadShape, labels: LabelFacts) -> None:
        super().__init__(shape, labels)
        self.feature_dim = shape.width or shape.dim
        self.normalise = normalising(shape)
        self.dropout, self.centred = shape.dropout, shape.centred
        self.register_buffer("usual", torch.zeros(2, shape.dim) if shape.centred else None)
        # Only DCLR reads the features, and its cost grows with the square of their width.
        self.narrow_features = nn.Linear(shape.dim, shape.width, bias=False) if shape.width else nn.Identity()
        self.cell_weights = nn.Parameter(torch.zeros(labels.count, shape.dim))
        self.pooled_weights = nn.Parameter(torch.zeros(labels.count, shape.dim))
        self.bias = nn.Parameter(labels.prior_logits.clone())
        self.cell_network = _zero_initialised_mlp(shape, labels.count) if shape.hidden else None
        self.pooled_network = _zero_initialised_mlp(shape, labels.count) if shape.hidden else None

    def forward(
        self,
        cells: Tensor,
        known: Tensor | None = None,
        pooled: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Output:
        cells, whole = self._normalised(cells, mean_of_cells(cells, mask) if pooled is None else pooled)
        scores = cells @ self.cell_weights.T
        logits = whole @ self.pooled_weights.T + self.bias
        if self.cell_network and self.pooled_network:
            scores = scores + self.cell_network(cells)
            logits = logits + self.pooled_network(whole)
        attention = mask_padding(scores.mT, mask).softmax(-1)
        logits = logits + (attention * scores.mT).sum(-1)
        return Output(logits, self.narrow_features(attention @ cells), attention)

    def _normalised(self, cells: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        if self.usual is None:
            whole = self.normalise(pooled)
            return self.normalise(cells), whole
        # Subtract the mean features, or a short run would spend its steps on what all images share.
        cells = F.layer_norm(cells, cells.shape[-1:], bias=-self.usual[0])
        whole = F.layer_norm(pooled, pooled.shape[-1:], bias=-self.usual[1])
        if not (self.training and self.dropout):
            return cells, whole
        kept = F.dropout(torch.ones_like(whole), self.dropout)  # a channel is dropped for the whole image
        return cells.mul_(kept[:, None]), whole * kept


def _zero_initialised_mlp(shape: HeadShape, outputs: int) -> nn.Sequential:
    """Return two layers whose output is zero until they are trained."""
    last = nn.Linear(shape.hidden, outputs, bias=False)
    nn.init.zeros_(last.weight)
    return nn.Sequential(nn.Linear(shape.dim, shape.hidden), nn.GELU(), last)
