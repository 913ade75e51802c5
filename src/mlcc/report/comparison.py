"""The report of a comparison."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from mlcc.console import is_verbose
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import Comparison
from mlcc.report import charts, label_changes, sections
from mlcc.report.answer import caveats, scope
from mlcc.report.commands import PYTHON, PythonCommands
from mlcc.report.compared import compared
from mlcc.report.comparison_answer import SAME, Standing, about_aspects, answer, called, once_calibrated
from mlcc.report.label_changes import is_same
from mlcc.report.label_views import Views
from mlcc.report.numbers import number, span
from mlcc.report.page import Opening, Panel, Section
from mlcc.report.report import Report
from mlcc.report.tables import Rows
from mlcc.report.thumbnails import Thumbnails

_HOW_TO_READ = (
    "A difference is within noise where its paired 95% interval includes zero. The labels' intervals are "
    "wider, to hold for all of them at once."
)


@dataclass(frozen=True)
class ComparisonReport:
    raw: Comparison
    calibrated: Comparison
    commands: Mapping[str, PythonCommands] | None  # for each model's file
    titles: Mapping[str, str]  # what sentences call a model, where that is not its name

    def brief(self) -> Report:
        raw, shown, parts = self.raw, compared(self.raw), []
        for model in raw.later_models:
            table = _differences(raw, model, shown.of_differences if is_verbose() else shown.aspects)
            title, *cells = _differences(self.calibrated, model, [shown.decisive])[1]
            parts.append(Section(table=[*table, [f"{title}, calibrated", *cells]]))
            parts += [
                label_changes.in_detail(raw, model, "As given"),
                label_changes.in_detail(self.calibrated, model, once_calibrated(raw)),
            ]
        return Report(self._opening(f"{scope(raw.models[raw.baseline])}."), parts)

    def full(self, thumbnails: Thumbnails | None) -> Report:
        raw, shown = self.raw, compared(self.raw)
        baseline = called([raw.baseline], self.titles)
        opening = self._opening(f"{scope(raw.models[raw.baseline])}. {_HOW_TO_READ}")
        findings = [
            *(about_aspects(raw, model, self.titles) for model in raw.later_models),
            *opening.answer.findings,
        ]
        opening = replace(opening, answer=replace(opening.answer, findings=findings))
        labels, changes = label_changes.label_table(raw), _label_charts(raw, "as given")
        if changes and len(raw.later_models) == 1:
            opening = replace(opening, beside=changes.pop()._replace(heading=""))
        parts = [
            sections.labels(
                "Which labels changed?",
                f"Each label’s {shown.label_loss} as given, less that of {baseline}: above zero is worse. "
                "The intervals allow for the number of labels, and the small diagrams are the last model’s.",
                labels,
                hint="Select a label to see it in each model.",
                panels=changes,
            ),
            self._once_calibrated(),
            Section(
                "The models",
                f"{shown.directions} “Flagged” counts the overconfident and underconfident labels.",
                table=_models(raw),
                anchor="models",
                link="Models",
            ),
            Section(
                f"Differences from {baseline}",
                "Every model is resampled on the same rows, so a difference is known more exactly than "
                "either figure alone.",
                panels=[charts.differences(raw, metric) for metric in shown.aspects],
                parts=[
                    Section(name, table=_differences(raw, name, shown.of_differences))
                    for name in raw.later_models
                ],
                anchor="differences",
                link="Differences",
            ),
            sections.reliability([charts.reliability(model, name) for name, model in raw.models.items()]),
        ]
        charted = [
            name
            for view in (raw, self.calibrated)
            for model in raw.later_models
            for name in charts.changed_labels(view, model)
        ]
        return Report(
            opening, parts, Views(raw.models, [*(row.name for row in labels.rows), *charted], thumbnails)
        )

    def _opening(self, note: str) -> Opening:
        raw, best = self.raw, Standing.of(self.calibrated).best
        commands = self.commands[best] if self.commands else PYTHON
        of_the_kind = compared(raw).note
        return Opening(
            answer(raw, self.calibrated, self.titles),
            command=commands.calibrate(raw.models[best].scored, {}),
            notes=[note, *([of_the_kind] if of_the_kind else caveats(raw.models[raw.baseline]))],
        )

    def _once_calibrated(self) -> Section:
        calibrated, metrics = self.calibrated, [compared(self.raw).decisive, "ece"]
        return Section(
            once_calibrated(self.raw),
            "A model may win only because its probabilities are better scaled, and calibrating gives that to "
            "any model. Here each is calibrated first, by curves that did not see the row they score.",
            panels=_label_charts(calibrated, "once calibrated"),
            parts=[
                Section(name, table=_differences(calibrated, name, metrics))
                for name in calibrated.later_models
            ],
            anchor="calibrated",
            link="Once calibrated",
        )


def _label_charts(comparison: Comparison, view: str) -> list[Panel]:
    title = f"Change in {compared(comparison).label_loss}, {view}"
    return list(
        filter(None, (charts.label_changes(comparison, model, title) for model in comparison.later_models))
    )


def _models(comparison: Comparison) -> Rows:
    shown = compared(comparison).of_models
    return [["Model", *(METRICS[name].title for name in shown), "Flagged"]] + [
        [name, *(number(getattr(model, metric)) for metric in shown), f"{len(model.flagged):,}"]
        for name, model in comparison.models.items()
    ]


def _differences(comparison: Comparison, model: str, metrics: Iterable[str]) -> Rows:
    pair = comparison.baseline, model
    rows = [["Metric", *pair, "Difference", "95% interval", "Verdict"]]
    for metric, found in comparison.some_differences(model, comparison.baseline, metrics).items():
        values = [number(getattr(comparison.models[name], metric)) for name in pair]
        change = [
            number(found.value, 5, signed=True),
            span(found.low, found.high, 5, signed=True),
            found.verdict,
        ]
        rows.append([METRICS[metric].title, *values, *(["0", "", SAME] if is_same(found) else change)])
    return rows
