"""What users hand to `evaluate` and `compare`, checked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mlcc.data import Table, align, as_labels, as_scores
from mlcc.data.checks import check_has_negatives
from mlcc.errors import InputError, listed

if TYPE_CHECKING:
    from mlcc.posthoc import Calibrator

MOST_BINS = 1000
MOST_SLICES = 100


def checked_pair(
    y_true: Any, y_score: Any, labels: Iterable[str] | None, logits: bool
) -> tuple[Table, Table]:
    """The scores, and the truth in their order, both with whichever label names were given."""
    names = labels if labels is None or isinstance(labels, str) else list(labels)
    try:
        given = as_labels(y_true, names)
    except InputError:
        if _are_swapped(y_true, y_score):
            raise InputError(
                "The arguments look swapped: give the true labels first, then the scores."
            ) from None
        raise
    scores = as_scores(y_score, names, logits=logits)
    truth = align(scores, given)
    if np.isnan(truth.values).all():
        raise InputError(f"Every entry of {truth.source} is unknown, so there is nothing to evaluate.")
    check_has_negatives(truth)
    scores = replace(scores, labels=truth.labels, named=scores.named or truth.named)
    return snapshot(scores, y_score), truth


def snapshot(table: Table, given: Any) -> Table:
    """Metrics are computed later, when the caller may have written over the scores that it gave."""
    borrowed = table.values is given or not table.values.flags.owndata
    return replace(table, values=table.values.copy()) if borrowed and not isinstance(given, Table) else table


def _are_swapped(y_true: Any, y_score: Any) -> bool:
    try:
        first, second = as_scores(y_true, logits=True).values, as_labels(y_score)
    except InputError:
        return False
    return first.shape == second.values.shape and bool((first % 1).any())


def check_bins(bins: Any) -> None:
    if not isinstance(bins, Integral) or not 1 <= int(bins) <= MOST_BINS:
        raise InputError(f"The number of bins is {bins!r}. Give a whole number from 1 to {MOST_BINS:,}.")


def scale_of(calibrator: "Calibrator", logits: bool) -> bool:
    """Whether the scores are logits, which a calibrator remembers."""
    if not hasattr(calibrator, "labels_"):
        raise InputError("calibrator= needs a fitted Calibrator. Fit one, or open a file with mlcc.load.")
    if logits and not calibrator.logits:
        raise InputError(
            "The scores are said to be logits, but the calibrator was fitted on probabilities. Give it "
            "probabilities, or fit one on logits."
        )
    return calibrator.logits


def per_row(values: Any, scores: Table, name: str) -> NDArray[np.str_] | None:
    """A value for each row of the scores, as text. A series is matched by its index where that fits."""
    if values is None:
        return None
    cells = values.tolist() if hasattr(values, "tolist") else values
    if scores.ids and hasattr(values, "iloc") and values.ndim == 1 and values.index.is_unique:
        by_id = dict(zip(map(str, values.index), cells, strict=True))
        cells = [by_id[key] for key in scores.ids] if by_id.keys() >= set(scores.ids) else cells
    texts = np.asarray(cells, dtype=object)
    if texts.shape != (len(scores),):
        raise InputError(
            f"{name} has shape {texts.shape}. Give one value for each of the {len(scores):,} rows."
        )
    return texts.astype(str)


def slicing(by: Any, scores: Table) -> NDArray[np.str_] | None:
    values = per_row(by, scores, "by")
    if values is not None and (count := len(np.unique(values))) > MOST_SLICES:
        raise InputError(
            f"The column of --by (by= in Python) has {count:,} different values, and the most is "
            f"{MOST_SLICES}. Slice by a coarser one. For rows that belong together, use --group (groups=)."
        )
    return values


def per_label_thresholds(thresholds: Any, labels: Sequence[str], logits: bool) -> NDArray[np.float64]:
    if hasattr(thresholds, "items"):
        by_name = {str(name): value for name, value in thresholds.items()}
        if missing := [name for name in labels if name not in by_name]:
            raise InputError(f"thresholds has no value for {listed(missing)}. Give NaN to leave a label out.")
        thresholds = [by_name[name] for name in labels]
    try:
        cuts = np.broadcast_to(np.asarray(thresholds, dtype=np.float64), len(labels))
    except (TypeError, ValueError):
        raise InputError(
            f"thresholds should be one number, or one for each of {len(labels):,} labels."
        ) from None
    # A cut just above 1 is how a calibrator says "never".
    if not logits and (stray := cuts[(cuts < 0) | (cuts > 1 + 1e-9)]).size:
        raise InputError(f"A threshold is {stray[0]:g}, but the scores are probabilities, from 0 to 1.")
    return cuts
