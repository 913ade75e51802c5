"""`mlcc review` on the page: which of a table's questions come next, and how far each label is."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from mlcc.console import note, silenced
from mlcc.data.answers.store import WORDS, History
from mlcc.data.corrections import Corrections
from mlcc.data.design import asking_order
from mlcc.errors import InputError
from mlcc.web.media import Content, Media
from mlcc.web.session import Session, is_open
from mlcc.web.work import ANSWERS_IN_A_TURN, Asked, Given, Wanted


class Review:
    """The `Work` of `mlcc review`.

    A sample is asked label by label, in turns. Any other table is a ranked list, and keeps its order.
    """

    actions: Mapping[str, Callable[..., None]] = MappingProxyType({})

    def __init__(
        self, session: Session, find_media: Callable[[list[str]], Media], corrections: Corrections | None
    ) -> None:
        self.session, self.who = session, session.who
        self._is_sample = any(history.design for history in session.table.histories)
        self._find_media, self._corrections = find_media, corrections
        self._media, self._questions_with_media = find_media(self._ids()), len(session.questions)
        self._corrected_up_to = 0  # the newest answer when the corrected labels were last written
        self._outcome = ""

    def state(self) -> dict[str, Any]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for history in self.session.histories.values():
            standing = "conflicts" if history.in_conflict else WORDS.get(history.value, "open")
            counts[history.question.label][standing] += 1
        keys = (*WORDS.values(), "conflicts", "open")
        return {
            "command": "review",
            "title": self.session.table.path.name,
            "kind": self._media.kind,
            "who": self.who,
            "ranked": not self._is_sample,
            "labels": [{"name": name} | {key: count[key] for key in keys} for name, count in counts.items()],
            "problem": self.session.problem,
            "outcome": self._outcome,
            "nextCommand": "" if self.session.left else self.session.table.next_command,
        }

    def ask(self, wanted: Wanted) -> list[Asked]:
        """Return the next open questions.

        A sample's come in the order of their draw, since one that is skipped counts as unsure.
        """
        histories = self.session.histories
        numbers = [
            number
            for number, history in histories.items()
            if is_open(history)
            and number not in wanted.excluded
            and wanted.label in (None, history.question.label)
        ]
        if numbers and self._is_sample:
            label = self._label_in_turn({histories[number].question.label for number in numbers}, wanted)
            numbers = [number for number in numbers if histories[number].question.label == label]
            order = asking_order([label] * len(numbers), [histories[number].design for number in numbers])
            numbers = [numbers[at] for at in order]
        return [self._asked(number) for number in numbers[: wanted.size]]

    def record(self, answers: Sequence[Given], who: str) -> list[Asked]:
        self.session.answer_all(answers, who)
        return [self._asked(answer.number) for answer in answers]

    def content(self, number: int, view: str) -> Content:
        if number >= self._questions_with_media:
            with silenced():
                self._media = self._find_media(self._ids())
            self._questions_with_media = len(self.session.questions)
        return self._media.content(self.session.questions[number].id, view)

    def has_question(self, number: int) -> bool:
        return 0 <= number < len(self.session.questions)

    def refresh(self) -> None:
        """Read the table again, as a spreadsheet may have saved it.

        Once no question is left, write the corrected labels.
        """
        self.session.refresh()
        newest = max(history.newest for history in self.session.table.histories)
        if self._corrections and not self.session.left and newest != self._corrected_up_to:
            self._corrected_up_to = newest
            try:
                self._outcome = self._corrections.write()
            except (InputError, OSError) as error:  # it is tried again at the end
                self._outcome = str(error)
            note(self._outcome)

    def _label_in_turn(self, open_labels: set[str], wanted: Wanted) -> str:
        """Choose the open label that has had the fewest turns, preferring one that no other tab is on."""
        histories = self.session.table.histories
        answered = Counter(history.question.label for history in histories if history.value)
        labels = list(dict.fromkeys(history.question.label for history in histories))
        # Another server knows nothing of this one's tabs, so each person takes the labels in another order.
        if any(_is_answered_by_another(history, self.who) for history in histories):
            random.Random(self.who).shuffle(labels)
        return min(
            (label for label in labels if label in open_labels),
            key=lambda label: (label in wanted.busy_labels, answered[label] // ANSWERS_IN_A_TURN),
        )

    def _asked(self, number: int) -> Asked:
        question = self.session.questions[number]
        history = self.session.histories.get(number, History(question))
        conflict = [answer.describe() for answer in history.standing] if history.in_conflict else []
        return Asked(number, question.id, question.label, history.newest, conflict)

    def _ids(self) -> list[str]:
        return list(dict.fromkeys(question.id for question in self.session.questions))


def _is_answered_by_another(history: History, who: str) -> bool:
    return any(answer.source == "page" and answer.who != who for answer in history.answers)
