"""All that a bounded accumulator keeps of its rows."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.at_k import DEPTHS
from mlcc.metrics.bins import Bins
from mlcc.metrics.bounded.histogram import MAX_BINS, Histogram
from mlcc.metrics.decisions import Counts
from mlcc.metrics.statistics.dense import DenseStatistics
from mlcc.support import Kind


@dataclass(frozen=True, eq=False)
class Sketch:
    """Labels are the first axis of every field but `top`."""

    kind: ClassVar[Kind] = Kind.BOUNDED

    labels: list[str]
    rows: int
    bins: Bins
    log_loss: Floats  # summed
    brier: Floats  # summed
    counts: Counts
    top3_counts: Counts
    top: dict[int, Bins]  # by k, of each row's k highest scores
    histograms: list[Histogram]
    max_bins: int

    @classmethod
    def from_scored(cls, scored: ScoredLabels, bins: int, max_bins: int = MAX_BINS) -> Self:
        statistics = DenseStatistics(scored, bins)
        return cls(
            scored.labels,
            len(scored),
            statistics.sums.bins,
            statistics.sums.log_loss,
            statistics.sums.brier,
            statistics.counts,
            statistics.top3_counts,
            {k: statistics.top_bins(k) for k in DEPTHS},
            [Histogram.from_column(column, max_bins) for column in scored.columns()],
            max_bins,
        )

    def __add__(self, other: Self) -> Self:
        """The other has the same labels, in any order."""
        other = other.in_order(self.labels)
        pairs = zip(self.histograms, other.histograms, strict=True)
        return replace(
            self,
            rows=self.rows + other.rows,
            bins=self.bins + other.bins,
            log_loss=self.log_loss + other.log_loss,
            brier=self.brier + other.brier,
            counts=self.counts + other.counts,
            top3_counts=self.top3_counts + other.top3_counts,
            top={k: self.top[k] + other.top[k] for k in self.top},
            histograms=[Histogram.joined(pair, self.max_bins) for pair in pairs],
        )

    def in_order(self, labels: list[str]) -> Self:
        position = {name: index for index, name in enumerate(self.labels)}
        order = np.array([position[name] for name in labels])
        return replace(
            self,
            labels=labels,
            bins=self.bins[order],
            log_loss=self.log_loss[order],
            brier=self.brier[order],
            counts=self.counts[order],
            top3_counts=self.top3_counts[order],
            histograms=[self.histograms[index] for index in order],
        )
