"""What the server needs from `mlcc review` or `mlcc tag`, and how tabs share the questions."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from mlcc.web.media import Content

# Labels take turns of at least this many answers, so that stopping early leaves some for each.
ANSWERS_IN_A_TURN = 5
_SECONDS_HELD = 120


@dataclass(frozen=True)
class Asked:
    """A question as the page gets it: with no score and no given label, which would sway the answer."""

    number: int
    id: str
    label: str
    newest: int = 0  # the number of its newest answer, which an answer from this page knowingly replaces
    conflict: list[str] = field(default_factory=list)
    checks: bool = False  # whether it checks a tagger, and so never teaches it


class Given(NamedTuple):
    """An answer as the page sends it."""

    number: int
    value: str  # YES, NO or UNSURE
    seen: int  # the question's `newest` when it was shown


class Wanted(NamedTuple):
    """Which questions a tab wants next."""

    size: int
    label: str | None = None  # None leaves the choice to the server
    checks: bool | None = None  # for a tagger's label, whether to check it or to teach it
    excluded: Collection[int] = ()
    busy_labels: Collection[str] = ()  # other tabs are at work on these


class Work(Protocol):
    """The server calls one method at a time, apart from `content`."""

    @property
    def who(self) -> str:
        """Who answers, unless the page gives another name."""

    @property
    def actions(self) -> Mapping[str, Callable[..., None]]:
        """What the page may do besides answering, by name."""

    def state(self) -> dict[str, Any]:
        """The labels and their progress."""

    def ask(self, wanted: Wanted) -> list[Asked]: ...

    def record(self, answers: Sequence[Given], who: str) -> list[Asked]:
        """Return the same questions, once the answers are on the disk."""

    def content(self, number: int, view: str) -> Content: ...

    def has_question(self, number: int) -> bool: ...

    def refresh(self) -> None:
        """Called twice a second, whether or not a page is open."""


class Holds:
    """The questions that each tab shows, so that two people are not asked the same ones.

    A hold ends soon, since a question that is left open before later answers weakens a sample.
    """

    def __init__(self) -> None:
        self._by_tab: dict[str, tuple[float, list[Asked]]] = {}

    def hand_out(self, work: Work, tab: str, wanted: Wanted) -> list[Asked]:
        now = time.monotonic()
        self._by_tab = {other: hold for other, hold in self._by_tab.items() if other != tab and hold[0] > now}
        held = [question for _, questions in self._by_tab.values() for question in questions]
        questions = work.ask(
            wanted._replace(
                excluded={*wanted.excluded, *(question.number for question in held)},
                busy_labels={question.label for question in held},
            )
        )
        if held and not questions:  # the other tab may have been abandoned
            questions = work.ask(wanted)
        self._by_tab[tab] = (now + _SECONDS_HELD, questions)
        return questions

    def release(self, tab: str) -> None:
        self._by_tab.pop(tab, None)
