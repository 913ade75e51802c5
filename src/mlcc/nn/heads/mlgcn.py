"""ML-GCN (Chen et al., CVPR 2019): a graph network turns label vectors into the labels' classifiers."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.nn.dropout import Dropout
from mlcc.nn.heads.base import Head, HeadShape, Output, narrowing, vectors_parameter
from mlcc.nn.labels import LabelFacts
from mlcc.nn.pooling import mask_padding


def normalised_adjacency(graph: Tensor) -> Tensor:
    """Threshold the label graph, reweight its edges and normalise it symmetrically, as ML-GCN does."""
    own = torch.eye(len(graph))
    edges = (graph >= 0.4) * (1 - own)
    adjacency = 0.25 * edges / (edges.sum(0) + 1e-6) + own
    scale = adjacency.sum(1).rsqrt()
    return (scale[:, None] * adjacency.T * scale).contiguous()


class MLGCN(Head):
    uses_label_vectors = True
    adjacency: Tensor

    def __init__(self, shape: HeadShape, labels: LabelFacts) -> None:
        super().__init__(shape, labels)
        # Dropout before the pool would raise the maximum in training alone, and so shift every score.
        self.narrow = narrowing(replace(shape, dropout=0.0))
        self.dropout = Dropout(shape.dropout if shape.width else 0.0)
        self.vectors = vectors_parameter(labels)
        self.register_buffer("adjacency", normalised_adjacency(labels.graph))
        self.first = nn.Linear(self.vectors.shape[1], shape.width or 1024, bias=False)
        self.second = nn.Linear(shape.width or 1024, shape.width or shape.dim, bias=False)

    def forward(
        self,
        cells: Tensor,
        known: Tensor | None = None,
        pooled: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Output:
        hidden = F.leaky_relu(self.adjacency @ self.first(self.vectors), 0.2)
        classifiers = self.adjacency @ self.second(hidden)
        strongest = mask_padding(self.narrow(cells).mT, mask).amax(-1)
        return Output(self.dropout(strongest) @ classifiers.T)
