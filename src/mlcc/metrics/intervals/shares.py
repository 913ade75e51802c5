"""Bootstrap errors for proportions whose denominator may be small: AP, AUROC, precision, recall and F1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats
from mlcc.metrics.arithmetic import defined_mean, ratio
from mlcc.metrics.intervals.bootstrap import RESAMPLES, effective_number
from mlcc.metrics.intervals.errors import Errors

# Where no entry of some kind was observed, its expected count has an exponential distribution (as in the
# "rule of three"). These are that distribution's quantiles, shuffled, with one for each resample.
_UNSEEN_COUNTS = np.random.default_rng(2).permutation(-np.log((np.arange(RESAMPLES) + 0.5) / RESAMPLES))


@dataclass(frozen=True, eq=False)
class Shares:
    """One figure of each label. NaN stands for an undefined one."""

    estimates: Floats
    resampled: Floats  # labels × resamples
    per_unit: NDArray  # units × labels: the entries that the figure is a share of
    least: float = 0  # what an unseen entry pulls the figure down to

    @cached_property
    def effective_size(self) -> Floats:
        """For each label, the size of a binomial sample that varies as much as the resamples do."""
        variance = defined_mean(np.square(self.resampled.T - self.estimates))
        implied = ratio(self.estimates * (1 - self.estimates), variance.round(12), 0)
        return np.minimum(np.fmax(implied, effective_number(self.per_unit)), self.per_unit.sum(0))

    @cached_property
    def mean(self) -> float:
        return float(defined_mean(self.estimates))

    @cached_property
    def resampled_mean(self) -> Floats:
        return defined_mean(self._inflated_resamples())

    @cached_property
    def unseen(self) -> tuple[Floats, Floats]:
        """How far one more wrong or right entry moves the mean. With one label this is Clopper–Pearson."""
        # The labels share that one entry, so a label that rests on no entry at all may be anywhere.
        n_defined = np.count_nonzero(~np.isnan(self.estimates))
        below, above = self._shifts_from_unseen(_UNSEEN_COUNTS / max(1, n_defined))
        return defined_mean(below), defined_mean(above)

    @property
    def errors(self) -> Errors:
        """The errors of the mean over labels."""
        return Errors.from_resamples(self.mean, self.resampled_mean, self.unseen)

    def separate_errors(self) -> list[Errors]:
        """The errors of each figure alone, for when the figures are different metrics and not labels."""
        figures = zip(
            self.estimates.tolist(),
            self._inflated_resamples(),
            *self._shifts_from_unseen(_UNSEEN_COUNTS),
            strict=True,
        )
        return [
            Errors.from_resamples(estimate, draws, (below, above))
            for estimate, draws, below, above in figures
        ]

    def _inflated_resamples(self) -> Floats:
        """Spread the resamples out, since a bootstrap of few entries understates their variance.

        The constant 2 was chosen by simulation.
        """
        factor = 1 + 2 / np.maximum(1, self.effective_size)
        estimates = self.estimates[:, None]
        return estimates + (self.resampled - estimates) * factor[:, None]

    def _shifts_from_unseen(self, unseen: Floats) -> tuple[Floats, Floats]:
        """How far each estimate falls if these unseen entries are wrong, and rises if they are right."""
        pull = unseen / (unseen + self.effective_size[:, None])
        estimates = self.estimates[:, None]
        return pull * np.maximum(0, estimates - self.least), pull * (1 - estimates)
