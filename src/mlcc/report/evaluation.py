"""The report of an evaluation. Each kind of scores has its own wording and chooses its sections."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from mlcc.calibration.fitted import Calibration
from mlcc.data.names import counted
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.evaluation import Evaluation
from mlcc.metrics.verdicts import FEWEST_POSITIVES, GAP_THAT_MATTERS
from mlcc.report import answer as dense_answer
from mlcc.report import charts, label_table, sections, tables, top_k_answer, top_k_tables
from mlcc.report.answer import Answer, caveats, scope
from mlcc.report.commands import PYTHON, PythonCommands
from mlcc.report.label_views import Views
from mlcc.report.names import named, shortened, slice_title
from mlcc.report.numbers import number, span
from mlcc.report.page import Opening, Section
from mlcc.report.report import Report, more_labels
from mlcc.report.thumbnails import Thumbnails
from mlcc.support import Kind

_LABELS_IN_BRIEF, _TOP_K_LABELS_IN_BRIEF = 10, 5
_FEWEST_FOR_THIRDS = 6
_MOST_SLICE_ROWS = 400  # of all the slices' tables of labels; each label's view has the rest
_RARITY = "Rare labels beside common ones"
_ON_SLICES = (
    "Each slice is judged on its own rows. Chance gives a small slice a larger ECE, so read it beside its "
    "floor."
)
_ON_CLAIMS = (
    "“Claims” is the mean of a label’s scores of 0.5 and above, or of the range in its verdict, and "
    "“delivers” is the share of those that are true."
)
_ON_BOUNDS = (
    "The figures with bounds, and each label's AP and AUROC, come from histograms of the scores. What "
    "mlcc.evaluate gives for these rows lies inside the bounds. They are not confidence intervals."
)
_ON_LISTED = (
    "An entry is a label that a row lists. AUROC, the calibration errors, log loss and Brier score are of "
    "the entries alone, so they change with the length of the lists. row_brier compares any two lists."
)


@dataclass(frozen=True)
class Origin:
    """Where the scores come from, as far as a report tells it."""

    lead: str = ""  # sentences that stay with the figures, wherever they are shown
    calibrated: bool = False  # whether the scores have been through a calibrator
    applied: Calibration | None = None  # that calibrator, where it is at hand
    commands: PythonCommands | None = PYTHON  # for the next step
    texts: Mapping[str, str] | None = None  # what the model read, by row id


@dataclass(frozen=True)
class EvaluationReport(ABC):
    evaluation: Evaluation
    origin: Origin

    @property
    @abstractmethod
    def answer(self) -> Answer: ...

    @abstractmethod
    def brief(self) -> Report: ...

    @abstractmethod
    def full(self, thumbnails: Thumbnails | None) -> Report: ...

    @property
    def _cut(self) -> str:
        return "the given thresholds" if self.evaluation.has_thresholds else "0.5"


class _RowsReport(EvaluationReport):
    """What the reports of dense and of top-k scores share."""

    tiles: ClassVar[dict[str, str]]  # titles, by metric

    def _brief(self, parts: Sequence[Section], notes: Sequence[str]) -> Report:
        return Report(Opening(self.answer, lead=self.origin.lead, notes=notes), parts)

    def _opening(self, notes: Sequence[str]) -> Opening:
        answer, commands = self.answer, self.origin.commands
        return Opening(
            answer,
            scope=scope(self.evaluation),
            lead=self.origin.lead,
            command=commands.after(self.evaluation, answer, self.origin.applied) if commands else "",
            tiles=tables.tiles(self.evaluation, self.tiles),
            notes=["Ranges are 95% intervals.", *notes],
        )

    def _reliability(self, entries: str) -> Section:
        diagrams = [
            charts.reliability(self.evaluation, "Where decisions are made"),
            charts.tails(self.evaluation, "Near 0 and 1"),
        ]
        return sections.reliability(diagrams, self.evaluation.reliability, entries)

    def _at_k(self) -> Section:
        return Section(
            "Each row’s first labels",
            "How good a row’s k highest scores are, with no threshold. nDCG counts earlier labels more, and "
            "PSP rarer ones.",
            table=tables.at_k(self.evaluation),
            anchor="at-k",
            link="At k",
        )

    def _glossary(self, note: str, *, every_k: bool) -> Section:
        return Section(
            "The figures, and how to read them",
            table=tables.all_metrics(self.evaluation, every_k=every_k),
            table_style="glossary",
            note=note,
            anchor="glossary",
            link="All figures",
        )


class DenseReport(_RowsReport):
    tiles: ClassVar = {"ece": "Calibration error (ECE)", "map": "Ranking (mAP)", "log_loss": "Log loss"}

    @property
    def answer(self) -> Answer:
        return dense_answer.answer(self.evaluation, calibrated=self.origin.calibrated)

    def brief(self) -> Report:
        evaluation = self.evaluation
        parts = [_worst_labels(evaluation), Section(table=tables.headline_metrics(evaluation))]
        if evaluation.slices:
            parts += [
                Section(table=tables.slices(evaluation)),
                Section(table=tables.slice_rankings(evaluation)),
            ]
        note = f"{scope(evaluation)}. Sensitivity (recall) and specificity are at {self._cut}."
        return self._brief(parts, [note, *caveats(evaluation)])

    def full(self, thumbnails: Thumbnails | None) -> Report:
        evaluation, opening = self.evaluation, self._opening(caveats(self.evaluation))
        flagged = "Labels flagged", f"{len(evaluation.flagged):,}", f"of {len(evaluation.labels):,}"
        opening = replace(opening, tiles=[flagged, *opening.tiles], beside=charts.claims(evaluation))
        labels = sections.labels(
            "Every label, worst first",
            f"{_ON_CLAIMS} Precision, sensitivity (recall) and specificity are at {self._cut}.",
            label_table.of_dense_scores(evaluation.label_results),
        )
        parts = [self._reliability("entries"), labels]
        if not math.isnan(evaluation.claimed) and len(evaluation.labels) >= _FEWEST_FOR_THIRDS:
            parts.append(self._rarity())
        if evaluation.slices:
            parts.append(self._slices())
        parts.append(sections.mistakes(thumbnails))
        if len(evaluation.labels) > 1:
            parts.append(self._at_k())
        views = Views({"": evaluation}, list(evaluation.label_results), thumbnails, self.origin.texts)
        return Report(opening, [*parts, self._glossary(self._method(), every_k=False)], views)

    def _rarity(self) -> Section:
        return Section(
            _RARITY,
            "Pooled figures are ruled by the common labels. Rare ones scatter more by chance, so a wide gap "
            "there is not always a fault.",
            table=tables.by_rarity(self.evaluation),
            panels=[charts.rarity(self.evaluation)],
            anchor="rarity",
            link="Rare labels",
        )

    def _slices(self) -> Section:
        evaluation = self.evaluation
        most = _MOST_SLICE_ROWS // len(evaluation.slices)
        which = "Every label" if most >= len(evaluation.labels) else "The worst labels"
        parts = [
            Section("Ranking and decisions, averaged over labels", table=tables.slice_rankings(evaluation))
        ]
        parts += [
            Section(
                f"{which} in {shortened(slice_title(name))}",
                table=tables.worst_labels(part, most),
                folded=True,
            )
            for name, part in evaluation.slices.items()
        ]
        table = tables.slices(evaluation)
        return Section("Slices", _ON_SLICES, table=table, table_style="flags", parts=parts, anchor="slices")

    def _method(self) -> str:
        units = "rows" if self.evaluation.n_groups is None else "groups"
        return (
            f"An entry is one label of one row. Intervals come from resampling whole {units}. A label is "
            "flagged only where its fault is too large for chance, allowing for the number of labels, and "
            f"large enough to matter: a gap of {100 * GAP_THAT_MATTERS:.0f} points over its scores of 0.5 "
            "and above, or a gross gap in any narrower range of scores. “No fault found” is not proof that "
            "there is none. “Possible fault” is a label that looks far off where chance could explain it, "
            f"and “too few positives to tell” one that has under {FEWEST_POSITIVES}."
        )


class TopKReport(_RowsReport):
    tiles: ClassVar = {
        "listed_share": "True labels listed",
        "ndcg_at_5": "Ranking (nDCG@5)",
        "ece": "Calibration error (ECE)",
        "micro_f1": "Micro F1",
    }

    @property
    def answer(self) -> Answer:
        return top_k_answer.answer(self.evaluation, calibrated=self.origin.calibrated)

    def brief(self) -> Report:
        evaluation = self.evaluation
        shown = [top_k_tables.bands(evaluation)]
        if evaluation.flagged:
            shown.append(
                top_k_tables.labels(evaluation, min(len(evaluation.flagged), _TOP_K_LABELS_IN_BRIEF))
            )
        headline = "listed_share", "micro_f1", "ece", "log_loss", "brier"
        shown += [tables.at_k(evaluation), tables.headline_metrics(evaluation, headline)]
        if evaluation.slices:
            shown.append(top_k_tables.slices(evaluation))
        notes = [f"{scope(evaluation)}.", *top_k_answer.notes(evaluation)]
        return self._brief([Section(table=table) for table in shown], notes)

    def full(self, thumbnails: Thumbnails | None) -> Report:
        evaluation, opening = self.evaluation, self._opening(top_k_answer.notes(self.evaluation))
        opening = replace(opening, scope=f"{opening.scope}, {counted(evaluation.listed, 'listed score')}")
        per_label = evaluation.first_labels(label_table.MOST_TOP_K_LABELS)
        bands = Section(
            _RARITY,
            "Most labels have too few positives for a verdict of their own, so they are judged in bands. "
            "“Claims” is the mean score and “delivers” the share that is true, over the scores in brackets "
            "or else over all. “Listed” is the share of the positives that the model lists.",
            table=top_k_tables.bands(evaluation),
            anchor="bands",
            link="Rare labels",
        )
        labels = sections.labels(
            "Single labels",
            "Those at fault first, then the commonest.",
            label_table.of_top_k_scores(per_label, len(evaluation.labels)),
        )
        parts = [bands, self._at_k(), self._reliability("listed entries"), labels]
        if evaluation.slices:
            parts.append(
                Section("Slices", _ON_SLICES, table=top_k_tables.slices(evaluation), anchor="slices")
            )
        parts += [sections.mistakes(thumbnails), self._glossary(_ON_LISTED, every_k=True)]
        return Report(opening, parts, Views({"": evaluation}, list(per_label), thumbnails))


class BoundedReport(EvaluationReport):
    @property
    def answer(self) -> Answer:
        if not (flagged := self.evaluation.flagged):
            return Answer("unsure", "No label is flagged.", [], "")
        headline = dense_answer.not_at_face_value(len(flagged), len(self.evaluation.labels))
        return Answer("fault", headline, [f"Over- or underconfident: {named(flagged)}."], "")

    def brief(self) -> Report:
        opening = Opening(self.answer, notes=[f"{scope(self.evaluation)}. {_ON_BOUNDS}"])
        return Report(opening, [_worst_labels(self.evaluation), Section(table=self._figures())])

    def full(self, thumbnails: Thumbnails | None) -> Report:
        evaluation = self.evaluation
        labels = tables.worst_labels(evaluation, len(evaluation.labels))
        parts = [
            sections.reliability([charts.reliability(evaluation, "")], evaluation.reliability),
            Section(
                "Every label, worst first",
                f"{_ON_CLAIMS} Sensitivity (recall) and specificity are at {self._cut}.",
                table=labels,
                anchor="every-label",
                link="Labels",
            ),
            Section("The figures", _ON_BOUNDS, table=self._figures(), anchor="figures", link="Figures"),
        ]
        return Report(Opening(self.answer, scope=scope(evaluation)), parts)

    def _figures(self) -> tables.Rows:
        bounds = {name: span(*ends) for name, ends in self.evaluation.bounds.items()}
        names = dict.fromkeys(["map", "map_voc", "auroc", "ace", "ece_ml", *tables.HEADLINE_METRICS])
        return [["Metric", "Value", "Bounds"]] + [
            [METRICS[name].title, number(getattr(self.evaluation, name)), bounds.get(name, "exact")]
            for name in names
        ]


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
    report = DenseReport(evaluation, Origin(lead, calibrated, commands=commands, texts=texts)).full(
        thumbnails
    )
    *body, glossary = report.sections
    scores = Section(report.opening.answer.headline, opening=report.opening, anchor="scores", link="Scores")
    Report(training, [scores, *body, *sections, glossary], report.views).write_page(path, title)


def _worst_labels(evaluation: Evaluation) -> Section:
    table = tables.worst_labels(evaluation, _LABELS_IN_BRIEF)
    return Section(table=table, note=more_labels(len(evaluation.labels) - _LABELS_IN_BRIEF))
