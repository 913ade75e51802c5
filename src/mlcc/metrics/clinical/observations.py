"""One label's known entries, and the cluster-robust variance of estimates from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.data.score_set import LabelColumn
from mlcc.metrics.clinical.estimates import has_logit

# With fewer groups that have a positive, or a negative, the robust variance is far too small.
MIN_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Observations:
    """One label's known entries."""

    column: LabelColumn

    @classmethod
    def with_finite_logits(cls, column: LabelColumn) -> Self:
        column = column.known()
        if column.scored.logits or (finite := has_logit(column.scores)).all():
            return cls(column)
        scores, truth, rows = column.scores[finite], column.truth[finite], column.rows[finite]
        return cls(replace(column, scores=scores, truth=truth, rows=rows, index=None))

    def __len__(self) -> int:
        return len(self.column.scores)

    @cached_property
    def is_true(self) -> NDArray[np.bool_]:
        return self.column.truth == 1

    @cached_property
    def p(self) -> Floats:
        return self.column.scored.probability(self.column.scores)

    @cached_property
    def logit(self) -> Floats:
        if self.column.scored.logits:
            return self.column.scores.astype(np.float64)
        return np.log(self.p / (1 - self.p))

    @cached_property
    def weights(self) -> Floats | None:
        return self.column.weights

    @cached_property
    def positives(self) -> Floats:
        return self.weighted(self.is_true.astype(np.float64))

    def weighted(self, values: NDArray) -> NDArray:
        return values if self.weights is None else values * self.weights

    @cached_property
    def group(self) -> Indices:
        """Numbered from 0. Without groups, each row is its own."""
        groups = self.column.groups
        return np.arange(len(self)) if groups is None else np.unique(groups, return_inverse=True)[1]

    @cached_property
    def groups_with_rarer_outcome(self) -> int:
        """The groups that have a positive, or those that have a negative, whichever are fewer."""
        return min(len(np.unique(self.group[side])) for side in (self.is_true, ~self.is_true))

    def margins(self, influence: Floats, contrasts: Floats | None = None) -> Floats:
        """Half the 95% interval of K estimates, from each entry's influence on each (K × n).

        The variance is the cluster-robust one with the usual correction for small samples (CR1). With
        `contrasts` (M × K), the margins are those of these combinations of the estimates.
        """
        from scipy.special import stdtrit

        k, n = influence.shape
        contrasts = np.eye(k) if contrasts is None else contrasts
        if self.groups_with_rarer_outcome < MIN_GROUPS:
            return np.full(len(contrasts), np.nan)
        by_group = np.array([np.bincount(self.group, each) for each in influence])
        groups = by_group.shape[1]
        covariance = by_group @ by_group.T * groups / (groups - 1) * (n - 1) / (n - k)
        variance = ((contrasts @ covariance) * contrasts).sum(1)
        return stdtrit(groups - 1, 0.975) * np.sqrt(np.maximum(variance, 0))
