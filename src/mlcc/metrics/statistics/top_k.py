"""The statistics of top-k scores. There may be 100,000 labels, so nothing here loops over them all."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Floats, Indices
from mlcc.data.score_set import UNKNOWN, LabelColumn
from mlcc.data.scored import ScoredLabels
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.metrics import frequency_bands
from mlcc.metrics.arithmetic import as_json, rounded
from mlcc.metrics.at_k import Frequencies
from mlcc.metrics.bins import Bins, Reliability, bin_of, bins_by_unit, even_edges
from mlcc.metrics.frequency_bands import Judged
from mlcc.metrics.ranking import aurocs_by_label
from mlcc.metrics.score_format import detect_score_format
from mlcc.metrics.skill import INVERTED, Skill
from mlcc.metrics.statistics.rows import RowStatistics
from mlcc.metrics.verdicts import TOO_FEW, is_flagged

# Listed entries are the hard ones, so even a good model's AUROC on them is not far from chance.
_MIN_AUROC_MARGIN = 0.05
_NOT_JUDGED = Judged(verdict=TOO_FEW, fault=None, evidence=[], confident=None, size=0)


class TopKStatistics(RowStatistics):
    """Entries whose true label is unknown are dropped, and an entry with no decision is a no."""

    scored: SparseScoredLabels

    def __init__(
        self,
        scored: SparseScoredLabels,
        bins: int,
        decisions: NDArray | None = None,
        undecided: NDArray[np.bool_] | None = None,
        frequencies: Frequencies | None = None,
    ) -> None:
        known = scored.truth != UNKNOWN
        yes = None if decisions is None else (decisions == 1)[known]
        super().__init__(scored.known(), bins, yes, undecided, frequencies)
        self.listed = int(self.scored.scores.nnz)
        self.unknown = len(known) - self.listed

    @cached_property
    def pooled_bins(self) -> Bins:
        one_unit = np.zeros(self.rows, np.intp)
        return bins_by_unit(self.scored, one_unit, lambda p: bin_of(p, self.bins), self.bins).pooled()

    @property
    def summed_losses(self) -> tuple[float, float]:
        _, log_loss, squared_error = self.row_losses @ self.scored.row_weights()
        return log_loss, squared_error

    @cached_property
    def label_aurocs(self) -> Floats:
        return aurocs_by_label(self.scored)

    @cached_property
    def score_format(self) -> str | None:
        if not self.listed:
            return None
        if score_format := detect_score_format(ScoredLabels.from_entries(self.scored)):
            return score_format
        # All listed entries are judged together, as if they were one label.
        skill = Skill(
            auroc=np.array([self.pooled_auroc]),
            positives=np.array([self.pooled_bins.positives.sum()]),
            known=np.array([self.pooled_bins.count.sum()]),
            design_effect=self.listed / self.rows * self.max_design_effect,
        )
        return INVERTED if skill.directions(_MIN_AUROC_MARGIN)[0] < 0 else None

    def label_reliability(self, column: LabelColumn, fewest: int) -> Reliability:
        p, groups = self.scored.probability(column.scores), column.groups
        bins = Bins.from_entries(bin_of(p, self.bins), p, column.truth, column.weights, self.bins)
        bins, edges = bins.merged(even_edges(self.bins), fewest)
        if not len(p):
            return bins.reliability(edges)
        # The bands count each group once, which is the least that it can be worth.
        per_group = 1.0 if groups is None else len(p) / len(np.unique(groups))
        weights = np.ones(1) if column.weights is None else column.weights
        return bins.reliability(edges, per_group * float(weights @ weights / weights.sum()))

    @classmethod
    def row_keys(cls, models: Sequence[Self]) -> Floats:
        # Rounded, since the last digits of a sum depend on the order of its terms.
        errors = np.sum([model.row_squared_errors.astype(np.float32) for model in models], 0, np.float64)
        # The irrational factor keeps rows with different numbers of positives from sharing a key.
        return errors + np.pi * models[0].row_counts.positives

    @property
    def row_sizes(self) -> Floats:
        return self.scored.row_weights()

    def has_same_entries(self, other: Self) -> bool:
        mine, theirs = self.scored, other.scored
        return (
            mine.labels == theirs.labels
            and np.array_equal(mine.scores.indptr, theirs.scores.indptr)
            and np.array_equal(mine.label, theirs.label)
        )

    @cached_property
    def label_totals(self) -> Floats:
        """Each label's listed entries, their summed probability, their positives, and all its positives."""
        scored, entries = self.scored, self.scored.entries
        terms = np.ones(self.listed, bool), scored.probability(entries.values), scored.truth == 1
        listed = [entries.sum_by_label(each, scored.weights) for each in terms]
        return np.array([*listed, scored.positives(scored.weights)])

    @cached_property
    def judged(self) -> dict[int, Judged]:
        """The labels with enough evidence for a verdict of their own, the worst first."""
        listed, claimed, true, _ = self.label_totals
        judged = frequency_bands.judge_labels(self.scored, listed, np.maximum(claimed, true))
        return dict(sorted(judged.items(), key=lambda item: -item[1].size))

    @cached_property
    def bands(self) -> list[dict[str, Any]]:
        listed = np.bincount(self.scored.label, minlength=len(self.labels))
        of_training = self.frequencies.of_training
        frequency = self.frequencies.counts if of_training else listed
        band_of_label, found = frequency_bands.assign_bands(frequency, listed), []
        for band, judged in enumerate(frequency_bands.judge_bands(self.scored, band_of_label)):
            members = (band_of_label == band) & ((listed > 0) | of_training)
            extent = {
                "fewest": int(frequency[members].min(initial=2**62)),
                "most": int(frequency[members].max(initial=0)),
                "labels": int(members.sum()),
            }
            found.append(extent | _figures(self.label_totals[:, members].sum(1).tolist(), judged))
        return found

    @property
    def flagged(self) -> list[int]:
        return [label for label, judged in self.judged.items() if is_flagged(judged.verdict)]

    @cached_property
    def worst_first(self) -> Indices:
        """The flagged labels, and then the commonest."""
        listed, *_, positives = self.label_totals
        by_size = np.lexsort((-listed, -positives))
        return np.append(np.array(self.flagged, np.intp), by_size[~np.isin(by_size, self.flagged)])

    def label_results(self, labels: Indices) -> list[dict[str, Any]]:
        counts = self.counts[labels]
        columns = {
            "predicted": rounded(counts.predicted),
            "precision": counts.precision,
            "recall": counts.recall,
            "f1": counts.f1,
        }
        rates = zip(*(as_json(column.tolist()) for column in columns.values()), strict=True)
        totals = self.label_totals[:, labels].T.tolist()
        return [
            _figures(sums, self.judged.get(label, _NOT_JUDGED)) | dict(zip(columns, row, strict=True))
            for label, sums, row in zip(labels.tolist(), totals, rates, strict=True)
        ]


def _figures(totals: list[float], judged: Judged) -> dict[str, Any]:
    listed, claimed, true, positives = totals
    return {
        "verdict": judged.verdict,
        "fault": judged.fault,
        "evidence": list(judged.evidence),
        "confident": judged.confident,
        "known": round(listed),
        "positives": round(positives),
        "positives_listed": round(true),
        "claimed": claimed / listed if listed else None,
        "observed": true / listed if listed else None,
    }
