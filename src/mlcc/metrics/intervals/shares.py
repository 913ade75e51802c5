"""The errors of shares of a count that may be small: AP, AUROC, precision, recall and F1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mlcc.metrics.arithmetic import Floats, defined_mean, ratio
from mlcc.metrics.intervals.bootstrap import RESAMPLES, effective_number
from mlcc.metrics.intervals.errors import Errors

# How many entries of a kind the rows would hold on average, given that they hold none.
_UNSEEN = np.random.default_rng(2).permutation(-np.log((np.arange(RESAMPLES) + 0.5) / RESAMPLES))


@dataclass(frozen=True, eq=False)
class Shares:
    """One figure of each label. NaN stands for an undefined one."""

    estimates: Floats
    resampled: Floats  # labels × resamples
    per_unit: NDArray  # units × labels: the entries that the figure is a share of
    least: float = 0  # what an unseen entry pulls the figure down to

    @cached_property
    def evidence(self) -> Floats:
        """How many independent entries would vary as the resamples do."""
        variance = defined_mean(np.square(self.resampled.T - self.estimates))
        implied = ratio(self.estimates * (1 - self.estimates), variance.round(12), 0)
        return np.minimum(np.fmax(implied, effective_number(self.per_unit)), self.per_unit.sum(0))

    @cached_property
    def mean(self) -> float:
        return float(defined_mean(self.estimates))

    @cached_property
    def resampled_mean(self) -> Floats:
        return defined_mean(self._widened())

    @cached_property
    def unseen(self) -> tuple[Floats, Floats]:
        """How far one more wrong or right entry moves the mean. With one label this is Clopper–Pearson."""
        # The labels share that one entry, so a label that rests on no entry at all may be anywhere.
        below, above = self._moved_by(_UNSEEN / max(1, np.count_nonzero(~np.isnan(self.estimates))))
        return defined_mean(below), defined_mean(above)

    @property
    def errors(self) -> Errors:
        """Of the mean over labels."""
        return Errors.from_resamples(self.mean, self.resampled_mean, self.unseen)

    def separate_errors(self) -> list[Errors]:
        """Of each figure alone, where they are different metrics and not one metric's labels."""
        figures = zip(self.estimates.tolist(), self._widened(), *self._moved_by(_UNSEEN), strict=True)
        return [
            Errors.from_resamples(estimate, draws, (below, above))
            for estimate, draws, below, above in figures
        ]

    def _widened(self) -> Floats:
        """Resampling a few entries understates how much they vary. The 2 was set by simulation."""
        factor = 1 + 2 / np.maximum(1, self.evidence)
        estimates = self.estimates[:, None]
        return estimates + (self.resampled - estimates) * factor[:, None]

    def _moved_by(self, unseen: Floats) -> tuple[Floats, Floats]:
        pull, estimates = unseen / (unseen + self.evidence[:, None]), self.estimates[:, None]
        return pull * np.maximum(0, estimates - self.least), pull * (1 - estimates)
