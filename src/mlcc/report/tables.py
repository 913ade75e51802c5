"""Tables as rows of plain cells, the header first. The terminal and the page share them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlcc.metrics.at_k import DEPTHS
from mlcc.metrics.bins import Reliability
from mlcc.metrics.catalogue import METRICS, metrics_for
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.evidence import claim_and_delivery, precision_of, rates, verdict_with_range
from mlcc.report.names import Labels, slice_title
from mlcc.report.numbers import UNDEFINED, number, percent, span

Rows = list[list[str]]

HEADLINE_METRICS = ("map", "ece", "ace", "mce", "log_loss", "brier", "macro_f1")
_DIAGNOSTIC = ("AUROC", "Sens.", "Spec.")
_FOR_PAPERS = re.compile(r"cf1|top3_\w+")
_AT_OTHER_K = re.compile(r"\w+_at_(1|3|10)")


def headline_metrics(evaluation: Evaluation, names: Sequence[str] = HEADLINE_METRICS) -> Rows:
    return [["Metric", "Value", "95% interval"]] + [
        [METRICS[name].title, number(getattr(evaluation, name)), _interval(evaluation, name)]
        for name in names
    ]


def all_metrics(evaluation: Evaluation, *, every_k: bool) -> Rows:
    """Tabulate every metric with its meaning. Without `every_k`, each measure at k appears once, at k = 5."""
    with_interval = evaluation.uncertainty.metrics
    return [["Metric", "Value", "95% interval", "What it says"]] + [
        [
            name,
            number(getattr(evaluation, name)),
            _interval(evaluation, name) if name in with_interval else "",
            metric.meaning + (f"; {metric.better} is better" if metric.better else ""),
        ]
        for name, metric in metrics_for(evaluation.kind).items()
        if not _FOR_PAPERS.fullmatch(name) and (every_k or not _AT_OTHER_K.fullmatch(name))
    ]


def at_k(evaluation: Evaluation) -> Rows:
    measures = {"precision": "Precision", "recall": "Recall", "ndcg": "nDCG", "psp": "PSP", "ece": "ECE"}
    return [["First k labels", *measures.values()]] + [
        [str(k), *(number(getattr(evaluation, f"{name}_at_{k}")) for name in measures)]
        for k in DEPTHS
        if k <= len(evaluation.labels)
    ]


def _interval(evaluation: Evaluation, metric: str) -> str:
    return span(*evaluation.uncertainty.interval(metric))


def worst_labels(evaluation: Evaluation, most: int) -> Rows:
    rows = [["Label", "Verdict", "Claims", "Delivers", "Positives", "AP", *_DIAGNOSTIC, "Prec."]] + [
        [
            Labels(name),
            verdict_with_range(row),
            *rates(*claim_and_delivery(row)),
            f"{row['positives']:,}",
            number(row["ap"], 3),
            *_diagnostic(row["auroc"], row["sensitivity"], row["specificity"]),
            percent(precision_of(row)),
        ]
        for name, row in list(evaluation.label_results.items())[:most]
    ]
    # At the cut of 0.5, precision only repeats "Delivers".
    return rows if evaluation.has_thresholds else [row[:-1] for row in rows]


def slices(evaluation: Evaluation) -> Rows:
    return [["Slice", "Rows", "ECE", "95% interval", "Floor", "Claims", "Delivers", "Flagged"]] + [
        [
            slice_title(name),
            f"{part.rows:,}",
            number(part.ece),
            _interval(part, "ece"),
            number(part.ece_floor),
            percent(part.claimed),
            percent(part.observed),
            Labels(part.flagged, 2) if part.flagged else "none",
        ]
        for name, part in evaluation.slices.items()
    ]


def slices_in_brief(evaluation: Evaluation) -> Rows:
    return [["Slice", "Rows", "ECE", "mAP", *_DIAGNOSTIC, "Labels flagged"]] + [
        [
            slice_title(name),
            f"{part.rows:,}",
            number(part.ece),
            number(part.map, 3),
            *_diagnostic(part.auroc, part.sensitivity, part.specificity),
            f"{len(part.flagged):,}",
        ]
        for name, part in evaluation.slices.items()
    ]


def clinical(evaluation: Evaluation, labels: Sequence[str]) -> Rows:
    titles = {"slope": "Slope", "intercept": "Intercept", "observed_over_expected": "O/E", "auroc": "AUROC"}

    def cell(figures: Mapping[str, Any], name: str) -> str:
        low, high = figures[f"{name}_interval"]
        return number(figures[name], 2) + ("" if low is None else f" ({span(low, high, 2)})")

    by_label = {label: evaluation.clinical_figures(label) for label in labels}
    return [["Label", *titles.values()]] + [
        [Labels(label), *(cell(figures, name) for name in titles)] for label, figures in by_label.items()
    ]


def slice_rankings(evaluation: Evaluation) -> Rows:
    return [["Slice", "mAP", *_DIAGNOSTIC]] + [
        [slice_title(name), number(part.map, 3), *_diagnostic(part.auroc, part.sensitivity, part.specificity)]
        for name, part in evaluation.slices.items()
    ]


def _diagnostic(auroc: float | None, sensitivity: float | None, specificity: float | None) -> list[str]:
    """Format the three, with a decimal because the specificities of rare labels all round to 100%."""
    return [number(auroc, 3), percent(sensitivity, 1), percent(specificity, 1)]


def by_rarity(evaluation: Evaluation) -> Rows:
    """The labels in thirds, by how many positives they have."""
    ordered = sorted(evaluation.label_results.values(), key=lambda row: row["positives"])
    rows = [["Labels", "Positives", "mAP", "Claims", "Delivers", "Flagged"]]
    thirds = np.array_split(np.arange(len(ordered)), 3)
    for title, third in zip(("Rare", "Middling", "Common"), thirds, strict=True):
        part = [ordered[index] for index in third]
        precisions = [row["ap"] for row in part if row["ap"] is not None]
        confident = sum(row["confident"] for row in part) or math.nan
        rows.append(
            [
                title,
                "–".join(dict.fromkeys(f"{row['positives']:,}" for row in (part[0], part[-1]))),
                number(sum(precisions) / len(precisions), 3) if precisions else UNDEFINED,
                percent(sum(row["confident"] * (row["claimed"] or 0) for row in part) / confident),
                percent(sum(row["confident"] * (row["observed"] or 0) for row in part) / confident),
                f"{sum(row['fault'] is not None for row in part):,} of {len(part):,}",
            ]
        )
    return rows


def bins(reliability: Reliability) -> Rows:
    return [["Scores", "Entries", "Claimed", "True", "95% band"]] + [
        [f"{left:.3f} to {right:.3f}", f"{count:,}", number(claimed), number(observed), span(low, high)]
        for left, right, count, claimed, observed, low, high in zip(*vars(reliability).values(), strict=True)
    ]
