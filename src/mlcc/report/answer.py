"""The plain sentences that open an evaluation: can these scores be trusted, for which labels, what next."""

from dataclasses import dataclass

import numpy as np

from mlcc.data.names import counted
from mlcc.data.score_set import UNKNOWN
from mlcc.metrics.evaluation import Evaluation
from mlcc.metrics.intervals.bootstrap import MIN_UNITS
from mlcc.metrics.score_format import DECISIONS, PROBABILITIES_AS_LOGITS, SIGMOID_TWICE, SOFTMAX
from mlcc.metrics.skill import CLEAR, INVERTED, NO_SKILL, POOR, SLIGHT, UNEVEN
from mlcc.metrics.verdicts import MIN_POSITIVES, NO_FAULT, TOO_FEW
from mlcc.report import findings
from mlcc.report.names import named, whole

_MIN_EFFECTIVE_UNITS = 30
ON_WEIGHTS = "Figures and counts follow the weights, which are scaled to a mean of 1."
REFIT = "Refit the calibrator on rows like these, with mlcc calibrate."
FOR_EACH_SLICE = "Give each slice its own thresholds, with mlcc calibrate."
_CHECK_THE_MODEL = (
    "Calibrating cannot add skill. Check that each row's scores are paired with its own true labels, and "
    "that the model learned from its training."
)
_CHECK_THE_DIRECTION = (
    "Check whether the scores are those of “absent”, or 0 and 1 are swapped in the true labels. "
    "Mend that first: calibrating does not turn a ranking round."
)
# The headline and the next step for what no calibrator mends, by mix-up or by skill.
BEYOND_CALIBRATION = {
    PROBABILITIES_AS_LOGITS: (
        "These scores were read as logits, but they look like probabilities.",
        "If they are probabilities, the figures here are wrong: leave out --logits (logits=True in Python).",
    ),
    SIGMOID_TWICE: (
        "These scores look like probabilities that went through a sigmoid again: all lie from 0.5 to 0.73.",
        "Check whether the model already ends in a sigmoid. If so, save its output as it is.",
    ),
    DECISIONS: (
        "These are decisions, not probabilities: every score is 0 or 1.",
        "Evaluate the scores from before the threshold, such as those of predict_proba. Of the figures "
        "here, only precision, recall, specificity and F1 suit decisions.",
    ),
    SOFTMAX: (
        "These scores look like a softmax: each row adds up to 1, but not every row has one true label.",
        "Score each label on its own, with a model that ends in a sigmoid. Until then, try mlcc calibrate "
        "--curve joint.",
    ),
    INVERTED: (
        "These scores look inverted: the higher the score, the less often a label is true.",
        _CHECK_THE_DIRECTION,
    ),
    NO_SKILL: (
        "Do not use these scores: on these rows they do no better than guessing.",
        _CHECK_THE_MODEL,
    ),
    SLIGHT: ("These scores do only a little better than guessing.", _CHECK_THE_MODEL),
    UNEVEN: (
        "These scores have skill for some labels only: on average they do little better than guessing.",
        f"Rely only on the labels with a high AUROC. {_CHECK_THE_MODEL}",
    ),
}


@dataclass(frozen=True)
class Answer:
    """The verdict that opens a report, with the findings behind it and what to do next."""

    mood: str  # "fault", "fine" or "unsure"
    headline: str
    findings: list[str]
    next_step: str


def answer(evaluation: Evaluation, *, calibrated: bool = False) -> Answer:
    skill, slices = findings.about_skill(evaluation), findings.about_slices(evaluation)
    inverted, all_scores = findings.about_inverted_labels(evaluation), findings.about_all_scores(evaluation)
    if problem := _beyond_calibration(evaluation):
        headline, next_step = problem
        # The labels' verdicts would be mere symptoms here, so they are left to the table.
        return Answer("fault", headline, [*skill, *all_scores, *slices], next_step)
    labels = [*inverted, *findings.about_labels(evaluation)]
    if by_slice := _about_faulty_slices(evaluation):
        headline, next_step = by_slice
        return Answer("fault", headline, [*slices, *labels, *all_scores, *skill], next_step)
    mood, headline, next_step = _about_labels(evaluation, calibrated)
    return Answer(mood, headline, [*labels, *all_scores, *skill, *slices], next_step)


def unfit_for_calibration(evaluation: Evaluation) -> list[str]:
    """Say what is wrong and what to do, where calibrating would only hide it. Otherwise return []."""
    if problem := _beyond_calibration(evaluation):
        headline, next_step = problem
        return [headline, *findings.about_skill(evaluation), next_step]
    inverted = findings.about_inverted_labels(evaluation)
    return [*inverted, _CHECK_THE_DIRECTION] if inverted else []


def _beyond_calibration(evaluation: Evaluation) -> tuple[str, str] | None:
    """Return the headline and next step for scores that are not probabilities or have too little skill."""
    if evaluation.mixup is None and evaluation.skill == UNEVEN and evaluation.inverted_labels:
        return None  # those labels are what drags the mean down, and the answer names them
    return BEYOND_CALIBRATION.get(evaluation.mixup or evaluation.skill)


def _about_faulty_slices(evaluation: Evaluation) -> tuple[str, str] | None:
    """The headline and the next step, where a slice says more than all the rows do."""
    names = evaluation.slices_at_fault
    if not names or evaluation.inverted_labels:
        return None

    def some(chosen: list[str]) -> str:
        return (
            f"{len(chosen):,} of {counted(len(evaluation.slices), 'slice')}: {findings.slices_named(chosen)}"
        )

    if poor := [name for name in names if evaluation.slices[name].skill in POOR]:
        worst = evaluation.slices[poor[0]]
        inverted = worst.skill == INVERTED or worst.inverted_labels
        return (
            f"Do not rely on these scores in {some(poor)}.",
            _CHECK_THE_DIRECTION if inverted else _CHECK_THE_MODEL,
        )
    if len(evaluation.slices[names[0]].flagged) <= len(evaluation.flagged):
        return None
    return f"Do not take these scores at face value in {some(names)}.", FOR_EACH_SLICE


def _about_labels(evaluation: Evaluation, calibrated: bool) -> tuple[str, str, str]:
    """The mood, the headline and the next step."""
    n_labels = len(evaluation.labels)
    if inverted := evaluation.inverted_labels:
        repair = f"Start with {named(inverted, 3)}. {_CHECK_THE_DIRECTION}"
    elif calibrated:
        repair = REFIT
    else:
        repair = "Repair the scores and choose thresholds with mlcc calibrate. It leaves mAP as it is."
    if faulty := {*evaluation.flagged, *inverted}:
        return "fault", not_at_face_value(len(faulty), n_labels), repair
    if findings.measurably_off(evaluation):
        headline = "No single label is shown to be at fault, but taken together the scores are off."
        return "unsure", headline, repair
    return _about_sound_labels(evaluation, "" if calibrated else " To choose thresholds, use mlcc calibrate.")


def not_at_face_value(n_faulty: int, n_labels: int) -> str:
    which = f" for {n_faulty:,} of {n_labels:,} labels" if n_labels > 1 else ""
    return f"Do not take these scores at face value{which}."


def _about_sound_labels(evaluation: Evaluation, thresholds: str) -> tuple[str, str, str]:
    """Where nothing is flagged, the rows may still be too few, or the skill too small."""
    n_labels, n_judged = len(evaluation.labels), len(findings.labels_with_verdict(evaluation, NO_FAULT))
    if 2 * n_judged < n_labels:
        others = f", except for {counted(n_judged, 'label')} where no fault was found" if n_judged else ""
        if 2 * len(findings.labels_with_verdict(evaluation, TOO_FEW)) > n_labels - n_judged:
            headline = f"There are too few positives to tell whether these scores hold{others}."
            return "unsure", headline, f"Evaluate more rows: a verdict needs {MIN_POSITIVES} positives."
        headline = f"These scores may be off, but these rows cannot show it{others}."
        return "unsure", headline, "Evaluate more rows, to tell a fault from chance."
    if evaluation.skill != CLEAR:
        headline = "No fault was found, but these rows cannot show that the scores beat guessing."
        return "unsure", headline, "Evaluate more rows, with both positives and negatives of each label."
    which = "" if n_judged == n_labels else f" in {n_judged:,} of {n_labels:,} labels"
    if weak := evaluation.labels_without_skill:
        headline = (
            f"No fault was found{which}, but the scores say little about {counted(len(weak), 'label')}."
        )
        return (
            "unsure",
            headline,
            f"Rely on the scores only for labels other than {named(weak, 3)}.{thresholds}",
        )
    doubted = findings.in_doubt(evaluation)
    but = f", but check {named(doubted, 3)} on more rows" if doubted else ""
    headline = f"These scores can be read as probabilities: no fault was found{which}."
    return "fine", headline, f"Use them on rows like these{but}.{thresholds}"


def scope(evaluation: Evaluation) -> str:
    """Say how many rows, groups and labels the evaluation covers."""
    groups = "" if evaluation.n_groups is None else f" in {counted(evaluation.n_groups, 'group')}"
    if evaluation.grouped_by not in (None, "group"):
        groups += f" by {whole(str(evaluation.grouped_by))}"
    return f"{counted(evaluation.rows, 'row')}{groups}, {counted(len(evaluation.labels), 'label')}"


def caveats(evaluation: Evaluation) -> list[str]:
    notes = []
    if empty := evaluation.labels_without_positives:
        notes.append(f"No positive here, so left out of mAP and the macro means: {named(empty)}.")
    if undecided := evaluation.labels_without_decisions:
        notes.append(f"No threshold, so left out of precision, recall and F1: {named(undecided)}.")
    if evaluation.scored.weights is not None:
        notes.append(ON_WEIGHTS)
    if unknown := int(np.count_nonzero(evaluation.scored.truth == UNKNOWN)):
        notes.append(f"Left out as unknown: {counted(unknown, 'true label')}.")
    units, unit = (evaluation.rows, "row") if evaluation.n_groups is None else (evaluation.n_groups, "group")
    if units == 1:
        notes.append(f"One {unit} gives no intervals.")
    elif (effective_units := evaluation.uncertainty.bootstrap.effective_units) < _MIN_EFFECTIVE_UNITS:
        few = f"With only {counted(units, unit)},"
        if effective_units < units / 2:
            few = f"The {unit}s are so uneven that all {units:,} count as about {effective_units:.0f}. So"
        intervals = "there are no intervals" if effective_units < MIN_UNITS else "the intervals are rough"
        notes.append(f"{few} {intervals} and faults are easy to miss.")
    return notes
