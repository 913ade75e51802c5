"""The rates that decisions achieve on labelled rows, counted in the way that the guarantees define them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.scales import Rows
from mlcc.calibration.thresholds.rules import GOALS, PER_LABEL_GUARANTEES, Confusion
from mlcc.data.array_types import Floats
from mlcc.data.score_set import LabelColumn, ScoreSet
from mlcc.metrics.arithmetic import ratio


class Rate(NamedTuple):
    """A rate for each label. With groups, `trials` counts the groups and `hits` adds up each one's rate."""

    hits: Floats
    trials: Floats

    @property
    def value(self) -> Floats:
        return ratio(self.hits, self.trials)

    def plus(self, other: "Rate") -> "Rate":
        """The rate over these rows and others, which must share no group with them."""
        return Rate(self.hits + other.hits, self.trials + other.trials)


@dataclass(frozen=True, eq=False)
class Decided:
    """Labelled rows, with the decisions that a calibration makes for them."""

    calibration: Calibration
    scored: ScoreSet
    decisions: NDArray

    def counted(self, labels: Rows | None = None) -> dict[str, Rate]:
        """The `promised_rates`, for at least these labels. Only a guarantee counts by groups."""
        scored = self.scored if self.calibration.goal.has_guarantee else replace(self.scored, groups=None)
        decided = np.flatnonzero(~self.calibration.undecided)
        return promised_rates(
            scored, self.decisions, decided if labels is None else np.intersect1d(labels, decided)
        )

    @cached_property
    def rates(self) -> dict[str, Rate]:
        return self.counted()

    @cached_property
    def referred(self) -> tuple[float, float]:
        """The shares of the entries, and of the rows, that a person must look at."""
        empty = np.isnan(self.decisions)
        rows_with_empty = self.scored.entries.sum_by_row(empty) > 0
        return float(ratio(empty.sum(), empty.size)), float(rows_with_empty.mean())

    @cached_property
    def slices(self) -> dict[str, "Decided"]:
        return {
            name: Decided(
                self.calibration.for_slice(name),
                self.scored.take(rows),
                self.decisions[self.scored.entries.of_rows(rows)],
            )
            for name, rows in self.scored.rows_of_slices().items()
        }


def rate_values(calibration: Calibration, rates: dict[str, Rate], labels: Rows) -> dict[str, Floats]:
    """The value of each rate for these labels. For a label with no decisions, all but `referred` are NaN."""
    referred = rates["referred"].value[labels]
    has_none = calibration.undecided[labels] | (referred == 1)
    values = {name: np.where(has_none, np.nan, rate.value[labels]) for name, rate in rates.items()}
    return values | {"referred": referred}


def promised_rates(scored: ScoreSet, decisions: NDArray, labels: Rows | None = None) -> dict[str, Rate]:
    """Each rate that can be guaranteed, for at least these labels, and the share of entries `referred`.

    A referred positive counts as found, and a referred negative as no false alarm. Each group counts once.
    """
    sums = {name: np.zeros((2, scored.n_labels)) for name in (*PER_LABEL_GUARANTEES, "referred")}
    for _, span, block in scored.entries.blocks():
        empty = np.isnan(decisions[span])
        sums["referred"] += block.sum_by_label(empty), block.sum_by_label(np.ones_like(empty))
    if scored.groups is None:
        for name, (right, wrong) in _right_and_wrong(decisions, partial(_confusion_by_label, scored)):
            sums[name] += right, right + wrong
    else:
        for column in scored.columns(labels):
            said = decisions[column.index]
            for name, (right, wrong) in _right_and_wrong(said, partial(_confusion_by_group, column)):
                tried = right + wrong > 0
                sums[name][:, column.label] = (right[tried] / (right + wrong)[tried]).sum(), tried.sum()
    return {name: Rate(*both) for name, both in sums.items()}


def _right_and_wrong(decisions: NDArray, count: Callable[[NDArray], Confusion]) -> Iterator[tuple[str, Any]]:
    referred_as_no = count(decisions == 1)
    referred_as_yes = count(decisions != 0) if np.isnan(decisions).any() else referred_as_no
    for name, rule in GOALS.items():
        if rule.label_guarantee and rule.right_and_wrong:
            yield name, rule.right_and_wrong(referred_as_no if rule.limits_false_alarms else referred_as_yes)


def _outcomes(truth: NDArray, yes: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    """Masks of the true and false positives and negatives, in the order of the fields of `Confusion`."""
    positive, negative = truth == 1, truth == 0
    return [yes & positive, yes & negative, ~yes & positive, ~yes & negative]


def _confusion_by_label(scored: ScoreSet, yes: NDArray[np.bool_]) -> Confusion:
    sums = np.zeros((4, scored.n_labels))
    for rows, span, block in scored.entries.blocks():
        weights = None if scored.weights is None else scored.weights[rows]
        sums += [block.sum_by_label(mask, weights) for mask in _outcomes(scored.truth[span], yes[span])]
    counts = Confusion(*sums)
    unlisted = scored.unlisted.sum_by_label(scored.unlisted.values, scored.weights)
    return counts._replace(false_negatives=counts.false_negatives + unlisted)


def _confusion_by_group(column: LabelColumn, yes: NDArray[np.bool_]) -> Confusion:
    groups = column.scored.groups
    assert groups is not None
    rows = Confusion(*(column.rows[mask] for mask in _outcomes(column.truth, yes)))
    if column.unlisted is not None:
        rows = rows._replace(false_negatives=np.append(rows.false_negatives, column.unlisted))
    size = 1 + max(groups[each].max(initial=0) for each in rows)
    return Confusion(*(np.bincount(groups[each], minlength=size) for each in rows))
