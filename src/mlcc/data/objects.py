"""Arrays, lists, data frames and tensors as tables. Neither torch nor pandas is imported."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mlcc.data.arrays import table_of_matrix
from mlcc.data.checks import check_gaps, check_label_values, checked_labels, checked_scores
from mlcc.data.frame_sheets import read_frame
from mlcc.data.frame_tables import label_columns, with_frame_ids
from mlcc.data.frames import as_frame, as_series, numbers_of
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.matching import match, select_labels
from mlcc.data.names import heads_label_names
from mlcc.data.numbered import with_names
from mlcc.data.per_row import RowValues, match_rows
from mlcc.data.scored import by_label
from mlcc.data.table import ROW_NUMBERS, Table, unnamed_labels
from mlcc.errors import InputError, listed

if TYPE_CHECKING:
    from narwhals import DataFrame, Series

_TRUTH = "the true labels"
_IF_SPARSE = " For scores that list only some labels of each row, pass sparse=True."


def as_pair(
    y_true: Any,
    y_score: Any,
    labels: Iterable[str] | None,
    *,
    logits: bool,
    is_batch: bool = False,
    hierarchy: Hierarchy | None = None,
    overlap: bool = False,
    **per_row: Any,
) -> tuple[Table, Table, RowValues]:
    """The scores, the truth and the values `per_row`, aligned. In a batch, -1 is left as it is."""
    names, not_labels = label_names(labels), per_row.values()
    if y_true is None:
        raise InputError("This needs the true labels too, and they are None.")
    try:
        truth = as_table(y_true, names, _TRUTH, not_labels)
        if is_batch:
            check_label_values(truth)
        else:
            truth = checked_labels(truth)
    except InputError:
        if _are_swapped(y_true, y_score):
            raise InputError(
                "The arguments look swapped: the true labels hold fractions, and the scores only 0 and 1. "
                "Give them in the other order."
            ) from None
        raise
    scores = as_scores(y_score, names, logits=logits, not_labels=not_labels)
    if is_batch and logits:
        check_gaps(scores, logits)
    return match_rows(scores, truth, partial(match, hierarchy=hierarchy, overlap=overlap), **per_row)


def as_labels(obj: Any, labels: Iterable[str] | None = None, *, not_labels: Collection[Any] = ()) -> Table:
    """True labels. `labels` names unnamed columns, or picks and orders named ones."""
    return checked_labels(as_table(obj, label_names(labels), _TRUTH, not_labels))


def as_scores(
    obj: Any, labels: Iterable[str] | None = None, *, logits: bool = False, not_labels: Collection[Any] = ()
) -> Table:
    """Scores. `labels` names unnamed columns, or picks and orders named ones."""
    return checked_scores(as_table(obj, label_names(labels), "the scores", not_labels), logits=logits)


def label_names(labels: Iterable[str] | None) -> list[str] | None:
    """The argument `labels` as a list, which unlike an iterator can be read twice."""
    return None if labels is None else _distinct([labels] if isinstance(labels, str) else labels, "labels=")


def owned(table: Table, given: Any) -> Table:
    """Copy the values if they may share memory with what the caller gave, who could change them later."""
    borrowed = table.values is given or isinstance(given, Table) or not table.values.flags.owndata
    return replace(table, values=by_label(table.values)) if borrowed else table


def _are_swapped(y_true: Any, y_score: Any) -> bool:
    try:
        first, second = as_scores(y_true, logits=True).values, as_table(y_score, None, _TRUTH)
        check_label_values(second)
    except InputError:
        return False
    return first.shape == second.values.shape and bool((first % 1).any())


def as_table(obj: Any, names: list[str] | None, source: str, not_labels: Collection[Any] = ()) -> Table:
    """Make a dense table from any supported object.

    `not_labels` are the arguments for groups and slices. A frame's columns that they name, or were taken
    from, are not read as labels.
    """
    if isinstance(obj, Table):
        if obj.is_sparse:
            raise InputError(f"{obj.source} was read as sparse. Pass sparse=True here too.")
        table = obj
    elif hasattr(obj, "tocsr") and obj.ndim == 2:
        table = table_of_matrix(obj, source, sparse=False)
    elif (frame := as_frame(obj)) is not None:
        table = _from_frame(frame, names, source, not_labels)
    elif (series := as_series(obj)) is not None:  # its index counts, and its name does not
        table = replace(_from_frame(series.alias("0").to_frame(), None, source, ()), named=False)
    else:
        values = _as_matrix(obj, source)
        table = Table(None, unnamed_labels(values.shape[1]), values, source=source, named=False)
    if 0 in table.values.shape:
        raise InputError(f"{source} are empty: their shape is {table.values.shape}.")
    if names is None:
        return table
    if not table.named and len(names) != len(table.labels):
        raise InputError(
            f"{len(names):,} label names were given, but {source} have {len(table.labels):,} columns."
        )
    return select_labels(table, names)


def _distinct(names: Iterable[Any], source: str) -> list[str]:
    texts = [str(name) for name in names]
    if twice := [name for name, count in Counter(texts).items() if count > 1]:
        raise InputError(f"{source} has {listed(twice)} more than once. Give each label its own name.")
    return texts


def _from_frame(
    frame: "DataFrame[Any]", wanted: list[str] | None, source: str, not_labels: Collection[Any]
) -> Table:
    columns = dict(zip(_distinct(frame.columns, f"The frame of {source}"), frame.iter_columns(), strict=True))
    named = frame.columns != list(range(len(columns)))
    names = wanted if named and wanted and set(wanted) <= set(columns) else label_columns(columns, not_labels)
    if not names:
        raise InputError(f"The frame of {source} has no columns of labels.")
    if any(_lists_labels(columns[name]) for name in names):
        return with_names(_from_frame_of_lists(frame, columns, source, not_labels), wanted or ())
    advice = " Name the columns of the labels with labels=, or drop the others." + _IF_SPARSE
    values = [_as_floats(columns.pop(name), f"column {name!r} of {source}", advice) for name in names]
    return with_frame_ids(Table(None, names, np.stack(values, 1), source=source, named=named), frame, columns)


def _lists_labels(column: "Series[Any]") -> bool:
    """Whether its cells are lists, or texts under a header such as `labels`."""
    if column.dtype.is_numeric():
        return False
    cell = next(iter(column.drop_nulls().head(1).to_list()), None)
    is_text = isinstance(cell, str) and heads_label_names(str(column.name))
    return is_text or isinstance(cell, list | tuple | set | dict | np.ndarray)


def _from_frame_of_lists(
    frame: "DataFrame[Any]", columns: "dict[str, Series[Any]]", source: str, not_labels: Collection[Any]
) -> Table:
    table = read_frame(frame, source, not_labels, truth=source == _TRUTH, sparse=False)
    if table.is_long:
        return table
    others = {name: cells for name, cells in columns.items() if name not in table.read_from}
    framed = with_frame_ids(replace(table, ids=None, columns={}, id_parts=()), frame, others)
    if framed.id_column != ROW_NUMBERS or table.ids is None:
        return framed
    return replace(framed, ids=table.ids, id_column=table.id_column)


def _as_matrix(obj: Any, source: str) -> NDArray[np.floating]:
    if isinstance(obj, list | tuple) and obj and all(getattr(part, "ndim", 0) == 2 for part in obj):
        return _positive_columns([_as_floats(part, source) for part in obj], source)
    advice = " Give N rows of C numbers; scikit-learn's MultiLabelBinarizer makes them from lists of names."
    advice += _IF_SPARSE
    values = _as_floats(obj, source, advice)
    if values.ndim == 3 and values.shape[2] == 2 and np.allclose(values.sum(axis=2), 1, atol=1e-2):
        return _present_of_pairs(values, source)
    if values.ndim not in (1, 2):
        raise InputError(f"{source} have shape {values.shape}. Pass a row per sample and a column per label.")
    return values[:, None] if values.ndim == 1 else values


def _present_of_pairs(values: NDArray[np.floating], source: str) -> NDArray[np.floating]:
    """N × C × 2 holds [P(absent), P(present)] for each entry, as SetFit's heads give it."""
    if len(values) == values.shape[1] > 1:
        raise InputError(
            f"{source} have shape {values.shape}, which leaves open whether rows or labels come first. Pass "
            "[:, :, 1] for rows first, or [:, :, 1].T for labels first."
        )
    return values[:, :, 1]


def _positive_columns(parts: list[NDArray[np.floating]], source: str) -> NDArray[np.floating]:
    """scikit-learn's multi-output `predict_proba` gives [P(absent), P(present)] for each label."""
    for index, part in enumerate(parts):
        if part.shape == (len(parts[0]), 1) and (part == 1).all():
            raise InputError(
                f"Array {index} of {source} has one column: the classifier saw only one class of that label, "
                "and the array does not say which. Leave the label out, or pass one N × C array."
            )
        if part.shape != (len(parts[0]), 2) or not np.allclose(part.sum(axis=1), 1, atol=1e-3):
            raise InputError(
                f"{source} are a list of arrays, but not of predict_proba's N × 2 arrays, one per label. "
                "If they are batches, concatenate them first."
            )
    return np.stack([part[:, 1] for part in parts], axis=1)


def _as_floats(obj: Any, source: str, advice: str = "") -> NDArray[np.floating]:
    """float32 where that loses nothing, else float64."""
    try:
        values = np.asarray(_unwrapped(obj))
        if values.dtype.kind in "cmMV" and values.dtype.name != "bfloat16":
            raise TypeError(f"their type is {values.dtype}")
        narrow = values.dtype == np.float32 or values.dtype.itemsize <= 2
        return values.astype(np.float32 if narrow else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot read {source} as an array of numbers: {error}.{advice}") from None


def _unwrapped(obj: Any) -> Any:
    if hasattr(obj, "detach"):  # a tensor; numpy has no bfloat16
        tensor = obj.detach().cpu().to_dense()
        return (tensor.float() if tensor.element_size() <= 2 else tensor).numpy()
    if hasattr(obj, "toarray"):
        return obj.toarray()
    if isinstance(obj, np.ma.MaskedArray):
        return np.ma.filled(obj.astype(np.float64), np.nan)
    if (series := as_series(obj)) is not None:
        return numbers_of(series)
    if isinstance(obj, list | tuple) and obj and hasattr(obj[0], "detach"):
        return [_unwrapped(row) for row in obj]
    return obj
