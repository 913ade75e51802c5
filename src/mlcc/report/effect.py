"""What an evaluation says of the calibrator that the scores went through."""

import math
from typing import Any

from mlcc.calibration.evaluate_calibrator import CalibratorEffect
from mlcc.data.names import counted
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.names import named
from mlcc.report.numbers import number, percent


def describe_effect(effect: CalibratorEffect, after: Evaluation) -> str:
    def change(metric: str) -> str:
        return f"{number(effect.before[metric])} to {number(getattr(after, metric))}"

    sentences = [
        f"These figures are after the calibrator. It takes ECE from {change('ece')} and log loss from "
        f"{change('log_loss')}.",
        f"Over all entries its thresholds give {percent(after.micro_precision)} precision and "
        f"{percent(after.micro_recall)} recall."
        if len(after.labels_without_decisions) < len(after.labels)
        else "It has no threshold for any label.",
    ]
    # With a label left out, the two means would be over different labels.
    if "macro_f1" in effect.before and not after.labels_without_decisions:
        sentences.append(f"Against the scores cut at 0.5, they take mean F1 from {change('macro_f1')}.")
    goal = effect.calibration.goal
    if goal.name == "row_recall" and not (after.labels_without_decisions or math.isnan(after.row_recall)):
        sentences.append(f"Recall per row is {after.row_recall:.1%}, for a goal of {goal.target_text}.")
    if goal.rule.label_guarantee:
        sentences.append(_labels_that_reach(goal.name, goal.target, after.label_results))
    if effect.same_rows:
        sentences.append("These look like the rows that it was fitted on, which flatter it: use others.")
    return " ".join(filter(None, sentences))


def _labels_that_reach(rate: str, target: float, per_label: dict[str, Any]) -> str:
    measured = {name: row[rate] for name, row in per_label.items() if row[rate] is not None}
    if not measured:
        return ""
    short = sorted((name for name in measured if measured[name] < target), key=measured.__getitem__)
    reached = f"{len(measured) - len(short):,} of {counted(len(measured), 'label')}"
    others = f" Short of it: {named(short, 3)}, down to {percent(measured[short[0]])}." if short else ""
    return f"The goal of {100 * target:g}% {rate} is met here for {reached}.{others}"
