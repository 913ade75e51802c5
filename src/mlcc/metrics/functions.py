"""A pure function for each metric. NaN stands for one that the rows leave undefined."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.metrics.arithmetic import defined_mean, ratio
from mlcc.metrics.at_k import RowTerms
from mlcc.metrics.statistics.base import Statistics
from mlcc.metrics.statistics.complete import CompleteStatistics
from mlcc.metrics.statistics.rows import RowStatistics
from mlcc.support import Need

Value = Floats | float  # an array where the statistics have an axis of posterior draws


def mean_average_precision(statistics: CompleteStatistics) -> Value:
    return defined_mean(statistics.label_aps)


def chance_average_precision(statistics: CompleteStatistics) -> Value:
    sums = statistics.sums
    return defined_mean(np.where(sums.positives > 0, ratio(sums.positives, sums.known), np.nan))


def voc_mean_average_precision(statistics: CompleteStatistics) -> Value:
    return defined_mean(statistics.sums.ap_voc)


def auroc(statistics: Statistics) -> Value:
    return (auroc_macro if statistics.kind.has(Need.EVERY_SCORE) else auroc_micro)(statistics)


def auroc_macro(statistics: Statistics) -> Value:
    return defined_mean(statistics.label_aurocs)


def auroc_micro(statistics: Statistics) -> Value:
    return statistics.pooled_auroc


def ece(statistics: Statistics) -> Value:
    return statistics.pooled_bins.ece


def ece_floor(statistics: Statistics) -> Value:
    return statistics.pooled_bins.floor


def ace(statistics: Statistics) -> Value:
    return statistics.ace


def mce(statistics: Statistics) -> Value:
    return statistics.pooled_bins.mce


def classwise_ece(statistics: CompleteStatistics) -> Value:
    return defined_mean(statistics.sums.bins.ece)


def ece_ml(statistics: CompleteStatistics) -> Value:
    return defined_mean(statistics.ece_ml)


def ece_at_k(statistics: Statistics, k: int) -> Value:
    return statistics.top_bins(k).ece


def log_loss(statistics: Statistics) -> Value:
    return ratio(statistics.summed_losses[0], statistics.pooled_bins.count.sum(-1))


def brier(statistics: Statistics) -> Value:
    return ratio(statistics.summed_losses[1], statistics.pooled_bins.count.sum(-1))


def specificity(statistics: CompleteStatistics) -> Value:
    return defined_mean(statistics.specificities)


def decision_average(statistics: Statistics, name: str) -> Value:
    """`name` is one of `Counts.averages`, such as "micro_f1"."""
    counts = statistics.micro_counts if name.startswith("micro") else statistics.counts
    return counts.averages()[name]


def top3_average(statistics: CompleteStatistics, name: str) -> Value:
    return statistics.top3_counts.averages()[name]


def best_micro_f1(statistics: RowStatistics) -> Value:
    return statistics.pooled.best_micro_f1


@dataclass(frozen=True)
class RatioOverRows:
    """A metric that is a ratio of two sums over the rows. Its interval is drawn from the same terms."""

    terms: Callable[[RowStatistics], RowTerms]

    def weighted_terms(self, statistics: RowStatistics) -> tuple[Floats, Floats]:
        (numerator, denominator), weights = self.terms(statistics), statistics.scored.row_weights()
        return numerator * weights, denominator * weights

    def __call__(self, statistics: RowStatistics) -> Value:
        numerator, denominator = self.weighted_terms(statistics)
        return ratio(numerator.sum(), denominator.sum())


def listed_share(statistics: RowStatistics) -> RowTerms:
    listed = statistics.scored.entries.sum_by_row(statistics.scored.truth == 1)
    return RowTerms(listed, statistics.row_counts.positives)


def row_recall(statistics: RowStatistics) -> RowTerms:
    counts = statistics.row_counts
    return RowTerms(ratio(counts.true_positives, counts.positives, 0), counts.positives > 0)


def row_brier(statistics: RowStatistics) -> RowTerms:
    return RowTerms(statistics.row_squared_errors)
