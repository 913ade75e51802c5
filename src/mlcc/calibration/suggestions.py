"""The entries most worth a second look.

A plain calibrator predicts the label as given, so it cannot tell a wrong label from a wrong model. Here the
given label is the true one, flipped at rates that do not depend on the score:

    P(given 1 | score) = (1 − missed) · q + spurious · (1 − q),

where q, a pooled beta curve, is the probability that the label is really there. The rates show as the levels
at which the observed frequency flattens out, short of 1 and of 0. Bayes' rule gives the rest.

A model that is now and then sure and wrong flattens that frequency in just the same way. No scores can tell
the two apart, so the number of wrong labels that follows from the rates is only an upper bound.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import expit, logit

from mlcc.calibration.curves.beta import BetaCurve
from mlcc.calibration.curves.histograms import Histograms
from mlcc.calibration.curves.pooled import SELECTION_TOLERANCE, choose_kappa, pooled_prior
from mlcc.calibration.newton import RIGID_PENALTY, WEAK_PENALTY, Derivatives, Loss, Prior, minimise
from mlcc.calibration.scales import Rows, blocks, to_probabilities
from mlcc.data.array_types import Floats
from mlcc.data.scored import ScoredLabels

MIN_PROBABILITY = 1e-3  # of an entry that is worth listing
_USUAL_RATES = logit([0.02, 0.001])  # missed and spurious, where the data says nothing
# A flat curve can mimic high rates, and a fit that starts from low ones may settle for it.
_STARTING_RATES = (_USUAL_RATES, logit([0.7, 0.001]), logit([0.2, 0.2]))
_RATE_RANGE = 12.0  # as a logit; rates stay clear of 0 and 1
_RATE_POOLING = 4.0  # a label's rates are expected within a factor of about 1.6 of the shared ones
_RATE_ANCHOR = 0.25
_RATE_COLUMNS = (3, 4)  # of the two rates, among a label's coefficients
_PROFILE_LIKELIHOOD_LIMIT = 1.92  # a rise in summed log loss that a likelihood-ratio test at 5% lets pass
_SHIFTS = (0.25, 0.5, 1, 1.5, 2, 3, 4, 6)  # of a rate's logit


@dataclass(frozen=True, eq=False)
class NoiseModel:
    curve: BetaCurve
    missed: Floats  # for each label, the share of real positives that are given as 0
    spurious: Floats  # and of real negatives that are given as 1
    alternatives: tuple["NoiseModel", ...] = ()  # each has one rate as high as the rows allow

    @classmethod
    def fit(cls, scored: ScoredLabels) -> "NoiseModel":
        histograms = Histograms.from_scored(scored, scored.folds())
        own = pooled_prior(choose_kappa(histograms))
        prior = Prior(
            centre=np.r_[own.centre, _USUAL_RATES],
            lower=np.r_[own.lower, -_RATE_RANGE, -_RATE_RANGE],
            pooling=np.r_[own.pooling, _RATE_POOLING, _RATE_POOLING],
            anchor=np.r_[own.anchor, _RATE_ANCHOR, _RATE_ANCHOR],
        )
        loss = partial(_noisy_loss, histograms.total())
        starts = (np.tile(np.r_[own.centre, rates], (scored.n_labels, 1)) for rates in _STARTING_RATES)
        fits = (minimise(loss, prior, start, tolerance=SELECTION_TOLERANCE, max_step=1.0) for start in starts)
        theta = min(fits, key=lambda theta: loss(theta)[0] + prior.penalty(theta)[0])

        def model(theta: Floats) -> "NoiseModel":
            return cls(BetaCurve(theta[:, :3], clip=histograms.clip), *_rates(theta).T)

        alternatives = (_with_highest_rate(loss, prior, theta, rate) for rate in _RATE_COLUMNS)
        return replace(model(theta), alternatives=tuple(map(model, alternatives)))

    def doubt(self, scores: Floats, y: Rows, logits: bool) -> Floats:
        """For a known entry, the probability that its label is wrong. For an unknown one, that it is true."""
        z = self.curve(scores, logits)
        wrong_zero = z + np.log(self.missed / (1 - self.spurious))
        wrong_one = np.log(self.spurious / (1 - self.missed)) - z
        return to_probabilities(np.select([y == 0, y == 1], [wrong_zero, wrong_one], z), logits=True)


def _rates(theta: Floats) -> Floats:
    return expit(np.minimum(theta[:, 3:], _RATE_RANGE))


def _with_highest_rate(loss: Loss, prior: Prior, best: Floats, rate: int) -> Floats:
    """The fit with one shared rate at the upper end of its profile likelihood interval."""
    # The usual rates are a guess, and must not count as evidence here.
    anchor = prior.anchor.copy()
    anchor[list(_RATE_COLUMNS)] = WEAK_PENALTY
    free, is_this_rate = replace(prior, anchor=anchor), np.arange(len(anchor)) == rate

    def objective(theta: Floats) -> float:
        return loss(theta)[0] + free.penalty(theta)[0]

    def fit_at(shift: float, start: Floats) -> Floats:
        value = np.clip(best[:, rate].mean() + shift, -_RATE_RANGE, _RATE_RANGE)
        held = replace(
            free,
            centre=np.where(is_this_rate, value, free.centre),
            anchor=np.where(is_this_rate, RIGID_PENALTY, anchor),
        )
        start = np.maximum(start + is_this_rate * (value - start[:, rate].mean()), prior.lower)
        return minimise(loss, held, start, tolerance=SELECTION_TOLERANCE, max_step=1.0)

    minimum = objective(best)
    theta, last_shift, last_rise = best, 0.0, 0.0  # at the largest shift that the test has accepted
    for shift in _SHIFTS:
        trial = fit_at(shift, theta)
        rise = max(0, objective(trial) - minimum)
        if rise > _PROFILE_LIKELIHOOD_LIMIT:
            # The rise is about quadratic in the shift.
            root_rises = np.sqrt([last_rise, rise])
            return fit_at(np.interp(_PROFILE_LIKELIHOOD_LIMIT**0.5, root_rises, [last_shift, shift]), theta)
        theta, last_shift, last_rise = trial, shift, rise
    return theta


def _noisy_loss(histograms: Histograms, theta: Floats) -> Derivatives:
    """The loss is not convex, so Fisher's information stands in for its Hessian."""
    q = expit(theta[:, :3] @ histograms.features)
    missed, spurious = _rates(theta).T[:, :, None]
    given = (1 - missed) * q + spurious * (1 - q)
    slopes = np.concatenate(
        [
            ((1 - missed - spurious) * q * (1 - q))[:, None] * histograms.features,
            (-q * missed * (1 - missed))[:, None],
            ((1 - q) * spurious * (1 - spurious))[:, None],
        ],
        axis=1,
    )
    entries, ones, variance = histograms.entries, histograms.positives, given * (1 - given)
    return (
        -float(np.vdot(ones, np.log(given)) + np.vdot(entries - ones, np.log1p(-given))),
        np.einsum("ckn,cn->ck", slopes, (entries * given - ones) / variance),
        (slopes * (entries / variance)[:, None]) @ slopes.transpose(0, 2, 1),
    )


@dataclass(frozen=True, eq=False)
class Suggestions:
    """Entries, the likeliest first."""

    rows: Rows
    labels: Rows
    scores: Floats
    probability: Floats
    given: Rows  # 0, 1 or UNKNOWN
    real_at_most: Floats  # how many of the entries up to each one can be expected to be real
    likely_left_out: int  # the entries beyond these with a probability of 0.5 or more

    @classmethod
    def find(cls, scored: ScoredLabels, top: int) -> Self:
        learn_from = _with_assumed_negatives(scored)
        model, places, doubts = NoiseModel.fit(learn_from), [], []
        for rows in blocks(len(scored), scored.n_labels):
            doubt = model.doubt(scored.scores[rows], learn_from.truth[rows], scored.logits).ravel()
            kept = np.flatnonzero(doubt >= MIN_PROBABILITY)
            places.append(rows.start * scored.n_labels + kept)
            doubts.append(doubt[kept])
        probability = np.concatenate(doubts)
        order = np.argsort(-probability, kind="stable")
        listed, left_out = order[:top], order[top:]
        row, label = np.divmod(np.concatenate(places)[listed], scored.n_labels)
        counts = [_doubts(each, learn_from, row, label).cumsum() for each in (model, *model.alternatives)]
        return cls(
            row,
            label,
            scored.scores[row, label],
            probability[listed],
            scored.truth[row, label],
            real_at_most=np.max(counts, axis=0),
            likely_left_out=int(np.count_nonzero(probability[left_out] >= 0.5)),
        )

    def __len__(self) -> int:
        return len(self.rows)


def _doubts(model: NoiseModel, scored: ScoredLabels, rows: Rows, labels: Rows) -> Floats:
    """`model.doubt` of single entries."""
    doubts = np.empty(len(rows))
    for some in blocks(len(rows), scored.n_labels):
        distinct, place = np.unique(rows[some], return_inverse=True)
        of_rows = model.doubt(scored.scores[distinct], scored.truth[distinct], scored.logits)
        doubts[some] = of_rows[place, labels[some]]
    return doubts


def _with_assumed_negatives(scored: ScoredLabels) -> ScoredLabels:
    return replace(scored, truth=scored.truth.clip(0)) if lists_only_positives(scored) else scored


def lists_only_positives(scored: ScoredLabels) -> bool:
    """Whether no entry is a 0. The unknown entries are then taken as 0s that may be wrong."""
    return not (scored.truth == 0).any()
