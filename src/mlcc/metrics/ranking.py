"""Average precision and AUROC of one label.

A step is a distinct score of a positive. The functions take counts per step, from the highest score
down, on the first axis. A second axis holds resamples, so that the bootstrap shares these formulas.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.sorted_scores import SortedScores

_ENTRIES_AT_ONCE = 1 << 20
_MIN_STEPS_FOR_BLOCKS = 64
_TINY = 1e-30  # keeps a step that a resample left empty from dividing by zero


def step_counts(negatives: SortedScores, positives: SortedScores) -> tuple[Floats, Floats, Floats]:
    """The positives at each step, the negatives that reach it, and those of them that tie with it."""
    steps, at_step = positives.distinct()
    below, up_to = negatives.weight_below(steps), negatives.weight_below(steps, "right")
    return at_step[::-1].astype(float), (negatives.total - below)[::-1], (up_to - below)[::-1].astype(float)


def average_precisions(positives: NDArray, false_positives: NDArray) -> tuple[Floats, Floats]:
    """Plain average precision, and Pascal VOC's, which takes the best precision at any higher recall."""
    true_positives = running(np.add, positives)
    precision = true_positives + false_positives
    np.divide(true_positives, precision.clip(min=_TINY, out=precision), out=precision)
    envelope = running(np.maximum, precision[::-1])[::-1]
    total = positives.sum(0)
    ap = ratio(_sum_over_positives(precision, positives), total)
    ap_voc = ratio(_sum_over_positives(envelope, positives), total)
    return ap, ap_voc


def running(ufunc: np.ufunc, values: NDArray) -> NDArray:
    """The same as `ufunc.accumulate(values, axis=0)`, which is slow as it takes one resample at a time."""
    if values.ndim == 1 or len(values) < _MIN_STEPS_FOR_BLOCKS:
        return ufunc.accumulate(values, axis=0)
    result, size = values.copy(), math.isqrt(len(values))
    for step in range(1, size):  # within each block of `size` steps, in all blocks at once
        here = result[step::size]
        ufunc(result[step - 1 :: size][: len(here)], here, out=here)
    for start in range(size, len(result), size):  # and then from each block into the next
        block = result[start : start + size]
        ufunc(result[start - 1], block, out=block)
    return result


def auroc(
    positives: NDArray, false_positives: NDArray, tied: NDArray | None, negatives: NDArray | float
) -> Floats:
    """One minus the share of wrongly ordered pairs. `tied` may be None where no negative ties with a step."""
    wrong_pairs = _sum_over_positives(false_positives, positives)
    if tied is not None:  # a tie counts as half wrong
        wrong_pairs = wrong_pairs - _sum_over_positives(tied, positives) / 2
    return 1 - ratio(wrong_pairs, positives.sum(0) * negatives)


def aurocs_by_label(scored: SparseScoredLabels) -> Floats:
    """Each label's AUROC among its listed entries, which must all be known. Many labels share each sort."""
    parts = 1 + scored.scores.nnz // _ENTRIES_AT_ONCE
    part_of_entry = (scored.label % parts).astype(np.min_scalar_type(parts))
    correct_pairs, pairs = np.zeros((2, scored.n_labels))
    for part in range(parts):
        column = scored.pooled_column(np.flatnonzero(part_of_entry == part))
        # Whole numbers that sort by label, and within a label by score.
        keys_per_label = max(1, len(column.scores))
        score_ranks = np.unique(column.scores, return_inverse=True)[1]
        keys = scored.label[column.index] * np.int64(keys_per_label) + score_ranks
        negatives, positives = (SortedScores.of(keys, column.weights, column.truth == y) for y in (0, 1))
        labels = positives.scores // keys_per_label
        start = negatives.weight_below(labels * keys_per_label)
        end = negatives.weight_below((labels + 1) * keys_per_label)
        middle = negatives.mid_rank(positives.scores)
        correct_pairs += np.bincount(labels, positives.weighted(middle - start), scored.n_labels)
        pairs += np.bincount(labels, positives.weighted(end - start), scored.n_labels)
    return ratio(correct_pairs, pairs)


def _sum_over_positives(values: NDArray, positives: NDArray) -> NDArray:
    return np.einsum("s...,s...->...", values, positives)
