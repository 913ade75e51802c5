"""What an accumulator holds, in its two forms. Neither is ever changed, so accumulators can share them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mlcc.api.evaluation import EvaluationResult
from mlcc.console import note, warn
from mlcc.data import Table, checks
from mlcc.data.groups import UNNAMED_GROUPS, given_groups
from mlcc.data.scored import ScoredLabels, scored_labels
from mlcc.errors import InputError, listed
from mlcc.metrics.bounded.sketch import Sketch

_SCORES, _TRUTH = "the scores", "the true labels"
_MAX_STAND_INS = 100  # for each value of the true labels; no check of them counts further


@dataclass(frozen=True, eq=False)
class Batch:
    """Checked rows, kept whole. A true label of -1 is still as it was given."""

    labels: list[str]
    truth: NDArray
    scores: NDArray
    groups: NDArray | None


def scored_batches(batches: list[Batch], labels: list[str], *, logits: bool) -> ScoredLabels:
    def ordered(batch: Batch, values: NDArray) -> NDArray:
        return values if batch.labels == labels else values[:, [*map(batch.labels.index, labels)]]

    scores = Table(None, labels, np.concatenate([ordered(b, b.scores) for b in batches]), source=_SCORES)
    truth = Table(None, labels, np.concatenate([ordered(b, b.truth) for b in batches]), source=_TRUTH)
    if (truth.values == -1).any():
        truth = checks.minus_one_as_absent(truth)
    parts = [batch.groups for batch in batches if batch.groups is not None]
    groups = given_groups(UNNAMED_GROUPS, np.concatenate(parts)) if parts else None
    return scored_labels(scores, truth, logits=logits, groups=groups)


@dataclass(frozen=True, eq=False)
class Summary:
    """What a bounded accumulator keeps: a sketch, and the facts that the checks on all rows need."""

    sketch: Sketch
    logits: bool
    has_zero: bool  # among the true labels
    with_minus_one: frozenset[str]  # the labels that have one
    lowest: float  # of the scores as given
    highest: float

    @classmethod
    def from_batch(cls, batch: Batch, *, logits: bool, bins: int) -> Self:
        # -1 is counted as absent here. If 0s turn up too, `_check_truth` refuses the lot.
        minus = batch.truth == -1
        scores = batch.scores if logits else batch.scores.clip(0, 1)
        scored = ScoredLabels.from_arrays(
            np.where(minus, 0, batch.truth), scores, batch.labels, logits=logits
        )
        lowest, highest = float(batch.scores.min()), float(batch.scores.max())
        if logits:
            checks.check_extreme_logits(scored.scores, scored.truth, scored.labels, _SCORES)
        with_minus_one = frozenset(batch.labels[index] for index in np.flatnonzero(minus.any(0)))
        has_zero = bool((batch.truth == 0).any())
        return cls(Sketch.from_scored(scored, bins), logits, has_zero, with_minus_one, lowest, highest)

    def __add__(self, other: Self) -> Self:
        return replace(
            self,
            sketch=self.sketch + other.sketch,
            has_zero=self.has_zero or other.has_zero,
            with_minus_one=self.with_minus_one | other.with_minus_one,
            lowest=min(self.lowest, other.lowest),
            highest=max(self.highest, other.highest),
        )

    def evaluate(self, labels: list[str]) -> EvaluationResult:
        self._check_truth()
        self._review_scores()
        return EvaluationResult(self.sketch.in_order(labels))

    def _check_truth(self) -> None:
        if self.with_minus_one and self.has_zero:
            raise InputError(
                f"A true label of {listed(sorted(self.with_minus_one))} is -1, and there are 0s too. Data "
                "sets differ in what the two mean: put NaN for unknown, and 0 for absent."
            )
        if self.with_minus_one:
            note(f"{_TRUTH}: -1 is read as absent.")
        # The check asks only which values there are, so a few of each kind stand for them all.
        sketch = self.sketch
        known, positives = int(sketch.bins.count.sum()), int(sketch.bins.positives.sum())
        counts = known - positives, positives, sketch.rows * len(sketch.labels) - known
        values = np.repeat([0, 1, np.nan], np.minimum(counts, _MAX_STAND_INS))[:, None]
        if positives == sum(counts):
            values = np.ones((min(sketch.rows, _MAX_STAND_INS), len(sketch.labels)))
        checks.check_usable(Table(None, sketch.labels, values, source=_TRUTH), needs_negatives=True)

    def _review_scores(self) -> None:
        ends = np.array([self.lowest, self.highest])
        if self.logits:
            checks.check_are_logits(ends, self.sketch.rows * len(self.sketch.labels), _SCORES)
            return
        if not self.sketch.brier.any():
            warn(f"{_SCORES} and {_TRUTH} are equal. Check that the true labels were not given twice.")
        if checks.exceeds_unit_range(ends):
            checks.note_rounding(_SCORES)
