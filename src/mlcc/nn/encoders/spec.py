"""The description of an image backbone that a run stores."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from mlcc.data.images.depth import LATEST_DECODING, Decoding
from mlcc.nn.encoders.base import digest_of

# In a timm architecture: the cells are the map that the pooling reads, not the last stage's.
FINAL_MAP = "final_map"


@dataclass(frozen=True)
class BackboneSpec:
    """All that it takes to build a backbone again without the network."""

    library: str  # a key of images.TRUNKS
    architecture: dict[str, Any]
    image_size: int
    mean: list[float]
    std: list[float]
    regions: bool = False  # whether its features include them
    decoding: Decoding = LATEST_DECODING  # how files become pixels

    def fingerprint(self, weights: dict[str, Tensor]) -> str:
        """Runs store it, so the way that it is computed must never change."""
        marks = [FINAL_MAP] * self.architecture.get(FINAL_MAP, False) + ["regions"] * self.regions
        marks += [f"decoding {self.decoding}"] * (self.decoding > 1)
        return digest_of([1, self.image_size, self.mean, self.std, *marks], weights)
