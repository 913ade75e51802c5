"""The plain sentences that open an evaluation: can these scores be trusted, for which labels, what next."""

import math
from dataclasses import dataclass

from mlcc.data.names import counted
from mlcc.metrics import Evaluation, LabelResult
from mlcc.metrics.verdicts import FEWEST_POSITIVES, NO_FAULT, OVERCONFIDENT, TOO_FEW, UNDERCONFIDENT
from mlcc.report.numbers import named, number, percent, shortened

_FEW_GROUPS = 30


@dataclass(frozen=True)
class Answer:
    mood: str  # "fault", "fine" or "unsure"
    headline: str
    findings: list[str]
    next_step: str


def answer(evaluation: Evaluation, *, calibrated: bool = False) -> Answer:
    n_labels, flagged = len(evaluation.labels), evaluation.flagged
    judged = labels_called(evaluation, NO_FAULT)
    findings = [*_about_labels(evaluation), *_about_all_scores(evaluation)]
    repair = (
        "Refit the calibrator on rows like these, with mlcc calibrate."
        if calibrated
        else "Repair the scores and choose thresholds with mlcc calibrate. It leaves mAP as it is."
    )
    if flagged:
        headline = (
            f"Do not take these scores at face value for {len(flagged):,} of {counted(n_labels, 'label')}."
        )
        return Answer("fault", headline, findings, repair)
    if _measurably_off(evaluation):
        headline = "No single label is shown to be at fault, but taken together the scores are off."
        return Answer("unsure", headline, findings, repair)
    if 2 * len(judged) < n_labels:
        more = f"Evaluate more rows: a verdict needs about {FEWEST_POSITIVES} positives of a label."
        headline = "There are too few positives to tell whether these scores hold"
        others = f", except for {counted(len(judged), 'label')} where no fault was found" if judged else ""
        return Answer("unsure", f"{headline}{others}.", findings, more)
    which = (
        "" if len(judged) == n_labels else f" in the {counted(len(judged), 'label')} with enough positives"
    )
    headline = f"These scores can be read as probabilities: no fault was found{which}."
    cut = "Use them on rows like these." + (
        "" if calibrated else " To choose thresholds, use mlcc calibrate."
    )
    return Answer("fine", headline, findings, cut)


def labels_called(evaluation: Evaluation, verdict: str) -> list[str]:
    return [name for name, row in evaluation.per_label.items() if row["verdict"] == verdict]


def fault(row: LabelResult) -> str:
    """The evidence against a flagged label, to follow its name."""
    if row["fault"] == "low":
        return (
            f"has scores below 0.5 that promise {counted(round(row['low_expected']), 'positive')}, "
            f"where the rows hold {row['low_positives']:,}"
        )
    return f"claims {percent(row['claimed'])} and delivers {percent(row['observed'])}"


def scope(evaluation: Evaluation) -> str:
    groups = "" if evaluation.n_groups is None else f" in {counted(evaluation.n_groups, 'group')}"
    return f"{counted(evaluation.rows, 'row')}{groups}, {counted(len(evaluation.labels), 'label')}"


def caveats(evaluation: Evaluation) -> list[str]:
    notes = []
    if empty := evaluation.labels_without_positives:
        notes.append(f"No positive here, so left out of mAP and the macro means: {named(empty)}.")
    if undecided := evaluation.labels_without_decisions:
        notes.append(f"No threshold, so left out of precision, recall and F1: {named(undecided)}.")
    unknown = evaluation.rows * len(evaluation.labels) - sum(
        r["known"] for r in evaluation.per_label.values()
    )
    if unknown:
        notes.append(f"Left out as unknown: {counted(unknown, 'true label')}.")
    units, unit = (evaluation.rows, "row") if evaluation.n_groups is None else (evaluation.n_groups, "group")
    if units == 1:
        notes.append(f"One {unit} gives no intervals.")
    elif units < _FEW_GROUPS:
        notes.append(
            f"With only {counted(units, unit)}, the intervals are rough and faults are easy to miss."
        )
    return notes


def _measurably_off(evaluation: Evaluation) -> bool:
    """Beyond chance, and beyond twice what chance alone gives."""
    return evaluation.intervals["ece"][0] > 0 and evaluation.ece > 2 * evaluation.ece_floor


def _about_labels(evaluation: Evaluation) -> list[str]:
    sentences = []
    for verdict in (OVERCONFIDENT, UNDERCONFIDENT):
        if names := labels_called(evaluation, verdict):
            evidence = fault(evaluation.per_label[names[0]])
            worst = "It" if len(names) == 1 else f"The worst, {shortened(names[0], 40)},"
            sentences.append(
                f"{named(names)} {'is' if len(names) == 1 else 'are'} {verdict}. {worst} {evidence}."
            )
    unsure = labels_called(evaluation, TOO_FEW)
    if 0 < len(unsure) < len(evaluation.labels):
        verb = "has" if len(unsure) == 1 else "have"
        sentences.append(
            f"{counted(len(unsure), 'label')} {verb} too few positives to tell: {named(unsure, 3)}."
        )
    return sentences


def _about_all_scores(evaluation: Evaluation) -> list[str]:
    claim = (
        "No score reaches 0.5."
        if math.isnan(evaluation.claimed)
        else f"Over all labels, scores of 0.5 and above claim {percent(evaluation.claimed)} "
        f"and deliver {percent(evaluation.observed)}."
    )
    ece, floor = evaluation.ece, evaluation.ece_floor
    if not _measurably_off(evaluation):
        beside = f"; chance alone would give calibrated scores about {number(floor)}"
    elif floor > ece / 1000:
        beside = f", {ece / floor:.0f} times what chance alone would give ({number(floor)})"
    else:
        beside = ", where chance alone would give next to none"
    return [f"{claim} The calibration error (ECE) is {number(ece)}{beside}."]
