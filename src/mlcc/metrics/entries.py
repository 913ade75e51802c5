"""The checked arrays that every metric reads, a label or a block of rows at a time.

No step holds a float64 copy of the whole matrix, which keeps memory near the size of the input.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

CLIP = 1e-15
_LABELS_PER_BLOCK = 16  # one cache line of float32, so that transposing reads each line once
_ENTRIES_PER_BLOCK = 1 << 17


@dataclass(frozen=True, eq=False)
class Entries:
    y: NDArray  # N × C of 0, 1 and NaN for unknown
    scores: NDArray  # N × C
    logits: bool

    def columns(self) -> Iterator[tuple[NDArray, NDArray]]:
        """Each label's true values and scores, contiguous."""
        for start in range(0, self.y.shape[1], _LABELS_PER_BLOCK):
            block = slice(start, start + _LABELS_PER_BLOCK)
            yield from zip(_transposed(self.y[:, block]), _transposed(self.scores[:, block]), strict=True)

    def row_blocks(self) -> Iterator[slice]:
        n_rows, n_labels = self.y.shape
        step = max(1, _ENTRIES_PER_BLOCK // n_labels)
        return (slice(start, start + step) for start in range(0, n_rows, step))

    def probability(self, scores: NDArray) -> Floats:
        scores = np.asarray(scores, dtype=np.float64)
        if not self.logits:
            return scores
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-scores))

    def says_yes(self, scores: NDArray) -> NDArray[np.bool_]:
        return scores >= (0 if self.logits else 0.5)

    def log_loss(self, scores: NDArray, positive: bool | NDArray[np.bool_]) -> Floats:
        scores = np.asarray(scores, dtype=np.float64)
        if self.logits:
            against = np.where(positive, -scores, scores)
            return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
        p = np.clip(scores, CLIP, 1 - CLIP)
        return -np.log(np.where(positive, p, 1 - p))


def _transposed(block: NDArray) -> NDArray:
    """Copied in tiles that fit the cache, and as float32 at least, which numpy sorts far faster."""
    out = np.empty(block.shape[::-1], dtype=np.promote_types(block.dtype, np.float32))
    for start in range(0, len(block), 1024):
        out[:, start : start + 1024] = block[start : start + 1024].T
    return out


def ratio(top: NDArray | float, bottom: NDArray | float, empty: float = np.nan) -> Floats:
    """top / bottom, and `empty` where there is nothing to divide by."""
    top, bottom = np.broadcast_arrays(top, bottom)
    return np.divide(top, bottom, out=np.full(top.shape, empty, np.float64), where=bottom != 0)


def defined_mean(values: Floats) -> Floats:
    """The mean over labels (the first axis), leaving out those where the value is NaN."""
    return ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))
