"""An evaluation of top-k scores as terminal text, as a page and as a notebook cell."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlcc.data.names import counted
from mlcc.files import write_text
from mlcc.metrics.sparse import SPARSE_METRICS, SparseEvaluation
from mlcc.metrics.sparse.statistics import DEPTHS
from mlcc.report import charts, label_table, tables, terminal
from mlcc.report.answer import scope
from mlcc.report.commands import PYTHON, PythonCommands
from mlcc.report.evidence import claim_and_delivery, precision_of, rates, short_place
from mlcc.report.label_views import Views
from mlcc.report.names import slice_title
from mlcc.report.numbers import UNDEFINED, number, percent
from mlcc.report.page import Opening, render
from mlcc.report.sparse.answer import answer, band_title, notes
from mlcc.report.tables import Rows
from mlcc.report.thumbnails import Thumbnails

if TYPE_CHECKING:
    from mlcc.posthoc.fitting import Calibration

_LABELS_IN_BRIEF = 5
_TILES = {
    "listed_share": "True labels listed",
    "ndcg_at_5": "Ranking (nDCG@5)",
    "ece": "Calibration error (ECE)",
    "micro_f1": "Micro F1",
}
_HEADLINE_METRICS = ("listed_share", "micro_f1", "ece", "log_loss", "brier")


def evaluation_text(evaluation: SparseEvaluation, *, calibrated: bool = False, lead: str = "") -> str:
    said = answer(evaluation, calibrated=calibrated)
    parts = [
        terminal.paragraphs([said.headline, *said.findings, *filter(None, [lead])]),
        *map(terminal.table, _brief_tables(evaluation)),
        terminal.paragraphs([f"{scope(evaluation)}.", *notes(evaluation), f"Next: {said.next_step}"]),
    ]
    return "\n\n".join(parts)


def evaluation_cell(evaluation: SparseEvaluation, *, calibrated: bool = False, lead: str = "") -> str:
    said = answer(evaluation, calibrated=calibrated)
    sentences = [*said.findings, *filter(None, [lead]), *notes(evaluation)]
    return render("cell.html", headline=said.headline, sentences=sentences, tables=_brief_tables(evaluation))


def write_evaluation(
    path: str | Path,
    evaluation: SparseEvaluation,
    *,
    title: str,
    lead: str = "",
    calibrated: bool = False,
    applied: "Calibration | None" = None,
    commands: PythonCommands = PYTHON,
    thumbnails: Thumbnails | None = None,
) -> None:
    said = answer(evaluation, calibrated=calibrated)
    per_label = evaluation.first_labels(label_table.MOST_TOP_K_LABELS)
    page = render(
        "sparse.html",
        title=title,
        opening=Opening(
            said,
            scope=f"{scope(evaluation)}, {counted(evaluation.listed, 'listed score')}",
            lead=lead,
            command=commands.after(evaluation, said, applied),
            tiles=tables.tiles(evaluation, _TILES),
            notes=["Ranges are 95% intervals.", *notes(evaluation)],
        ),
        sections=(),
        result=evaluation,
        labels=label_table.of_evaluation(per_label, len(evaluation.labels), sparse=True),
        views=Views({"": evaluation}, list(per_label), thumbnails),
        diagrams=[
            charts.reliability(evaluation, "Where decisions are made"),
            charts.tails(evaluation, "Near 0 and 1"),
        ],
        at_k=_at_k(evaluation),
        bands=bands(evaluation),
        slices=_slices(evaluation) if evaluation.slices else None,
        glossary=tables.all_metrics(evaluation, SPARSE_METRICS),
        tables=tables,
    )
    write_text(path, page, "report")


def bands(evaluation: SparseEvaluation) -> Rows:
    how = "True in training" if evaluation.training else "Times listed"
    rows = [[band_title(band), f"{band['labels']:,}", *_judged(band)] for band in evaluation.bands]
    if never := int(evaluation.scored.positives().sum()) - sum(
        band["positives"] for band in evaluation.bands
    ):
        labels = np.count_nonzero(evaluation._label_sums[3] * (evaluation._label_sums[0] == 0))
        rows.insert(0, ["0", f"{labels:,}", "never listed", UNDEFINED, UNDEFINED, f"{never:,}", "0%"])
    return [[how, "Labels", "Verdict", "Claims", "Delivers", "Positives", "Listed"], *rows]


def _brief_tables(evaluation: SparseEvaluation) -> list[Rows]:
    flagged = min(len(evaluation.flagged), _LABELS_IN_BRIEF)
    return [
        bands(evaluation),
        *[_labels(evaluation, flagged)] * bool(flagged),
        _at_k(evaluation),
        tables.headline_metrics(evaluation, _HEADLINE_METRICS),
        *[_slices(evaluation)] * bool(evaluation.slices),
    ]


def _labels(evaluation: SparseEvaluation, most: int) -> Rows:
    return [["Label", "Verdict", "Claims", "Delivers", "Positives", "Listed", "Prec.", "Recall"]] + [
        [name, *_judged(row), percent(precision_of(row)), percent(row["recall"])]
        for name, row in evaluation.first_labels(most).items()
    ]


def _judged(row: Any) -> list[str]:
    return [
        row["verdict"] + (f" ({short_place(row) or 'from 0.5'})" if row["evidence"] else ""),
        *rates(*claim_and_delivery(row)),
        f"{row['positives']:,}",
        percent(row["positives_listed"] / row["positives"] if row["positives"] else None),
    ]


def _at_k(evaluation: SparseEvaluation) -> Rows:
    measures = {"precision": "Precision", "recall": "Recall", "ndcg": "nDCG", "psp": "PSP", "ece": "ECE"}
    return [["First k labels", *measures.values()]] + [
        [str(k), *(number(getattr(evaluation, f"{name}_at_{k}")) for name in measures)] for k in DEPTHS
    ]


def _slices(evaluation: SparseEvaluation) -> Rows:
    return [["Slice", "Rows", "Listed", "nDCG@5", "Micro F1", "ECE", "Floor", "Bands at fault"]] + [
        [
            slice_title(name),
            f"{part.rows:,}",
            percent(part.listed_share),
            *map(number, (part.ndcg_at_5, part.micro_f1, part.ece, part.ece_floor)),
            f"{len(part.flagged_bands)} of {len(part.bands)}",
        ]
        for name, part in evaluation.slices.items()
    ]
