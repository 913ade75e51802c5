"""Every figure for one model's scores, of any kind. Each is computed when first asked for."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.array_types import Indices
from mlcc.data.score_set import ScoreSet
from mlcc.metrics.arithmetic import as_json, defined_mean, ratio
from mlcc.metrics.at_k import Frequencies
from mlcc.metrics.bounded.sketch import Sketch
from mlcc.metrics.catalogue import Metrics, metrics_for
from mlcc.metrics.clinical.estimates import ESTIMATES, estimates_by_label
from mlcc.metrics.clinical.figures import clinical_figures
from mlcc.metrics.diagrams import Diagrams
from mlcc.metrics.intervals.bootstrap import Bootstrap
from mlcc.metrics.intervals.uncertainty import Uncertainty
from mlcc.metrics.skill import POOR
from mlcc.metrics.statistics.base import Statistics
from mlcc.metrics.statistics.bounded import BoundedStatistics, Bounds
from mlcc.metrics.statistics.dense import DenseStatistics
from mlcc.metrics.statistics.top_k import TopKStatistics
from mlcc.metrics.verdicts import RISK, is_flagged
from mlcc.support import Kind, Need, needs, require

FORMAT_VERSION = 1
_ROW_STATISTICS: dict[Kind, Any] = {Kind.DENSE: DenseStatistics, Kind.TOP_K: TopKStatistics}
# What the JSON has beside the metrics and the labels.
_JSON_KEYS = {
    Kind.DENSE: (
        *("intervals", "ece_at_k", "claimed", "observed", "best_cut", "flagged", "skill", "mixup"),
        *("labels_without_skill", "inverted_labels", "labels_without_positives"),
        *("slices_at_fault", "worst_slice"),
    ),
    Kind.TOP_K: ("sparse", "listed", "unknown", "best_cut", "intervals", "mixup", "bands", "flagged"),
    Kind.BOUNDED: ("bounds", "label_bounds", "flagged"),
}


class Evaluation(Metrics, Diagrams):
    """The metrics of one model's scores, with intervals and verdicts.

    `decisions` has 0, 1 or NaN for each entry, and replaces the cut at 0.5 in precision, recall and F1.
    `undecided` marks the labels with no threshold. `frequencies` says how common the labels were in training.
    """

    statistics: Any  # a `Statistics` of this kind of scores; `needs` guards what not all of them have

    def __init__(
        self,
        scored: ScoreSet | Sketch | Statistics,
        *,
        bins: int = 15,
        decisions: NDArray | None = None,
        undecided: NDArray[np.bool_] | None = None,
        frequencies: Frequencies | None = None,
    ) -> None:
        if isinstance(scored, Statistics):
            self.statistics = scored
        elif isinstance(scored, Sketch):
            self.statistics = BoundedStatistics(scored)
        else:
            self.statistics = _ROW_STATISTICS[scored.kind](scored, bins, decisions, undecided, frequencies)
        self.kind: Kind = scored.kind
        self.labels: list[str] = self.statistics.labels
        self.rows: int = self.statistics.rows
        self.bins: int = self.statistics.bins

    @property
    @needs(Need.WHOLE_ROWS)
    def scored(self) -> ScoreSet:
        """The scores and true labels that are evaluated."""
        return self.statistics.scored

    @property
    def sparse(self) -> bool:
        """Whether these are top-k scores."""
        return self.kind.has(Need.LISTS)

    @property
    def n_groups(self) -> int | None:
        """The number of groups, or None where none were given."""
        return self.statistics.n_groups

    @property
    def grouped_by(self) -> str | None:
        """The column that gave the groups, "group" where they came as an array, or None without groups."""
        return None if self.n_groups is None else self.scored.grouped_by

    @property
    def ece_at_k(self) -> dict[int, float]:
        """`ece_at_1`, `ece_at_3` and `ece_at_5`, by k."""
        return {1: self.ece_at_1, 3: self.ece_at_3, 5: self.ece_at_5}

    @property
    def has_thresholds(self) -> bool:
        """Whether precision, recall and F1 rest on given thresholds, and not on the cut at 0.5."""
        return self.statistics.has_thresholds

    @property
    def labels_without_decisions(self) -> list[str]:
        """The labels with no threshold, which are left out of precision, recall and F1.

        Of top-k scores, their true labels are misses in the micro figures.
        """
        return self._names(np.flatnonzero(self.statistics.undecided))

    @property
    @needs(Need.EVERY_SCORE)
    def labels_without_positives(self) -> list[str]:
        """The labels with no positive in these rows, which are left out of mAP and the macro means."""
        return self._names(np.flatnonzero(self.statistics.sums.positives == 0))

    @property
    @needs(Need.WHOLE_ROWS)
    def best_cut(self) -> float:
        """The score from which `best_micro_f1` says yes."""
        return self.statistics.pooled.best_cut

    @cached_property
    @needs(Need.WHOLE_ROWS)
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% intervals as (low, high), by metric. NaN with one row or group, or an undefined metric."""
        return self.uncertainty.intervals()

    @cached_property
    @needs(Need.WHOLE_ROWS)
    def uncertainty(self) -> Uncertainty:
        """The bootstrap, which draws one interval at a time."""
        return Uncertainty(self.statistics, Bootstrap.draw([self.statistics]))

    @property
    def bounds(self) -> Bounds:
        """Of a bounded accumulator, the least and the most that `evaluate` can give for the same rows.

        It has the metrics that are estimated: `map`, `map_voc`, the AUROCs, `ace` and `ece_ml`. The bounds
        are certain, and say nothing of sampling noise. Empty where every metric is exact.
        """
        return {} if self.kind.has(Need.WHOLE_ROWS) else self.statistics.bounds

    @property
    def label_bounds(self) -> dict[str, Bounds]:
        """By label, the same for its `ap`, `auroc` and `ece_ml`."""
        return {} if self.kind.has(Need.WHOLE_ROWS) else self.statistics.label_bounds

    # Verdicts

    @cached_property
    def per_label(self) -> dict[str, Any]:
        """By name, each label's verdict and figures as a dict, the worst label first.

        The keys are `verdict`, `fault`, `evidence`, `claimed`, `observed`, `confident`, `known`, `positives`,
        `predicted`, `precision`, `recall` and `f1`. None stands for a figure that the rows leave undefined.
        Dense scores add `low_expected`, `low_positives`, `ap`, `auroc`, `ece`, `ece_floor`, `ece_ml`,
        `log_loss`, `brier`, `sensitivity`, `specificity`, and the calibration `slope`, `intercept` and
        `observed_over_expected`. Top-k scores add `positives_listed`, and their `known`, `claimed` and
        `observed` are of all the label's listed entries.
        """
        if not self.kind.has(Need.EVERY_SCORE, Need.WHOLE_ROWS):
            return self.label_results
        fitted = dict(zip(self.labels, as_json(estimates_by_label(self.scored).tolist()), strict=True))
        rows = self.label_results.items()
        return {name: row | dict(zip(ESTIMATES, fitted[name], strict=True)) for name, row in rows}

    @cached_property
    def label_results(self) -> dict[str, Any]:
        """`per_label` without the figures that take a regression, which makes it quicker."""
        return self.first_labels(len(self.labels))

    def first_labels(self, most: int) -> dict[str, Any]:
        """The first entries of `per_label`, without making them all."""
        labels = self.statistics.worst_first[:most]
        return dict(zip(self._names(labels), self.statistics.label_results(labels), strict=True))

    @needs(Need.EVERY_SCORE, Need.WHOLE_ROWS)
    def clinical_figures(self, label: int | str) -> dict[str, Any]:
        """One label's calibration slope and intercept, O/E and AUROC, with intervals that allow for groups.

        Parameters
        ----------
        label : int or str
            The label's position or name.

        Returns
        -------
        dict
            `slope`, `intercept`, `observed_over_expected` and `auroc`, and the 95% interval of each, as in
            `slope_interval`. None stands for what is undefined. An interval needs ten groups, or rows, with a
            positive, and ten with a negative. `without_logit` counts the scores of exactly 0 or 1, which the
            slope and the intercept leave out.

        Examples
        --------
        >>> import mlcc
        >>> result = mlcc.evaluate([1, 0, 1, 0], [0.25, 0.5, 0.125, 0.125], labels=["cat"])
        >>> result.clinical_figures("cat")["observed_over_expected"]
        2.0
        """
        return clinical_figures(self._column(label))

    @property
    def flagged(self) -> list[str]:
        """The overconfident and underconfident labels, the worst first."""
        return self._names(self.statistics.flagged)

    @property
    @needs(Need.EVERY_SCORE)
    def claimed(self) -> float:
        """The mean probability of all entries at 0.5 and above."""
        high = self.statistics.verdicts.high
        return float(ratio(high.expected.sum(), high.count.sum()))

    @property
    @needs(Need.EVERY_SCORE)
    def observed(self) -> float:
        """The share of those entries that are true."""
        high = self.statistics.verdicts.high
        return float(ratio(high.positives.sum(), high.count.sum()))

    @property
    @needs(Need.WHOLE_ROWS)
    def mixup(self) -> str | None:
        """What the scores look like, where that is not a probability of each label.

        One of "probabilities as logits", "sigmoid twice", "decisions", "softmax" and None. Top-k scores may
        be "inverted" too.
        """
        return self.statistics.score_format

    @property
    @needs(Need.EVERY_SCORE, Need.WHOLE_ROWS)
    def skill(self) -> str:
        """How the mean AUROC stands to chance.

        One of "clear", "uneven", "slight", "none", "inverted" and "too few rows to tell".
        """
        return self.statistics.skill.verdict(lambda: self.uncertainty.interval("auroc"))

    @property
    @needs(Need.EVERY_SCORE, Need.WHOLE_ROWS)
    def labels_without_skill(self) -> list[str]:
        """The labels with 20 positives, 20 negatives and an AUROC under 0.6, the lowest first."""
        return self._by_auroc(self.statistics.skill.lacking())

    @property
    @needs(Need.EVERY_SCORE, Need.WHOLE_ROWS)
    def inverted_labels(self) -> list[str]:
        """The labels whose negatives outscore their positives far beyond chance, the lowest AUROC first."""
        return self._by_auroc(self.statistics.skill.directions() < 0)

    # Top-k scores

    @property
    @needs(Need.LISTS)
    def listed(self) -> int:
        """Of top-k scores, the number of listed entries whose true label is known."""
        return self.statistics.listed

    @property
    @needs(Need.LISTS)
    def unknown(self) -> int:
        """Of top-k scores, the number of listed entries whose true label is unknown."""
        return self.statistics.unknown

    @property
    @needs(Need.LISTS)
    def bands(self) -> list[dict[str, Any]]:
        """Of top-k scores, a verdict for each band of frequency, the rarest first.

        A band holds the labels that are listed, or were true in training, from `fewest` to `most` times. It
        also has `labels` (their number), and the keys of `per_label` that do not need a threshold.
        """
        return self.statistics.bands

    @property
    def flagged_bands(self) -> list[dict[str, Any]]:
        """Those of `bands` that are overconfident or underconfident."""
        return [band for band in self.bands if is_flagged(band["verdict"])]

    @property
    @needs(Need.LISTS)
    def n_judged(self) -> int:
        """Of top-k scores, how many labels have enough evidence for a verdict of their own."""
        return len(self.statistics.judged)

    # Slices

    @cached_property
    @needs(Need.WHOLE_ROWS)
    def slices(self) -> dict[str, Self]:
        """For each value of `by`, a result like this one for its rows. Empty without `by`."""
        return {name: self._of_rows(rows) for name, rows in self.scored.rows_of_slices().items()}

    @cached_property
    def slices_at_fault(self) -> list[str]:
        """The slices with too little skill, or a flag that their number does not explain. Worst first."""
        # A Bonferroni correction over the slices, with half the risk left to the verdicts on all rows.
        risk = RISK / 2 / max(1, len(self.slices))
        return [
            name
            for name in self.slices_worst_first
            if self.slices[name].statistics.verdicts.p_value <= risk or self.slices[name].skill in POOR
        ]

    @property
    def worst_slice(self) -> str | None:
        """The first slice at fault, or else the one whose labels' ECE is furthest above its floor."""
        return next(iter(self.slices_at_fault or self.slices_worst_first), None)

    @cached_property
    def slices_worst_first(self) -> list[str]:
        """The slices' names by the size of their error. A count of flags would only find the largest."""
        require(self.kind, "The worst slice", Need.EVERY_SCORE)

        def sort_key(name: str) -> tuple[bool, float]:
            part = self.slices[name]
            bins = part.statistics.sums.bins
            ece_above_floor = float(np.nan_to_num(defined_mean(bins.ece - bins.floor)))
            return part.skill not in POOR, -ece_above_floor

        return sorted(self.slices, key=sort_key)

    def _of_rows(self, rows: Indices) -> Self:
        statistics, decisions = self.statistics, self.statistics.decisions
        return type(self)(
            replace(self.scored.take(rows), slices=None, slicing=None),
            bins=self.bins,
            decisions=None if decisions is None else decisions[self.scored.entries.of_rows(rows)],
            undecided=statistics.undecided,
            frequencies=statistics.frequencies,
        )

    def to_dict(self) -> dict[str, Any]:
        """What `mlcc evaluate --json` prints. None stands for an undefined figure."""
        figures = self._summary() | self._read("labels", "labels_without_decisions", "per_label")
        if self.kind.has(Need.WHOLE_ROWS):
            # Top-k scores have too many labels to list again for each slice.
            slices, in_full = self.slices.items(), self.kind.has(Need.EVERY_SCORE)
            figures["slices"] = {
                name: part.to_dict() if in_full else part._summary() for name, part in slices
            }
        return figures

    def _summary(self) -> dict[str, Any]:
        # The intervals are read before the measures at k, whose lists would add to their peak of memory.
        others = self._read(*_JSON_KEYS[self.kind])
        figures = self._read("grouped_by", "rows", "bins", *metrics_for(self.kind))
        return {"format_version": FORMAT_VERSION, "groups": self.n_groups} | figures | others

    def _read(self, *names: str) -> dict[str, Any]:
        return {name: as_json(getattr(self, name)) for name in names}

    def _names(self, labels: Iterable[int]) -> list[str]:
        return [self.labels[label] for label in labels]

    def _by_auroc(self, chosen: NDArray[np.bool_]) -> list[str]:
        order = np.argsort(self.statistics.label_aurocs, kind="stable")
        return self._names(order[chosen[order]])
