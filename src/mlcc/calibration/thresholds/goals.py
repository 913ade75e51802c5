"""What the user wants of the decisions. `GOALS` holds all that mlcc knows about each goal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol, Self

from mlcc.calibration.thresholds.cuts import Cuts, Thresholds
from mlcc.calibration.thresholds.guarantees import (
    recall_threshold,
    row_recall_threshold,
    specificity_threshold,
)
from mlcc.calibration.thresholds.precision import precision_threshold
from mlcc.data.score_set import LabelColumn, ScoreSet
from mlcc.data.sparse.matrix import Matrix
from mlcc.errors import InputError
from mlcc.support import Need

DEFAULT_CONFIDENCE = 0.95


class Basis(Protocol):
    """What thresholds are chosen from: labelled rows, or answers about a sample."""

    @property
    def scores(self) -> Matrix | None:
        """Those whose ties a threshold must keep clear of."""

    def micro_f1_cut(self) -> Cuts: ...

    def f1_cuts(self) -> Cuts: ...

    def guaranteed(self, goal: "Goal") -> Thresholds: ...


@dataclass(frozen=True, kw_only=True)
class Rule:
    """One kind of goal. Its sentences may hold {target}, {confidence}, {cost} and {cut}."""

    title: str
    asked: str
    promised: str
    not_promised: str
    checked_target: Callable[[str, Any], float] | None = None  # None for a goal that is only on or off
    targets_to_try: tuple[float, ...] = ()  # which the page offers beside the one that was asked for

    # It has one of these three. Cuts follow the calibrated probabilities; guarantees read only the scores.
    cuts: Callable[["Goal", Basis], Cuts] | None = None
    label_guarantee: Callable[[LabelColumn, float, float], float] | None = (
        None  # of a target and a confidence
    )
    shared_guarantee: Callable[[ScoreSet, float], float] | None = None  # one threshold for all labels

    aims_at: tuple[str, ...] = ()  # the metrics of decisions by which an assessment judges it
    limits_false_alarms: bool = False
    needs_same_prevalence: bool = False
    needs: tuple[Need, ...] = ()
    instead: str = ""  # advice, for input that lacks what it needs


def _share(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(
            f"The {name.replace('_', ' ')} is {value!r}. Give a share strictly between 0 and 1, as in 0.9."
        )
    return float(value)


def _cost(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(
            f"The {name.replace('_', ' ')} is {value!r}. Give the number of false alarms that are as bad as "
            "one miss: a number above 0."
        )
    return float(value)


_IF_CALIBRATED = "as far as the calibrated probabilities are right."
_NO_GUARANTEE = "Any particular recall or precision."
_FOR_EACH_LABEL = "For each label with a threshold, with {confidence} confidence:"
_ONE_AT_A_TIME = "that every label holds at once, as the confidence is for one label at a time"

GOALS = {
    "even": Rule(
        title="The fewest mistakes",
        asked="Say yes where a label is more likely true than not (calibrated probability 0.5 or more).",
        promised=f"The fewest mistakes, {_IF_CALIBRATED}",
        not_promised=f"{_NO_GUARANTEE} A rare label may never be predicted.",
        cuts=lambda goal, basis: Cuts(0.5),
        aims_at=("macro_f1", "micro_f1"),
    ),
    "f1": Rule(
        title="The best F1 for each label",
        asked="The best F1 for each label.",
        promised=f"The highest expected F1, {_IF_CALIBRATED}",
        not_promised=_NO_GUARANTEE,
        cuts=lambda goal, basis: basis.f1_cuts(),
        aims_at=("macro_f1", "micro_f1"),
    ),
    "micro_f1": Rule(
        title="The best F1 over all labels",
        asked="The best F1 over all labels together, from one cut on the calibrated probability.",
        promised=f"The highest expected micro F1, {_IF_CALIBRATED}",
        not_promised=f"{_NO_GUARANTEE} A rare label may never be predicted.",
        cuts=lambda goal, basis: basis.micro_f1_cut(),
        aims_at=("micro_f1",),
    ),
    "precision": Rule(
        title="A promised precision",
        asked="At least {target} of each label's alarms are true.",
        promised=_FOR_EACH_LABEL + " precision on new rows like these is at least {target}.",
        not_promised=f"Any recall; {_ONE_AT_A_TIME}; or anything once a label becomes rarer than it is here.",
        checked_target=_share,
        targets_to_try=(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
        label_guarantee=precision_threshold,
        limits_false_alarms=True,
        needs_same_prevalence=True,
    ),
    "recall": Rule(
        title="A promised recall",
        asked="Find at least {target} of each label's positives.",
        promised=_FOR_EACH_LABEL + " recall on new rows like these is at least {target}.",
        not_promised=f"Any precision; or {_ONE_AT_A_TIME}.",
        checked_target=_share,
        targets_to_try=(0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99),
        label_guarantee=recall_threshold,
    ),
    "specificity": Rule(
        title="A promised specificity",
        asked="Say no to at least {target} of each label's negatives.",
        promised=_FOR_EACH_LABEL + " specificity on new rows like these is at least {target}.",
        not_promised=f"Any recall or precision; or {_ONE_AT_A_TIME}.",
        checked_target=_share,
        targets_to_try=(0.7, 0.8, 0.9, 0.95, 0.99, 0.999),
        label_guarantee=specificity_threshold,
        limits_false_alarms=True,
        needs=(Need.EVERY_SCORE,),
        instead="To limit false alarms, ask for a precision.",
    ),
    "row_recall": Rule(
        title="A promised recall per row",
        asked="Find {target} of a row's true labels, on average.",
        promised="Averaged over new rows like these, and over the luck of the rows fitted, recall per row is "
        "at least {target}.",
        not_promised="That this one fit reaches it (up to about half fall a little short), or that any one "
        "row or label does: a hard label can get far less.",
        checked_target=_share,
        shared_guarantee=row_recall_threshold,
        needs=(Need.WHOLE_ROWS,),
        instead="Ask for a recall of each label.",
    ),
    "miss_cost": Rule(
        title="The cost of a miss",
        asked="A miss costs {cost} times a false alarm, so say yes from a calibrated probability of {cut}.",
        promised=f"The lowest expected cost, {_IF_CALIBRATED}",
        not_promised=_NO_GUARANTEE,
        checked_target=_cost,
        targets_to_try=(0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20, 50),
        cuts=lambda goal, basis: Cuts(1 / (1 + goal.target)),
    ),
    "min_probability": Rule(
        title="A probability to say yes from",
        asked="Say yes from a calibrated probability of {target}.",
        promised="Each yes is at least {target} likely to be true, " + _IF_CALIBRATED,
        not_promised=f"{_NO_GUARANTEE} For a guarantee, ask for a precision.",
        checked_target=_share,
        cuts=lambda goal, basis: Cuts(goal.target),
    ),
}
GUARANTEES = tuple(name for name, rule in GOALS.items() if rule.cuts is None)
PER_LABEL_GUARANTEES = tuple(name for name, rule in GOALS.items() if rule.label_guarantee)


@dataclass(frozen=True)
class Goal:
    name: str = "even"
    target: float = math.nan  # the cost, or the share that is guaranteed
    confidence: float = math.nan

    @classmethod
    def from_parameters(cls, *, confidence: float = DEFAULT_CONFIDENCE, **given: Any) -> Self:
        """From a calibrator's parameters, of which at most one names a goal."""
        names = [
            name
            for name, value in given.items()
            if (value is not None if GOALS[name].checked_target else value)
        ]
        if len(names) > 1:
            both = " and ".join(name.replace("_", " ") for name in names)
            raise InputError(f"One threshold cannot serve several goals ({both}). Choose one.")
        name = names[0] if names else "even"
        rule = GOALS[name]
        target = rule.checked_target(name, given[name]) if rule.checked_target else math.nan
        return cls(name, target, _share("confidence", confidence) if rule.label_guarantee else math.nan)

    @property
    def rule(self) -> Rule:
        return GOALS[self.name]

    @property
    def target_text(self) -> str:
        if self.rule.checked_target is _cost:
            return f"{self.target:g} × a false alarm"
        return f"{100 * self.target:.10g}%" if self.rule.checked_target else ""

    def parameters(self) -> dict[str, Any]:
        """The inverse of `from_parameters`."""
        if self.rule.checked_target is None:
            return {} if self.name == "even" else {self.name: True}
        return {self.name: self.target} | (
            {"confidence": self.confidence} if self.rule.label_guarantee else {}
        )
