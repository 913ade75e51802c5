"""Calibration slope, calibration intercept, and observed over expected positives, for many labels at once."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats
from mlcc.data.score_set import UNKNOWN, LabelColumn, ScoreSet
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.clinical.regression import Regression

ESTIMATES = ("slope", "intercept", "observed_over_expected")
_ENTRIES_AT_ONCE = 1 << 15
_BINS = 512
_LARGEST_USUAL_LOGIT = 40


def estimates_by_label(scored: ScoreSet) -> Floats:
    """A row for each label, and a column for each of `ESTIMATES`."""
    columns, found = scored.columns(), []
    while some := list(islice(columns, max(1, _ENTRIES_AT_ONCE // len(scored)))):
        line, shift, observed_over_expected = fit_columns(some)
        found.append(np.column_stack([line[:, 1], shift, observed_over_expected]))
    return np.concatenate(found)


def fit_columns(columns: Sequence[LabelColumn]) -> tuple[Floats, Floats, Floats]:
    """Fit both `calibration_models` to each column of dense scores. Return their coefficients, and O/E."""
    scored = columns[0].scored
    scores, truth = np.array([each.scores for each in columns]), np.array([each.truth for each in columns])
    p, weights = scored.probability(scores), (truth != UNKNOWN) * scored.row_weights()
    observed_over_expected = ratio((weights * (truth == 1)).sum(1), np.einsum("ln,ln->l", weights, p))

    if scored.logits:
        logit = scores.astype(np.float64)
    else:
        if not (finite := has_logit(scores)).all():
            p, weights, truth = np.where(finite, p, 0.5), weights * finite, np.where(finite, truth, UNKNOWN)
        logit = np.log(p / (1 - p))
    positives = weights * (truth == 1)

    # Logits of a huge scale would start the fit where the likelihood is flat.
    slope = _LARGEST_USUAL_LOGIT / np.maximum(np.abs(logit).max(1), _LARGEST_USUAL_LOGIT)
    # A start of NaN marks a label whose model has no finite fit.
    starts = [
        np.where(classes_overlap(scores, truth)[:, None], np.outer(slope, [0, 1]), np.nan),
        np.where((truth == 1).any(1) & (truth == 0).any(1), 0, np.nan)[:, None],
    ]
    if len(scored) > 2 * _BINS:  # after a fit to narrow bins, one step over the entries suffices
        models = calibration_models(*_binned(logit, positives, weights))
        rough = [model.fit(start) for model, start in zip(models, starts, strict=True)]
        starts = [np.where(np.isnan(fit), start, fit) for fit, start in zip(rough, starts, strict=True)]
    line, shift = calibration_models(logit, positives, weights)
    return line.fit(starts[0]), shift.fit(starts[1]), observed_over_expected


def calibration_models(
    logit: Floats, positives: Floats, weights: Floats | None
) -> tuple[Regression, Regression]:
    """The regressions for the calibration slope and for the intercept. The latter fixes the slope at 1."""
    features = np.stack([np.ones(logit.shape), logit], axis=-2)
    slope_model = Regression(features, None, positives, weights)
    intercept_model = Regression(features[..., :1, :], logit, positives, weights)
    return slope_model, intercept_model


def has_logit(p: NDArray) -> NDArray[np.bool_]:
    """Which probabilities have a finite logit.

    Any substitute for an infinite one would dominate the slope.
    """
    return (p > 0) & (p < 1)


def classes_overlap(scores: NDArray, truth: NDArray) -> NDArray[np.bool_]:
    """Whether no threshold separates the positives from the negatives, along the last axis.

    Under perfect separation the slope would be infinite.
    """
    lowest = scores.min(-1, where=truth == 1, initial=np.inf, keepdims=True)
    highest = scores.max(-1, where=truth == 1, initial=-np.inf, keepdims=True)
    return ((truth == 0) & (scores > lowest)).any(-1) & ((truth == 0) & (scores < highest)).any(-1)


def _binned(logit: Floats, positives: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean logit, the positives and the weight of each label's bins."""
    lowest, extent = logit.min(1, keepdims=True), np.ptp(logit, axis=1, keepdims=True)
    index = ((logit - lowest) * ratio(_BINS - 1, extent, 0)).astype(np.intp)
    index += _BINS * np.arange(len(logit))[:, None]

    def summed(terms: Floats) -> NDArray:
        return np.bincount(index.ravel(), terms.ravel(), _BINS * len(logit)).reshape(-1, _BINS)

    totals = summed(weights)
    return ratio(summed(weights * logit), totals, 0), summed(positives), totals
