"""The statistics of scores whose rows are at hand, dense or top-k."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.data.score_set import UNKNOWN, LabelColumn, ScoreSet
from mlcc.metrics.arithmetic import log_losses
from mlcc.metrics.at_k import Frequencies, TopLabels
from mlcc.metrics.bins import Bins, Reliability
from mlcc.metrics.decisions import Counts
from mlcc.metrics.pooled import PooledFigures
from mlcc.metrics.statistics.base import Statistics


class RowStatistics(Statistics):
    """`Evaluation` explains the arguments."""

    def __init__(
        self,
        scored: ScoreSet,
        bins: int,
        decisions: NDArray | None = None,
        undecided: NDArray[np.bool_] | None = None,
        frequencies: Frequencies | None = None,
    ) -> None:
        if scored.weights is not None and scored.weights.any():
            # Only the ratios of weights matter: large ones must not pass for more evidence.
            scored = replace(scored, weights=scored.weights / scored.weights[scored.weights > 0].mean())
        self.scored, self.bins, self.decisions = scored, bins, decisions
        self.kind, self.labels, self.rows = scored.kind, list(scored.labels), len(scored)
        self.has_thresholds = decisions is not None
        self._undecided, self._frequencies = undecided, frequencies
        # A slice lacks some of the groups, so they are numbered afresh.
        self.groups: Indices | None = None
        if scored.groups is not None:
            self.groups = np.unique(scored.groups, return_inverse=True)[1]
            self.n_groups = int(self.groups.max()) + 1

    @classmethod
    @abstractmethod
    def row_keys(cls, models: Sequence[Any]) -> Floats:
        """A sort key for each row that depends only on its content, and not on the order of labels or models.

        The bootstrap sorts the rows by it, so that their order has no effect on an interval.
        """

    @property
    @abstractmethod
    def row_sizes(self) -> Floats:
        """How much each row adds to the evidence."""

    @property
    @abstractmethod
    def score_format(self) -> str | None:
        """What the scores look like, where that is not a probability of each label."""

    @abstractmethod
    def label_reliability(self, column: LabelColumn, fewest: int) -> Reliability:
        """A bin with fewer entries than `fewest` joins a neighbour."""

    def has_same_entries(self, other: Any) -> bool:
        """Whether another model of the same rows scores the same pairs."""
        return True

    @property
    def undecided(self) -> NDArray[np.bool_]:
        return super().undecided if self._undecided is None else self._undecided

    @cached_property
    def frequencies(self) -> Frequencies:
        return self._frequencies or Frequencies(self.scored.positives(self.scored.weights), self.rows)

    @cached_property
    def pooled(self) -> PooledFigures:
        return PooledFigures.from_scored(self.scored, self.bins)

    @property
    def ace(self) -> float:
        return self.pooled.ace

    @property
    def pooled_auroc(self) -> float:
        return self.pooled.auroc

    @cached_property
    def top(self) -> TopLabels:
        return TopLabels(self.scored, self.frequencies)

    def top_bins(self, k: int) -> Bins:
        return self.top.bins(k, self.bins)

    @cached_property
    def micro_counts(self) -> Counts:
        return Counts.by_label(self.scored, self.decisions)

    @cached_property
    def counts(self) -> Counts:
        return Counts(*(field * ~self.undecided for field in self.micro_counts))

    @cached_property
    def row_counts(self) -> Counts:
        return Counts.by_row(self.scored, self.decisions)

    @cached_property
    def row_losses(self) -> Floats:
        """Each row's known entries, their summed log loss and their summed squared error, as 3 × N."""
        scored, sums = self.scored, np.empty((3, self.rows))
        for rows, span, block in scored.entries.blocks():
            y, scores = scored.truth[span], block.values
            log_loss = log_losses(scores, logits=scored.logits, positive=False)
            log_loss[y == 1] = log_losses(scores[y == 1], logits=scored.logits, positive=True)
            squared_error = np.square(scored.probability(scores) - y)
            unknown = y == UNKNOWN
            log_loss[unknown] = squared_error[unknown] = 0
            sums[:, rows] = [block.sum_by_row(terms) for terms in (~unknown, log_loss, squared_error)]
        return sums

    @property
    def row_squared_errors(self) -> Floats:
        """Each row's summed squared error, with 1 for each true label that is not listed."""
        return self.row_losses[2] + self.scored.unlisted.sum_by_row(self.scored.unlisted.values)

    @property
    def max_design_effect(self) -> float:
        """An upper bound on how many rows are worth one independent row, given groups and weights."""
        weights = self.scored.row_weights()
        return self.rows / (self.n_groups or self.rows) * float(weights @ weights / max(weights.sum(), 1))
