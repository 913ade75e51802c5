"""The calibration page's thresholds: those that were stored, and those that other goals would give."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlcc.calibration.cross_validation import CrossValidation
from mlcc.calibration.measured import rate_values
from mlcc.calibration.threshold_sweep import Outcome, goals_beside, sweep, swept_labels
from mlcc.calibration.thresholds.rules import GOALS
from mlcc.data.names import counted
from mlcc.report import thresholds
from mlcc.report.commands import PythonCommands, settings_of
from mlcc.report.decisions import describe_rates
from mlcc.report.evidence import precision_of
from mlcc.report.goals import NO_THRESHOLD, describe_goal, promise_text, reason_sentence
from mlcc.report.label_table import LabelRow, LabelTable, count, from_text, share
from mlcc.report.numbers import percent


class ThresholdWidget:
    """The widget for choosing thresholds, for an assessment with no slices. `labels` are positions."""

    def __init__(self, assessment: CrossValidation, labels: Sequence[int], commands: PythonCommands) -> None:
        self.assessment, self.labels, self.commands = assessment, list(labels), commands
        calibration = assessment.calibration
        self._stored = Outcome(calibration, assessment.decided.rates)
        self._swept = swept_labels(assessment.before.scored, np.array(labels))
        self.stored = self._choice(self._stored)

    def table(self) -> LabelTable:
        """The columns that change with the goal come first."""
        calibration, columns = self._stored.calibration, self._columns(self._stored)
        before, rows = self.assessment.before.statistics.label_results(np.array(self.labels)), []
        for label, raw, *texts in zip(self.labels, before, *columns.values(), strict=True):
            promise, reason = promise_text(calibration, label), reason_sentence(calibration, label)
            cells = [
                *map(from_text, texts),
                share(precision_of(raw)),
                share(raw["recall"]),
                count(raw["positives"]),
            ]
            rows.append(LabelRow(calibration.labels[label], promise, reason, cells, _tone(promise)))
        headings = [*columns, "Precision before", "Recall before", "Positives"]
        return LabelTable("Promise", headings, rows, len(calibration.labels))

    def data(self) -> list[dict[str, Any]]:
        """Each kind of goal with its targets."""
        stored, goals = self._stored.calibration.goal, goals_beside(self.assessment)
        others = [goal for goal in goals if goal is not stored]
        tried = map(self._choice, sweep(self.assessment, others, self._swept))
        # The stored goal's kind comes first. If the loop will not meet the stored goal, it is added here.
        is_among_goals = len(others) < len(goals)
        kinds: dict[str, list[dict[str, Any]]] = {stored.name: [] if is_among_goals else [self.stored]}
        for goal in goals:
            kinds.setdefault(goal.name, []).append(self.stored if goal is stored else next(tried))
        titles = {stored.name: "A goal for each label"} if stored.own else {}
        return [
            {"title": titles.get(name, GOALS[name].title), "choices": each} for name, each in kinds.items()
        ]

    def _choice(self, outcome: Outcome) -> dict[str, Any]:
        calibration, scored = outcome.calibration, self.assessment.before.scored
        verdicts = [
            (promise_text(calibration, label), reason_sentence(calibration, label)) for label in self.labels
        ]
        places = {verdict: place for place, verdict in enumerate(dict.fromkeys(verdicts))}
        rows = zip(verdicts, *self._columns(outcome).values(), strict=True)
        return {
            "target": calibration.goal.target_text,
            "stored": outcome is self._stored,
            "summary": self._summary(outcome),
            "wording": [*describe_goal(calibration), thresholds.about_scale(calibration)],
            "command": self.commands.calibrate(
                scored, settings_of(calibration) | calibration.goal.parameters()
            ),
            "promises": [
                [promise, _tone(promise), promise == NO_THRESHOLD, reason] for promise, reason in places
            ],
            "rows": [" ".join([str(places[verdict]), *cells]) for verdict, *cells in rows],
        }

    def _columns(self, outcome: Outcome) -> dict[str, Sequence[str]]:
        calibration = outcome.calibration
        headings = (heading.capitalize() for heading in thresholds.headings(calibration))
        columns: dict[str, Sequence[str]] = dict(
            zip(headings, zip(*thresholds.texts(calibration, self.labels), strict=True), strict=True)
        )
        rates = rate_values(calibration, outcome.rates, np.array(self.labels))
        if calibration.refers:
            columns["No below"] = thresholds.no_below_texts(calibration, self.labels)
            columns["To people"] = [percent(each, 1) for each in rates["referred"].tolist()]
        for rate in ("precision", "recall"):
            columns[f"Measured {rate}"] = list(map(percent, rates[rate].tolist()))
        if calibration.has_every_score:
            columns["Measured specificity"] = [percent(each, 1) for each in rates["specificity"].tolist()]
        return columns

    def _summary(self, outcome: Outcome) -> str:
        calibration = outcome.calibration
        labels = np.arange(len(calibration.labels)) if outcome is self._stored else self._swept
        given = np.count_nonzero(~calibration.undecided[labels])
        total = counted(len(labels), "label")
        if len(labels) != len(calibration.labels):
            total = f"the {total} shown"
        rates = describe_rates(calibration, outcome.rates, labels)
        return f"A threshold for {given:,} of {total}. {rates}".strip()


def _tone(promise: str) -> str:
    return "fine" if "≥" in promise else "unsure"
