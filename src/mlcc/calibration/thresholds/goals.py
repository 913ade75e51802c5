"""What the user wants of the decisions. `GOALS` holds all that mlcc knows about each goal.

The commands make their flags from that table, so this module imports nothing that is slow to load.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from mlcc.errors import InputError, check_choice, did_you_mean, quoted
from mlcc.support import Need

if TYPE_CHECKING:
    from mlcc.calibration.thresholds.choosing import Basis
    from mlcc.calibration.thresholds.cuts import Cuts
    from mlcc.data.score_set import LabelColumn, ScoreSet

DEFAULT_CONFIDENCE = 0.95
THREE_WAY = "three_way"
FALLBACKS = ("no", "yes", "estimate")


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


def _checked_share(name: str, value: Any) -> float:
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
        checked_target=_checked_share,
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
        checked_target=_checked_share,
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
        checked_target=_checked_share,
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
        checked_target=_checked_share,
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
        checked_target=_checked_share,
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
        checked_target=_checked_share,
        cuts=lambda goal, basis: goal.target,
    ),
}
GOAL_FLAGS = tuple(name for name, rule in GOALS.items() if rule.flag)
GOAL_PARAMETERS = (*GOAL_FLAGS, "confidence", "goals", "fallback")
GUARANTEES = tuple(name for name, rule in GOALS.items() if rule.label_guarantee or rule.shared_guarantee)
PER_LABEL_GUARANTEES = tuple(name for name, rule in GOALS.items() if rule.label_guarantee)


def is_fallback_alone(parameters: Mapping[str, Any]) -> bool:
    """Such parameters name no goal. A tagger adds them to the one that it has stored."""
    return parameters.keys() == {"fallback"}


@dataclass(frozen=True)
class Goal:
    """A request for thresholds: the goal common to all labels, any labels' own goals, and the fallback.

    A goal with no `own` and no `fallback` is called *plain*.
    """

    name: str = "even"
    target: float = math.nan  # the cost, or the share that is guaranteed; of a three-way goal, the precision
    confidence: float = math.nan
    recall: float = math.nan  # of a three-way goal
    own: Mapping[str, "Goal"] = field(default_factory=dict, hash=False)  # by label; these overrule it
    fallback: str | None = None  # what a label gets where its guarantee cannot be given

    @classmethod
    def from_parameters(cls, *, goals: Any = None, fallback: str | None = None, **given: Any) -> "Goal":
        """Check a calibrator's parameters and build its goal. None stands for one that is not given."""
        common, own = cls._plain(given), {}
        if not (goals is None or isinstance(goals, Mapping)):
            raise InputError('goals should map labels to their goals, as in {"cat": {"recall": 0.95}}.')
        for label, parameters in (goals or {}).items():
            try:
                own[str(label)] = cls._own(parameters, given.get("confidence"))
            except InputError as error:
                raise InputError(f"In the goal of {quoted(label)}: {error}") from None
        goal = replace(common, own=own, fallback=fallback)
        if own and any(part.rule.shared_guarantee for part in goal.parts()):
            raise InputError(
                "--row-recall gives all the labels of a row one threshold, so no label can have a goal of "
                "its own beside it. Ask for --recall instead, or leave out --goals."
            )
        if fallback is not None:
            check_choice("fallback", fallback, FALLBACKS)
        return goal if goal.has_guarantee else replace(goal, fallback=None)

    @classmethod
    def _plain(cls, given: Mapping[str, Any]) -> Self:
        for name in given:
            check_choice("goal", name, (*GOAL_FLAGS, "confidence"))
        targets = {}
        for name, rule in GOALS.items():
            value = given.get(name)
            if rule.checked_target is None:
                if value:
                    targets[name] = math.nan
            elif value is not None:
                targets[name] = rule.checked_target(name, value)
        if targets.keys() == {"precision", "recall"}:
            goal = cls(THREE_WAY, targets["precision"], recall=targets["recall"])
        elif len(targets) > 1:
            raise InputError(
                f"One threshold cannot serve several goals ({' and '.join(targets).replace('_', ' ')}). "
                "Choose one. Only a precision and a recall go together, as yes, no, or ask a person."
            )
        elif targets:
            goal = cls(*targets.popitem())
        else:
            goal = cls()
        if not goal.targets:
            return goal
        confidence = DEFAULT_CONFIDENCE if given.get("confidence") is None else given["confidence"]
        return replace(goal, confidence=_checked_share("confidence", confidence))

    @classmethod
    def _own(cls, parameters: Any, confidence: float | None) -> Self:
        if not isinstance(parameters, Mapping):
            raise InputError(f'It is {parameters!r}. Name the goal, as in {{"recall": 0.95}}.')
        return cls._plain({"confidence": confidence, **parameters})

    def check_uses(self, given: Collection[str]) -> None:
        """Refuse a parameter that was given and that this goal has no use for."""
        is_used = {"confidence": any(part.targets for part in self.parts()), "fallback": self.has_guarantee}
        for name, used in is_used.items():
            if name in given and not used:
                raise InputError(
                    f"--{name} belongs to --recall, --precision or --specificity. Add one, or leave it out."
                )

    def parameters(self) -> dict[str, Any]:
        """The inverse of `from_parameters`."""
        found: dict[str, Any] = {}
        if self.targets:
            found = self.targets | {"confidence": self.confidence}
        elif self.rule.flag:
            found = {self.name: self.target if self.rule.checked_target else True}
        if self.own:
            found["goals"] = {label: goal.parameters() for label, goal in self.own.items()}
        return found | ({"fallback": self.fallback} if self.fallback else {})

    @property
    def rule(self) -> Rule:
        return GOALS[self.name]

    @property
    def targets(self) -> dict[str, float]:
        """The rates that it guarantees for each label."""
        if self.name == THREE_WAY:
            return {"precision": self.target, "recall": self.recall}
        return {self.name: self.target} if self.rule.label_guarantee else {}

    @property
    def target_text(self) -> str:
        if self.rule.checked_target is None:
            return ""
        return " and ".join(map(self.rule.target_text, self.targets.values() or [self.target]))

    @property
    def has_guarantee(self) -> bool:
        return any(part.rule.cuts is None for part in self.parts())

    @property
    def refers(self) -> bool:
        """Whether some label has two thresholds, between which a person decides."""
        return any(part.name == THREE_WAY for part in self.parts())

    @property
    def is_default(self) -> bool:
        return not self.parameters()

    @cached_property
    def common(self) -> "Goal":
        return replace(self, own={}, fallback=None)

    def of(self, label: str) -> "Goal":
        return self.own.get(label, self.common)

    def parts(self) -> list["Goal"]:
        """The distinct plain goals, the common one first."""
        return list(dict.fromkeys([self.common, *self.own.values()]))

    def halves(self) -> tuple["Goal", ...]:
        """The goal of each threshold: one, or for a three-way goal the precision and then the recall.

        Two thresholds each get half of the risk.
        """
        if self.name != THREE_WAY:
            return (self.common,)
        return tuple(Goal(name, target, (1 + self.confidence) / 2) for name, target in self.targets.items())

    def labels_by_part(self, labels: Sequence[str]) -> dict["Goal", list[int]]:
        """For each of `parts`, the positions of its labels."""
        if unknown := sorted(self.own.keys() - set(labels)):
            raise InputError(
                f"There is a goal for {quoted(unknown[0])}, and the scores have no such label."
                f"{did_you_mean(unknown[0], labels)} Correct the name, or take that goal out."
            )
        if not self.own:
            return {self.common: list(range(len(labels)))}
        found: dict[Goal, list[int]] = {part: [] for part in self.parts()}
        for position, label in enumerate(labels):
            found[self.of(label)].append(position)
        return found
