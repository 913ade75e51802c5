"""The statistics of a bounded accumulator, from its sums and histograms."""

from functools import cached_property

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.metrics.arithmetic import defined_mean, ratio
from mlcc.metrics.bins import Bins
from mlcc.metrics.bounded import limits
from mlcc.metrics.bounded.histogram import Histogram
from mlcc.metrics.bounded.sketch import Sketch
from mlcc.metrics.decisions import Counts
from mlcc.metrics.label_sums import LabelSums
from mlcc.metrics.ranges import Ranges, band_sums_of_bins
from mlcc.metrics.statistics.complete import CompleteStatistics
from mlcc.metrics.verdicts import Verdicts

Bounds = dict[str, tuple[float, float]]


class BoundedStatistics(CompleteStatistics):
    """The figures that need the order of the scores are estimates, with certain bounds."""

    def __init__(self, sketch: Sketch) -> None:
        self.kind, self.labels, self.rows = sketch.kind, list(sketch.labels), sketch.rows
        self.bins, self._sketch = sketch.bins.count.shape[1], sketch
        pooled = Histogram.joined(sketch.histograms, sketch.max_bins * len(sketch.labels))
        ap, ap_voc, auroc = np.stack([limits.rankings(histogram) for histogram in sketch.histograms], 1)
        # Each is labels × (estimate, low, high). A pooled figure counts as that of a single label.
        self._figures = {
            "map": ap,
            "map_voc": ap_voc,
            "auroc": auroc,
            "auroc_macro": auroc,
            "auroc_micro": limits.rankings(pooled)[2:],
            "ace": limits.adaptive_error(pooled, self.bins)[None],
            "ece_ml": np.array([limits.ece_ml(histogram) for histogram in sketch.histograms]),
        }

    @property
    def bounds(self) -> Bounds:
        # Averaged one by one, as the estimates are, so that rounding cannot put those outside.
        return {
            name: (float(defined_mean(figure[:, 1])), float(defined_mean(figure[:, 2])))
            for name, figure in self._figures.items()
        }

    @property
    def label_bounds(self) -> dict[str, Bounds]:
        figures = {
            "ap": self._figures["map"],
            "auroc": self._figures["auroc"],
            "ece_ml": self._figures["ece_ml"],
        }
        return {
            label: {name: (float(each[index, 1]), float(each[index, 2])) for name, each in figures.items()}
            for index, label in enumerate(self.labels)
        }

    @cached_property
    def sums(self) -> LabelSums:
        ap, ap_voc, auroc = (self._figures[name][:, 0] for name in ("map", "map_voc", "auroc"))
        return LabelSums(self._sketch.bins, ap, ap_voc, auroc, self._sketch.log_loss, self._sketch.brier)

    @cached_property
    def verdicts(self) -> Verdicts:
        return Verdicts.judge(Ranges.from_bands(np.stack([*map(_band_sums, self._sketch.histograms)], 1)))

    @property
    def ace(self) -> float:
        return float(self._figures["ace"][0, 0])

    @property
    def pooled_auroc(self) -> float:
        return float(self._figures["auroc_micro"][0, 0])

    @property
    def ece_ml(self) -> Floats:
        return self._figures["ece_ml"][:, 0]

    @property
    def counts(self) -> Counts:
        return self._sketch.counts

    @property
    def top3_counts(self) -> Counts:
        return self._sketch.top3_counts

    @property
    def specificities(self) -> Floats:
        negatives = self.sums.known - self.sums.positives
        return ratio(negatives - (self.counts.predicted - self.counts.true_positives), negatives)

    def top_bins(self, k: int) -> Bins:
        return self._sketch.top[k]


def _band_sums(histogram: Histogram) -> Floats:
    sums = np.array([histogram.count, histogram.claimed, histogram.positives])
    return band_sums_of_bins(sums, *map(histogram.probability, (histogram.least, histogram.greatest)))
