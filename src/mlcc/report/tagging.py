"""What a finished tagger says of labels that lack their goal, in the terminal and on the page alike."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlcc.calibration.thresholds.goals import Goal
from mlcc.report.goals import fallback_in_words

if TYPE_CHECKING:
    from mlcc.training.tagging.records import LabelOutcome

_STAY_EMPTY = "its cells stay empty, except where you answered"


def advice_on_unmet_goals(goal: Goal, outcome: Sequence["LabelOutcome"]) -> str:
    """Empty where every label is tagged as its goal asks."""
    unpromised = _unpromised(goal, outcome)
    if not unpromised:
        is_tagged = goal.is_default or all(each.has_threshold for each in outcome)
        return "" if is_tagged else f"Until a label is checked, {_STAY_EMPTY}."
    if (fallback := fallback_in_words(goal)) and all(each.has_threshold for each in unpromised):
        meanwhile = f"Until then it gets {fallback}, with no promise."
    else:
        meanwhile = f"Until then {_STAY_EMPTY}."
    advice = "Lower the goal, or give a label all that it needs at once, since each further test is stricter."
    return f"{advice} {meanwhile}"


def can_fall_back(goal: Goal, outcome: Sequence["LabelOutcome"]) -> bool:
    """Whether some label lacks its promise, and no fallback has been chosen for it."""
    return goal.fallback is None and bool(_unpromised(goal, outcome))


def _unpromised(goal: Goal, outcome: Sequence["LabelOutcome"]) -> list["LabelOutcome"]:
    return [each for each in outcome if each.needs and goal.of(each.name).targets]
