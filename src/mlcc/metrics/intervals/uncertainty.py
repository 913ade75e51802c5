"""Which metrics have an interval, and which pass over the scores draws each one's errors."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mlcc.data.array_types import Floats, Indices
from mlcc.metrics.bins import Reliability, bins_by_unit
from mlcc.metrics.catalogue import METRICS, metrics_for
from mlcc.metrics.functions import RatioOverRows
from mlcc.metrics.intervals import binned, resampled
from mlcc.metrics.intervals.bootstrap import Bootstrap
from mlcc.metrics.intervals.errors import Errors
from mlcc.metrics.statistics.rows import RowStatistics
from mlcc.support import Need

Pass = Callable[[Any, Bootstrap], dict[str, Errors]]

# Means over the scored entries. Two models can be compared in them only where they score the same pairs.
OVER_ENTRIES: dict[str, Pass] = {
    "ece": binned.ece_and_mce,
    "ace": binned.ace,
    "mce": binned.ece_and_mce,
    "log_loss": resampled.losses,
    "brier": resampled.losses,
}
# These resample each label, which takes too long for the many labels of top-k scores.
_OVER_LABELS: dict[str, Pass] = {
    **dict.fromkeys(("map", "map_voc", "auroc", "auroc_macro"), resampled.rankings),
    **dict.fromkeys(("macro_precision", "macro_recall", "macro_f1", "cf1"), resampled.macro_averages),
}
_RATIOS = [name for name, metric in METRICS.items() if isinstance(metric.function, RatioOverRows)]
_OVER_ROWS: dict[str, Pass] = {
    **dict.fromkeys(("micro_precision", "micro_recall", "micro_f1"), resampled.micro_averages),
    **{name: partial(resampled.ratios_over_rows, [name]) for name in _RATIOS},
}
_PASSES = OVER_ENTRIES | _OVER_LABELS | _OVER_ROWS


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Each pass is made when one of its metrics is first asked for."""

    statistics: RowStatistics
    bootstrap: Bootstrap
    _drawn: dict[str, Errors] = field(default_factory=dict)

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that have an interval."""
        kind = self.statistics.kind
        offered = metrics_for(kind).keys() - (() if kind.has(Need.EVERY_SCORE) else _OVER_LABELS)
        return [name for name in _PASSES if name in offered]

    def interval(self, metric: str) -> tuple[float, float]:
        limits = 0, METRICS[metric].highest
        return self._errors(metric).interval(self._estimate(metric), self.bootstrap.t_correction, limits)

    def intervals(self) -> dict[str, tuple[float, float]]:
        """The interval of each of `metrics`."""
        names = self.metrics
        found = {name: self.interval(name) for name in names if name not in _RATIOS}
        ratios = [name for name in names if name in _RATIOS]
        self._drawn.update(resampled.ratios_over_rows(ratios, self.statistics, self.bootstrap))
        return found | {name: self.interval(name) for name in ratios}

    def difference(self, other: "Uncertainty", metric: str) -> tuple[float, float, float]:
        """This model's metric minus the other's, and the ends of its interval. They share one bootstrap."""
        value, highest = self._estimate(metric) - other._estimate(metric), METRICS[metric].highest
        errors = self._errors(metric).minus(other._errors(metric))
        return value, *errors.interval(value, self.bootstrap.t_correction, (-highest, highest))

    def reliability(self, edges: Floats, bin_of: Callable[[Floats], Indices]) -> Reliability:
        per_unit = bins_by_unit(self.statistics.scored, self.bootstrap.unit, bin_of, len(edges) - 1)
        return per_unit.pooled().reliability(edges, binned.design_effect(per_unit))

    def _estimate(self, metric: str) -> float:
        return METRICS[metric].of(self.statistics)

    def _errors(self, metric: str) -> Errors:
        if metric not in self._drawn:
            self._drawn.update(_PASSES[metric](self.statistics, self.bootstrap))
        return self._drawn[metric]
