"""Cells that hold several things: names, numbers, or names with their values."""

import ast
import json
import re
from collections.abc import Mapping
from typing import Any

from mlcc.data.names import header_key, heads_ids, heads_label_names, heads_values
from mlcc.data.tables.schema import BRACKETS
from mlcc.errors import InputError

_QUOTED = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")
_EMPTY = ("set()", "character(0)")
_R_VECTOR = re.compile(r'c\(".*"\)')
_NUMPY_SCALAR = re.compile(r"np\.(?:float|int|str_)[0-9]*\(([^()]*)\)")
_NAMED_VALUES = re.compile(r"""[\[\s]*\{\s*['"].*?['"]\s*:|\[\s*[\[(]\s*['"]""")


def split(cell: str, separator: str, place: str) -> list[str]:
    if separator == BRACKETS:
        return _bracketed(cell, place)
    return _stripped(cell.split(separator) if separator else [cell])


def is_bracketed(cell: str) -> bool:
    return cell[:1] + cell[-1:] in ("[]", "()", "{}") or cell in _EMPTY or bool(_R_VECTOR.fullmatch(cell))


def _stripped(names: list[str]) -> list[str]:
    return [name.strip() for name in names if name.strip()]


def _bracketed(cell: str, place: str) -> list[str]:
    if not cell or cell in _EMPTY:
        return []
    if not is_bracketed(cell):
        if cell[0] in "[{":
            raise InputError(f"{place}: the list {cell[:60]!r} is not closed. Close it.")
        return [cell]
    inner = _NUMPY_SCALAR.sub(r"\1", cell.removeprefix("c")[1:-1])
    quoted, between = _QUOTED.findall(inner), _QUOTED.sub("", inner)
    if not quoted and not re.search(r"[\[\]{}]|\.\.\.", inner):
        return _stripped(inner.split("," if "," in inner else None))
    try:
        if not between.replace(",", "").strip():
            return _stripped([ast.literal_eval(name) if "\\" in name else name[1:-1] for name in quoted])
    except (SyntaxError, ValueError):
        pass
    raise InputError(f"{place}: {cell[:60]!r} is not a plain list such as ['cat', 'dog']. Write it as one.")


def holds_named_values(cell: str) -> bool:
    return bool(_NAMED_VALUES.match(cell))


def named_values(cell: str, place: str) -> list[tuple[str, str]]:
    """From `[{"label": "cat", "score": 0.9}]`, `[("cat", 0.9)]` or `{"cat": 0.9}`."""
    try:
        is_json = "'" not in cell[:20] and "(" not in cell[:3]
        items = json.loads(cell or "[]") if is_json else ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", cell))
        return [(_plain_text(name).strip(), _plain_text(value)) for name, value in pairs_of(items)]
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise InputError(
            f"{place}: {cell[:60]!r} is not a list such as [{{'label': 'cat', 'score': 0.9}}], with one "
            "label and one value in each item."
        ) from None


def _plain_text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise TypeError("the value is nested")
    return "" if value is None else str(value)


def pairs_of(items: Any) -> list[Any]:
    """The same forms as Python objects, and also `{"labels": […], "scores": […]}`."""
    if isinstance(items, Mapping):
        if isinstance(items.get("labels"), list):
            return list(zip(items["labels"], items.get("scores"), strict=True))  # type: ignore[arg-type]
        items = [items] if "label" in items else items.items()
    elif len(items) == 1 and isinstance(items[0], list) and all(isinstance(it, dict) for it in items[0]):
        items = items[0]
    return list(map(_pair, items))


def is_named_value(item: dict[str, Any]) -> bool:
    """As `{"label": "cat", "score": 0.9}`. With an id beside those, it is a record of its own."""
    has_id = any(heads_ids(key) and header_key(key) != "name" for key in item)
    return any(map(_holds_name, item)) and any(map(heads_values, item)) and not has_id


def _holds_name(key: str) -> bool:
    return heads_label_names(key) or header_key(key) == "name"


def _pair(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    (name,) = filter(_holds_name, item)
    (value,) = (key for key in item if key != name and heads_values(key))
    return item[name], item[value]
