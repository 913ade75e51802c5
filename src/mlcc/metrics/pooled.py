"""The figures that need all labels' entries in one order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mlcc.data.score_set import UNKNOWN, ScoreSet
from mlcc.metrics.adaptive import adaptive_error
from mlcc.metrics.arithmetic import Floats, ratio
from mlcc.metrics.sorted_scores import SortedScores


@dataclass(frozen=True, eq=False)
class PooledFigures:
    """They share one sort, whose copy of the scores is not kept."""

    ace: float
    ace_edges: Floats  # the probability at which each of its bins after the first starts
    auroc: float
    best_micro_f1: float  # that one cut for all labels gives on these very rows
    best_cut: float

    @classmethod
    def from_scored(cls, scored: ScoreSet, bins: int) -> Self:
        scores, weights = scored.entries.values, scored.entry_weights()
        entries = SortedScores.of(scores, weights, scored.truth != UNKNOWN)
        positives = SortedScores.of(scores, weights, scored.truth == 1)
        ace = adaptive_error(scored, entries, positives, bins)
        if not len(positives):
            return cls(*ace, auroc=np.nan, best_micro_f1=0.0, best_cut=np.nan)

        cuts, at_cut = positives.distinct()
        below, positives_below = entries.weight_below(cuts), at_cut.cumsum() - at_cut
        outranked = (below + entries.weight_below(cuts, "right")) / 2 - (positives_below + at_cut / 2)
        pairs = positives.total * (entries.total - positives.total) * (len(positives) < len(entries))

        all_positives = scored.positives(scored.weights).sum()  # the unlisted ones too
        f1 = 2 * (positives.total - positives_below) / (entries.total - below + all_positives)
        return cls(
            *ace, float(ratio(float(at_cut @ outranked), pairs)), float(f1.max()), float(cuts[f1.argmax()])
        )
