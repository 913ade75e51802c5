"""Do the scores tell a label's positives from its negatives? Calibrated ones need not."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats
from mlcc.metrics.arithmetic import defined_mean, ratio
from mlcc.metrics.verdicts import MIN_POSITIVES

CLEAR = "clear"
UNEVEN = "uneven"  # near chance on average, though some labels are far from it
SLIGHT = "slight"
NO_SKILL = "none"
INVERTED = "inverted"
UNSURE = "too few rows to tell"
POOR = (UNEVEN, SLIGHT, NO_SKILL, INVERTED)

CHANCE_AUROC = 0.5
_USEFUL_AUROC, _FAIR_AUROC = 0.6, 0.7
_MIN_Z_SCORE = 4  # guessing lies this many standard errors above 0.5 for one label in 30,000


@dataclass(frozen=True, eq=False)
class Skill:
    """The arrays have a value for each label."""

    auroc: Floats
    positives: Floats
    known: Floats
    design_effect: float  # how many of a label's entries are worth one independent draw

    def verdict(self, interval: Callable[[], tuple[float, float]]) -> str:
        """Judge the mean AUROC.

        `interval` gives its 95% interval or NaN, and is slow, so it is called late.
        """
        if self._minority.sum() < MIN_POSITIVES:
            return UNSURE
        auroc, error = float(defined_mean(self.auroc)), float(defined_mean(self._standard_errors))
        # The error of a mean is at most the mean of the errors, however the labels depend on each other.
        if auroc >= max(_USEFUL_AUROC, CHANCE_AUROC + 2 * error):
            return CLEAR
        low, high = interval()
        if auroc >= _USEFUL_AUROC:
            return CLEAR if low > CHANCE_AUROC else UNSURE
        direction = self.directions()
        if auroc <= 1 - _USEFUL_AUROC and high < CHANCE_AUROC and not (direction > 0).any():
            return INVERTED
        if direction.any():
            return UNEVEN
        if high < _FAIR_AUROC:
            return SLIGHT if low > CHANCE_AUROC else NO_SKILL
        return UNSURE

    def lacking(self) -> NDArray[np.bool_]:
        """The labels that rank little better than chance, or worse, on enough rows to say so."""
        return (self.auroc < _USEFUL_AUROC) & (self._minority >= MIN_POSITIVES)

    def directions(self, min_margin: float = _FAIR_AUROC - CHANCE_AUROC) -> Floats:
        """1 for a label that surely ranks its positives first, −1 for one that ranks them last, else 0."""
        margin = self.auroc - CHANCE_AUROC
        sure = np.abs(margin) >= np.maximum(min_margin, _MIN_Z_SCORE * self._standard_errors)
        return np.where(sure, np.sign(margin), 0)

    @property
    def _standard_errors(self) -> Floats:
        """The standard error of each label's AUROC under guessing, as in the Mann–Whitney test."""
        pairs = self.positives * (self.known - self.positives)
        return np.sqrt(self.design_effect * ratio(self.known + 1, 12 * np.maximum(pairs, 0)))

    @property
    def _minority(self) -> Floats:
        """Each label's positives or its negatives, whichever are fewer."""
        return np.minimum(self.positives, self.known - self.positives)
