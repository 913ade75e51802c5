"""The report of estimates."""

import math
from pathlib import Path

import numpy as np

from mlcc.calibration.fitted import Calibration
from mlcc.console import is_verbose
from mlcc.data.names import counted
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.evaluation import Evaluation
from mlcc.report import charts, label_table, sections, thresholds, tiles
from mlcc.report.answer import Answer
from mlcc.report.goals import NO_THRESHOLD, promise_text, reason_sentence, reasons_not_promised
from mlcc.report.label_table import Cell, LabelRow, LabelTable
from mlcc.report.names import slice_title
from mlcc.report.numbers import UNDEFINED, percent
from mlcc.report.page import Opening, Section
from mlcc.report.report import Report, more_labels
from mlcc.report.sampling import answer, notes
from mlcc.report.sampling.next_steps import AnswerFiles, Step
from mlcc.report.sampling.views import EstimateViews
from mlcc.sampling.fitting import SampleFit, bin_scores
from mlcc.sampling.statistics import PopulationStatistics, Row

_ROWS_IN_BRIEF, _SLICE_ROWS_IN_BRIEF, _LABELS_BESIDE_SLICES, _REASONS_IN_BRIEF = 12, 8, 4, 2
_MAX_INTERVAL_WIDTH = 0.99  # a rate with a wider interval says nothing, and is not shown
_METRICS = ("map", "auroc", "ece", "log_loss", "brier", "micro_f1", "macro_f1")
_ABOUT_COLUMNS = {
    "Predicted": "“Predicted” counts the scored rows for which the model says yes.",
    "True rows": "“True rows” counts the scored rows that have the label.",
    "Answers": "“Answers” counts the questions that people answered.",
}


class EstimateReport:
    """An evaluation with no true labels, in one of its three uses: counts, verdicts, or a new calibrator."""

    def __init__(
        self,
        evaluation: Evaluation,
        files: AnswerFiles | None,
        *,
        verdicts: bool = False,
        fit: SampleFit | None = None,
        gives_next_step: bool = True,
    ) -> None:
        self.evaluation, self.verdicts, self.fit = evaluation, verdicts, fit
        statistics = evaluation.statistics
        self.statistics: PopulationStatistics = statistics
        if fit is not None:
            found = answer.of_fit(fit, files)
        elif statistics.basis == "calibrator":
            found = answer.of_expected_counts(statistics, files)
        else:
            found = (answer.of_verdicts if verdicts else answer.of_counts)(statistics, files)
        sentence, self.command = found.step if gives_next_step else Step()
        self.answer = Answer(found.mood, found.headline, found.findings, sentence)
        self.notes = [notes.about_table(statistics), *notes.caveats(statistics, fitting=fit is not None)]
        self.details = notes.details(statistics)

    def brief(self) -> Report:
        slices = self.statistics.slices
        max_labels = _LABELS_BESIDE_SLICES if slices else _ROWS_IN_BRIEF
        rows, parts = _as_text(self._table(self.statistics, self._calibration())), []
        rows = self._rows_to_show(rows, promise_column=1)
        if len(rows) > 1 and not (self.fit and slices):  # a fit by slice has its thresholds in the next table
            shown = rows if is_verbose() else rows[: 1 + max_labels]
            parts.append(Section(table=shown, note=more_labels(len(rows) - len(shown), "--verbose lists")))
        if slices:
            parts += self._slices_in_brief()
        if self.statistics.basis == "answers":
            parts.append(Section(table=self._metrics(), detail=True))
        parts.append(Section(text="\n\n".join(self.details), detail=True))
        reasons = reasons_not_promised(self.fit.calibration, _REASONS_IN_BRIEF) if self.fit else []
        return Report(Opening(self.answer, command=self.command, notes=[*reasons, *self.notes]), parts)

    def _rows_to_show(self, rows: list[list[str]], promise_column: int) -> list[list[str]]:
        """Leave out the labels with no threshold, which the reasons below the table name."""
        if self.fit is None or is_verbose():
            return rows
        return [row for row in rows if row[promise_column] != NO_THRESHOLD]

    def _slices_in_brief(self) -> list[Section]:
        rows = self._slices_in_full() if self.fit or is_verbose() else self._slices_side_by_side()
        rows = self._rows_to_show(rows, promise_column=2)
        shown = rows if is_verbose() else rows[: 1 + _SLICE_ROWS_IN_BRIEF]
        more = f"… and {counted(len(rows) - len(shown), 'more row')}, which --verbose lists."
        return [Section(table=shown, note=more if len(shown) < len(rows) else "")] if len(rows) > 1 else []

    def full(self, images: str | Path | None) -> Report:
        evaluation, table = self.evaluation, self._table(self.statistics, self._calibration())
        table = table._replace(
            verdict_heading=table.verdict_heading or "Basis", rows=table.rows[: label_table.MAX_TOP_K_LABELS]
        )
        shown = [heading.partition(",")[0] for heading in table.headings]
        about = " ".join(sentence for heading, sentence in _ABOUT_COLUMNS.items() if heading in shown)
        parts = [sections.labels("Every label", about, table)]
        if self.statistics.slices:
            about = "Each slice rests on its own answers alone, so their counts need not add up to the whole."
            parts.append(Section("Every slice", about, table=self._slices_in_full(), link="Slices"))
        has_metrics = self.statistics.basis == "answers" and len(evaluation.reliability.count) > 0
        if has_metrics:
            parts.append(Section("The figures over all labels", table=self._metrics(), link="Figures"))
        opening = Opening(
            self.answer,
            scope=f"{counted(evaluation.rows, 'row')}, {counted(len(evaluation.labels), 'label')}",
            command=self.command,
            tiles=tiles.of_answers(evaluation) if has_metrics else (),
            beside=charts.reliability(evaluation, "All labels, with counts of answers")
            if has_metrics
            else None,
            notes=[*self.notes, *self.details],
        )
        return Report(
            opening, parts, EstimateViews(self.statistics, [row.name for row in table.rows], images)
        )

    def _calibration(self, name: str | None = None) -> Calibration | None:
        """Return the new calibration, if it has one set of thresholds for all rows or for this slice."""
        if self.fit is None or (name is None and self.fit.calibration.by_slice):
            return None
        return self.fit.calibration.for_slice(name or "")

    def _table(self, statistics: PopulationStatistics, fitted: Calibration | None) -> LabelTable:
        rows, drifted = statistics.by_name, set(statistics.drifted)
        names = list(rows)
        if not self.verdicts:
            names.sort(key=lambda name: (name not in drifted, -rows[name]["count"]))
        place = {name: at for at, name in enumerate(statistics.labels)}
        cuts = self._thresholds(fitted, [place[name] for name in names]) if fitted else {}
        found, cells = [], {}
        for at, name in enumerate(names):
            cells = {heading: label_table.from_text(texts[at]) for heading, texts in cuts.items()}
            cells |= self._cells(rows[name])
            status, detail, tone = "from answers", "", "fine"
            if self.verdicts:
                status, tone = rows[name]["verdict"].replace("positives", "answers"), ""
            elif fitted and fitted.goal.has_guarantee:
                status, detail = promise_text(fitted, place[name]), reason_sentence(fitted, place[name])
                tone = "unsure" if detail else "fine"
            elif name in drifted:
                status, tone = "drifted", "fault"
            elif statistics.basis == "calibrator" or rows[name]["count_is_floor"]:
                status = "expected" if statistics.basis == "calibrator" else "not all checked"
                tone = "unsure"
            found.append(LabelRow(name, status, detail, list(cells.values()), tone))
        if fitted and fitted.goal.has_guarantee:
            heading = "Promise"
        elif self.verdicts:
            heading = "Verdict"
        else:
            heading = "Basis" if drifted else ""
        return LabelTable(heading, list(cells), found, len(names))

    def _thresholds(self, fitted: Calibration, labels: list[int]) -> dict[str, list[str]]:
        """Format the thresholds. A guarantee's lies on a bin's edge, and others are rounded in their bin."""
        if self.fit is None or fitted.goal.has_guarantee:
            return thresholds.deciding_columns(fitted, labels)
        scores = bin_scores(self.fit.checked)
        bins = ScoredLabels.from_arrays(np.zeros(scores.shape), scores, logits=fitted.logits)
        return thresholds.deciding_columns(fitted, labels, bins)

    def _cells(self, row: Row) -> dict[str, Cell]:
        count = {"True rows": (row["count"], _count(row))}
        answers = {"Answers": label_table.count(row["answers"])} if "answers" in row else {}
        if self.verdicts:
            return (
                {"Claims": label_table.share(row["claimed"]), "Delivers": _rate(row, "observed")}
                | count
                | answers
            )
        # A new threshold may cut through a bin, whose scores are no longer at hand.
        is_rough = self.fit is not None and self.fit.calibration.thresholds.cuts is not None
        predicted = (None, UNDEFINED) if row["predicted"] is None else label_table.count(row["predicted"])
        decisions = {"Predicted, about" if is_rough else "Predicted": predicted}
        if (calibration := self.statistics.calibration) and calibration.refers:
            decisions["To a person"] = label_table.count(row["referred"])
        decisions |= {"Precision": _rate(row, "precision"), "Recall": _rate(row, "recall")}
        return decisions if self.fit else count | decisions | answers

    def _slices_in_full(self) -> list[list[str]]:
        found: list[list[str]] = []
        for name, part in self.statistics.slices.items():
            header, *rows = _as_text(self._table(part, self._calibration(name)))
            found += [[slice_title(name), *row] for row in rows]
        return [["Slice", *header], *found]

    def _slices_side_by_side(self) -> list[list[str]]:
        """The counts of the commonest labels."""
        rows = self.statistics.by_name
        labels = sorted(rows, key=lambda name: -rows[name]["count"])[:_LABELS_BESIDE_SLICES]
        return [["Slice", "Rows", *labels]] + [
            [slice_title(name), f"{part.rows:,}", *(_count(part.by_name[label]) for label in labels)]
            for name, part in self.statistics.slices.items()
        ]

    def _metrics(self) -> list[list[str]]:
        values = {name: getattr(self.evaluation, name) for name in _METRICS}
        return [["Metric", "Estimate", "95% interval"]] + [
            [METRICS[name].title, f"{value:.3g}", "{:.3g} to {:.3g}".format(*self.evaluation.intervals[name])]
            for name, value in values.items()
            if not math.isnan(value)
        ]


def _as_text(table: LabelTable) -> list[list[str]]:
    rows = [["Label", table.verdict_heading, *table.headings]]
    rows += [[row.name, row.verdict, *(text for _, text in row.cells)] for row in table.rows]
    return rows if table.verdict_heading else [[name, *cells] for name, _, *cells in rows]


def _count(row: Row) -> str:
    if row["count_is_floor"]:
        return f"≥ {row['count']:,.0f}" if round(row["count"]) else UNDEFINED
    low, high = row["count_interval"]
    return f"{row['count']:,.0f} ({low:,.0f}–{high:,.0f})"


def _rate(row: Row, name: str) -> Cell:
    ends = None if row[name] is None else row.get(f"{name}_interval")
    if ends and ends[1] - ends[0] > _MAX_INTERVAL_WIDTH:
        return None, UNDEFINED
    return row[name], percent(row[name]) + (f" ({100 * ends[0]:.0f}–{100 * ends[1]:.0f})" if ends else "")
