"""Make a `Table` from a data frame with a column for each label, and find the ids that join two frames."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlcc.data.frames import column_name_of, index_of, texts_of
from mlcc.data.matching import ids_are_row_numbers, match, rows_match_by_id
from mlcc.data.names import ends_in_id, header_key, heads_groups, heads_ids, may_head_groups
from mlcc.data.table import ROW_NUMBERS, Table

if TYPE_CHECKING:
    from narwhals import DataFrame, Series


@dataclass(frozen=True, eq=False)
class FrameTable(Table):
    """A table that remembers its data frame's other columns and its index.

    Both stay in the frame's own row order, so they are valid only until the rows are matched.
    """

    # The columns that are not labels. They may be many, so they become text only where they are needed.
    other_columns: "dict[str, Series[Any]]" = field(default_factory=dict)
    row_numbers: list[str] | None = None  # a pandas index of plain numbers

    def by_row_numbers(self) -> Table:
        return replace(self, ids=self.row_numbers, id_column=ROW_NUMBERS)


def label_columns(columns: "dict[str, Series[Any]]", not_labels: Collection[Any]) -> list[str]:
    """Return the columns of labels: all but those of ids, groups and slices.

    `not_labels` are the arguments that give groups and slices. A series among them may be made from a label,
    and then that column stays a label.
    """
    named = {each for each in not_labels if isinstance(each, str)}
    taken = set(map(column_name_of, not_labels))
    return [
        name
        for name, cells in columns.items()
        if name not in named
        and (not (heads_ids(name) or heads_groups(name) or name in taken) or _may_be_label(name, cells))
    ]


def with_frame_ids(
    table: Table, frame: "DataFrame[Any]", other_columns: "dict[str, Series[Any]]"
) -> FrameTable:
    """Give the table its frame's ids.

    The first choice is an index that has a name or holds text, the second an id column, and the last any
    other unique index.
    """
    table = FrameTable(**vars(replace(table, id_column=ROW_NUMBERS)), other_columns=other_columns)
    index = index_of(frame)
    if index is not None and index.is_unique:
        keys = [str(key) for key in index]
        if index.name is not None or index.dtype.kind not in "iu":
            return replace(table, ids=keys, id_column=str(index.name or "index"))
        table = replace(table, ids=keys, row_numbers=keys)
    elif index is not None and index.name is not None:  # it may name each row's patient
        table = replace(table, columns={str(index.name): [str(key) for key in index]})
    for name in sorted(filter(_may_head_ids, other_columns), key=heads_ids, reverse=True):
        ids = texts_of(other_columns[name])
        if _are_distinct(ids) and not _may_be_label(name, other_columns[name]):
            return replace(table, ids=ids, id_column=name)
    return table


def with_common_ids(scores: Table, truth: Table) -> tuple[Table, Table]:
    """Give both tables ids that they have in common, and the shared columns that matching checks."""
    if not (isinstance(scores, FrameTable) or isinstance(truth, FrameTable)):
        return scores, truth
    truth_names = _other_names(truth).keys() - {ROW_NUMBERS}
    shared = [
        name for name in _other_names(scores) if name in truth_names and not _is_unused_label(truth, name)
    ]
    scores, truth = (
        replace(table, columns=table.columns | {name: other_column(table, name) for name in shared})
        for table in (scores, truth)
    )
    if scores.id_column == truth.id_column != ROW_NUMBERS and scores.ids and truth.ids:
        return scores, truth
    # A column such as the time of writing may share its name and nothing else.
    parts = [name for name in shared if set(scores.columns[name]) <= set(truth.columns[name])]
    if parts:
        keyed = scores.keyed_by(parts), truth.keyed_by(parts)
        if all(_are_distinct(table.ids or []) for table in keyed):
            same_order = keyed[0].ids == keyed[1].ids and scores.ids == truth.ids
            return (scores, truth) if same_order else keyed
    return _with_ids_through_index(scores, truth), _with_ids_through_index(truth, scores)


def with_baseline_ids(model: Table, baseline: Table, aligned: Table) -> Table:
    """Rename a further model's ids to those that the baseline got in `aligned`, when it was matched."""
    baseline, model = with_common_ids(baseline, model)
    if not rows_match_by_id(baseline, model) or ids_are_row_numbers(baseline):
        if baseline.columns.keys() & model.columns.keys():
            match(baseline, model)  # which refuses rows that a shared column shows to be in another order
        return model
    if len(baseline) != len(aligned):  # only the rows that have true labels were kept
        return model
    id_of = dict(zip(baseline.ids or [], aligned.ids or [], strict=True))
    return replace(model, ids=[id_of.get(key, key) for key in model.ids or []], id_column=aligned.id_column)


def with_group_columns(table: Table) -> Table:
    """Copy the frame's columns that could give groups into `columns`, where they move with the rows."""
    if not isinstance(table, FrameTable):
        return table
    found = {
        name: texts_of(cells)
        for name, cells in table.other_columns.items()
        if name not in (table.id_column, *table.columns)
        and may_head_groups(name)
        and not _may_be_label(name, cells)
    }
    return replace(table, columns=table.columns | found)


def without_frame(table: Table) -> Table:
    """An ordinary table, whose other columns follow its rows when those are moved."""
    if not isinstance(table, FrameTable):
        return table
    ordinary = Table(**{each.name: getattr(table, each.name) for each in fields(Table)})
    return replace(ordinary, columns={name: texts_of(cells) for name, cells in table.other_columns.items()})


def other_column(table: Table, name: str) -> list[str]:
    """The cells of a column that is not a label."""
    if isinstance(table, FrameTable) and name in table.other_columns:
        return texts_of(table.other_columns[name])
    return table.ids if name == table.id_column and table.ids is not None else table.column(name)


def has_other_column(table: Table, name: str) -> bool:
    return name in _other_names(table)


def _other_names(table: Table) -> dict[str, None]:
    of_frame = table.other_columns if isinstance(table, FrameTable) else ()
    return dict.fromkeys([*([table.id_column] if table.ids else []), *table.columns, *of_frame])


def _is_unused_label(truth: Table, name: str) -> bool:
    """A label that `labels=` leaves out is in both frames, and says nothing of their rows."""
    cells = truth.other_columns.get(name) if isinstance(truth, FrameTable) else None
    return cells is not None and name != truth.id_column and _holds_true_labels(cells)


def _with_ids_through_index(table: Table, other: Table) -> Table:
    """Where only the other pandas frame has an id column, look up this one's ids through the two indexes."""
    if not (isinstance(table, FrameTable) and isinstance(other, FrameTable)):
        return table
    if table.id_column != ROW_NUMBERS or other.id_column == ROW_NUMBERS:
        return table
    if table.row_numbers is None or other.row_numbers is None or other.ids is None:
        return table
    id_of = dict(zip(other.row_numbers, other.ids, strict=True))
    if not (id_of.keys() >= set(table.row_numbers) or id_of.keys() <= set(table.row_numbers)):
        return table  # its numbers may be the ids themselves
    if not rows_match_by_id(table, other.by_row_numbers()) and len(table) == len(other):
        return table
    ids = [id_of.get(number, f"row {number}") for number in table.row_numbers]
    return replace(table, ids=ids, id_column=other.id_column)


def _may_head_ids(name: str) -> bool:
    return heads_ids(name) or ends_in_id(name)


def _may_be_label(name: str, cells: "Series[Any]") -> bool:
    """A label may well be called "photo" or "name"."""
    if header_key(name) == "id":
        return _holds_fractions(cells)
    return _holds_true_labels(cells) or _holds_fractions(cells)


def _holds_fractions(cells: "Series[Any]") -> bool:
    return cells.dtype.is_float() and bool((cells.drop_nulls().to_numpy() % 1).any())


def _holds_true_labels(cells: "Series[Any]") -> bool:
    import narwhals.stable.v2 as nw

    holds_numbers = cells.dtype.is_numeric() or cells.dtype == nw.Boolean
    return holds_numbers and bool(np.isin(cells.drop_nulls().to_numpy(), (-1, 0, 1)).all())


def _are_distinct(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells)
