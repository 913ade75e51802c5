"""One label's scores in a limited number of bins, which keep their order.

Each distinct score has a bin of its own while there is room. Then all bins double in width, on a fixed
grid that is near to even in logits. So the bins depend on the scores alone, and not on the order of merging.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mlcc.data.array_types import Floats
from mlcc.data.score_set import LabelColumn

MAX_BINS = 2048


@dataclass(frozen=True, eq=False)
class Histogram:
    """Every array has a value for each bin, the lowest first. No bin is empty, and none spans 0.5."""

    count: Floats
    claimed: Floats  # Σ p
    positives: Floats
    least: Floats  # of the scores as given: a sigmoid would round large logits into ties
    greatest: Floats
    logits: bool
    doublings: int = 0  # a bin is 2 ** doublings keys wide

    @classmethod
    def from_column(cls, column: LabelColumn, max_bins: int) -> Self:
        known, scored = column.known(), column.scored
        rising = known.scores.argsort()
        scores, y = known.scores[rising].astype(np.float64), known.truth[rising].astype(np.float64)
        one_for_each_entry = cls(
            np.ones(len(y)), scored.probability(scores), y, scores, scores, scored.logits
        )
        return one_for_each_entry._coarsened(max_bins)

    @classmethod
    def joined(cls, parts: Sequence[Self], max_bins: int) -> Self:
        bins = np.hstack(
            [[each.count, each.claimed, each.positives, each.least, each.greatest] for each in parts]
        )
        count, claimed, positives, least, greatest = bins.take(bins[3].argsort(kind="stable"), axis=1)
        doublings = max(each.doublings for each in parts)
        stacked = cls(count, claimed, positives, least, greatest, parts[0].logits, doublings)
        return stacked._coarsened(max_bins)

    @property
    def tied(self) -> NDArray[np.bool_]:
        """Which bins hold a single distinct score. Binning has lost no information there."""
        return self.least == self.greatest

    @property
    def below_half(self) -> int:
        """The number of entries with a probability under 0.5."""
        return int(self.count[self.least < (0 if self.logits else 0.5)].sum())

    def probability(self, scores: Floats) -> Floats:
        return expit(scores) if self.logits else scores

    def _coarsened(self, max_bins: int) -> Self:
        """Double the width of the bins until there are at most `max_bins`, which must be 2 or more."""
        if not len(self.count):
            return self
        keys = _sort_keys(self.least, self.logits)
        # Neighbours share a bin once the highest bit in which their keys differ is dropped.
        differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
        doublings = self.doublings
        if len(keys) > max_bins:
            doublings = max(doublings, int(np.partition(differences, -max_bins)[-max_bins]).bit_length())
        starts = np.append(0, np.flatnonzero(differences >> np.uint64(doublings)) + 1)
        if len(starts) == len(keys):
            return replace(self, doublings=doublings)
        count, claimed, positives = (
            np.add.reduceat(field, starts) for field in (self.count, self.claimed, self.positives)
        )
        greatest = np.maximum.reduceat(self.greatest, starts)
        return type(self)(count, claimed, positives, self.least[starts], greatest, self.logits, doublings)


def _sort_keys(scores: Floats, logits: bool) -> NDArray[np.int64]:
    """Whole numbers that never fall as the score rises, and are negative below a probability of 0.5.

    A float's bits rise about as its logarithm does, and unlike that are the same on every processor.
    """
    if logits:
        distance = _bits(np.abs(scores) + 1) - _bits(1.0)
    else:
        distance = _bits(0.5) - _bits(np.abs(np.minimum(scores, 1 - scores)))  # abs for −0.0
    return np.where(scores < (0 if logits else 0.5), ~distance, distance)


def _bits(values: Floats | float) -> NDArray[np.int64]:
    return np.asarray(values, np.float64).view(np.int64)
