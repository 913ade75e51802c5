"""The SQLite file that keeps every answer, with who gave it and when. See docs/reference/answers.md."""

import os
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from mlcc.errors import InputError, check_format_version

FORMAT_VERSION = 1
YES, NO, UNSURE = "1", "0", "?"
WORDS = {YES: "yes", NO: "no", UNSURE: "unsure"}
Source = Literal["page", "table", "command", "undo"]

_APPLICATION_ID = int.from_bytes(b"mlcc")
_SECONDS_TO_WAIT_FOR_A_LOCK = 60
_SCHEMA = (
    """CREATE TABLE tables (
        number INTEGER PRIMARY KEY,
        retired INTEGER NOT NULL DEFAULT 0,
        checksum TEXT NOT NULL DEFAULT '')""",
    """CREATE TABLE questions (
        number INTEGER PRIMARY KEY,
        table_number INTEGER NOT NULL REFERENCES tables,
        id TEXT NOT NULL,
        label TEXT NOT NULL,
        origin TEXT NOT NULL,
        cell TEXT NOT NULL DEFAULT '',
        design TEXT NOT NULL DEFAULT '',
        UNIQUE (table_number, id, label))""",
    """CREATE TABLE answers (
        number INTEGER PRIMARY KEY,
        question INTEGER NOT NULL REFERENCES questions,
        answer TEXT NOT NULL CHECK (answer IN ('1', '0', '?')),
        who TEXT NOT NULL,
        time TEXT NOT NULL,
        source TEXT NOT NULL,
        replaces INTEGER NOT NULL)""",
    *(
        f"CREATE TRIGGER no_{action} BEFORE {action} ON answers "
        "BEGIN SELECT RAISE(ABORT, 'Answers can only be added.'); END"
        for action in ("update", "delete")
    ),
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class StoreError(InputError):
    """Answers cannot be kept, so no more may be taken."""


class Question(NamedTuple):
    id: str
    label: str
    origin: str  # why it was asked, which tells it from a question of another table with the same id


class Answer(NamedTuple):
    value: str  # YES, NO or UNSURE
    who: str  # empty for an answer typed into the table
    time: str
    source: Source
    replaces: int = 0  # the newest answer to this question that its author had seen
    number: int = 0  # given by the store, counting from 1

    def describe(self) -> str:
        author = "typed into the table" if self.source == "table" else f"by {self.who or 'someone'}"
        return f"{WORDS[self.value]} ({author}, {datetime.fromisoformat(self.time).astimezone():%d %b %H:%M})"


@dataclass
class History:
    """A question, and all its answers from the oldest to the newest."""

    question: Question
    number: int = 0  # in the store, or 0 while it is not there yet
    cell: str = ""  # what the table said when it was last read or written
    design: str = ""  # all its draws, with which a round that the table has lost is put back
    answers: list[Answer] = field(default_factory=list)

    @property
    def standing(self) -> list[Answer]:
        """The answers that nobody has knowingly replaced."""
        replaced = max((answer.replaces for answer in self.answers), default=0)
        return [answer for answer in self.answers if not 0 < answer.number <= replaced]

    @property
    def values(self) -> set[str]:
        return {answer.value for answer in self.standing}

    @property
    def in_conflict(self) -> bool:
        return len(self.answers) > 1 and len(self.values) > 1

    @property
    def value(self) -> str:
        """The newest answer, or an empty text."""
        return self.answers[-1].value if self.answers else ""

    @property
    def newest(self) -> int:
        return self.answers[-1].number if self.answers else 0


class Store:
    """One transaction on the store. Several tables may have had the file's name, and each has a number."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def tables(self) -> list[int]:
        """Return the numbers of the tables that may still be in use, the newest first."""
        if not self._value("PRAGMA user_version"):
            return []
        rows = self._connection.execute("SELECT number FROM tables WHERE NOT retired ORDER BY number DESC")
        return [number for (number,) in rows]

    def add_table(self) -> int:
        return self._connection.execute("INSERT INTO tables DEFAULT VALUES").lastrowid or 0

    def retire_tables(self) -> None:
        """Retire every table. Their answers stay in the file, and are never merged into a table again."""
        self._connection.execute("UPDATE tables SET retired = 1")
        self.set_next_command("")

    def next_command(self) -> str:
        """The command that uses the answers, or an empty text where that is not known."""
        if not self._value("SELECT count(*) FROM sqlite_master WHERE name = 'next_command'"):
            return ""
        return next((text for (text,) in self._connection.execute("SELECT text FROM next_command")), "")

    def set_next_command(self, text: str) -> None:
        """Store the command. Its SQL table is optional, so the format's version does not depend on it."""
        self._connection.execute("CREATE TABLE IF NOT EXISTS next_command (text TEXT NOT NULL)")
        self._connection.execute("REPLACE INTO next_command (rowid, text) VALUES (1, ?)", [text])

    def histories(self, table: int) -> list[History]:
        """Return a table's histories, in the order in which the questions were first seen."""
        questions = self._connection.execute(
            "SELECT id, label, origin, number, cell, design FROM questions WHERE table_number = ? "
            "ORDER BY number",
            [table],
        )
        return self.with_new_answers([History(Question(*row[:3]), *row[3:]) for row in questions])

    def with_new_answers(self, histories: list[History]) -> list[History]:
        """Return up-to-date copies, since another thread may be reading the given histories."""
        new = defaultdict(list)
        for question, *answer in self._connection.execute(
            "SELECT question, answer, who, time, source, replaces, number FROM answers WHERE number > ? "
            "ORDER BY number",
            [max((history.newest for history in histories), default=0)],
        ):
            new[question].append(Answer(*answer))
        return [
            replace(history, answers=history.answers + new[history.number])
            if history.number in new
            else history
            for history in histories
        ]

    def add_question(self, table: int, question: Question) -> int:
        cursor = self._connection.execute(
            "INSERT INTO questions (table_number, id, label, origin) VALUES (?, ?, ?, ?)", [table, *question]
        )
        return cursor.lastrowid or 0

    def set_design(self, history: History, design: str) -> None:
        self._connection.execute("UPDATE questions SET design = ? WHERE number = ?", [design, history.number])

    def add_answer(self, table: int, question: Question, answer: Answer) -> int:
        """Return its number, or 0 where the store does not have that question."""
        cursor = self._connection.execute(
            """INSERT INTO answers (question, answer, who, time, source, replaces)
            SELECT questions.number, ?, ?, ?, ?, ?
            FROM questions JOIN tables ON tables.number = table_number AND NOT retired
            WHERE table_number = ? AND id = ? AND label = ? AND origin = ?""",
            [*answer[:4], min(answer.replaces, self.newest_answer()), table, *question],
        )
        return (cursor.lastrowid or 0) if cursor.rowcount else 0

    def newest_answer(self) -> int:
        return self._value("SELECT coalesce(max(number), 0) FROM answers")

    def checksum(self, table: int) -> str:
        """Return the checksum that the table's file had when it was last read or written."""
        rows = self._connection.execute("SELECT checksum FROM tables WHERE number = ?", [table])
        return next((checksum for (checksum,) in rows), "")

    def remember(self, table: int, checksum: str, cells: Iterable[tuple[History, str]]) -> None:
        """Record what the table's file says now, so that an edit can be told from a file that lags behind."""
        self._connection.execute("UPDATE tables SET checksum = ? WHERE number = ?", [checksum, table])
        for history, cell in cells:
            if cell != history.cell:
                self._connection.execute(
                    "UPDATE questions SET cell = ? WHERE number = ?", [cell, history.number]
                )
                history.cell = cell

    def _value(self, query: str) -> int:
        return int(self._connection.execute(query).fetchone()[0])


def store_path(table: Path) -> Path:
    return Path(f"{os.path.realpath(table)}.answers.sqlite")


def is_store(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3") and int.from_bytes(header[68:]) == _APPLICATION_ID


def timestamp(seconds: float | None = None) -> str:
    """Format the present, or a time in seconds since 1970, as ISO 8601 in UTC."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="seconds")


def create_store(table: Path) -> None:
    """Create a table's store if it has none, with the table's own permissions."""
    if not (path := store_path(table)).exists():
        path.touch()
        shutil.copymode(table, path)


def set_next_command(table: Path, text: str) -> None:
    """For the last screen of `mlcc review`, which cannot know the scores that the questions came from."""
    create_store(table)
    with open_store(table, write=True) as store:
        store.set_next_command(text)


@contextmanager
def open_store(table: Path, *, write: bool = False) -> Iterator[Store]:
    """The store of a table, for one transaction, which is on the disk when the block ends.

    SQLite's lock is the only one: it works alike on every system, and ends with a killed process.
    A writer holds it while it rewrites the table too, so a reader sees a table and a store that fit.
    """
    path = store_path(table)
    address = path.as_uri()
    if path.drive.startswith("\\\\"):  # a Windows network share, which SQLite refuses as a URI's host
        address = address.replace("file://", "file:////", 1)
    try:
        connection = sqlite3.connect(
            f"{address}?mode=rw", uri=True, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK, isolation_level=None
        )
        with closing(connection):
            connection.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
            _check_format(connection, path, create=write)
            yield Store(connection)
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise StoreError(
            f"Cannot use {path}, which keeps the answers of {table}: {error}. If it is damaged, move it "
            "away, and the table's own answers are used."
        ) from None


def _check_format(connection: sqlite3.Connection, path: Path, *, create: bool) -> None:
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
        for statement in _SCHEMA if create else ():
            connection.execute(statement)
    elif connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise StoreError(f"{path} is not a store of answers, and mlcc needs its name for one. Rename it.")
    else:
        check_format_version(path, connection.execute("PRAGMA user_version").fetchone()[0], FORMAT_VERSION)
