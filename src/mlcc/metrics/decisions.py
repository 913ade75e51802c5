"""Precision, recall, specificity and F1 of yes-or-no decisions.

`decisions` has 0 or 1 for each entry, and NaN for one that is left out. None stands for a cut at 0.5.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats
from mlcc.data.entries import Entries
from mlcc.data.score_set import UNKNOWN, ScoreSet
from mlcc.metrics.arithmetic import defined_mean, ratio


@dataclass(frozen=True, eq=False)
class Counts:
    """The counts behind precision and recall.

    Labels or rows are the first axis, and any resamples the second.
    """

    true_positives: Floats
    predicted: Floats
    positives: Floats

    @classmethod
    def by_label(cls, scored: ScoreSet, decisions: NDArray | None) -> Self:
        """Weighted counts for each label. A true label that top-k scores do not list is a false negative."""
        sums = np.zeros((3, scored.n_labels))
        for rows, block, masks in outcomes(scored, decisions):
            weights = None if scored.weights is None else scored.weights[rows]
            for total, mask in zip(sums, masks, strict=True):
                total += block.sum_by_label(mask, weights)
        sums[2] += scored.unlisted.sum_by_label(scored.unlisted.values, scored.weights)
        return cls(*sums)

    @classmethod
    def by_row(cls, scored: ScoreSet, decisions: NDArray | None) -> Self:
        """Unweighted counts for each row."""
        sums = np.empty((3, len(scored)))
        for rows, block, masks in outcomes(scored, decisions):
            sums[:, rows] = [block.sum_by_row(mask) for mask in masks]
        sums[2] += scored.unlisted.sum_by_row(scored.unlisted.values)
        return cls(*sums)

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.true_positives, self.predicted, self.positives))

    def __getitem__(self, labels: Any) -> "Counts":
        return Counts(*(field[labels] for field in self))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(np.add, self, other))

    @property
    def precision(self) -> Floats:
        return self._where_defined(ratio(self.true_positives, self.predicted, 0))

    @property
    def recall(self) -> Floats:
        return ratio(self.true_positives, self.positives)

    @property
    def f1(self) -> Floats:
        return self._where_defined(ratio(2 * self.true_positives, self.predicted + self.positives))

    def averages(self) -> dict[str, Floats]:
        true_positives, predicted, positives = (field.sum(0) for field in self)
        precision, recall = defined_mean(self.precision), defined_mean(self.recall)
        return {
            "micro_precision": ratio(true_positives, predicted, 0),
            "micro_recall": ratio(true_positives, positives, 0),
            "micro_f1": ratio(2 * true_positives, predicted + positives, 0),
            "macro_precision": precision,
            "macro_recall": recall,
            "macro_f1": defined_mean(self.f1),
            "cf1": ratio(2 * precision * recall, precision + recall, 0),
        }

    def _where_defined(self, values: Floats) -> Floats:
        return np.where(self.positives > 0, values, np.nan)


def decide(entries: Entries, thresholds: NDArray) -> NDArray[np.float32]:
    """Decide each entry by its label's threshold, compared in float64. A threshold of NaN gives NaN."""
    decisions = (entries.values >= entries.from_labels(thresholds)).astype(np.float32)
    leave_undecided(decisions, entries, np.isnan(thresholds))
    return decisions


def leave_undecided(decisions: NDArray, entries: Entries, labels: NDArray[np.bool_]) -> None:
    """Set every decision of these labels to NaN."""
    if labels.any():
        np.copyto(decisions, np.nan, where=entries.from_labels(labels))


def outcomes(scored: ScoreSet, decisions: NDArray | None) -> Iterator[tuple[slice, Entries, list[NDArray]]]:
    """For each block of rows, masks of its true positives, its predicted entries and its positives."""
    for rows, span, block in scored.entries.blocks():
        y = scored.truth[span]
        if decisions is None:
            yes, positive = scored.says_yes(block.values), y == 1
        else:
            yes, positive = decisions[span] == 1, (y == 1) & ~np.isnan(decisions[span])
        yield rows, block, [yes & positive, yes & (y != UNKNOWN), positive]


def specificities(scored: ScoreSet, decisions: NDArray | None) -> Floats:
    """For each label, the share of its negatives with a decision that are called negative."""
    true_negatives, negatives = np.zeros((2, scored.n_labels))
    for rows, span, block in scored.entries.blocks():
        weights = None if scored.weights is None else scored.weights[rows]
        negative = scored.truth[span] == 0
        said = scored.says_yes(block.values) if decisions is None else decisions[span]
        true_negatives += block.sum_by_label(negative & (said == 0), weights)
        negatives += block.sum_by_label(
            negative if decisions is None else negative & ~np.isnan(said), weights
        )
    return ratio(true_negatives, negatives)
