"""The figures that need all labels' entries in one order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.data.score_set import UNKNOWN, ScoreSet
from mlcc.metrics.adaptive import adaptive_error
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.sorted_scores import SortedScores


@dataclass(frozen=True, eq=False)
class PooledFigures:
    """These figures are computed together so that they share one sort, whose result need not be kept."""

    ace: float
    ace_edges: Floats  # the probability at which each of its bins after the first starts
    auroc: float
    best_micro_f1: float  # that one cut for all labels gives on these very rows
    best_cut: float

    @classmethod
    def from_scored(cls, scored: ScoreSet, bins: int) -> Self:
        scores, weights = scored.entries.values, scored.entry_weights()
        positives = SortedScores.of(scores, weights, scored.truth == 1)
        entries = SortedScores.of(scores, weights, scored.truth != UNKNOWN)
        ace = adaptive_error(scored, entries, positives, bins)
        if not len(positives):
            return cls(*ace, auroc=np.nan, best_micro_f1=0.0, best_cut=np.nan)

        cuts, at_cut = positives.distinct()
        below, positives_below = entries.weight_below(cuts), at_cut.cumsum() - at_cut
        # AUROC is the Mann–Whitney statistic: the negatives below each positive, over all such pairs.
        negatives_below = entries.mid_rank(cuts) - (positives_below + at_cut / 2)
        has_negatives = len(positives) < len(entries)
        pairs = positives.total * (entries.total - positives.total) if has_negatives else 0.0
        auroc = float(ratio(float(at_cut @ negatives_below), pairs))

        unlisted = scored.unlisted.sum_by_label(scored.unlisted.values, scored.weights).sum()
        f1 = 2 * (positives.total - positives_below) / (entries.total - below + positives.total + unlisted)
        return cls(*ace, auroc=auroc, best_micro_f1=float(f1.max()), best_cut=float(cuts[f1.argmax()]))
