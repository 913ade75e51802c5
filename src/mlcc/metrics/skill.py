"""Do the scores tell a label's positives from its negatives? Calibrated ones need not."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlcc.metrics.arithmetic import Floats, defined_mean, ratio
from mlcc.metrics.verdicts import FEWEST_POSITIVES

CLEAR = "clear"
UNEVEN = "uneven"  # near chance on average, though some labels are far from it
SLIGHT = "slight"
NO_SKILL = "none"
INVERTED = "inverted"
UNSURE = "too few rows to tell"
POOR = (UNEVEN, SLIGHT, NO_SKILL, INVERTED)

CHANCE_AUROC = 0.5
_USEFUL_AUROC, _FAIR_AUROC = 0.6, 0.7
_STANDARD_ERRORS = 4  # chance gets this far in one label of 30,000


@dataclass(frozen=True, eq=False)
class Skill:
    """The arrays have a value for each label."""

    auroc: Floats
    positives: Floats
    known: Floats
    entries_per_draw: float  # how many of a label's entries are worth one independent draw

    def verdict(self, interval: Callable[[], tuple[float, float]]) -> str:
        """From the mean AUROC. Its interval may be NaN, and is slow, so it is drawn only where it matters."""
        if self._minority.sum() < FEWEST_POSITIVES:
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
        return (self.auroc < _USEFUL_AUROC) & (self._minority >= FEWEST_POSITIVES)

    def directions(self, least_lead: float = _FAIR_AUROC - CHANCE_AUROC) -> Floats:
        """1 for a label that surely ranks its positives first, −1 for one that ranks them last, else 0."""
        lead = self.auroc - CHANCE_AUROC
        sure = np.abs(lead) >= np.maximum(least_lead, _STANDARD_ERRORS * self._standard_errors)
        return np.where(sure, np.sign(lead), 0)

    @property
    def _standard_errors(self) -> Floats:
        """Of each label's AUROC under guessing (Mann and Whitney), as if a group's rows were copies."""
        pairs = self.positives * (self.known - self.positives)
        return np.sqrt(self.entries_per_draw * ratio(self.known + 1, 12 * np.maximum(pairs, 0)))

    @property
    def _minority(self) -> Floats:
        """Each label's positives or its negatives, whichever are fewer."""
        return np.minimum(self.positives, self.known - self.positives)
