"""C-Tran (Lanchantin et al., CVPR 2021): a transformer over the cells and one token a label."""

import torch
from torch import Tensor, nn

from mlcc.nn.heads.base import Head, HeadShape, Output, PerLabelLinear, narrowing
from mlcc.nn.heads.encoder_layer import EncoderLayer
from mlcc.nn.labels import LabelFacts

_MAX_REVEALED_SHARE = 0.75


class CTran(Head):
    takes_known_labels = True

    def __init__(self, shape: HeadShape, labels: LabelFacts) -> None:
        super().__init__(shape, labels)
        width = shape.width or shape.dim
        self.narrow = narrowing(shape)
        self.label_tokens = nn.Parameter(torch.randn(labels.count, width))
        self.states = nn.Parameter(torch.randn(2, width))  # negative, positive; unknown is zero
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(EncoderLayer(width, heads=4, dropout=0.1) for _ in range(3))
        self.classifier = PerLabelLinear(labels, width)

    def forward(
        self,
        cells: Tensor,
        known: Tensor | None = None,
        pooled: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Output:
        tokens = self.label_tokens.expand(cells.shape[0], -1, -1)
        if known is not None:
            tokens = tokens + torch.stack([known == 0, known == 1], -1).to(tokens.dtype) @ self.states
        tokens = self.norm(torch.cat([self.narrow(cells), tokens], 1))
        if mask is not None:
            mask = torch.cat([mask, mask.new_ones(mask.shape[0], len(self.label_tokens))], 1)
        *inner, last = self.layers
        for layer in inner:
            tokens = layer(tokens, mask=mask)
        return Output(self.classifier(last(tokens, first=cells.shape[1], mask=mask)))

    def reveal(self, y: Tensor) -> Tensor:
        """Reveal a random part of each row's known labels, always leaving some to learn from."""
        y = y.float()
        max_count = (_MAX_REVEALED_SHARE * (~y.isnan()).sum(1, keepdim=True)).floor()
        count = (torch.rand_like(max_count) * (max_count + 1)).floor()
        random_rank = (torch.rand_like(y) + y.isnan()).argsort(1).argsort(1)  # unknown labels come last
        return torch.where(random_rank < count, y, torch.nan)
