"""The encoder of ready-made vectors. Each is its row's only cell."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from mlcc.data.embeddings import check_width
from mlcc.nn.encoders.base import Encoder, Features, hash_weights

# The heads' layer norm removes a vector's mean and length. With two constants appended, a head can still
# recover both.
_ANCHORS = (2.0, -2.0)


class EmbeddingEncoder(Encoder):
    """Standardises each dimension, as models differ widely in the scale of theirs."""

    num_cells, worth_caching = 1, False
    mean: Tensor
    spread: Tensor
    anchors: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width, self.dim = width, width + len(_ANCHORS)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.register_buffer("anchors", torch.tensor(_ANCHORS))

    @classmethod
    def fitted(cls, vectors: Sequence[np.ndarray]) -> Self:
        values = np.stack(vectors)
        encoder, spread = cls(values.shape[1]), values.std(0, dtype=np.float64)
        encoder.mean.copy_(torch.from_numpy(values.mean(0, dtype=np.float64)))
        encoder.spread.copy_(torch.from_numpy(np.where(spread > 0, spread, spread.max() or 1)))
        return encoder

    @classmethod
    def rebuild(cls, architecture: dict[str, Any], preprocessing: dict[str, Any]) -> Self:
        return cls(architecture["width"])

    def architecture(self) -> dict[str, Any]:
        return {"library": "embeddings", "width": self.width}

    def preprocessing(self) -> dict[str, Any]:
        return {}

    def fingerprint(self) -> str:
        return hash_weights(["embeddings"], self.state_dict())

    def check(self, sources: Sequence[np.ndarray]) -> None:
        check_width(sources, self.width)

    def read(self, source: np.ndarray) -> Tensor:
        return torch.tensor(source)

    def forward(self, batch: Tensor) -> Features:
        pooled = torch.cat([(batch - self.mean) / self.spread, self.anchors.expand(batch.shape[0], -1)], 1)
        return Features(pooled[:, None], pooled)
