"""Which labels one model scores better or worse than another, allowing for the number of labels."""

from typing import NamedTuple

import numpy as np

from mlcc.data.score_set import UNKNOWN, ScoreSet
from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Matrix
from mlcc.metrics.arithmetic import Floats, Indices, log_losses, ratio
from mlcc.metrics.intervals.bootstrap import FEWEST_UNITS, effective_number
from mlcc.metrics.statistics.rows import RowStatistics
from mlcc.metrics.verdicts import RISK
from mlcc.support import Need


class LabelChanges(NamedTuple):
    """Each field has a value for each label. The intervals hold for all labels at once."""

    labels: list[str]
    before: Floats  # the baseline's mean loss
    value: Floats  # the other model's, less that
    low: Floats
    high: Floats


class _Sums(NamedTuple):
    entries: Floats  # that the mean is over
    before: Floats
    change: Floats
    scatter: Floats  # the summed squares of each row's or group's change, about its share of the whole
    swing: Floats  # the mean square of what an entry's change would move by, were its true label flipped
    units: Floats  # effective rows or groups


def label_changes(model: RowStatistics, baseline: RowStatistics) -> LabelChanges:
    """In log loss; or for top-k scores in squared error, where a pair that is not listed scores 0."""
    from scipy.special import stdtrit

    labels = list(dict.fromkeys([*baseline.labels, *model.labels]))
    if baseline.kind.has(Need.EVERY_SCORE):
        sums = _log_loss_sums(model.scored, baseline.scored, baseline.groups)
    else:
        sums = _squared_error_sums(model.scored, baseline.scored, baseline.groups, labels)
    freedom = np.where(sums.units >= FEWEST_UNITS, sums.units - 1, np.nan)
    t = stdtrit(freedom, 1 - RISK / 2 / max(1, int(np.count_nonzero(sums.swing))))
    # A few positives carry a rare label's loss, and these rows may lack them. So, as in Wilson's interval,
    # the variance allows for t² / 2 entries that went the other way.
    margin = t * np.sqrt(sums.scatter * (1 + 1 / freedom) + t**2 / 2 * sums.swing)
    means = (sums.before, sums.change, sums.change - margin, sums.change + margin)
    return LabelChanges(labels, *(ratio(each, sums.entries) for each in means))


def _log_loss_sums(model: ScoreSet, baseline: ScoreSet, groups: Indices | None) -> _Sums:
    sums = np.zeros((len(_Sums._fields), baseline.n_labels))
    for label, (old, new) in enumerate(zip(baseline.columns(), model.columns(), strict=True)):
        y = old.truth
        if not (known := np.flatnonzero(y != UNKNOWN)).size:
            continue
        before, after = (
            np.array(
                [log_losses(scores[known], logits=baseline.logits, positive=each) for each in (False, True)]
            )
            for scores in (old.scores, new.scores)
        )
        as_they_are, either_way = (y[known], np.arange(len(known))), after - before
        unit = known if groups is None else groups[known]
        changes, sizes = np.bincount(unit, either_way[as_they_are]), np.bincount(unit)
        units = effective_number(sizes)
        sums[:, label] = (
            len(known),
            before[as_they_are].sum(),
            changes.sum(),
            np.square(changes - sizes * changes.sum() / len(known)).sum(),
            np.square(either_way[1] - either_way[0]).mean() * len(known) / units,
            units,
        )
    return _Sums(*sums)


def _squared_error_sums(
    model: ScoreSet, baseline: ScoreSet, groups: Indices | None, labels: list[str]
) -> _Sums:
    (new, after), (old, before) = (_scores_and_errors(each, labels) for each in (model, baseline))
    rows, moved = len(baseline), new - old
    changes, sizes = after - before, np.ones(rows)
    if groups is not None:
        sizes = np.bincount(groups).astype(np.float64)
        changes = matrix.from_pairs(groups, np.arange(rows), np.ones(rows), (len(sizes), rows)) @ changes
    mean, units = changes.sum(axis=0) / rows, float(effective_number(sizes))
    scatter = changes.power(2).sum(axis=0) - 2 * mean * (sizes @ changes) + mean**2 * np.square(sizes).sum()
    entries = np.bincount(moved.indices, minlength=len(labels))
    return _Sums(
        entries=np.full(len(labels), float(rows)),
        before=before.sum(axis=0),
        change=mean * rows,
        scatter=np.maximum(scatter, 0),
        swing=4 * ratio(moved.power(2).sum(axis=0), entries, 0) * rows / units,
        units=np.full(len(labels), units),
    )


def _scores_and_errors(scored: ScoreSet, labels: list[str]) -> tuple[Matrix, Matrix]:
    place = {name: column for column, name in enumerate(labels)}
    columns = np.array([place[name] for name in scored.labels])
    p = scored.probability(scored.scores.data)
    parts = (
        matrix.with_data(scored.scores, p),
        matrix.with_data(scored.scores, np.square(p - scored.truth)),
        scored.unlisted.matrix.astype(np.float64),
    )
    # Copies, since scipy may sort a row's entries in place.
    scores, errors, missed = (matrix.with_columns(part, columns, len(labels)).copy() for part in parts)
    return scores, errors + missed
