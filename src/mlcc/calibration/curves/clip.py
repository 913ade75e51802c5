"""How a curve reads scores of exactly 0 or 1, which only mean that the file's precision ran out.

Their logits are infinite. Clipped at a tiny epsilon, they would be outliers that flatten the whole curve.
"""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np

from mlcc.calibration.scales import Array, constant
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.arithmetic import EPSILON

MAX_CLIP = 0.25  # the two ends then meet at 0.5, as they do for scores that are all 0 or 1
# A tie that is this many times nearer to 0 or 1 than any other score comes from an earlier clipping.
_MIN_DISTANCE_RATIO = 100


class Clip(NamedTuple):
    """A score of 0 is read as `low`, and a score of 1 as 1 − `high`.

    Scores within twice those distances of an end are compressed instead of cut off, which keeps their order.
    """

    low: float
    high: float

    def formula(self, xp: ModuleType) -> Callable[[Array], Array]:
        low, high, half = (constant(xp, [value]) for value in (self.low, 0.5 - self.high, 0.5))
        return lambda p: xp.minimum(xp.maximum(p, low + half * p), high + half * p)


def halfway_clip(scored: ScoredLabels) -> Clip | None:
    """Clip each end halfway to the nearest other score. None for logits, or if no score is at an end."""
    if scored.logits:
        return None
    scores = scored.scores[scored.truth != UNKNOWN]
    if not scores.size:
        return None
    (at_zero, low), (at_one, high) = _clip_at_end(scores), _clip_at_end(1 - scores)
    if not (at_zero or at_one):
        return None
    # New scores may reach an end that these do not. The file resolves it about as finely as the other.
    return Clip(low if at_zero else min(low, high), high if at_one else min(low, high))


def _clip_at_end(distances: np.ndarray) -> tuple[bool, float]:
    """Whether scores lie at this end, and half the distance from it to the nearest that does not."""
    smallest = distances.min()
    outermost = distances == smallest
    second_smallest = distances.min(where=~outermost, initial=1)
    was_clipped = smallest * _MIN_DISTANCE_RATIO < second_smallest and np.count_nonzero(outermost) > 1
    reached = bool(smallest == 0 or was_clipped)
    nearest = float(second_smallest if reached else smallest)
    return reached, float(np.clip(nearest / 2, EPSILON, MAX_CLIP))
