"""Each label's sums over ranges of its scores, since faults in two ranges can cancel in their total.

Each side of 0.5 is cut into bands, and a range is a run of neighbouring bands. The cuts depend on the
scores alone, never on the true labels, so a test of any range stays exact.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.data.score_set import UNKNOWN, LabelColumn
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.bins import sum_between
from mlcc.metrics.sorted_scores import SortedScores

LOW, HIGH = 0, 1  # the sides: below 0.5, and from 0.5 on

_CUTS = np.array([0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98])
# A side's quartiles are cuts too, for scores that crowd between two of the fixed ones.
_QUARTILES = np.array([0.25, 0.5, 0.75])
_BANDS = (len(_CUTS) + 1) // 2 + len(_QUARTILES)  # on each side
# The first and last band of each range, those of the highest scores first.
_FIRST_BAND, _LAST_BAND = (bands[::-1] for bands in np.triu_indices(_BANDS))
# This is ranges × bands. Multiplying by it turns sums over bands into sums over ranges.
_BAND_IN_RANGE = (_FIRST_BAND[:, None] <= np.arange(_BANDS)) & (np.arange(_BANDS) <= _LAST_BAND[:, None])
_NO_DESIGN_EFFECT = np.ones((2, len(_BAND_IN_RANGE)))


@dataclass(frozen=True, eq=False)
class Ranges:
    """Every field is labels × sides × ranges. A range that repeats another's entries has a count of 0."""

    count: Floats
    expected: Floats  # Σ p
    positives: Floats
    design_effect: Floats  # how many entries are worth one independent entry
    lowest: Floats  # the least and the greatest probability in the range
    highest: Floats

    @classmethod
    def from_columns(cls, columns: Iterable[LabelColumn], *, rows_repeat: bool = False) -> Self:
        """`rows_repeat` says that a column pools several labels, so one row may give it many entries."""
        bands, design_effects = [], []
        for column in columns:
            # Summed in sorted order, so that not even the last digit depends on the order of the rows.
            entries, positives = (
                _sorted_probabilities(column, chosen)
                for chosen in (column.truth != UNKNOWN, column.truth == 1)
            )
            cuts = _cuts(float(entries.weight_below(0.5)), entries.total, entries.at)
            bands.append(band_sums(entries, positives, cuts))
            is_independent = (
                column.scored.groups is None and column.scored.weights is None and not rows_repeat
            )
            design_effects.append(
                _NO_DESIGN_EFFECT if is_independent else _design_effects(column.known(), cuts)
            )
        return cls.from_bands(np.stack(bands, 1), np.array(design_effects))

    @classmethod
    def from_bands(cls, bands: Floats, design_effect: Floats | float = 1.0) -> Self:
        """From the `band_sums` of each label, stacked on the second axis."""
        sums, lowest, highest = bands[:3], bands[3], bands[4]
        # A range that starts or ends with an empty band holds the same entries as a shorter one.
        filled = sums[0] > 0
        distinct = filled[..., _FIRST_BAND] & filled[..., _LAST_BAND]
        count, expected, positives = np.einsum("...b,rb->...r", sums, _BAND_IN_RANGE) * distinct
        design_effect = np.broadcast_to(design_effect, count.shape)
        return cls(
            count, expected, positives, design_effect, lowest[..., _FIRST_BAND], highest[..., _LAST_BAND]
        )

    def __getitem__(self, index: NDArray | tuple) -> "Ranges":
        return Ranges(*(field[index] for field in vars(self).values()))

    def pick(self, which: Indices) -> "Ranges":
        """One range for each label and side."""
        return self[np.arange(len(which))[:, None], np.array([LOW, HIGH]), which]

    def pooled(self) -> "Ranges":
        """Joined over the labels."""
        count = self.count.sum(0)
        design_effect = ratio(count, (self.count / self.design_effect).sum(0), 1)
        sums = self.expected.sum(0), self.positives.sum(0)
        return Ranges(count, *sums, design_effect, self.lowest.min(0), self.highest.max(0))

    @property
    def claimed(self) -> Floats:
        return ratio(self.expected, self.count)

    @property
    def observed(self) -> Floats:
        return ratio(self.positives, self.count)

    @property
    def miscounted(self) -> Floats:
        """How many more, or fewer, positives there are than the scores promise."""
        return np.abs(self.expected - self.positives)

    @property
    def gap(self) -> Floats:
        return ratio(self.miscounted, self.count, 0)

    def p_value(self) -> Floats:
        """The p-value of a two-sided binomial test of the positives against the mean score.

        The test is conservative, since unequal probabilities only thin the tails (Hoeffding, 1956).
        """
        from scipy.special import betainc

        n = self.count / self.design_effect
        k = np.minimum(self.positives / self.design_effect, n)  # sums of weights round differently
        rate = np.clip(ratio(self.expected, self.count, 0.5), 0, 1)
        at_least = np.where(k > 0, betainc(k, n - k + 1, rate), 1)
        at_most = np.where(k < n, betainc(n - k, k + 1, 1 - rate), 1)
        return np.minimum(1, 2 * np.minimum(at_least, at_most))


def _cuts(low: float, n: float, at_rank: Callable[[Floats], Floats]) -> Floats:
    """Where each band after the first starts, for `n` probabilities of which `low` are below 0.5."""
    quartiles = [
        at_rank(start + np.floor(size * _QUARTILES)) if size else np.full(len(_QUARTILES), 0.5)
        for start, size in ((0, low), (low, n - low))
    ]
    return np.sort(np.concatenate([_CUTS, *quartiles]))


def _sorted_probabilities(column: LabelColumn, chosen: NDArray[np.bool_]) -> SortedScores:
    ordered = SortedScores.of(column.scores, column.weights, chosen)
    return SortedScores(column.scored.probability(ordered.scores), ordered.weights)


def band_sums(entries: SortedScores, positives: SortedScores, cuts: Floats) -> Floats:
    """Each band's count, Σ p, positives, least p and greatest p (5 × sides × bands)."""
    p, edges = entries.scores, np.concatenate([[-np.inf], cuts, [np.inf]])
    bounds = p.searchsorted(edges)
    count, true = np.diff([entries.weight_before(bounds), positives.weight_below(edges)])
    ends = p.take([bounds[:-1], bounds[1:] - 1], mode="clip") if len(p) else np.zeros((2, 2 * _BANDS))
    return np.array([count, sum_between(entries.weighted(p), bounds), true, *ends]).reshape(5, 2, _BANDS)


def band_sums_of_bins(sums: Floats, least: Floats, greatest: Floats) -> Floats:
    """`band_sums` from rising bins' count, Σ p and positives. A cut inside a bin moves to its edge."""
    before = np.append(0, sums[0].cumsum()).astype(np.intp)
    cuts = _cuts(
        before[least.searchsorted(0.5)],
        before[-1],
        lambda ranks: least[before.searchsorted(ranks, "right") - 1],
    )
    bounds = np.concatenate([[0], least.searchsorted(cuts), [len(least)]])
    ends = np.append(least, 0)[bounds[:-1]], np.append(0, greatest)[bounds[1:]]
    return np.array([*(sum_between(field, bounds) for field in sums), *ends]).reshape(5, 2, _BANDS)


def _design_effects(column: LabelColumn, cuts: Floats) -> Floats:
    """Each range's design effect, as sides × ranges.

    It is the residuals' sum of squares by group over that by entry. The residuals are not centred, so an
    error that a whole group shares counts as dependence, which is safe when groups are few. Without groups,
    each row is a group of its own, which accounts for its weight.
    """
    p, weights = column.scored.probability(column.scores), column.weights
    groups = column.rows if column.scored.groups is None else column.scored.groups[column.rows]
    if groups.max(initial=0) > len(groups):
        groups = np.unique(groups, return_inverse=True)[1]
    band, residuals = np.searchsorted(cuts, p, "right"), p - column.truth
    weighted = residuals if weights is None else weights * residuals
    n_groups = int(groups.max(initial=0)) + 1
    sums = np.bincount(band * n_groups + groups, weighted, 2 * _BANDS * n_groups).reshape(2, _BANDS, -1)
    by_group = ((_BAND_IN_RANGE @ (sums @ sums.transpose(0, 2, 1))) * _BAND_IN_RANGE).sum(-1)
    by_entry = np.bincount(band, weighted * residuals, 2 * _BANDS).reshape(2, _BANDS) @ _BAND_IN_RANGE.T
    return np.maximum(1, ratio(by_group, by_entry, 1))
