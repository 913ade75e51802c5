"""DCLR as pure functions, in the order of the paper's Algorithm 1 and with its equations' numbers.

There are B images, C labels, D channels and P true (image, label) pairs. `y` is 0 where `known` is false,
and `units` are features of length 1. "Line" means a line of Algorithm 1. `DCLRLoss` puts the memories, the
warm-up and the checks around this.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from mlcc.nn.dclr.memory import Level, Positives
from mlcc.nn.dclr.pairs import PairedBatch, balanced_weights
from mlcc.nn.dclr.pooled import received_from_pooled
from mlcc.nn.losses.base import Entries
from mlcc.nn.losses.smoothing import softened


def similarities(units: Tensor, level: Level) -> Tensor:
    """Eq. 10 and 14, P × C: a feature's mean cosine with each label's instances or prototypes, times τ."""
    return level.tau * (units @ level.sums.T / level.sizes.clamp(min=1))


def correlations(units: Tensor, labels: Tensor, known: Tensor, level: Level) -> Tensor:
    """Eq. 11 and 12, P × C: a softmax over the labels but the feature's own. All 0 where none is left."""
    own = labels[:, None] == torch.arange(len(level.sizes), device=labels.device)
    candidates = known & (level.sizes > 0) & ~own
    return similarities(units, level).masked_fill(~candidates, -torch.inf).softmax(1).nan_to_num(0)


def level_targets(
    units: Tensor, positives: Positives | None, y: Tensor, known: Tensor, level: Level, alpha: float
) -> Tensor:
    """Eq. 13 and 15, B × C: each true label gives α away, and the false ones get it by their correlations.

    A false label gets at most 0.5. `units` belong to the true pairs `positives`. If that is None, each
    image has one pooled vector.
    """
    if positives is None:
        received = received_from_pooled(similarities(units, level), y, known & (level.sizes > 0))
    else:
        shares = correlations(
            units, positives.labels, known[positives.images] & positives.real[:, None], level
        )
        given = shares.to(y.dtype) * y[positives.images, positives.labels, None]
        received = torch.zeros_like(y).index_add_(0, positives.images, given)
    return softened(y, alpha * received, alpha)


def soft_targets(
    units: Tensor,
    positives: Positives | None,
    y: Tensor,
    known: Tensor,
    levels: Sequence[Level],
    alpha: float,
) -> Tensor:
    """Lines 5 and 6. Cross-entropy is linear in its target, so the levels' mean serves for both of Eq. 4."""
    return torch.stack([level_targets(units, positives, y, known, level, alpha) for level in levels]).mean(0)


def contrastive_loss(batch: PairedBatch) -> Tensor:
    """Line 8: two images' features of a label attract where both have the label, and else repel."""
    units, y = batch.units.transpose(0, 1), batch.y.T.contiguous()
    cosines = (units @ units.mT).expand(len(y), -1, -1)  # Eq. 6, C × B × B
    positives_in_pair = y[:, :, None] + y[:, None, :]
    terms = torch.where(positives_in_pair == 2, 1 - cosines, 1 + cosines)  # Eq. 8
    weights = balanced_weights(cosines.detach(), positives_in_pair, batch.known, batch.generator)
    return (weights * terms).sum() / weights.sum().clamp(min=1)  # Eq. 7, as a mean


def cscl_loss(batch: Entries, targets: Tensor, pairs: PairedBatch | None, weight: float) -> Tensor:
    """Lines 7 and 9: Eq. 4, plus λ times the contrastive loss (Eq. 9)."""
    classification = batch.bce(targets)
    return classification if pairs is None else classification + weight * contrastive_loss(pairs)
