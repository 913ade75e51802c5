"""The figures of each label and slice as one flat table, for a spreadsheet or a paper."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlcc.console import progress
from mlcc.data.names import escape_formula
from mlcc.files import write_text
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.names import slice_title
from mlcc.support import Need

_ALL_ROWS = "(all)"
_LEADING = ("slice", "label", "verdict", "known", "positives")


def figures_by_label(evaluation: Evaluation) -> dict[str, list[Any]]:
    """A line for each label on all rows, and then on each slice. The labels keep the order of the scores."""
    parts = [(_ALL_ROWS, evaluation), *((slice_title(name), part) for name, part in _slices(evaluation))]
    lines = []
    with progress("Figures of each label", len(parts) * len(evaluation.labels)) as advance:
        for title, part in parts:
            for line in _lines(part):
                lines.append({"slice": title} | line if len(parts) > 1 else line)
                advance(1)
    names = list(dict.fromkeys(name for line in lines for name in line))
    names = [*(name for name in _LEADING if name in names), *(name for name in names if name not in _LEADING)]
    return {name: [line.get(name) for line in lines] for name in names}


def write_figures(path: Path, evaluation: Evaluation) -> None:
    columns, text = figures_by_label(evaluation), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for line in zip(*columns.values(), strict=True):
        writer.writerow(escape_formula(cell) if isinstance(cell, str) else cell for cell in line)
    write_text(path, text.getvalue(), "table of figures")


def _slices(evaluation: Evaluation) -> list[tuple[str, Evaluation]]:
    return list(getattr(evaluation, "slices", {}).items())  # a bounded accumulator has none


def _lines(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    is_clinical = evaluation.kind.has(Need.EVERY_SCORE, Need.WHOLE_ROWS)
    rows = evaluation.label_results if is_clinical else evaluation.per_label
    for position, label in enumerate(evaluation.labels):
        clinical = evaluation.clinical_figures(position) if is_clinical else {}
        line: dict[str, Any] = {"label": label}
        for name, value in (clinical | rows[label]).items():
            if name.endswith("_interval"):
                figure = name.removesuffix("_interval")
                line[f"{figure}_low"], line[f"{figure}_high"] = value or (None, None)
            elif not isinstance(value, list | dict):  # the JSON has what is nested
                line[name] = value
        yield line
