"""A benchmark's page: a ranking for each model, the tables, and the figures."""

import os
from pathlib import Path
from urllib.parse import quote

from mlcc.benchmark import answer
from mlcc.benchmark.grid import Cell
from mlcc.benchmark.plots import Sheet
from mlcc.benchmark.tables import CALIBRATED_LOG_LOSS, LOG_LOSS, ResultTable, Row
from mlcc.files import write_text
from mlcc.report.page import Opening, render
from mlcc.training.folder import RunFolder


def write_page(
    path: Path,
    title: str,
    ranked: list[ResultTable],
    tables: list[ResultTable],
    sheets: dict[str, dict[str, Sheet]],
    failures: dict[Cell, str],
) -> None:
    """`ranked` is the grid's first table on each data set, and `sheets` holds each data set's figures."""

    def link_to(run: Path) -> str:
        report = RunFolder(run).report
        return quote(Path(os.path.relpath(report if report.exists() else run, path.parent)).as_posix())

    page = render(
        "benchmark.html",
        title=title,
        opening=Opening(answer.answer(ranked, len(failures))),
        sections=(),
        ranked=ranked,
        by_other_measures=answer.by_other_measures(ranked),
        tables=tables,
        sheets=sheets,
        failures=[[str(cell), cause] for cell, cause in failures.items()],
        in_order=_in_order,
        link_to=link_to,
        log_loss=LOG_LOSS,
        calibrated_log_loss=CALIBRATED_LOG_LOSS,
    )
    write_text(path, page, "report")


def _in_order(rows: dict[str, Row]) -> list[tuple[str, Row]]:
    return sorted(rows.items(), key=lambda item: item[1].entries[LOG_LOSS].mean)
