"""Every metric: its name, title, meaning, direction and needs. A new one is a function and a line here."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal, Self, overload

from mlcc.metrics import functions
from mlcc.metrics.at_k import DEPTHS, RowTerms, TopLabels
from mlcc.metrics.functions import RatioOverRows
from mlcc.support import Kind, Need, require, unsupported

_EVERY_SCORE, _WHOLE_ROWS = (Need.EVERY_SCORE,), (Need.WHOLE_ROWS,)


@dataclass
class Metric:
    """An entry of the catalogue, which is also a read-only float attribute of `Metrics`."""

    title: str
    meaning: str
    better: Literal["higher", "lower"] | None  # None for a figure that is no measure of quality
    function: Callable[[Any], functions.Value]  # of its owner's `statistics`
    needs: tuple[Need, ...] = ()
    short_title: str = ""  # for a narrow column or the middle of a sentence; by default the title
    highest: float = 1  # that it can be

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.short_title = self.short_title or self.title
        direction = f" {self.better.capitalize()} is better." if self.better else ""
        self.__doc__ = f"{self.meaning}.{direction} NaN where the rows leave it undefined."

    @overload
    def __get__(self, metrics: None, owner: type) -> Self: ...
    @overload
    def __get__(self, metrics: object, owner: type) -> float: ...
    def __get__(self, metrics: Any, owner: type) -> Self | float:
        if metrics is None:
            return self
        kind = metrics.statistics.kind
        require(kind, self.name, *self.needs)
        if kind is Kind.ANSWERS and self.name not in _ESTIMATED:
            raise unsupported(kind, self.name, f"they give estimates of only {', '.join(_ESTIMATED)}")
        return self.of(metrics.statistics)

    def of(self, statistics: Any) -> float:
        if self.name not in statistics.metric_values:
            statistics.metric_values[self.name] = float(self.function(statistics))
        return statistics.metric_values[self.name]

    def __set__(self, metrics: object, value: float) -> None:
        raise AttributeError(f"{self.name} is computed from the scores, and cannot be set.")


def _of_decisions(title: str, meaning: str, name: str) -> Metric:
    return Metric(title, meaning, "higher", partial(functions.decision_average, name=name))


def _of_top3(metric: Metric, name: str) -> Metric:
    meaning = f"{metric.meaning}, where only a row's three highest scores can be called positive"
    function = partial(functions.top3_average, name=name)
    return Metric(f"{metric.title}, top 3", meaning, "higher", function, _EVERY_SCORE)


def _at_each_k(title: str, meaning: str, terms: Callable[[TopLabels, int], RowTerms]) -> list[Metric]:
    def at(k: int) -> Metric:
        first = "first label" if k == 1 else f"first {k} labels"
        function = RatioOverRows(lambda statistics: terms(statistics.top, k))
        return Metric(f"{title}@{k}", meaning.format(first), "higher", function, _WHOLE_ROWS)

    return [at(k) for k in DEPTHS]


def _ece_at(k: int) -> Metric:
    scores = "highest score" if k == 1 else f"{k} highest scores"
    return Metric(f"ECE@{k}", f"ECE of each row's {scores}", "lower", partial(functions.ece_at_k, k=k))


class Metrics:
    """The catalogue, as attributes that are computed when read. An entry is a pair with a score."""

    map = Metric(
        "mAP",
        "Mean average precision: how well each label's scores rank its positives first",
        "higher",
        functions.mean_average_precision,
        _EVERY_SCORE,
    )
    map_chance = Metric(
        "mAP of guessing",
        "The mAP of scores that are the same for every row: the labels' mean prevalence",
        None,
        functions.chance_average_precision,
        _EVERY_SCORE,
    )
    map_voc = Metric(
        "mAP (VOC)",
        "Mean average precision, with Pascal VOC's interpolated precision",
        "higher",
        functions.voc_mean_average_precision,
        _EVERY_SCORE,
        short_title="mAP",
    )
    auroc = Metric(
        "AUROC",
        "The chance that a positive outscores a negative: auroc_macro, or for top-k scores auroc_micro",
        "higher",
        functions.auroc,
    )
    auroc_macro = Metric(
        "Macro AUROC",
        "The chance that a positive outscores a negative, averaged over labels",
        "higher",
        functions.auroc_macro,
    )
    auroc_micro = Metric(
        "Micro AUROC",
        "The chance that a positive outscores a negative, with all labels' entries pooled",
        "higher",
        functions.auroc_micro,
    )

    ece = Metric(
        "ECE",
        "The mean gap between claimed and true rates, over equal-width bins of all labels' entries",
        "lower",
        functions.ece,
    )
    ece_floor = Metric(
        "ECE of a faultless model",
        "The ECE that chance alone would give perfectly calibrated scores",
        None,
        functions.ece_floor,
        short_title="floor",
    )
    mce = Metric("MCE", "The largest gap between claimed and true rates in any bin", "lower", functions.mce)
    ace = Metric(
        "ACE", "The mean gap between confidence and accuracy, over bins of equal size", "lower", functions.ace
    )
    classwise_ece = Metric(
        "ECE per label",
        "ECE for each label, averaged, so that opposite errors cannot cancel",
        "lower",
        functions.classwise_ece,
        _EVERY_SCORE,
        short_title="label ECE",
    )
    ece_ml = Metric(
        "ECE-ML",
        "Like classwise ECE, with scores above and below 0.5 weighing the same",
        "lower",
        functions.ece_ml,
        _EVERY_SCORE,
    )
    ece_at_1, ece_at_3, ece_at_5, ece_at_10 = (_ece_at(k) for k in DEPTHS)

    log_loss = Metric(
        "Log loss",
        "The mean of −ln(the probability given to the truth): it rewards scores both sharp and honest",
        "lower",
        functions.log_loss,
        short_title="log loss",
        highest=math.inf,
    )
    brier = Metric("Brier score", "The mean squared error of the probabilities", "lower", functions.brier)
    row_brier = Metric(
        "Squared error per row",
        "A row's summed squared error, with 1 for any true label that has no score",
        "lower",
        RatioOverRows(functions.row_brier),
        _WHOLE_ROWS,
        short_title="squared error per row",
        highest=math.inf,
    )

    listed_share = Metric(
        "True labels listed",
        "The share of true labels that are listed at all, which no threshold's recall can pass",
        "higher",
        RatioOverRows(functions.listed_share),
        (Need.LISTS,),
    )
    precision_at_1, precision_at_3, precision_at_5, precision_at_10 = _at_each_k(
        "Precision", "Of a row's {}, the share that is true", TopLabels.precision
    )
    recall_at_1, recall_at_3, recall_at_5, recall_at_10 = _at_each_k(
        "Recall", "The share of a row's true labels among its {}", TopLabels.recall
    )
    ndcg_at_1, ndcg_at_3, ndcg_at_5, ndcg_at_10 = _at_each_k(
        "nDCG", "The true ones among a row's {}, earlier ones counting more", TopLabels.ndcg
    )
    psp_at_1, psp_at_3, psp_at_5, psp_at_10 = _at_each_k(
        "PSP", "Propensity-scored precision of a row's {}: rare labels count more", TopLabels.psp
    )

    micro_precision = _of_decisions(
        "Micro precision", "Of all entries called positive, the share that are", "micro_precision"
    )
    micro_recall = _of_decisions("Micro recall", "Of all positives, the share found", "micro_recall")
    micro_f1 = _of_decisions("Micro F1", "The harmonic mean of micro precision and recall", "micro_f1")
    best_micro_f1 = Metric(
        "Micro F1 at the best cut",
        "The highest micro F1 of one cut for all labels, chosen on these very rows",
        "higher",
        functions.best_micro_f1,
        _WHOLE_ROWS,
    )
    row_recall = Metric(
        "Recall per row",
        "The mean share of a row's true labels that get a yes",
        "higher",
        RatioOverRows(functions.row_recall),
        _WHOLE_ROWS,
    )
    macro_precision = _of_decisions(
        "Macro precision", "Precision for each label, averaged", "macro_precision"
    )
    macro_recall = _of_decisions("Macro recall", "Recall for each label, averaged", "macro_recall")
    macro_f1 = _of_decisions("Macro F1", "F1 for each label, averaged", "macro_f1")
    cf1 = _of_decisions("CF1", "The harmonic mean of macro precision and recall", "cf1")
    sensitivity = _of_decisions(
        "Sensitivity", "The share of positives found, averaged over labels: macro recall", "macro_recall"
    )
    specificity = Metric(
        "Specificity",
        "The share of negatives called negative, averaged over labels",
        "higher",
        functions.specificity,
        _EVERY_SCORE,
    )

    top3_micro_precision = _of_top3(micro_precision, "micro_precision")
    top3_micro_recall = _of_top3(micro_recall, "micro_recall")
    top3_micro_f1 = _of_top3(micro_f1, "micro_f1")
    top3_macro_precision = _of_top3(macro_precision, "macro_precision")
    top3_macro_recall = _of_top3(macro_recall, "macro_recall")
    top3_macro_f1 = _of_top3(macro_f1, "macro_f1")
    top3_cf1 = _of_top3(cf1, "cf1")


METRICS = {name: metric for name, metric in vars(Metrics).items() if isinstance(metric, Metric)}

# Answers about a sample have their own inference, which gives these for all the scored rows.
_ESTIMATED = (
    "map",
    "auroc",
    "auroc_macro",
    "ece",
    "log_loss",
    "brier",
    *(f"{mean}_{rate}" for mean in ("micro", "macro") for rate in ("precision", "recall", "f1")),
)


@cache
def metrics_for(kind: Kind) -> Mapping[str, Metric]:
    """The metrics that this kind of input has."""
    if kind is Kind.ANSWERS:
        return {name: METRICS[name] for name in _ESTIMATED}
    return {name: metric for name, metric in METRICS.items() if kind.has(*metric.needs)}
