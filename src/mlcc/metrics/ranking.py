"""Average precision and AUROC of one label.

A step is a distinct score of a positive. The functions take counts per step, from the highest score
down, on the first axis. A second axis holds resamples, so that the bootstrap shares these formulas.
"""

import numpy as np
from numpy.typing import NDArray

from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.metrics.arithmetic import Floats, ratio
from mlcc.metrics.sorted_scores import SortedScores

_ENTRIES_AT_ONCE = 1 << 20
_TINY = 1e-30  # keeps a step that a resample left empty from dividing by zero


def step_counts(negatives: SortedScores, positives: SortedScores) -> tuple[Floats, Floats, Floats]:
    """The positives at each step, the negatives above it, and the negatives tied with it."""
    steps, at_step = positives.distinct()
    below, up_to = negatives.weight_below(steps), negatives.weight_below(steps, "right")
    return at_step[::-1].astype(float), (negatives.total - up_to)[::-1], (up_to - below)[::-1].astype(float)


def average_precisions(positives: NDArray, above: NDArray, tied: NDArray) -> tuple[Floats, Floats]:
    """Plain average precision, and Pascal VOC's, which takes the best precision at any higher recall."""
    true_positives = positives.cumsum(0)
    precision = true_positives / np.maximum(true_positives + above + tied, _TINY)
    envelope = np.maximum.accumulate(precision[::-1], axis=0)[::-1]
    total = positives.sum(0)
    return ratio(_weighted(precision, positives), total), ratio(_weighted(envelope, positives), total)


def auroc(positives: NDArray, above: NDArray, tied: NDArray, negatives: NDArray | float) -> Floats:
    return 1 - ratio(_weighted(above + tied / 2, positives), positives.sum(0) * negatives)


def aurocs_by_label(scored: SparseScoredLabels) -> Floats:
    """Among each label's listed entries, which must all be known. Many labels share each sort."""
    parts = 1 + scored.scores.nnz // _ENTRIES_AT_ONCE
    part_of_entry = (scored.label % parts).astype(np.min_scalar_type(parts))
    won, pairs = np.zeros((2, scored.n_labels))
    for part in range(parts):
        column = scored.pooled_column(np.flatnonzero(part_of_entry == part))
        # Whole numbers that sort by label, and within a label by score.
        step = max(1, len(column.scores))
        keys = scored.label[column.index] * np.int64(step) + np.unique(column.scores, return_inverse=True)[1]
        negatives, positives = (SortedScores.of(keys, column.weights, column.truth == y) for y in (0, 1))
        labels = positives.scores // step
        start, end = negatives.weight_below(labels * step), negatives.weight_below((labels + 1) * step)
        middle = (
            negatives.weight_below(positives.scores) + negatives.weight_below(positives.scores, "right")
        ) / 2
        won += np.bincount(labels, positives.weighted(middle - start), scored.n_labels)
        pairs += np.bincount(labels, positives.weighted(end - start), scored.n_labels)
    return ratio(won, pairs)


def _weighted(values: NDArray, positives: NDArray) -> NDArray:
    return np.einsum("s...,s...->...", values, positives)
