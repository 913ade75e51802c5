"""The scales that scores move between: probabilities, their logarithms, and logits."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mlcc.data.array_types import Floats
from mlcc.data.checks import LARGEST_LOGIT
from mlcc.metrics.arithmetic import EPSILON

Rows = NDArray[np.integer]  # any array of indices: of rows, labels, folds or entries
Array = Any  # of numpy, or of another library such as torch
Formula = Callable[[Array, Array, Array], Array]  # from p, ln p and ln(1 − p) to calibrated logits

_ENTRIES_PER_BLOCK = 1 << 16  # temporaries of this size stay in the processor's cache


def constant(xp: ModuleType, values: ArrayLike) -> Array:
    """The values as a float64 array of the library `xp`."""
    return xp.asarray(np.array(values, np.float64))


def blocks(count: int, entries_each: int) -> list[slice]:
    """Slices of range(count) to work through in turn, so that temporaries do not grow with the data."""
    step = max(1, _ENTRIES_PER_BLOCK // max(1, entries_each))
    return [slice(start, start + step) for start in range(0, count, step)]


def log_probabilities(scores: Floats, logits: bool) -> tuple[Floats, Floats]:
    """ln p and ln(1 − p), in float64."""
    scores = np.asarray(scores, dtype=np.float64)
    if logits:
        z = scores.clip(-LARGEST_LOGIT, LARGEST_LOGIT)
        tail = np.log1p(np.exp(-np.abs(z)))
        return np.minimum(z, 0) - tail, np.minimum(-z, 0) - tail
    p = scores.clip(EPSILON, 1 - EPSILON)
    return np.log(p), np.log1p(-p)


def to_logits(scores: Floats, logits: bool) -> Floats:
    scores = np.asarray(scores, dtype=np.float64)
    if logits:
        return scores.clip(-LARGEST_LOGIT, LARGEST_LOGIT)
    p = scores.clip(EPSILON, 1 - EPSILON)
    return np.log(p / (1 - p))


def to_probabilities(scores: Floats, logits: bool) -> Floats:
    scores = np.asarray(scores, dtype=np.float64)
    p = 1 / (1 + np.exp(-np.maximum(scores, -700))) if logits else scores
    return p.clip(EPSILON, 1 - EPSILON)


def logit_moments(scores: Floats, logits: bool) -> Floats:
    """The mean and the standard deviation of each label's logits, held to ±10, as 2 × C."""
    z = to_logits(scores, logits).clip(-10, 10)
    return np.array([z.mean(axis=0), z.std(axis=0)])
