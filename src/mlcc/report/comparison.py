"""The report of a comparison."""

from collections.abc import Mapping
from dataclasses import replace

from mlcc.data.names import counted
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE, Comparison
from mlcc.report import charts, label_changes, sections
from mlcc.report.answer import Answer, caveats, scope
from mlcc.report.commands import PYTHON, PythonCommands
from mlcc.report.compared import compared
from mlcc.report.label_changes import is_same
from mlcc.report.label_views import Views
from mlcc.report.names import joined, named, shortened, told_apart
from mlcc.report.numbers import number, span
from mlcc.report.page import Opening, Section
from mlcc.report.report import Report
from mlcc.report.tables import Rows
from mlcc.report.thumbnails import Thumbnails

_SAME = "the same"
_HOW_TO_READ = (
    "A difference is within noise where its paired 95% interval includes zero. The labels' intervals are "
    "wider, to hold for all of them at once."
)


def brief_report(comparison: Comparison) -> Report:
    short, parts = _short_names(comparison), [Section(table=_models(comparison))]
    for name in comparison.differences:
        title = f"{short[name]} minus {short[comparison.baseline]}"
        parts += [
            Section(title, table=_differences(comparison, name)),
            label_changes.in_brief(comparison, name),
        ]
    return Report(Opening(replace(_answer(comparison), next_step=""), notes=_notes(comparison)), parts)


def full_report(
    comparison: Comparison, commands: Mapping[str, PythonCommands] | None, thumbnails: Thumbnails | None
) -> Report:
    """`commands` has those for each model's file."""
    shown, baseline = compared(comparison), shortened(comparison.baseline)
    best, labels = _ranked(comparison)[0], label_changes.label_table(comparison)
    changes = [
        panel
        for model in comparison.differences
        if (panel := charts.label_changes(comparison, model, f"Change in {shown.label_loss}"))
    ]
    opening = Opening(
        _answer(comparison),
        command=(commands[best] if commands else PYTHON).calibrate(comparison.models[best].scored, {}),
        beside=changes.pop()._replace(heading="") if changes and len(comparison.differences) == 1 else None,
        notes=_notes(comparison),
    )
    parts = [
        sections.labels(
            "Which labels changed?",
            f"Each label’s {shown.label_loss}, less that of {baseline}: above zero is worse. The intervals "
            "allow for the number of labels, and the small diagrams are the last model’s.",
            labels,
            hint="Select a label to see it in each model.",
            panels=changes,
        ),
        Section(
            "The models",
            f"{shown.directions} “Flagged” counts the overconfident and underconfident labels.",
            table=_models(comparison),
            anchor="models",
            link="Models",
        ),
        Section(
            f"Differences from {baseline}",
            "Every model is resampled on the same rows, so a difference is known more exactly than either "
            "figure alone.",
            panels=[charts.differences(comparison, metric) for metric in shown.aspects],
            parts=[Section(name, table=_differences(comparison, name)) for name in comparison.differences],
            side_by_side=True,
            anchor="differences",
            link="Differences",
        ),
        sections.reliability([charts.reliability(model, name) for name, model in comparison.models.items()]),
    ]
    charted = [name for model in comparison.differences for name in charts.changed_labels(comparison, model)]
    return Report(
        opening, parts, Views(comparison.models, [*(row.name for row in labels.rows), *charted], thumbnails)
    )


def _models(comparison: Comparison) -> Rows:
    shown = compared(comparison).of_models
    return [["Model", *(METRICS[name].title for name in shown), "Flagged"]] + [
        [name, *(number(getattr(model, metric)) for metric in shown), f"{len(model.flagged):,}"]
        for name, model in comparison.models.items()
    ]


def _differences(comparison: Comparison, model: str) -> Rows:
    rows, differences = [["Metric", "Difference", "95% interval", "Verdict"]], comparison.differences[model]
    for metric in (metric for metric in compared(comparison).of_differences if metric in differences):
        found = differences[metric]
        cells = [
            number(found.value, 5, signed=True),
            span(found.low, found.high, 5, signed=True),
            found.verdict,
        ]
        rows.append([METRICS[metric].title, *(["0", "", _SAME] if is_same(found) else cells)])
    return rows


def _notes(comparison: Comparison) -> list[str]:
    baseline, note = comparison.models[comparison.baseline], compared(comparison).note
    return [f"{scope(baseline)}. {_HOW_TO_READ}", *([note] if note else caveats(baseline))]


def _short_names(comparison: Comparison) -> dict[str, str]:
    return dict(zip(comparison.models, told_apart(list(comparison.models)), strict=True))


def _ranked(comparison: Comparison) -> list[str]:
    *_, metric = compared(comparison).aspects
    return sorted(comparison.models, key=lambda name: getattr(comparison.models[name], metric))


def _answer(comparison: Comparison) -> Answer:
    *_, metric = compared(comparison).aspects
    (best, *others), short = _ranked(comparison), _short_names(comparison)
    close = [name for name in others if comparison.between(best, name)[metric].verdict != BETTER]
    title = METRICS[metric].short_title
    if close:
        headline = f"No clear winner: {short[best]} and {short[close[0]]} are within noise in {title}."
    else:
        headline = f"{short[best]} gives the best probabilities, by {title}."
    # A loser's worse labels are no news.
    harmed = [name for name in (best, *close) if comparison.worse_labels.get(name)]
    if harmed:
        headline += f" But {short[harmed[0]]} is worse for {named(comparison.worse_labels[harmed[0]], 2)}."
    findings = [
        f"{_finding(comparison, name)} {_by_label(comparison, name)}" for name in comparison.differences
    ]
    look = "Look at the labels that got worse. Then repair" if harmed else "Repair"
    next_step = f"{look} the scores of the model that you keep, and choose its thresholds."
    return Answer("fault" if harmed else "unsure" if close else "fine", headline, findings, next_step)


def _by_label(comparison: Comparison, model: str) -> str:
    changed = {WORSE: comparison.worse_labels[model], BETTER: comparison.better_labels[model]}
    clauses = [
        f"{verdict} for {counted(len(names), 'label')} ({named(names, 3)})"
        for verdict, names in changed.items()
        if names
    ]
    return f"It is {' and '.join(clauses)}." if clauses else "No single label differs beyond noise."


def _finding(comparison: Comparison, name: str) -> str:
    aspects: dict[str, list[str]] = {BETTER: [], WORSE: [], WITHIN_NOISE: [], _SAME: []}
    for metric, aspect in compared(comparison).aspects.items():
        found = comparison.differences[name][metric]
        if is_same(found):
            aspects[_SAME].append(aspect)
        else:
            title = METRICS[metric].short_title
            aspects[found.verdict].append(f"{aspect} ({title} {number(found.value, signed=True)})")
    clauses = [f"{verdict} in {joined(those)}" for verdict, those in aspects.items() if those]
    short = _short_names(comparison)
    return f"Beside {short[comparison.baseline]}, {short[name]} is {'; '.join(clauses)}."
