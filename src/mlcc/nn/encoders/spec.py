"""The description of an image backbone that a run stores."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from mlcc.data.images.depth import LATEST_DECODING, Decoding
from mlcc.nn.encoders.base import hash_weights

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
        """Hash the weights and the preprocessing. Runs store it, so its computation must never change."""
        # An option adds a mark only where it is in use, so that older runs keep their fingerprints.
        marks = []
        if self.architecture.get(FINAL_MAP):
            marks.append(FINAL_MAP)
        if self.regions:
            marks.append("regions")
        if self.decoding > 1:
            marks.append(f"decoding {self.decoding}")
        return hash_weights([1, self.image_size, self.mean, self.std, *marks], weights)
