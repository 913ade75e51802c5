"""Each label's sums, from one sort of its negatives and one of its positives."""

from dataclasses import dataclass

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.data.score_set import ScoreSet
from mlcc.metrics import ranking
from mlcc.metrics.arithmetic import summed_log_loss
from mlcc.metrics.bins import Bins, sorted_bin_sums
from mlcc.metrics.sorted_scores import SortedScores


@dataclass(frozen=True, eq=False)
class LabelSums:
    """Labels are the first axis of every field. An undefined value is NaN."""

    bins: Bins
    ap: Floats
    ap_voc: Floats
    auroc: Floats
    log_loss: Floats  # summed
    brier: Floats  # summed

    @property
    def known(self) -> Floats:
        return self.bins.count.sum(1)

    @property
    def positives(self) -> Floats:
        return self.bins.positives.sum(1)


def sum_labels(scored: ScoreSet, bins: int) -> LabelSums:
    binned = np.zeros((2, 3, scored.n_labels, bins))  # of the negatives and of the positives
    ap, ap_voc, auroc = np.empty((3, scored.n_labels))
    log_loss, brier = np.zeros((2, scored.n_labels))
    for label, column in enumerate(scored.columns()):
        negatives, positives = (
            SortedScores.of(column.scores, column.weights, column.truth == y) for y in (0, 1)
        )
        at_step, false_positives, tied = ranking.step_counts(negatives, positives)
        ap[label], ap_voc[label] = ranking.average_precisions(at_step, false_positives)
        auroc[label] = ranking.auroc(at_step, false_positives, tied, negatives.total)
        for y, side in enumerate((negatives, positives)):
            p = scored.probability(side.scores)
            error = 1 - p if y else p
            binned[y, :, label] = sorted_bin_sums(p, side.weights, bins)
            brier[label] += side.weighted(error) @ error
            log_loss[label] += summed_log_loss(
                side.scores if scored.logits else p, side.weights, logits=scored.logits, positive=y == 1
            )
    count, claimed, variance = binned.sum(0)
    return LabelSums(Bins(count, claimed, binned[1, 0], variance), ap, ap_voc, auroc, log_loss, brier)
