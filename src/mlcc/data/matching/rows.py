"""Which rows of the scores are which rows of the true labels, and what becomes of the others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlcc.console import detail, note
from mlcc.data.clips import check_same_times, check_same_windows, with_shared_parts
from mlcc.data.ids import match_ids
from mlcc.data.matching.order import check_same_order, counts_its_rows, in_matching_order, rows_match_by_id
from mlcc.data.names import are_files, counted, folded, split_suffix
from mlcc.data.selection import find_selections
from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Places
from mlcc.data.table import Table, unnamed_labels
from mlcc.errors import InputError, did_you_mean, either, listed

ROWS = ("truth", "scores", "all")
_FEW_LISTED = 3  # labels in a row


def with_same_rows(scores: Table, truth: Table, rows: str | None, overlap: bool) -> tuple[Table, Table]:
    if not meet_by_id(scores, truth, overlap):
        scores, truth = _by_position(scores, truth)
    elif scores.ids != truth.ids:
        scores, truth = _by_id(scores, truth, rows, overlap)
    else:
        check_same_times(scores, truth)
        if (scores.ids or [])[:2] in (["0", "1"], ["1", "2"]):  # R numbers any file's rows from 1
            check_same_order(scores, truth)
    return scores, replace(truth, columns=_merged_columns([truth, scores]))


def meet_by_id(scores: Table, truth: Table, overlap: bool = False) -> bool:
    """Where either side may lack rows, a difference in number leaves only the ids to go by."""
    may_lack_rows = (overlap or scores.is_sparse) and len(scores) != len(truth)
    return bool(may_lack_rows and scores.ids and truth.ids) or rows_match_by_id(scores, truth)


def with_shared_rows(tables: list[Table], rows: str | None = None) -> list[Table]:
    """Several models' top-k scores, each with the rows of all. Where a model has no row, it lists nothing."""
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
        ordered.append(_in_order(table, np.array([place.get(key, -1) for key in ids]), ids))
    return [replace(table, columns=_merged_columns(ordered)) for table in ordered]


def _by_position(scores: Table, truth: Table) -> tuple[Table, Table]:
    scores, truth = _numbered_like(scores, truth), _numbered_like(truth, scores)
    if len(scores) != len(truth):
        raise InputError(
            f"The shapes differ: there are {counted(len(scores), 'row')} in {scores.source}, and "
            f"{len(truth):,} in {truth.source}. Without ids on both sides, rows are matched by position."
        )
    check_same_order(scores, truth)
    truth = in_matching_order(scores, truth)
    if truth.ids is not None and (scores.ids is None or counts_its_rows(scores)):
        scores = replace(scores, ids=truth.ids, id_column=truth.id_column)
    return scores, truth


def _numbered_like(table: Table, other: Table) -> Table:
    """A table of listed pairs has no line for an empty row, and its rows may come in any order."""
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
    return _in_order(table, places, numbers)


def _by_id(scores: Table, truth: Table, rows: str | None, overlap: bool) -> tuple[Table, Table]:
    check_same_times(scores, truth)
    keyed = with_shared_parts(scores, truth)
    in_truth = np.array([-1 if row is None else row for row in _rows_in_truth(*keyed)])
    scores_only, truth_only = np.flatnonzero(in_truth < 0), np.setdiff1d(np.arange(len(truth)), in_truth)
    if len(scores_only) == len(scores) or (len(scores_only) and not (overlap or scores.is_sparse)):
        raise _no_true_labels(scores, truth, _ids(scores, scores_only), _ids(truth, truth_only))
    kept, added = np.flatnonzero(in_truth >= 0), truth_only[:0]
    if scores.is_sparse:
        check_same_windows(*keyed, _ids(keyed[1], truth_only))
    if scores.is_sparse and not overlap:
        _check_lone_rows(scores, truth, scores_only, truth_only, rows)
        kept = kept if rows in (None, "truth") else np.arange(len(scores))
        added = added if rows == "scores" else truth_only
    elif len(scores_only) and _are_picked_by_score(scores, in_truth >= 0):
        kept = np.arange(len(scores))  # with unknown labels, so that the bias is seen and refused
    say = detail if overlap else note
    if len(kept) < len(scores):
        say(f"Left out {_some(scores, scores_only)}, for lack of true labels.")
    if len(added) < len(truth_only):
        say(
            f"{truth.source}: left out {counted(len(truth_only), 'row')} that {scores.source} does not score."
        )
    ids, order = _ids(scores, kept) + _ids(truth, added), np.append(in_truth[kept], added)
    truth = replace(_in_order(truth, order, ids), reordered=not np.array_equal(order, np.arange(len(truth))))
    return _in_order(scores, np.append(kept, np.full(len(added), -1)), ids), truth


def _rows_in_truth(scores: Table, truth: Table) -> list[int | None]:
    wanted, offered = scores.ids or [], truth.ids or []
    rows = match_ids(wanted, offered, scores.source, truth.source)
    met = ((key, offered[row]) for key, row in zip(wanted, rows, strict=True) if row is not None)
    if cased := next(((a, b) for a, b in met if a != b and a.lower() == b.lower()), None):
        note(f"Ids that differ in case alone are taken as one, such as {cased[0]!r} and {cased[1]!r}.")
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


def _check_lone_rows(
    scores: Table, truth: Table, scores_only: Places, truth_only: Places, rows: str | None
) -> None:
    """Beside top-k scores, a row that one side lacks may be a row with nothing to list."""
    if len(scores_only) and rows is None:
        raise InputError(
            f"{truth.source} lacks {_some(scores, scores_only)}. If no label is true there, pass --rows all. "
            "If they were not checked, pass --rows truth to leave them out. In Python, give both the same "
            "rows."
        )
    if len(scores_only) and rows != "truth":
        note(f"Read as having no true label: {_some(scores, scores_only)}.")
    if not len(truth_only) or rows == "scores":
        return
    has_labels = np.diff(matrix.only(truth.values, truth.values.data == 1).indptr) > 0
    are_most = 2 * has_labels[truth_only].sum() > has_labels.sum()
    if rows is None and (are_most or _would_list_every_row(scores)):
        raise InputError(
            f"{scores.source} lacks {_some(truth, truth_only)}. If the model never saw them, pass --rows "
            "scores to leave them out. If it found nothing there, pass --rows truth, and their true labels "
            "count as misses. In Python, give both the same rows."
        )
    note(f"{scores.source} lists nothing for {_some(truth, truth_only)}, so their true labels are misses.")


def _would_list_every_row(scores: Table) -> bool:
    """A top-k model lists some labels for every row. A detector lists few for some, and none for others."""
    return not scores.is_long or np.diff(scores.values.indptr).min() >= _FEW_LISTED


def _are_picked_by_score(scores: Table, is_labelled: np.ndarray) -> bool:
    if scores.is_sparse:
        return False
    columns = ((np.where(is_labelled, 0, -1), column) for column in scores.values.T)
    return any(found.matters for found in find_selections(columns, len(scores.labels), None).values())


def _in_order(table: Table, rows: Places, ids: list[str]) -> Table:
    """These of its rows, with an empty one for each −1."""
    if np.array_equal(rows, np.arange(len(table))):
        return replace(table, ids=ids)
    columns = {name: np.array([*cells, ""], object)[rows].tolist() for name, cells in table.columns.items()}
    if not table.is_sparse:
        values = table.values[rows]
        if (is_empty := rows < 0).any():
            values[is_empty] = np.nan
        return replace(table, ids=ids, columns=columns, values=values)
    places, is_open = np.full(len(table) + 1, -1), table.open_rows
    places[rows] = np.arange(len(rows))
    return replace(
        table,
        ids=ids,
        values=matrix.with_rows(table.values, places[:-1], len(rows)),
        columns=columns,
        open_rows=None if is_open is None else np.append(is_open, is_open.all())[rows],
    )


def _merged_columns(tables: Sequence[Table]) -> dict[str, list[str]]:
    """Of tables with the same rows. Each cell comes from the first that has it."""
    merged: dict[str, list[str]] = {}
    for name, cells in (column for table in tables for column in table.columns.items()):
        known = merged.get(name)
        merged[name] = [cell or other for cell, other in zip(known, cells, strict=True)] if known else cells
    return merged


def _ids(table: Table, rows: Places) -> list[str]:
    ids = table.ids or []
    return [ids[row] for row in rows.tolist()]


def _some(table: Table, rows: Places) -> str:
    return f"{counted(len(rows), 'row')} of {table.source} ({listed(_ids(table, rows), 2)})"


def _no_true_labels(scores: Table, truth: Table, missing: list[str], spare: list[str]) -> InputError:
    if len(missing) == len(scores):
        advice = _advice_on_ids(scores, truth)
    else:
        advice = (
            "If only some rows were labelled, pass --overlap."
            + " A row that has no label needs a line too, with an empty label." * truth.only_present
        )
    return InputError(
        f"In {truth.source} there are no true labels for {counted(len(missing), 'id')} of {scores.source}: "
        f"{listed(missing, 3)}.{_nearest_id(missing[0], spare)} {advice}"
    )


def _nearest_id(key: str, spare: list[str]) -> str:
    def core(path: str) -> str:
        return split_suffix(folded(path).replace("\\", "/").rpartition("/")[2])[0].lstrip("0")

    wanted = core(key)
    namesake = next((other for other in spare if core(other) == wanted), None)
    return did_you_mean(key, spare[:5000]) if namesake is None else f" Did you mean {namesake!r}?"


def _advice_on_ids(scores: Table, truth: Table) -> str:
    for table, other in ((truth, scores), (scores, truth)):
        for name, cells in table.columns.items():
            if 2 * len(set(other.ids or []).intersection(cells)) > len(scores):
                return f"They are in {name!r} of {table.source}: pass {either('--id', [name])}."
    or_flag = ", or name the right column with --id" if scores.header or truth.header else ""
    return f"No id in {scores.id_column!r} fits one in {truth.id_column!r}. Write them alike{or_flag}."
