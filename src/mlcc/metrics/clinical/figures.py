"""One label's calibration slope and intercept, O/E and AUROC, with intervals that allow for groups."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.data.score_set import LabelColumn
from mlcc.metrics.arithmetic import as_json
from mlcc.metrics.clinical.estimates import calibration_models, classes_overlap, fit_columns
from mlcc.metrics.clinical.observations import Observations
from mlcc.metrics.clinical.regression import Regression
from mlcc.metrics.sorted_scores import SortedScores

Figure = tuple[float, tuple[float, float]]  # an estimate and its 95% interval, with NaN for undefined
_NO_INTERVAL = np.nan, np.nan


def clinical_figures(column: LabelColumn) -> dict[str, Any]:
    """Each estimate with its 95% interval, as JSON."""
    known, finite = Observations(column.known()), Observations.with_finite_logits(column)
    (line,), (shift,), (observed_over_expected,) = fit_columns([column])
    line_model, shift_model = calibration_models(finite.logit, finite.positives, finite.weights)
    figures = {
        "slope": _last_coefficient(line_model, line, finite),
        "intercept": _last_coefficient(shift_model, shift, finite),
        "observed_over_expected": _observed_over_expected(float(observed_over_expected), known),
        "auroc": _auroc(known),
    }
    found: dict[str, Any] = {}
    for name, (estimate, interval) in figures.items():
        found |= {name: estimate, f"{name}_interval": interval}
    return as_json(found | {"without_logit": len(known) - len(finite)})


def _last_coefficient(model: Regression, coefficients: Floats, entries: Observations) -> Figure:
    if np.isnan(estimate := float(coefficients[-1])):
        return estimate, _NO_INTERVAL
    return estimate, _interval(estimate, entries.margins(model.influence(coefficients))[-1])


def _observed_over_expected(estimate: float, entries: Observations) -> Figure:
    """The interval is on the log scale, as from a Poisson regression with ln p as its offset."""
    if not estimate > 0:
        return estimate, _NO_INTERVAL
    influence = (entries.positives - entries.weighted(estimate * entries.p)) / entries.positives.sum()
    return estimate, _interval(np.log(estimate), entries.margins(influence[None])[0], np.exp)


def _auroc(entries: Observations) -> Figure:
    """The interval is on the logit scale, from DeLong's placements summed by group."""
    from scipy.special import expit, logit

    scores, is_true = entries.column.scores, entries.is_true
    positives, negatives = (SortedScores.of(scores, entries.weights, side) for side in (is_true, ~is_true))
    if not (len(positives) and len(negatives)):
        return np.nan, _NO_INTERVAL
    placement = np.empty(len(entries))
    placement[is_true] = negatives.mid_rank(scores[is_true]) / negatives.total
    placement[~is_true] = 1 - positives.mid_rank(scores[~is_true]) / positives.total
    auroc = float(entries.positives @ placement / positives.total)
    if not classes_overlap(scores, entries.column.truth):
        return auroc, _NO_INTERVAL
    influence = entries.weighted(placement - auroc) / np.where(is_true, positives.total, negatives.total)
    return auroc, _interval(logit(auroc), entries.margins(influence[None])[0] / (auroc * (1 - auroc)), expit)


def _interval(
    centre: float, margin: float, inverse_link: Callable[[float], float] = float
) -> tuple[float, float]:
    return float(inverse_link(centre - margin)), float(inverse_link(centre + margin))
