"""Whether a sheet has all of a row's values in one cell."""

import re

from mlcc.data import names
from mlcc.data.tables import lists
from mlcc.data.tables.infer.columns import Column, headers
from mlcc.data.tables.infer.roles import Roles
from mlcc.data.tables.schema import BRACKETS, Schema
from mlcc.errors import InputError

_VECTOR = re.compile(r"\[\s*(-?[0-9]|np\.)")
_FRACTION = re.compile(r"\.0*[1-9]|e-")
_SAMPLE_ROWS = 50


def with_names(roles: Roles) -> Schema | None:
    """As Hugging Face pipelines give them: `[{label, score}]`, or each row's own `labels` beside `scores`."""
    if not roles.chosen_values and not all(
        each.is_binary and not roles.truth for each in roles.evident_values
    ):
        return None
    if (
        len(roles.chosen_names) == 1
        and len(roles.chosen_values) == 1
        and roles.whose_first_cell(lists.is_bracketed)
    ):
        columns = {"name_columns": headers(roles.chosen_names), "value_columns": headers(roles.chosen_values)}
        if any(map(lists.is_bracketed, roles.chosen_names[0].texts)):
            return roles.schema("named values", by_time=not roles.truth, separator=BRACKETS, **columns)
    cells = roles.whose_first_cell(lists.holds_named_values)
    if cells and not (roles.truth and set(roles.label_names) - set(cells)):
        # A cell of another form fails here, where the error can offer the paths into it.
        lists.named_values(cells[0].texts[0], f"{roles.sheet.source}, column {cells[0].name!r}")
        # A data frame made of a pipeline's lists has a column for each place in them.
        if not all(column.name.isdigit() for column in cells):
            cells = [roles.single(cells, roles.value_flag)]
        return roles.schema("named values", by_time=not roles.truth, name_columns=headers(cells))
    vectors = _score_vectors(roles)
    paired = [column for column in roles.others if any(_names_each(column, vector) for vector in vectors)]
    if paired and roles.truth and set(paired) >= set(roles.label_names):
        raise InputError(f"{roles.sheet.source} holds a model's labels with their scores, not true labels.")
    if not paired or roles.truth:
        return None
    value_column = roles.single(vectors, roles.value_flag)
    chosen = [column for column in paired if column in roles.chosen_names]
    name_column = roles.single(chosen or paired, "--label-column")
    return roles.schema(
        "named values",
        by_time=True,
        value_columns=(value_column.name,),
        name_columns=(name_column.name,),
        separator=BRACKETS,
    )


def without_names(roles: Roles) -> Schema | None:
    if roles.chosen_values:
        vectors = roles.whose_first_cell(_VECTOR.match)
    else:
        vectors = [] if roles.evident_values or roles.truth else _score_vectors(roles)
    if not vectors:
        return None
    column = roles.single(vectors, roles.value_flag)
    return roles.schema("vectors", by_time=not roles.truth, value_columns=(column.name,), separator=BRACKETS)


def _score_vectors(roles: Roles) -> list[Column]:
    vectors = roles.whose_first_cell(_VECTOR.match)
    fractional = [column for column in vectors if _FRACTION.search("".join(column.texts[:_SAMPLE_ROWS]))]
    return fractional or [each for each in vectors if not (roles.truth or names.heads_label_names(each.name))]


def _names_each(column: Column, vector: Column) -> bool:
    """Whether each of its cells has one label for each number in `vector`."""
    cells = list(zip(column.texts, vector.texts, strict=True))[:_SAMPLE_ROWS]
    if not all(lists.is_bracketed(cell) and not lists.holds_named_values(cell) for cell, _ in cells):
        return False
    rows = [[lists.split(cell, BRACKETS, column.sheet.source) for cell in row] for row in cells]
    are_values = all(re.fullmatch(r"[01]|-?[0-9]+[.e][-+0-9e]*", name) for found, _ in rows for name in found)
    return column is not vector and not are_values and all(len(set(a)) == len(a) == len(b) for a, b in rows)
