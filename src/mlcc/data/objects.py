"""Arrays, lists, data frames and tensors as tables. Neither torch nor pandas is imported."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcc.data.checks import checked_labels, checked_scores
from mlcc.data.matching import select_labels
from mlcc.data.table import ROW_NUMBERS, Table, unnamed_labels
from mlcc.errors import InputError, listed


def as_labels(obj: Any, labels: Iterable[str] | None = None) -> Table:
    """True labels. `labels` names unnamed columns, or picks and orders named ones."""
    return checked_labels(_as_table(obj, labels, "the true labels"))


def as_scores(obj: Any, labels: Iterable[str] | None = None, *, logits: bool = False) -> Table:
    """Scores. `labels` names unnamed columns, or picks and orders named ones."""
    return checked_scores(_as_table(obj, labels, "the scores"), logits=logits)


def _as_table(obj: Any, labels: Iterable[str] | None, source: str) -> Table:
    if isinstance(obj, Table):
        table = obj
    elif hasattr(obj, "columns"):
        table = _from_frame(obj, source)
    else:
        values = _as_matrix(obj, source)
        table = Table(None, unnamed_labels(values.shape[1]), values, source=source, named=False)
    if 0 in table.values.shape:
        raise InputError(f"{source} are empty: their shape is {table.values.shape}.")
    if labels is None:
        return table
    names = _distinct([labels] if isinstance(labels, str) else labels, "labels=")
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


def _from_frame(frame: Any, source: str) -> Table:
    headers = list(getattr(frame, "column_names", frame.columns))
    names = _distinct(headers, f"The frame of {source}")
    if not names:
        raise InputError(f"The frame of {source} has no columns.")
    advice = " Move ids to the frame's index, and drop other columns that are not labels."
    values = np.stack(
        [_as_floats(frame[name], f"column {name!r} of {source}", advice) for name in headers], 1
    )
    table = Table(None, names, values, source=source, named=headers != list(range(len(headers))))
    index = getattr(frame, "index", None)
    if index is None or not index.is_unique:
        return table
    return replace(table, ids=[str(key) for key in index], id_column=str(index.name or ROW_NUMBERS))


def _as_matrix(obj: Any, source: str) -> NDArray[np.floating]:
    if isinstance(obj, list | tuple) and obj and all(getattr(part, "ndim", 0) == 2 for part in obj):
        return _positive_columns([_as_floats(part, source) for part in obj], source)
    advice = " Give N rows of C numbers; scikit-learn's MultiLabelBinarizer makes them from lists of names."
    values = _as_floats(obj, source, advice)
    if values.ndim not in (1, 2):
        raise InputError(f"{source} have shape {values.shape}. Pass a row per sample and a column per label.")
    return values[:, None] if values.ndim == 1 else values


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
    if hasattr(obj, "isna") and obj.isna().any():  # numpy cannot convert pandas' NA
        return obj.to_numpy(dtype=np.float64, na_value=np.nan)
    if isinstance(obj, list | tuple) and obj and hasattr(obj[0], "detach"):
        return [_unwrapped(row) for row in obj]
    return obj
