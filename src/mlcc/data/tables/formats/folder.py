"""A folder in which a detector has left a table for each recording, as one sheet."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from mlcc.console import detail, progress
from mlcc.data.folders import files_in
from mlcc.data.names import counted
from mlcc.data.tables.formats import open_sheet
from mlcc.data.tables.formats.sheet import EmptySheetError, Sheet, rows_per_batch
from mlcc.data.tables.layouts import LAYOUTS, TABLE_NAME
from mlcc.errors import InputError, listed

_OF_A_RECORDING = re.compile(r"(.+?)\.(BirdNET\.|(Table\.[0-9]+\.)?selections\.)", re.IGNORECASE)


def open_known_tables(folder: Path, encoding: str | None) -> Sheet | None:
    """Open a detector's tables as one sheet. It may write several forms, so only the first found is read."""
    files = files_in(folder, (".txt", ".csv", ".xlsx"))
    for ending in (ending for layout in LAYOUTS for ending in layout.file_endings):
        if names := [name for name in files if name.lower().endswith(ending.lower())]:
            _check_no_recording_is_lost(folder, files, names, ending)
            detail(f"{folder}: reading {counted(len(names), 'table')} called *{ending}.")
            return Sheet(
                str(folder), _in_larger_batches(_batches(folder, names, ending, encoding)), escaped=True
            )
    return None


def _check_no_recording_is_lost(folder: Path, files: list[str], read: list[str], ending: str) -> None:
    if not ending.startswith("."):  # a combined table, which has all the recordings
        return
    recordings = {name[: -len(ending)] for name in read}
    lost = [name for name in files if (match := _OF_A_RECORDING.match(name)) and match[1] not in recordings]
    if lost := sorted(set(lost) - set(read)):
        raise InputError(
            f"{folder} has tables of several kinds, for different recordings: {listed(read, 1)}, and "
            f"{listed(lost, 1)}. Save them all in one form, or put each kind into a folder of its own."
        )


def _batches(folder: Path, names: list[str], ending: str, encoding: str | None) -> Iterator[pa.RecordBatch]:
    header: list[str] = []
    with progress(f"Reading {folder}", len(names)) as advance:
        for name in names:
            advance(1)
            try:
                sheet = open_sheet(folder / name, header=True, encoding=encoding)
            except EmptySheetError:
                continue  # nothing was detected in that recording
            header = header or sheet.header
            if odd := set(header) ^ set(sheet.header):
                raise InputError(
                    f"{folder / name} and the tables before it are not parts of one table: only some have "
                    f"{listed(sorted(odd))}. Put the tables of each kind into a folder of their own."
                )
            recording = name[: -len(ending)] or name
            for batch in sheet.batches():
                cells = dict(zip(sheet.header, batch.columns, strict=True))
                ordered = {column: cells[column] for column in header}
                yield pa.record_batch({TABLE_NAME: pa.repeat(recording, batch.num_rows)} | ordered)


def _in_larger_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Merge small batches, since the layout is inferred from the first, which needs enough rows."""
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        rows += batch.num_rows
        if rows >= rows_per_batch(batch.num_columns):
            yield from pa.Table.from_batches(waiting).combine_chunks().to_batches()
            waiting, rows = [], 0
    if waiting:
        yield from pa.Table.from_batches(waiting).combine_chunks().to_batches()
