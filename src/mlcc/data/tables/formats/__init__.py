"""Table files as cells under a header, with no meaning given to them yet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlcc.data.parsing import parsing, text_encoding
from mlcc.data.tables.formats import json_lines, parquet, text, workbook
from mlcc.data.tables.formats.sheet import Sheet

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
BINARY_SUFFIXES = (*parquet.SUFFIXES, *_WORKBOOKS)
_JSON_LINES = (".jsonl", ".ndjson")


def open_sheet(
    path: Path,
    *,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    holds_texts: bool = False,
) -> Sheet:
    """By the file's extension, and as text where that says nothing. A keyword is None where nobody said.

    In a table that `holds_texts`, spaces never separate the columns.
    """
    suffix = path.suffix.lower()
    if suffix in parquet.SUFFIXES:
        return parquet.open_parts(path, [path])
    if suffix in _WORKBOOKS:
        with parsing(path, "a workbook"):
            name, rows = workbook.chosen_sheet(path, sheet)
            return Sheet(str(path), workbook.read(path, rows, header), escaped=True, name=name)
    if path.name.lower().removesuffix(".gz").endswith(_JSON_LINES):
        return Sheet(str(path), _guarded(path, "JSON Lines", json_lines.read(path, encoding)))
    with parsing(path, "a text table"):
        encoding = text_encoding(path, encoding)
        separator = text.find_separator(path, encoding, spaces_may_separate=not holds_texts)
    batches = _guarded(path, "a text table", text.read(path, header, separator, encoding))
    return Sheet(str(path), batches, escaped=True, separator=separator, encoding=encoding)


def sheet_of_json(path: Path, document: list[Any] | dict[str, Any]) -> Sheet:
    return Sheet(str(path), _guarded(path, "JSON", json_lines.read_document(path, document)))


def _guarded(path: Path, kind: str, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    with parsing(path, kind):
        yield from batches
