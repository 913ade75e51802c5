"""Checks on the values of true labels and scores, whatever they were read from."""

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data.names import counted, heads_label_names
from mlcc.data.sparse.matrix import rows_of
from mlcc.data.table import Table
from mlcc.errors import InputError, listed, quoted

LARGEST_LOGIT = 1e4  # beyond it lie masking values such as -1e9
SPARSE_FLAG = "--sparse"
_ROUNDING_TOLERANCE = 1e-3  # how far outside [0, 1] a probability may lie: one step of float16
_NEAR_UNIT_RANGE = 0.1  # scores that stay this near to [0, 1] are hardly logits
_MIN_LOGIT_SHARE_OUTSIDE = 0.1  # real logits have at least this share outside [0, 1]
_IF_LOGITS = "pass --logits"
_MIN_SCORES_TO_DOUBT_LOGITS = 50  # a few logits may well lie in [0, 1], and this many hardly do
_MIN_POSITIVES_TO_SUSPECT = 10  # so many positives without one negative are hardly chance
_USUAL_MEDIAN_LOGIT_RANGE, _TYPICAL_MEDIAN_LOGIT = (0.1, 20), 2  # in absolute value
_ENTRIES_FOR_SCALE, _MIN_SIZES_FOR_SCALE = 100_000, 10


def checked_labels(table: Table) -> Table:
    """The table with float32 values of 0, 1 and NaN."""
    if check_label_values(table):
        table = minus_one_as_absent(table)
    return table.with_stored(table.stored.astype(np.float32, copy=False))


def check_label_values(table: Table) -> bool:
    """Refuse all but 0, 1, -1 and NaN. Returns whether there is a -1, whose meaning depends on all rows."""
    values = table.stored
    if np.count_nonzero(values == 0) + np.count_nonzero(values == 1) == values.size:
        return False
    invalid = (values != 0) & (values != 1) & ~np.isnan(values)
    if not invalid.any():
        return False
    if (other := invalid & (values != -1)).any():
        raise InputError(
            f"{_describe_first_cell(table, other)}, but a true label is 0, 1, or empty for unknown."
        )
    return True


def minus_one_as_absent(table: Table) -> Table:
    minus = table.stored == -1
    if (table.stored == 0).any():
        raise InputError(
            f"{_describe_first_cell(table, minus)}, and there are 0s too. Data sets differ in what the two "
            "mean: pass --unknown -1 if -1 is unknown and 0 is absent (for CheXpert, with --blank absent), "
            "or --unknown 0 if 0 is unknown and -1 is absent. In Python, put NaN where a label is unknown."
        )
    note(f"{table.source}: -1 is read as absent.")
    return table.with_stored(np.where(minus, 0, table.stored))


def checked_scores(table: Table, *, logits: bool, first_row: int = 0) -> Table:
    values = table.stored
    low, high = values.min(initial=0), values.max(initial=0)
    if not (np.isfinite(low) and np.isfinite(high)):
        message = (
            f"{_describe_first_cell(table, ~np.isfinite(values), first_row)}, but every score must be a "
            "finite number. Score that row again or leave it out, or --ignore the column if it is not a "
            "label."
        )
        if not table.is_sparse and _has_many_gaps(values):
            message += f" If only each row's best labels have scores, pass {SPARSE_FLAG}."
        raise InputError(message)
    if not logits and (low < -_ROUNDING_TOLERANCE or high > 1 + _ROUNDING_TOLERANCE):
        check_probabilities(table, first_row)
    return table


def _has_many_gaps(values: NDArray[np.floating]) -> bool:
    return bool(np.isnan(values).any(axis=1).mean() > 0.5)


def check_probabilities(
    table: Table,
    first_row: int = 0,
    rule: str = "a probability lies between 0 and 1",
    if_logits: str = _IF_LOGITS,
) -> None:
    """Refuse scores that lie outside [0, 1] by more than a rounding error."""
    outside = (table.stored < -_ROUNDING_TOLERANCE) | (table.stored > 1 + _ROUNDING_TOLERANCE)
    if outside.any():
        advice = _advice_on_range(table.stored, outside, if_logits)
        raise InputError(f"{_describe_first_cell(table, outside, first_row)}, but {rule}. {advice}")


def _advice_on_range(values: NDArray[np.floating], outside: NDArray[np.bool_], if_logits: str) -> str:
    """Guess why scores lie outside [0, 1]. Any numbers pass --logits, so it is offered only if they fit."""
    invalid, columns = values[outside], outside.any(axis=0)
    if look_like_probabilities(values):
        return "The scores all lie near that range: clip them to it."
    if outside.mean() < _MIN_LOGIT_SHARE_OUTSIDE or (len(invalid) > 1 and invalid.min() == invalid.max()):
        advice = "If it is a slip, or stands for 'not scored', score that row again or leave it out."
    elif values.min() >= 0:
        advice = "If the scores are percentages or on another scale, divide them by the top of that scale."
    elif values.max() <= 0:
        advice = f"If the scores are log-probabilities, take their exponential; if logits, {if_logits}."
    else:
        advice = f"If the scores are logits, {if_logits}."
    if columns.all():
        return advice
    return f"If the column is not a label, --ignore it. {advice}"


def look_like_probabilities(values: NDArray[np.floating]) -> bool:
    return bool(values.min() >= -_NEAR_UNIT_RANGE and values.max() <= 1 + _NEAR_UNIT_RANGE)


def are_in_unit_range(values: NDArray[np.floating]) -> bool:
    return bool(values.min() >= -_ROUNDING_TOLERANCE and values.max() <= 1 + _ROUNDING_TOLERANCE)


def exceeds_unit_range(values: NDArray[np.floating]) -> bool:
    return bool(values.min() < 0 or values.max() > 1)


def note_rounding(source: str) -> None:
    note(f"{source}: a score just outside 0 to 1 is taken as a rounding error, and read as 0 or 1.")


def checked_sparse_scale(scores: Table, logits: bool) -> Table:
    """Clip the rounding errors of top-k probabilities, and refuse logits that look like probabilities."""
    values = scores.stored
    if logits:
        check_are_logits(values, values.size, scores.source)
    elif exceeds_unit_range(values):
        note_rounding(scores.source)
        return scores.with_stored(values.clip(0, 1))
    return scores


def check_gaps(scores: Table, logits: bool) -> None:
    """Say that a sparse matrix's gaps were read as scores of 0, or refuse that reading for logits."""
    if scores.zero_filled and logits:
        raise InputError(
            f"{scores.source}: a gap in a sparse matrix would be read as a logit of 0, which is a "
            f"probability of 0.5. If the gaps are labels that scored too low to be kept, pass {SPARSE_FLAG}."
        )
    if scores.zero_filled:
        note(
            f"{scores.source}: the gaps of a sparse matrix are read as scores of 0. If it keeps only each "
            f"row's best labels, pass {SPARSE_FLAG}."
        )


def check_are_logits(values: NDArray[np.floating], count: int, source: str) -> None:
    """Refuse logits that all lie in [0, 1]. `values` need only hold the extremes of the `count` scores."""
    if count >= _MIN_SCORES_TO_DOUBT_LOGITS and are_in_unit_range(values) and values.min() < values.max():
        raise InputError(
            f"{source}: all {count:,} scores lie between 0 and 1, as probabilities do, and they are said to "
            "be logits. If they are probabilities, leave out --logits. If they are logits, give their "
            "sigmoid, and leave it out too."
        )


def logit_scale(logits: NDArray[np.floating]) -> float:
    """What to divide these by for a curve: 1, unless they are far larger or smaller than logits are.

    The margins of an SVM may have any scale, and the curves' bounds and priors assume that of a logit.
    Equal values count once, so that a masking value such as -1e9 sets no scale.
    """
    some = logits[:: 1 + logits.size // _ENTRIES_FOR_SCALE]
    sizes = np.unique(np.abs(some[some != 0]))
    if len(sizes) < _MIN_SIZES_FOR_SCALE:
        return 1.0
    median, (low, high) = float(np.median(sizes)), _USUAL_MEDIAN_LOGIT_RANGE
    return 1.0 if low <= median <= high else float(f"{median / _TYPICAL_MEDIAN_LOGIT:.3g}")


def check_extreme_logits(z: NDArray[np.floating], y: NDArray, labels: list[str], source: str) -> None:
    """Refuse huge logits that the true labels contradict, since one outweighs thousands of other rows."""
    if max(-z.min(), z.max()) < LARGEST_LOGIT:
        return
    limit = LARGEST_LOGIT * max(1, logit_scale(z))
    wrong = ((z <= -limit) & (y == 1)) | ((z >= limit) & (y == 0))
    if wrong.any():
        names = [labels[label] for label in np.flatnonzero(wrong.any(axis=0))]
        raise InputError(
            f"{source}: the true labels contradict {counted(int(wrong.sum()), 'logit')} of "
            f"±{limit:,.0f} or beyond, for {listed(names)}, which would swamp log loss and flatten a "
            "calibrator's curve. If such a value stands for 'not scored', mark its true label as unknown. If "
            "it rules a label out or in, clip the logits to ±30."
        )


def check_usable(truth: Table, *, needs_negatives: bool) -> None:
    """Refuse true labels that are all present or all unknown, or that lack the negatives a caller needs."""
    if (truth.values[0] == 0).any() or (truth.values == 0).any():
        return
    if (
        (truth.values == 1).all()
        and min(truth.values.shape) > 1
        and truth.values.size >= _MIN_POSITIVES_TO_SUSPECT
    ):
        raise InputError(
            f"Every label is present in every row of {truth.source}, so there is nothing to tell apart. If "
            "a column there says which are present, name it with --truth-column."
        )
    if np.isnan(truth.values).all():
        raise InputError(
            f"Every entry of {truth.source} is unknown, so there is nothing to learn from or to measure."
        )
    if needs_negatives:
        check_has_negatives(truth)


def check_has_negatives(truth: Table) -> None:
    """A sheet of ticks and blanks reads as all true or unknown, against which any model looks perfect."""
    values = truth.values
    if (
        not (values == 0).any()
        and np.isnan(values).any()
        and (values == 1).sum() >= _MIN_POSITIVES_TO_SUSPECT
    ):
        raise InputError(
            f"No label is marked as absent in {truth.source}: an empty cell means unknown, so every score "
            "would seem too low. If blank means absent, pass --blank absent, or write 0 there."
        )


def without_repeats(table: Table) -> Table:
    """Keep one row for each id. A repeated row must equal the first, so that dropping it loses nothing."""
    if table.ids is None or len(set(table.ids)) == len(table):
        return table
    first_rows: dict[str, int] = {}
    for row, key in enumerate(table.ids):
        first = first_rows.setdefault(key, row)
        if first != row and not np.array_equal(
            _dense_row(table, first), _dense_row(table, row), equal_nan=True
        ):
            advice = f" For rows of id, label and score, pass {SPARSE_FLAG}." if _may_be_long(table) else ""
            raise InputError(
                f"{table.source}: id {quoted(key)} is given twice with different values (rows "
                f"{first + 1:,} and {row + 1:,} of the data). Keep one of them. Or if {table.id_column!r} "
                f"alone does not name the rows, pass --id COLUMN for each column that does.{advice}"
            )
    note(f"{table.source}: dropped {counted(len(table) - len(first_rows), 'row')} that repeated another.")
    return table.take(np.fromiter(first_rows.values(), np.intp))


def _may_be_long(table: Table) -> bool:
    return not table.is_sparse and (len(table.labels) <= 2 or any(map(heads_label_names, table.columns)))


def _dense_row(table: Table, row: int) -> NDArray[np.floating]:
    return table.values[[row]].toarray() if table.is_sparse else table.values[row]


def _describe_first_cell(table: Table, where: NDArray[np.bool_], first_row: int = 0) -> str:
    row, column = divmod(int(where.argmax()), where.shape[1])
    value = table.stored[row, column]
    if table.is_sparse:
        row, column = rows_of(table.values)[row], table.values.indices[row]
    shown = "empty or NaN" if np.isnan(value) else str(value).removesuffix(".0")
    return f"{table.source}: {table.row_name(row, first_row)}, column {table.labels[column]!r} is {shown}"
