"""The default: a beta curve for each label, pulled towards a shared one with a strength κ.

Choosing κ takes 55 fits. They run on histograms of the scores, so their cost does not grow with the rows;
only the last fit, which starts next to its answer, reads the entries themselves.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mlcc.calibration.curves.beta import IDENTITY, LOWER_BOUNDS, BetaCurve, beta_features
from mlcc.calibration.curves.clip import MAX_CLIP
from mlcc.calibration.curves.histograms import Histograms
from mlcc.calibration.newton import WEAK_PENALTY, LabelData, Prior, exact_loss, minimise
from mlcc.calibration.scales import Rows
from mlcc.data.array_types import Floats
from mlcc.data.scored import ScoredLabels

KAPPAS = 10 ** np.arange(4, -1.5, -0.5)  # strongest first: each fit starts from the one before
SELECTION_TOLERANCE = 0.01  # for fits that only serve to choose a penalty
_CANDIDATE_CLIPS = MAX_CLIP * 10 ** np.arange(0, -8, -0.5)
_KAPPA_TO_CHOOSE_CLIP = 10.0
_SIGNIFICANT_GAIN = 2.0  # in summed log loss; a needless coefficient gains this much about one time in twenty
_FEW_POSITIVES = 50
_FIRM_PENALTY = 3.0


def pooled_prior(kappa: float, anchor: float = WEAK_PENALTY) -> Prior:
    return Prior(IDENTITY, LOWER_BOUNDS, pooling=np.full(3, kappa), anchor=np.full(3, anchor))


def fit_pooled_beta(scored: ScoredLabels, kappa: float | None = None) -> BetaCurve:
    approximate, prior = _fit_with_prior(Histograms.from_scored(scored, scored.folds()), kappa)

    def entries() -> Iterator[LabelData]:
        for scores, y, weights, _ in scored.weighted_columns():
            yield beta_features(scores, scored.logits, approximate.clip), y, weights

    coefficients = minimise(exact_loss(entries), prior, approximate.coefficients)
    return replace(approximate, coefficients=coefficients)


def held_out_pooled_betas(scored: ScoredLabels, folds: Rows) -> Iterator[BetaCurve]:
    """For each fold, a fit to the other folds' histograms. All are made in one pass over the entries."""
    histograms = Histograms.from_scored(scored, folds)
    return (fit_to_histograms(histograms.without(fold)) for fold in range(folds.max() + 1))


def fit_to_histograms(histograms: Histograms, kappa: float | None = None) -> BetaCurve:
    return _fit_with_prior(histograms, kappa)[0]


def _fit_with_prior(histograms: Histograms, kappa: float | None) -> tuple[BetaCurve, Prior]:
    histograms = with_best_clip(histograms)
    total = histograms.total()
    anchor = _choose_anchor(total)
    if kappa is None:
        kappa = choose_kappa(histograms, anchor)
    prior, start = pooled_prior(kappa, anchor), np.tile(IDENTITY, (len(total.entries), 1))
    return BetaCurve(minimise(total.derivatives, prior, start), kappa, histograms.clip), prior


def _choose_anchor(total: Histograms) -> float:
    """How strongly the shared curve is pulled towards the identity.

    A few positives are often separated from the negatives by chance, and a free curve would then claim
    certainty. So with few positives the pull is firm, unless a free curve fits significantly better.
    """
    if total.positives.sum().round(6) >= _FEW_POSITIVES:
        return WEAK_PENALTY
    start = np.tile(IDENTITY, (len(total.entries), 1))
    firm, free = (
        total.derivatives(minimise(total.derivatives, pooled_prior(KAPPAS[0], anchor), start))[0]
        for anchor in (_FIRM_PENALTY, WEAK_PENALTY)
    )
    return WEAK_PENALTY if firm - free > len(IDENTITY) * _SIGNIFICANT_GAIN else _FIRM_PENALTY


def with_best_clip(histograms: Histograms) -> Histograms:
    """Keep each end's clip halfway to the nearest other score, unless another fits significantly better.

    Halfway suits rounded scores. It does not suit a stray tiny score, or low scores that were all set to 0.
    """
    if (clip := histograms.clip) is None:
        return histograms
    total, prior = histograms.total(), pooled_prior(_KAPPA_TO_CHOOSE_CLIP)
    theta = np.tile(IDENTITY, (len(total.entries), 1))
    for end in clip._fields:
        candidates = [clip, *(clip._replace(**{end: distance}) for distance in _CANDIDATE_CLIPS.tolist())]
        costs = []
        for candidate in candidates:
            loss = replace(total, clip=candidate).derivatives
            theta = minimise(loss, prior, theta, tolerance=SELECTION_TOLERANCE)
            costs.append(loss(theta)[0] + prior.penalty(theta)[0])
        if min(costs) < costs[0] - _SIGNIFICANT_GAIN:
            clip = candidates[np.argmin(costs)]
    return replace(histograms, clip=clip)


def choose_kappa(histograms: Histograms, anchor: float = WEAK_PENALTY) -> float:
    return float(KAPPAS[select_penalty(held_out_losses(histograms, anchor))])


def held_out_losses(histograms: Histograms, anchor: float = WEAK_PENALTY) -> Floats:
    """The summed log loss of each fold under a fit to the others: len(KAPPAS) × folds."""
    n_folds, n_labels, _ = histograms.entries.shape
    losses = np.zeros((len(KAPPAS), n_folds))
    start = np.tile(IDENTITY, (n_labels, 1))
    for fold in range(n_folds):
        held = histograms.total(np.array([fold]))
        rest = histograms.without(fold).total()
        theta = start
        for index, kappa in enumerate(KAPPAS):
            theta = minimise(
                rest.derivatives, pooled_prior(kappa, anchor), theta, tolerance=SELECTION_TOLERANCE
            )
            losses[index, fold] = held.derivatives(theta)[0]
            if index == 0:
                start = theta  # the next fold starts from this fold's first fit
    return losses


def select_penalty(losses: Floats) -> int:
    """The index of the strongest penalty whose loss is within half a standard error of the best.

    `losses` is penalties × folds, with the strongest penalty first. This is the one-standard-error rule on
    paired differences. On simulated scores, half an error did better than none or a whole one.
    """
    n_folds = losses.shape[1]
    if n_folds < 2:
        return 0
    excess = losses - losses[losses.sum(axis=1).argmin()]
    return int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1, ddof=1) / np.sqrt(n_folds) / 2))
