"""How often each bin's entries are true: a flexible curve for each label, with its uncertainty.

The logit of that share is a linear spline in the logit of the score. A hierarchical prior pulls each label's
line towards a shared one, so a label with few answers borrows from the others. Sampling by score does not
bias such a fit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from mlcc.calibration.newton import Entries, Prior, exact_loss, minimise
from mlcc.data.population import Floats
from mlcc.sampling.sample import LabelSample

DRAWS = 400
_KNOTS = np.arange(-2.5, 2.1, 0.5)  # in standard deviations of the answered entries' logits
_MAX_STANDARD_SCORE = 4.0  # beyond this the line is flat
# Prior standard deviations of the level, the slope, each hinge, and the steps to scores of exactly 0 and 1.
_SHARED_DEVIATIONS, _LABEL_DEVIATIONS = (3.0, 2.0, 0.6, 2.0), (0.7, 0.4, 0.25, 0.7)
_SPREADS = (1.0, 2.0, 4.0)  # labels may differ by this many times that, where the answers say so
_LEAST_SPREAD_OF_SCORES = 1e-3


@dataclass(frozen=True, eq=False)
class Posterior:
    samples: Sequence[LabelSample]
    _features: list[Floats]  # for each label, K × bins
    _theta: NDArray  # labels × K
    _roots: Floats  # labels × K × K, of each label's covariance given the shared line
    _pulls: Floats  # labels × K × K: how its line follows the shared one
    _shared: Floats  # K × DRAWS, about the shared line

    @classmethod
    def fit(cls, samples: Sequence[LabelSample], logits: bool) -> Self:
        features = _features(samples, logits)
        answered = [
            (x[:, each.place[each.sure]], each.y[each.sure])
            for x, each in zip(features, samples, strict=True)
        ]

        def entries() -> Iterator[Entries]:
            return ((x, y, np.ones(len(y))) for x, y in answered)

        loss, k = exact_loss(entries), 4 + len(_KNOTS)
        centre, anchor = np.zeros(k), _precisions(_SHARED_DEVIATIONS)
        centre[1] = 2
        theta: NDArray = np.tile(centre, (len(samples), 1))
        fits = []
        for spread in _SPREADS:
            prior = Prior(centre, np.full(k, -np.inf), _precisions(_LABEL_DEVIATIONS) / spread**2, anchor)
            theta = minimise(loss, prior, theta, tolerance=0.01)
            value, _, hessians = loss(theta)
            pooling = np.diag(prior.pooling)
            own = np.linalg.inv(hessians + pooling)
            pulls = own @ pooling
            shared = np.diag(anchor) + (pooling - pooling @ pulls).sum(0)
            # Laplace's approximation to minus the log of the answers' probability.
            volumes = np.linalg.slogdet(pulls)[1].sum() - np.linalg.slogdet(shared)[1]
            fits.append((value + prior.penalty(theta)[0] - volumes / 2, theta, own, pulls, shared))
        _, theta, own, pulls, shared = min(fits, key=lambda fit: fit[0])
        noise = np.random.default_rng(0).standard_normal((k, DRAWS))
        moves = np.linalg.cholesky(np.linalg.inv(shared)) @ noise
        return cls(samples, features, theta, np.linalg.cholesky(own), pulls, moves)

    def rates(self, label: int) -> Floats:
        """For each of its bins, at the most probable line."""
        return expit(self._theta[label] @ self._features[label])

    def expected(self, label: int) -> Floats:
        """The positives of each of its bins: the answers, and the line for the rest of what was sampled."""
        sample = self.samples[label]
        return sample.known_positives() + _unknown(sample) * self.rates(label) * (sample.inclusion > 0)

    def draws(self, label: int) -> Floats:
        """DRAWS × bins of positives. Where nothing was checked, half the draws have none and half all."""
        sample, rng = self.samples[label], np.random.default_rng(label)
        moves = (
            self._roots[label] @ rng.standard_normal(self._shared.shape) + self._pulls[label] @ self._shared
        )
        rates = expit((self._theta[label] + moves.T) @ self._features[label])
        rates[:, sample.inclusion == 0] = (np.arange(DRAWS) % 2)[:, None]
        return sample.known_positives() + rng.binomial(_unknown(sample).astype(np.int64), rates)


def _unknown(sample: LabelSample) -> Floats:
    return np.maximum(sample.bins.count - sample.per_bin(sample.sure), 0)


def _precisions(deviations: tuple[float, ...]) -> Floats:
    return np.array([*deviations[:2], *[deviations[2]] * len(_KNOTS), *[deviations[3]] * 2]) ** -2.0


def _features(samples: Sequence[LabelSample], logits: bool) -> list[Floats]:
    """On the answers' own scale, so that the priors suit scores of any sharpness."""
    x = [each.bins.score if logits else logit(each.bins.score.clip(0, 1)) for each in samples]
    finite = np.concatenate([[0], *(each[np.isfinite(each)] for each in x)])
    lowest, highest = finite.min() - 1, finite.max() + 1
    x = [each.clip(lowest, highest) for each in x]
    asked = np.concatenate([each[sample.place] for each, sample in zip(x, samples, strict=True)])
    low, middle, high = np.percentile(asked, [10, 50, 90])
    deviation = max((high - low) / 2.56, asked.std() / 4, _LEAST_SPREAD_OF_SCORES)

    def of(values: Floats) -> Floats:
        u = ((values - middle) / deviation).clip(-_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE)
        # Each hinge acts away from the middle.
        hinges = np.where(
            _KNOTS[:, None] < 0, np.minimum(u - _KNOTS[:, None], 0), np.maximum(u - _KNOTS[:, None], 0)
        )
        return np.vstack([np.ones_like(u), u, hinges, values == lowest, values == highest])

    return list(map(of, x))
