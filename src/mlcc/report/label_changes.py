"""A comparison label by label, as tables."""

import math

from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE, Comparison, Difference
from mlcc.report.compared import compared
from mlcc.report.label_table import Cell, LabelRow, LabelTable, count, figure, labels_to_show
from mlcc.report.names import distinct_short_names, named, shortened
from mlcc.report.numbers import UNDEFINED, number, span
from mlcc.report.page import Section


def is_same(difference: Difference) -> bool:
    return difference.value == difference.low == difference.high == 0


def in_detail(comparison: Comparison, model: str, title: str) -> Section:
    """For --verbose, a table of the labels that differ beyond noise. It is empty where none does."""
    if not (names := [*comparison.worse_labels[model], *comparison.better_labels[model]]):
        return Section()
    found, shown = comparison.per_label[model], compared(comparison)
    rows = [["Label", f"Difference in {shown.label_loss}", "Interval", "Verdict"]]
    for name in names:
        change = found[name]
        rows.append(
            [
                name,
                number(change.value, shown.digits, signed=True),
                _interval(change, shown.digits),
                change.verdict,
            ]
        )
    return Section(title, table=rows, detail=True)


def label_table(comparison: Comparison) -> LabelTable:
    """The worse labels first, then the better ones, each by the size of its change."""
    by_model, digits = comparison.per_label, compared(comparison).digits
    before = {
        name: loss
        for changes in comparison.label_changes.values()
        for name, loss in zip(changes.labels, changes.before.tolist(), strict=True)
    }
    baseline = comparison.models[comparison.baseline]
    short = dict(zip(by_model, distinct_short_names(list(by_model), 20), strict=True))
    shows_ap = len(by_model) == 1 and baseline.kind.has(*METRICS["map"].needs)
    positives = dict(zip(baseline.labels, baseline.scored.positives().tolist(), strict=True))

    def changes(name: str) -> dict[str, Difference]:
        return {model: found[name] for model, found in by_model.items() if name in found}

    def sort_key(name: str) -> tuple[int, float]:
        ranks = {WORSE: 0, BETTER: 1, WITHIN_NOISE: 2}
        return min(
            (ranks[each.verdict], -abs(each.value) if abs(each.value) > 0 else 0)
            for each in changes(name).values()
        )

    def row(name: str) -> LabelRow:
        found = changes(name)
        verdicts = {
            kind: [model for model in found if found[model].verdict == kind]
            for kind in (WORSE, BETTER, WITHIN_NOISE)
        }
        verdict = next(kind for kind, models in verdicts.items() if models)
        detail = " ".join(
            f"{kind.title()} in {named(verdicts[kind], labels=False)}."
            for kind in (WORSE, BETTER)
            if verdicts[kind]
        )
        cells: list[Cell] = [count(positives.get(name, 0)), figure(before[name], digits)]
        for change in (found.get(model) for model in by_model):
            value = None if change is None or math.isnan(change.value) else change.value
            cells.append((value, number(value, digits, signed=True)))
            if len(by_model) == 1 and change is not None:
                cells.append((figure(change.low)[0], _interval(change, digits)))
        if shows_ap:
            cells += [figure(model.label_results[name]["ap"], 3) for model in comparison.models.values()]
        return LabelRow(name, verdict, detail if len(by_model) > 1 else "", cells)

    headings = [
        "Positives",
        f"{compared(comparison).label_loss.capitalize()} of {shortened(comparison.baseline, 20)}",
    ]
    if len(by_model) == 1:
        headings += ["Change", "Interval", *(["AP before", "AP after"] if shows_ap else [])]
    else:
        headings += [f"Change in {name}" for name in short.values()]
    names = labels_to_show(sorted(before, key=sort_key), baseline.kind)
    return LabelTable("Verdict", headings, list(map(row, names)), len(before))


def _interval(change: Difference, digits: int) -> str:
    return UNDEFINED if is_same(change) else span(change.low, change.high, digits, signed=True)
