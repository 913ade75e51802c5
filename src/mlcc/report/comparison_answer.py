"""The sentences that open a comparison: which model wins as given, and which once all are calibrated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from mlcc.data.names import counted
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE, Comparison
from mlcc.report.answer import Answer
from mlcc.report.compared import compared
from mlcc.report.label_changes import is_same
from mlcc.report.names import joined, named
from mlcc.report.numbers import number

SAME = "the same"


@dataclass(frozen=True)
class Standing:
    """Which model of a comparison wins, and which others are tied with it."""

    best: str
    tied: list[str]  # the other models that are within noise of it
    harmed: str | None  # the first of these models that is worse than the baseline for some label

    @classmethod
    def of(cls, comparison: Comparison) -> Self:
        metric = compared(comparison).decisive
        best, *others = sorted(comparison.models, key=lambda name: getattr(comparison.models[name], metric))
        tied = [
            name
            for name in others
            if comparison.some_differences(best, name, [metric])[metric].verdict != BETTER
        ]
        # Only the leaders are checked, since a model that loses is expected to be worse for some labels.
        harmed = next((name for name in (best, *tied) if comparison.worse_labels.get(name)), None)
        return cls(best, tied, harmed)

    @property
    def leaders(self) -> list[str]:
        return [self.best, *self.tied]


def answer(raw: Comparison, calibrated: Comparison, titles: Mapping[str, str]) -> Answer:
    given, repaired = Standing.of(raw), Standing.of(calibrated)
    metric, once = METRICS[compared(raw).decisive].short_title, once_calibrated(raw)
    before, after = called(given.leaders, titles), called(repaired.leaders, titles)
    if given.tied:
        sentences = [f"No clear winner as given: {before} are within noise in {metric}."]
    else:
        sentences = [f"{before} gives the best probabilities as given, by {metric}."]
    if set(given.leaders) == set(repaired.leaders):
        sentences.append(f"{once}, {'they still are' if given.tied else 'it still does'}.")
    else:
        sentences.append(f"{once}, {after} {'are level' if repaired.tied else 'is best'}.")
    # Where calibrating changes the winner, the headline has already spoken against the other model.
    if harmed := repaired.harmed or (set(given.leaders) == set(repaired.leaders) and given.harmed):
        when = "even then" if repaired.harmed else "as given"
        sentences.append(f"But {when}, {called([harmed], titles)} is worse for some labels.")

    findings = [
        f"As given, {called([name], titles)} {_by_label(raw, name)}. "
        f"{once}, it {_by_label(calibrated, name)}."
        for name in raw.later_models
    ]
    look = "Look at the labels that got worse. Then calibrate" if harmed else "Calibrate"
    if harmed:
        mood = "fault"
    elif repaired.tied:
        mood = "unsure"
    else:
        mood = "fine"
    return Answer(
        mood, " ".join(sentences), findings, f"{look} the model that you keep, and choose its thresholds."
    )


def called(models: list[str], titles: Mapping[str, str]) -> str:
    return named([titles.get(model, model) for model in models], 3, labels=False)


def once_calibrated(comparison: Comparison) -> str:
    return f"Once {'both' if len(comparison.models) == 2 else 'all'} are calibrated"


def about_aspects(comparison: Comparison, model: str, titles: Mapping[str, str]) -> str:
    """Sum up how a model differs from the baseline, for a page, whose tables come further down."""
    aspects = compared(comparison).aspects
    by_verdict: dict[str, list[str]] = {BETTER: [], WORSE: [], WITHIN_NOISE: [], SAME: []}
    for metric, found in comparison.some_differences(model, comparison.baseline, aspects).items():
        if is_same(found):
            by_verdict[SAME].append(aspects[metric])
        else:
            change = f"{METRICS[metric].short_title} {number(found.value, signed=True)}"
            by_verdict[found.verdict].append(f"{aspects[metric]} ({change})")
    clauses = "; ".join(f"{verdict} in {joined(those)}" for verdict, those in by_verdict.items() if those)
    return f"Beside {called([comparison.baseline], titles)}, {called([model], titles)} is {clauses}."


def _by_label(comparison: Comparison, model: str) -> str:
    changed = {WORSE: comparison.worse_labels[model], BETTER: comparison.better_labels[model]}
    clauses = [
        f"{verdict} for {counted(len(names), 'label')} ({named(names, 3)})"
        for verdict, names in changed.items()
        if names
    ]
    return f"is {' and '.join(clauses)}" if clauses else "is within noise for every label"
