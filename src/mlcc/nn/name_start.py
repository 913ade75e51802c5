"""Head starts that match the labels' names with each part of an input: a region, or a token.

See docs/reference/losses.md for images, and docs/method/tagging.md for texts.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.nn.encoders import AnyFeatures, RegionFeatures, TokenFeatures
from mlcc.nn.pooling import mean_of_cells

_SHARPNESS = 0.5  # a multiple of the backbone's own logit scale
_BACKGROUND_LOGIT = 3.0  # of a class "none of these", without which one of a few names always wins
_MASKED_SCORE = -1e4  # finite, so that a softmax over padding alone is still a number
_ZERO_PSEUDO_NAMES = 3  # zero vectors that join the mean name, so that a lone name is not centred to 0


class NameStart(nn.Module):
    """Zero-shot logits from the labels' names, which are added to those of the head.

    Each name gets a few scores, each that of its best match among the parts of the input. Its logit is a
    learned weighted sum of them, measured from their means.
    """

    texts: Tensor
    usual: Tensor
    centre: Tensor
    useful: Tensor

    def __init__(self, num_labels: int, dim: int, weights: list[float]) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor(weights))
        self.register_buffer("texts", torch.zeros(num_labels, dim))
        self.register_buffer("usual", torch.zeros(2, dim))  # the mean of `means` over the training rows
        self.register_buffer("centre", torch.zeros(num_labels, len(weights)))  # and that of `scores`
        self.register_buffer("useful", torch.ones(num_labels))

    def forward(self, features: AnyFeatures) -> Tensor:
        return self.logits(self.matches(features))

    def logits(self, matches: list[Tensor]) -> Tensor:
        return (_max_over_parts(matches) - self.centre) @ self.weights * self.useful

    def scores(self, features: AnyFeatures) -> Tensor:
        """Return each name's best matches, as B × C × the number of weights."""
        return _max_over_parts(self.matches(features))

    def means(self, features: AnyFeatures) -> Tensor:
        """Return B × 2 × D: each input's mean embedding of its parts, and its embedding as a whole."""
        parts, whole = self.embeddings(features)
        mask = features.mask if isinstance(features, TokenFeatures) else None
        return torch.stack([mean_of_cells(parts, mask), whole[:, 0]], 1)

    def embeddings(self, features: AnyFeatures) -> tuple[Tensor, Tensor]:
        """Unit vectors in the names' space: B × S × D for the parts, and B × 1 × D for the whole input."""
        raise NotImplementedError

    def matches(self, features: AnyFeatures) -> list[Tensor]:
        """For each weight, B × S × C scores of how well each name fits. The first are those of the parts."""
        raise NotImplementedError


def _max_over_parts(matches: list[Tensor]) -> Tensor:
    return torch.stack([each.amax(1) for each in matches], -1)


class RegionStart(NameStart):
    """Scores each label by its best region, and by the whole image."""

    def __init__(self, num_labels: int, dim: int) -> None:
        super().__init__(num_labels, dim, [1.0, 0.3])

    def embeddings(self, features: AnyFeatures) -> tuple[Tensor, Tensor]:
        assert isinstance(features, RegionFeatures)
        return features.regions, F.normalize(features.pooled, dim=-1)[:, None]

    def matches(self, features: AnyFeatures) -> list[Tensor]:
        """Let the names compete in a softmax for each region and the whole image, after centring those."""
        pairs = zip(self.embeddings(features), self.usual, strict=True)
        return [self._log_shares(_SHARPNESS * (vectors - usual)) for vectors, usual in pairs]

    def _log_shares(self, vectors: Tensor) -> Tensor:
        return F.pad(vectors @ self.texts.T, (0, 1), value=_BACKGROUND_LOGIT).log_softmax(-1)[..., :-1]


class FixedRivalsStart(RegionStart):
    """Each label competes with a fixed set of names, so that a new label changes no other label's score."""

    rivals: Tensor
    competes: Tensor

    def __init__(self, num_labels: int, dim: int, num_rivals: int) -> None:
        super().__init__(num_labels, dim)
        self.register_buffer("rivals", torch.zeros(num_rivals, dim))
        self.register_buffer("competes", torch.zeros(num_rivals, num_labels))  # 1 where it is a label's rival

    def _log_shares(self, vectors: Tensor) -> Tensor:
        own = vectors @ self.texts.T - _BACKGROUND_LOGIT
        of_rivals = (vectors @ self.rivals.T - _BACKGROUND_LOGIT).exp() @ self.competes
        return own - (1 + own.exp() + of_rivals).log()


class TokenStart(NameStart):
    """Scores each label by the token of a text that is most like its name."""

    added_tokens: Tensor  # how many special and prefix tokens come before a text's content, and after it

    def __init__(self, num_labels: int, dim: int) -> None:
        super().__init__(num_labels, dim, [1.0])
        self.register_buffer("added_tokens", torch.zeros(2, dtype=torch.long))

    def embeddings(self, features: AnyFeatures) -> tuple[Tensor, Tensor]:
        return F.normalize(features.cells, dim=-1), F.normalize(features.pooled, dim=-1)[:, None]

    def matches(self, features: AnyFeatures) -> list[Tensor]:
        assert isinstance(features, TokenFeatures)
        similarity = (self.embeddings(features)[0] - self.usual[0]) @ self.texts.T
        is_content = content_token_mask(features.mask, self.added_tokens)
        return [similarity.masked_fill(~is_content[..., None], _MASKED_SCORE)]


def content_token_mask(mask: Tensor, added_tokens: Tensor) -> Tensor:
    """Return the mask without the added tokens. An empty text keeps them, since it has no others."""
    position = mask.long().cumsum(1)
    content = mask & (position > added_tokens[0]) & (position <= mask.sum(1, keepdim=True) - added_tokens[1])
    return content | (mask & ~content.any(1, keepdim=True))


def centre_names(names: Tensor, among: Tensor) -> Tensor:
    """Subtract from `names` what the names in `among` have in common, and scale them to length 1."""
    return F.normalize(names - among.sum(0) / (len(among) + _ZERO_PSEUDO_NAMES), dim=-1)


def spread_of(scores: Tensor) -> Tensor:
    """Each label's standard deviation over N × C × 1 scores. A name's vector is divided by it."""
    return scores.std(0, correction=0).clamp(min=1e-3)
