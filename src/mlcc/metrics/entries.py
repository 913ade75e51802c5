"""The checked arrays that every metric reads, a label or a block of rows at a time.

No step holds a float64 copy of the whole matrix, which keeps memory near the size of the input.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

UNKNOWN = -1
CLIP = 1e-15
_LABELS_PER_BLOCK = 16  # one cache line of float32, so that transposing reads each line once
_ENTRIES_PER_BLOCK = 1 << 17


@dataclass(frozen=True, eq=False)
class Entries:
    y: NDArray[np.int8]  # N × C of 0, 1 and UNKNOWN
    scores: NDArray  # N × C, float32 at least: numpy sorts float16 slowly
    logits: bool

    @classmethod
    def of(cls, y: NDArray, scores: NDArray, logits: bool) -> Self:
        """`y` has NaN where it is unknown."""
        codes = np.empty(y.shape, np.int8)
        np.fmax(y, np.int8(UNKNOWN), out=codes, casting="unsafe")
        return cls(codes, scores.astype(np.promote_types(scores.dtype, np.float32), copy=False), logits)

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

    def log_loss(self, scores: NDArray, positive: bool) -> Floats:
        if self.logits:
            against = np.multiply(scores, -1 if positive else 1, dtype=np.float64)
            return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
        p = np.clip(scores, CLIP, 1 - CLIP, dtype=np.float64)
        return -np.log(p if positive else 1 - p)

    def summed_log_loss(self, scores: NDArray, positive: bool) -> float:
        if self.logits:
            return self.log_loss(scores, positive).sum()
        q = np.clip(scores, CLIP, 1 - CLIP, dtype=np.float64)
        if not positive:
            np.subtract(1, q, out=q)
        # One logarithm for 16 entries, whose product is at least CLIP¹⁶ and so cannot underflow.
        whole = len(q) - len(q) % 16
        return -np.log(q[:whole].reshape(16, -1).prod(0)).sum() - np.log(q[whole:]).sum()


def _transposed(block: NDArray) -> NDArray:
    """Copied in tiles that fit the cache."""
    out = np.empty(block.shape[::-1], block.dtype)
    for start in range(0, len(block), 1024):
        out[:, start : start + 1024] = block[start : start + 1024].T
    return out


def ratio(top: NDArray | float, bottom: NDArray | float, empty: float = np.nan) -> Floats:
    """top / bottom, and `empty` where there is nothing to divide by."""
    out = np.full(np.broadcast(top, bottom).shape, empty, np.float64)
    return np.divide(top, bottom, out=out, where=bottom != 0)


def defined_mean(values: Floats) -> Floats:
    """The mean over labels (the first axis), leaving out those where the value is NaN."""
    return ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))
