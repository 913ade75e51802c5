"""A table of questions with the answers of its store merged in. Reading changes neither file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlcc.console import note
from mlcc.data.answers.merging import (
    Row,
    answers_in,
    column_named,
    find_table,
    lost_rounds,
    questions_in,
    typed_answers,
)
from mlcc.data.answers.store import History, Store, open_store, store_path, timestamp
from mlcc.data.editing.text import sheet_columns
from mlcc.data.names import counted
from mlcc.data.tables.formats import open_sheet
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.errors import InputError
from mlcc.flags import mlcc_command

_CONFLICTS_SHOWN = 5


def open_with_answers(path: Path, **keywords: Any) -> Sheet:
    """As `open_sheet`, with the answers that only the table's store has. Answers in conflict are an error."""
    if not store_path(path).exists():
        return open_sheet(path, **keywords)
    with open_store(path) as store:
        sheet = open_sheet(path, **keywords)
        columns = sheet_columns(sheet)
        rows = merged_rows(path, columns, store)
    check_no_conflict(path, [row.history for row in rows], keywords.get("encoding"))
    if not (lacking := sum(history.value != cell for history, cell in rows)):
        return sheet
    note(
        f"{path} lacks {counted(lacking, 'answer')}, taken from {store_path(path).name}. "
        "Run mlcc review to put them into the table."
    )
    answers = pa.array([row.history.value for row in rows])
    arrays = sheet.cells() | {column_named("answer", columns) or "answer": answers}
    return Sheet(
        sheet.source,
        iter([pa.record_batch(arrays)]),
        escaped=True,
        separator=sheet.separator,
        encoding=sheet.encoding,
    )


def merged_rows(path: Path, columns: dict[str, list[str]], store: Store) -> list[Row]:
    """Return each row with its stored and typed answers, or none if the store belongs to an earlier table."""
    if not (column_named("id", columns) and column_named("label", columns)):
        return []
    questions = questions_in(columns, path)
    table, histories = find_table(store, questions)
    if table is None:
        return []
    if lost := lost_rounds(columns, histories, store.histories(table)):
        raise InputError(
            f"{path} lacks {counted(len(lost.rows), 'question')} of a later round, whose answers are in "
            f"{store_path(path).name}: an older copy was saved over it. To put them back, run: "
            f"{mlcc_command('review', path)}"
        )
    rows = list(map(Row, histories, answers_in(columns, questions, path)))
    for history, answer in list(typed_answers(rows, timestamp(path.stat().st_mtime))):
        history.answers.append(answer)
    return rows


def check_no_conflict(path: Path, histories: Sequence[History], encoding: str | None) -> None:
    if not (conflicts := [history for history in histories if history.in_conflict]):
        return
    lines = [
        f"  id {history.question.id!r}, label {history.question.label!r}: "
        + ", then ".join(answer.describe() for answer in history.standing)
        for history in conflicts[:_CONFLICTS_SHOWN]
    ]
    if len(conflicts) > _CONFLICTS_SHOWN:
        lines.append("  …")
    command = mlcc_command("review", path, *(["--encoding", encoding] if encoding else []))
    raise InputError(
        f"{path} has {counted(len(conflicts), 'question')} with answers that contradict each other:\n"
        + "\n".join(lines)
        + f"\nDecide each on the page of {command}, or all at once with one of:\n"
        + "\n".join(f"  {command} --settle {choice}" for choice in ("first", "last", "unsure"))
    )
