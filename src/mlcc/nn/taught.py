"""The model of `mlcc tag`: the names' scores, and a logistic regression for each label on top of them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.nn.encoders import AnyFeatures
from mlcc.nn.name_start import NameStart

_ATTENTION_SHARPNESS = 2.0


class Terms(NamedTuple):
    """What the regressions read. It follows from the names alone, so no answer changes it."""

    start: Tensor  # B × C, the logits from the names
    whole: Tensor  # B × D, a unit vector for the whole input
    focus: Tensor  # B × C × D, a unit vector for the parts that fit each name


def terms_of(start: NameStart, features: AnyFeatures) -> Terms:
    matches, (parts, whole) = start.matches(features), start.embeddings(features)
    attention = (_ATTENTION_SHARPNESS * matches[0]).softmax(1)
    return Terms(
        start.logits(matches),
        F.normalize(whole[:, 0] - start.usual[1], dim=-1),
        F.normalize(attention.mT @ parts - start.usual[0], dim=-1),
    )


def taught_logits(terms: Terms, weights: Tensor) -> Tensor:
    """`weights` is C × (2 D + 2): for the whole, the focus and the start, and then the bias."""
    dim = terms.whole.shape[1]
    of_whole, of_focus, of_start, bias = weights.split([dim, dim, 1, 1], 1)
    learned = terms.whole @ of_whole.T + torch.einsum("bcd,cd->bc", terms.focus, of_focus)
    return terms.start * (1 + of_start.T) + learned + bias.T


class TaughtLabels(nn.Module):
    weights: Tensor

    def __init__(self, start: NameStart) -> None:
        super().__init__()
        self.start = start
        num_labels, dim = start.texts.shape
        self.register_buffer("weights", torch.zeros(num_labels, 2 * dim + 2))

    def forward(self, features: AnyFeatures) -> Tensor:
        return taught_logits(terms_of(self.start, features), self.weights)
