"""Choosing thresholds from rows with true labels. An unlisted true label is below every threshold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlcc.calibration.scales import Rows
from mlcc.calibration.thresholds.cuts import Cuts, Thresholds, f1_cut
from mlcc.calibration.thresholds.estimates import Tally
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.guarantees import NoThreshold, fewest_draws
from mlcc.console import progress
from mlcc.data.array_types import Floats
from mlcc.data.score_set import UNKNOWN, ScoreSet
from mlcc.data.sparse.matrix import Matrix
from mlcc.errors import InputError
from mlcc.metrics.verdicts import MIN_POSITIVES
from mlcc.support import Need

_QUICK_LABELS = 1000


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """A `Basis` for goals."""

    scored: ScoreSet
    calibrate: Callable[[Matrix], Floats]

    @property
    def scores(self) -> Matrix:
        return self.scored.scores

    @cached_property
    def probabilities(self) -> Floats:
        return self.calibrate(self.scores)

    def micro_f1_cut(self) -> Cuts:
        scored, known, weights = self.scored, self.scored.truth != UNKNOWN, self.scored.entry_weights()
        missed = scored.unlisted.sum_by_row(scored.unlisted.values) @ scored.row_weights()
        return Cuts(f1_cut(self.probabilities[known], None if weights is None else weights[known], missed))

    def f1_cuts(self) -> Cuts:
        """Each label's best cut. With top-k scores, a label with few positives takes the best common cut."""
        labels, common = None, np.nan
        if not self.scored.kind.has(Need.EVERY_SCORE):
            labels, common = _labels_with(self.scored, MIN_POSITIVES), self.micro_f1_cut().common
        calibrated = self.scored.with_values(self.probabilities, logits=False)
        columns = (each.known() for each in calibrated.columns(labels))
        own = {each.label: f1_cut(each.scores, each.weights, each.unlisted_weight) for each in columns}
        return Cuts(common, own)

    def guaranteed(self, goal: Goal, labels: Rows | None = None) -> Thresholds:
        return guaranteed(goal, self.scored, labels)

    def tallies(self, labels: Rows) -> Iterator[Tally]:
        for column in self.scored.columns(labels):
            yield Tally(
                column.label, column.scores, column.truth == 1, column.truth == 0, column.unlisted_weight
            )

    def slices(self) -> Iterator[tuple[str, "LabelledRows"]]:
        for name, rows in self.scored.rows_of_slices().items():
            yield name, replace(self, scored=self.scored.take(rows))


def check_equal_weights(scored: ScoreSet, goal: Goal) -> None:
    """A guarantee counts every row as one independent draw, which a weighted row is not."""
    if goal.has_guarantee and scored.weights is not None and np.ptp(scored.weights[scored.weights > 0]) > 0:
        raise InputError(
            "Nothing can be guaranteed with unequal sample_weight, since a guarantee counts every row once. "
            "Use f1, miss_cost or no goal, which follow the weights. Leave the weights out only if these "
            "rows are a fair sample of those to come."
        )


def guaranteed(goal: Goal, scored: ScoreSet, labels: Rows | None = None) -> Thresholds:
    rule, values = goal.rule, np.full(scored.n_labels, np.nan)
    try:
        _check_fair_sample(goal, scored)
        if rule.shared_guarantee is not None:
            threshold = rule.shared_guarantee(scored, goal.target)
            return Thresholds(np.full(scored.n_labels, threshold), unseen=threshold)
    except NoThreshold as reason:
        return Thresholds(values, reasons=dict.fromkeys(range(scored.n_labels), str(reason)))

    assert rule.label_guarantee is not None
    labels = np.arange(scored.n_labels) if labels is None else labels
    reasons = {}
    if not scored.kind.has(Need.EVERY_SCORE):  # most labels have too few positives to be worth a search
        fewest = fewest_draws(goal.target, goal.confidence)
        reasons = dict.fromkeys(labels.tolist(), f"needs {fewest:,} positives that are listed")
        labels = np.intersect1d(labels, _labels_with(scored, fewest))
    with progress("Choosing thresholds", len(labels), quiet=len(labels) < _QUICK_LABELS) as advance:
        for column in scored.columns(labels):
            try:
                _check_not_picked(scored, [column.label])
                values[column.label] = rule.label_guarantee(column, goal.target, goal.confidence)
                reasons.pop(column.label, None)
            except NoThreshold as reason:
                reasons[column.label] = str(reason)
            advance(1)
    return Thresholds(values, reasons=reasons)


def _labels_with(scored: ScoreSet, listed_positives: int) -> Rows:
    return np.flatnonzero(scored.entries.sum_by_label(scored.truth == 1) >= listed_positives)


def _check_fair_sample(goal: Goal, scored: ScoreSet) -> None:
    """Raise for what voids the guarantee of every label at once."""
    if not scored.kind.has(Need.EVERY_SCORE):  # its selection is of all the listed entries together
        _check_not_picked(scored, scored.selections)
    elif goal.rule.shared_guarantee is not None:
        _check_not_picked(scored, scored.selections, name_it=scored.n_labels > 1)
    if not (scored.unlisted_checked or goal.rule.limits_false_alarms):
        raise NoThreshold("the true labels leave unlisted pairs unknown, so its misses cannot be counted")


def _check_not_picked(scored: ScoreSet, labels: Iterable[int], *, name_it: bool = False) -> None:
    for label in labels:
        if (selection := scored.selections.get(label)) and selection.matters:
            where = f"for {scored.labels[label]!r} " if name_it else ""
            raise NoThreshold(f"the checked entries were picked by score, as {where}{selection}")
