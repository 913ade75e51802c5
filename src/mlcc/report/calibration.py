"""The report of an assessment."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from mlcc.calibration.cross_validation import CrossValidation
from mlcc.console import is_verbose
from mlcc.data.array_types import Indices
from mlcc.data.names import counted
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.comparison import WORSE
from mlcc.report import charts, sections, top_k_answer
from mlcc.report.answer import Answer, unfit_for_calibration
from mlcc.report.before_and_after import (
    assessment_tiles,
    before_and_after,
    table_of_changes,
    verdict_sentences,
)
from mlcc.report.commands import PythonCommands, settings_of
from mlcc.report.decisions import (
    describe_rates,
    label_table,
    labels_over_slices,
    lead_sentences,
    slice_table,
)
from mlcc.report.goals import (
    advice_on_missing,
    describe_goal,
    group_name,
    reasons_not_promised,
    threshold_caveats,
)
from mlcc.report.label_table import labels_to_show
from mlcc.report.label_views import Views
from mlcc.report.names import named, slice_title
from mlcc.report.numbers import number, percent
from mlcc.report.page import Opening, Section, Widget
from mlcc.report.report import Report, more_labels
from mlcc.report.threshold_widget import ThresholdWidget
from mlcc.report.thumbnails import Thumbnails
from mlcc.support import Kind

_LABELS_IN_BRIEF, _LABELS_BESIDE_REASONS, _LABELS_IN_DETAIL = 8, 4, 100
_OUT_OF_SAMPLE = "All of this holds only if the model was not trained on these rows."
_NEXT = "If the model was not trained on these rows, apply the calibrator, here to the same scores:"
_WITH_A_FALLBACK = "To decide the labels that lack a threshold, though with no promise, add a fallback:"


@dataclass(frozen=True)
class AssessmentReport(ABC):
    assessment: CrossValidation

    @abstractmethod
    def unfit(self) -> list[str]:
        """What is wrong with the scores and what to do, where calibrating would only hide it."""

    @abstractmethod
    def kind_specific_findings(self, in_detail: bool) -> list[str]: ...

    @abstractmethod
    def after_measured_rates(self) -> str:
        """Return the sentence that follows the measured precision and recall, or an empty string."""

    @abstractmethod
    def caveats(self) -> list[str]:
        """Return the warnings that these particular rows add to the goal's wording."""

    @abstractmethod
    def label_order(self) -> Indices: ...

    def about_input(self) -> list[str]:
        """Return sentences that hold for any calibrator of this kind of scores."""
        return []

    def brief(self, commands: PythonCommands) -> Report:
        """Build the report for the terminal, which fits on one screen."""
        assessment, calibration, verbose = self.assessment, self.assessment.calibration, is_verbose()
        asked, promised, not_promised = describe_goal(calibration)
        goal, wording = calibration.goal, []
        if verbose or goal.own or not goal.has_guarantee:  # otherwise the promise says the same
            wording.append(f"Goal: {asked}")
        if verbose or goal.has_guarantee:
            wording.append(f"Promised: {promised}")
        wording += [f"Not promised: {not_promised}", self._measured_rates(), *self.caveats()]
        details = [self._method(), *self._about_optimistic_rates(), *self.about_input()]
        parts = [
            Section(table=table_of_changes(assessment), detail=True),
            Section(text="\n\n".join(wording)),
            Section(text="\n\n".join(details), detail=True),
            *self._tables(_LABELS_IN_DETAIL if verbose else self._labels_in_brief(), in_full=verbose),
        ]
        notes = reasons_not_promised(calibration) if verbose else reasons_not_promised(calibration, 1)
        notes += filter(None, [advice_on_missing(calibration, assessment.before.scored)])
        return Report(
            Opening(self._answer(verbose), command=self._next_command(commands), notes=notes), parts
        )

    def full(self, commands: PythonCommands, thumbnails: Thumbnails | None) -> Report:
        assessment, calibration = self.assessment, self.assessment.calibration
        opening = Opening(
            self._answer(in_detail=True),
            lead=self._method(),
            command=self._next_command(commands),
            beside=before_and_after(assessment),
            tiles=assessment_tiles(assessment),
        )
        labels = labels_to_show(self._order().tolist(), calibration.kind)
        sides = [assessment.before, assessment.after] if assessment.cross_fitted else [assessment.before]
        titled = list(zip(("Before", "After, cross-fitted"), sides, strict=False))
        diagrams = [charts.reliability(side, title) for title, side in titled]
        diagrams += [charts.tails(side, f"{title}: the ends stretched") for title, side in titled]
        parts = [
            self._thresholds_section(commands, labels),
            replace(sections.reliability(diagrams), table=table_of_changes(assessment)),
        ]
        in_views = dict(zip(("Before", "After"), sides, strict=False))
        return Report(
            opening, parts, Views(in_views, [calibration.labels[label] for label in labels], thumbnails)
        )

    def _thresholds_section(self, commands: PythonCommands, labels: list[int]) -> Section:
        assessment, calibration = self.assessment, self.assessment.calibration
        notes = [
            self.after_measured_rates() if assessment.cross_fitted else "",
            *self._about_optimistic_rates(),
        ]
        notes += [*self.about_input(), advice_on_missing(calibration, assessment.before.scored)]
        notes = list(filter(None, notes))
        if calibration.slicing is not None:
            _, promised, not_promised = describe_goal(calibration)
            notes = [
                f"Promised: {promised}",
                f"Not promised: {not_promised}",
                *self.caveats(),
                *notes,
                _OUT_OF_SAMPLE,
            ]
            first, *others = self._tables(len(labels), in_full=True)
            text, table = "\n\n".join(notes), labels_over_slices(assessment, labels)
            folded = [replace(each, folded=True) for each in others]
            return replace(
                first, title="The thresholds", text=text, parts=folded, labels=table, anchor="thresholds"
            )
        widget = ThresholdWidget(assessment, labels, commands)
        data = {
            "stored": widget.stored,
            "of_stored": notes,
            "warnings": self.caveats(),
            "out_of_sample": _OUT_OF_SAMPLE,
            "choices": widget.data(),
        }
        return Section(
            "Choose the thresholds",
            widget=Widget("thresholds.html", data, script="choose.js"),
            labels=widget.table(),
            anchor="thresholds",
            link="Thresholds",
        )

    def _labels_in_brief(self) -> int:
        """Return how many labels the brief table shows. Those with no threshold are left to the notes."""
        calibration = self.assessment.calibration
        max_labels = _LABELS_BESIDE_REASONS if calibration.not_promised else _LABELS_IN_BRIEF
        return min(max_labels, int((~calibration.undecided).sum()) or max_labels)

    def _tables(self, max_labels: int, *, in_full: bool) -> list[Section]:
        """Return a table of the first labels, or with slices a table of those and then one for each."""
        decided, labels = self.assessment.decided, self._order()[:max_labels]
        more = more_labels(len(decided.calibration.labels) - max_labels, "--json and --report list")
        if decided.calibration.slicing is None:
            return [Section(table=label_table(decided, labels, in_full=in_full), note=more)]
        return [Section(table=slice_table(self.assessment))] + [
            Section(slice_title(name), table=label_table(each, labels, in_full=True), note=more, detail=True)
            for name, each in decided.slices.items()
        ]

    def _measured_rates(self) -> str:
        calibration, rates = self.assessment.calibration, self.assessment.decided.rates
        sentences = describe_rates(calibration, rates, np.arange(len(calibration.labels)))
        return f"{sentences} {self.after_measured_rates()}".strip() if sentences else ""

    def _order(self) -> Indices:
        """Return the labels in display order, with those that have a goal of their own first."""
        calibration, order = self.assessment.calibration, self.label_order()
        is_common = [calibration.labels[label] not in calibration.goal.own for label in order.tolist()]
        return order[np.argsort(is_common, kind="stable")]

    def _answer(self, in_detail: bool) -> Answer:
        assessment = self.assessment
        if not assessment.cross_fitted:
            unit = "group" if assessment.calibration.grouped else "row"
            why = f"With one {unit}, none can be held out."
            return Answer("unsure", "Whether calibrating helps cannot be told.", [why], _NEXT)
        unfit = self.unfit()
        verdict, *evidence = verdict_sentences(assessment)
        if more_urgent := [*unfit, *lead_sentences(assessment)]:
            headline = more_urgent[0]
            findings = [*more_urgent[1:], " ".join([verdict, *evidence])]
        else:
            headline, findings = verdict, evidence
        findings += self.kind_specific_findings(in_detail)
        if unfit or (assessment.verdict == WORSE and not assessment.calibration.goal.has_guarantee):
            return Answer("fault", headline, findings, "")
        if self._needs_a_fallback:
            return Answer("unsure", headline, findings, _WITH_A_FALLBACK)
        is_fine = assessment.helps and not assessment.calibration.not_promised
        return Answer("fine" if is_fine else "unsure", headline, findings, _NEXT)

    @property
    def _needs_a_fallback(self) -> bool:
        """Whether applying the calibrator would decide nothing, or send every row to a person."""
        calibration = self.assessment.calibration
        is_useless = calibration.undecided.all() or (calibration.refers and calibration.undecided.any())
        return bool(is_useless and calibration.goal.fallback is None and self.assessment.cross_fitted)

    def _next_command(self, commands: PythonCommands) -> str:
        calibration = self.assessment.calibration
        if not self._needs_a_fallback:
            return commands.apply(calibration)
        settings = settings_of(calibration) | calibration.goal.parameters() | {"fallback": "estimate"}
        return commands.calibrate(self.assessment.before.scored, settings)

    def _method(self) -> str:
        assessment, calibration = self.assessment, self.assessment.calibration
        size = f"{counted(calibration.rows, 'row')} and {counted(len(calibration.labels), 'label')}"
        fitted = (
            f"Fitted {calibration.curve_name} on {size}{', with weights' if assessment.weighted else ''}."
        )
        unit = group_name(calibration) if calibration.grouped else "row"
        judged = f" Every figure is cross-fitted: each {unit} is judged by a fit that did not see it."
        return fitted + judged if assessment.cross_fitted else fitted

    def _about_flags(self) -> list[str]:
        before, after = self.assessment.before.flagged, self.assessment.after.flagged
        still = f"{len(after):,} after ({named(after)})" if after else "none after"
        return (
            [f"Over- or underconfident labels: {len(before):,} before, {still}."] if before or after else []
        )

    def _about_optimistic_rates(self) -> list[str]:
        if not (flattered := self.assessment.flattered):
            return []
        return [
            f"What is measured for {named(flattered)} is a little too good. Some folds got no threshold "
            "from the other rows, and were judged at the one that was fitted on all rows."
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


class DenseAssessmentReport(AssessmentReport):
    def unfit(self) -> list[str]:
        return unfit_for_calibration(self.assessment.before)

    def kind_specific_findings(self, in_detail: bool) -> list[str]:
        return self._about_flags()

    def about_input(self) -> list[str]:
        if not self.assessment.calibration.keeps_ranking or math.isnan(self.assessment.before.map):
            return []
        return [f"Each label's ranking is kept, so mAP stays {number(self.assessment.before.map)}."]

    def after_measured_rates(self) -> str:
        before, after = self.assessment.before, self.assessment.after
        if self.assessment.calibration.goal.has_guarantee:
            return ""
        return f"Mean F1 is {number(after.macro_f1, 3)}, and was {number(before.macro_f1, 3)} cut at 0.5."

    def caveats(self) -> list[str]:
        of_thresholds = threshold_caveats(self.assessment.calibration, self.assessment.before.scored)
        return [*self._about_row_recall(), *of_thresholds]

    def label_order(self) -> Indices:
        """First the labels with their promise, then those with some threshold; each from the lowest F1."""
        calibration, f1 = self.assessment.calibration, self.assessment.after.statistics.counts.f1
        return np.lexsort((np.nan_to_num(f1, nan=2), calibration.lacks_promise, calibration.undecided))


class TopKAssessmentReport(AssessmentReport):
    def unfit(self) -> list[str]:
        return top_k_answer.unfit_for_calibration(self.assessment.before)

    def kind_specific_findings(self, in_detail: bool) -> list[str]:
        if not in_detail:  # these findings take as long to compute as the fit
            return []
        before, after = self.assessment.before, self.assessment.after
        at_fault = (
            f"{len(before.flagged_bands)} of {len(before.bands)} before, {len(after.flagged_bands) or 'none'}"
        )
        return [f"Bands of frequency at fault: {at_fault} after.", *self._about_flags()]

    def after_measured_rates(self) -> str:
        calibration, before = self.assessment.calibration, self.assessment.before
        if calibration.undecided.any():
            positives = before.scored.positives()
            share = float(ratio(positives[~calibration.undecided].sum(), positives.sum()))
            return f"Of all true labels, {percent(share)} belong to one with a threshold."
        if calibration.goal.has_guarantee:
            return ""
        after = self.assessment.after
        sentences = (
            f"F1 is {number(after.micro_f1, 3)}. The scores as they were give {number(before.micro_f1, 3)} "
            f"cut at 0.5, and {number(before.best_micro_f1, 3)} at best."
        )
        if calibration.goal.is_default and after.best_micro_f1 > after.micro_f1 + 0.02:
            sentences += f" With --micro-f1, expect about {number(after.best_micro_f1, 2)}."
        return sentences

    def about_input(self) -> list[str]:
        has_none = np.isnan(self.assessment.calibration.thresholds.unseen)
        return [
            f"An unlisted pair is never a yes, and {percent(self.assessment.before.listed_share)} of the "
            "true labels are listed. A label that was not fitted takes the shared curve"
            f"{', and has no threshold' if has_none else ' and threshold'}."
        ]

    def caveats(self) -> list[str]:
        scored = self.assessment.before.scored
        sentences = [
            *self._about_row_recall(),
            "New rows must be listed as these were: as many labels, or down to the same score.",
        ]
        if not scored.unlisted_checked:
            sentences.append(
                "Warning: many unlisted pairs are unknown, so the recall and F1 measured here are too high."
            )
        if any(found.matters for found in scored.selections.values()):
            sentences.append(
                "Warning: the checked entries look picked by score, so the figures describe those alone."
            )
        return sentences

    def label_order(self) -> Indices:
        """The labels with a threshold come first. Most are too rare to matter, so the commonest lead."""
        return np.lexsort((-self.assessment.before.scored.positives(), self.assessment.calibration.undecided))


_REPORTS: dict[Kind, type[AssessmentReport]] = {
    Kind.DENSE: DenseAssessmentReport,
    Kind.TOP_K: TopKAssessmentReport,
}


def assessment_report(assessment: CrossValidation) -> AssessmentReport:
    return _REPORTS[assessment.calibration.kind](assessment)
