"""One label's calibration slope and intercept, O/E and AUROC, with intervals that allow for groups."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.data.score_set import LabelColumn
from mlcc.metrics.arithmetic import Floats, as_json
from mlcc.metrics.clinical.estimates import calibration_models, classes_overlap, fit_columns
from mlcc.metrics.clinical.observations import Observations
from mlcc.metrics.clinical.regression import Regression
from mlcc.metrics.sorted_scores import SortedScores

Figure = tuple[float, tuple[float, float]]  # an estimate and its 95% interval, with NaN for undefined
_NO_INTERVAL = np.nan, np.nan


def clinical_figures(column: LabelColumn) -> dict[str, Any]:
    """As JSON holds them."""
    known, finite = Observations(column.known()), Observations.with_finite_logits(column)
    (line,), (shift,), (observed_over_expected,) = fit_columns([column])
    line_model, shift_model = calibration_models(finite.logit, finite.positives, finite.weights)
    figures = {
        "slope": _last_coefficient(line_model, line, finite),
        "intercept": _last_coefficient(shift_model, shift, finite),
        "observed_over_expected": _ratio(float(observed_over_expected), known),
        "auroc": _auroc(known),
    }
    found: dict[str, Any] = {}
    for name, (estimate, interval) in figures.items():
        found |= {name: estimate, f"{name}_interval": interval}
    return as_json(found | {"without_logit": len(known) - len(finite)})


def _last_coefficient(model: Regression, coefficients: Floats, entries: Observations) -> Figure:
    if np.isnan(estimate := float(coefficients[-1])):
        return estimate, _NO_INTERVAL
    return estimate, _around(estimate, entries.margins(model.influence(coefficients))[-1])


def _ratio(estimate: float, entries: Observations) -> Figure:
    """The interval is on the log scale, as from a Poisson regression with ln p as its offset."""
    if not estimate > 0:
        return estimate, _NO_INTERVAL
    influence = (entries.positives - entries.weighted(estimate * entries.p)) / entries.positives.sum()
    return estimate, _around(np.log(estimate), entries.margins(influence[None])[0], np.exp)


def _auroc(entries: Observations) -> Figure:
    """The interval is on the logit scale, from DeLong's placements summed by group."""
    from scipy.special import expit, logit

    scores, is_true = entries.column.scores, entries.is_true
    positives, negatives = (SortedScores.of(scores, entries.weights, side) for side in (is_true, ~is_true))
    if not (len(positives) and len(negatives)):
        return np.nan, _NO_INTERVAL
    placement = np.empty(len(entries))
    placement[is_true] = _share_below(negatives, scores[is_true])
    placement[~is_true] = 1 - _share_below(positives, scores[~is_true])
    auroc = float(entries.positives @ placement / positives.total)
    if not classes_overlap(scores, entries.column.truth):
        return auroc, _NO_INTERVAL
    influence = entries.weighted(placement - auroc) / np.where(is_true, positives.total, negatives.total)
    return auroc, _around(logit(auroc), entries.margins(influence[None])[0] / (auroc * (1 - auroc)), expit)


def _share_below(others: SortedScores, scores: NDArray) -> Floats:
    """A tie counts as half."""
    return (others.weight_below(scores) + others.weight_below(scores, "right")) / 2 / others.total


def _around(centre: float, margin: float, back: Callable[[float], float] = float) -> tuple[float, float]:
    return float(back(centre - margin)), float(back(centre + margin))
