"""The guarantee of precision, by Learn then Test with fixed-sequence testing from several starts.

An *alarm* is an entry that gets a yes. A *walk* tests the candidate thresholds in order from its start
downwards, and stops at its first failure. See docs/method/guarantees.md.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from mlcc.calibration.scales import Rows
from mlcc.calibration.thresholds.guarantees import NoThreshold, fewest_draws, with_lowest_entries
from mlcc.calibration.thresholds.placing import between, threshold_range
from mlcc.data.array_types import Floats
from mlcc.data.score_set import LabelColumn

_SPACING = 3  # each start has this many times the alarms of the one before
_LOWER_TARGETS = [percent / 100 for percent in range(95, 0, -5)]


@dataclass(frozen=True, eq=False)
class Candidates:
    """The gaps between a label's distinct scores, from the top, and the evidence above each."""

    scores: Floats  # distinct and falling; candidate i lies between scores i and i + 1
    alarms: Rows  # above each candidate; a group with any alarm counts once
    true_positives: Rows  # how many of those are true
    independent: int  # the total number of rows or groups

    def passes(self, which: slice | Rows, target: float, level: float | Floats) -> np.ndarray:
        return bdtrc(self.true_positives[which] - 1, self.alarms[which], target) <= level


def precision_threshold(column: LabelColumn, target: float, confidence: float) -> float:
    """The lowest threshold at which binomial tests reject "precision is below `target`"."""
    column = column.known()
    if column.unlisted is not None:  # one entry below the listed ones makes "yes wherever listed" a candidate
        column = with_lowest_entries(column, column.rows[:1], truth=0)
    candidates = _candidates(column.scores.astype(np.float64), column.truth, column.groups)
    last = _last_pass(candidates, target, confidence)
    if last is None:
        unit = "rows" if column.scored.groups is None else "groups"
        raise NoThreshold(_explain_failure(candidates, target, confidence, unit))
    threshold = between(candidates.scores[last + 1], candidates.scores[last])
    return max(threshold, threshold_range(column.scored.logits)[0])


def _candidates(scores: Floats, y: Rows, groups: Rows | None) -> Candidates:
    order = np.argsort(-scores, kind=None if groups is None else "stable")
    scores, true = scores[order], y[order].astype(np.intp)
    new_alarms: Rows = np.ones_like(true)
    new_true: Rows = true
    if groups is not None:
        new_alarms, new_true = _one_alarm_of_each(true, groups[order])
    last = np.flatnonzero(np.diff(scores, append=-np.inf))  # the last row with each score
    gaps = last[:-1]
    return Candidates(scores[last], new_alarms.cumsum()[gaps], new_true.cumsum()[gaps], int(new_alarms.sum()))


def _one_alarm_of_each(y: Rows, groups: Rows) -> tuple[Rows, Rows]:
    """What each row, from the top, adds to the counts of alarms and true positives if a group counts once.

    Each group is represented by one of its alarms, chosen by reservoir sampling: its k-th row replaces the
    current one with probability 1 / k. So at every threshold, each of its alarms is equally likely.
    """
    rows = np.argsort(groups, kind="stable")
    k = 1 + np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows])
    takes_over = np.random.default_rng(0).random(len(rows)) * k < 1
    rows, is_first = rows[takes_over], k[takes_over] == 1
    new_alarms, new_true = np.zeros((2, len(y)), np.intp)
    new_alarms[rows] = is_first
    new_true[rows] = y[rows] - np.where(is_first, 0, np.roll(y[rows], 1))
    return new_alarms, new_true


def _planned_starts(independent: int, target: float, confidence: float) -> tuple[list[int], list[float]]:
    """The alarms at which each walk starts, and its share of the risk. They must not depend on the labels."""
    # Starts go on until their alarms would be more than half of the rows.
    span = independent / 2 / fewest_draws(target, confidence)
    n_later = math.floor(math.log(max(span, 1), _SPACING))
    # The first walk is all that a rare label has, so it gets as much risk as the others together.
    weights = [max(n_later, 1)] + [1] * n_later
    shares = [weight * ((1 - confidence) / sum(weights)) for weight in weights]
    first = fewest_draws(target, 1 - shares[0])
    return [first * _SPACING**walk for walk in range(1 + n_later)], shares


def _starts(candidates: Candidates, target: float, confidence: float) -> tuple[Rows, Floats]:
    """The candidates at which the walks start, and their shares. Starts that fall in one tie are merged."""
    sizes, shares = _planned_starts(candidates.independent, target, confidence)
    alarms = candidates.alarms
    reached = alarms.searchsorted(sizes)
    # The lowest candidate with that many groups lies just above the next group, whatever these hold.
    starts = alarms.searchsorted(alarms[reached[reached < len(alarms)]], "right") - 1
    merged: dict[int, float] = defaultdict(float)
    for start, share in zip(starts.tolist(), shares, strict=False):  # the last walks may have no start
        merged[start] += share
    return np.array(list(merged), np.intp), np.array(list(merged.values()))


def _last_pass(candidates: Candidates, target: float, confidence: float) -> int | None:
    """The lowest candidate that any walk passes, or None.

    A walk that passes the next walk's start hands its share of the risk on to that walk.
    """
    starts, shares = _starts(candidates, target, confidence)
    ends = np.append(starts + 1, len(candidates.alarms))[1:]
    last, level = None, 0.0
    for start, end, share in zip(starts.tolist(), ends.tolist(), shares, strict=True):
        level += share
        passed = _passes_in_a_row(candidates, start, end, target, level)
        if passed:
            last = start + passed - 1
        if start + passed < end:
            level = 0.0
    return last


def _passes_in_a_row(candidates: Candidates, start: int, end: int, target: float, level: float) -> int:
    """How many candidates pass before the first failure.

    They are tested in blocks, as most walks end early.
    """
    for first in range(start, end, 256):
        passes = candidates.passes(slice(first, min(first + 256, end)), target, level)
        if not passes.all():
            return first - start + int(passes.argmin())
    return end - start


def _explain_failure(candidates: Candidates, target: float, confidence: float, unit: str) -> str:
    starts, _ = _starts(candidates, target, confidence)
    if len(starts):
        best = starts[np.argmax(candidates.true_positives[starts] / candidates.alarms[starts])]
        reason = (
            f"{candidates.true_positives[best]:,} of its {candidates.alarms[best]:,} highest-scored {unit} "
            "are true, too few to show it"
        )
    else:
        needed = _planned_starts(candidates.independent, target, confidence)[0][0]
        reason = f"needs {needed:,} {unit} that score above its lowest score"
    for lower in (lower for lower in _LOWER_TARGETS if lower < target):
        starts, shares = _starts(candidates, lower, confidence)
        if candidates.passes(starts, lower, shares).any():
            return f"{reason}; a precision of {lower:g} could be promised"
    return f"{reason}; no lower precision in steps of 0.05 could be promised either"
