"""Where exactly a threshold goes, among the numbers that would divide the rows alike.

It is a short decimal, so that it can be printed in full. It keeps clear of tied scores, since a tie that is
rounded to float32 or float16 would cross a threshold that touched it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.scales import Floats, Rows

# A threshold at the lower end is one that every score reaches, and at the upper end one that none does.
PROBABILITY_RANGE = (0.0, 2.0)
LOGIT_RANGE = (-1e30, 1e30)
_TOUCHING = 1e-6  # of a score's size: about ten steps of float32
_FLOAT16_HAIRS = 2000  # twice the room that a score needs to be rounded to float16


def threshold_range(logits: bool) -> tuple[float, float]:
    return LOGIT_RANGE if logits else PROBABILITY_RANGE


def between(no: float, yes: float) -> float:
    """A threshold about halfway from a score that gets a no to a higher one that gets a yes."""
    middle, leeway = no / 2 + yes / 2, yes / 20 - no / 20
    return _shortest_decimal(middle - leeway, middle + leeway) if middle - leeway > no else float(yes)


def placed(exact: float, scores: Floats, logits: bool, groups: Rows | None = None) -> float:
    """A threshold that divides these scores as `exact` does. Only a tie moves it by more than a hair.

    `groups` has a value for each score. Equal scores within one group are no tie: they do not show
    that new rows will have that score.
    """
    lowest, highest = threshold_range(logits)
    if not lowest < exact < highest:
        return float(exact)
    where = np.nonzero(_touching(scores, np.array([exact]), logits))
    near = scores[where].tolist()
    owners = range(len(near)) if groups is None else groups[where]
    if len(set(zip(near, owners, strict=True))) == len(set(near)):
        halfway_down = (score / 2 + exact / 2 for score in near if score < exact)
        return _shortest_decimal(max([exact - float(_hair(exact, logits)) / 5, *halfway_down]), exact)
    scores = scores.astype(np.float64)
    no, yes = scores[scores < exact], scores[scores >= exact]
    return between(
        no.max() if len(no) else (exact - 1 if logits else 0),
        yes.min() if len(yes) else (exact + 1 if logits else 1),
    )


def all_placed(exact: Floats, scores: Floats | None, logits: bool) -> Floats:
    """`placed` for each label, for thresholds that stand for calibrated probabilities and so must stay close.

    One pass over all scores finds the few columns that need a closer look.
    """
    scores = np.empty((0, len(exact))) if scores is None else scores
    limits = exact + np.outer([-_FLOAT16_HAIRS, _FLOAT16_HAIRS], _hair(exact, logits))
    limits = limits if logits else limits.clip(0, 1)
    touched = np.asarray(_touching(scores, exact, logits).any(axis=0))
    columns = (
        np.append(scores[:, label], limits[:, label]) if touches else np.empty(0)
        for label, touches in enumerate(touched)
    )
    return np.array([placed(value, column, logits) for value, column in zip(exact, columns, strict=True)])


def _hair(exact: float | Floats, logits: bool) -> Floats:
    """Probabilities near 1 differ by their distance from it, so there the hair is finer."""
    size = np.maximum(1, np.abs(exact)) if logits else np.minimum(exact, 1000 * np.abs(1 - exact))
    return _TOUCHING * size


def _touching(scores: Floats, exact: Floats, logits: bool) -> NDArray[np.bool_]:
    hair = _hair(exact, logits)
    return (scores >= exact - hair) & (scores <= exact + hair)


def _shortest_decimal(low: float, high: float) -> float:
    """One that float32 does not round down comes first: a score equal to it is then a yes in either type."""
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
