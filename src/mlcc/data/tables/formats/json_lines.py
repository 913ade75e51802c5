"""JSON Lines, and JSON that holds the same records in one list."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlcc.data import limits
from mlcc.data.names import are_files, heads_ids
from mlcc.data.parsing import read_json_lines
from mlcc.data.tables.formats.sheet import batches_of_rows, cell_text, nested_name, path_of, rows_per_batch
from mlcc.data.tables.lists import is_named_value
from mlcc.errors import InputError, listed

_SAMPLE_RECORDS = 10_000


def read(path: Path, encoding: str | None) -> Iterator[pa.RecordBatch]:
    return batches_of_records(read_json_lines(path, encoding), path)


def read_document(path: Path, document: list[Any] | dict[str, Any]) -> Iterator[pa.RecordBatch]:
    yield from batches_of_records(
        _records_of(document, path) if isinstance(document, dict) else document, path
    )


def _records_of(document: dict[str, Any], path: Path) -> list[Any]:
    """From an object that wraps a list of records, an object of columns, or one from each id to its list."""
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict) and not is_named_value(lists[0][0]):
        return lists[0]
    if len(lists) < len(document):
        raise InputError(
            f"{path} is not annotations that mlcc reads, a list of records, or an object from each "
            "id to its list of labels. From pandas, write df.reset_index().to_json(orient='records')."
        )
    if not (any(heads_ids(key) or key in ("label", "labels") for key in document) or _are_labels(document)):
        return [{"id": key, "labels": cells} for key, cells in document.items()]
    if len(set(map(len, lists))) > 1:
        raise InputError(
            f"{path} has the lists {listed(document)}, which differ in length and so are not the columns "
            "of a table. Save a list of records."
        )
    return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]


def _are_labels(document: dict[str, list[Any]]) -> bool:
    """Whether a few plain names each have a long list of values. Ids are many, and are numbered or files."""
    lengths = set(map(len, document.values()))
    return (
        len(lengths) == 1
        and min(lengths) > len(document)
        and not (are_files(document) or all(any(map(str.isdigit, key)) for key in document))
        and all(
            isinstance(value, float) or value in (0, 1, None)
            for cells in document.values()
            for value in cells
        )
    )


def batches_of_records(records: Iterable[Any], path: Path) -> Iterator[pa.RecordBatch]:
    """The first records say which columns there are. A key that a record lacks is an empty cell."""
    cells = (_cells(record, path, number) for number, record in enumerate(records, 1))
    first = list(islice(cells, 1))
    first += islice(cells, min(_SAMPLE_RECORDS, rows_per_batch(max([1, *map(len, first)]))))
    header = dict.fromkeys(chain.from_iterable(first))
    limits.check_shape(path, len(first), len(header))

    def rows() -> Iterator[list[str | None]]:
        for number, record in enumerate(chain(first, cells), 1):
            if not record.keys() <= header.keys():
                late = [path_of(name)[-1] for name in record if name not in header]
                raise InputError(
                    f"{path}: record {number:,} is the first with the key {listed(late)}. "
                    "Give the first record every key."
                )
            yield [record.get(key) for key in header]

    if header:
        yield from batches_of_rows(list(header), rows(), has_null=True)


def _cells(record: Any, path: Path, number: int) -> dict[str, str | None]:
    """The keys of an inner object, as in `"scores": {"cat": 0.9}`, are columns too."""
    if isinstance(record, list) and record and all(map(_is_prediction, record)):
        return {"predictions": cell_text(record)}
    if not isinstance(record, dict):
        raise InputError(
            f'{path}: record {number:,} is not an object such as {{"id": "a", "labels": ["cat"]}}.'
        )
    cells: dict[str, Any] = {}
    for outer, value in record.items():
        if isinstance(value, dict):
            cells |= {nested_name(outer, key): cell for key, cell in value.items()}
        else:
            cells[outer] = value
    return {name: None if cell is None else cell_text(cell) for name, cell in cells.items()}


def _is_prediction(item: Any) -> bool:
    """A Hugging Face pipeline gives a list of objects for each input, or a list that holds that list."""
    return isinstance(item, dict) or (isinstance(item, list) and bool(item) and isinstance(item[0], dict))
