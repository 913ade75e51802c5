"""What every encoder shares."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn


class Features(NamedTuple):
    """An encoder's output. A cell is the feature vector of one patch of an image, or of one token."""

    cells: Tensor  # B × S × D
    pooled: Tensor  # B × D


class RegionFeatures(NamedTuple):
    """The output of an encoder that also embeds regions of an image in the space of its texts."""

    cells: Tensor
    pooled: Tensor
    regions: Tensor  # B × R × D, unit vectors


class TokenFeatures(NamedTuple):
    """The output for inputs that differ in length, padded to the longest."""

    cells: Tensor
    pooled: Tensor
    mask: Tensor  # B × S, False for padding


AnyFeatures = Features | RegionFeatures | TokenFeatures


def features_of(*parts: Tensor) -> AnyFeatures:
    return Features(*parts) if len(parts) == 2 else RegionFeatures(*parts)


def hash_weights(description: list[Any], weights: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(description).encode())
    for _, tensor in sorted(weights.items()):
        digest.update(tensor.cpu().contiguous().numpy().data)
    return digest.hexdigest()[:32]


class Encoder(nn.Module):
    """Inputs in, cells and a pooled vector out. Only the encoder knows what kind of thing its inputs are."""

    dim: int
    num_cells: int | None  # None where it varies
    side: int | None = None  # the cells along one side, where they form a square map
    num_regions = 0
    worth_caching = True

    def read(self, source: Any) -> Tensor:
        """One row's input, such as the pixels of a file. Raises `InputError` if it cannot be read."""
        raise NotImplementedError

    def read_augmented(self, source: Any, rng: np.random.Generator) -> Tensor:
        """A random variant of `read(source)`, where this kind of input has any."""
        return self.read(source)

    def lengths(self, sources: Sequence[Any]) -> np.ndarray:
        """Return the number of cells of each source."""
        return np.full(len(sources), self.num_cells)

    def check(self, sources: Sequence[Any]) -> None:
        """Before the long work, refuse inputs of the wrong shape, and note what `read` will leave out."""

    def set_trainable(self, trainable: bool) -> None:
        self.requires_grad_(trainable)

    def batch(self, inputs: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(inputs))

    def forward(self, batch: Tensor) -> AnyFeatures:
        raise NotImplementedError

    def fingerprint(self) -> str:
        """Return a hash of the weights and the preprocessing, which differs wherever the features would."""
        raise NotImplementedError

    def architecture(self) -> dict[str, Any]:
        """What `rebuild_encoder` needs to make one of the same shape. Its "library" tells the kind."""
        raise NotImplementedError

    def preprocessing(self) -> dict[str, Any]:
        raise NotImplementedError
