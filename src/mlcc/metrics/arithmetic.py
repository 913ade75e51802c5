"""Sums, quotients and conversions that the metrics share."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_CLIP = 1e-15


def log_losses(scores: NDArray, *, logits: bool, positive: bool) -> Floats:
    """The log loss of each score, were its entry `positive` or not."""
    if logits:
        against = np.multiply(scores, -1 if positive else 1, dtype=np.float64)
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    p = np.clip(scores, _CLIP, 1 - _CLIP, dtype=np.float64)
    return -np.log(p if positive else 1 - p)


def summed_log_loss(scores: NDArray, weights: Floats | None, *, logits: bool, positive: bool) -> float:
    if logits or weights is not None:
        losses = log_losses(scores, logits=logits, positive=positive)
        return losses.sum() if weights is None else float(losses @ weights)
    # Logarithms are slow, so one serves a product of 16 probabilities, which is at least 1e-240.
    p = scores.astype(np.float64, copy=False).clip(_CLIP, 1 - _CLIP)
    given = p if positive else np.subtract(1, p, out=p)
    whole = len(given) - len(given) % 16
    return -np.log(np.concatenate([given[:whole].reshape(16, -1).prod(0), given[whole:]])).sum()


def ratio(top: NDArray | float, bottom: NDArray | float, empty: float = np.nan) -> Floats:
    """top / bottom, and `empty` where there is nothing to divide by."""
    if isinstance(top, float) and isinstance(bottom, float):  # once for each label, so worth a short cut
        return np.asarray(top / bottom if bottom else empty)
    if isinstance(bottom, np.ndarray | np.generic) and bottom.all():
        return np.asarray(np.divide(top, bottom, dtype=np.float64))
    out = np.full(np.broadcast(top, bottom).shape, empty, np.float64)
    return np.divide(top, bottom, out=out, where=bottom != 0)


def defined_mean(values: Floats) -> Floats:
    """The mean over labels (the first axis), leaving out those where the value is NaN."""
    if len(values) and not np.isnan(total := values.sum(0)).any():
        return np.asarray(total / len(values), np.float64)
    defined = ~np.isnan(values)
    return ratio(np.where(defined, values, 0).sum(0), defined.sum(0))


def rounded(counts: NDArray) -> Indices:
    """Weighted counts, as the whole numbers that results show."""
    return np.rint(counts).astype(np.intp)


def as_json(value: Any) -> Any:
    """As strict JSON holds it: text keys, lists, and None for NaN."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    return list(map(as_json, value)) if isinstance(value, (list, tuple)) else value
