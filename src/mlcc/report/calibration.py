"""The report of an assessment, and a fitted calibrator as a notebook cell."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any, ClassVar

import numpy as np

from mlcc.calibration.cross_validation import MIXED, CrossValidation
from mlcc.calibration.curves import DEFAULT_CURVE
from mlcc.calibration.fitted import Calibration
from mlcc.data.names import counted
from mlcc.metrics.arithmetic import Indices
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE
from mlcc.report import charts, sections, thresholds, top_k_answer
from mlcc.report.answer import Answer, unfit_for_calibration
from mlcc.report.commands import PythonCommands
from mlcc.report.goals import advice_on_missing, describe_goal, reasons_for_none, threshold_caveats
from mlcc.report.label_table import shown_of
from mlcc.report.label_views import Views
from mlcc.report.names import named
from mlcc.report.numbers import number, percent, span
from mlcc.report.page import Opening, Section, Widget, render
from mlcc.report.report import Report, more_labels
from mlcc.report.tables import Rows
from mlcc.report.threshold_widget import ThresholdWidget
from mlcc.report.thumbnails import Thumbnails
from mlcc.support import Kind

_LABELS_IN_CELL = 100
_OUT_OF_SAMPLE = "All of this holds only if the model was not trained on these rows."
_HEADLINES = {
    BETTER: "Calibrating helps.",
    MIXED: "Calibrating is a trade-off here: it makes {worse} worse.",
    WORSE: "Calibrating does not help here: it makes {worse} worse.",
    WITHIN_NOISE: "Calibrating does not help here by more than noise.",
}
_CHANGED = {
    "log_loss": "log loss",
    "brier": "the Brier score",
    "ece": "ECE",
    "map": "mAP",
    "macro_f1": "mean F1",
    "micro_f1": "F1 over all entries",
    "precision_at_5": "precision at 5",
    "ndcg_at_5": "nDCG at 5",
    "flagged": "the count of flagged labels",
}


@dataclass(frozen=True)
class AssessmentReport(ABC):
    assessment: CrossValidation

    labels_in_brief: ClassVar[int]

    @abstractmethod
    def unfit(self) -> list[str]:
        """What is wrong with the scores and what to do, where calibrating would only hide it."""

    @abstractmethod
    def own_findings(self) -> list[str]: ...

    @abstractmethod
    def measured(self) -> list[str]:
        """How the thresholds do, where a page does not show that by itself."""

    @abstractmethod
    def caveats(self) -> list[str]:
        """What these rows add to the goal's wording."""

    @abstractmethod
    def label_order(self) -> Indices: ...

    def brief(self) -> Report:
        assessment, calibration = self.assessment, self.assessment.calibration
        headline, *findings = self._findings()
        asked, promised, not_promised = describe_goal(calibration)
        promise = [f"Goal: {asked}", f"Promised: {promised}", f"Not promised: {not_promised}"]
        promise += [*(self.measured() if assessment.cross_fitted else []), *self.caveats(), _OUT_OF_SAMPLE]
        parts = [
            Section(table=self._figures()),
            Section(text="\n\n".join(promise)),
            Section(
                table=self._thresholds(),
                note=more_labels(len(calibration.labels) - self.labels_in_brief, "the JSON lists"),
            ),
        ]
        notes = [*self._advice_on_missing(), *reasons_for_none(calibration)]
        return Report(Opening(Answer("", headline, findings, ""), notes=notes), parts)

    def full(self, commands: PythonCommands, thumbnails: Thumbnails | None) -> Report:
        assessment, calibration = self.assessment, self.assessment.calibration
        headline, *findings = self._findings()
        usable = not (assessment.cross_fitted and self.unfit()) and assessment.verdict != WORSE
        mood = "fault" if not usable else "fine" if assessment.helps else "unsure"
        next_step = "Look at the thresholds below, and apply the calibrator to new scores." if usable else ""
        opening = Opening(
            Answer(mood, headline, findings, next_step), command=commands.apply(), table=self._figures()
        )

        labels = shown_of(self.label_order().tolist(), calibration.kind)
        widget = ThresholdWidget(assessment, labels, commands)
        data = {
            "stored": widget.stored,
            "of_stored": [*self.caveats(), *self._advice_on_missing()],
            "out_of_sample": _OUT_OF_SAMPLE,
            "choices": widget.data(),
        }
        choosing = Section(
            "Choose the thresholds",
            widget=Widget("thresholds.html", data, script="choose.js"),
            labels=widget.table(),
            anchor="thresholds",
            link="Thresholds",
        )
        sides = [assessment.before, assessment.after] if assessment.cross_fitted else [assessment.before]
        titled = list(zip(("Before", "After, cross-fitted"), sides, strict=False))
        diagrams = [charts.reliability(side, title) for title, side in titled]
        diagrams += [charts.tails(side, f"{title}: the ends stretched") for title, side in titled]
        in_views = dict(zip(("Before", "After, at the goal that is stored"), sides, strict=False))
        views = Views(in_views, [calibration.labels[label] for label in labels], thumbnails)
        return Report(opening, [choosing, sections.reliability(diagrams)], views)

    def _findings(self) -> list[str]:
        """The headline first."""
        assessment, calibration = self.assessment, self.assessment.calibration
        size = f"{counted(calibration.rows, 'row')} and {counted(len(calibration.labels), 'label')}"
        fitted = (
            f"Fitted {calibration.curve_name} on {size}{', with weights' if assessment.weighted else ''}."
        )
        unit = "group" if calibration.grouped else "row"
        if not assessment.cross_fitted:
            return [
                "Whether calibrating helps cannot be told.",
                f"{fitted} With one {unit}, none can be held out.",
            ]
        method = f"{fitted} Every figure is cross-fitted: a {unit} is judged by a fit that did not see it."
        return [*self.unfit(), *verdict_sentences(assessment), *self.own_findings(), method]

    def _about_flags(self) -> list[str]:
        before, after = self.assessment.before.flagged, self.assessment.after.flagged
        still = f"{len(after):,} after ({named(after)})" if after else "none after"
        return (
            [f"Over- or underconfident labels: {len(before):,} before, {still}."] if before or after else []
        )

    def _about_flattered(self) -> list[str]:
        if not (flattered := self.assessment.flattered):
            return []
        return [
            f"What is measured for {named(flattered)} is a little flattered: with some rows held out, the "
            "rest could not support the promise, so those were judged at the threshold of all rows."
        ]

    def _about_row_recall(self) -> list[str]:
        assessment, calibration = self.assessment, self.assessment.calibration
        if (
            calibration.goal.name != "row_recall"
            or calibration.undecided.any()
            or math.isnan(assessment.row_recall)
        ):
            return []
        return [f"Measured recall per row: {percent(assessment.row_recall)}."]

    def _advice_on_missing(self) -> list[str]:
        calibration = self.assessment.calibration
        return (
            [advice_on_missing(calibration, self.assessment.before.scored)]
            if calibration.undecided.any()
            else []
        )

    def _figures(self) -> Rows | None:
        assessment = self.assessment
        if not assessment.cross_fitted:
            return None
        rows = [["Figure", "Before", "After", "95% interval of the change", "Change"]]
        for metric in assessment.metrics:
            change = assessment.changes.get(metric)
            values = [number(getattr(scores, metric)) for scores in (assessment.before, assessment.after)]
            judged = [span(change.low, change.high, signed=True), change.verdict] if change else ["", ""]
            rows.append([METRICS[metric].title, *values, *judged])
        return rows

    def _thresholds(self) -> Rows:
        calibration, labels = self.assessment.calibration, self.label_order()[: self.labels_in_brief].tolist()
        shown = ["precision", "recall", *(["specificity"] if calibration.goal.name == "specificity" else [])]
        columns, positives = (
            thresholds.columns(calibration, labels),
            self.assessment.before.scored.positives(),
        )
        deciding, *same = columns
        header = ["Label", "Positives", f"Yes where {deciding}", *(f"or {name}" for name in same)]
        measured = thresholds.measured_rates(self.assessment, labels)
        return [[*header, *map(str.title, shown)]] + [
            [
                calibration.labels[label],
                f"{positives[label]:,}",
                *cuts,
                *(percent(rates[rate]) for rate in shown),
            ]
            for label, rates, *cuts in zip(labels, measured, *columns.values(), strict=True)
        ]


class DenseAssessmentReport(AssessmentReport):
    labels_in_brief = 25

    def unfit(self) -> list[str]:
        return unfit_for_calibration(self.assessment.before)

    def own_findings(self) -> list[str]:
        said, before = self._about_flags(), self.assessment.before
        if self.assessment.calibration.keeps_ranking and not math.isnan(before.map):
            said.append(f"Each label's ranking is kept, so mAP stays {number(before.map)}.")
        return said

    def measured(self) -> list[str]:
        after = self.assessment.per_label
        if not (names := [name for name, row in after.items() if row["f1"] is not None]):
            return []

        def means(per_label: Mapping[str, Any]) -> str:
            precision, recall, f1 = (
                fmean(per_label[name][key] for name in names) for key in ("precision", "recall", "f1")
            )
            return f"precision {percent(precision)}, recall {percent(recall)}, F1 {number(f1, 3)}"

        return [
            f"Measured, as a mean over {counted(len(names), 'label')}: {means(after)}. The scores as they "
            f"were, cut at 0.5: {means(self.assessment.before.label_results)}."
        ]

    def caveats(self) -> list[str]:
        of_thresholds = threshold_caveats(self.assessment.calibration, self.assessment.before.scored)
        return [*self._about_row_recall(), *self._about_flattered(), *of_thresholds]

    def label_order(self) -> Indices:
        """The labels with a threshold come first, from the lowest F1."""
        f1 = [2 if row["f1"] is None else row["f1"] for row in self.assessment.per_label.values()]
        return np.lexsort((np.array(f1), self.assessment.calibration.undecided))


class TopKAssessmentReport(AssessmentReport):
    labels_in_brief = 10

    def unfit(self) -> list[str]:
        return top_k_answer.unfit_for_calibration(self.assessment.before)

    def own_findings(self) -> list[str]:
        before, after = self.assessment.before, self.assessment.after
        at_fault = (
            f"{len(before.flagged_bands)} of {len(before.bands)} before, {len(after.flagged_bands) or 'none'}"
        )
        return [f"Bands of frequency at fault: {at_fault} after.", *self._about_flags()]

    def measured(self) -> list[str]:
        return []  # a page needs it too, so it is among the caveats

    def caveats(self) -> list[str]:
        assessment, calibration, scored = (
            self.assessment,
            self.assessment.calibration,
            self.assessment.before.scored,
        )
        unseen = ", and has no threshold" if np.isnan(calibration.thresholds.unseen) else " and threshold"
        said = [
            *(self._over_all_labels() if assessment.cross_fitted else []),
            *self._about_flattered(),
            f"An unlisted pair is never a yes, and {percent(assessment.before.listed_share)} of the true "
            f"labels are listed. A label that was not fitted takes the shared curve{unseen}. New rows must "
            "be listed as these were: as many labels, or down to the same score.",
        ]
        if not scored.unlisted_checked:
            said.append(
                "Warning: many unlisted pairs are unknown, so the recall and F1 measured here are too high."
            )
        if any(found.matters for found in scored.selections.values()):
            said.append(
                "Warning: the checked entries look picked by score, so the figures describe those alone."
            )
        if calibration.undecided.any():
            given = int(np.count_nonzero(~calibration.undecided))
            said.append(f"{counted(given, 'label')} of {len(calibration.labels):,} got a threshold.")
        return said

    def label_order(self) -> Indices:
        """The labels with a threshold come first. Most are too rare to matter, so the commonest lead."""
        return np.lexsort((-self.assessment.before.scored.positives(), self.assessment.calibration.undecided))

    def _over_all_labels(self) -> list[str]:
        before, after = self.assessment.before, self.assessment.after
        said = [
            f"Measured over all true labels: precision {percent(after.micro_precision)}, recall "
            f"{percent(after.micro_recall)}, F1 {number(after.micro_f1, 3)}. The scores as they were give an "
            f"F1 of {number(before.micro_f1, 3)} cut at 0.5, and {number(before.best_micro_f1, 3)} at their "
            "best single cut.",
            *self._about_row_recall(),
        ]
        if self.assessment.calibration.goal.name == "even" and after.best_micro_f1 > after.micro_f1 + 0.02:
            said.append(f"With --micro-f1, expect an F1 of about {number(after.best_micro_f1, 2)}.")
        return said


_REPORTS: dict[Kind, type[AssessmentReport]] = {
    Kind.DENSE: DenseAssessmentReport,
    Kind.TOP_K: TopKAssessmentReport,
}


def assessment_report(assessment: CrossValidation) -> AssessmentReport:
    return _REPORTS[assessment.calibration.kind](assessment)


def verdict_sentences(assessment: CrossValidation) -> list[str]:
    """The headline, and what stands behind it, for an assessment that is cross-fitted."""
    calibration, verdict, worse = assessment.calibration, assessment.verdict, assessment.worse

    def change(metric: str) -> str:
        before, after = (getattr(scores, metric) for scores in (assessment.before, assessment.after))
        if metric == "flagged":
            return f"{_CHANGED[metric]} rises from {len(before):,} to {len(after):,}"
        clear = assessment.changes[metric].verdict != WITHIN_NOISE
        verb = ("rises" if after > before else "falls") if clear else "goes"
        return f"{_CHANGED[metric]} {verb} from {number(before)} to {number(after)}"

    harmed = ["the scores"] if "log_loss" in worse or not worse else [_CHANGED[name] for name in worse]
    headline = _HEADLINES[str(verdict)].format(worse=named(harmed))
    said = [headline, f"L{change('log_loss')[1:]}, and {change('ece')}."]
    if others := [change(metric) for metric in worse if metric not in ("log_loss", "ece")]:
        said.append(f"Worse: {'; '.join(others)}.")
    if calibration.goal.name == "even" and any(metric.endswith("_f1") for metric in worse):
        flag = "--micro-f1" if calibration.sparse else "--f1"
        said.append(
            f"Cutting at a calibrated 0.5 makes the fewest mistakes. For the best F1, calibrate with {flag}."
        )
    if verdict == WITHIN_NOISE:
        said.append("The scores may be calibrated already, or the rows too few to tell.")
    elif verdict == WORSE:
        other_curve = "" if calibration.curve_name == DEFAULT_CURVE else f", or with --curve {DEFAULT_CURVE}"
        said.append(f"Keep the scores as they are, or try again with more rows{other_curve}.")
    return said


def calibrator_cell(calibration: Calibration) -> str:
    reasons, columns = (
        calibration.thresholds.reasons,
        thresholds.columns(calibration, range(len(calibration.labels))[:_LABELS_IN_CELL]),
    )
    rows = [
        (name, calibration.prevalence[label], [reasons[label]] if label in reasons else texts)
        for label, (name, *texts) in enumerate(zip(calibration.labels, *columns.values(), strict=False))
    ]
    goal = describe_goal(calibration)
    return render("calibrator.html", calibration=calibration, goal=goal, headings=list(columns), rows=rows)
