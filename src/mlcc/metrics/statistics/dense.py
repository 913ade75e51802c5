"""The statistics of a score for every label of every row."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from mlcc.data.array_types import Floats
from mlcc.data.score_set import UNKNOWN, LabelColumn
from mlcc.data.scored import ScoredLabels
from mlcc.metrics import adaptive
from mlcc.metrics.bins import Reliability, even_edges
from mlcc.metrics.decisions import Counts, specificities
from mlcc.metrics.label_sums import LabelSums, sum_labels
from mlcc.metrics.ranges import Ranges
from mlcc.metrics.score_format import detect_score_format
from mlcc.metrics.skill import Skill
from mlcc.metrics.statistics.complete import CompleteStatistics
from mlcc.metrics.statistics.rows import RowStatistics
from mlcc.metrics.verdicts import Verdicts


class DenseStatistics(RowStatistics, CompleteStatistics):
    scored: ScoredLabels

    @cached_property
    def sums(self) -> LabelSums:
        return sum_labels(self.scored, self.bins)

    @cached_property
    def verdicts(self) -> Verdicts:
        return Verdicts.judge(Ranges.from_columns(self.scored.columns()))

    @cached_property
    def ece_ml(self) -> Floats:
        return np.array([adaptive.ece_ml(column) for column in self.scored.columns()])

    @cached_property
    def specificities(self) -> Floats:
        return specificities(self.scored, self.decisions)

    @cached_property
    def top3_counts(self) -> Counts:
        return self.top.counts(3)

    @cached_property
    def skill(self) -> Skill:
        return Skill(self.sums.auroc, self.sums.positives, self.sums.known, self.max_design_effect)

    @cached_property
    def score_format(self) -> str | None:
        return detect_score_format(self.scored)

    def label_reliability(self, column: LabelColumn, fewest: int) -> Reliability:
        bins, edges = self.sums.bins[column.label].merged(even_edges(self.bins), fewest)
        if self.groups is None and self.scored.weights is None:
            return bins.reliability(edges)
        low, high = self.verdicts.sides.design_effect[column.label]
        return bins.reliability(edges, np.where(edges[1:] > 0.5, high, low))

    @classmethod
    def row_keys(cls, models: Sequence[Self]) -> Floats:
        # A key is a random projection of the row. Labels get their random weights in an order that depends on
        # their content, which is rounded since the last digits of a sum depend on the order of its terms.
        label_keys = np.sum([model.sums.brier for model in models], axis=0).astype(np.float32)
        label_ranks = np.lexsort((models[0].sums.positives, label_keys)).argsort()
        score_weights, truth_weights = np.random.default_rng(0).random((2, len(label_ranks)))[:, label_ranks]
        keys = np.zeros(models[0].rows)
        for scored in (model.scored for model in models):
            for rows, span, block in scored.entries.blocks():
                y, p = scored.truth[span], scored.probability(block.values)
                keys[rows] += np.where(y != UNKNOWN, p, -1) @ score_weights + (y == 1) @ truth_weights
        return keys

    @property
    def row_sizes(self) -> Floats:
        scored = self.scored
        known = [
            block.sum_by_row(scored.truth[span] != UNKNOWN) for _, span, block in scored.entries.blocks()
        ]
        return np.concatenate(known) * scored.row_weights()
