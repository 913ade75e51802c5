"""Calibration errors over adaptive bins, which hold equal numbers of entries: ACE and ECE-ML."""

import math
from itertools import pairwise

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.data.score_set import UNKNOWN, LabelColumn, ScoreSet
from mlcc.metrics.sorted_scores import SortedScores

_ENTRIES_AT_ONCE = 1 << 16


def adaptive_error(
    scored: ScoreSet, entries: SortedScores, positives: SortedScores, bins: int
) -> tuple[float, Floats]:
    """The adaptive calibration error (ACE), and the probability at which each later bin starts."""
    if not len(entries):
        return np.nan, np.empty(0)
    total = entries.total
    size = max(1, round(total) // bins)
    starts = np.arange(0, total, size)
    # Confidence minus accuracy is p − y from 0.5 up and y − p below, so the bins are also split at 0.5.
    middle = _weight_below_half(scored, entries)
    bounds = np.unique([*starts, *np.arange(0, total, _ENTRIES_AT_ONCE), middle, total])
    excess = _excess_between(scored, entries, positives, bounds)
    per_bin = np.bincount(
        (bounds[:-1] // size).astype(np.intp), np.where(bounds[:-1] >= middle, excess, -excess)
    )
    return float(np.abs(per_bin).sum() / total), scored.probability(entries.at(starts[1:]))


def ece_ml(column: LabelColumn) -> float:
    """One label's mean gap over adaptive bins, with as many bins above 0.5 as below it."""
    entries = SortedScores.of(column.scores, column.weights, column.truth != UNKNOWN)
    positives = SortedScores.of(column.scores, column.weights, column.truth == 1)
    if not len(entries):
        return np.nan
    middle = _weight_below_half(column.scored, entries)
    # The bins are planned in whole entries, and then stretched to each side's weight.
    low, high = (math.ceil(round(side, 9)) for side in (middle, entries.total - middle))
    planned = np.cumsum([0, *bin_sizes(low, high)])
    bounds = np.interp(planned, [0, low, low + high], [0, middle, entries.total])
    excess = _excess_between(column.scored, entries, positives, bounds)
    return float(np.mean(np.abs(excess) / np.diff(bounds)))


def bin_sizes(low: int, high: int) -> list[int]:
    """The number of entries in each bin of ECE-ML, given `low` entries below 0.5 and `high` from 0.5 up."""
    bins = max(1, min(5, min(low, high) // 5)) if low and high else min(10, low + high)
    return [side // bins + (index < side % bins) for side in (low, high) if side for index in range(bins)]


def _weight_below_half(scored: ScoreSet, entries: SortedScores) -> float:
    return float(entries.weight_below(entries.scores.dtype.type(0 if scored.logits else 0.5)))


def _excess_between(
    scored: ScoreSet, entries: SortedScores, positives: SortedScores, bounds: Floats
) -> Floats:
    """Σ (p − y) between neighbouring bounds of cumulative weight. Tied entries share their positives."""
    score = entries.at(bounds)
    first_tied = entries.scores.searchsorted(score)
    tie_start, tie_end = entries.weight_before(first_tied), entries.weight_below(score, "right")
    within_tie = bounds - tie_start

    parts = (slice(start, end) for start, end in pairwise([0, *first_tied.tolist()]))
    sums = [entries.weighted(scored.probability(entries.scores[part]), part).sum() for part in parts]
    claimed_before = np.cumsum(sums) + scored.probability(score) * within_tie

    positives_below, positives_up_to = positives.weight_below(score), positives.weight_below(score, "right")
    positives_in_tie = (positives_up_to - positives_below) * within_tie / (tie_end - tie_start)
    return np.diff(claimed_before - positives_below - positives_in_tie)
