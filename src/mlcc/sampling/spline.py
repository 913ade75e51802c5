"""The model of the answers: an entry is true with the chance floor + (1 − floor) × sigmoid(spline).

The spline is piecewise linear in the logit of the score. A hierarchical prior pulls each label's spline
towards a shared one, so a label with few answers borrows from the others. The floor stands for positives that
the model does not see at all. Sampling by score does not bias such a fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, logit, softmax

from mlcc.calibration.newton import Derivatives, Prior, minimise
from mlcc.data.array_types import Floats, Indices
from mlcc.sampling.sample import LabelSample

_KNOTS = np.arange(-2.5, 2.1, 0.5)  # in standard deviations of the answered entries' logits
_MAX_STANDARD_SCORE = 4.0  # beyond this the spline is flat
_MIN_SCORE_DEVIATION = 1e-3
N_COEFFICIENTS = 4 + len(_KNOTS)
# Prior standard deviations of the level, the slope, each hinge, and the steps to scores of exactly 0 and 1.
_SHARED_DEVIATIONS, _LABEL_DEVIATIONS = (4.0, 4.0, 1.0, 2.0), (0.7, 0.4, 0.25, 0.7)
_SPREADS = (1.0, 2.0, 4.0)  # labels may differ by this many times that, where the answers say so
_PRIOR_OF_FLOORS = {0.0: 0.4, 0.003: 0.15, 0.007: 0.15, 0.016: 0.15, 0.035: 0.15}
_NEGLIGIBLE = 5.0  # a floor is dropped where its log probability is this far below the best
_VARIATIONAL_STEPS = 2
_TOLERANCE = 0.5  # in summed log loss
# Gauss–Hermite quadrature, which gives the mean of a function of a standard normal variable.
_NODES, _NODE_WEIGHTS = hermegauss(7)[0][:, None], hermegauss(7)[1] / np.sqrt(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Splines:
    """A normal distribution of all labels' coefficients, which are tied together by the shared ones."""

    mean: Floats  # labels × K
    own: Floats  # labels × K × K: each label's covariance, given the shared coefficients
    shrinkage: Floats  # labels × K × K: how far a label's coefficients follow the shared ones
    shared: Floats  # K × K: the covariance of the shared coefficients

    @classmethod
    def around(cls, mean: Floats, hessians: Floats, prior: Prior) -> Self:
        pooling = np.diag(prior.pooling)
        own = np.linalg.inv(hessians + pooling)
        shrinkage = own @ pooling
        return cls(
            mean,
            own,
            shrinkage,
            np.linalg.inv(np.diag(prior.anchor) + (pooling - pooling @ shrinkage).sum(0)),
        )

    @property
    def log_volume(self) -> float:
        """The log ratio of the posterior's volume to the prior's (the Occam factor), up to a constant."""
        return float(np.linalg.slogdet(self.shrinkage)[1].sum() + np.linalg.slogdet(self.shared)[1]) / 2

    @cached_property
    def covariances(self) -> Floats:
        return self.own + self.shrinkage @ self.shared @ self.shrinkage.transpose(0, 2, 1)

    @cached_property
    def roots(self) -> tuple[Floats, Floats]:
        """Square roots of the covariances, which scale the shared noise and each label's own."""
        return self.shrinkage @ np.linalg.cholesky(self.shared), np.linalg.cholesky(self.own)

    def deviation(self, label: int, x: Floats) -> Floats:
        """The standard deviation of the label's logit at these features (K × n)."""
        return np.sqrt((self.covariances[label] @ x * x).sum(0))

    def mean_rates(self, label: int, x: Floats) -> Floats:
        """The posterior mean of sigmoid(spline) at these features (K × n)."""
        return _NODE_WEIGHTS @ expit(self.mean[label] @ x + _NODES * self.deviation(label, x))


class FloorFit(NamedTuple):
    """The splines that fit the answers where the labels typically have this floor."""

    floor: float
    splines: Splines
    floor_yeses: Floats  # for each label, how many of its yeses are put down to the floor


def fit_floors(samples: Sequence[LabelSample], features: Sequence[Floats]) -> tuple[list[FloorFit], Floats]:
    """A fit for each floor that the answers allow, and the probability of each.

    The fits are variational. Laplace's approximation would leave far too much room above a rate at which
    every answer was a no.
    """
    answers = _Answers.of(samples, features)
    prior, splines = _likeliest_prior(answers)
    fits, evidence = [], []
    for floor, chance in _PRIOR_OF_FLOORS.items():
        # Each fit starts from the one before. The first has only Laplace's to go on, and takes a step more.
        for _ in range(_VARIATIONAL_STEPS if floor else _VARIATIONAL_STEPS + 1):
            loss = partial(answers.loss, floor=floor, deviation=answers.deviations(splines))
            theta = minimise(loss, prior, splines.mean, tolerance=_TOLERANCE)
            value, _, hessians = loss(theta)
            splines = Splines.around(theta, hessians, prior)
        # The floors are weighed by their prior and their evidence lower bound.
        spread = np.vdot(hessians, splines.covariances) / 2
        evidence.append(np.log(chance) - value - prior.penalty(theta)[0] + splines.log_volume + spread)
        fits.append(FloorFit(floor, splines, answers.due_to_floor(theta, floor)))
        if evidence[-1] < max(evidence) - _NEGLIGIBLE:
            break
    return fits, softmax(evidence)


@dataclass(frozen=True, eq=False)
class _Answers:
    """All the answers of yes or no, label after label."""

    x: Floats  # K × answers
    yes: Indices  # the positions of the yeses
    label: Indices
    spans: list[slice]  # of each label

    @classmethod
    def of(cls, samples: Sequence[LabelSample], features: Sequence[Floats]) -> Self:
        x = [own[:, sample.place[sample.sure]] for own, sample in zip(features, samples, strict=True)]
        ends = np.cumsum([0, *(own.shape[1] for own in x)]).tolist()
        yes = np.flatnonzero(np.concatenate([sample.y[sample.sure] for sample in samples]))
        label = np.repeat(np.arange(len(samples)), np.diff(ends))
        return cls(np.hstack(x), yes, label, [slice(*each) for each in pairwise(ends)])

    def loss(self, theta: Floats, floor: float = 0.0, deviation: Floats | None = None) -> Derivatives:
        """The log loss, or its mean where each answer's logit has normal noise of this size."""
        z = self._logits(theta)[None]
        z, weights = (z, np.ones(1)) if deviation is None else (z + _NODES * deviation, _NODE_WEIGHTS)
        # A no has the chance (1 − floor) / (1 + odds), and a yes (floor + odds) / (1 + odds).
        odds = np.exp(z.clip(-100, 100))
        p, of_yeses = odds / (1 + odds), odds[:, self.yes]
        value = (weights @ np.log1p(odds)).sum() - (weights @ np.log(floor + of_yeses)).sum()
        value -= (len(self.label) - len(self.yes)) * np.log1p(-floor)
        errors, curvature = weights @ p, weights @ (p / (1 + odds))
        due_to_spline = of_yeses / (floor + of_yeses)
        errors[self.yes] -= weights @ due_to_spline
        curvature[self.yes] -= weights @ (due_to_spline * (1 - due_to_spline))
        curved = self.x * np.maximum(curvature, 0)
        gradient = np.array([self.x[:, span] @ errors[span] for span in self.spans])
        return float(value), gradient, np.array([curved[:, span] @ self.x[:, span].T for span in self.spans])

    def deviations(self, splines: Splines) -> Floats:
        return np.concatenate([splines.deviation(at, self.x[:, span]) for at, span in enumerate(self.spans)])

    def due_to_floor(self, theta: Floats, floor: float) -> Floats:
        odds = np.exp(self._logits(theta)[self.yes].clip(-100, 100))
        return np.bincount(self.label[self.yes], floor / (floor + odds), len(self.spans)).astype(np.float64)

    def _logits(self, theta: Floats) -> Floats:
        return np.einsum("nk,kn->n", theta[self.label], self.x)


def _likeliest_prior(answers: _Answers) -> tuple[Prior, Splines]:
    """Choose among `_SPREADS` by their marginal likelihood, in Laplace's approximation with no floor."""
    centre = np.zeros(N_COEFFICIENTS)
    centre[1] = 2.0  # the prior expects a rising straight line
    lower = np.full(N_COEFFICIENTS, -np.inf)
    theta: Floats = np.tile(centre, (len(answers.spans), 1))
    fits = []
    for spread in _SPREADS:
        prior = Prior(
            centre, lower, _precisions(_LABEL_DEVIATIONS) / spread**2, _precisions(_SHARED_DEVIATIONS)
        )
        theta = minimise(answers.loss, prior, theta, tolerance=_TOLERANCE)
        value, _, hessians = answers.loss(theta)
        splines = Splines.around(theta, hessians, prior)
        fits.append((splines.log_volume - value - prior.penalty(theta)[0], prior, splines))
    return max(fits, key=lambda fit: fit[0])[1:]


def _precisions(deviations: tuple[float, ...]) -> Floats:
    """One over the prior variance of each coefficient."""
    level, slope, hinge, step = deviations
    return np.array([level, slope, *[hinge] * len(_KNOTS), step, step]) ** -2.0


def spline_features(samples: Sequence[LabelSample], logits: bool) -> list[Floats]:
    """For each label, the features of its bins as K × bins.

    The logits are standardised by those of the answered entries, so that the priors suit any scores.
    """
    x = [each.bins.score if logits else logit(each.bins.score.clip(0, 1)) for each in samples]
    finite = np.concatenate([[0], *(each[np.isfinite(each)] for each in x)])
    lowest, highest = finite.min() - 1, finite.max() + 1
    x = [each.clip(lowest, highest) for each in x]
    asked = np.concatenate([each[sample.place] for each, sample in zip(x, samples, strict=True)])
    asked = asked if len(asked) else finite
    low, middle, high = np.percentile(asked, [10, 50, 90])
    # The 10th and 90th percentiles of a normal distribution are 2.56 standard deviations apart.
    deviation = max((high - low) / 2.56, asked.std() / 4, _MIN_SCORE_DEVIATION)

    def features_of(values: Floats) -> Floats:
        u = ((values - middle) / deviation).clip(-_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE)
        # Each hinge acts away from the middle.
        hinges = np.where(
            _KNOTS[:, None] < 0, np.minimum(u - _KNOTS[:, None], 0), np.maximum(u - _KNOTS[:, None], 0)
        )
        return np.vstack([np.ones_like(u), u, hinges, values == lowest, values == highest])

    return list(map(features_of, x))
