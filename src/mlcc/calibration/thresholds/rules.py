"""`GOALS` holds all that mlcc knows about each kind of goal: its flag, its wording and how it is met.

The commands make their flags from that table, so this module imports nothing that is slow to load.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from mlcc.errors import InputError
from mlcc.support import Need

if TYPE_CHECKING:
    from mlcc.calibration.thresholds.choosing import Basis
    from mlcc.calibration.thresholds.cuts import Cuts
    from mlcc.calibration.thresholds.goals import Goal
    from mlcc.data.score_set import LabelColumn, ScoreSet

THREE_WAY = "three_way"


class Confusion(NamedTuple):
    """Counts, or arrays of them."""

    true_positives: Any
    false_positives: Any
    false_negatives: Any
    true_negatives: Any


def as_percent(share: float) -> str:
    """With every digit that was asked for, since rounding would misstate a promise."""
    return f"{100 * share:.10g}%"


@dataclass(frozen=True, kw_only=True)
class Rule:
    """One kind of goal. `report.goals.describe_goal` fills in the fields of its sentences."""

    title: str
    flag: str = ""  # the help of its flag; empty for a goal that has no flag or parameter of its own
    metavar: str = ""
    asked: str
    promised: str
    not_promised: str
    checked_target: Callable[[str, Any], float] | None = None  # None for a goal that is only on or off
    target_text: Callable[[float], str] = as_percent
    targets_to_try: tuple[float, ...] = ()  # which the page offers beside the one that was asked for

    # A rule has one of these three. Cuts follow calibrated probabilities; guarantees read only the scores.
    cuts: Callable[["Goal", "Basis"], "Cuts | float"] | None = None
    label_guarantee: Callable[["LabelColumn", float, float], float] | None = None  # target, then confidence
    shared_guarantee: Callable[["ScoreSet", float], float] | None = None  # one threshold for all labels

    right_and_wrong: Callable[[Confusion], tuple[Any, Any]] | None = None  # the counts of a guarantee's rate
    aims_at: tuple[str, ...] = ()  # the metrics of decisions by which an assessment judges it
    limits_false_alarms: bool = False
    needs_same_prevalence: bool = False
    needs: tuple[Need, ...] = ()
    instead: str = ""  # advice, for input that lacks what it needs


def _imported_on_use(name: str) -> Callable[..., float]:
    return lambda *arguments: resolve_name(f"{__package__}.{name}")(*arguments)


def checked_share(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(
            f"The {name.replace('_', ' ')} is {value!r}. Give a share strictly between 0 and 1, as in 0.9."
        )
    return float(value)


def _checked_cost(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(
            f"The {name.replace('_', ' ')} is {value!r}. Give the number of false alarms that are as bad as "
            "one miss: a number above 0."
        )
    return float(value)


_IF_CALIBRATED = "as far as the calibrated probabilities are right."
_NO_GUARANTEE = "Any particular recall or precision."
_FOR_EACH_LABEL = "For {each}, with {confidence} confidence:"
_ONE_AT_A_TIME = "that every label holds at once"

GOALS = {
    "even": Rule(
        title="The fewest mistakes",
        asked="Say yes where a label is more likely true than not (calibrated probability 0.5 or more).",
        promised=f"The fewest mistakes, {_IF_CALIBRATED}",
        not_promised=f"{_NO_GUARANTEE} A rare label may never be predicted.",
        cuts=lambda goal, basis: 0.5,
        aims_at=("macro_f1", "micro_f1"),
    ),
    "f1": Rule(
        title="The best F1 for each label",
        flag="the best F1 for each label.",
        asked="The best F1 for each label.",
        promised=f"The highest expected F1, {_IF_CALIBRATED}",
        not_promised=_NO_GUARANTEE,
        cuts=lambda goal, basis: basis.f1_cuts(),
        aims_at=("macro_f1", "micro_f1"),
    ),
    "micro_f1": Rule(
        title="The best F1 over all labels",
        flag="the best F1 over all labels together.",
        asked="The best F1 over all labels together, from one cut on the calibrated probability.",
        promised=f"The highest expected micro F1, {_IF_CALIBRATED}",
        not_promised=f"{_NO_GUARANTEE} A rare label may never be predicted.",
        cuts=lambda goal, basis: basis.micro_f1_cut(),
        aims_at=("micro_f1",),
    ),
    "precision": Rule(
        title="A promised precision",
        flag="at least this share of each label's alarms are true. With --recall too, the decision "
        "is yes, no, or ask a person.",
        metavar="P",
        asked="At least {target} of each label's alarms are true.",
        promised=_FOR_EACH_LABEL + " precision on {population} is at least {target}.",
        not_promised="Any recall; " + _ONE_AT_A_TIME + "; or anything {elsewhere}.",
        checked_target=checked_share,
        targets_to_try=(0.3, 0.5, 0.7, 0.8, 0.9, 0.95),
        label_guarantee=_imported_on_use("precision:precision_threshold"),
        right_and_wrong=lambda counts: (counts.true_positives, counts.false_positives),
        limits_false_alarms=True,
        needs_same_prevalence=True,
    ),
    "recall": Rule(
        title="A promised recall",
        flag="find at least this share of each label's positives.",
        metavar="R",
        asked="Find at least {target} of each label's positives.",
        promised=_FOR_EACH_LABEL + " recall on {population} is at least {target}.",
        not_promised=f"Any precision; or {_ONE_AT_A_TIME}.",
        checked_target=checked_share,
        targets_to_try=(0.5, 0.7, 0.8, 0.9, 0.95, 0.99),
        label_guarantee=_imported_on_use("guarantees:recall_threshold"),
        right_and_wrong=lambda counts: (counts.true_positives, counts.false_negatives),
    ),
    THREE_WAY: Rule(
        title="Yes, no, or ask a person",
        asked="At least {target} of each label's alarms are true, and {recall} of its positives get a yes or "
        "go to a person.",
        promised="For {each}, with {confidence} confidence for both together: on {population}, precision "
        "is at least {target}, and recall at least {recall} if people find the positives sent to them.",
        not_promised="How much goes to people; " + _ONE_AT_A_TIME + "; or the precision {elsewhere}.",
        checked_target=checked_share,
        limits_false_alarms=True,
        needs_same_prevalence=True,
    ),
    "specificity": Rule(
        title="A promised specificity",
        flag="say no to at least this share of each label's negatives.",
        metavar="S",
        asked="Say no to at least {target} of each label's negatives.",
        promised=_FOR_EACH_LABEL + " specificity on {population} is at least {target}.",
        not_promised=f"Any recall or precision; or {_ONE_AT_A_TIME}.",
        checked_target=checked_share,
        targets_to_try=(0.8, 0.9, 0.95, 0.99),
        label_guarantee=_imported_on_use("guarantees:specificity_threshold"),
        right_and_wrong=lambda counts: (counts.true_negatives, counts.false_positives),
        limits_false_alarms=True,
        needs=(Need.EVERY_SCORE,),
        instead="To limit false alarms, ask for a precision.",
    ),
    "row_recall": Rule(
        title="A promised recall per row",
        flag="find this share of a row's true labels, on average.",
        metavar="R",
        asked="Find {target} of a row's true labels, on average.",
        promised="On {population}, and averaged over the luck of the rows fitted, recall per row is at "
        "least {target}.",
        not_promised="That this one fit reaches it (up to about half fall a little short), or that any one "
        "row or label does: a hard label can get far less.",
        checked_target=checked_share,
        shared_guarantee=_imported_on_use("guarantees:row_recall_threshold"),
        right_and_wrong=lambda counts: (counts.true_positives, counts.false_negatives),
        needs=(Need.WHOLE_ROWS,),
        instead="Ask for a recall of each label.",
    ),
    "miss_cost": Rule(
        title="The cost of a miss",
        flag="the lowest cost, a miss being as bad as K false alarms.",
        metavar="K",
        asked="A miss costs {number} times a false alarm, so say yes from a calibrated probability of {cut}.",
        promised=f"The lowest expected cost, {_IF_CALIBRATED}",
        not_promised=_NO_GUARANTEE,
        checked_target=_checked_cost,
        target_text=lambda cost: f"{cost:g} × a false alarm",
        targets_to_try=(0.2, 1, 2, 5, 20),
        cuts=lambda goal, basis: 1 / (1 + goal.target),
    ),
    "min_probability": Rule(
        title="A probability to say yes from",
        flag="say yes from this calibrated probability.",
        metavar="X",
        asked="Say yes from a calibrated probability of {target}.",
        promised="Each yes is at least {target} likely to be true, " + _IF_CALIBRATED,
        not_promised=f"{_NO_GUARANTEE} For a guarantee, ask for a precision.",
        checked_target=checked_share,
        cuts=lambda goal, basis: goal.target,
    ),
}
GOAL_FLAGS = tuple(name for name, rule in GOALS.items() if rule.flag)
GUARANTEES = tuple(name for name, rule in GOALS.items() if rule.label_guarantee or rule.shared_guarantee)
PER_LABEL_GUARANTEES = tuple(name for name, rule in GOALS.items() if rule.label_guarantee)
