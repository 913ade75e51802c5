"""What each goal asks for, what it promises, and what it does not."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from mlcc.calibration.fitted import Calibration
from mlcc.calibration.thresholds.cuts import describe_always_yes
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.rules import as_percent
from mlcc.data.score_set import ScoreSet
from mlcc.data.selection import describe_mild_selections
from mlcc.report.names import named, whole

NO_THRESHOLD, NOT_PROMISED = "no threshold", "not promised"
_MAX_REASONS = 8
_FALLBACKS = {
    "no": "a no every time",
    "yes": "a yes every time",
    "estimate": "the threshold that meets the goal on the rows fitted",
}


class GoalWording(NamedTuple):
    asked: str
    promised: str
    not_promised: str


def describe_goal(calibration: Calibration) -> GoalWording:
    goal, guaranteed = calibration.goal, calibration.goal.has_guarantee
    parts = [part for part, labels in goal.labels_by_part(calibration.labels).items() if labels]
    asked, promised, not_promised = _wording(parts[0], calibration)
    if len(parts) > 1:
        own = f"Labels with a goal of their own: {named(list(goal.own), 3)}."
        asked = own if len(goal.own) == len(calibration.labels) else f"{asked} {own}"
    if len(parts) > 1 and guaranteed:
        confidences = sorted({part.confidence for part in parts if part.targets})
        promised = (
            f"For {_each(calibration)}, with {' or '.join(map(as_percent, confidences))} confidence: the "
            f"rates of its own goal, on {_population(calibration)}."
        )
        not_promised = "Any other rate; or that every label holds at once."
    if guaranteed and calibration.grouped:
        promised += f" Each {group_name(calibration)} counts once, however many rows it has."
    if calibration.hierarchy is not None:
        promised += " No child's probability exceeds its parent's, and a yes is a yes for every ancestor."
    return GoalWording(asked, promised, not_promised)


def _wording(goal: Goal, calibration: Calibration) -> GoalWording:
    fields = {
        "number": f"{goal.target:g}",
        "cut": f"{1 / (1 + goal.target):.3g}",
        "target": goal.rule.target_text(goal.target),
        "recall": as_percent(goal.recall),
        "confidence": as_percent(goal.confidence),
        "elsewhere": "on other rows"
        if calibration.from_answers
        else "once a label becomes rarer than it is here",
        "each": _each(calibration),
        "population": _population(calibration),
    }
    rule = goal.rule
    return GoalWording(*(text.format(**fields) for text in (rule.asked, rule.promised, rule.not_promised)))


def _each(calibration: Calibration) -> str:
    unit = "label" if calibration.slicing is None else "label and slice"
    return f"each {unit} that has the promise" if calibration.not_promised else f"each {unit}"


def _population(calibration: Calibration) -> str:
    if calibration.from_answers:
        return "the rows that were scored"
    return f"an average new {group_name(calibration)}" if calibration.grouped else "new rows like these"


def group_name(calibration: Calibration) -> str:
    return whole(calibration.grouped_by or "group")


def promise_text(calibration: Calibration, label: int) -> str:
    """Write a label's promise for a table's cell. The calibration must have no slices."""
    thresholds, goal = calibration.thresholds, calibration.goal_of(label)
    if thresholds.undecided[label]:
        return NO_THRESHOLD
    if goal.rule.shared_guarantee and label not in thresholds.reasons:
        return f"{goal.name.replace('_', ' ')} ≥ {goal.target_text}"
    if goal.rule.cuts is not None and calibration.goal.has_guarantee:
        return "none asked"
    promises = calibration.promises(label).items()
    return ", ".join(f"{rate} ≥ {as_percent(target)}" for rate, target in promises) or NOT_PROMISED


def reason_sentence(calibration: Calibration, label: int) -> str:
    """Why the label lacks its promise, and what it gets instead. Empty where it lacks none."""
    if not (reason := calibration.why_not_promised(label)):
        return ""
    fallback, has_partial_promise = calibration.goal.fallback, bool(calibration.promises(label))
    if calibration.slicing is None and calibration.thresholds.undecided[label]:
        return f"{reason[0].upper()}{reason[1:]}."
    if fallback is None or (has_partial_promise and fallback != "estimate"):
        return f"Not promised: {reason}. A person decides there."
    return f"Not promised: {reason}. It gets {_FALLBACKS[fallback]}."


def threshold_caveats(calibration: Calibration, scored: ScoreSet) -> list[str]:
    """What the rows that were fitted add to the goal's wording."""
    sentences = []
    if always := calibration.always_yes(scored.scores, scored.slices):
        sentences.append(f"Warning: {describe_always_yes(named(always))}")
    if calibration.grouped and any("precision" in part.targets for part in calibration.goal.parts()):
        sentences.append("Counted over rows, precision is lower if large groups have more false alarms.")
    picked = [scored.labels[label] for label, found in scored.selections.items() if found.matters]
    if picked:
        sentences.append(
            f"Warning: the checked entries of {named(picked)} look picked by score, so what is measured here "
            "describes those entries and not all rows."
        )
    if mild := describe_mild_selections(scored.selections, scored.labels):
        sentences.append(mild)
    return sentences


def fallback_in_words(goal: Goal) -> str:
    """What every label with no promise gets. Empty where some decisions may be left to a person."""
    if goal.fallback is None or (goal.refers and goal.fallback != "estimate"):
        return ""
    return _FALLBACKS[goal.fallback]


def advice_on_missing(calibration: Calibration, scored: ScoreSet) -> str:
    """What the labels that lack their promise get, and what to do about them. Empty where none does."""
    if not (lacking := len(calibration.not_promised)):
        return ""
    goal, picked = calibration.goal, sum(found.matters for found in scored.selections.values())
    if picked and (goal.rule.shared_guarantee or not calibration.has_every_score):
        picked = lacking
    if fallback := fallback_in_words(goal):
        sentences = [f"A label with no promise gets {fallback}."]
    else:
        sentences = ["Where there is no promise, decisions are left empty; --fallback estimate fills them."]
    if picked:
        sentences.append(
            "Entries that were picked by score are no sample of new rows: check rows drawn at random."
        )
    if picked < lacking:
        sentences.append(f"More rows or a lower target may help{' the others' if picked else ''}.")
    return " ".join(sentences)


def reasons_not_promised(calibration: Calibration, max_reasons: int = _MAX_REASONS) -> list[str]:
    """A sentence for each reason why some labels lack their promise, the commonest labels first."""
    reasons = calibration.not_promised
    by_reason: dict[str, list[str]] = {}
    for label in np.argsort(-calibration.prevalence, kind="stable").tolist():
        if reason := reasons.get(name := calibration.labels[label]):
            by_reason.setdefault(reason, []).append(name)
    sentences = [
        f"No promise for {named(names, 3)}: {reason}."
        for reason, names in islice(by_reason.items(), max_reasons)
    ]
    if any("could be promised" in each for each in sentences):
        sentences.append(
            "These rows suggested the lower precision, so fit it on other rows for an exact promise."
        )
    if others := [name for names in list(by_reason.values())[max_reasons:] for name in names]:
        where = "" if calibration.slicing is None else " in some slices"
        sentences.append(
            f"The promise is also lacking{where} for {named(others)}. --json and --report say why."
        )
    return sentences


def rates_to_show(calibration: Calibration) -> list[str]:
    """The rates that a table of its labels shows."""
    promised = {rate for part in calibration.goal.parts() for rate in part.targets}
    return ["precision", "recall", *sorted(promised - {"precision", "recall"})]
