"""The model of `mlcc tag`: the names' scores, and a logistic regression for each label on top of them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.nn.encoders import AnyFeatures
from mlcc.nn.name_start import NameStart

_ATTENTION_SHARPNESS = 2.0


class Terms(NamedTuple):
    """The inputs of the labels' regressions. They follow from the names alone, so no answer changes them."""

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
    """Apply each label's regression.

    `weights` is C × (2 D + 2): the weights of `whole`, of `focus` and of `start`, and then the bias.
    """
    dim = terms.whole.shape[1]
    whole_weights, focus_weights, start_weight, bias = weights.split([dim, dim, 1, 1], 1)
    learned = terms.whole @ whole_weights.T + torch.einsum("bcd,cd->bc", terms.focus, focus_weights)
    return terms.start * (1 + start_weight.T) + learned + bias.T


class TaughtLabels(nn.Module):
    """The head start of a tagger's run, which gives all of its logits."""

    weights: Tensor

    def __init__(self, start: NameStart) -> None:
        super().__init__()
        self.start = start
        num_labels, dim = start.texts.shape
        self.register_buffer("weights", torch.zeros(num_labels, 2 * dim + 2))

    def forward(self, features: AnyFeatures) -> Tensor:
        return taught_logits(terms_of(self.start, features), self.weights)
