"""A histogram for each fold and label, on which a fit costs the same for any number of rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from mlcc.calibration.curves.beta import beta_features
from mlcc.calibration.curves.clip import Clip, halfway_clip
from mlcc.calibration.newton import Derivatives, logistic_terms
from mlcc.calibration.scales import Rows, to_logits
from mlcc.data.array_types import Floats
from mlcc.data.scored import ScoredLabels

_NODES = 96
_EVEN_UP_TO = 4.0  # the nodes are evenly spaced up to about this logit, and spread out beyond


@dataclass(frozen=True, eq=False)
class Histograms:
    """Weighted counts at a grid of logits, called nodes.

    Each entry's weight is split between the two nodes around its logit (linear binning), so any smooth loss
    is exact to second order.
    """

    nodes: Floats  # the logit of each node
    entries: Floats  # folds × labels × nodes, or labels × nodes after `total`
    positives: Floats
    clip: Clip | None

    @classmethod
    def from_scored(cls, scored: ScoredLabels, folds: Rows) -> Self:
        def warp(scores: Floats) -> Floats:
            return np.arcsinh(to_logits(scores, scored.logits) / _EVEN_UP_TO)

        low, high = warp(np.array([scored.scores.min(), scored.scores.max()]))
        width = max(high - low, 1e-6) / (_NODES - 1)
        n_folds = folds.max() + 1
        size = 2 * n_folds * _NODES
        counts = np.empty((2, n_folds, scored.n_labels, _NODES))  # of the negatives and of the positives
        for label, (scores, y, weights, rows) in enumerate(scored.weighted_columns()):
            position = (warp(scores) - low) / width
            node_below = np.minimum(position.astype(np.intp), _NODES - 2)
            index = (y.astype(np.intp) * n_folds + folds[rows]) * _NODES + node_below
            weight_above = (position - node_below) * weights
            split = np.bincount(index, weights - weight_above, size)
            split = split + np.bincount(index + 1, weight_above, size)
            counts[:, :, label] = split.reshape(2, n_folds, _NODES)
        nodes = np.sinh(low + width * np.arange(_NODES)) * _EVEN_UP_TO
        return cls(nodes, counts.sum(axis=0), counts[1], halfway_clip(scored))

    @cached_property
    def features(self) -> Floats:
        """The `beta_features` of the nodes, as 3 × nodes."""
        if self.clip is None:
            return beta_features(self.nodes, logits=True, clip=None)
        return beta_features(expit(self.nodes), logits=False, clip=self.clip)

    def without(self, fold: int) -> Self:
        entries, positives = (np.delete(counts, fold, axis=0) for counts in (self.entries, self.positives))
        return replace(self, entries=entries, positives=positives)

    def total(self, folds: slice | Rows = slice(None)) -> Self:
        return replace(
            self, entries=self.entries[folds].sum(axis=0), positives=self.positives[folds].sum(axis=0)
        )

    def derivatives(self, theta: Floats) -> Derivatives:
        z = theta @ self.features
        softplus, p, weight = logistic_terms(z)
        products = (self.features[:, None] * self.features).reshape(9, -1)
        return (
            float(np.vdot(self.entries, softplus) - np.vdot(self.positives, z)),
            (self.entries * p - self.positives) @ self.features.T,
            ((self.entries * weight) @ products.T).reshape(-1, 3, 3),
        )
