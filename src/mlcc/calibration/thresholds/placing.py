"""Where exactly a threshold goes, among the numbers that would divide the rows alike.

It is a short decimal, so that it can be printed in full. It keeps clear of tied scores, since a tie that is
rounded to float32 or float16 would cross a threshold that touched it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.scales import Rows
from mlcc.data.array_types import Floats

# A threshold at the lower end is one that every score reaches, and at the upper end one that none does.
PROBABILITY_RANGE = (0.0, 2.0)
LOGIT_RANGE = (-1e30, 1e30)
_RELATIVE_TOLERANCE = 1e-6  # a score this close to a threshold touches it; that is about ten steps of float32
_FLOAT16_TOLERANCES = 2000  # so many tolerances are twice the error of rounding a score to float16


def threshold_range(logits: bool) -> tuple[float, float]:
    return LOGIT_RANGE if logits else PROBABILITY_RANGE


def between(no: float, yes: float) -> float:
    """A threshold about halfway from a score that gets a no to a higher one that gets a yes."""
    middle, leeway = no / 2 + yes / 2, yes / 20 - no / 20
    return _shortest_decimal(middle - leeway, middle + leeway) if middle - leeway > no else float(yes)


def place_threshold(exact: float, scores: Floats, logits: bool, groups: Rows | None = None) -> float:
    """A short threshold that divides these scores as `exact` does.

    It stays within the tolerance of `exact`, unless tied scores touch it. It then moves halfway to the next
    score. `groups` has a value for each score: equal scores within one group are no tie, since they do not
    show that new rows will have that score.
    """
    lowest, highest = threshold_range(logits)
    if not lowest < exact < highest:
        return float(exact)
    where = np.nonzero(_touching(scores, np.array([exact]), logits))
    near = scores[where].tolist()
    owners = range(len(near)) if groups is None else groups[where]
    touches_tie = len(set(zip(near, owners, strict=True))) > len(set(near))
    if not touches_tie:
        halfway_down = (score / 2 + exact / 2 for score in near if score < exact)
        return _shortest_decimal(max([exact - float(_tolerance(exact, logits)) / 5, *halfway_down]), exact)
    scores = scores.astype(np.float64)
    no, yes = scores[scores < exact], scores[scores >= exact]
    floor, ceiling = (exact - 1, exact + 1) if logits else (0, 1)
    return between(no.max() if len(no) else floor, yes.min() if len(yes) else ceiling)


def place_thresholds(exact: Floats, scores: Floats | None, logits: bool) -> Floats:
    """Place a threshold for each label, for thresholds that stand for calibrated probabilities.

    These must stay close to `exact`, so two extra scores limit how far each can move. One pass over all
    scores finds the few columns that need a closer look.
    """
    scores = np.empty((0, len(exact))) if scores is None else scores
    limits = exact + np.outer([-_FLOAT16_TOLERANCES, _FLOAT16_TOLERANCES], _tolerance(exact, logits))
    limits = limits if logits else limits.clip(0, 1)
    touched = np.asarray(_touching(scores, exact, logits).any(axis=0))
    columns = (
        np.append(scores[:, label], limits[:, label]) if touches else np.empty(0)
        for label, touches in enumerate(touched)
    )
    return np.array(
        [place_threshold(value, column, logits) for value, column in zip(exact, columns, strict=True)]
    )


def _tolerance(exact: float | Floats, logits: bool) -> Floats:
    """How close a score must be to touch `exact`.

    Near a probability of 1, it shrinks with the distance to 1.
    """
    size = np.maximum(1, np.abs(exact)) if logits else np.minimum(exact, 1000 * np.abs(1 - exact))
    return _RELATIVE_TOLERANCE * size


def _touching(scores: Floats, exact: Floats, logits: bool) -> NDArray[np.bool_]:
    tolerance = _tolerance(exact, logits)
    return (scores >= exact - tolerance) & (scores <= exact + tolerance)


def _shortest_decimal(low: float, high: float) -> float:
    """The shortest decimal from `low` to `high`, preferring one that float32 does not round down.

    A score equal to such a threshold is a yes in both float32 and float64.
    """
    low, high = float(low), float(high)
    if high - low <= 4 * math.ulp(high):
        return high
    coarsest = -math.ceil(math.log10(high - low))
    decimals = [
        decimal + 0.0  # not -0.0
        for places in range(coarsest, coarsest + 4)
        for step in (0, -1, 1)
        if low <= (decimal := round(low / 2 + high / 2 + step * 10.0**-places, places)) <= high
    ]
    with np.errstate(over="ignore"):
        return min(decimals, key=lambda decimal: float(np.float32(decimal)) < decimal, default=high)
