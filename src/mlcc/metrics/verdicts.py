"""A verdict for each label: is it miscalibrated by more than chance, and by enough to matter?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from mlcc.metrics.arithmetic import Floats, Indices, ratio
from mlcc.metrics.ranges import HIGH, LOW, Ranges

OVERCONFIDENT = "overconfident"
UNDERCONFIDENT = "underconfident"
POSSIBLE_FAULT = "possible fault"  # some scores look far off, but chance could explain it
NO_FAULT = "no fault found"
TOO_FEW = "too few positives to tell"

RISK = 0.05  # of any flag on calibrated scores
FEWEST_POSITIVES = 20
GAP_THAT_MATTERS = 0.05  # over all of a label's scores of 0.5 and above

# How a label's risk is shared between its whole low and high sides, and all its other ranges together.
_SHARE_OF_SIDES, _SHARE_OF_PARTS = np.array([[0.05], [0.8]]), 0.15
_GAP_IN_DOUBT, _GAP_OF_ANY_RANGE = 0.1, 0.25
_SIZE_THAT_MATTERS = 0.02  # such as a gap of 10 points that miscounts a fifth of the positives
_FACTOR_THAT_MATTERS, _SHARE_THAT_MATTERS = 2.0, 0.2
_FEWEST_MISCOUNTED = 5  # fewer can be a slip in the true labels, or a score rounded to 0 or 1
_RISK_OF_NAMING, _DWARFED = 0.01, 20

Mask = NDArray[np.bool_]


def is_flagged(verdict: str) -> bool:
    return verdict in (OVERCONFIDENT, UNDERCONFIDENT)


class Evidence(TypedDict):
    """A range of one label's scores, which lies on one side of 0.5."""

    lowest: float  # the least and the greatest probability in it
    highest: float
    entries: int
    claimed: float
    observed: float


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Labels are the first axis, and the two sides of 0.5 the second."""

    sides: Ranges  # all of each side
    worst: Ranges  # each side's range that is most at fault or in doubt, and else all of it
    at_fault: Mask
    in_doubt: Mask  # far off as it stands, with too few rows to tell
    size: Floats  # of the worst range's fault
    p_value: float  # of the surest fault, allowing for all the labels and ranges

    @classmethod
    def judge(cls, ranges: Ranges, tests: int | None = None) -> Self:
        """`tests` is how many labels share the risk, where these are not all."""
        widest = ranges.count.argmax(-1)
        sides = ranges.pick(widest)
        whole = np.arange(ranges.count.shape[-1]) == widest[..., None]
        high_side = whole & (np.arange(2) == HIGH)[:, None]

        size, gross = _sizes(ranges, sides)
        matters = gross | (high_side & (ranges.gap >= GAP_THAT_MATTERS))
        alone = np.full(matters.shape, np.inf)  # the p-values, were each label the only one
        alone[matters] = ranges[matters].p_value() / _shares_of_risk(ranges, whole)[matters]
        p_values = alone * (tests or max(1, np.count_nonzero(sides.count.sum(1))))
        faults = p_values <= RISK

        looks_off = high_side & (ranges.gap >= _GAP_IN_DOUBT) & (ranges.miscounted >= 1)
        doubts = (looks_off | (whole & gross) | (alone <= RISK)) & ~faults.any((1, 2), keepdims=True)

        # By chance some part always looks worse than its whole, so it must be twice as bad to stand for it.
        # In float32, equal faults tie, and the one at the higher scores wins.
        merit = np.where(faults | doubts, size * (1 + whole), whole - 2).astype(np.float32)
        worst = merit.argmax(-1)
        size = np.take_along_axis(size, worst[..., None], -1)[..., 0]
        at_fault, in_doubt = (np.asarray(found.any(-1)) for found in (faults, doubts))
        return cls(sides, ranges.pick(worst), at_fault, in_doubt, size, float(p_values.min()))

    @cached_property
    def high(self) -> Ranges:
        return self.sides[:, HIGH]

    @cached_property
    def low(self) -> Ranges:
        return self.sides[:, LOW]

    @cached_property
    def names(self) -> list[str]:
        over = np.where(self._high_names_it, self._too_high[:, HIGH], self._too_high[:, LOW])
        flagged = self.at_fault.any(1)
        return np.select(
            [flagged & over, flagged, ~self._enough_positives, self.in_doubt.any(1)],
            [OVERCONFIDENT, UNDERCONFIDENT, TOO_FEW, POSSIBLE_FAULT],
            NO_FAULT,
        ).tolist()

    @property
    def faults(self) -> list[str | None]:
        """Where each flagged label is at fault: "high" (0.5 and above), "low" or "both"."""
        return np.array([None, "high", "low", "both"])[self.at_fault @ [2, 1]].tolist()

    @cached_property
    def worst_first(self) -> Indices:
        """Flagged labels, those in doubt, those with no fault, and those with few positives; each by size."""
        flagged, enough = np.asarray(self.at_fault.any(1)), self._enough_positives
        kind = np.select([flagged, enough & self.in_doubt.any(1), enough], [0, 1, 2], 3)
        size = np.where(flagged[:, None] & ~self.at_fault, 0, self.size).sum(1)
        return np.lexsort((-size, kind))

    def evidence(self) -> list[list[Evidence]]:
        """For each label, the ranges that its verdict rests on. The one that names a fault comes first."""
        worst, shown = self.worst, self.at_fault | self.in_doubt
        shown[:, HIGH] |= self._high_names_it
        figures = np.stack([worst.lowest, worst.highest, worst.count, worst.claimed, worst.observed], -1)
        found: list[list[Evidence]] = [[] for _ in shown]
        for label in np.flatnonzero(shown.any(1)):
            low_first = self.at_fault[label, LOW] and not self._high_names_it[label]
            for side in (LOW, HIGH) if low_first else (HIGH, LOW):
                if shown[label, side]:
                    lowest, highest, n, claimed, observed = figures[label, side].tolist()
                    found[label].append(
                        Evidence(
                            lowest=lowest,
                            highest=highest,
                            entries=round(n),
                            claimed=claimed,
                            observed=observed,
                        )
                    )
        return found

    @property
    def _too_high(self) -> Mask:
        return self.worst.expected > self.worst.positives

    @property
    def _enough_positives(self) -> Mask:
        return self.sides.positives.sum(1) >= FEWEST_POSITIVES

    @cached_property
    def _high_names_it(self) -> Mask:
        """Scores that are too extreme are too low below 0.5, so the high side names a fault if it can.

        It cannot where its gap may be chance, or is dwarfed by the fault of the low side. A rare label has
        few high scores, so the labels that err as it does below 0.5 may vouch for its gap.
        """
        high, (low_size, high_size) = self.high, self.size.T
        too_high, low_too_high = high.expected > high.positives, self._too_high[:, LOW]
        vouched = _is_off(high) & (_DWARFED * high_size >= low_size)
        for alike in filter(np.any, (low_too_high, ~low_too_high)):
            pooled = high[alike].pooled()
            if _is_off(pooled):
                holds_its_own = _DWARFED * high_size[alike].mean() >= low_size
                vouched |= alike & _agrees(high, pooled) & holds_its_own
        by_itself = self.at_fault[:, HIGH] & (~self.at_fault[:, LOW] | (_DWARFED * high_size >= low_size))
        return by_itself | (self.at_fault[:, LOW] & vouched & (too_high != low_too_high))


def _is_off(high: Ranges) -> Mask:
    return (high.gap >= GAP_THAT_MATTERS) & (high.p_value() <= _RISK_OF_NAMING)


def _agrees(high: Ranges, pooled: Ranges) -> Mask:
    """Each label's gap points the same way as the pooled one, and is not clearly smaller."""
    same_way = (high.expected - high.positives) * (pooled.expected - pooled.positives) > 0
    error = np.sqrt(ratio(pooled.observed * (1 - pooled.observed) * high.design_effect, high.count))
    return same_way & (high.gap >= pooled.gap - 2 * error)


def _sizes(ranges: Ranges, sides: Ranges) -> tuple[Floats, Mask]:
    """The size of each range's fault, and whether it is gross.

    The size is the gap times the share of the label's positives that it miscounts. So a gap between tiny
    rates is small, and a rare label can be as bad as a common one.
    """
    positives = np.maximum(sides.positives.sum(1), sides.expected.sum(1))
    gap, miscounted = ranges.gap, ranges.miscounted
    share = miscounted / np.maximum(positives, FEWEST_POSITIVES)[:, None, None]
    fewer = np.minimum(ranges.expected, ranges.positives)
    many_times = (fewer + miscounted >= _FACTOR_THAT_MATTERS * fewer) & (share >= _SHARE_THAT_MATTERS)
    size = gap * share
    gross = (gap >= _GAP_OF_ANY_RANGE) | (size >= _SIZE_THAT_MATTERS) | many_times
    return size, gross & (miscounted >= _FEWEST_MISCOUNTED)


def _shares_of_risk(ranges: Ranges, whole: Mask) -> Floats:
    parts = np.count_nonzero((ranges.count > 0) & ~whole, axis=(1, 2), keepdims=True)
    return np.where(whole, _SHARE_OF_SIDES, ratio(_SHARE_OF_PARTS, parts, 0))
