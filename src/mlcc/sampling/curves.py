"""A calibrator's curve from a checked sample, and whether it helps."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.special import expit

from mlcc.calibration.curves import CURVES, DEFAULT_CURVE, Curve
from mlcc.calibration.curves.beta import IDENTITY, BetaCurve, beta_features
from mlcc.calibration.curves.clip import halfway_clip
from mlcc.calibration.curves.pooled import pooled_prior
from mlcc.calibration.newton import exact_loss, minimise
from mlcc.console import progress
from mlcc.data.population import Floats
from mlcc.data.score_set import FOLDS
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.arithmetic import log_losses
from mlcc.metrics.bins import Z_95
from mlcc.metrics.comparison import Difference, judged
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.positives import OPPOSING, Positives, by_reading, positives_by_label
from mlcc.sampling.sample import LabelSample, Mask

_KAPPA = 0.1  # the posterior has pooled already, so this only keeps the fit finite
_CAUTION = 0.25  # the quantile of the posterior at which a curve must be the best
_DOUBT_OF_UNCHECKED = 0.1  # how far the true rate of unchecked scores is taken to be against the move
_STEPS = np.linspace(0, 1, 21)  # from the raw scores to the nearest curve
_QUICK_LABELS = 50


def fit_curve(checked: AnsweredSample, name: str) -> Curve:
    """The default is the beta curve nearest to the posterior over all the rows, as far as it surely helps.

    Fitted to the answers themselves, it would heed the few high scores more than the many low ones. Scores
    that nobody checked are taken at their word, which holds the curve to their raw probability.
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
    """How much of this move of the logits gives the least log loss, were the answers unlucky for it.

    So scores that were right already are left almost alone, and neither unsure answers nor unchecked scores
    make the curve harmful.
    """
    count, is_sampled = sample.bins.count, sample.inclusion > 0
    unchecked = np.where(is_sampled, 0, expit(raw) * move - _DOUBT_OF_UNCHECKED * np.abs(move))
    gain = np.quantile(by_reading(positives.total(move * is_sampled)), _CAUTION) + count @ unchecked
    return float(_STEPS[np.argmin(np.logaddexp(0, raw + _STEPS[:, None] * move) @ count - _STEPS * gain)])


def change_in_log_loss(checked: AnsweredSample, name: str) -> Difference | None:
    """Over the sampled scores, cross-fitted. None with too few answers to hold any out.

    The estimate leaves out the unsure answers, and the interval takes each at its best and at its worst.
    """
    samples, logits = checked.samples, checked.population.logits
    y, scores = (
        side_by_side([each.y for each in samples], np.nan),
        side_by_side([each.scores for each in samples], 0.5),
    )
    weights = side_by_side([1 / each.inclusion[each.place] for each in samples], 0)
    if np.count_nonzero(~np.isnan(y)) < 2 * FOLDS:
        return None
    folds, after = (weights > 0).T.cumsum().reshape(y.T.shape).T % FOLDS, np.empty(y.shape)
    with progress("Cross-fitting", FOLDS, quiet=len(samples) < _QUICK_LABELS) as advance:
        for fold in range(FOLDS):
            rest = [_only(each, folds[: len(each.y), label] != fold) for label, each in enumerate(samples)]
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
    (low, below), (high, above) = _mean_with_margin(best, weights), _mean_with_margin(worst, weights)
    return judged(value, min(value, low - below), max(value, high + above))


def _mean_with_margin(values: Floats, weights: Floats) -> tuple[float, float]:
    shares = weights / weights.sum()
    mean = float((shares * values).sum())
    return mean, Z_95 * float(np.linalg.norm(shares * (values - mean)))


def _only(sample: LabelSample, kept: Mask) -> LabelSample:
    return replace(
        sample,
        ids=list(compress(sample.ids, kept)),
        scores=sample.scores[kept],
        place=sample.place[kept],
        y=sample.y[kept],
        rounds=[each._replace(answers=each.answers[kept]) for each in sample.rounds],
    )


def side_by_side(columns: Sequence[Floats], filler: float) -> Floats:
    """Each label's own values in its column, so that a row means nothing."""
    table = np.full((max(1, *map(len, columns)), len(columns)), filler, np.float64)
    for at, column in enumerate(columns):
        table[: len(column), at] = column
    return table


def _columns(y: Sequence[Floats], scores: Sequence[Floats], logits: bool) -> ScoredLabels:
    return ScoredLabels.from_arrays(side_by_side(y, np.nan), side_by_side(scores, 0.5), logits=logits)
