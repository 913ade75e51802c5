"""The report of a bounded accumulator."""

from mlcc.metrics.catalogue import METRICS
from mlcc.report import answer as dense_answer
from mlcc.report import charts, sections, tables
from mlcc.report.answer import Answer, scope
from mlcc.report.evaluation.base import ON_CLAIMS, EvaluationReport, worst_labels
from mlcc.report.names import named
from mlcc.report.numbers import number, span
from mlcc.report.page import Opening, Section
from mlcc.report.report import Report
from mlcc.report.thumbnails import Thumbnails

_ON_BOUNDS = (
    "The figures with bounds, and each label's AP and AUROC, come from histograms of the scores. What "
    "mlcc.evaluate gives for these rows lies inside the bounds. They are not confidence intervals."
)


class BoundedReport(EvaluationReport):
    @property
    def answer(self) -> Answer:
        if not (flagged := self.evaluation.flagged):
            return Answer("unsure", "No label is flagged.", [], "")
        headline = dense_answer.not_at_face_value(len(flagged), len(self.evaluation.labels))
        return Answer("fault", headline, [f"Over- or underconfident: {named(flagged)}."], "")

    def brief(self) -> Report:
        opening = Opening(self.answer, notes=[f"{scope(self.evaluation)}. {_ON_BOUNDS}"])
        return Report(opening, [worst_labels(self.evaluation), Section(table=self._figures())])

    def full(self, thumbnails: Thumbnails | None) -> Report:
        evaluation = self.evaluation
        labels = tables.worst_labels(evaluation, len(evaluation.labels))
        parts = [
            sections.reliability([charts.reliability(evaluation, "")], evaluation.reliability),
            Section(
                "Every label, worst first",
                f"{ON_CLAIMS} Sensitivity (recall) and specificity are at {self._cut}.",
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
