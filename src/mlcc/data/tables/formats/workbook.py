"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlcc.console import note, silenced
from mlcc.data import limits
from mlcc.data.names import folded, heads_ids
from mlcc.data.tables.formats.header import HEADER_SEARCH_ROWS, find_header
from mlcc.data.tables.formats.sheet import batches_of_rows
from mlcc.errors import InputError, either, listed

_CELL_REFERENCE = re.compile(rb"""\sr=["']([A-Za-z]{1,7})([0-9]{1,10})["']""")


Rows = list[list[str]]


def chosen_sheet(path: Path, wanted: str | None) -> tuple[str, Rows]:
    """The name and the rows of the sheet called `wanted`, or else of the first that is more than a cover."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    _check_size(path)
    with CalamineWorkbook.from_path(path) as book:
        names = [name for name in book.sheet_names if wanted is not None and folded(name) == folded(wanted)]
        names = names or [
            sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
        ]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    if not sheets:
        return "", []
    chosen = next((sheet for sheet in sheets if min(sheet.height, sheet.width) > 1), sheets[0])
    rows, others = _rows(chosen), [sheet for sheet in sheets if sheet is not chosen]
    if similar := [sheet.name for sheet in others if _could_be_same_table(sheet, rows)]:
        choices = [chosen.name, *similar]
        lacking = "" if wanted is None else f"no sheet {wanted!r}. It has "
        raise InputError(
            f"{path} has {lacking}tables with the same ids or columns in the sheets {listed(choices)}. Pass "
            f"{either('--sheet', choices)}. If they are parts of one table, put their rows into one sheet. "
            "--score-sheet names a sheet for the scores alone."
        )
    if others:
        unread = listed([sheet.name for sheet in others])
        note(f"{path}: read sheet {chosen.name!r} and not {unread}. --sheet NAME reads another.")
    return chosen.name, rows


def read(path: Path, rows: Rows, has_header: bool | None) -> Iterator[pa.RecordBatch]:
    if header := find_header(rows[:HEADER_SEARCH_ROWS], path, has_header):
        yield from batches_of_rows(header.names, islice(rows, header.rows_above_data, None))


def _could_be_same_table(sheet: Any, rows: Rows) -> bool:
    """Whether it could be another version, or another part, of the table in `rows`."""
    own_names, other_names = _column_names(rows), _column_names(_rows(sheet, HEADER_SEARCH_ROWS))
    shared = own_names & other_names
    is_alike = 2 * len(shared) > min(len(own_names), len(other_names)) > 1 or any(map(heads_ids, shared))
    return is_alike and _rows(sheet) != rows


def _column_names(rows: Rows) -> set[str]:
    with silenced():
        header = find_header(rows[:HEADER_SEARCH_ROWS], "", None)
    return set(map(folded, filter(None, header.names))) if header else set()


def _rows(sheet: Any, max_rows: int | None = None) -> Rows:
    return [[_as_text(cell) for cell in row] for row in sheet.to_python(nrows=max_rows)]


def _as_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _check_size(path: Path) -> None:
    """The library takes memory for every cell up to the furthest one in use, however empty the rest."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_limit(path, unpacked, limits.DOCUMENT_BYTES, "bytes when unpacked")
        for name in archive.namelist():
            if "worksheets/" not in name.lower() or not name.lower().endswith(".xml"):
                continue
            rows, columns, text = 0, 0, b""
            with archive.open(name) as file:
                while more := file.read(1 << 20):
                    text = text[-32:] + more
                    if references := _CELL_REFERENCE.findall(text):
                        letters, numbers = map(set, zip(*references, strict=True))
                        rows, columns = (
                            max(rows, *map(int, numbers)),
                            max(columns, *map(_column_number, letters)),
                        )
                        limits.check_limit(path, rows * columns, limits.WORKBOOK_CELLS, "cells in one sheet")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters.upper())))
