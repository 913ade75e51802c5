"""Equal-width bins of probability: ECE, MCE, the noise floor and the reliability diagram."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.data.score_set import UNKNOWN, ScoreSet
from mlcc.metrics.arithmetic import ratio, rounded

Z_95 = 1.959964
_LOW_TAIL_EDGES = np.array([1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.25])
# These bins narrow towards 0 and 1.
TAIL_EDGES = np.concatenate([[0], _LOW_TAIL_EDGES, [0.5], 1 - _LOW_TAIL_EDGES[::-1], [1]])
_POISSON_BELOW = 10  # a count with a smaller variance is taken as Poisson, and with a larger one as normal
_MAX_EDGES_TO_COMPARE = 64
_FACTORIALS = np.array([math.factorial(k) for k in range(_POISSON_BELOW + 1)], dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Reliability:
    """The non-empty bins of a reliability diagram. Every field has one value per bin."""

    left: Floats  # the bin's edges
    right: Floats
    count: Indices
    claimed: Floats  # the mean probability
    observed: Floats  # the share of positives
    low: Floats  # a 95% band for `observed`
    high: Floats


@dataclass(frozen=True, eq=False)
class Bins:
    """Sums over the entries of each bin, with w their weights. Bins are the last axis of every field."""

    count: Floats  # Σ w
    claimed: Floats  # Σ w p
    positives: Floats  # Σ w y
    variance: Floats  # Σ w² p (1 − p)

    @classmethod
    def from_entries(cls, index: Indices, p: Floats, y: NDArray, weights: Floats | None, bins: int) -> Self:
        """`index` has each entry's bin."""
        claimed, variance = _weighted_terms(p, weights)
        sums = (
            np.bincount(index, weights, bins),
            np.bincount(index, claimed, bins),
            np.bincount(index[y == 1], None if weights is None else weights[y == 1], bins),
            np.bincount(index, variance, bins),
        )
        return cls(*(field.astype(np.float64, copy=False) for field in sums))

    def __getitem__(self, index: Any) -> "Bins":
        return Bins(self.count[index], self.claimed[index], self.positives[index], self.variance[index])

    def __add__(self, other: "Bins") -> "Bins":
        return Bins(*map(np.add, vars(self).values(), vars(other).values()))

    def pooled(self) -> "Bins":
        """Summed over the first axis."""
        return Bins(self.count.sum(0), self.claimed.sum(0), self.positives.sum(0), self.variance.sum(0))

    @property
    def excess(self) -> Floats:
        """How many more positives the scores of each bin claim than it has."""
        return self.claimed - self.positives

    @property
    def ece(self) -> Floats:
        return ratio(np.abs(self.excess).sum(-1), self.count.sum(-1))

    @property
    def mce(self) -> Floats:
        return np.fmax.reduce(ratio(np.abs(self.excess), self.count), axis=-1)

    @property
    def floor(self) -> Floats:
        """The ECE that perfectly calibrated scores would get by chance.

        It adds up the mean absolute deviation of each bin's positives, were they drawn from the scores.
        """
        normal = np.sqrt(2 / np.pi * self.variance)
        rate = np.minimum(self.variance, _POISSON_BELOW)
        whole = rate.astype(np.intp)
        poisson = 2 * np.exp(-rate) * rate ** (whole + 1) / _FACTORIALS[whole]  # E|K − λ|
        return ratio(np.where(self.variance < _POISSON_BELOW, poisson, normal).sum(-1), self.count.sum(-1))

    def merged(self, edges: Floats, fewest: int) -> tuple["Bins", Floats]:
        """Neighbouring bins joined until each holds `fewest` entries, with their edges."""
        starts, held = [0], 0
        for index, count in enumerate(self.count.tolist()):
            if index and held >= fewest:
                starts.append(index)
                held = 0
            held += count
        if held < fewest / 2 and len(starts) > 1:
            starts.pop()
        sums = (np.add.reduceat(field, starts) for field in vars(self).values())
        return Bins(*sums), edges[[*starts, -1]]

    def reliability(self, edges: Floats, design_effect: Floats | float = 1.0) -> Reliability:
        """The non-empty bins, with Wilson intervals for an effective size of `count / design_effect`."""
        filled = self.count > 0
        bins = self[filled]
        observed = bins.positives / bins.count
        z2_over_n = Z_95**2 / (self.count / design_effect)[filled]
        centre = (observed + z2_over_n / 2) / (1 + z2_over_n)
        half_width = np.sqrt(z2_over_n * observed * (1 - observed) + z2_over_n**2 / 4) / (1 + z2_over_n)
        return Reliability(
            left=edges[:-1][filled],
            right=edges[1:][filled],
            count=rounded(bins.count),
            claimed=bins.claimed / bins.count,
            observed=observed,
            low=np.clip(centre - half_width, 0, observed),
            high=np.clip(centre + half_width, observed, 1),
        )


def bin_of(p: Floats, bins: int) -> Indices:
    return np.minimum((p * bins).astype(np.intp), bins - 1)


def tail_bin_of(p: Floats) -> Indices:
    return edges_reached(p, TAIL_EDGES[1:-1])


def edges_reached(p: Floats, edges: Floats) -> Indices:
    """How many of the rising edges each probability reaches.

    This is `searchsorted`. With few edges it is faster to compare with every one.
    """
    if len(edges) > _MAX_EDGES_TO_COMPARE:
        return edges.searchsorted(p, "right")
    reached = np.zeros_like(p, np.uint8)
    for edge in edges:
        reached += (p >= edge).view(np.uint8)
    return reached.astype(np.intp)


def even_edges(bins: int) -> Floats:
    return np.linspace(0, 1, bins + 1)


def bins_by_unit(scored: ScoreSet, unit: Indices, bin_of: Callable[[Floats], Indices], bins: int) -> Bins:
    """Bin the entries of each resampling unit separately, as units × bins. `unit` has each row's unit."""
    size = (int(unit.max()) + 1) * bins
    total = np.zeros((4, size))
    for rows, span, block in scored.entries.blocks():
        y, p = scored.truth[span], scored.probability(block.values)
        index = bin_of(p) + block.from_rows(unit[rows] * bins)
        weights = None if scored.weights is None else block.from_rows(scored.weights[rows])
        known = y != UNKNOWN if y.min(initial=0) == UNKNOWN else ...  # indexing with `...` makes no copy
        weights = None if weights is None else weights[known].ravel()
        found = Bins.from_entries(index[known].ravel(), p[known].ravel(), y[known].ravel(), weights, size)
        for sums, more in zip(total, vars(found).values(), strict=True):
            sums += more
    return Bins(*total.reshape(4, -1, bins))


def sum_between(values: Floats, bounds: Indices) -> Floats:
    """The sum of each slice between neighbouring bounds, which rise from 0 to len(values)."""
    sums = np.zeros(len(bounds) - 1)
    filled = bounds[1:] > bounds[:-1]
    sums[filled] = np.add.reduceat(values, bounds[:-1][filled])
    return sums


def sorted_bin_sums(p: Floats, weights: Floats | None, bins: int) -> Floats:
    """Each bin's `count`, `claimed` and `variance` (3 × bins), from sorted probabilities."""
    bounds = p.searchsorted(_exact_edges(bins))
    count = bounds[1:] - bounds[:-1] if weights is None else sum_between(weights, bounds)
    return np.array([count, *(sum_between(terms, bounds) for terms in _weighted_terms(p, weights))])


def _weighted_terms(p: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    variance = p * (1 - p)
    return (p, variance) if weights is None else (weights * p, np.square(weights) * variance)


@cache
def _exact_edges(bins: int) -> Floats:
    """The least float that `bin_of` puts in each bin, which rounding can move off k / bins."""
    k = np.arange(bins)
    near = np.array([np.nextafter(k / bins, -1), k / bins, np.nextafter(k / bins, 2)])
    return np.append(np.where(near * bins >= k, near, np.inf).min(0), np.inf)
