"""Parse cells as numbers. Arrow parses the usual cells, and Python each other distinct cell once."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlcc.data.tables.formats.sheet import as_text

Parsed = tuple[NDArray[np.floating], NDArray[np.bool_]]  # the values, and which cells are not numbers

_BLANKS = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"})
_WORDS = {
    **dict.fromkeys(["true", "yes", "y", "x", "✓", "✔", "wahr", "ja", "vrai", "oui", "verdadero", "sí"], 1.0),
    **dict.fromkeys(["present", "accept", "accepted"], 1.0),
    **dict.fromkeys(["absent", "reject", "rejected"], 0.0),
    **dict.fromkeys(["false", "no", "n", "falsch", "nein", "faux", "non", "falso"], 0.0),
}
# Elsewhere these may be the names of labels, as in a column of sentiments.
_WORDS_OF_KNOWN_VALUES = {
    **dict.fromkeys(["positive", "pos", "detected", "active", "affirmed", "p"], 1.0),
    **dict.fromkeys(["negative", "neg", "not detected", "undetected", "inactive", "negated", "a"], 0.0),
    **dict.fromkeys(["correct", "valid", "confirmed", "ok", "seen", "t", "tp", "true positive"], 1.0),
    **dict.fromkeys(["incorrect", "wrong", "invalid", "bad", "not seen", "f", "fp", "false positive"], 0.0),
    "unsure": np.nan,
}
_NUMBER = re.compile(r"([+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity))\s*(%?)")


def parse_truth(column: pa.Array, unknown: str | None, *, surely_values: bool = True) -> Parsed:
    """Parse true labels, with NaN for an unknown one. Words such as Yes and FALSE count as 1 and 0.

    `surely_values` also admits words such as `positive`, which in another column could be names of labels.
    """
    words = _WORDS | _WORDS_OF_KNOWN_VALUES if surely_values else _WORDS
    marker = None if unknown is None else unknown.strip().casefold()
    if _is_numeric(column):
        values = _to_numpy(column)
        bad = np.zeros(len(values), bool)
    else:
        values, bad = _parse_distinct(as_text(column), words | ({marker: np.nan} if marker else {}))
    if marker and (number := _number(marker)) is not None:
        values = np.where(values == number, np.nan, values)
    return values, bad


def parse_scores(column: pa.Array) -> Parsed:
    none_bad = np.zeros(len(column), bool)
    if _is_numeric(column):
        return _to_numpy(column), none_bad
    text = as_text(column)
    with suppress(pa.ArrowInvalid):
        if len(text) > 10_000:
            text[:64].cast(pa.float64())  # fails quickly, where casting the whole would fail slowly
        return _to_numpy(text.cast(pa.float64())), none_bad
    with suppress(pa.ArrowInvalid):
        return _to_numpy(
            pc.replace_substring(pc.utf8_trim_whitespace(text), ",", ".").cast(pa.float64())
        ), none_bad
    return _parse_distinct(text, {})


def is_blank(cell: str) -> bool:
    """Whether it is empty, or what a program writes for an empty cell."""
    return cell.strip().casefold() in _BLANKS


def are_blank(column: pa.Array, unknown: str | None) -> NDArray[np.bool_]:
    """Return which cells are blank. A cell that holds the marker `unknown` does not count as blank."""
    if _is_numeric(column):
        return np.isnan(_to_numpy(column))
    cells, codes = distinct(as_text(column))
    marker = unknown and unknown.strip().casefold()
    return np.array(
        [is_blank(cell) and not (marker and cell.strip().casefold() == marker) for cell in cells]
    )[codes]


def distinct(text: pa.Array | pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The distinct cells, and each cell's position among them."""
    cells, codes = _encoded(text)
    return [cell or "" for cell in cells.to_pylist()], codes


def distinct_rows(columns: Sequence[pa.Array | pa.ChunkedArray]) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row of these columns first stands, and each row's number among those."""
    _, codes = _encoded(columns[0])
    for column in columns[1:]:
        cells, further = _encoded(column)
        _, codes = _encoded(pa.array(codes.astype(np.int64) * len(cells) + further))
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=np.int32(-1))), codes


def _encoded(column: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Dictionary-encode a column. The distinct cells come in the order in which they first appear."""
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    chunks = getattr(encoded, "chunks", [encoded])
    return chunks[-1].dictionary, np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks])


def _parse_distinct(text: pa.Array, words: dict[str, float]) -> Parsed:
    cells, codes = distinct(text)
    keys = (cell.strip().casefold() for cell in cells)
    numbers = [np.nan if key in _BLANKS or key == "?" else words.get(key, _number(key)) for key in keys]
    return np.array(numbers, np.float64)[codes], np.array([number is None for number in numbers])[codes]


def _number(text: str) -> float | None:
    match = _NUMBER.fullmatch(text.removeprefix("'").replace(",", ".").replace("−", "-"))
    return None if match is None else float(match[1]) / (100 if match[2] else 1)


def _is_numeric(column: pa.Array) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _to_numpy(column: pa.Array) -> NDArray[np.floating]:
    if column.type not in (pa.float32(), pa.float64()):
        column = column.cast(pa.float32() if column.type == pa.float16() else pa.float64(), safe=False)
    # Array.to_numpy imports pandas, which takes longer than reading most files.
    values: np.ndarray = (
        column.to_numpy(zero_copy_only=False) if column.null_count else np.from_dlpack(column)
    )
    return values
