"""What an evaluation says of the calibrator that the scores went through."""

import math

from mlcc.calibration.evaluate_calibrator import CalibratorEffect
from mlcc.metrics.evaluation import Evaluation
from mlcc.report.decisions import describe_referred
from mlcc.report.numbers import number


def describe_effect(effect: CalibratorEffect, after: Evaluation) -> str:
    def change(metric: str) -> str:
        return f"{number(effect.before[metric])} to {number(getattr(after, metric))}"

    sentences = [
        f"These figures are after the calibrator. It takes ECE from {change('ece')} and log loss from "
        f"{change('log_loss')}."
    ]
    goal, lacking = effect.calibration.goal, after.labels_without_decisions
    if len(lacking) == len(after.labels):
        sentences.append("It has no threshold for any label.")
    elif effect.calibration.refers:
        sentences.append(describe_referred(*effect.referred))
    elif "macro_f1" in effect.before and not (lacking or goal.has_guarantee):
        sentences.append(f"Against the scores cut at 0.5, it takes mean F1 from {change('macro_f1')}.")
    if goal.name == "row_recall" and not (lacking or math.isnan(after.row_recall)):
        sentences.append(f"Recall per row is {after.row_recall:.1%}, for a goal of {goal.target_text}.")
    if effect.same_rows:
        sentences.append("These look like the rows that it was fitted on, so it may do worse on others.")
    return " ".join(sentences)
