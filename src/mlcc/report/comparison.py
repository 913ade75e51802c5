"""A comparison as terminal text, as a page and as a notebook cell."""

from collections.abc import Mapping
from pathlib import Path

from mlcc.data.names import counted
from mlcc.files import write_text
from mlcc.metrics import Comparison
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE
from mlcc.metrics.sparse import EVERY_METRIC
from mlcc.report import charts, label_changes, tables, terminal
from mlcc.report.answer import Answer, caveats, scope
from mlcc.report.commands import PYTHON, PythonCommands
from mlcc.report.label_views import Views
from mlcc.report.names import joined, named, told_apart
from mlcc.report.numbers import number
from mlcc.report.page import Opening, render
from mlcc.report.thumbnails import Thumbnails

_ASPECTS = {"map": "ranking", "ece": "calibration", "log_loss": "overall quality"}
_SPARSE_ASPECTS = {"listed_share": "coverage", "ndcg_at_5": "ranking", "row_brier": "overall quality"}
_OTHER_LISTS = "ECE and log loss are compared only where two models list the same pairs in the same order."
_HOW_TO_READ = (
    "A difference is within noise where its paired 95% interval includes zero. The labels' intervals are "
    "wider, to hold for all of them at once."
)


def comparison_text(comparison: Comparison) -> str:
    said, short = _answer(comparison), _short_names(comparison)
    parts = [terminal.paragraphs([said.headline, *said.findings]), terminal.table(tables.models(comparison))]
    for name in comparison.differences:
        heading = terminal.paragraphs([f"{short[name]} minus {short[comparison.baseline]}"])
        parts.append(f"{heading}\n{terminal.table(tables.differences(comparison, name))}")
        parts += label_changes.as_text(comparison, name)
    return "\n\n".join([*parts, terminal.paragraphs(_notes(comparison))])


def comparison_cell(comparison: Comparison) -> str:
    said = _answer(comparison)
    sentences = [*said.findings, *_notes(comparison)]
    return render(
        "cell.html", headline=said.headline, sentences=sentences, tables=[tables.models(comparison)]
    )


def write_comparison(
    path: str | Path,
    comparison: Comparison,
    *,
    title: str,
    commands: Mapping[str, PythonCommands] | None = None,
    thumbnails: Thumbnails | None = None,
) -> None:
    """`commands` has those for each model's file."""
    best, labels = _ranked(comparison)[0], label_changes.label_table(comparison)
    measure = label_changes.measure(comparison)
    charted = [name for model in comparison.differences for name in charts.changed_labels(comparison, model)]
    changes = [
        panel
        for model in comparison.differences
        if (panel := charts.label_changes(comparison, model, f"Change in {measure}"))
    ]
    alone = changes.pop()._replace(heading="") if changes and len(comparison.differences) == 1 else None
    page = render(
        "comparison.html",
        title=title,
        opening=Opening(
            _answer(comparison),
            command=(commands[best] if commands else PYTHON).calibrate(comparison.models[best].scored, {}),
            beside=alone,
            notes=_notes(comparison),
        ),
        sections=(),
        result=comparison,
        measure=measure,
        labels=labels,
        views=Views(comparison.models, [*(row.name for row in labels.rows), *charted], thumbnails),
        changes=changes,
        forests=[charts.differences(comparison, metric) for metric in _aspects(comparison)],
        diagrams=[charts.reliability(model, name) for name, model in comparison.models.items()],
        tables=tables,
    )
    write_text(path, page, "report")


def _notes(comparison: Comparison) -> list[str]:
    baseline = comparison.models[comparison.baseline]
    return [
        f"{scope(baseline)}. {_HOW_TO_READ}",
        *([_OTHER_LISTS] if tables.is_sparse(comparison) else caveats(baseline)),
    ]


def _aspects(comparison: Comparison) -> dict[str, str]:
    return _SPARSE_ASPECTS if tables.is_sparse(comparison) else _ASPECTS


def _short_names(comparison: Comparison) -> dict[str, str]:
    return dict(zip(comparison.models, told_apart(list(comparison.models)), strict=True))


def _ranked(comparison: Comparison) -> list[str]:
    """The last aspect picks the winner, since it rewards both ranking and calibration."""
    *_, metric = _aspects(comparison)
    return sorted(comparison.models, key=lambda name: getattr(comparison.models[name], metric))


def _answer(comparison: Comparison) -> Answer:
    *_, metric = _aspects(comparison)
    (best, *others), short = _ranked(comparison), _short_names(comparison)
    close = [name for name in others if comparison.between(best, name)[metric].verdict != BETTER]
    title = EVERY_METRIC[metric].short_title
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
    aspects: dict[str, list[str]] = {BETTER: [], WORSE: [], WITHIN_NOISE: [], tables.SAME: []}
    for metric, aspect in _aspects(comparison).items():
        found = comparison.differences[name][metric]
        if tables.is_same(found):
            aspects[tables.SAME].append(aspect)
        else:
            title = EVERY_METRIC[metric].short_title
            aspects[found.verdict].append(f"{aspect} ({title} {number(found.value, signed=True)})")
    clauses = [f"{verdict} in {joined(those)}" for verdict, those in aspects.items() if those]
    short = _short_names(comparison)
    return f"Beside {short[comparison.baseline]}, {short[name]} is {'; '.join(clauses)}."
