"""The statistics of a score for every label, where each label has its own sums and verdict."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.metrics.arithmetic import as_json, ratio, rounded
from mlcc.metrics.bins import Bins
from mlcc.metrics.decisions import Counts
from mlcc.metrics.label_sums import LabelSums
from mlcc.metrics.statistics.base import Statistics
from mlcc.metrics.verdicts import Evidence, Verdicts, is_flagged


class LabelResult(TypedDict):
    """One label's figures. None stands for a figure that these rows leave undefined."""

    verdict: str
    claimed: float | None  # the mean probability of the entries at 0.5 and above
    observed: float | None  # the share of them that are true
    confident: int  # how many they are
    low_expected: float  # the positives that the scores below 0.5 add up to
    low_positives: int  # and the positives that are there
    fault: str | None  # for a flagged label, where: "high" (0.5 and above), "low" or "both"
    evidence: list[Evidence]  # the ranges of scores that are at fault, or far off on too few rows to tell
    known: int
    positives: int
    predicted: int  # the entries that get a yes
    ap: float | None
    auroc: float | None
    ece: float | None
    ece_floor: float | None
    ece_ml: float | None
    log_loss: float | None
    brier: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    sensitivity: float | None  # recall, by its name in medicine
    specificity: float | None


class CompleteStatistics(Statistics):
    @property
    @abstractmethod
    def sums(self) -> LabelSums: ...

    @property
    @abstractmethod
    def verdicts(self) -> Verdicts: ...

    @property
    @abstractmethod
    def ece_ml(self) -> Floats:
        """Each label's ECE-ML."""

    @property
    @abstractmethod
    def specificities(self) -> Floats:
        """Each label's specificity."""

    @property
    @abstractmethod
    def top3_counts(self) -> Counts:
        """Each label's counts if only a row's three highest scores can get a yes."""

    @property
    def pooled_bins(self) -> Bins:
        return self.sums.bins.pooled()

    @property
    def summed_losses(self) -> tuple[float, float]:
        return self.sums.log_loss.sum(), self.sums.brier.sum()

    @property
    def label_aps(self) -> Floats:
        return self.sums.ap

    @property
    def label_aurocs(self) -> Floats:
        return self.sums.auroc

    @property
    def flagged(self) -> list[int]:
        return [label for label in self.worst_first.tolist() if is_flagged(self.verdicts.names[label])]

    @property
    def worst_first(self) -> Indices:
        return self.verdicts.worst_first

    def label_results(self, labels: Indices) -> list[LabelResult]:
        return [self._results[label] for label in labels.tolist()]

    @cached_property
    def _results(self) -> list[Any]:
        verdicts, sums, counts = self.verdicts, self.sums, self.counts
        columns: dict[str, NDArray] = {
            "verdict": np.array(verdicts.names),
            "claimed": verdicts.high.claimed,
            "observed": verdicts.high.observed,
            "confident": rounded(verdicts.high.count),
            "low_expected": verdicts.low.expected,
            "low_positives": rounded(verdicts.low.positives),
            "fault": np.array(verdicts.faults, object),
            "known": rounded(sums.known),
            "positives": rounded(sums.positives),
            "predicted": rounded(counts.predicted),
            "ap": sums.ap,
            "auroc": sums.auroc,
            "ece": sums.bins.ece,
            "ece_floor": sums.bins.floor,
            "ece_ml": self.ece_ml,
            "log_loss": ratio(sums.log_loss, sums.known),
            "brier": ratio(sums.brier, sums.known),
            "precision": counts.precision,
            "recall": counts.recall,
            "f1": counts.f1,
            "sensitivity": counts.recall,
            "specificity": self.specificities,
        }
        values = {name: as_json(column.tolist()) for name, column in columns.items()}
        values["evidence"] = verdicts.evidence()
        return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
