"""An evaluation as terminal text, as a page and as a notebook cell."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlcc.data.names import counted
from mlcc.files import write_text
from mlcc.metrics import Evaluation
from mlcc.metrics.verdicts import FEWEST_POSITIVES, GAP_THAT_MATTERS
from mlcc.report import charts, label_table, tables, terminal
from mlcc.report.answer import answer, caveats, scope
from mlcc.report.commands import PYTHON, PythonCommands
from mlcc.report.label_views import Views
from mlcc.report.names import slice_title
from mlcc.report.page import Opening, Section, render
from mlcc.report.thumbnails import Thumbnails

if TYPE_CHECKING:
    from mlcc.posthoc.fitting import Calibration

_LABELS_IN_BRIEF = 10
_FEWEST_FOR_THIRDS = 6
_MOST_SLICE_ROWS = 400  # of all the slices' tables of labels; each label's view has the rest
_TILES = {"ece": "Calibration error (ECE)", "map": "Ranking (mAP)", "log_loss": "Log loss"}


def evaluation_text(evaluation: Evaluation, *, calibrated: bool = False, lead: str = "") -> str:
    said = answer(evaluation, calibrated=calibrated)
    labels = terminal.table(tables.worst_labels(evaluation, _LABELS_IN_BRIEF))
    if (more := len(evaluation.labels) - _LABELS_IN_BRIEF) > 0:
        labels += f"\n… and {counted(more, 'more label')}, which the report and the JSON list."
    parts = [
        terminal.paragraphs([said.headline, *said.findings, *filter(None, [lead])]),
        labels,
        terminal.table(tables.headline_metrics(evaluation)),
        *map(terminal.table, _slice_tables(evaluation)),
        terminal.paragraphs([*_notes(evaluation), f"Next: {said.next_step}"]),
    ]
    return "\n\n".join(filter(None, parts))


def evaluation_cell(evaluation: Evaluation, *, calibrated: bool = False, lead: str = "") -> str:
    said = answer(evaluation, calibrated=calibrated)
    return render(
        "cell.html",
        headline=said.headline,
        sentences=[*said.findings, *filter(None, [lead]), *_notes(evaluation)],
        tables=[
            tables.worst_labels(evaluation, _LABELS_IN_BRIEF),
            tables.headline_metrics(evaluation),
            *_slice_tables(evaluation),
        ],
    )


def write_evaluation(
    path: str | Path,
    evaluation: Evaluation,
    *,
    title: str,
    lead: str = "",
    sections: Sequence[Section] = (),
    calibrated: bool = False,
    applied: "Calibration | None" = None,
    commands: PythonCommands | None = PYTHON,
    thumbnails: Thumbnails | None = None,
    texts: Mapping[str, str] | None = None,
    training: Opening | None = None,
) -> None:
    """`lead` says where the scores come from; `calibrated` that they have been through a calibrator.

    `applied` is that calibrator, where it is at hand. A run's page starts with its `training`.
    Mistakes show the `thumbnails` or the `texts` of their rows' ids.
    """
    said = answer(evaluation, calibrated=calibrated)
    thirds = not math.isnan(evaluation.claimed) and len(evaluation.labels) >= _FEWEST_FOR_THIRDS
    flagged = "Labels flagged", f"{len(evaluation.flagged):,}", f"of {len(evaluation.labels):,}"
    per_slice = _MOST_SLICE_ROWS // max(1, len(evaluation.slices))
    of_scores = Opening(
        said,
        scope=scope(evaluation),
        lead=lead,
        command=commands.after(evaluation, said, applied) if commands else "",
        tiles=[flagged, *tables.tiles(evaluation, _TILES)],
        beside=charts.claims(evaluation),
        notes=["Ranges are 95% intervals.", *caveats(evaluation)],
    )
    page = render(
        "evaluation.html",
        title=title,
        opening=training or of_scores,
        second_opening=training and of_scores,
        sections=sections,
        result=evaluation,
        labels=label_table.of_evaluation(evaluation.per_label, len(evaluation.labels), sparse=False),
        views=Views({"": evaluation}, list(evaluation.per_label), thumbnails, texts),
        diagrams=[
            charts.reliability(evaluation, "Where decisions are made"),
            charts.tails(evaluation, "Near 0 and 1, where most scores lie"),
        ],
        rarity=charts.rarity(evaluation) if thirds else None,
        by_slice={
            slice_title(name): tables.worst_labels(part, per_slice)
            for name, part in evaluation.slices.items()
        },
        tables=tables,
        fewest_positives=FEWEST_POSITIVES,
        gap_that_matters=GAP_THAT_MATTERS,
    )
    write_text(path, page, "report")


def _slice_tables(evaluation: Evaluation) -> list[tables.Rows]:
    return [tables.slices(evaluation), tables.slice_rankings(evaluation)] if evaluation.slices else []


def _notes(evaluation: Evaluation) -> list[str]:
    cut = "the given thresholds" if evaluation.has_thresholds else "0.5"
    return [f"{scope(evaluation)}. Sensitivity (recall) and specificity are at {cut}.", *caveats(evaluation)]
