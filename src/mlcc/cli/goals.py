"""The flags that choose thresholds. They are made from the table of goals."""

import functools
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mlcc.calibration.thresholds.goals import Goal, is_fallback_alone
from mlcc.calibration.thresholds.rules import GOAL_FLAGS, GOALS
from mlcc.cli import options


def _flag_of(name: str) -> Any:
    rule = GOALS[name]
    flag = Option(f"--{name.replace('_', '-')}", metavar=rule.metavar or None, help=f"Goal: {rule.flag}")
    return Annotated[float | None, flag] if rule.checked_target else Annotated[bool | None, flag]


_FLAGS = {name: _flag_of(name) for name in GOAL_FLAGS} | {
    "goals": Annotated[
        Path | None,
        Option(
            metavar="TABLE",
            help="Goals for single labels, which overrule the common one: a column 'label', and a column "
            "for each goal, named as its flag.",
        ),
    ],
    "confidence": Annotated[
        float | None,
        Option(metavar="C", help="Of --recall, --precision or --specificity, for each label. Default: 0.95."),
    ],
    "fallback": Annotated[
        str | None,
        Option(
            metavar="no|yes|estimate",
            help="What a label gets where its guarantee cannot be given: always no, always yes, or the "
            "threshold that meets the goal on these rows. None of them is promised. Default: no decision.",
        ),
    ],
}


def takes_goal(command: options.Command, *, has_stored_goal: bool = False) -> options.Command:
    """Give a command the flags of the goals, as `goal`: the keywords of `Calibrator` that were given."""

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        goal = {
            name: value for name in _FLAGS if (value := given.pop(name)) is not None and value is not False
        }
        if "goals" in goal:
            from mlcc.calibration.thresholds.goal_table import read_goals

            goal["goals"] = read_goals(goal["goals"], getattr(given.get("reading"), "encoding", None))
        if not (has_stored_goal and is_fallback_alone(goal)):
            Goal.from_parameters(**goal).check_uses(goal)
        command(**given, goal=goal)

    return options.with_signature(with_flags, command, _FLAGS, without="goal")
