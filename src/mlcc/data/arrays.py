"""Read numpy's .npy and .npz files, without ever unpickling."""

import math
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from mlcc.data import limits
from mlcc.data.names import header_key, heads_ids, heads_label_names
from mlcc.data.options import ReadOptions
from mlcc.data.parsing import parsing
from mlcc.data.sparse.matrix import from_scipy
from mlcc.data.table import Table, unnamed_labels
from mlcc.data.tables.long import with_each_pair_once
from mlcc.errors import InputError, check_choice, either

_TRUTH_KEYS = {"y", "ytrue", "truth", "labels", "targets", "target", "gt"}
_SCORE_KEYS = {
    "yscore",
    "ypred",
    "yprob",
    "scores",
    "probs",
    "probabilities",
    "logits",
    "preds",
    "predictions",
}


def read_arrays(path: Path, options: ReadOptions, *, truth: bool) -> Table:
    with parsing(path, "a numpy file"):
        arrays = _load(path)
        if {"format", "shape", "data"} <= arrays.keys():
            return _sparse(path, arrays["shape"], options, truth)
        ignored = tuple(name for name in options.ignore if arrays.pop(name, None) is not None)
        key = _matrix_key(path, arrays, options.truth_column if truth else options.score_column, truth)
        values = arrays.pop(key)
        values = values.astype(
            np.float32 if values.dtype.itemsize <= 2 or values.dtype == "f4" else np.float64, copy=False
        )
        values = values[:, None] if values.ndim == 1 else values
        values = _as_true_labels(values, options) if truth else values
        table = Table(
            None,
            unnamed_labels(values.shape[1]),
            values,
            source=str(path),
            named=False,
            ignored=ignored,
            read_as=f"the array {key!r}" if path.suffix.lower() == ".npz" else "an array",
            read_from=(key,),
        )
        return _with_names(table, {key: array for key, array in arrays.items() if array.ndim == 1}, options)


def _load(path: Path) -> dict[str, np.ndarray]:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return {"values": _array(file, path)}
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = _array(member, path)
    return arrays


def _array(file: IO[bytes], path: Path) -> np.ndarray:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled objects, which could run code when loaded. Save numbers as floats, and "
            "names with array.astype(str)."
        )
    limits.check_limit(path, math.prod(shape) * max(1, dtype.itemsize // 8), limits.CELLS, "cells")
    limits.check_shape(path, 0, math.prod(shape[1:2]))
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _as_true_labels(values: np.ndarray, options: ReadOptions) -> np.ndarray:
    if options.blank == "absent":
        values[np.isnan(values)] = 0
    if options.unknown is not None:
        values[values == float(options.unknown)] = np.nan
    return values


def _sparse(path: Path, shape: np.ndarray, options: ReadOptions, truth: bool) -> Table:
    from scipy.sparse import load_npz

    limits.check_shape(path, int(shape[0]), int(shape[1]), sparse=options.sparse)
    given = load_npz(path)
    if hasattr(given, "check_format"):  # before anything follows its indices
        given.check_format(full_check=True)
    table = replace(table_of_matrix(given, str(path), sparse=options.sparse), read_as="a sparse matrix")
    table = replace(table, read_from=("values",))
    return table.with_stored(_as_true_labels(table.stored, options)) if truth else table


def table_of_matrix(given: Any, source: str, *, sparse: bool) -> Table:
    """Make a table from a scipy matrix: of its stored entries with `sparse`, and otherwise of all cells."""
    values = from_scipy(given)
    table = Table(None, unnamed_labels(values.shape[1]), values, source=source, named=False)
    if sparse:
        return with_each_pair_once(table)
    return replace(table, values=values.toarray(), zero_filled=values.nnz < math.prod(values.shape))


def _matrix_key(path: Path, arrays: dict[str, np.ndarray], chosen: tuple[str, ...], truth: bool) -> str:
    """Return the name of the array that holds the scores, or with `truth` the true labels."""
    numeric = [key for key, array in arrays.items() if array.dtype.kind in "biuf" and array.ndim in (1, 2)]
    for key in chosen:
        check_choice(f"array of {path}", key, numeric)
    keys = list(chosen) or [key for key in numeric if arrays[key].ndim == 2] or numeric
    if len(keys) > 1:
        keys = [key for key in keys if header_key(key) in (_TRUTH_KEYS if truth else _SCORE_KEYS)] or keys
    if len(keys) == 1:
        return keys[0]
    if keys:
        flag = "--truth-column" if truth else "--score-column"
        raise InputError(f"{path} has several arrays that could be the one. Pass {either(flag, keys)}.")
    found = ", ".join(f"{array.dtype} of shape {array.shape}" for array in list(arrays.values())[:3])
    raise InputError(
        f"{path} holds {found or 'nothing'}. Save numbers, a row per sample and a column per label."
    )


def _with_names(table: Table, vectors: dict[str, np.ndarray], options: ReadOptions) -> Table:
    """Take the label names, the ids and any other columns from an archive's one-dimensional arrays."""
    texts = {key: [cell.strip() for cell in vector.astype(str).tolist()] for key, vector in vectors.items()}
    label_key = next((key for key in texts if heads_label_names(key) or key in ("names", "columns")), None)
    id_key = next((key for key in options.id if key in texts), None) or next(filter(heads_ids, texts), None)
    for key, size, unit in ((label_key, len(table.labels), "columns"), (id_key, len(table), "rows")):
        if key is not None and len(texts[key]) != size:
            raise InputError(
                f"{table.source}: {key!r} has {len(texts[key]):,} entries for {size:,} {unit}. Correct it, "
                f"or pass --ignore {key}."
            )
    if label_key is not None:
        labels = texts.pop(label_key)
        if len(set(labels)) < len(labels):
            raise InputError(f"{table.source}: {label_key!r} has a name twice. Give each label its own.")
        table = replace(table, labels=labels, named=True)
    if id_key is not None:
        table = replace(table, ids=texts.pop(id_key), id_column=id_key)
    return replace(table, columns={key: cells for key, cells in texts.items() if len(cells) == len(table)})
