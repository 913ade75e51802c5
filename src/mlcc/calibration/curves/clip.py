"""Scores of exactly 0 or 1, which mean "beyond what this file resolves".

Their logits are infinite. Left far out, they are outliers that flatten a curve for all other scores.
"""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np

from mlcc.calibration.scales import EPSILON, Array, constant
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels

WIDEST = 0.25  # the two ends then meet at 0.5, as they do for scores that are all 0 or 1
_FAR = 100  # equal scores this many times nearer to an end than any other were clipped there by someone


class Clip(NamedTuple):
    """A score of 0 is read as `low`, and one of 1 as 1 − `high`.

    Scores within twice those distances are drawn in too, and not cut off, so that their order is kept.
    """

    low: float
    high: float

    def formula(self, xp: ModuleType) -> Callable[[Array], Array]:
        low, high, half = (constant(xp, [value]) for value in (self.low, 0.5 - self.high, 0.5))
        return lambda p: xp.minimum(xp.maximum(p, low + half * p), high + half * p)


def halfway_clip(scored: ScoredLabels) -> Clip | None:
    """Each end halfway to the nearest other score. None for logits, and where no score is at an end."""
    if scored.logits:
        return None
    scores = scored.scores[scored.truth != UNKNOWN]
    if not scores.size:
        return None
    (at_zero, low), (at_one, high) = _end(scores), _end(1 - scores)
    if not (at_zero or at_one):
        return None
    # New scores may reach an end that these do not. The file resolves it about as finely as the other.
    return Clip(low if at_zero else min(low, high), high if at_one else min(low, high))


def _end(distances: np.ndarray) -> tuple[bool, float]:
    """Whether scores lie at this end, and half the distance from it to the nearest that does not."""
    least = distances.min()
    outermost = distances == least
    following = distances.min(where=~outermost, initial=1)
    reached = least == 0 or (least * _FAR < following and np.count_nonzero(outermost) > 1)
    return bool(reached), float(np.clip(float(following if reached else least) / 2, EPSILON, WIDEST))
