"""The report of an evaluation. Each kind of scores has its own wording and chooses its sections."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mlcc.metrics.evaluation import Evaluation
from mlcc.report.commands import PythonCommands
from mlcc.report.evaluation.base import EvaluationReport, Origin
from mlcc.report.evaluation.bounded import BoundedReport
from mlcc.report.evaluation.dense import DenseReport
from mlcc.report.evaluation.top_k import TopKReport
from mlcc.report.names import for_a_page
from mlcc.report.page import Opening, Section
from mlcc.report.report import Report
from mlcc.report.thumbnails import Thumbnails
from mlcc.support import Kind

_REPORTS: dict[Kind, type[EvaluationReport]] = {
    Kind.DENSE: DenseReport,
    Kind.TOP_K: TopKReport,
    Kind.BOUNDED: BoundedReport,
}


def evaluation_report(evaluation: Evaluation, origin: Origin) -> EvaluationReport:
    return _REPORTS[evaluation.kind](evaluation, origin)


def write_evaluation(
    path: str | Path,
    evaluation: Evaluation,
    *,
    title: str,
    lead: str,
    sections: Sequence[Section],
    calibrated: bool,
    commands: PythonCommands | None,
    thumbnails: Thumbnails | None,
    texts: Mapping[str, str] | None,
    training: Opening,
) -> None:
    """A run's page: how `training` went, the evaluation of its held-out rows, and its own `sections`."""
    with for_a_page():
        origin = Origin(lead, calibrated, commands=commands, texts=texts)
        report = DenseReport(evaluation, origin).full(thumbnails)
    *body, glossary = report.sections
    scores = Section(report.opening.answer.headline, opening=report.opening, anchor="scores", link="Scores")
    Report(training, [scores, *body, *sections, glossary], report.views).write_page(path, title)
