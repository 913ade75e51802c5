"""The table of labels that every page has: sorted, searched, and leading to each label's view."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mlcc.metrics.bins import Reliability
from mlcc.report import evidence
from mlcc.report.numbers import number, percent
from mlcc.support import Kind, Need

MAX_TOP_K_LABELS = 1000
Cell = tuple[float | None, str]  # what it is sorted by, and its text


class LabelRow(NamedTuple):
    name: str
    verdict: str
    detail: str
    cells: list[Cell]
    tone: str = ""  # the class that colours it, where the verdict's first word does not


class LabelTable(NamedTuple):
    verdict_heading: str
    headings: list[str]
    rows: list[LabelRow]
    of: int  # the number of labels in all


def count(value: int) -> Cell:
    return value, f"{value:,}"


def share(value: float | None, digits: int = 0) -> Cell:
    return _sortable(value), percent(value, digits)


def figure(value: float | None, digits: int = 4) -> Cell:
    return _sortable(value), number(value, digits)


def from_text(text: str) -> Cell:
    """Make a cell from a percentage or a threshold. A text such as "never" gets no value to sort by."""
    return float(text.removesuffix("%")) if text[-1] in "0123456789%" else None, text


def of_dense_scores(per_label: Mapping[str, Any]) -> LabelTable:
    def figures(row: Any) -> dict[str, Cell]:
        return {
            "AP": figure(row["ap"], 3),
            "AUROC": figure(row["auroc"], 3),
            "ECE": figure(row["ece"]),
            "Floor": figure(row["ece_floor"]),
            "Prec.": share(evidence.precision_of(row)),
            "Sens.": share(row["sensitivity"], 1),
            "Spec.": share(row["specificity"], 1),
        }

    def detail(row: Any) -> str:
        says_more = len(row["evidence"]) > 1 or evidence.short_range(row)
        return f"It {evidence.described(row)}." if says_more else ""

    return _with_verdicts(per_label, len(per_label), figures, detail)


def of_top_k_scores(per_label: Mapping[str, Any], n_labels: int) -> LabelTable:
    def figures(row: Any) -> dict[str, Cell]:
        return {
            "Listed": share(row["positives_listed"] / row["positives"] if row["positives"] else None),
            "Prec.": share(evidence.precision_of(row)),
            "Recall": share(row["recall"]),
        }

    def detail(row: Any) -> str:
        return f"It {evidence.described_with_range(row)}." if row["evidence"] else ""

    return _with_verdicts(per_label, n_labels, figures, detail)


def _with_verdicts(
    per_label: Mapping[str, Any],
    n_labels: int,
    figures: Callable[[Any], dict[str, Cell]],
    detail: Callable[[Any], str],
) -> LabelTable:
    def cells(row: Any) -> dict[str, Cell]:
        claimed, observed = evidence.claim_and_delivery(row)
        texts = evidence.rates(claimed, observed)
        first = {"Claims": (claimed, texts[0]), "Delivers": (observed, texts[1])}
        return first | {"Positives": count(row["positives"])} | figures(row)

    rows = [
        LabelRow(name, row["verdict"], detail(row), [*cells(row).values()]) for name, row in per_label.items()
    ]
    return LabelTable("Verdict", list(cells(next(iter(per_label.values())))), rows, n_labels)


def labels_to_show(labels: list[Any], kind: Kind) -> list[Any]:
    """Keep all labels of dense scores, but only the first of top-k scores, where most have few entries."""
    return labels if kind.has(Need.EVERY_SCORE) else labels[:MAX_TOP_K_LABELS]


def sketch(bins: Reliability) -> tuple[str, str]:
    """Return a reliability diagram's band and line as SVG points on a 100 × 100 square.

    A matplotlib figure for each of 1,000 labels would take a minute.
    """
    x = np.rint(100 * bins.claimed).astype(int)

    def points(shares: np.ndarray) -> list[str]:
        return [f"{a},{b}" for a, b in zip(x, np.rint(100 - 100 * shares).astype(int), strict=True)]

    band = points(bins.high) + points(bins.low)[::-1]
    line = points(bins.observed)
    if len(line) == 1:  # SVG draws a lone point only as a line of no length
        line *= 2
    return " ".join(band), " ".join(line)


def _sortable(value: float | None) -> float | None:
    return None if value is None or np.isnan(value) else value
