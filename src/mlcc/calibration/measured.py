"""How decisions do on labelled rows, counted as the promises count."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.scales import Floats, Rows
from mlcc.calibration.thresholds.goals import GOALS, PER_LABEL_GUARANTEES, Confusion
from mlcc.data.score_set import LabelColumn, ScoreSet
from mlcc.metrics.arithmetic import ratio


class Rate(NamedTuple):
    """By label. With groups, `trials` counts groups and `hits` adds up their shares."""

    hits: Floats
    trials: Floats

    @property
    def value(self) -> Floats:
        return ratio(self.hits, self.trials)


def promised_rates(scored: ScoreSet, decisions: NDArray, labels: Rows | None = None) -> dict[str, Rate]:
    """Each rate that can be guaranteed, and the share of entries `referred`, for these labels or else all.

    A person is taken to decide a referred entry rightly, and raises no alarm. Each group counts once.
    """
    sums = {name: np.zeros((2, scored.n_labels)) for name in (*PER_LABEL_GUARANTEES, "referred")}
    for column in scored.columns(labels):
        said = decisions[column.index]
        sums["referred"][:, column.label] = np.isnan(said).sum(), len(said)
        for name in PER_LABEL_GUARANTEES:
            rule = GOALS[name]
            assert rule.right_and_wrong is not None
            counts = _confusion(column, said == 1 if rule.limits_false_alarms else said != 0)
            right, wrong = rule.right_and_wrong(counts)
            if scored.groups is None:
                sums[name][:, column.label] = right.sum(), right.sum() + wrong.sum()
            else:
                tried = right + wrong > 0
                sums[name][:, column.label] = (right[tried] / (right + wrong)[tried]).sum(), tried.sum()
    return {name: Rate(*both) for name, both in sums.items()}


def _confusion(column: LabelColumn, yes: NDArray[np.bool_]) -> Confusion:
    """For each group, or without groups for all rows as one."""
    groups, positive, negative = column.scored.groups, column.truth == 1, column.truth == 0
    masks = yes & positive, yes & negative, ~yes & positive, ~yes & negative
    rows = [column.rows[mask] for mask in masks]
    if column.unlisted is not None:
        rows[2] = np.append(rows[2], column.unlisted)
    if groups is None:
        return Confusion(*(np.array([len(each)]) for each in rows))
    _, numbers = np.unique(groups[np.concatenate(rows)], return_inverse=True)
    parts = np.split(numbers, np.cumsum([len(each) for each in rows[:-1]]))
    return Confusion(*(np.bincount(part, minlength=numbers.max(initial=-1) + 1) for part in parts))
