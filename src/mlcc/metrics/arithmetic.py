"""Sums, quotients and conversions that the metrics share."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices

EPSILON = 1e-15  # probabilities are clipped this far from 0 and 1, so that their logarithms are finite


def log_losses(scores: NDArray, *, logits: bool, positive: bool) -> Floats:
    """The log loss of each score if its entry is a positive, or with `positive=False` a negative."""
    if logits:
        against = np.multiply(scores, -1 if positive else 1, dtype=np.float64)
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    p = np.clip(scores, EPSILON, 1 - EPSILON, dtype=np.float64)
    return -np.log(p if positive else 1 - p)


def summed_log_loss(scores: NDArray, weights: Floats | None, *, logits: bool, positive: bool) -> float:
    if logits or weights is not None:
        losses = log_losses(scores, logits=logits, positive=positive)
        return losses.sum() if weights is None else float(losses @ weights)
    # Logarithms are slow, so we take one of each product of 16 probabilities. That cannot underflow.
    p = scores.astype(np.float64, copy=False).clip(EPSILON, 1 - EPSILON)
    given = p if positive else np.subtract(1, p, out=p)
    whole = len(given) - len(given) % 16
    return -np.log(np.concatenate([given[:whole].reshape(16, -1).prod(0), given[whole:]])).sum()


def ratio(numerator: NDArray | float, denominator: NDArray | float, empty: float = np.nan) -> Floats:
    """Divide elementwise, with the value `empty` wherever the denominator is 0."""
    if isinstance(numerator, float) and isinstance(denominator, float):  # a fast path for loops over labels
        return np.asarray(numerator / denominator if denominator else empty)
    if isinstance(denominator, np.ndarray | np.generic) and denominator.all():
        return np.asarray(np.divide(numerator, denominator, dtype=np.float64))
    out = np.full(np.broadcast(numerator, denominator).shape, empty, np.float64)
    return np.divide(numerator, denominator, out=out, where=denominator != 0)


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
    """Convert a nested value to strict JSON: keys become text, tuples lists, and NaN or infinity None."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    return list(map(as_json, value)) if isinstance(value, (list, tuple)) else value
