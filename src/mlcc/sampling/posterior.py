"""How many of each bin's entries are true, as far as the answers tell: an estimate, and random draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from mlcc.data.array_types import Floats, Indices
from mlcc.sampling.sample import LabelSample
from mlcc.sampling.spline import N_COEFFICIENTS, FloorFit, fit_floors, spline_features

DRAWS = 400
_RUN_GROWTH = 1.2  # a run ends where the number of higher entries has grown by this factor
_FEW_BINS = 100  # up to this many, each bin is a run of its own
# The floors of `spline.py` lie on a grid. Noise of this size in their logarithm fills the gaps between them.
_FLOOR_DEVIATION = 0.4
_FLOOR_SHAPE = 2.0  # the labels' own floors have a beta distribution of this shape about the typical one
# Where the spline model is wrong, it is wrong for all labels alike, so a mean over labels does not help.
_SHARED_INFLATION = 1.3
# All labels use this same noise for the shared coefficients, and in its last column for the typical floor.
_SHARED_NOISE = np.random.default_rng([0, 1]).standard_normal((DRAWS, N_COEFFICIENTS + 1))


@dataclass(frozen=True, eq=False)
class Posterior:
    samples: Sequence[LabelSample]
    logits: bool
    _features: list[NDArray]  # for each label, K × bins
    _fits: list[FloorFit]
    _fit_probabilities: NDArray

    @classmethod
    def fit(cls, samples: Sequence[LabelSample], logits: bool) -> Self:
        """Fit it to the answers of yes or no. Unsure answers are left out."""
        features = spline_features(samples, logits)
        return cls(samples, logits, features, *fit_floors(samples, features))

    def rates(self, label: int) -> Floats:
        """For each of its bins, the chance that an entry is true, at the most probable floor."""
        floor, splines, _ = self._fits[int(self._fit_probabilities.argmax())]
        return floor + (1 - floor) * splines.mean_rates(label, self._features[label])

    def expected(self, label: int) -> Floats:
        """Each bin's yeses, plus its expected positives among the unanswered entries if it was sampled."""
        sample = self.samples[label]
        return sample.known_positives() + unknown_entries(sample) * self.rates(label) * (sample.inclusion > 0)

    def draws(self, label: int, starts: Indices | None = None) -> Floats:
        """The positives in each of its `runs`, or in those with these starts, as DRAWS × runs.

        Where nothing was checked, half the draws have none and half have all.
        """
        sample, rng = self.samples[label], np.random.default_rng(label)
        starts, unknown = runs(sample) if starts is None else starts, unknown_entries(sample)
        # Each floor's fit gets a share of the draws in proportion to its probability.
        ends = np.rint(DRAWS * self._fit_probabilities.cumsum()[:-1]).astype(int)
        noise_by_fit = np.split(_SHARED_NOISE, ends)
        rates = np.vstack(
            [
                self._drawn_rates(label, fit, noise, starts, unknown, rng)
                for fit, noise in zip(self._fits, noise_by_fit, strict=True)
                if len(noise)
            ]
        )
        rates[:, sample.inclusion[starts] == 0] = (np.arange(DRAWS) % 2)[:, None]
        known = np.add.reduceat(sample.known_positives(), starts)
        return known + rng.binomial(np.add.reduceat(unknown, starts).astype(np.int64), rates)

    def _drawn_rates(
        self,
        label: int,
        fit: FloorFit,
        shared_noise: Floats,
        starts: Indices,
        unknown: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        x, (shared_root, own_root) = self._features[label], fit.splines.roots
        deviations = _SHARED_INFLATION * shared_noise[:, :-1] @ shared_root[label].T
        deviations += rng.standard_normal(deviations.shape) @ own_root[label].T
        # A run moves as one, at the mean features of the positives that it is expected to hold.
        weights = np.maximum(unknown * expit(fit.splines.mean[label] @ x), 1e-300)
        run_positives = np.add.reduceat(weights, starts)
        entries = np.maximum(np.add.reduceat(unknown, starts), 1)
        logit_shifts = deviations @ (np.add.reduceat(x * weights, starts, axis=1) / run_positives)
        rates = expit(logit((run_positives / entries).clip(max=1)) + logit_shifts)
        if not fit.floor:
            return rates
        floor_yeses, noes = fit.floor_yeses[label], np.count_nonzero(self.samples[label].y == 0)
        typical = fit.floor * np.exp(_FLOOR_DEVIATION * shared_noise[:, -1:])
        floors = rng.beta(_FLOOR_SHAPE + floor_yeses, _FLOOR_SHAPE / typical + noes)
        return floors + (1 - floors) * rates


def runs(sample: LabelSample, *keys: NDArray) -> Indices:
    """The first bin of each run. A run is a range of bins that is drawn as one, which saves time.

    Runs grow from the highest score down. A run also ends wherever one of `keys`, which have a value for each
    bin, changes.
    """
    rank = sample.bins.count[::-1].cumsum()[::-1]
    size = rank if len(rank) <= _FEW_BINS else np.floor(np.log(rank) / np.log(_RUN_GROWTH))
    return np.flatnonzero(np.diff([size, sample.inclusion == 0, *keys], prepend=-1).any(0))


def unknown_entries(sample: LabelSample) -> Floats:
    """How many entries of each bin have no answer of yes or no."""
    return np.maximum(sample.bins.count - sample.per_bin(sample.sure), 0)
