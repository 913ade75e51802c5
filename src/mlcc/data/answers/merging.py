"""Merge a table's cells with the stored answers, when somebody else may have saved the table."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlcc.data.answers.store import NO, UNSURE, YES, Answer, History, Question, Store
from mlcc.data.names import header_key
from mlcc.data.spellings import original_spellings
from mlcc.data.tables.cells import is_blank, parse_truth
from mlcc.errors import InputError

# Rows may be deleted and rounds added, so only the shorter of two lists must be found in the other.
_MIN_SHARE_IN_COMMON = 0.9


class Row(NamedTuple):
    history: History
    cell: str  # YES, NO, UNSURE or empty, however the table spells it


def column_named(key: str, columns: Mapping[str, list[str]]) -> str | None:
    """Find the column whose `header_key` is `key`, since a spreadsheet's user may have changed the case."""
    return next((name for name in columns if header_key(name) == key), None)


def questions_in(columns: Mapping[str, list[str]], source: object) -> list[Question]:
    """Return each row's question. Its origin is its first draw in a sample, and its score in suggestions."""
    ids, labels, designs, scores = (
        columns.get(column_named(key, columns) or "") for key in ("id", "label", "design", "score")
    )
    if ids is None or labels is None:
        raise InputError(
            f"{source} has no column {'id' if ids is None else 'label'!r}. Give a table from mlcc sample or "
            "mlcc suggest."
        )
    for (key, label), count in Counter(zip(ids, labels, strict=True)).most_common(1):
        if count > 1:
            raise InputError(f"{source} asks twice about id {key!r} with label {label!r}. Keep one.")
    if designs is not None:
        origins = [design.partition(" and ")[0] for design in designs]
    else:
        origins = [""] * len(ids) if scores is None else list(map(_rounded, scores))
    return list(map(Question, ids, labels, origins))


def _rounded(score: str) -> str:
    """Round a score to three digits, since a spreadsheet saves fewer digits than it read."""
    with suppress(ValueError):
        return f"{float(score.replace(',', '.')):.3g}"
    return score


def answers_in(
    columns: Mapping[str, list[str]], questions: Sequence[tuple[str, ...]], source: object
) -> list[str]:
    """Each row's answer as YES, NO, UNSURE or an empty text."""
    cells = columns.get(column_named("answer", columns) or "", [""] * len(questions))
    y, bad = parse_truth(pa.array(cells, pa.string()), UNSURE)
    for row in np.flatnonzero(bad.astype(bool) | ~(np.isnan(y) | (y == 0) | (y == 1)))[:1]:
        raise InputError(
            f"{source}: id {questions[row][0]!r} with label {questions[row][1]!r} has the answer "
            f"{cells[row][:40]!r}. Write 1 for yes, 0 for no, ? for unsure, or nothing."
        )
    return [
        "" if is_blank(cell) else {1: YES, 0: NO}.get(value, UNSURE)
        for cell, value in zip(cells, y.tolist(), strict=True)
    ]


def find_table(store: Store, questions: Sequence[Question]) -> tuple[int | None, list[History]]:
    """The stored table that these questions are, if any, and the history of each question.

    Another table may have taken the name of the store's own. It shares few questions with it, or has
    them from other draws.
    """
    for table in store.tables():
        stored = store.histories(table)
        histories = _histories_of(questions, stored)
        in_common = sum(
            bool(history.number) and history.question.origin == question.origin
            for question, history in zip(questions, histories, strict=True)
        )
        if in_common >= _MIN_SHARE_IN_COMMON * min(len(questions), len(stored)):
            return table, histories
    return None, list(map(History, questions))


class LostRounds(NamedTuple):
    """What a table lacks where a copy from before a further round was saved over it."""

    designs: dict[int, str]  # for the rows that those rounds drew again
    rows: list[dict[str, str]]  # their other questions, by the table's own headers


def lost_rounds(
    columns: Mapping[str, list[str]], histories: Sequence[History], stored: Sequence[History]
) -> LostRounds | None:
    """Find later rounds that have answers in the store but are missing from the table.

    Single rows may be deleted on purpose. A whole missing round means that an older copy was saved over it.
    """
    design = column_named("design", columns)
    if design is None:
        return None
    last_round = max(map(_last_round, columns[design]))
    in_table = {history.number for history in histories}
    lost = [
        history
        for history in stored
        if history.number not in in_table and _last_round(history.question.origin) > last_round
    ]
    if not any(history.answers for history in lost):
        return None
    headers = [column_named(key, columns) or key for key in ("id", "label", "design")]
    return LostRounds(
        {row: each.design for row, each in enumerate(histories) if _last_round(each.design) > last_round},
        [dict(zip(headers, (*each.question[:2], each.design), strict=True)) for each in lost],
    )


def _last_round(design: str) -> int:
    return max(map(int, re.findall(r"round ([0-9]+)", design)), default=0)


def _histories_of(questions: Sequence[Question], stored: Sequence[History]) -> list[History]:
    by_pair = {history.question[:2]: history for history in stored}
    found = [by_pair.pop(question[:2], None) for question in questions]
    if by_pair and not all(found):  # a spreadsheet may have respelled them, as 7 for 007
        ids, labels = (
            original_spellings([each[part] for each in questions], [pair[part] for pair in by_pair])
            for part in (0, 1)
        )
        found = [
            history or by_pair.pop((ids.get(key, key), labels.get(label, label)), None)
            for (key, label, _), history in zip(questions, found, strict=True)
        ]
    return [history or History(question) for question, history in zip(questions, found, strict=True)]


def typed_answers(rows: Sequence[Row], time: str) -> Iterator[tuple[History, Answer]]:
    """The answers that someone has typed into the table since it was last read or written.

    A blank never counts. A cell that contradicts a stored answer replaces it only where the file shows
    that its author had seen that answer. Otherwise both stand, and they are in conflict.
    """
    is_old_copy = any(history.cell and not cell for history, cell in rows)
    fills_blanks = any(cell and not history.cell for history, cell in rows)
    newest_kept = max((history.newest for history, cell in rows if cell and cell == history.cell), default=0)
    for history, cell in rows:
        if not cell or cell == history.cell or history.values == {cell}:
            continue
        could_see = history.cell in history.values and not is_old_copy
        was_typed = all(answer.source == "table" for answer in history.standing)
        is_known = any(answer.value == cell for answer in history.answers)
        if is_known and not (could_see or was_typed):
            continue  # the file is from before this answer was corrected
        # Someone who answers alongside the page fills blanks, and lacks the page's later answers.
        only_corrects = not (fills_blanks or is_known) and history.newest < newest_kept
        if could_see and (was_typed or only_corrects or history.in_conflict):
            yield history, Answer(cell, "", time, "table", replaces=history.newest)
        elif cell not in history.values:
            yield history, Answer(cell, "", time, "table")
