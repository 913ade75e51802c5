"""A label's smooth calibration curve and its decision curve."""

from dataclasses import dataclass

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.data.score_set import LabelColumn
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.clinical.estimates import classes_overlap
from mlcc.metrics.clinical.observations import MIN_GROUPS, Observations
from mlcc.metrics.clinical.regression import Regression
from mlcc.metrics.sorted_scores import SortedScores

_POINTS, _THRESHOLDS = 60, 100
# A curve gets more knots, and so more bends, as more groups have the rarer outcome. Two give a line.
_GROUPS_FOR_KNOTS = {5: 300, 4: 100, 3: 30, 2: MIN_GROUPS}
_ENTRIES_BEYOND_THE_ENDS = 5
_MAX_ABS_LOGIT = 12.0
_POSITIVES_WITHIN_THRESHOLDS = 0.95


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """Each field has a value for each point. They are empty where the rows support no curve."""

    claimed: Floats  # rising probabilities, evenly spaced in their logit
    observed: Floats  # the share of entries with that score that are true
    low: Floats  # a pointwise 95% band for `observed`
    high: Floats
    negatives: Floats  # how many have their score nearest to this point
    positives: Floats


@dataclass(frozen=True, eq=False)
class DecisionCurve:
    """Each field has a value for each threshold. Saying no to every row has a net benefit of 0."""

    thresholds: Floats
    net_benefit: Floats  # of saying yes where the probability reaches the threshold
    treat_all: Floats  # the net benefit of saying yes to every row


def calibration_curve(column: LabelColumn) -> CalibrationCurve:
    """A logistic regression on a restricted cubic spline of the score's logit."""
    from scipy.special import expit

    entries = Observations.with_finite_logits(column)
    if not classes_overlap(entries.column.scores, entries.column.truth):
        return CalibrationCurve(*np.empty((6, 0)))
    for n_knots, groups_needed in _GROUPS_FOR_KNOTS.items():
        if entries.groups_with_rarer_outcome < groups_needed:
            continue
        grid, knots = _grid(entries), _knots(entries, n_knots)
        model = Regression(_spline(entries.logit, knots), None, entries.positives, entries.weights)
        at_grid = _spline(grid, knots).T
        coefficients = model.fit(np.zeros(at_grid.shape[1]))
        if np.isnan(coefficients).any():
            continue  # this many knots separate the classes perfectly, so try fewer
        fitted, margin = at_grid @ coefficients, entries.margins(model.influence(coefficients), at_grid)
        nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, entries.logit)
        counts = (
            np.bincount(nearest, entries.weighted(side), len(grid))
            for side in (~entries.is_true, entries.is_true)
        )
        return CalibrationCurve(*expit([grid, fitted, fitted - margin, fitted + margin]), *counts)
    return CalibrationCurve(*np.empty((6, 0)))


def _grid(entries: Observations) -> Floats:
    """The logits at which the curve is drawn. They leave out the outermost scores, where data is scarce."""
    order = entries.logit.argsort()
    logits, has_positives = entries.logit[order], (entries.p + entries.is_true)[order].cumsum() >= 1
    # Below the first positive, real or expected, there is nothing to compare.
    first = max(_ENTRIES_BEYOND_THE_ENDS, len(logits) // 100, int(has_positives.argmax()))
    low, high = logits[first], logits[-1 - _ENTRIES_BEYOND_THE_ENDS]
    if low >= high:
        low, high = logits[[0, -1]]
    low, high = np.clip([low, high], -_MAX_ABS_LOGIT, _MAX_ABS_LOGIT)
    return np.linspace(low, high, _POINTS)


def _knots(entries: Observations, count: int) -> Floats:
    """Place the knots at quantiles of the logits, weighted half equally and half by p (1 − p).

    Plain quantiles of a rare label would put every knot among the negatives. The true labels play no part.
    """
    information = entries.p * (1 - entries.p)
    weights = 1 + ratio(information, information.mean(), 0)
    ordered = SortedScores.of(entries.logit, weights, np.ones(len(entries), bool))
    return np.unique(ordered.at(ordered.total * np.linspace(0.05, 0.95, count)))


def _spline(x: Floats, knots: Floats) -> Floats:
    """The basis (K × n) of the cubic splines that are straight beyond the outer knots."""
    basis = [np.ones(len(x)), x]
    if len(knots) > 2:
        cubes = np.maximum(x - knots[:, None], 0) ** 3
        differences = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
        basis += list((differences[:-1] - differences[-1]) / (knots[-1] - knots[0]))
    return np.array(basis)


def decision_curve(column: LabelColumn, thresholds: Floats | None = None) -> DecisionCurve:
    """The net benefit at t is (TP − FP · t / (1 − t)) / N."""
    entries = Observations(column.known())
    positives, negatives = (
        SortedScores.of(entries.p, entries.weights, side) for side in (entries.is_true, ~entries.is_true)
    )
    if thresholds is None:
        thresholds = _thresholds_for(positives)
    odds, total = thresholds / (1 - thresholds), positives.total + negatives.total
    true_positives, false_positives = (
        side.total - side.weight_below(thresholds) for side in (positives, negatives)
    )
    return DecisionCurve(
        thresholds,
        net_benefit=ratio(true_positives - false_positives * odds, total),
        treat_all=ratio(positives.total - negatives.total * odds, total),
    )


def _thresholds_for(positives: SortedScores) -> Floats:
    """Even steps up to a round number above most positives, so that a rare label fills its plot."""
    most = (
        float(positives.at(np.array(_POSITIVES_WITHIN_THRESHOLDS * positives.total))) if len(positives) else 1
    )
    top = next(end for end in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if end >= most)
    return np.linspace(0, top, _THRESHOLDS + 1)[1:-1].round(6)
