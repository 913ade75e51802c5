"""A head start that scores each region of an image against the labels' names. See docs/method/dclr.md."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.nn.encoders import AnyFeatures, RegionFeatures

_SHARPNESS = 0.5  # of the backbone's own logit scale
_NONE_OF_THEM = 3.0  # the logit of a further class, without which a few names have nothing to lose to


class RegionStart(nn.Module):
    """Adds learned multiples of two scores to a label's logit: its best region's, and the whole image's."""

    texts: Tensor
    usual: Tensor
    centre: Tensor
    useful: Tensor

    def __init__(self, num_labels: int, dim: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([1.0, 0.3]))
        self.register_buffer("texts", torch.zeros(num_labels, dim))
        self.register_buffer(
            "usual", torch.zeros(2, dim)
        )  # the mean of `embeddings` over the training images
        self.register_buffer("centre", torch.zeros(num_labels, 2))  # and that of `scores`
        self.register_buffer("useful", torch.ones(num_labels))

    def forward(self, features: AnyFeatures) -> Tensor:
        return (self.scores(features) - self.centre) @ self.weights * self.useful

    def embeddings(self, features: AnyFeatures) -> tuple[Tensor, Tensor]:
        """Unit vectors in the names' space: B × R × D for the regions, and B × 1 × D for the whole image."""
        assert isinstance(features, RegionFeatures)
        return features.regions, F.normalize(features.pooled, dim=-1)[:, None]

    def scores(self, features: AnyFeatures) -> Tensor:
        """B × C × 2. The names compete for a region, each measured from how it usually scores."""
        parts = []
        for vectors, usual in zip(self.embeddings(features), self.usual, strict=True):
            logits = _SHARPNESS * (vectors - usual) @ self.texts.T
            parts.append(F.pad(logits, (0, 1), value=_NONE_OF_THEM).log_softmax(-1)[..., :-1].amax(1))
        return torch.stack(parts, -1)
