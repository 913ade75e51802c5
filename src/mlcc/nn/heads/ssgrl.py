"""SSGRL (Chen et al., ICCV 2019): semantic attention, then a gated network over the label graph."""

import torch
from torch import Tensor, nn

from mlcc.nn.heads.base import Head, HeadShape, Output, PerLabelLinear, narrowing, vectors_parameter
from mlcc.nn.heads.semantic_attention import SemanticAttention
from mlcc.nn.labels import LabelFacts

_STEPS = 3


class SSGRL(Head):
    has_label_features = True
    has_attention = True
    uses_label_vectors = True
    graph: Tensor

    def __init__(self, shape: HeadShape, labels: LabelFacts) -> None:
        super().__init__(shape, labels)
        self.feature_dim = width = shape.width or shape.dim
        self.narrow = narrowing(shape)
        self.vectors = vectors_parameter(labels)
        self.register_buffer("graph", labels.graph.clone())
        self.attention = SemanticAttention(width, self.vectors.shape[1], width // 2 if shape.width else 1024)
        self.from_messages = nn.Linear(2 * width, 3 * width)  # update gate, reset gate, candidate
        self.gates_from_state = nn.Linear(width, 2 * width)
        self.candidate_from_state = nn.Linear(width, width)
        self.output = nn.Linear(2 * width, width)
        self.classifier = PerLabelLinear(labels, width)

    def forward(
        self,
        cells: Tensor,
        known: Tensor | None = None,
        pooled: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Output:
        features, attention = self.attention(self.narrow(cells), self.vectors, mask)
        state = features
        for _ in range(_STEPS):
            state = self.propagate(state)
        logits = self.classifier(self.output(torch.cat([state, features], -1)).tanh())
        return Output(logits, features, attention)

    def propagate(self, state: Tensor) -> Tensor:
        """Take one gated step over the label graph.

        `nn.GRUCell` will not do, since it applies the reset gate after the matrix and not before it.
        """
        width = state.shape[-1]
        messages = torch.cat([self.graph @ state, self.graph.T @ state], -1)
        gates, candidate = self.from_messages(messages).split([2 * width, width], -1)
        update, reset = (gates + self.gates_from_state(state)).sigmoid().chunk(2, -1)
        candidate = (candidate + self.candidate_from_state(reset * state)).tanh()
        return state + update * (candidate - state)
