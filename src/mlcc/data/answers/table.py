"""A table of questions while it is being answered: the store takes each answer, and the table follows."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from mlcc.console import silenced
from mlcc.data.answers.merging import (
    LostRounds,
    Row,
    answers_in,
    column_named,
    find_table,
    lost_rounds,
    questions_in,
    typed_answers,
)
from mlcc.data.answers.store import (
    UNSURE,
    Answer,
    History,
    Question,
    Store,
    StoreError,
    create_store,
    open_store,
    timestamp,
)
from mlcc.data.editing.text import TextTable
from mlcc.data.sources import check_exists
from mlcc.data.tables.formats import open_sheet
from mlcc.errors import InputError
from mlcc.files import atomic_path, check_replaceable

# A program that saves in place leaves half a file for a moment, which must not be taken for the table.
_SETTLE_SECONDS = 0.3
_ATTEMPTS = 20

Edit = Callable[[TextTable], None]


@dataclass
class _File:
    content: bytes
    text: TextTable
    questions: list[Question]
    cells: list[str]


class AnswerTable:
    """Any number of threads and processes may have the same table open, and a spreadsheet too."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        check_exists(path)
        if path.suffix.lower() != ".csv":
            raise InputError(
                f"Answers are saved into the table itself, so it must be a .csv file, and {path} is not."
            )
        check_replaceable(path)
        self.path, self.encoding, self._lock = path, encoding, threading.Lock()
        self.histories: list[History] = []  # one for each of the table's rows
        self._number = 0  # of this table in the store
        self._synced: tuple[bytes, int] | None = None  # the content and newest answer at the last sync
        self._settled_content = b""  # what another program wrote, and was then seen to leave alone
        self._file: _File | None = self._read()  # first, so that a file with no questions gets no store
        create_store(path)

    @property
    def next_command(self) -> str:
        """The command that uses the answers, or an empty text where that is not known."""
        with open_store(self.path) as store:
            return store.next_command()

    def add(self, question: Question, answer: Answer) -> None:
        self.add_all([(question, answer)])

    def add_all(self, answers: Iterable[tuple[Question, Answer]]) -> None:
        """Once this returns, the answers are on the disk, whatever becomes of the table."""
        with open_store(self.path, write=True) as store:
            for question, answer in answers:
                if not store.add_answer(self._number, question, answer):
                    raise self._table_replaced_error()

    def sync(self) -> None:
        """Store what others have typed into the table, and write into it what only the store has."""
        with self._lock:
            try:
                if not self._is_synced():
                    self._repeat_until_saved(None)
            except (InputError, OSError):
                with open_store(self.path) as store:  # the page must go on showing what is answered
                    self.histories = store.with_new_answers(self.histories)
                raise

    def edit(self, change: Edit) -> None:
        """Sync, and make a further change to the table while nobody else writes it."""
        with self._lock:
            self._repeat_until_saved(change)

    def settle(self, choice: str, who: str) -> int:
        """End each conflict with its "first" or "last" answer, or as "unsure". Return how many there were."""
        self.sync()
        conflicts = [history for history in self.histories if history.in_conflict]
        for history in conflicts:
            value = {"first": history.standing[0].value, "last": history.value, "unsure": UNSURE}[choice]
            self.add(history.question, Answer(value, who, timestamp(), "command", replaces=history.newest))
        self.sync()
        return len(conflicts)

    def _is_synced(self) -> bool:
        if self._synced is None:
            return False
        with open_store(self.path) as store:
            return self._synced == (self.path.read_bytes(), store.newest_answer())

    def _repeat_until_saved(self, change: Edit | None) -> None:
        for _ in range(_ATTEMPTS):
            with open_store(self.path, write=True) as store:
                if self._step(store, change):
                    return
        raise InputError(f"Another program keeps changing {self.path}. Try again when it has finished.")

    def _step(self, store: Store, change: Edit | None) -> bool:
        """Read what is new in the table, or else write it. Return whether the two are in step now.

        These are separate transactions, so that what the table said is stored before it is overwritten.
        """
        content = self.path.read_bytes()
        is_known = _checksum(content) == store.checksum(self._number)
        if not is_known and content != self._settled_content:
            time.sleep(_SETTLE_SECONDS)
            if self.path.read_bytes() != content:
                return False
            self._settled_content = content
        if self._file is None or self._file.content != content:
            self._file = self._read()
        if (file := self._file).content != content:
            return False
        if is_known and self._synced and self._synced[0] == content:
            self.histories = store.with_new_answers(self.histories)
            return self._write(store, file, change)
        self._synced = None
        number, histories = find_table(store, file.questions)
        if self._number and number != self._number:
            raise self._table_replaced_error()
        self._number = number or store.add_table()
        if lost := lost_rounds(file.text.columns, histories, store.histories(self._number)):
            self._file = None  # its text is about to differ from the file
            self._replace(content, _with_rounds(file.text, lost))
            return False
        rows = list(map(Row, histories, file.cells))
        if any(not history.number or history.cell != cell for history, cell in rows):
            self._store_typed(store, rows, file)
            return False
        self.histories = histories
        return self._write(store, file, change)

    def _write(self, store: Store, file: _File, change: Edit | None) -> bool:
        # Of two answers in conflict, the cell keeps the one that it has.
        cells = [
            cell if cell and history.in_conflict and cell in history.values else history.value
            for history, cell in zip(self.histories, file.cells, strict=True)
        ]
        content = file.content
        if change or cells != file.cells:
            self._file = None  # its text is about to differ from the file, which may prove unwritable
            content = _with_answers(file, cells, change)
            if not self._replace(file.content, content):
                return False
            self._file = None if change else _File(content, file.text, file.questions, cells)
        store.remember(self._number, _checksum(content), zip(self.histories, cells, strict=True))
        self._synced = None if change else (content, store.newest_answer())
        return True

    def _read(self) -> _File:
        with silenced():  # its notes would be repeated for every save
            text = TextTable(self.path, open_sheet(self.path, header=True, encoding=self.encoding))
        questions = questions_in(text.columns, self.path)
        return _File(text.content(), text, questions, answers_in(text.columns, questions, self.path))

    def _store_typed(self, store: Store, rows: list[Row], file: _File) -> None:
        for history, _ in rows:
            history.number = history.number or store.add_question(self._number, history.question)
        designs = file.text.columns.get(column_named("design", file.text.columns) or "", ())
        for (history, _), design in zip(rows, designs, strict=False):
            if len(design) > len(history.design):  # each round that draws a question adds to its design
                store.set_design(history, design)
        for history, answer in typed_answers(rows, timestamp(self.path.stat().st_mtime)):
            store.add_answer(self._number, history.question, answer)
        store.remember(self._number, _checksum(file.content), rows)

    def _replace(self, old: bytes, new: bytes) -> bool:
        """Replace the table's file, unless somebody has saved it since it was read. Return whether it did."""
        try:
            with atomic_path(self.path, durable=False) as partial:
                # Waiting for the disk comes first, so that no time passes between the check and the renaming.
                with partial.open("wb") as file:
                    file.write(new)
                    file.flush()
                    os.fsync(file.fileno())
                if self.path.read_bytes() != old:
                    raise InterruptedError
        except InterruptedError:
            return False
        return True

    def _table_replaced_error(self) -> StoreError:
        return StoreError(f"{self.path} holds other questions now. Start mlcc review again.")


def _with_answers(file: _File, cells: list[str], change: Edit | None) -> bytes:
    for row, (old, new) in enumerate(zip(file.cells, cells, strict=True)):
        if old != new:
            if not (column := column_named("answer", file.text.columns)):
                file.text.add_column(column := "answer")  # a list of suggestions starts without one
            file.text.set(row, column, new)
    if change:
        change(file.text)
    return file.text.content()


def _with_rounds(text: TextTable, lost: LostRounds) -> bytes:
    for row, design in lost.designs.items():
        text.set(row, column_named("design", text.columns) or "design", design)
    for cells in lost.rows:
        text.append(cells)
    return text.content()


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
