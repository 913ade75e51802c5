"""Every figure for one model's scores, of any kind. Each is computed when first asked for."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from mlcc.data.score_set import ScoreSet
from mlcc.errors import InputError, did_you_mean
from mlcc.metrics.arithmetic import Indices, as_json, defined_mean, ratio
from mlcc.metrics.at_k import Frequencies
from mlcc.metrics.bins import TAIL_EDGES, Reliability, bin_of, even_edges, tail_bin_of
from mlcc.metrics.bounded.sketch import Sketch
from mlcc.metrics.catalogue import Metrics, metrics_for
from mlcc.metrics.intervals.bootstrap import Bootstrap
from mlcc.metrics.intervals.uncertainty import Uncertainty
from mlcc.metrics.mistakes import Mistake, most_confident
from mlcc.metrics.skill import POOR
from mlcc.metrics.statistics.base import Statistics
from mlcc.metrics.statistics.bounded import BoundedStatistics, Bounds
from mlcc.metrics.statistics.dense import DenseStatistics
from mlcc.metrics.statistics.top_k import TopKStatistics
from mlcc.metrics.verdicts import RISK, is_flagged
from mlcc.support import Kind, Need, require

FORMAT_VERSION = 1
_ROW_STATISTICS: dict[Kind, Any] = {Kind.DENSE: DenseStatistics, Kind.TOP_K: TopKStatistics}
# What the JSON has beside the metrics and the labels.
_JSON_KEYS = {
    Kind.DENSE: (
        *("ece_at_k", "claimed", "observed", "best_cut", "intervals", "flagged", "skill", "mixup"),
        *("labels_without_skill", "inverted_labels", "labels_without_positives"),
        *("slices_at_fault", "worst_slice"),
    ),
    Kind.TOP_K: ("sparse", "listed", "unknown", "best_cut", "intervals", "mixup", "bands", "flagged"),
    Kind.BOUNDED: ("bounds", "label_bounds", "flagged"),
}
Method = TypeVar("Method", bound=Callable)


def _needs(*needs: Need) -> Callable[[Method], Method]:
    """For what only some kinds of scores have."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def checked(self: "Evaluation", *arguments: Any, **keywords: Any) -> Any:
            require(self.kind, method.__name__, *needs)
            return method(self, *arguments, **keywords)

        return cast(Method, checked)

    return decorate


class Evaluation(Metrics):
    """The metrics of one model's scores, with intervals and verdicts.

    `decisions` has 0, 1 or NaN for each entry, and replaces the cut at 0.5 in precision, recall and F1.
    `undecided` marks the labels with no threshold. `frequencies` says how common the labels were in training.
    """

    statistics: Any  # a `Statistics` of this kind of scores; `_needs` guards what not all of them have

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
    @_needs(Need.WHOLE_ROWS)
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
    @_needs(Need.EVERY_SCORE)
    def labels_without_positives(self) -> list[str]:
        """The labels with no positive in these rows, which are left out of mAP and the macro means."""
        return self._names(np.flatnonzero(self.statistics.sums.positives == 0))

    @property
    @_needs(Need.WHOLE_ROWS)
    def best_cut(self) -> float:
        """The score from which `best_micro_f1` says yes."""
        return self.statistics.pooled.best_cut

    @cached_property
    @_needs(Need.WHOLE_ROWS)
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% intervals as (low, high), by metric. NaN with one row or group, or an undefined metric."""
        return {name: self.uncertainty.interval(name) for name in self.uncertainty.metrics}

    @cached_property
    @_needs(Need.WHOLE_ROWS)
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
        `log_loss`, `brier`, `sensitivity` and `specificity`. Top-k scores add `positives_listed`, and their
        `known`, `claimed` and `observed` are of all the label's listed entries.
        """
        return self.label_results

    @cached_property
    def label_results(self) -> dict[str, Any]:
        """`per_label` without the figures that take a regression, which makes it quicker."""
        return self.first_labels(len(self.labels))

    def first_labels(self, most: int) -> dict[str, Any]:
        """The first entries of `per_label`, without making them all."""
        labels = self.statistics.worst_first[:most]
        return dict(zip(self._names(labels), self.statistics.label_results(labels), strict=True))

    @property
    def flagged(self) -> list[str]:
        """The overconfident and underconfident labels, the worst first."""
        return self._names(self.statistics.flagged)

    @property
    @_needs(Need.EVERY_SCORE)
    def claimed(self) -> float:
        """The mean probability of all entries at 0.5 and above."""
        high = self.statistics.verdicts.high
        return float(ratio(high.expected.sum(), high.count.sum()))

    @property
    @_needs(Need.EVERY_SCORE)
    def observed(self) -> float:
        """The share of those entries that are true."""
        high = self.statistics.verdicts.high
        return float(ratio(high.positives.sum(), high.count.sum()))

    @property
    @_needs(Need.WHOLE_ROWS)
    def mixup(self) -> str | None:
        """What the scores look like, where that is not a probability of each label.

        One of "probabilities as logits", "sigmoid twice", "decisions", "softmax" and None. Top-k scores may
        be "inverted" too.
        """
        return self.statistics.score_format

    @property
    @_needs(Need.EVERY_SCORE, Need.WHOLE_ROWS)
    def skill(self) -> str:
        """How the mean AUROC stands to chance.

        One of "clear", "uneven", "slight", "none", "inverted" and "too few rows to tell".
        """
        return self.statistics.skill.verdict(lambda: self.uncertainty.interval("auroc"))

    @property
    @_needs(Need.EVERY_SCORE, Need.WHOLE_ROWS)
    def labels_without_skill(self) -> list[str]:
        """The labels with 20 positives, 20 negatives and an AUROC under 0.6, the lowest first."""
        return self._by_auroc(self.statistics.skill.lacking())

    @property
    @_needs(Need.EVERY_SCORE, Need.WHOLE_ROWS)
    def inverted_labels(self) -> list[str]:
        """The labels whose negatives outscore their positives far beyond chance, the lowest AUROC first."""
        return self._by_auroc(self.statistics.skill.directions() < 0)

    # Top-k scores

    @property
    @_needs(Need.LISTS)
    def listed(self) -> int:
        """Of top-k scores, the number of listed entries whose true label is known."""
        return self.statistics.listed

    @property
    @_needs(Need.LISTS)
    def unknown(self) -> int:
        """Of top-k scores, the number of listed entries whose true label is unknown."""
        return self.statistics.unknown

    @property
    @_needs(Need.LISTS)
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
    @_needs(Need.LISTS)
    def n_judged(self) -> int:
        """Of top-k scores, how many labels have enough evidence for a verdict of their own."""
        return len(self.statistics.judged)

    # Diagrams and mistakes

    @cached_property
    def reliability(self) -> Reliability:
        """The pooled bins of `ece`, for `mlcc.report.plot_reliability`.

        The bands of a bounded accumulator take its entries as independent.
        """
        if not self.kind.has(Need.WHOLE_ROWS):
            return self.statistics.pooled_bins.reliability(even_edges(self.bins))
        return self.uncertainty.reliability(even_edges(self.bins), lambda p: bin_of(p, self.bins))

    @cached_property
    @_needs(Need.WHOLE_ROWS)
    def tail_reliability(self) -> Reliability:
        """Pooled bins that narrow towards 0 and 1, where most scores lie."""
        return self.uncertainty.reliability(TAIL_EDGES, tail_bin_of)

    @_needs(Need.WHOLE_ROWS)
    def label_reliability(self, label: int | str, *, fewest: int = 0) -> Reliability:
        """The bins of one label's reliability diagram.

        Parameters
        ----------
        label : int or str
            The label's position or name.
        fewest : int, default=0
            A bin with fewer entries than this joins a neighbour.

        Returns
        -------
        Reliability
            The arrays `left`, `right`, `count`, `claimed`, `observed`, `low` and `high`, with a value for
            each bin that has entries. `mlcc.report.plot_reliability` draws them.

        Examples
        --------
        >>> import mlcc
        >>> result = mlcc.evaluate([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1], labels=["cat"], bins=2)
        >>> result.label_reliability("cat").count.tolist()
        [1, 3]
        """
        if isinstance(label, str) and label not in self.labels:
            raise InputError(f"There is no label {label!r}.{did_you_mean(label, self.labels)}")
        position = self.labels.index(label) if isinstance(label, str) else range(len(self.labels))[label]
        (column,) = self.scored.columns(np.array([position]))
        return self.statistics.label_reliability(column, fewest)

    @_needs(Need.WHOLE_ROWS)
    def mistakes(self, *, truth: int, most: int = 10) -> list[Mistake]:
        """The entries that the model got wrong most confidently.

        Parameters
        ----------
        truth : {0, 1}
            0 for false alarms, 1 for misses.
        most : int, default=10
            The most entries to return.

        Returns
        -------
        list of Mistake
            The worst first. Each has `row` (its id, or its position from 0), `label` and `probability`.

        Examples
        --------
        >>> import mlcc
        >>> mlcc.evaluate([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1], labels=["cat"]).mistakes(truth=0)
        [Mistake(row='1', label='cat', probability=0.8)]
        """
        return [
            Mistake(self.scored.row_id(row), self.labels[label], p)
            for row, label, p in most_confident(self.scored, truth, most)
        ]

    # Slices

    @cached_property
    @_needs(Need.WHOLE_ROWS)
    def slices(self) -> dict[str, Self]:
        """For each value of `by`, a result like this one for its rows. Empty without `by`."""
        if self.scored.slices is None:
            return {}
        names, slice_of = np.unique(self.scored.slices, return_inverse=True)
        return {str(name): self._of_rows(np.flatnonzero(slice_of == i)) for i, name in enumerate(names)}

    @cached_property
    def slices_at_fault(self) -> list[str]:
        """The slices with too little skill, or a flag that their number does not explain. Worst first."""
        # Half the risk, since the verdicts on all rows take their own.
        risk = RISK / 2 / max(1, len(self.slices))
        return [
            name
            for name in self._slices_worst_first
            if self.slices[name].statistics.verdicts.p_value <= risk or self.slices[name].skill in POOR
        ]

    @property
    def worst_slice(self) -> str | None:
        """The first slice at fault, or else the one whose labels' ECE is furthest above its floor."""
        return next(iter(self.slices_at_fault or self._slices_worst_first), None)

    @cached_property
    def _slices_worst_first(self) -> list[str]:
        """By the size of their error, since a count of flags would only find the slice with the most rows."""
        require(self.kind, "The worst slice", Need.EVERY_SCORE)

        def merit(name: str) -> tuple[bool, float]:
            part = self.slices[name]
            bins = part.statistics.sums.bins
            return part.skill not in POOR, float(np.nan_to_num(defined_mean(bins.floor - bins.ece)))

        return sorted(self.slices, key=merit)

    def _of_rows(self, rows: Indices) -> Self:
        statistics, decisions = self.statistics, self.statistics.decisions
        return type(self)(
            replace(self.scored.take(rows), slices=None),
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
            slices = self.slices.items()
            figures["slices"] = {
                name: part._summary() if self.sparse else part.to_dict() for name, part in slices
            }
        return figures

    def _summary(self) -> dict[str, Any]:
        figures = self._read("rows", "bins", *metrics_for(self.kind), *_JSON_KEYS[self.kind])
        return {"format_version": FORMAT_VERSION, "groups": self.n_groups} | figures

    def _read(self, *names: str) -> dict[str, Any]:
        return {name: as_json(getattr(self, name)) for name in names}

    def _names(self, labels: Iterable[int]) -> list[str]:
        return [self.labels[label] for label in labels]

    def _by_auroc(self, chosen: NDArray[np.bool_]) -> list[str]:
        order = np.argsort(self.statistics.label_aurocs, kind="stable")
        return self._names(order[chosen[order]])
