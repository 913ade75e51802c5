"""The default: a beta curve for each label, pulled towards a shared one with a strength κ.

Choosing κ takes 55 fits. They run on histograms of the scores, so their cost does not grow with the rows;
only the last fit, which starts next to its answer, reads the entries themselves.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mlcc.calibration.curves.beta import IDENTITY, LOWER, BetaCurve, beta_features
from mlcc.calibration.curves.clip import WIDEST
from mlcc.calibration.curves.histograms import Histograms
from mlcc.calibration.newton import WEAK, Entries, Prior, exact_loss, minimise
from mlcc.calibration.scales import Floats, Rows
from mlcc.data.scored import ScoredLabels

KAPPAS = 10 ** np.arange(4, -1.5, -0.5)  # strongest first: each fit starts from the one before
ROUGH = 0.01  # the tolerance of fits that only serve to choose a penalty
_CLIPS = WIDEST * 10 ** np.arange(0, -8, -0.5)
_KAPPA_TO_CHOOSE_CLIP = 10.0
_CLEAR_GAIN = 2.0  # in summed log loss; a needless coefficient gains this much about one time in twenty
_FEW_POSITIVES, _FIRM = 50, 3.0


def pooled_prior(kappa: float, anchor: float = WEAK) -> Prior:
    return Prior(IDENTITY, LOWER, pooling=np.full(3, kappa), anchor=np.full(3, anchor))


def fit_pooled_beta(scored: ScoredLabels, kappa: float | None = None) -> BetaCurve:
    near, prior = _fit_with_prior(Histograms.from_scored(scored, scored.folds()), kappa)

    def entries() -> Iterator[Entries]:
        for scores, y, weights, _ in scored.weighted_columns():
            yield beta_features(scores, scored.logits, near.clip), y, weights

    coefficients = minimise(exact_loss(entries), prior, near.coefficients)
    return replace(near, coefficients=coefficients)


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
    """A few positives are often separated by chance, and a free curve would then claim certainty.

    So they move the shared curve only a little, unless a free one fits them clearly better.
    """
    if total.positives.sum().round(6) >= _FEW_POSITIVES:
        return WEAK
    start = np.tile(IDENTITY, (len(total.entries), 1))
    firm, free = (
        total.derivatives(minimise(total.derivatives, pooled_prior(KAPPAS[0], anchor), start))[0]
        for anchor in (_FIRM, WEAK)
    )
    return WEAK if firm - free > len(IDENTITY) * _CLEAR_GAIN else _FIRM


def with_best_clip(histograms: Histograms) -> Histograms:
    """Each end stays halfway to the nearest other score, unless another place fits clearly better.

    Halfway suits rounded scores. It does not where a stray score is tiny, or all low ones were set to 0.
    """
    if (clip := histograms.clip) is None:
        return histograms
    total, prior = histograms.total(), pooled_prior(_KAPPA_TO_CHOOSE_CLIP)
    theta = np.tile(IDENTITY, (len(total.entries), 1))
    for end in clip._fields:
        candidates, costs = [clip, *(clip._replace(**{end: place}) for place in _CLIPS.tolist())], []
        for candidate in candidates:
            loss = replace(total, clip=candidate).derivatives
            theta = minimise(loss, prior, theta, tolerance=ROUGH)
            costs.append(loss(theta)[0] + prior.penalty(theta)[0])
        if min(costs) < costs[0] - _CLEAR_GAIN:
            clip = candidates[np.argmin(costs)]
    return replace(histograms, clip=clip)


def choose_kappa(histograms: Histograms, anchor: float = WEAK) -> float:
    return float(KAPPAS[strongest_as_good(held_out_losses(histograms, anchor))])


def held_out_losses(histograms: Histograms, anchor: float = WEAK) -> Floats:
    """The summed log loss of each fold under a fit to the others: len(KAPPAS) × folds."""
    n_folds, n_labels, _ = histograms.entries.shape
    losses = np.zeros((len(KAPPAS), n_folds))
    start = np.tile(IDENTITY, (n_labels, 1))
    for fold in range(n_folds):
        held = histograms.total(np.array([fold]))
        rest = histograms.without(fold).total()
        theta = start
        for index, kappa in enumerate(KAPPAS):
            theta = minimise(rest.derivatives, pooled_prior(kappa, anchor), theta, tolerance=ROUGH)
            losses[index, fold] = held.derivatives(theta)[0]
            start = theta if index == 0 else start
    return losses


def strongest_as_good(losses: Floats) -> int:
    """Of penalties × folds, strongest first: the first within half a paired standard error of the best.

    On simulated scores, half lost less than none or a whole one, here and for the joint curve.
    """
    n_folds = losses.shape[1]
    if n_folds < 2:
        return 0
    excess = losses - losses[losses.sum(axis=1).argmin()]
    return int(np.argmax(excess.mean(axis=1) <= excess.std(axis=1, ddof=1) / np.sqrt(n_folds) / 2))
