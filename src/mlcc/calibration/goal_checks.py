"""Do a calibrator's promises hold on new labelled rows, for each label and in each slice?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from mlcc.calibration.evaluate_calibrator import with_same_labels
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.measured import promised_rates
from mlcc.calibration.scales import Rows
from mlcc.console import silenced
from mlcc.data.array_types import Floats
from mlcc.data.score_set import ScoreSet
from mlcc.metrics.verdicts import RISK

Promises = dict[int, dict[str, float]]  # by label and rate


@dataclass(frozen=True)
class GoalCheck:
    """One promised rate of one label, as measured on all rows or on one slice.

    Attributes
    ----------
    label : str
        The label's name.
    slice : str or None
        The slice's name, or None for all rows.
    rate : {"precision", "recall", "specificity"}
        What was promised. An entry that is referred to a person counts as decided rightly, and as no alarm.
    goal, value : float
        The promised rate and the measured one. Where rows come in groups, each group counts once.
    trials : int
        The entries, or groups, that `value` rests on.
    missed : bool
        Whether `value` is below `goal` beyond noise, allowing for the number of checks.
    """

    label: str
    slice: str | None
    rate: str
    goal: float
    value: float
    trials: int
    missed: bool = False


def check_goals(
    calibration: Calibration, scored: ScoreSet, decisions: NDArray, own_slices: NDArray[np.str_] | None
) -> list[GoalCheck]:
    """Test each promise, and sort by p-value. `own_slices` has each row's slice in the calibrator's terms.

    Where every goal is met, some check is called missed in at most 5% of data sets.
    """
    # Unequal weights say that the rows are no fair sample, and the test counts rows.
    if not calibration.goal.has_guarantee or np.ptp(scored.row_weights()[scored.row_weights() > 0]) > 0:
        return []
    with silenced():  # `evaluate_calibrator` has given the same notes already
        calibration, _ = with_same_labels(calibration, scored)
    checks = [
        check
        for name, rows, promises in _promises_by_slice(calibration, scored, own_slices)
        for check in _measured(scored, decisions, name, rows, promises)
    ]
    goal, value, trials = np.array([(each.goal, each.value, each.trials) for each in checks]).reshape(-1, 3).T
    p_values = _binomial_cdf(value * trials, trials, goal)
    # Holm's correction. A check that could not fail even with no hit at all takes no share of the risk.
    order = np.argsort(p_values, kind="stable")
    n_tests = np.count_nonzero((1 - goal) ** trials <= RISK)
    adjusted = p_values[order] * np.maximum(n_tests - np.arange(len(order)), 1)
    missed = np.logical_and.accumulate(adjusted <= RISK)
    return [
        replace(checks[at], missed=is_missed) for at, is_missed in zip(order, missed.tolist(), strict=True)
    ]


def _promises_by_slice(
    calibration: Calibration, scored: ScoreSet, own_slices: NDArray[np.str_] | None
) -> Iterator[tuple[str | None, Rows | None, Promises]]:
    """Rows that span several of the calibrator's slices are held to what all of those were promised."""
    slices = scored.rows_of_slices()
    if own_slices is None:
        everywhere = _promises(calibration)
    else:
        own = replace(scored, slices=own_slices, slicing=calibration.slicing).rows_of_slices()
        promised = {name: _promises(calibration.for_slice(name)) for name in own}
        yield from ((name, rows, promised[name]) for name, rows in own.items())
        first, *others = promised.values()
        everywhere = {
            label: {
                rate: goal
                for rate, goal in goals.items()
                if all(rate in each.get(label, ()) for each in others)
            }
            for label, goals in first.items()
        }
        if scored.slices is not None and np.array_equal(own_slices, scored.slices):
            slices = {}
    yield None, None, everywhere
    yield from ((name, rows, everywhere) for name, rows in slices.items())


def _promises(calibration: Calibration) -> Promises:
    decided = np.flatnonzero(~calibration.undecided).tolist()
    return {label: goals for label in decided if (goals := calibration.promises(label))}


def _measured(
    scored: ScoreSet, decisions: NDArray, name: str | None, rows: Rows | None, promises: Promises
) -> Iterator[GoalCheck]:
    if rows is not None:
        scored, decisions = scored.take(rows), decisions[scored.entries.of_rows(rows)]
    rates = promised_rates(scored, decisions, np.array(list(promises), np.intp))
    for label, goals in promises.items():
        for rate, goal in goals.items():
            hits, trials = (float(sums[label]) for sums in rates[rate])
            if trials:
                yield GoalCheck(scored.labels[label], name, rate, goal, hits / trials, round(trials))


def _binomial_cdf(hits: Floats, trials: Floats, rate: Floats) -> Floats:
    """The chance of at most so many hits. Groups give fractional hits, for which this is conservative."""
    return np.where(hits < trials, betainc(np.maximum(trials - hits, 1e-9), hits + 1, 1 - rate), 1)
