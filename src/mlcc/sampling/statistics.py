"""The statistics of scores that have no true labels, for an `Evaluation` of all the scored rows."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.calibration.drift import Drift, GroupSizes, drifts
from mlcc.calibration.fitted import Calibration
from mlcc.data.array_types import Floats, Indices
from mlcc.data.population import Population
from mlcc.metrics.arithmetic import as_json
from mlcc.metrics.bins import Bins
from mlcc.metrics.decisions import Counts
from mlcc.metrics.statistics.base import Statistics
from mlcc.metrics.verdicts import is_flagged
from mlcc.sampling.claims import Claims
from mlcc.support import Kind

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class DrawnSums:
    """What the catalogue's metrics read, with a further axis: the estimate, and then the draws."""

    label_aps: Floats  # labels × draws
    label_aurocs: Floats
    counts: Counts  # labels × draws
    pooled_bins: Bins  # draws × bins
    summed_losses: Floats  # 2 × draws

    kind = Kind.ANSWERS

    @property
    def micro_counts(self) -> Counts:
        return self.counts


class PopulationStatistics(Statistics):
    """Statistics of all the scored rows, from answers about a sample or else from a calibrator alone."""

    kind = Kind.ANSWERS
    basis: str  # "answers" or "calibrator"
    results: list[Row]  # of each label

    def __init__(
        self, population: Population, calibration: Calibration | None, groups: GroupSizes | None
    ) -> None:
        self.population, self.calibration, self._groups = population, calibration, groups
        self.labels, self.rows = population.labels, population.rows
        self.has_thresholds = calibration is not None or population.has_extras

    @property
    @abstractmethod
    def drawn(self) -> DrawnSums: ...

    @cached_property
    def slices(self) -> dict[str, Self]:
        return {}

    @property
    def label_aps(self) -> Floats:
        return self.drawn.label_aps[:, 0]

    @property
    def label_aurocs(self) -> Floats:
        return self.drawn.label_aurocs[:, 0]

    @property
    def counts(self) -> Counts:
        return self.drawn.counts[:, 0]

    @property
    def pooled_bins(self) -> Bins:
        return self.drawn.pooled_bins[0]

    @property
    def summed_losses(self) -> tuple[float, float]:
        log_loss, squared_error = self.drawn.summed_losses[:, 0]
        return log_loss, squared_error

    @property
    def undecided(self) -> NDArray[np.bool_]:
        return np.array([row["predicted"] is None for row in self.results])

    @property
    def flagged(self) -> list[int]:
        return [label for label in self.worst_first if is_flagged(self.results[label].get("verdict", ""))]

    @property
    def worst_first(self) -> Indices:
        return np.arange(len(self.labels))

    def label_results(self, labels: Indices) -> list[Row]:
        found = [self.drifts.get(self.labels[label]) for label in labels]
        return [
            as_json(self.results[label] | {"drift": drift and drift._asdict()})
            for label, drift in zip(labels, found, strict=True)
        ]

    @cached_property
    def by_name(self) -> dict[str, Row]:
        labels = self.worst_first
        return dict(zip((self.labels[label] for label in labels), self.label_results(labels), strict=True))

    @cached_property
    def drifts(self) -> dict[str, Drift | None]:
        """The drift, or None, of each label that can be tested."""
        return drifts((self.calibration and self.calibration.sketches) or {}, self.population, self._groups)

    @property
    def drifted(self) -> list[str]:
        moved = {name: abs(drift.now - drift.before) for name, drift in self.drifts.items() if drift}
        return sorted(moved, key=moved.__getitem__, reverse=True)

    @property
    def untested(self) -> list[str]:
        return [name for name in self.labels if name not in self.drifts] if self.calibration else []


def decision_counts(entries: Floats, claims: Claims) -> Row:
    """What is known exactly of a label, from the entries in each of its bins."""
    return {
        "entries": int(entries.sum()),
        "predicted": round(float(entries @ claims.yes)) if claims.has_threshold else None,
        "referred": round(float(entries @ claims.referred)),
    }
