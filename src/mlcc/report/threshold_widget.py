"""The calibration page's thresholds: those that were stored, and those that other goals would give."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlcc.calibration.cross_validation import CrossValidation
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.threshold_sweep import Outcome, covers_all, goals_beside, sweep
from mlcc.calibration.thresholds.goals import GOALS
from mlcc.data.names import counted
from mlcc.metrics.arithmetic import ratio
from mlcc.metrics.decisions import Counts
from mlcc.report import thresholds
from mlcc.report.commands import PythonCommands, settings_of
from mlcc.report.evidence import precision_of
from mlcc.report.goals import describe_goal
from mlcc.report.label_table import LabelRow, LabelTable, count, from_text, share
from mlcc.report.numbers import percent

_NONE = "no threshold"
_CROSS_FITTED = "on rows held out from each fit"
_FLATTERED = "on the rows that chose the thresholds, which flatters them a little"

Rates = Sequence[Sequence[float | None]]  # for each label, its precision, recall and any specificity


class ThresholdWidget:
    """For these labels of an assessment, by position."""

    def __init__(self, assessment: CrossValidation, labels: Sequence[int], commands: PythonCommands) -> None:
        self.assessment, self.labels, self.commands = assessment, list(labels), commands
        self._stored = assessment.calibration
        self._names = [self._stored.labels[label] for label in labels]
        rates = thresholds.measured_rates(assessment, labels)
        self._rates, self._stored_rates = list(rates[0]), [list(each.values()) for each in rates]
        self._before = assessment.before.statistics.label_results(np.array(self.labels))
        self.stored = self._choice(self._stored, self._stored_rates, assessment.after.statistics.counts)

    def table(self) -> LabelTable:
        """The columns that change with the goal come first."""
        rows = []
        reasons = self._stored.thresholds.reasons
        for name, label, raw, (promise, *texts) in zip(
            self._names,
            self.labels,
            self._before,
            self._texts(self._stored, self._stored_rates),
            strict=True,
        ):
            cells = [
                *map(from_text, texts),
                share(precision_of(raw)),
                share(raw["recall"]),
                count(raw["positives"]),
            ]
            reason = reasons.get(label, "")
            rows.append(
                LabelRow(name, promise, reason and f"{reason[0].upper()}{reason[1:]}.", cells, _tone(promise))
            )
        headings = [
            *(heading[0].upper() + heading[1:] for heading in thresholds.headings(self._stored)),
            *(f"Measured {rate}" for rate in self._rates),
            "Precision before",
            "Recall before",
            "Positives",
        ]
        return LabelTable("Promise", headings, rows, len(self._stored.labels))

    def data(self) -> list[dict[str, Any]]:
        """Each kind of goal with its targets. Weighted rows allow no guarantee, and so get no choice."""
        assessment, own = self.assessment, self._stored.goal
        goals = [] if assessment.weighted else goals_beside(self._stored)
        others = [goal for goal in goals if goal is not own]
        outcomes = sweep(self._stored, assessment.before.scored, others, np.array(self.labels))
        tried = iter([self._tried(outcome) for outcome in outcomes])
        kinds: dict[str, list[dict[str, Any]]] = {own.name: [self.stored] * (len(others) == len(goals))}
        for goal in goals:
            kinds.setdefault(goal.name, []).append(self.stored if goal is own else next(tried))
        return [{"title": GOALS[name].title, "choices": each} for name, each in kinds.items()]

    def _tried(self, outcome: Outcome) -> dict[str, Any]:
        counts = outcome.counts[np.array(self.labels)]
        rates = np.array(
            [
                ratio(counts.true_positives, counts.predicted),
                counts.recall,
                outcome.specificities[self.labels],
            ]
        ).T
        rates[outcome.calibration.undecided[self.labels]] = np.nan
        return self._choice(outcome.calibration, rates[:, : len(self._rates)].tolist(), outcome.counts)

    def _choice(self, calibration: Calibration, rates: Rates, counts: Counts) -> dict[str, Any]:
        is_stored, goal = calibration is self._stored, calibration.goal
        scored, texts = self.assessment.before.scored, self._texts(calibration, rates)
        promises = list(dict.fromkeys(row[0] for row in texts))
        return {
            "target": goal.target_text,
            "stored": is_stored,
            "wording": [
                *describe_goal(calibration),
                self._summary(calibration, counts),
                thresholds.about_scale(calibration),
            ],
            "command": self.commands.calibrate(scored, settings_of(calibration) | goal.parameters()),
            "promises": [[promise, _tone(promise), promise == _NONE] for promise in promises],
            "rows": [" ".join([str(promises.index(promise)), *cells]) for promise, *cells in texts],
        }

    def _texts(self, calibration: Calibration, rates: Rates) -> list[list[str]]:
        goal, values = calibration.goal, calibration.thresholds.values
        promise = (
            f"{goal.name.replace('_', ' ')} ≥ {goal.target_text}"
            if goal.rule.cuts is None
            else "not promised"
        )
        return [
            [
                _NONE if math.isnan(values[label]) else promise,
                *cuts,
                *(percent(rate, at // 2) for at, rate in enumerate(its)),
            ]
            for label, cuts, its in zip(
                self.labels, thresholds.texts(calibration, self.labels), rates, strict=True
            )
        ]

    def _summary(self, calibration: Calibration, counts: Counts) -> str:
        before, is_stored = self.assessment.before, calibration is self._stored
        whole = is_stored or covers_all(before.scored)
        labels = np.arange(len(before.labels)) if whole else np.array(self.labels)
        given = labels[~calibration.undecided[labels]]
        said = (
            f"A threshold for {len(given):,} of "
            f"{'the ' * (not whole)}{counted(len(labels), 'label')}{' shown' * (not whole)}."
        )
        if not (self.assessment.cross_fitted and counts.positives[given].any()):
            return said
        if before.sparse:
            mean, over = "micro", "Over all their true labels"
        else:
            labels = given[counts.positives[given] > 0]
            mean, over = (
                "macro",
                f"As a mean over {counted(len(labels), 'label')}, with 0 for one with no yes",
            )
        now, was = (
            [percent(float(each[labels].averages()[f"{mean}_{rate}"])) for rate in ("precision", "recall")]
            for each in (counts, before.statistics.counts)
        )
        return (
            f"{said} {over}, precision is {now[0]} and recall {now[1]}, "
            f"{_CROSS_FITTED if is_stored else _FLATTERED}. Before, cut at 0.5, they were {was[0]} and "
            f"{was[1]}."
        )


def _tone(promise: str) -> str:
    return "fine" if "≥" in promise else "unsure"
