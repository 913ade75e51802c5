"""Match the rows of the scores to those of the true labels, and deal with rows that only one has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlcc.console import detail, note
from mlcc.data.clips import check_same_times, check_same_windows, with_shared_parts
from mlcc.data.ids import match_ids
from mlcc.data.matching.order import check_same_order, ids_are_row_numbers, rows_match_by_id, undo_shuffle
from mlcc.data.names import are_files, counted, folded, split_suffix
from mlcc.data.selection import find_selections
from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Places
from mlcc.data.table import Table, unnamed_labels
from mlcc.errors import InputError, did_you_mean, either, listed

ROWS = ("truth", "scores", "all")
_MIN_LABELS_OF_TOP_K_ROW = 3  # a model that lists fewer labels for some row is taken for a detector


def align_rows(scores: Table, truth: Table, rows: str | None, overlap: bool) -> tuple[Table, Table]:
    """Return both tables with the same rows in the same order. The truth gets the other columns of both."""
    if not joins_by_id(scores, truth, overlap):
        scores, truth = _by_position(scores, truth)
    elif scores.ids != truth.ids:
        scores, truth = _by_id(scores, truth, rows, overlap)
    else:
        check_same_times(scores, truth)
        if (scores.ids or [])[:2] in (["0", "1"], ["1", "2"]):  # R numbers any file's rows from 1
            check_same_order(scores, truth)
    return scores, replace(truth, columns=_merged_columns([truth, scores]))


def joins_by_id(scores: Table, truth: Table, overlap: bool = False) -> bool:
    """Whether to join on the ids. If rows may be missing and the counts differ, even row numbers are ids."""
    may_lack_rows = (overlap or scores.is_sparse) and len(scores) != len(truth)
    return bool(may_lack_rows and scores.ids and truth.ids) or rows_match_by_id(scores, truth)


def with_shared_rows(tables: list[Table], rows: str | None = None) -> list[Table]:
    """Give several models' top-k scores the union of their rows. A row that a model lacks lists nothing."""
    if any(table.ids is None for table in tables) or all(table.ids == tables[0].ids for table in tables):
        if len(set(map(len, tables))) > 1:
            raise InputError(
                "The models have different numbers of rows, and not all have ids to match them by."
            )
        return tables
    ids = list(dict.fromkeys(key for table in tables for key in table.ids or []))
    ordered = []
    for table in tables:
        place = {key: row for row, key in enumerate(table.ids or [])}
        if lacking := [key for key in ids if key not in place]:
            some = f"{counted(len(lacking), 'row')} that another model scores ({listed(lacking, 2)})"
            if rows is None and _would_list_every_row(table):
                raise InputError(
                    f"{table.source} lacks {some}. Score the same rows with each model. If it did see them "
                    "and found nothing, pass --rows truth."
                )
            note(f"{table.source} lists nothing for {some}.")
        ordered.append(_reindexed(table, np.array([place.get(key, -1) for key in ids]), ids))
    return [replace(table, columns=_merged_columns(ordered)) for table in ordered]


def _by_position(scores: Table, truth: Table) -> tuple[Table, Table]:
    scores, truth = _with_ids_as_row_numbers(scores, truth), _with_ids_as_row_numbers(truth, scores)
    if len(scores) != len(truth):
        raise InputError(
            f"The shapes differ: there are {counted(len(scores), 'row')} in {scores.source}, and "
            f"{len(truth):,} in {truth.source}. Without ids on both sides, rows are matched by position."
        )
    check_same_order(scores, truth)
    truth = undo_shuffle(scores, truth)
    if truth.ids is not None and (scores.ids is None or ids_are_row_numbers(scores)):
        scores = replace(scores, ids=truth.ids, id_column=truth.id_column)
    return scores, truth


def _with_ids_as_row_numbers(table: Table, other: Table) -> Table:
    """Read a long table's ids as row numbers of `other`, where that has no ids.

    A long table has no line for a row with no entries, and its rows may come in any order. So it cannot be
    matched by position.
    """
    if not (table.is_sparse and table.is_long and other.ids is None):
        return table
    numbers = unnamed_labels(len(other))
    if not set(table.ids or []) <= set(numbers):
        raise InputError(
            f"{table.source} names its rows, and {other.source} does not. Give both the same ids, or use the "
            "rows' numbers, from 0, as the ids."
        )
    note(f"The ids of {table.source} are read as the numbers of the rows of {other.source}, from 0.")
    places = np.full(len(other), -1)
    places[np.array(table.ids, np.intp)] = np.arange(len(table))
    return _reindexed(table, places, numbers)


def _by_id(scores: Table, truth: Table, rows: str | None, overlap: bool) -> tuple[Table, Table]:
    check_same_times(scores, truth)
    keyed = with_shared_parts(scores, truth)
    in_truth = np.array([-1 if row is None else row for row in _rows_in_truth(*keyed)])
    scores_only, truth_only = np.flatnonzero(in_truth < 0), np.setdiff1d(np.arange(len(truth)), in_truth)
    if len(scores_only) == len(scores) or (len(scores_only) and not (overlap or scores.is_sparse)):
        raise _missing_truth_error(scores, truth, _ids(scores, scores_only), _ids(truth, truth_only))
    kept, added = np.flatnonzero(in_truth >= 0), truth_only[:0]
    if scores.is_sparse:
        check_same_windows(*keyed, _ids(keyed[1], truth_only))
    if scores.is_sparse and not overlap:
        _check_unmatched_rows(scores, truth, scores_only, truth_only, rows)
        kept = kept if rows in (None, "truth") else np.arange(len(scores))
        added = added if rows == "scores" else truth_only
    elif len(scores_only) and _are_picked_by_score(scores, in_truth >= 0):
        # The unlabelled rows stay, as unknown, so that the check for selection bias sees them and stops.
        kept = np.arange(len(scores))
    report = detail if overlap else note
    if len(kept) < len(scores):
        report(f"Left out {_describe_rows(scores, scores_only)}, for lack of true labels.")
    if len(added) < len(truth_only):
        report(
            f"{truth.source}: left out {counted(len(truth_only), 'row')} that {scores.source} does not score."
        )
    ids, order = _ids(scores, kept) + _ids(truth, added), np.append(in_truth[kept], added)
    truth = replace(_reindexed(truth, order, ids), reordered=not np.array_equal(order, np.arange(len(truth))))
    return _reindexed(scores, np.append(kept, np.full(len(added), -1)), ids), truth


def _rows_in_truth(scores: Table, truth: Table) -> list[int | None]:
    """Return the row of the truth that each row of the scores names, or None where there is none."""
    wanted, offered = scores.ids or [], truth.ids or []
    rows = match_ids(wanted, offered, scores.source, truth.source)
    met = ((key, offered[row]) for key, row in zip(wanted, rows, strict=True) if row is not None)
    if differ_in_case := next(((a, b) for a, b in met if a != b and a.lower() == b.lower()), None):
        one, other = differ_in_case
        note(f"Ids that differ in case alone are taken as one, such as {one!r} and {other!r}.")
    if any(row is not None for row in rows) or not are_files(wanted):
        return rows
    # A labelling tool knows a file by two names: as it was uploaded, and as it is stored.
    for name, cells in truth.columns.items():
        if len(set(cells)) == len(cells) and are_files(cells):
            by_other_name = match_ids(wanted, cells, scores.source, truth.source)
            if None not in by_other_name:
                detail(f"{truth.source}: the files that {scores.source} names are those in {name!r}.")
                return by_other_name
    return rows


def _check_unmatched_rows(
    scores: Table, truth: Table, scores_only: Places, truth_only: Places, rows: str | None
) -> None:
    """Stop for --rows where a row that only one table has could be either unseen or merely empty."""
    if len(scores_only) and rows is None:
        raise InputError(
            f"{truth.source} lacks {_describe_rows(scores, scores_only)}. If no label is true there, pass "
            "--rows all. If they were not checked, pass --rows truth to leave them out. In Python, give both "
            "the same rows."
        )
    if len(scores_only) and rows != "truth":
        note(f"Read as having no true label: {_describe_rows(scores, scores_only)}.")
    if not len(truth_only) or rows == "scores":
        return
    has_labels = np.diff(matrix.only(truth.values, truth.values.data == 1).indptr) > 0
    lacks_most_labelled_rows = 2 * has_labels[truth_only].sum() > has_labels.sum()
    if rows is None and (lacks_most_labelled_rows or _would_list_every_row(scores)):
        raise InputError(
            f"{scores.source} lacks {_describe_rows(truth, truth_only)}. If the model never saw them, pass "
            "--rows scores to leave them out. If it found nothing there, pass --rows truth, and their true "
            "labels count as misses. In Python, give both the same rows."
        )
    note(
        f"{scores.source} lists nothing for {_describe_rows(truth, truth_only)}, so their true labels are "
        "misses."
    )


def _would_list_every_row(scores: Table) -> bool:
    """A top-k model lists some labels for every row. A detector lists few for some, and none for others."""
    return not scores.is_long or np.diff(scores.values.indptr).min() >= _MIN_LABELS_OF_TOP_K_ROW


def _are_picked_by_score(scores: Table, is_labelled: np.ndarray) -> bool:
    """Whether the rows that have true labels seem to have been chosen by their scores."""
    if scores.is_sparse:
        return False
    columns = ((np.where(is_labelled, 0, -1), column) for column in scores.values.T)
    return any(found.matters for found in find_selections(columns, len(scores.labels), None).values())


def _reindexed(table: Table, rows: Places, ids: list[str]) -> Table:
    """Return these rows of the table under `ids`. A row number of −1 gives an empty row."""
    if np.array_equal(rows, np.arange(len(table))):
        return replace(table, ids=ids)
    columns = {name: np.array([*cells, ""], object)[rows].tolist() for name, cells in table.columns.items()}
    if not table.is_sparse:
        values = table.values[rows]
        if (is_empty := rows < 0).any():
            values[is_empty] = np.nan
        return replace(table, ids=ids, columns=columns, values=values)
    places, is_partial = np.full(len(table) + 1, -1), table.partly_labelled_rows
    places[rows] = np.arange(len(rows))
    return replace(
        table,
        ids=ids,
        values=matrix.with_rows(table.values, places[:-1], len(rows)),
        columns=columns,
        partly_labelled_rows=None if is_partial is None else np.append(is_partial, is_partial.all())[rows],
    )


def _merged_columns(tables: Sequence[Table]) -> dict[str, list[str]]:
    """Merge the other columns of tables with the same rows. Each cell comes from the first that fills it."""
    merged: dict[str, list[str]] = {}
    for name, cells in (column for table in tables for column in table.columns.items()):
        known = merged.get(name)
        merged[name] = [cell or other for cell, other in zip(known, cells, strict=True)] if known else cells
    return merged


def _ids(table: Table, rows: Places) -> list[str]:
    ids = table.ids or []
    return [ids[row] for row in rows.tolist()]


def _describe_rows(table: Table, rows: Places) -> str:
    return f"{counted(len(rows), 'row')} of {table.source} ({listed(_ids(table, rows), 2)})"


def _missing_truth_error(scores: Table, truth: Table, missing: list[str], spare: list[str]) -> InputError:
    if len(missing) == len(scores):
        advice = _advice_on_ids(scores, truth)
    else:
        advice = "If only some rows were labelled, pass --overlap."
        if truth.omits_unused_labels:
            advice += " A row that has no label needs a line too, with an empty label."
    return InputError(
        f"In {truth.source} there are no true labels for {counted(len(missing), 'id')} of {scores.source}: "
        f"{listed(missing, 3)}.{_nearest_id(missing[0], spare)} {advice}"
    )


def _nearest_id(key: str, spare: list[str]) -> str:
    def bare_name(path: str) -> str:
        return split_suffix(folded(path).replace("\\", "/").rpartition("/")[2])[0].lstrip("0")

    wanted = bare_name(key)
    namesake = next((other for other in spare if bare_name(other) == wanted), None)
    return did_you_mean(key, spare[:5000]) if namesake is None else f" Did you mean {namesake!r}?"


def _advice_on_ids(scores: Table, truth: Table) -> str:
    for table, other in ((truth, scores), (scores, truth)):
        for name, cells in table.columns.items():
            if 2 * len(set(other.ids or []).intersection(cells)) > len(scores):
                return f"They are in {name!r} of {table.source}: pass {either('--id', [name])}."
    or_flag = ", or name the right column with --id" if scores.header or truth.header else ""
    return f"No id in {scores.id_column!r} fits one in {truth.id_column!r}. Write them alike{or_flag}."
