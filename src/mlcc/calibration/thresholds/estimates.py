"""The fallback `estimate`: the threshold that meets a goal on the rows at hand, with nothing promised."""

from typing import NamedTuple

import numpy as np

from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.placing import between, threshold_range
from mlcc.calibration.thresholds.rules import Confusion
from mlcc.data.array_types import Floats

_ROUNDING = 1e-9


class Tally(NamedTuple):
    """One label's scores, in any order, with the number of positives and of negatives at each."""

    label: int
    scores: Floats
    positives: Floats
    negatives: Floats
    unlisted: float = 0  # the positives that have no score


def estimated_threshold(tally: Tally, goal: Goal, logits: bool) -> float:
    """The threshold that just meets the goal on these rows. NaN if its rate is undefined on them."""
    assert goal.rule.right_and_wrong is not None
    falling, place = np.unique(-tally.scores.astype(np.float64), return_inverse=True)
    scores, (always, never) = -falling, threshold_range(logits)
    # Candidate i says yes to the i highest distinct scores.
    true_positives, false_positives = (
        np.append(0, np.bincount(place, counts).cumsum()) for counts in (tally.positives, tally.negatives)
    )
    false_negatives = true_positives[-1] + tally.unlisted - true_positives
    true_negatives = false_positives[-1] - false_positives
    counts = Confusion(true_positives, false_positives, false_negatives, true_negatives)
    right, wrong = goal.rule.right_and_wrong(counts)
    if not (right + wrong).any():
        return np.nan
    meeting = np.flatnonzero(right >= goal.target * (right + wrong) - _ROUNDING)
    if not len(meeting):  # too many positives are unlisted
        return always
    chosen = meeting[-1] if goal.rule.limits_false_alarms else meeting[0]
    if chosen == 0:
        return never
    return always if chosen == len(scores) else between(scores[chosen], scores[chosen - 1])
