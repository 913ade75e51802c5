"""A calibrator's curve from a checked sample, and whether it helps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from mlcc.calibration.curves import CURVES, DEFAULT_CURVE, Curve
from mlcc.calibration.curves.beta import IDENTITY, BetaCurve, beta_features
from mlcc.calibration.curves.clip import halfway_clip
from mlcc.calibration.curves.pooled import pooled_prior
from mlcc.calibration.newton import exact_loss, minimise
from mlcc.console import progress
from mlcc.data.array_types import Floats
from mlcc.data.score_set import FOLDS
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.arithmetic import log_losses
from mlcc.metrics.bins import Z_95
from mlcc.metrics.comparison import Difference, judged
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.positives import OPPOSING, Positives, by_reading, positives_by_label
from mlcc.sampling.sample import LabelSample

_KAPPA = 0.1  # the posterior has pooled already, so this only keeps the fit finite
_CAUTIOUS_QUANTILE = 0.25  # a curve is judged by its gain at this quantile of the posterior
_UNCHECKED_RATE_ERROR = 0.1  # the true rate of unchecked scores is assumed to be this unfavourable
_STEPS = np.linspace(0, 1, 21)  # from the raw scores to the nearest curve
_QUICK_LABELS = 50


def fit_curve(checked: AnsweredSample, name: str) -> Curve:
    """Fit a curve to the answers. The default one moves from the identity towards the posterior.

    Its target is the beta curve nearest to the posterior over all rows, since a fit to the answers alone
    would favour the few high scores over the many low ones. Unchecked scores count with their raw
    probability.
    """
    samples, logits, posterior = checked.samples, checked.population.logits, checked.posterior
    if name != DEFAULT_CURVE:
        return CURVES[name](_columns([each.y for each in samples], [each.scores for each in samples], logits))
    scores = [each.bins.score for each in samples]
    clip = halfway_clip(_columns([0 * each for each in scores], scores, logits))
    features = [beta_features(each, logits, clip) for each in scores]
    entries = [
        (x, np.where(sample.inclusion > 0, posterior.rates(label), expit(IDENTITY @ x)), sample.bins.count)
        for label, (sample, x) in enumerate(zip(samples, features, strict=True))
    ]
    start = np.tile(IDENTITY, (len(samples), 1))
    changes = minimise(exact_loss(lambda: entries), pooled_prior(_KAPPA), start, tolerance=0.01) - IDENTITY
    moves = [change @ x for change, x in zip(changes, features, strict=True)]
    drawn = positives_by_label(posterior, [move > 0 for move in moves], [OPPOSING])
    steps = list(map(_cautious_step, samples, [IDENTITY @ x for x in features], moves, drawn))
    coefficients = IDENTITY + np.array(steps)[:, None] * changes
    # For top-k scores, the typical label stands in for one that is not listed here.
    return BetaCurve(coefficients, None, clip, coefficients.mean(0) if checked.population.sparse else None)


def _cautious_step(sample: LabelSample, raw: Floats, move: Floats, positives: Positives) -> float:
    """The fraction of `move`, a change of the logits, with the least log loss under pessimistic assumptions.

    So scores that were right already are left almost alone, and neither unsure answers nor unchecked scores
    can make the curve harmful.
    """
    count, is_sampled = sample.bins.count, sample.inclusion > 0
    unchecked = np.where(is_sampled, 0, expit(raw) * move - _UNCHECKED_RATE_ERROR * np.abs(move))
    gain = np.quantile(by_reading(positives.total(move * is_sampled)), _CAUTIOUS_QUANTILE) + count @ unchecked
    # The log loss is Σ softplus(z) − Σ y z, and `gain` is what the whole move adds to the second sum.
    losses = np.logaddexp(0, raw + _STEPS[:, None] * move) @ count - _STEPS * gain
    return float(_STEPS[np.argmin(losses)])


def change_in_log_loss(checked: AnsweredSample, name: str) -> Difference | None:
    """The cross-fitted change in log loss over the sampled scores, or None with too few answers.

    The estimate leaves out the unsure answers, and the interval takes each at its best and at its worst.
    """
    samples, logits = checked.samples, checked.population.logits
    y = padded_columns([each.y for each in samples], np.nan)
    scores = padded_columns([each.scores for each in samples], 0.5)
    weights = padded_columns([1 / each.inclusion[each.place] for each in samples], 0)
    if np.count_nonzero(~np.isnan(y)) < 2 * FOLDS:
        return None
    # The answers are dealt into the folds in turn, label after label.
    folds = (weights > 0).T.cumsum().reshape(y.T.shape).T % FOLDS
    after = np.empty(y.shape)
    with progress("Cross-fitting", FOLDS, quiet=len(samples) < _QUICK_LABELS) as advance:
        for fold in range(FOLDS):
            rest = [each.subset(folds[: len(each.y), label] != fold) for label, each in enumerate(samples)]
            curve = fit_curve(replace(checked, samples=rest), name)
            after[folds == fold] = curve(scores, logits)[folds == fold]
            advance(1)
    if_true, if_false = (
        log_losses(after, logits=True, positive=each) - log_losses(scores, logits=logits, positive=each)
        for each in (True, False)
    )
    changes, unsure = np.where(y == 1, if_true, if_false), np.isnan(y)
    best, worst = (np.where(unsure, pick(if_true, if_false), changes) for pick in (np.minimum, np.maximum))
    value = _mean_with_margin(changes, weights * ~unsure)[0]
    low, low_margin = _mean_with_margin(best, weights)
    high, high_margin = _mean_with_margin(worst, weights)
    return judged(value, min(value, low - low_margin), max(value, high + high_margin))


def _mean_with_margin(values: Floats, weights: Floats) -> tuple[float, float]:
    shares = weights / weights.sum()
    mean = float((shares * values).sum())
    return mean, Z_95 * float(np.linalg.norm(shares * (values - mean)))


def padded_columns(columns: Sequence[Floats], filler: float) -> Floats:
    """Stack columns of different lengths, padded with `filler`. The values in one row are unrelated."""
    table = np.full((max(1, *map(len, columns)), len(columns)), filler, np.float64)
    for at, column in enumerate(columns):
        table[: len(column), at] = column
    return table


def _columns(y: Sequence[Floats], scores: Sequence[Floats], logits: bool) -> ScoredLabels:
    return ScoredLabels.from_arrays(padded_columns(y, np.nan), padded_columns(scores, 0.5), logits=logits)
