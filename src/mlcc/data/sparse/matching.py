"""A table of top-k scores meets a table of true labels. Each may lack rows and labels that the other has."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data import checks
from mlcc.data.clips import check_same_times, check_same_windows, with_shared_parts
from mlcc.data.groups import Groups
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.ids import match_ids
from mlcc.data.matching import (
    advice_on_ids,
    check_same_order,
    label_positions,
    rows_match_by_id,
    says_no_label,
)
from mlcc.data.names import counted, header_key
from mlcc.data.numbered import are_numbered
from mlcc.data.score_set import UNKNOWN
from mlcc.data.selection import announce_selections, find_selections
from mlcc.data.sparse import matrix
from mlcc.data.sparse.matrix import Places
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.data.table import Table, unnamed_labels
from mlcc.data.tables.long import by_id
from mlcc.errors import InputError, listed

ROWS = ("truth", "scores", "all")
_FEW_LISTED = 3  # labels in a row
_CHECKED_ALIKE = 0.9  # the share of unlisted pairs that are known, over that of the listed ones


def aligned_sparse(
    scores: Table, truth: Table, rows: str | None = None, hierarchy: Hierarchy | None = None
) -> tuple[Table, Table]:
    """The two with the same rows and labels. `rows` says whose rows count, where they differ."""
    scores, truth = _named_alike(scores, truth)
    scores, truth = _without_none_label(scores, truth), _without_none_label(truth, scores)
    if truth.ids is not None and not truth.id_parts:
        scores = per_file(scores)
    if hierarchy is not None:
        scores, truth = hierarchy.passed_up_pair(scores, truth)
    return _with_same_labels(*_with_same_rows(scores, truth, rows))


def sparse_scored_labels(
    scores: Table,
    truth: Table,
    *,
    logits: bool,
    groups: Groups | None = None,
    hierarchy: Hierarchy | None = None,
) -> SparseScoredLabels:
    """From an aligned pair."""
    given = truth.values
    place = matrix.find(matrix.keys_of(scores.values), matrix.keys_of(given))
    is_open = np.zeros(len(truth), bool) if truth.open_rows is None else truth.open_rows
    y = np.append(np.nan_to_num(given.data, nan=UNKNOWN), 0).astype(np.int8)[place]
    y[(place < 0) & np.repeat(is_open, np.diff(scores.values.indptr))] = UNKNOWN
    is_missed = np.asarray(given.data == 1)
    is_missed[place[place >= 0]] = False
    if (y == UNKNOWN).all():
        raise InputError(f"{truth.source} says of no pair that {scores.source} lists whether it is true.")
    scored = SparseScoredLabels(
        checks.on_their_scale(scores, logits).values,
        y,
        scores.labels,
        logits,
        missed=matrix.only(given, is_missed),
        named=scores.named,
        ids=scores.ids,
        groups=groups and groups.numbers(),
        grouped_by=groups and groups.column,
        source=scores.source,
        per_file=scores.per_file,
        hierarchy=hierarchy,
        added=scores.added,
    )
    return _with_doubts(scored, truth, is_open)


def with_shared_rows(tables: list[Table], rows: str | None = None) -> list[Table]:
    """Several models' scores, each with the rows of all. A model lists nothing where its table has no row."""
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


def _would_list_every_row(scores: Table) -> bool:
    """A top-k model lists some labels for every row. A detector lists few for some, and none for others."""
    return not scores.is_long or np.diff(scores.values.indptr).min() >= _FEW_LISTED


def _merged_columns(tables: Sequence[Table]) -> dict[str, list[str]]:
    """Of tables with the same rows. Each cell comes from the first that has it."""
    merged: dict[str, list[str]] = {}
    for name, cells in (column for table in tables for column in table.columns.items()):
        merged[name] = [cell or other for cell, other in zip(merged.get(name, cells), cells, strict=True)]
    return merged


def per_file(scores: Table) -> Table:
    """Detections in clips, as each recording's highest score for each label."""
    if not scores.id_parts:
        return scores
    if re.fullmatch("(start|begin)(time)?s?", header_key(scores.id_parts[0])):
        raise InputError(
            f"{scores.source} has times but no column that names the recording, and its scores are wanted "
            "for whole recordings. Add a column of file names."
        )
    files, rows = by_id(scores.keyed_by(scores.id_parts[:1]))
    note(f"{scores.source}: each {files.id_column!r} gets the highest score of its rows for each label.")
    values, _ = matrix.highest_of_repeats(matrix.with_rows(scores.values, rows, len(files)))
    return replace(files, values=values, per_file=True)


def _with_doubts(scored: SparseScoredLabels, truth: Table, is_open: NDArray[np.bool_]) -> SparseScoredLabels:
    """Where true labels are unknown, the known ones may be no fair sample."""
    given, entries = truth.values, scored.scores.nnz
    is_unknown, in_open = np.isnan(given.data), np.repeat(is_open, np.diff(given.indptr))
    if not (is_unknown.any() or is_open.any()):
        return scored
    known = (~is_open).sum() * scored.n_labels - (is_unknown & ~in_open).sum() + (~is_unknown & in_open).sum()
    known_listed, unlisted = (
        np.count_nonzero(scored.truth != UNKNOWN),
        len(scored) * scored.n_labels - entries,
    )
    checked = bool(known - known_listed >= _CHECKED_ALIKE * unlisted * known_listed / entries)
    if not checked:
        note(f"{truth.source} leaves many unlisted pairs unknown, so the model's misses cannot be counted.")
    units = scored.row if scored.groups is None else scored.groups[scored.row]
    found = find_selections([(scored.truth, scored.scores.data)], 1, units)
    announce_selections(found, ["the listed entries"], scored.source)
    return replace(scored, unlisted_checked=checked, selections=found)


def _named_alike(scores: Table, truth: Table) -> tuple[Table, Table]:
    """A matrix has no names: its columns are the other side's, or the numbers that the other side gives."""
    if scores.named and truth.named:
        return scores, truth
    bare, other = (truth, scores) if scores.named else (scores, truth)
    if other.named and set(other.labels) <= set(bare.labels):
        return scores, truth
    if other.in_no_order:
        raise InputError(
            f"{bare.source} has {counted(len(bare.labels), 'column')} without names, and {other.source} "
            f"names its labels, such as {listed(other.labels, 3)}. Give the columns' names with "
            "--names FILE, or for a matrix in Python with labels=."
        )
    if len(scores.labels) != len(truth.labels):
        raise InputError(
            f"There are {counted(len(scores.labels), 'label')} in {scores.source}, and {len(truth.labels):,} "
            f"in {truth.source}. Without names on both sides, labels are matched by position."
        )
    named = {"labels": other.labels, "named": other.named}
    return replace(scores, **named), replace(truth, **named)  # type: ignore[arg-type]


def _without_none_label(table: Table, other: Table) -> Table:
    """BirdNET's `nocall` only says that a row exists, unless both sides have it."""
    none = [name for name in table.labels if says_no_label(name) and name not in other.labels]
    if none:
        note(f"{table.source}: {listed(none)} is read as no label.")
    return (
        table.with_labels([at for at, name in enumerate(table.labels) if name not in none]) if none else table
    )


def _with_same_labels(scores: Table, truth: Table) -> tuple[Table, Table]:
    positions = label_positions(scores, truth.labels)
    shared = [position for position in positions if position is not None]
    if not shared:
        advice = (
            "One of the two numbers its labels: give their names with --names FILE."
            if are_numbered(scores.labels) != are_numbered(truth.labels)
            else "Write them alike, or choose another column with --label-column."
        )
        raise InputError(
            f"No label of {scores.source} ({listed(scores.labels, 2)}) is one of {truth.source} "
            f"({listed(truth.labels, 2)}). {advice}"
        )
    if not truth.in_no_order and len(shared) < len(scores.labels):
        # A table with a column for each label says nothing of other labels.
        others = [scores.labels[at] for at in sorted(set(range(len(scores.labels))) - set(shared))]
        note(f"{scores.source}: left out {listed(others)}, as {truth.source} has no column for that.")
        return _with_same_labels(scores.with_labels(sorted(shared)), truth)
    unlisted = [name for name, position in zip(truth.labels, positions, strict=True) if position is None]
    labels, later = [*scores.labels, *unlisted], iter(range(len(scores.labels), 2**62))
    columns = np.array([next(later) if position is None else position for position in positions])
    widened = matrix.from_starts(scores.values.indptr, scores.values.indices, scores.values.data, len(labels))
    return (
        replace(
            scores,
            labels=labels,
            values=widened,
            added=scores.added + len(unlisted),
            named=scores.named or truth.named,
        ),
        replace(truth, labels=labels, values=matrix.with_columns(truth.values, columns, len(labels))),
    )


def _with_same_rows(scores: Table, truth: Table, rows: str | None) -> tuple[Table, Table]:
    if scores.ids is None or truth.ids is None:
        return _by_position(scores, truth)
    if len(scores) == len(truth) and not rows_match_by_id(scores, truth):
        return _by_position(scores, truth)
    check_same_times(scores, truth)
    if 0 < len(scores.id_parts) != len(truth.id_parts):
        scores, truth = with_shared_parts(scores, truth)
    assert scores.ids is not None and truth.ids is not None
    if scores.ids == truth.ids:
        return scores, replace(truth, columns=scores.columns | truth.columns)
    matches = match_ids(scores.ids, truth.ids, scores.source, truth.source)
    in_truth = np.array([-1 if match is None else match for match in matches])
    truth_only = np.setdiff1d(np.arange(len(truth)), in_truth)
    check_same_windows(scores, truth, [truth.ids[row] for row in truth_only.tolist()])
    _announce_lone_rows(scores, truth, np.flatnonzero(in_truth < 0), truth_only, rows)
    kept = np.flatnonzero(in_truth >= 0) if rows in (None, "truth") else np.arange(len(scores))
    added = truth_only[:0] if rows == "scores" else truth_only
    ids = [*(scores.ids[row] for row in kept.tolist()), *(truth.ids[row] for row in added.tolist())]
    scores = _in_order(scores, np.append(kept, np.full(len(added), -1)), ids)
    truth = _in_order(truth, np.append(in_truth[kept], added), ids)
    return scores, replace(truth, columns=_merged_columns([truth, scores]))


def _by_position(scores: Table, truth: Table) -> tuple[Table, Table]:
    for table, other in ((scores, truth), (truth, scores)):
        # A row per pair has no line for an empty row, and its rows may come in any order.
        if table.is_long and other.ids is None:
            numbers = unnamed_labels(len(other))
            if not set(table.ids or []) <= set(numbers):
                raise InputError(
                    f"{table.source} names its rows, and {other.source} does not. Give both the same ids, or "
                    "use the rows' numbers, from 0, as the ids."
                )
            note(f"The ids of {table.source} are read as the numbers of the rows of {other.source}, from 0.")
            places = np.full(len(other), -1)
            places[np.array(table.ids, np.intp)] = np.arange(len(table))
            ordered = _in_order(table, places, numbers)
            scores, truth = (ordered, truth) if table is scores else (scores, ordered)
    if len(scores) != len(truth):
        raise InputError(
            f"There are {counted(len(scores), 'row')} in {scores.source}, and {len(truth):,} in "
            f"{truth.source}. Without ids on both sides, rows are matched by position."
        )
    check_same_order(scores, truth)
    ids = scores.ids or truth.ids
    return replace(scores, ids=ids), replace(truth, ids=ids, columns=scores.columns | truth.columns)


def _in_order(table: Table, rows: Places, ids: list[str]) -> Table:
    """These of its rows, with an empty one for each −1."""
    places = np.full(len(table) + 1, -1)
    places[rows] = np.arange(len(rows))
    is_open = table.open_rows
    return replace(
        table,
        ids=ids,
        values=matrix.with_rows(table.values, places[:-1], len(rows)),
        columns={
            name: np.array([*cells, ""], object)[rows].tolist() for name, cells in table.columns.items()
        },
        open_rows=None if is_open is None else np.append(is_open, is_open.all())[rows],
    )


def _announce_lone_rows(
    scores: Table, truth: Table, scores_only: Places, truth_only: Places, rows: str | None
) -> None:
    def some(table: Table, which: Places) -> str:
        ids = [(table.ids or [])[row] for row in which.tolist()]
        return f"{counted(len(ids), 'row')} of {table.source} ({listed(ids, 2)})"

    if len(scores_only) == len(scores):
        raise InputError(
            f"None of {some(scores, scores_only)} is among {some(truth, truth_only)}. "
            + advice_on_ids(scores, truth, len(scores))
        )
    if len(scores_only) and rows is None:
        raise InputError(
            f"{truth.source} lacks {some(scores, scores_only)}. If no label is true there, pass --rows all. "
            "If they were not checked, pass --rows truth to leave them out. In Python, give both the same "
            "rows."
        )
    if len(scores_only):
        note(
            f"{'Left out' if rows == 'truth' else 'Read as having no true label'}: "
            f"{some(scores, scores_only)}."
        )
    if len(truth_only) and rows == "scores":
        note(f"Left out: {some(truth, truth_only)}.")
    elif len(truth_only):
        has_labels = np.diff(matrix.only(truth.values, truth.values.data == 1).indptr) > 0
        are_most = 2 * has_labels[truth_only].sum() > has_labels.sum()
        if rows is None and (are_most or _would_list_every_row(scores)):
            raise InputError(
                f"{scores.source} lacks {some(truth, truth_only)}. If the model never saw them, pass --rows "
                "scores to leave them out. If it found nothing there, pass --rows truth, and their true "
                "labels count as misses. In Python, give both the same rows."
            )
        note(f"{scores.source} lists nothing for {some(truth, truth_only)}, so their true labels are misses.")
