"""Logistic regression on one label's entries, with a cluster-robust covariance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.score_set import LabelColumn
from mlcc.metrics.arithmetic import Floats, Indices

# With fewer groups that have a positive, or a negative, the robust variance is far too small.
FEWEST_GROUPS = 10
_MOST_STEPS = 100
# The last step moves the logits by less than this. It is still taken, which leaves an error of about 1e-6.
_LAST_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Observations:
    """One label's known entries."""

    column: LabelColumn

    @classmethod
    def with_finite_logits(cls, column: LabelColumn) -> Self:
        """A probability of exactly 0 or 1 has no logit, and any stand-in for one would decide the slope."""
        column = column.known()
        if column.scored.logits or (finite := (column.scores > 0) & (column.scores < 1)).all():
            return cls(column)
        scores, truth, rows = (values[finite] for values in (column.scores, column.truth, column.rows))
        return cls(LabelColumn(column.scored, column.label, scores, truth, rows, None))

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
        return min(np.count_nonzero(np.bincount(self.group[side])) for side in (self.is_true, ~self.is_true))

    def margins(self, influence: Floats, contrasts: Floats | None = None) -> Floats:
        """Half the 95% interval of K estimates, from each entry's influence on each (K × n).

        The variance is the cluster-robust one with the usual correction for small samples (CR1). With
        `contrasts` (M × K), the margins are those of these combinations of the estimates.
        """
        from scipy.special import stdtrit

        k, n = influence.shape
        contrasts = np.eye(k) if contrasts is None else contrasts
        if self.groups_with_rarer_outcome < FEWEST_GROUPS:
            return np.full(len(contrasts), np.nan)
        by_group = np.array([np.bincount(self.group, each) for each in influence])
        groups = by_group.shape[1]
        covariance = by_group @ by_group.T * groups / (groups - 1) * (n - 1) / (n - k)
        variance = ((contrasts @ covariance) * contrasts).sum(1)
        return stdtrit(groups - 1, 0.975) * np.sqrt(np.maximum(variance, 0))


@dataclass(frozen=True, eq=False)
class Regression:
    """The model logit P(true) = coefficients @ features + offset."""

    observations: Observations
    features: Floats  # K × n
    offset: Floats | float = 0.0

    def fit(self, start: list[float] | Floats) -> Floats:
        """The maximum likelihood coefficients, by Newton's method. NaN where there are none."""
        coefficients = np.array(start, np.float64)
        for done in range(_MOST_STEPS):
            residuals, variances = self._residuals_and_variances(coefficients)
            gradient = self.features @ residuals
            try:
                step = np.linalg.solve((self.features * variances) @ self.features.T, gradient)
            except np.linalg.LinAlgError:
                break
            # This is how far the step moves the logits, as a root mean square weighted by the variances.
            size = np.sqrt(abs(step @ gradient) / variances.sum())
            if size < _LAST_STEP:
                return coefficients + step
            # Far from the maximum a whole step overshoots. The limit shrinks, so that steps cannot cycle.
            coefficients += step / max(1, size * (1 + done / 10) / 2)
        return np.full(len(coefficients), np.nan)

    def margins(self, coefficients: Floats, contrasts: Floats | None = None) -> Floats:
        """As `Observations.margins`, for the fitted coefficients."""
        if np.isnan(coefficients).any():
            return np.full(len(coefficients if contrasts is None else contrasts), np.nan)
        residuals, variances = self._residuals_and_variances(coefficients)
        information = (self.features * variances) @ self.features.T
        return self.observations.margins(np.linalg.inv(information) @ (self.features * residuals), contrasts)

    def _residuals_and_variances(self, coefficients: Floats) -> tuple[Floats, Floats]:
        # In place, since this loop is most of the cost of `per_label`.
        p = np.dot(-coefficients, self.features)
        p -= self.offset
        with np.errstate(over="ignore"):
            np.exp(p, out=p)
        p += 1
        np.reciprocal(p, out=p)
        weighted = self.observations.weighted
        return weighted(self.observations.is_true - p), weighted(p - p * p)
