"""Every guess about a table's columns is made here.

A reading is accepted where flags state it, where the header is that of a known layout, or where it accounts
for every column that could change the answer. Otherwise the error names the flags for each way on.
"""

from dataclasses import replace

from mlcc.console import note
from mlcc.data.options import ReadOptions
from mlcc.data.tables import nested
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.data.tables.infer import lists, long, vectors, wide
from mlcc.data.tables.infer.columns import headers
from mlcc.data.tables.infer.known import with_known_layout
from mlcc.data.tables.infer.roles import Roles
from mlcc.data.tables.infer.unused import check_no_answers_beside, check_unused
from mlcc.data.tables.schema import BRACKETS, Schema
from mlcc.errors import InputError, listed
from mlcc.flags import typed

_BLANKS = {"absent": 0.0, "unknown": float("nan")}


def infer(sheet: Sheet, options: ReadOptions, *, truth: bool, logits: bool = False) -> Schema:
    """Propose how to read `sheet` as true labels or as scores.

    The sheet gains a column for each dotted path, and for each part of an id that it has only in pieces.
    """
    known = with_known_layout(sheet, options, truth=truth)
    options = known.options
    values = options.truth_column if truth else options.score_column
    if truth and not values:
        check_no_answers_beside(sheet, options)
    for path in (*options.label_column, *values, *options.ignore):
        nested.add_path_column(sheet, path)
    _add_single_paths(sheet, options)
    roles = Roles(sheet, options, truth=truth, logits=logits, times=known.times)
    schema = _schema(roles)
    used = {*schema.id_columns, *schema.name_columns, *schema.value_columns}
    used |= {  # the columns that dotted paths lead into
        name
        for name, keys in zip(sheet.header, sheet.paths, strict=True)
        if any(path.startswith(f"{keys[0]}.") for path in (*options.label_column, *values))
    }
    unused = [column for column in [*roles.others, *roles.values] if column.name not in used]
    check_unused(roles, schema, unused)
    left_out = headers(column for column in unused if not column.is_index)
    if schema.layout == "wide" and (
        unsure := headers(each for each in unused if each.is_bookkeeping and each.is_binary)
    ):
        note(
            f"{sheet.source}: left out {listed(unsure)}, not being {roles.contents}. To choose the columns "
            f"yourself, pass {roles.value_flag} for each."
        )
        left_out = tuple(name for name in left_out if name not in unsure)
    if known.layout is not None:
        schema = replace(schema, known_as=known.layout.name, no_label=known.layout.no_label)
    return replace(
        schema,
        blank=_BLANKS[options.blank] if options.blank and truth else schema.blank,
        blank_was_stated=options.blank is not None,
        unknown=options.unknown,
        sparse=options.sparse,
        left_out=left_out,
        other_columns={name: name for name in headers([*unused, *roles.ignored.values()])}
        | {name: column.name for name, column in roles.kept.items()},
    )


def _schema(roles: Roles) -> Schema:
    def paths() -> str:
        if roles.chosen_values or roles.chosen_names:
            return ""
        return nested.offered_paths(nested.first_leaves(roles.sheet), truth=roles.truth)

    try:
        schema = (
            vectors.with_names(roles)
            or long.with_values(roles)
            or long.by_position(roles)
            or lists.of_labels(roles)
            or vectors.without_names(roles)
            or wide.column_per_label(roles)
        )
    except InputError as error:
        raise InputError(f"{error}{paths()}") from None
    # One score a row, beside nested ones, is likely to be only the top one.
    if not roles.truth and schema.layout in ("long", "wide") and len(schema.value_columns) == 1 and paths():
        raise InputError(
            f"{roles.sheet.source} has nested scores, and one more in each row.{paths()}\n"
            f"For the latter, pass {typed('--score-column', *schema.value_columns)}."
        )
    dotted = {".".join(path) for path in roles.sheet.paths if len(path) > 2}
    if not dotted.isdisjoint(schema.value_columns if schema.layout == "wide" else ()) and paths():
        raise InputError(f"{roles.sheet.source} has the names of its labels inside its paths.{paths()}")
    return schema


def _add_single_paths(sheet: Sheet, options: ReadOptions) -> None:
    for path in filter(None, (*options.id, *options.keep, options.text)):
        nested.add_path_column(sheet, path, single=True)


def infer_rows(sheet: Sheet, options: ReadOptions) -> Schema:
    """For a table that only has to name its rows, and give any texts."""
    _add_single_paths(sheet, options)
    roles = Roles(sheet, options, truth=True, logits=False)
    others = headers(column for column in roles.others if column.is_bookkeeping)
    kept = {name: name for name in others} | {name: column.name for name, column in roles.kept.items()}
    return roles.schema("wide", by_time=False, other_columns=kept)


def infer_vectors(sheet: Sheet, options: ReadOptions) -> Schema:
    """For embeddings: a list in the column that `score_column` names, or else a column for each dimension."""
    roles = Roles(sheet, options, truth=False, logits=True)
    if not (values := headers(roles.values)):
        raise InputError(
            f"{sheet.source} holds no vectors: neither a column of lists, nor columns of numbers."
        )
    if roles.chosen_values:
        return roles.schema("vectors", by_time=False, value_columns=values, separator=BRACKETS)
    if left_out := [column for column in roles.others if not column.is_index]:
        note(f"{sheet.source}: left out {listed(headers(left_out))}, not being dimensions.")
    return roles.schema("wide", by_time=False, value_columns=values, labels=values)
