"""The rows that a calibrator learns from, and the scales that their scores move between."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.splits import folds

Floats = NDArray[np.floating]
Rows = NDArray[np.integer]

EPSILON = 1e-15  # probabilities, in and out, stay this far from 0 and 1
LARGEST_LOGIT = 1e4  # beyond it lie masking values such as -1e9, which would swamp a fit
FOLDS = 5
_ENTRIES_PER_BLOCK = 1 << 16  # temporaries of this size stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Sample:
    scores: Floats  # N × C
    y: Floats  # N × C, NaN where unknown
    logits: bool
    groups: Rows | None = None  # a number for each row; rows that share one are not independent

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def n_labels(self) -> int:
        return self.scores.shape[1]

    @property
    def n_independent(self) -> int:
        return len(self) if self.groups is None else len(np.unique(self.groups))

    def take(self, rows: Rows) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, scores=self.scores[rows], y=self.y[rows], groups=groups)

    def hiding(self, rows: Rows) -> Self:
        """With these rows' true labels unknown, which holds them out with no copy of the scores."""
        y = self.y.astype(np.float16)
        y[rows] = np.nan
        return replace(self, y=y)

    def label(self, index: int) -> tuple[Floats, Floats, slice | NDArray[np.bool_]]:
        """One label's known entries in float64: their scores, their true values, and which rows they are."""
        y = self.y[:, index].astype(np.float64)
        unknown = np.isnan(y)
        rows = ~unknown if unknown.any() else slice(None)
        return self.scores[rows, index].astype(np.float64), y[rows], rows

    def counts(self) -> tuple[Rows, Rows]:
        """The negatives and the positives of each label."""
        return np.count_nonzero(self.y == 0, axis=0), np.count_nonzero(self.y == 1, axis=0)

    def folds(self) -> Rows:
        """A fold number for each row: five folds, or one for each row or group where there are fewer."""
        k = min(FOLDS, self.n_independent)
        return folds(len(self), k, groups=self.groups) if k > 1 else np.zeros(len(self), dtype=np.intp)


def blocks(count: int, entries_each: int) -> list[slice]:
    """Slices of range(count) to work through in turn, so that temporaries do not grow with the data."""
    step = max(1, _ENTRIES_PER_BLOCK // max(1, entries_each))
    return [slice(start, start + step) for start in range(0, count, step)]


def log_probabilities(scores: Floats, logits: bool) -> tuple[Floats, Floats]:
    """ln p and ln(1 − p), in float64."""
    scores = np.asarray(scores, dtype=np.float64)
    if logits:
        z = np.clip(scores, -LARGEST_LOGIT, LARGEST_LOGIT)
        tail = np.log1p(np.exp(-np.abs(z)))
        return np.minimum(z, 0) - tail, np.minimum(-z, 0) - tail
    p = np.clip(scores, EPSILON, 1 - EPSILON)
    return np.log(p), np.log1p(-p)


def to_logits(scores: Floats, logits: bool) -> Floats:
    scores = np.asarray(scores, dtype=np.float64)
    if logits:
        return np.clip(scores, -LARGEST_LOGIT, LARGEST_LOGIT)
    p = np.clip(scores, EPSILON, 1 - EPSILON)
    return np.log(p / (1 - p))


def to_probabilities(scores: Floats, logits: bool) -> Floats:
    scores = np.asarray(scores, dtype=np.float64)
    p = 1 / (1 + np.exp(-np.maximum(scores, -700))) if logits else scores
    return np.clip(p, EPSILON, 1 - EPSILON)
