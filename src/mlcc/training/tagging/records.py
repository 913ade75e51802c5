"""What a tagger tells of itself."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    """How far the features have been extracted."""

    stage: str
    done: int
    total: int
    can_teach: bool
    can_check: bool
    error: str | None = None


@dataclass(frozen=True)
class LabelStatus:
    """One label's answers so far, and what to do next."""

    name: str
    description: str
    yes: int  # this and the next three count teaching answers only
    no: int
    unsure: int
    to_teach: int
    checked: int
    to_check: int
    next: Literal["teach", "check", "done"]
    advice: str
    shortage: str = ""  # why checking is unlikely to give the promise, or nothing


@dataclass(frozen=True)
class LabelOutcome:
    """What `finish` gave one label."""

    name: str
    tagged: int  # rows with a yes in the table of tags
    has_threshold: bool
    needs: str  # what more would meet the goal, or nothing
