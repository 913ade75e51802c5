"""What the user wants of the decisions: a kind of goal from `rules`, with its targets."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from mlcc.calibration.thresholds.rules import GOAL_FLAGS, GOALS, THREE_WAY, Rule, checked_share
from mlcc.errors import InputError, check_choice, did_you_mean, quoted

DEFAULT_CONFIDENCE = 0.95
FALLBACKS = ("no", "yes", "estimate")
GOAL_PARAMETERS = (*GOAL_FLAGS, "confidence", "goals", "fallback")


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
        return replace(goal, confidence=checked_share("confidence", confidence))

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
