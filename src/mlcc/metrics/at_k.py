"""The measures of each row's first k labels. Dense scores are cut down to lists for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.data.matching import label_positions
from mlcc.data.score_set import ScoreSet
from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Matrix
from mlcc.data.table import Table
from mlcc.errors import InputError, listed
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.bins import Bins, bin_of
from mlcc.metrics.decisions import Counts

DEPTHS = (1, 3, 5, 10)
_ENTRIES_AT_ONCE = 1 << 16
_DISCOUNTS = 1 / np.log2(np.arange(DEPTHS[-1]) + 2)
# The constants of the propensity model, as Jain, Prabhu and Varma (2016) set them for most data sets.
_PROPENSITY_A, _PROPENSITY_B = 0.55, 1.5


class RowTerms(NamedTuple):
    """Each row's part of a measure that is a ratio of two sums over the rows."""

    numerator: NDArray
    denominator: NDArray | float = 1.0


@dataclass(frozen=True, eq=False)
class Frequencies:
    """How many rows have each label."""

    counts: NDArray
    rows: int
    of_training: bool = False

    @classmethod
    def from_training(cls, truth: Table, scored: ScoreSet) -> Self:
        """From a sparse table of the true labels that the model was trained on."""
        if scored.hierarchy is not None:
            truth = scored.hierarchy.passed_up(truth, truth=True)
        counts = np.bincount(truth.values.indices[truth.values.data == 1], minlength=len(truth.labels) + 1)
        positions = label_positions(truth, scored.labels)
        if not any(position is not None for position in positions):
            raise InputError(
                f"No label of {truth.source} ({listed(truth.labels, 2)}) is among those scored "
                f"({listed(scored.labels, 2)}). Write them alike."
            )
        counts = counts[[-1 if position is None else position for position in positions]]
        return cls(counts, len(truth), of_training=True)

    @property
    def inverse_propensities(self) -> Floats:
        # Below three rows the model's constant is negative, and means nothing.
        constant = max(0, np.log(self.rows) - 1)
        return 1 + constant * ((_PROPENSITY_B + 1) / (self.counts + _PROPENSITY_B)) ** _PROPENSITY_A


class TopLabels:
    """Each row's highest known scores. Ties go in the order of the entries."""

    def __init__(self, scored: ScoreSet, frequencies: Frequencies) -> None:
        self._lists, self._frequencies = scored.top_k(DEPTHS[-1]), frequencies
        self._is_true = self._lists.truth == 1
        self._bins: dict[tuple[int, int], Bins] = {}
        # Ranks start at 0. They are capped at the largest k, so that they fit into a byte.
        self._rank = np.minimum(matrix.ranks(self._lists.scores), DEPTHS[-1]).astype(np.uint8)

    def bins(self, k: int, n_bins: int) -> Bins:
        if (k, n_bins) not in self._bins:
            lists, total = self._lists, Bins(*np.zeros((4, n_bins)))
            for start in range(0, len(self._rank), _ENTRIES_AT_ONCE):
                first = start + np.flatnonzero(self._rank[start : start + _ENTRIES_AT_ONCE] < k)
                p = lists.probability(lists.scores.data[first])
                weights = None if lists.weights is None else lists.weights[lists.row[first]]
                total += Bins.from_entries(bin_of(p, n_bins), p, self._is_true[first], weights, n_bins)
            self._bins[k, n_bins] = total
        return self._bins[k, n_bins]

    def counts(self, k: int) -> Counts:
        """Count the decisions that say yes where a score reaches 0.5 and is among its row's k highest."""
        return Counts.by_label(self._lists, (self._rank < k) & self._lists.says_yes(self._lists.scores.data))

    def precision(self, k: int) -> RowTerms:
        return RowTerms(self._gains(k), k)

    def recall(self, k: int) -> RowTerms:
        """A row with no true label counts as 0, here and in nDCG."""
        return RowTerms(ratio(self._gains(k), self._true_per_row, 0))

    def ndcg(self, k: int) -> RowTerms:
        best = np.append(0, _DISCOUNTS.cumsum())[np.minimum(self._true_per_row, k)]
        return RowTerms(ratio(self._gains(k, by_rank=_DISCOUNTS), best, 0))

    def psp(self, k: int) -> RowTerms:
        """Propensity-scored precision, as a share of the best that each row's true labels allow."""
        weights, rank = self._weighted_truth
        best = np.bincount(matrix.rows_of(weights), weights.data * (rank < k), len(self._lists))
        return RowTerms(self._gains(k, by_label=self._frequencies.inverse_propensities), best)

    @cached_property
    def _true_per_row(self) -> Indices:
        return self._lists.entries.sum_by_row(self._is_true) + np.diff(self._lists.missed.indptr)

    @cached_property
    def _top_true_entries(self) -> tuple[NDArray, NDArray, NDArray]:
        """The row, the label and the rank of each true entry that some measure looks at."""
        found = np.flatnonzero(self._is_true & (self._rank < DEPTHS[-1]))
        return self._lists.row[found], self._lists.label[found], self._rank[found]

    @cached_property
    def _weighted_truth(self) -> tuple[Matrix, NDArray]:
        """Every true label's inverse propensity, and its rank by that in its row."""
        listed = matrix.only(self._lists.scores, self._is_true)
        true = matrix.with_data(listed, np.ones(listed.nnz)) + self._lists.missed
        weights = matrix.with_data(true, self._frequencies.inverse_propensities[true.indices])
        return weights, matrix.ranks(weights)

    def _gains(self, k: int, *, by_rank: Floats | None = None, by_label: Floats | None = None) -> Floats:
        """Count the true labels among each row's first k, optionally weighted by rank or by label."""
        row, label, rank = self._top_true_entries
        gains = (rank < k).astype(np.float64)
        if by_rank is not None:
            gains *= by_rank[rank]
        if by_label is not None:
            gains *= by_label[label]
        return np.bincount(row, gains, len(self._lists)).astype(np.float64, copy=False)
