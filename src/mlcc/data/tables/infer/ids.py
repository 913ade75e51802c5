"""Which column names the rows."""

import re
from enum import IntEnum, auto

from mlcc.data import names
from mlcc.data.table import ROW_NUMBERS
from mlcc.data.tables.infer.columns import Column, headers
from mlcc.errors import InputError, either


class _Rank(IntEnum):
    """The evidence that a column holds the ids, from none to the strongest."""

    NONE = 0
    LAST_INDEX = auto()
    LEADS_LONG_TABLE = auto()
    COUNTS_ROWS = auto()
    UNIQUE_TEXT = auto()
    LIKELY = auto()
    DECLARED_INDEX = auto()
    CALLED_ID = auto()
    CALLED_FILES = auto()
    HOLDS_FILES = auto()


def find_ids(columns: list[Column], kept: list[Column], *, headless: bool) -> list[Column]:
    """Return the columns that name the rows, or none.

    `kept` are the columns of --group and --by. They count only if they are called ids or are unique.
    """
    is_long = sum(column.holds_values for column in columns) <= 1
    ranks = {
        column: rank
        for column in columns
        if (rank := _rank(column, is_long, headless))
        and (column not in kept or rank >= _Rank.CALLED_ID or column.distinct_share == 1)
    }
    has_own_ids = any(column.key == "id" and column.distinct_share == 1 for column in ranks)
    if has_own_ids and not is_long and not any(column.is_time for column in columns):
        # A file that many rows share is what they were cut from.
        ranks = {column: rank for column, rank in ranks.items() if column.distinct_share > 0.9}
    top = max(ranks.values(), default=_Rank.NONE)
    best = [column for column, rank in ranks.items() if rank == top]
    if top == _Rank.DECLARED_INDEX:  # the levels of a data frame's index name a row together
        return best
    if len(best) > 1 and top <= _Rank.LIKELY and best[0].position > 0:
        raise InputError(
            f"{best[0].sheet.source}: several columns could name the rows. "
            f"Pass {either('--id', headers(best))}."
        )
    return best[:1]


def id_header(ids: list[Column], *, headless: bool) -> str:
    if not ids or headless:
        return "id"
    if names.heads_index(ids[0].name):
        return ROW_NUMBERS if ids[0].is_whole and len(ids) == 1 else "id"
    return ids[0].name


def _rank(column: Column, is_long: bool, headless: bool) -> _Rank:
    name, is_first = column.name, column.position == 0
    if (names.heads_label_names(name) and not is_first) or column.is_time or column.is_bookkeeping:
        return _Rank.NONE
    if column.is_text and names.are_files(column.texts):
        return _Rank.HOLDS_FILES
    if is_first and column.key == "id":
        return _Rank.CALLED_ID
    if name in column.sheet.index and not names.heads_index(name):
        return _Rank.DECLARED_INDEX
    if column.is_index and not is_first and not column.is_text:
        return _Rank.LAST_INDEX if column.distinct_share == 1 else _Rank.NONE
    if not (column.is_text or (column.is_whole and not column.is_binary)):
        # Ids such as 0 and 1 pass for values: only the header tells them apart.
        is_called_so = is_first and (names.heads_index(name) or names.heads_ids(name))
        return (
            _Rank.COUNTS_ROWS
            if is_called_so and column.is_whole and column.distinct_share == 1
            else _Rank.NONE
        )
    if names.heads_ids(name):
        if not (column.is_text or is_first):
            return _Rank.LIKELY
        return _Rank.CALLED_FILES if names.heads_files(name) else _Rank.CALLED_ID
    unique = column.distinct_share > (0.5 if is_first else 0.95) and all(column.texts)
    if names.heads_label_names(name) and (column.truth or not unique):
        return _Rank.NONE
    if column.ends_in_id:
        if unique:
            return _Rank.LIKELY
        return _Rank.LEADS_LONG_TABLE if is_long else _Rank.NONE
    if column.is_metadata or re.match(r"""\[+[-0-9{"']|\{["']""", column.texts[0]):
        return _Rank.NONE
    if unique and column.is_text:
        # With no header, a column of codes is likelier than the texts that were labelled.
        is_code = headless and column.distinct_share == 1 and all(map(str.isalnum, column.texts))
        if (
            column.is_index
            or (is_first and not (headless and column.is_prose))
            or (is_code and column.position > 1)
        ):
            return _Rank.LIKELY
        if is_first or not is_long:
            return _Rank.UNIQUE_TEXT
    if is_first and column.distinct_share == 1 and (names.heads_index(name) or not _may_be_logits(column)):
        return _Rank.COUNTS_ROWS
    return _Rank.LEADS_LONG_TABLE if is_long and is_first and not column.holds_values else _Rank.NONE


def _may_be_logits(column: Column) -> bool:
    """Ids are never negative, and in a file of a few rows, small whole numbers could be either."""
    few_and_small = column.filled < 20 and (column.numbers <= 100).all()
    return column.logits and bool(few_and_small or (column.numbers < 0).any())
