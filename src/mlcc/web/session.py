"""One person's sitting with a table of questions, while others may be answering it too."""

from collections.abc import Sequence

from mlcc.data.answers.store import Answer, History, Question, StoreError, timestamp
from mlcc.data.answers.table import AnswerTable
from mlcc.errors import InputError
from mlcc.web.work import Given


class Session:
    """A question's number is its place in `questions`, which later edits of the table do not move."""

    def __init__(self, table: AnswerTable, who: str) -> None:
        self.table, self.who = table, who
        self.problem = ""  # why the table lags behind its store, if it does
        self.questions: list[Question] = []
        self.histories: dict[int, History] = {}  # by number, of those that are still in the table
        self._numbers: dict[Question, int] = {}
        self.refresh()
        if not table.histories:
            raise InputError(self.problem)

    @property
    def left(self) -> int:
        return sum(map(is_open, self.table.histories))

    def answer(self, place: int, value: str, seen: int) -> None:
        self.answer_all([Given(place, value, seen)], self.who)

    def answer_all(self, answers: Sequence[Given], who: str) -> None:
        self.table.add_all(
            (self.questions[number], Answer(value, who, timestamp(), "page", replaces=seen))
            for number, value, seen in answers
        )
        self.refresh()

    def refresh(self) -> None:
        """A table that cannot be read or written just now stops nobody, since the store has the answers."""
        try:
            self.table.sync()
            self.problem = ""
        except StoreError:
            raise
        except (InputError, OSError) as error:
            self.problem = _cause(error, self.table.path.name)
        for history in self.table.histories:
            if history.question not in self._numbers:  # a further round may be drawn while the page is open
                self._numbers[history.question] = len(self.questions)
                self.questions.append(history.question)
        self.histories = {self._numbers[history.question]: history for history in self.table.histories}


def is_open(history: History) -> bool:
    """Whether a question has no answer, or answers in conflict."""
    return not history.value or history.in_conflict


def _cause(error: Exception, name: str) -> str:
    if isinstance(error, PermissionError):
        return f"{name} cannot be written just now: a spreadsheet may have it open."
    return f"{name}: {error.strerror}." if isinstance(error, OSError) else str(error)
