"""Draws of how far an estimate lies from the truth, and the interval that follows from them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.metrics.arithmetic import defined_mean, ratio
from mlcc.metrics.intervals.bootstrap import RESAMPLES

_NOTHING_UNSEEN = np.zeros(RESAMPLES), np.zeros(RESAMPLES)


@dataclass(frozen=True, eq=False)
class Errors:
    """Resamples are the last axis of every field. Two models with one `Bootstrap` have paired draws."""

    # Draws of (estimate − truth), with a row for each of a few scenarios for the truth.
    draws: Floats
    # A bootstrap cannot draw a kind of entry that the rows happen to lack, such as a miss. These are draws of
    # how much lower, and how much higher, the truth may be because of such entries.
    unseen: tuple[Floats, Floats] = _NOTHING_UNSEEN
    of_gaps: bool = False  # whether the scenarios are about gaps in calibration, and not about bias

    @classmethod
    def from_resamples(
        cls, estimate: float, resampled: Floats, unseen: tuple[Floats, Floats] = _NOTHING_UNSEEN
    ) -> Self:
        """The errors of a percentile interval, in two scenarios: no bias, and the bootstrap's bias.

        Few positives bias mAP up and F1 down, and the bootstrap measures that only roughly.
        """
        centre = defined_mean(resampled)
        return cls(np.array([centre - resampled + bias for bias in (0, centre - estimate)]), unseen)

    def minus(self, other: Self) -> Self:
        """The errors of a difference."""
        if np.array_equal(self.draws, other.draws, equal_nan=True):
            return type(self)(self.draws - other.draws)
        if self.of_gaps:
            # One model may be calibrated and the other not, so we take every pair of scenarios.
            return type(self)((self.draws[:, None] - other.draws).reshape(-1, RESAMPLES), of_gaps=True)
        below, above = map(np.maximum, self.unseen, other.unseen[::-1])
        return type(self)(self.draws - other.draws, (below, above))

    def interval(
        self, estimate: float, t_correction: float, limits: tuple[float, float]
    ) -> tuple[float, float]:
        """The 95% interval. It holds under every scenario, contains the estimate and keeps to `limits`."""
        defined = ~np.isnan(self.draws).any(0)
        if math.isnan(estimate) or math.isnan(t_correction) or not defined.any():
            return np.nan, np.nan
        draws, below, above = (values.compress(defined, -1) for values in (self.draws, *self.unseen))
        centre = draws.sum(1, keepdims=True) / draws.shape[1]
        noise = t_correction * (draws - centre)
        overestimate = _quantile(centre + noise + below, 0.975)
        underestimate = _quantile(centre + noise - above, 0.025)
        if not self.of_gaps:
            # A sample that misses a long tail also understates the variance. We correct for the skew with
            # the first-order term by which the BCa interval differs from the percentile interval.
            squares = np.square(noise)
            skew_shift = ratio((squares * noise).sum(1), squares.sum(1), 0)
            overestimate = overestimate + np.maximum(skew_shift, 0)
            underestimate = underestimate + np.minimum(skew_shift, 0)
        low, high = estimate - max(0, *overestimate.tolist()), estimate - min(0, *underestimate.tolist())
        return float(min(max(low, limits[0]), limits[1])), float(min(max(high, limits[0]), limits[1]))


def _quantile(draws: Floats, share: float) -> Floats:
    """The same as `np.quantile(draws, share, axis=1, method="weibull")`, and far faster on few values."""
    ordered, last = np.sort(draws), draws.shape[1] - 1
    rank, fraction = divmod(min(max(share * (last + 2) - 1, 0), last), 1)
    lower, upper = ordered[:, int(rank)], ordered[:, min(int(rank) + 1, last)]
    return lower + fraction * (upper - lower)
