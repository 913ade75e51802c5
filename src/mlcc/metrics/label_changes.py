"""Which labels one model scores better or worse than another, allowing for the number of labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.data.score_set import UNKNOWN, ScoreSet
from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Matrix
from mlcc.metrics.arithmetic import log_losses, ratio
from mlcc.metrics.intervals.bootstrap import MIN_UNITS, effective_number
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
    """Each field has a value for each label. A unit is a row, or a group of rows."""

    entries: Floats  # the number of entries that the mean loss is taken over
    before: Floats  # the baseline's summed loss
    change: Floats  # the other model's summed loss minus that
    sum_of_squares: Floats  # the sum of squared deviations of the units' changes
    flip_variance: Floats  # the mean square by which flipping an entry's true label would move its change
    units: Floats  # the effective number of units


def label_changes(model: RowStatistics, baseline: RowStatistics) -> LabelChanges:
    """Each label's change in log loss, with t intervals under a Bonferroni correction.

    For top-k scores the loss is the squared error, and a pair that is not listed has the score 0.
    """
    from scipy.special import stdtrit

    labels = list(dict.fromkeys([*baseline.labels, *model.labels]))
    if baseline.kind.has(Need.EVERY_SCORE):
        sums = _log_loss_sums(model.scored, baseline.scored, baseline.groups)
    else:
        sums = _squared_error_sums(model.scored, baseline.scored, baseline.groups, labels)
    degrees_of_freedom = np.where(sums.units >= MIN_UNITS, sums.units - 1, np.nan)
    t = stdtrit(degrees_of_freedom, 1 - RISK / 2 / max(1, int(np.count_nonzero(sums.flip_variance))))
    # A few positives carry a rare label's loss, and these rows may lack them. So, as in Wilson's interval,
    # the variance allows for t² / 2 entries that went the other way.
    margin = t * np.sqrt(sums.sum_of_squares * (1 + 1 / degrees_of_freedom) + t**2 / 2 * sums.flip_variance)
    means = (sums.before, sums.change, sums.change - margin, sums.change + margin)
    return LabelChanges(labels, *(ratio(each, sums.entries) for each in means))


def _log_loss_sums(model: ScoreSet, baseline: ScoreSet, groups: Indices | None) -> _Sums:
    sums = np.zeros((len(_Sums._fields), baseline.n_labels))
    for label, (old, new) in enumerate(zip(baseline.columns(), model.columns(), strict=True)):
        y = old.truth
        if not (known := np.flatnonzero(y != UNKNOWN)).size:
            continue
        before = _loss_by_outcome(old.scores[known], baseline.logits)
        change_by_outcome = _loss_by_outcome(new.scores[known], baseline.logits) - before
        true_outcome = y[known], np.arange(len(known))
        unit = known if groups is None else groups[known]
        changes, sizes = np.bincount(unit, change_by_outcome[true_outcome]), np.bincount(unit)
        units = effective_number(sizes)
        sums[:, label] = (
            len(known),
            before[true_outcome].sum(),
            changes.sum(),
            np.square(changes - sizes * changes.sum() / len(known)).sum(),
            np.square(change_by_outcome[1] - change_by_outcome[0]).mean() * len(known) / units,
            units,
        )
    return _Sums(*sums)


def _loss_by_outcome(scores: NDArray, logits: bool) -> Floats:
    """The log loss of each score if its entry is a negative (row 0), and if it is a positive (row 1)."""
    return np.array([log_losses(scores, logits=logits, positive=each) for each in (False, True)])


def _squared_error_sums(
    model: ScoreSet, baseline: ScoreSet, groups: Indices | None, labels: list[str]
) -> _Sums:
    new, after = _scores_and_errors(model, labels)
    old, before = _scores_and_errors(baseline, labels)
    rows, score_changes = len(baseline), new - old
    changes, sizes = after - before, np.ones(rows)
    if groups is not None:
        sizes = np.bincount(groups).astype(np.float64)
        changes = matrix.from_pairs(groups, np.arange(rows), np.ones(rows), (len(sizes), rows)) @ changes
    mean, units = changes.sum(axis=0) / rows, float(effective_number(sizes))
    uncentred = changes.power(2).sum(axis=0)
    sum_of_squares = uncentred - 2 * mean * (sizes @ changes) + mean**2 * np.square(sizes).sum()
    entries = np.bincount(score_changes.indices, minlength=len(labels))
    return _Sums(
        entries=np.full(len(labels), float(rows)),
        before=before.sum(axis=0),
        change=mean * rows,
        sum_of_squares=np.maximum(sum_of_squares, 0),
        flip_variance=4 * ratio(score_changes.power(2).sum(axis=0), entries, 0) * rows / units,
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
