"""A verdict for each label: is it miscalibrated by more than chance, and by enough to matter?

Every range of a label's scores gets a binomial test, with a weighted Bonferroni correction. A range is at
fault where its test is significant and its error is large. See docs/method/verdicts.md.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypedDict

import numpy as np

from mlcc.data.array_types import Floats, Indices, Mask
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.ranges import HIGH, LOW, Ranges

OVERCONFIDENT = "overconfident"
UNDERCONFIDENT = "underconfident"
POSSIBLE_FAULT = "possible fault"  # some scores look far off, but chance could explain it
NO_FAULT = "no fault found"
TOO_FEW = "too few positives to tell"

RISK = 0.05  # the family-wise error rate: the chance of any flag on calibrated scores
MIN_POSITIVES = 20

# A gap is the distance between the claimed and the observed rate. Over all scores from 0.5 up, these gaps
# are enough for a fault, and for a possible fault.
MIN_RELEVANT_GAP = 0.05
SUSPECT_GAP = 0.1

# An error is gross, and matters in any range, if it has this gap, or this size, or if the claimed and the
# observed positives differ both by this factor and by this share of the label's positives.
_GROSS_GAP = 0.25
_GROSS_SIZE = 0.02  # such as a gap of 10 points that miscounts a fifth of the positives
GROSS_FACTOR, GROSS_SHARE = 2.0, 0.2
_MIN_MISCOUNTED = 5  # fewer can be a slip in the true labels, or a score rounded to 0 or 1

# A label's risk is shared between its whole low side, its whole high side, and all other ranges together.
_RISK_SHARE_OF_SIDES, _RISK_SHARE_OF_PARTS = np.array([[0.05], [0.8]]), 0.15

# The high side decides between "overconfident" and "underconfident" if its gap is significant at this
# level, and the low side's fault is at most this many times as large.
_DIRECTION_LEVEL, _MAX_LOW_TO_HIGH_RATIO = 0.01, 20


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
        """Test every range. `tests` is the number of labels to correct for, by default those in `ranges`."""
        widest = ranges.count.argmax(-1)
        sides = ranges.pick(widest)
        is_whole_side = np.arange(ranges.count.shape[-1]) == widest[..., None]
        is_whole_high_side = is_whole_side & (np.arange(2) == HIGH)[:, None]

        size, gross = _sizes(ranges, sides)
        matters = gross | (is_whole_high_side & (ranges.gap >= MIN_RELEVANT_GAP))
        label_p_values = np.full(matters.shape, np.inf)  # corrected for ranges, not yet for labels
        label_p_values[matters] = ranges[matters].p_value() / _shares_of_risk(ranges, is_whole_side)[matters]
        p_values = label_p_values * (tests or max(1, np.count_nonzero(sides.count.sum(1))))
        faults = p_values <= RISK

        looks_off = is_whole_high_side & (ranges.gap >= SUSPECT_GAP) & (ranges.miscounted >= 1)
        suspects = looks_off | (is_whole_side & gross) | (label_p_values <= RISK)
        doubts = suspects & ~faults.any((1, 2), keepdims=True)

        # By chance some part of a side always looks worse than all of it, so a whole side's size is doubled.
        # Ranges with no fault come last, and among them the whole side is the first choice.
        priority = np.where(
            faults | doubts, size * np.where(is_whole_side, 2, 1), np.where(is_whole_side, -1, -2)
        )
        # In float32, equal faults tie, and the one at the higher scores wins.
        worst = priority.astype(np.float32).argmax(-1)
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
        over = np.where(self._high_side_decides, self._too_high[:, HIGH], self._too_high[:, LOW])
        flagged = self.at_fault.any(1)
        return np.select(
            [flagged & over, flagged, ~self._enough_positives, self.in_doubt.any(1)],
            [OVERCONFIDENT, UNDERCONFIDENT, TOO_FEW, POSSIBLE_FAULT],
            NO_FAULT,
        ).tolist()

    @property
    def faults(self) -> list[str | None]:
        """Where each flagged label is at fault: "high" (0.5 and above), "low" or "both"."""
        names = {(False, False): None, (False, True): "high", (True, False): "low", (True, True): "both"}
        return [names[low, high] for low, high in self.at_fault.tolist()]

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
        shown[:, HIGH] |= self._high_side_decides
        figures = np.stack([worst.lowest, worst.highest, worst.count, worst.claimed, worst.observed], -1)
        found: list[list[Evidence]] = [[] for _ in shown]
        for label in np.flatnonzero(shown.any(1)):
            low_first = self.at_fault[label, LOW] and not self._high_side_decides[label]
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
        return self.sides.positives.sum(1) >= MIN_POSITIVES

    @cached_property
    def _high_side_decides(self) -> Mask:
        """For each label, whether the side from 0.5 up decides between overconfident and underconfident.

        Overconfident scores are too high above 0.5 and too low below it, so the high side decides where it
        can. It cannot where its gap may be chance, or where the low side's fault is far larger. A rare label
        has few high scores, so its gap also counts as real if it agrees with the pooled gap of the labels
        that err in the same direction below 0.5.
        """
        high, (low_size, high_size) = self.high, self.size.T
        too_high, low_too_high = high.expected > high.positives, self._too_high[:, LOW]
        is_comparable = _MAX_LOW_TO_HIGH_RATIO * high_size >= low_size
        gap_is_real = _has_significant_gap(high) & is_comparable
        for alike in filter(np.any, (low_too_high, ~low_too_high)):
            pooled = high[alike].pooled()
            if _has_significant_gap(pooled):
                is_large_enough = _MAX_LOW_TO_HIGH_RATIO * high_size[alike].mean() >= low_size
                gap_is_real |= alike & _agrees(high, pooled) & is_large_enough
        by_itself = self.at_fault[:, HIGH] & (~self.at_fault[:, LOW] | is_comparable)
        return by_itself | (self.at_fault[:, LOW] & gap_is_real & (too_high != low_too_high))


def _has_significant_gap(high: Ranges) -> Mask:
    return (high.gap >= MIN_RELEVANT_GAP) & (high.p_value() <= _DIRECTION_LEVEL)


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
    share = miscounted / np.maximum(positives, MIN_POSITIVES)[:, None, None]
    fewer = np.minimum(ranges.expected, ranges.positives)
    many_times = (fewer + miscounted >= GROSS_FACTOR * fewer) & (share >= GROSS_SHARE)
    size = gap * share
    gross = (gap >= _GROSS_GAP) | (size >= _GROSS_SIZE) | many_times
    return size, gross & (miscounted >= _MIN_MISCOUNTED)


def _shares_of_risk(ranges: Ranges, whole: Mask) -> Floats:
    parts = np.count_nonzero((ranges.count > 0) & ~whole, axis=(1, 2), keepdims=True)
    return np.where(whole, _RISK_SHARE_OF_SIDES, ratio(_RISK_SHARE_OF_PARTS, parts, 0))
