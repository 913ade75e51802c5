"""Draws of how far an estimate lies from the truth, and the interval that follows from them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from mlcc.metrics.arithmetic import Floats, defined_mean, ratio
from mlcc.metrics.intervals.bootstrap import RESAMPLES

_NOTHING_UNSEEN = np.zeros(RESAMPLES), np.zeros(RESAMPLES)


@dataclass(frozen=True, eq=False)
class Errors:
    """Resamples are the last axis of every field. Two models with one `Bootstrap` have paired draws."""

    draws: Floats  # of (estimate − truth), under each of a few scenarios for the truth
    # Resamples hold only what the rows hold. This is how much lower, and how much higher, the truth may be
    # through a kind of entry that the rows happen to lack.
    unseen: tuple[Floats, Floats] = _NOTHING_UNSEEN
    of_gaps: bool = False  # whether the scenarios are about gaps in calibration, and not about bias

    @classmethod
    def from_resamples(
        cls, estimate: float, resampled: Floats, unseen: tuple[Floats, Floats] = _NOTHING_UNSEEN
    ) -> Self:
        """The percentile interval's shape, with no bias and with the bias that the resamples show.

        Few positives bias mAP up and F1 down, and the bootstrap measures that only roughly.
        """
        centre = defined_mean(resampled)
        return cls(np.array([centre - resampled + bias for bias in (0, centre - estimate)]), unseen)

    def minus(self, other: Self) -> Self:
        """The errors of a difference."""
        if np.array_equal(self.draws, other.draws, equal_nan=True):
            return type(self)(self.draws - other.draws)
        if self.of_gaps:
            # One model may be calibrated and the other not, so every scenario meets every other.
            return type(self)((self.draws[:, None] - other.draws).reshape(-1, RESAMPLES), of_gaps=True)
        below, above = map(np.maximum, self.unseen, other.unseen[::-1])
        return type(self)(self.draws - other.draws, (below, above))

    def interval(self, estimate: float, widening: float, limits: tuple[float, float]) -> tuple[float, float]:
        """The 95% interval. It holds under every scenario, contains the estimate and keeps to `limits`."""
        defined = ~np.isnan(self.draws).any(0)
        if math.isnan(estimate) or math.isnan(widening) or not defined.any():
            return np.nan, np.nan
        draws, below, above = (values.compress(defined, -1) for values in (self.draws, *self.unseen))
        centre = draws.sum(1, keepdims=True) / draws.shape[1]
        noise = widening * (draws - centre)
        over = _quantile(centre + noise + below, 0.975)
        under = _quantile(centre + noise - above, 0.025)
        if not self.of_gaps:
            # Rows that lack their share of a long tail also understate the spread. This is the first-order
            # term by which the BCa interval differs from the percentile interval.
            squares = np.square(noise)
            lean = ratio((squares * noise).sum(1), squares.sum(1), 0)
            over, under = over + np.maximum(lean, 0), under + np.minimum(lean, 0)
        low, high = estimate - max(0, *over.tolist()), estimate - min(0, *under.tolist())
        return float(min(max(low, limits[0]), limits[1])), float(min(max(high, limits[0]), limits[1]))


def _quantile(draws: Floats, share: float) -> Floats:
    """Of each row, by Weibull's rule. On so few values `np.quantile` takes far longer."""
    ordered, last = np.sort(draws), draws.shape[1] - 1
    rank, fraction = divmod(min(max(share * (last + 2) - 1, 0), last), 1)
    lower, upper = ordered[:, int(rank)], ordered[:, min(int(rank) + 1, last)]
    return lower + fraction * (upper - lower)
