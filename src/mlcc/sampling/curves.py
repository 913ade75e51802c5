"""A calibrator's curve from a checked sample, and whether it helps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlcc.calibration.curves import CURVES, DEFAULT_CURVE, Curve
from mlcc.calibration.curves.beta import IDENTITY, BetaCurve, beta_features
from mlcc.calibration.curves.clip import halfway_clip
from mlcc.calibration.curves.pooled import pooled_prior
from mlcc.calibration.newton import exact_loss, minimise
from mlcc.data.population import Floats
from mlcc.data.score_set import FOLDS
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.arithmetic import log_losses
from mlcc.metrics.bins import Z_95
from mlcc.metrics.comparison import Difference, judged
from mlcc.sampling.answered import AnsweredSample

_KAPPA = 1.0  # the posterior has pooled already, so this only serves labels with no answers


def fit_curve(checked: AnsweredSample, name: str) -> Curve:
    """The default is the beta curve nearest to the posterior over all the rows.

    Fitted to the answers themselves, it would heed the few high scores more than the many low ones.
    """
    samples, logits = checked.samples, checked.population.logits
    if name != DEFAULT_CURVE:
        return CURVES[name](_columns([each.y for each in samples], [each.scores for each in samples], logits))
    bins = [each.bins.score for each in samples]
    clip = halfway_clip(_columns([0 * each for each in bins], bins, logits))
    entries = [
        (
            beta_features(each.bins.score, logits, clip),
            checked.posterior.rates(label),
            each.bins.count * (each.inclusion > 0),
        )
        for label, each in enumerate(samples)
    ]
    start = np.tile(IDENTITY, (len(samples), 1))
    return BetaCurve(
        minimise(exact_loss(lambda: entries), pooled_prior(_KAPPA), start, tolerance=0.01), None, clip
    )


def change_in_log_loss(checked: AnsweredSample, name: str) -> Difference | None:
    """Over all the sampled scores, cross-fitted. None with too few answers to hold any out."""
    samples, logits = checked.samples, checked.population.logits
    y, scores = (
        side_by_side([each.y for each in samples], np.nan),
        side_by_side([each.scores for each in samples], 0.5),
    )
    known = ~np.isnan(y)
    folds, after = known.cumsum().reshape(y.shape) % FOLDS, np.empty(y.shape)
    if known.sum() < 2 * FOLDS:
        return None
    for fold in range(FOLDS):
        rest = np.where(folds == fold, np.nan, y)
        hidden = [replace(each, y=rest[: len(each.y), label]) for label, each in enumerate(samples)]
        after[folds == fold] = fit_curve(replace(checked, samples=hidden), name)(scores, logits)[
            folds == fold
        ]
    new, old = (
        np.where(y == 1, *(log_losses(values, logits=are_logits, positive=each) for each in (True, False)))
        for values, are_logits in ((after, True), (scores, logits))
    )
    weights = side_by_side([1 / each.inclusion[each.place] for each in samples], 0)[known]
    changes, weights = (new - old)[known], weights / weights.sum()
    mean = float(weights @ changes)
    margin = Z_95 * float(np.sqrt(np.square(weights) @ np.square(changes - mean)))
    return judged(mean, mean - margin, mean + margin)


def side_by_side(columns: Sequence[Floats], filler: float) -> Floats:
    """Each label's own values in its column, so that a row means nothing."""
    table = np.full((max(1, *map(len, columns)), len(columns)), filler, np.float64)
    for at, column in enumerate(columns):
        table[: len(column), at] = column
    return table


def _columns(y: Sequence[Floats], scores: Sequence[Floats], logits: bool) -> ScoredLabels:
    return ScoredLabels.from_arrays(side_by_side(y, np.nan), side_by_side(scores, 0.5), logits=logits)
