"""Dotted paths into nested JSON and structs, such as `predictions.tagName`, and which paths a file offers."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from mlcc.data.names import SCORE, parse_header
from mlcc.data.tables.formats.sheet import Cells, Sheet, cell_text
from mlcc.errors import InputError, listed, quoted
from mlcc.flags import together, typed

_SAMPLE_ROWS = 20
_MAX_OFFERS = 4
_FRACTION_OR_BOOLEAN = re.compile(r"-?[0-9]+\.[0-9]+(e-[0-9]+)?|[Tt]rue|[Ff]alse")


class Leaf(NamedTuple):
    """A plain value, or a list of plain values. Its path has keys alone, and no positions in lists."""

    keys: tuple[str, ...]
    value: Any
    in_list: tuple[str, ...] | None  # the keys of the list in one of whose items it lies

    @property
    def repeats(self) -> bool:
        """Whether a row may have many such leaves."""
        return self.in_list is not None

    @property
    def path(self) -> str:
        return ".".join(self.keys)


def leaves_of(
    value: Any, keys: tuple[str, ...] = (), in_list: tuple[str, ...] | None = None
) -> Iterator[Leaf]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves_of(inner, (*keys, str(key)), in_list)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for item in value:
            yield from leaves_of(item, keys, keys)
    else:
        yield Leaf(keys, value, in_list)


def first_leaves(sheet: Sheet) -> list[list[Leaf]]:
    """For each of the first rows, the leaves of the columns that are nested or lie in an inner object."""
    head = dict(zip(sheet.header, sheet.head[:_SAMPLE_ROWS].columns, strict=True))
    nested = {
        name: path
        for name, path in zip(sheet.header, sheet.paths, strict=True)
        if len(path) > 1 or _holds_json(sheet, head[name])
    }
    return list(_row_leaves(sheet, head, nested))


def _holds_json(sheet: Sheet, cells: pa.Array) -> bool:
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return False
    return any(text.startswith(("[", "{")) for text in sheet.texts(cells))


def _row_leaves(sheet: Sheet, cells: Cells, paths: dict[str, tuple[str, ...]]) -> Iterator[list[Leaf]]:
    for row in zip(*(sheet.texts(cells[name]) for name in paths), strict=True):
        yield [
            leaf
            for keys, text in zip(paths.values(), row, strict=True)
            for leaf in leaves_of(_parsed(text), keys)
        ]


def _parsed(text: str) -> Any:
    if text.startswith(("[", "{")) or _FRACTION_OR_BOOLEAN.fullmatch(text):
        with suppress(ValueError, RecursionError):
            return json.loads(text.lower() if text in ("True", "False") else text)
    return text or None


def add_path_column(sheet: Sheet, path: str, *, single: bool = False) -> None:
    """Give the sheet a column called `path`, if that leads to values which no column holds as they are.

    A `*` stands for a label's name, and so does the next key where `path` leads to an object.
    `single` asks for one value a row, as for an id, also where that lies in a list.
    """
    below = _columns_on(sheet, path)
    head = dict(zip(sheet.header, sheet.head[:_SAMPLE_ROWS].columns, strict=True)) if below else {}
    seen = [leaf for row in _row_leaves(sheet, head, below) for leaf in row]
    pattern = _pattern(path)
    if not any(pattern.fullmatch(leaf.path) for leaf in seen) and path not in sheet.header:
        pattern = _pattern(f"{path}.*")
    found = [leaf for leaf in seen if pattern.fullmatch(leaf.path)]
    is_a_column = path in map(".".join, below.values()) and not any(leaf.repeats for leaf in found)
    if not found or is_a_column:
        return
    place = f"{sheet.source}, {path!r}"
    # Where each item holds a list, the items are people, and with no item nobody has labelled the row.
    if_no_items: list[Any] | None = None if any(_is_a_list_in_a_list(leaf) for leaf in found) else []

    is_key_of_items = not pattern.groups and if_no_items is not None

    def cell(row: list[Leaf]) -> str | None:
        if is_key_of_items:
            _check_every_item_has(path, row, place)
        value = if_no_items if _has_no_items(row, path) else _selected(row, pattern, single, place)
        return None if value is None else cell_text(value)

    def compute(cells: Cells) -> pa.Array:
        return pa.array(map(cell, _row_leaves(sheet, cells, below)), pa.string())

    sheet.add_column(path, compute)


def _columns_on(sheet: Sheet, path: str) -> dict[str, tuple[str, ...]]:
    """The columns that `path` may lead to or into, with their own paths."""
    return {
        name: keys
        for name, keys in zip(sheet.header, sheet.paths, strict=True)
        if path == keys[0] or path.startswith(f"{keys[0]}.")
    }


def _pattern(path: str) -> re.Pattern[str]:
    return re.compile(re.escape(path).replace(r"\*", "(.+)", 1), re.DOTALL)


def _is_a_list_in_a_list(leaf: Leaf) -> bool:
    return leaf.repeats and isinstance(leaf.value, list)


def _has_no_items(row: list[Leaf], path: str) -> bool:
    """Whether the path meets an empty list, other than one that an item holds as its labels."""
    return any(
        leaf.value == [] and (path.startswith(f"{leaf.path}.") or (leaf.path == path and not leaf.repeats))
        for leaf in row
    )


def _selected(row: list[Leaf], pattern: re.Pattern[str], single: bool, place: str) -> Any:
    found = [(match, leaf) for leaf in row if (match := pattern.fullmatch(leaf.path))]
    if not found:
        return None
    if pattern.groups:
        return [[match[1], leaf.value] for match, leaf in found]
    values = [leaf.value for _, leaf in found]
    if lists := [value for value in values if isinstance(value, list)]:
        if other := [each for each in lists if set(each) != set(lists[0])]:
            raise InputError(
                f"{place}: a row has several lists that differ, as where several people labelled it: "
                f"{listed([cell_text(lists[0]), cell_text(other[0])])}. Settle on one list for each row."
            )
        return lists[0]
    if all(value is None for value in values):
        return None
    return values if found[0][1].repeats and not (single and len(values) == 1) else values[0]


def _check_every_item_has(path: str, row: list[Leaf], place: str) -> None:
    """An item that lacks the key would be dropped, and the names and scores after it would shift."""
    parent, _, key = path.rpartition(".")
    counts = Counter(leaf.keys[-1] for leaf in row if leaf.repeats and ".".join(leaf.keys[:-1]) == parent)
    if counts[key] < max(counts.values(), default=0):
        raise InputError(f"{place}: some items of a list lack {key!r}. Give each item that key.")


def values_beside(sheet: Sheet, path: str) -> dict[str, list[Any]]:
    """By their paths, the other values of the items in which `path` lies, over the sheet's first batch."""
    head = dict(zip(sheet.header, sheet.head.columns, strict=True))
    found = defaultdict(list)
    for row in _row_leaves(sheet, head, _columns_on(sheet, path)):
        if any(leaf.path == path and isinstance(leaf.value, list) for leaf in row):
            continue  # the other values are then about a whole list, such as who made it
        for leaf in row:
            is_beside = leaf.repeats and leaf.path.rpartition(".")[0] == path.rpartition(".")[0]
            if is_beside and leaf.path != path and not isinstance(leaf.value, list):
                found[leaf.path].append(leaf.value)
    return found


def offered_paths(rows: Iterable[list[Leaf]], *, truth: bool) -> str:
    """Lines with the flags that would read these rows, the likeliest first. Empty where there are none."""
    examples: dict[tuple[str, ...], Leaf] = {}
    for leaf in (leaf for row in rows for leaf in row):
        if leaf.value not in (None, []):
            examples.setdefault(leaf.keys, leaf)
    leaves = list(examples.values())
    offers = [*_lists_of_names(leaves), *_objects(leaves, truth)] if truth else _scores(leaves)
    if not offers:
        return ""
    lines = "".join(f"\n  {flags}    (as in {example})" for flags, example in offers[:_MAX_OFFERS])
    return f"\nIts nested values are read with one of:{lines}"


Offer = tuple[str, str]  # flags, and an example of what they read


def _scores(leaves: list[Leaf]) -> list[Offer]:
    """Names beside their scores, in the items of one list or in two lists; or else an object of scores."""
    numbers = [leaf for leaf in leaves if _is_many(leaf) and isinstance(_first(leaf), float)]
    numbers.sort(key=lambda leaf: parse_header(leaf.keys[-1]).kind != SCORE)
    return [
        (
            together(typed("--label-column", name.path), typed("--score-column", score.path)),
            f"{quoted(_first(name))}: {_first(score):.3g}",
        )
        for score in numbers
        for name in _names(leaves)
        if len(name.keys) > 1 and _list_of(name) == _list_of(score)
        if not _in_one_of_a_family(score, leaves)
    ] + _objects(leaves, truth=False)


def _lists_of_names(leaves: list[Leaf]) -> list[Offer]:
    return [(typed("--label-column", leaf.path), quoted(_first(leaf))) for leaf in _names(leaves)]


def _names(leaves: list[Leaf]) -> list[Leaf]:
    """Words come before codes such as `/m/01yrx`, and what a person said before what a model did."""

    def unlikeliness(leaf: Leaf) -> tuple[bool, bool]:
        is_from_a_model = re.search("suggest|predict|status|user", leaf.path, re.IGNORECASE)
        return bool(is_from_a_model), bool(re.search("[/0-9]", _first(leaf)))

    return sorted(
        (leaf for leaf in leaves if _is_many(leaf) and isinstance(_first(leaf), str)), key=unlikeliness
    )


def _objects(leaves: list[Leaf], truth: bool) -> list[Offer]:
    """Values whose paths differ in one key alone, which is then a label's name."""
    flag = "--truth-column" if truth else "--score-column"
    return [
        (typed(flag, ".".join(pattern)), f"{quoted(family[0].keys[pattern.index('*')])}: {family[0].value}")
        for pattern, family in sorted(_families(leaves, truth).items(), key=lambda item: len(item[0]))
    ]


def _families(leaves: list[Leaf], truth: bool) -> dict[tuple[str, ...], list[Leaf]]:
    families = defaultdict(list)
    for leaf in leaves:
        if isinstance(leaf.value, bool if truth else float):
            for at in range(1, len(leaf.keys)):
                families[(*leaf.keys[:at], "*", *leaf.keys[at + 1 :])].append(leaf)
    # `score` beside `topicality` are two measures of one label, whose name stands next to them.
    return {
        pattern: family
        for pattern, family in families.items()
        if len(family) > 1
        and not any(parse_header(leaf.keys[pattern.index("*")]).label == "" for leaf in family)
    }


def _in_one_of_a_family(leaf: Leaf, leaves: list[Leaf]) -> bool:
    return any(leaf in family for family in _families(leaves, truth=False).values())


def _list_of(leaf: Leaf) -> tuple[str, ...] | None:
    """The list that holds it; or for a list of plain values, the object that does."""
    return leaf.keys[:-1] if isinstance(leaf.value, list) else leaf.in_list


def _is_many(leaf: Leaf) -> bool:
    return leaf.repeats or isinstance(leaf.value, list)


def _first(leaf: Leaf) -> Any:
    return leaf.value[0] if isinstance(leaf.value, list) else leaf.value
