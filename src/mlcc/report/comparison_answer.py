"""The sentences that open a comparison: which model wins as given, and which once all are calibrated."""

from dataclasses import dataclass
from typing import Self

from mlcc.data.names import counted
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE, Comparison
from mlcc.report.answer import Answer
from mlcc.report.compared import compared
from mlcc.report.label_changes import is_same
from mlcc.report.names import joined, named, whole
from mlcc.report.numbers import number

SAME = "the same"


@dataclass(frozen=True)
class Standing:
    best: str
    level: list[str]  # the other models that are within noise of it
    harmed: str | None  # the first of all these that is worse than the baseline for some label

    @classmethod
    def of(cls, comparison: Comparison) -> Self:
        metric = compared(comparison).decisive
        best, *others = sorted(comparison.models, key=lambda name: getattr(comparison.models[name], metric))
        level = [
            name
            for name in others
            if comparison.some_differences(best, name, [metric])[metric].verdict != BETTER
        ]
        # A loser's worse labels are no news.
        return cls(
            best, level, next((name for name in (best, *level) if comparison.worse_labels.get(name)), None)
        )

    @property
    def leaders(self) -> str:
        return named([self.best, *self.level], 3, labels=False)


def answer(raw: Comparison, calibrated: Comparison) -> Answer:
    given, repaired = Standing.of(raw), Standing.of(calibrated)
    title, once = METRICS[compared(raw).decisive].short_title, once_calibrated(raw)
    if given.level:
        sentences = [f"No clear winner as given: {given.leaders} are within noise in {title}."]
    else:
        sentences = [f"{given.leaders} gives the best probabilities as given, by {title}."]
    if repaired.level:
        is_unchanged = {given.best, *given.level} == {repaired.best, *repaired.level}
        sentences.append(f"{once}, {'they still are' if is_unchanged else f'{repaired.leaders} are level'}.")
    else:
        is_unchanged = repaired.best == given.best and not given.level
        sentences.append(f"{once}, {'it still does' if is_unchanged else f'{repaired.leaders} is best'}.")
    for standing, view, when in ((repaired, calibrated, "even then"), (given, raw, "as given")):
        if standing.harmed:
            labels = named(view.worse_labels[standing.harmed], 2)
            sentences.append(f"But {when}, {whole(standing.harmed)} is worse for {labels}.")
            break

    findings = [
        f"As given, {whole(name)} {_by_label(raw, name)}. {once}, it {_by_label(calibrated, name)}."
        for name in raw.later_models
    ]
    is_harmed = repaired.harmed or given.harmed
    look = "Look at the labels that got worse. Then calibrate" if is_harmed else "Calibrate"
    mood = "fault" if is_harmed else "unsure" if repaired.level else "fine"
    return Answer(
        mood, " ".join(sentences), findings, f"{look} the model that you keep, and choose its thresholds."
    )


def once_calibrated(comparison: Comparison) -> str:
    return f"Once {'both' if len(comparison.models) == 2 else 'all'} are calibrated"


def about_aspects(comparison: Comparison, model: str) -> str:
    """For a page, whose tables come further down."""
    titles = compared(comparison).aspects
    aspects: dict[str, list[str]] = {BETTER: [], WORSE: [], WITHIN_NOISE: [], SAME: []}
    for metric, found in comparison.some_differences(model, comparison.baseline, titles).items():
        if is_same(found):
            aspects[SAME].append(titles[metric])
        else:
            change = f"{METRICS[metric].short_title} {number(found.value, signed=True)}"
            aspects[found.verdict].append(f"{titles[metric]} ({change})")
    clauses = [f"{verdict} in {joined(those)}" for verdict, those in aspects.items() if those]
    return f"Beside {whole(comparison.baseline)}, {whole(model)} is {'; '.join(clauses)}."


def _by_label(comparison: Comparison, model: str) -> str:
    changed = {WORSE: comparison.worse_labels[model], BETTER: comparison.better_labels[model]}
    clauses = [
        f"{verdict} for {counted(len(names), 'label')} ({named(names, 3)})"
        for verdict, names in changed.items()
        if names
    ]
    return f"is {' and '.join(clauses)}" if clauses else "is within noise for every label"
