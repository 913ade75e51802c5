"""Whether a sheet gives true labels by name: a list in each row, or a row for each label that an id has."""

import re
from collections import Counter
from typing import Any

import pyarrow.compute as pc

from mlcc.data import names
from mlcc.data.tables.blanks import blank_is_unclear
from mlcc.data.tables.cells import are_blank
from mlcc.data.tables.formats.sheet import as_text
from mlcc.data.tables.infer.columns import Column, headers, varies_within
from mlcc.data.tables.infer.label_names import NOT_LABELS, lists_any
from mlcc.data.tables.infer.roles import Roles
from mlcc.data.tables.infer.separators import find_separator
from mlcc.data.tables.lists import split
from mlcc.data.tables.schema import BRACKETS, Schema
from mlcc.errors import InputError, either, listed

_VALUE = re.compile(r"-?[0-9]+(\.[0-9]*)?(e[-+][0-9]+)?|true|false|nan|none|null|\?", re.IGNORECASE)
_BIT = re.compile(r"-?[01](\.[0-9]*)?|.*e-[0-9]+|[a-z?]+", re.IGNORECASE)


def of_labels(roles: Roles) -> Schema | None:
    if not roles.truth or not (columns := roles.chosen_names or _list_columns(roles)):
        return None
    first, options = columns[0], roles.options
    place = f"{roles.sheet.source}, column {listed(headers(columns))}"
    cells = list(dict.fromkeys(cell for column in columns for cell in column.all_texts))
    in_slots = len(columns) > 1
    varies = not in_slots and varies_within([*roles.ids, *(roles.times if options.by_time else ())], first)
    separator = options.list_separator
    if separator is None:
        rows, one_each = len(first.texts), varies or in_slots
        separator = find_separator(cells, roles.expected, place, rows=rows, row_per_label=one_each)
    lists = [split(cell, separator, place) for cell in cells]
    fields: dict[str, Any] = {"separator": separator, "names": roles.sheet.class_names.get(first.name, ())}
    if not in_slots and all(first.texts) and _are_vectors(lists, bool(fields["names"] or roles.chosen_names)):
        return roles.schema("vectors", by_time=varies, value_columns=(first.name,), **fields)
    if not roles.chosen_names:
        found = {name for each in lists for name in each}
        _check_names(roles, found, first, place)
        _check_header(roles, found, first, separator, place)
    fields |= {"name_columns": headers(columns), "blank": _meaning_of_blank(roles, first, separator, place)}
    fields["null_is_unknown"] = not (in_slots or options.blank) and _has_null_and_empty_text(first)
    has_unknown = not {options.unknown, "?"}.isdisjoint(first.texts)
    if varies and all(len(each) <= 1 for each in lists) and not has_unknown:
        return roles.schema("long", by_time=False, **fields)
    return roles.schema("lists", by_time=varies, **fields)


def _meaning_of_blank(roles: Roles, column: Column, separator: str, place: str) -> float:
    """An empty cell lists no label. But where that is written `[]`, null is a row that nobody labelled."""
    if separator != BRACKETS:
        return 0.0
    has_empty_lists = not all(split(cell, BRACKETS, place) for cell in column.all_texts)
    is_unclear = roles.sheet.is_typed_by_hand and not (has_empty_lists or roles.options.blank)
    if is_unclear and are_blank(roles.sheet.whole()[column.position], roles.options.unknown).any():
        raise blank_is_unclear(f"{place} has lists in brackets and empty cells, and no empty list.")
    return float("nan")


def _has_null_and_empty_text(column: Column) -> bool:
    """Whether a column has both nulls and empty texts, in which case a null must mean unknown."""
    if column.sheet.is_typed_by_hand:
        return False
    cells = as_text(column.sheet.whole()[column.position])
    return bool(cells.null_count and pc.equal(cells, "").true_count)


def _list_columns(roles: Roles) -> list[Column]:
    """Return the columns that list the labels, or an empty list where each label has a column of its own."""
    value_columns = roles.evident_values
    if roles.chosen_values or any(names.folded(each.name) in roles.expected for each in value_columns):
        return []
    found = roles.label_names
    is_called_labels = any(column.key.endswith(("labels", "tags")) for column in found)
    names_scored_labels = any(lists_any(column, roles.expected) for column in found)
    has_binary_column = any(each.is_binary for each in value_columns)
    if not value_columns or names_scored_labels or (is_called_labels and not has_binary_column):
        in_slots = len({column.key.rstrip("0123456789") for column in found}) <= 1
        in_slots &= not (roles.headless and len(found) > 1 and any(column.is_prose for column in found))
        return found if in_slots else [roles.single(found, "--label-column")]
    for column in found:
        cells = names.folded(" ".join(set(column.texts)))
        sample = value_columns[:50]
        repeats_the_columns = 2 * sum(names.folded(each.name) in cells for each in sample) >= len(sample)
        could_be_labels = names.heads_label_names(column.name) or "|" in cells
        if could_be_labels and (is_called_labels or len(value_columns) == 1) and not repeats_the_columns:
            raise InputError(
                f"{roles.sheet.source}: the labels could be those listed in {column.name!r}, or the columns "
                f"{listed(headers(value_columns))}. Pass {either('--label-column', [column.name])} for the "
                f"first, or {either('--ignore', [column.name])} for the second."
            )
    return []


def _are_vectors(lists: list[list[str]], said_to_be_names: bool) -> bool:
    """Whether these are values, as in [0, 1, 0], and not the numbers of the labels present."""
    entries = {entry for each in lists for entry in each}
    if len(set(map(len, lists))) != 1 or len(lists[0]) < 2 or not all(map(_VALUE.fullmatch, entries)):
        return False
    recur = 2 * sum(len(set(each)) < len(each) for each in lists) >= len(lists)
    return recur or (not said_to_be_names and all(map(_BIT.fullmatch, entries)))


def _check_names(roles: Roles, found: set[str], column: Column, place: str) -> None:
    if not lists_any(column, roles.expected):
        for kind, test in (("files", names.are_files), ("sentences", names.are_sentences)):
            if test(found):
                raise InputError(
                    f"{place} holds {kind}, such as {min(found)[:60]!r}. If they are labels, pass "
                    f"{either('--label-column', [column.name])}."
                )


def _check_header(roles: Roles, found: set[str], column: Column, separator: str, place: str) -> None:
    """Where every cell is text, a first row of data looks like a header, and would be lost as one."""
    if roles.headless or roles.options.header or not roles.sheet.is_typed_by_hand:
        return
    if names.heads_label_names(column.name):
        return
    if not found.isdisjoint(re.split(r"\s*[|;,]\s*", column.name) + column.name.split(separator or "|")):
        doubt = "the header is one of the labels below it"
    elif roles.expected or any(map(_is_plainly_a_header, roles.columns)) or _rarely_has_unique_cells(column):
        return
    else:
        doubt = "the header could as well be a row of data"
    raise InputError(
        f"{place}: {doubt}. Pass --no-header if the first row is data, or --header if it is not."
    )


def _is_plainly_a_header(column: Column) -> bool:
    """Whether it is a usual word for a header, or lacks what nearly all the cells below it have."""
    name, cells = column.name, list(filter(None, column.texts))
    if names.heads_ids(name) or column.is_index or column.is_metadata or NOT_LABELS.fullmatch(column.key):
        return True
    return any(
        not re.search(trait, name) and sum(bool(re.search(trait, cell)) for cell in cells) > 0.9 * len(cells)
        for trait in ("[0-9]", r"\.\w", " ")
    )


def _rarely_has_unique_cells(column: Column) -> bool:
    """Whether cells that occur only once are so rare that a unique first row must be a header."""
    counts = Counter(column.texts)
    return sum(count == 1 for count in counts.values()) + 1 <= 0.05 * len(column.texts)
