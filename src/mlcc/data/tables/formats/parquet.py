"""Parquet, a batch at a time: one file, or a folder of parts."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mlcc.data import limits
from mlcc.data.folders import files_in
from mlcc.data.names import natural_order
from mlcc.data.parsing import parsing
from mlcc.data.tables.formats.sheet import Sheet, nested_name, rows_per_batch
from mlcc.errors import InputError, listed

SUFFIXES = (".parquet", ".pq")
_UNNAMED_INDEX = "__index_level_0__"


def open_folder(folder: Path, split: str | None) -> Sheet | None:
    """The numbered files of one data set, such as `train-0001.parquet` or `day=3/part-0.parquet`."""
    sets: dict[str, list[Path]] = {}
    for name in sorted(files_in(folder, SUFFIXES), key=natural_order):
        *folders, file = (part for part in name.split("/") if "=" not in part)
        stem = re.split(r"[-_.]?[0-9]|\.p", re.sub(r"^[0-9a-f]{32}", "", file))[0]
        sets.setdefault("/".join([*folders, stem]), []).append(folder / name)
    chosen = [name for name in sets if split in name.split("/")]
    if len(chosen or sets) > 1:
        raise InputError(
            f"{folder} holds the Parquet files of {listed(sets)}. Choose with --split NAME, or name a file."
        )
    return open_parts(folder, sets[min(chosen or sets)], split if chosen else None) if sets else None


def open_parts(source: Path, parts: list[Path], split: str | None = None) -> Sheet:
    """What pandas and Hugging Face say in the files' metadata goes with the cells."""
    from pyarrow.parquet import read_schema

    indexes, class_names = [], {}
    for part in parts:
        with parsing(part, "Parquet"):
            metadata = read_schema(part).metadata or {}
            indexes.append(json.loads(metadata.get(b"pandas", "{}")).get("index_columns", []))
            features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features") or {}
            class_names = {name: names for name, kind in features.items() if (names := _class_names(kind))}
    # Parts that each count their rows from 0 do not name them.
    if sum(isinstance(level, dict) and level["start"] == 0 for index in indexes for level in index) > 1:
        indexes = [[] for _ in parts]
    index = tuple(map(_level_name, indexes[0]))
    return Sheet(
        str(source), _batches(source, parts, indexes), index=index, split=split, class_names=class_names
    )


def _level_name(level: str | dict[str, Any]) -> str:
    return level if isinstance(level, str) else str(level["name"] or _UNNAMED_INDEX)


def _class_names(feature: Any) -> tuple[str, ...]:
    """Return the names of a Hugging Face `ClassLabel` feature, or of a list of them."""
    if isinstance(feature, list):
        return _class_names(feature[0])
    if not isinstance(feature, dict):
        return ()
    is_class = feature.get("_type") == "ClassLabel"
    return tuple(map(str, feature.get("names") or ())) if is_class else _class_names(feature.get("feature"))


def _batches(source: Path, parts: list[Path], indexes: list[list[Any]]) -> Iterator[pa.RecordBatch]:
    first = None
    for part, index in zip(parts, indexes, strict=True):
        partition = dict(name.split("=", 1) for name in part.relative_to(source).parts[:-1] if "=" in name)
        with parsing(part, "Parquet"):
            for batch in _part(part, index, partition):
                first = first or batch.schema
                if batch.schema.equals(first):
                    yield batch
                elif odd := set(first.names) ^ set(batch.schema.names):
                    raise InputError(
                        f"{parts[0]} and {part} are not parts of one table: only one has "
                        f"{listed(sorted(odd))}. Name the file to read."
                    )
                else:
                    yield batch.select(first.names).cast(first)


def _part(path: Path, index: list[Any], partition: dict[str, str]) -> Iterator[pa.RecordBatch]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, pre_buffer=False, buffer_size=16_384) as file:
        width, done = max(1, file.metadata.num_columns), 0
        limits.check_shape(path, file.metadata.num_rows, width)
        # pandas keeps an evenly spaced index as a range, in the metadata alone. Other tools that drop rows
        # leave that metadata behind, so its length must fit.
        ranges = {
            _level_name(level): numbers
            for level in index
            if isinstance(level, dict)
            and len(numbers := range(level["start"], level["stop"], level["step"])) == file.metadata.num_rows
        }
        is_plain = not any(_is_raw(kind) or _is_wrapped(kind) for kind in file.schema_arrow.types)
        for batch in file.iter_batches(rows_per_batch(width), use_threads=False):
            batch.validate(full=True)
            rows = batch.num_rows
            batch = batch if is_plain else _flattened(batch)
            added = {name: pa.repeat(value, rows) for name, value in partition.items()} | {
                name: pa.array(numbers.start + numbers.step * np.arange(done, done + rows))
                for name, numbers in ranges.items()
            }
            for name, cells in added.items():
                batch = batch if name in batch.schema.names else batch.append_column(name, cells)
            done += rows
            yield batch


def _flattened(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A struct's fields become columns."""
    names, columns = zip(*_leaves((), batch.schema.names, batch.columns), strict=True)
    return pa.RecordBatch.from_arrays(list(columns), list(names))


def _leaves(
    outer: tuple[str, ...], names: list[str], columns: list[pa.Array]
) -> Iterator[tuple[str, pa.Array]]:
    """Raw bytes, such as embedded images, are passed over."""
    for name, column in zip(names, columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_struct(column.type):
            yield from _leaves((*outer, name), [field.name for field in column.type], column.flatten())
        elif not _is_raw(column.type):
            yield nested_name(*outer, name), column


def _is_wrapped(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) or pa.types.is_struct(kind))


def _is_raw(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)
