"""Texts, from a table's column, a file's lines or a Python program."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.console import note
from mlcc.data import limits
from mlcc.data.frames import as_series, collected, column_names, is_frame
from mlcc.data.names import counted, folded
from mlcc.data.options import ReadOptions
from mlcc.data.parsing import assumed_encoding, open_text, parsing, read_text
from mlcc.data.reading import DEFAULTS, read_without_labels
from mlcc.data.table import Table
from mlcc.errors import InputError

_PLAIN_TEXT_SUFFIXES = (".txt", ".csv", ".tsv")
_FILE_NAME = re.compile(r".+\.(csv|tsv|txt|jsonl?|parquet|xlsx)(\.gz)?", re.IGNORECASE)
_TOKENIZER_BATCH_SIZE = 256
_MAX_SPECIAL_TOKENS = 8


def texts_of(table: Table, column: str) -> list[str]:
    texts = table.column(column)
    if not any(texts):
        raise InputError(f"{table.source} has no text in {column!r}. Give --text the column of the texts.")
    table.check_encoding(texts)
    _note_empty(table, texts)
    return texts


def read_texts(path: Path, column: str, options: ReadOptions = DEFAULTS) -> tuple[Table, list[str]]:
    """The rows, which need have no labels, and their texts."""
    if (texts := texts_alone(path, column, options.encoding)) is not None:
        table = _rows(texts, column, str(path))
        table = replace(table, assumed_encoding=assumed_encoding(path, options.encoding))
        note(f"{path}: read as {counted(len(texts), 'text')}, with no other column.")
    else:
        table = read_without_labels(path, replace(options, text=column))
    return table.with_ids(), texts_of(table, column)


def texts_alone(path: Path, column: str, encoding: str | None) -> list[str] | None:
    """The texts of a file that holds nothing else, whatever commas and blank lines they have. Else None."""
    if path.suffix.lower() not in _PLAIN_TEXT_SUFFIXES or not isfile(path):  # noqa: PTH113
        return None
    with parsing(path, "text"), open_text(path, encoding) as file:
        first = file.readline(limits.LINE_CHARACTERS)
    header = [folded(cell.strip(' "\r\n')) for cell in re.split("[,;\t]", first)]
    has_header, is_lines = header == [folded(column)], path.suffix.lower() == ".txt"
    if not has_header and (not is_lines or "\t" in first or folded(column) in header):
        return None
    content = read_text(path, encoding).rstrip()
    content = content.partition("\n")[2] if has_header else content
    if is_lines:
        return None if "__label__" in content else content.split("\n")
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    with parsing(path, "a text table"):
        # A spreadsheet saves an empty cell of a lone column as a blank line.
        return list(map(separator.join, csv.reader(io.StringIO(content), delimiter=separator)))


def looks_like_file(text: str) -> bool:
    return _FILE_NAME.fullmatch(text) is not None


def note_cut_texts(tokenizer: Any, prefix: str, texts: Sequence[str]) -> None:
    """Say how many texts are longer than a `tokenizers.Tokenizer` lets through."""
    limit = tokenizer.truncation["max_length"]
    # No token is shorter than a byte, so most texts need not be tokenised to tell.
    long = [prefix + text for text in texts if len((prefix + text).encode()) + _MAX_SPECIAL_TOKENS > limit]
    cut = sum(
        bool(tokens.overflowing)
        for start in range(0, len(long), _TOKENIZER_BATCH_SIZE)
        for tokens in tokenizer.encode_batch_fast(long[start : start + _TOKENIZER_BATCH_SIZE])
    )
    if cut:
        note(
            f"Long texts are cut to their first {limit:,} tokens (the setting max_tokens): "
            f"{cut:,} of {len(texts):,}."
        )


def text_sources(given: Any, column: str) -> tuple[list[str], list[str]]:
    """Ids and texts. A string is always a text: one that a stranger typed must not open a file."""
    if isinstance(given, PathLike):
        table, texts = read_texts(Path(given), column)
        return table.ids or [], texts
    if isinstance(given, str):
        if looks_like_file(given) and " " not in given:
            raise InputError(
                f"{given!r} looks like the name of a file, and a string is never opened. For that file's "
                f"rows, pass Path({given!r}). To score this very text, pass [{given!r}]."
            )
        given = [given]
    # A data set of Hugging Face is no frame, and has its own list of columns.
    columns = column_names(given) if is_frame(given) else getattr(given, "column_names", None)
    if columns is not None or isinstance(given, Mapping):
        if column not in (given if columns is None else columns):
            raise InputError(f"There is no column {column!r}. Pass the column of the texts alone.")
        return text_sources(collected(given)[column], column)
    if (series := as_series(given)) is not None:
        given = series.to_list()
    if isinstance(given, bytes) or not isinstance(given, Iterable):
        given = [given]
    table = _rows([_as_text(cell, row) for row, cell in enumerate(given)], column, "The texts")
    _note_empty(table, table.columns[column])
    return table.with_ids().ids or [], table.columns[column]


def _as_text(cell: Any, row: int) -> str:
    if isinstance(cell, str):
        return cell.encode(errors="replace").decode()  # half of a surrogate pair would stop the tokenizer
    if cell is None or str(cell) in ("nan", "<NA>"):
        return ""
    raise InputError(f"The run reads texts, and item {row} is {type(cell).__name__}, not a string.")


def _rows(texts: list[str], column: str, source: str) -> Table:
    """Trimmed, as a table's cells are."""
    return Table(None, [], np.empty((len(texts), 0)), {column: [text.strip() for text in texts]}, source)


def _note_empty(table: Table, texts: list[str]) -> None:
    if empty := texts.count(""):
        first = table.row_name(texts.index(""))
        note(
            f"{table.source}: {counted(empty, 'row')} with no text, such as {first}, read as the empty text."
        )
