"""One person's sitting with a table of questions, while others may be answering it too."""

from typing import Any

from mlcc.data.answers.store import Answer, StoreError, timestamp
from mlcc.data.answers.table import AnswerTable
from mlcc.errors import InputError


class Session:
    """The page names a question by its place in `questions`, which later edits of the table do not move."""

    def __init__(self, table: AnswerTable, who: str) -> None:
        self.table, self._who = table, who
        self.problem = ""  # why the table lags behind its store, if it does
        self.refresh()
        if not table.histories:
            raise InputError(self.problem)
        self.questions = [history.question for history in table.histories]
        self._places = {question: place for place, question in enumerate(self.questions)}

    @property
    def left(self) -> int:
        """How many questions have no answer, or answers in conflict."""
        return sum(not history.value or history.in_conflict for history in self.table.histories)

    def answer(self, place: int, value: str, seen: int) -> None:
        """`seen` is the newest answer to this question that the page had shown."""
        self.table.add(self.questions[place], Answer(value, self._who, timestamp(), "page", replaces=seen))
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

    def changes(self, since: int) -> dict[str, Any]:
        """For the page: the questions that have an answer newer than number `since`."""
        answers = [
            {
                "place": self._places[history.question],
                "answer": history.value,
                "newest": history.newest,
                "conflict": [answer.describe() for answer in history.standing] if history.in_conflict else [],
            }
            for history in self.table.histories
            if history.newest > since and history.question in self._places
        ]
        return {"answers": answers, "problem": self.problem}


def _cause(error: Exception, name: str) -> str:
    if isinstance(error, PermissionError):
        return f"{name} cannot be written just now: a spreadsheet may have it open."
    return f"{name}: {error.strerror}." if isinstance(error, OSError) else str(error)
