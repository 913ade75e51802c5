"""Weka's ARFF, dense and sparse. MEKA marks the labels in the relation's name, and MULAN in an XML file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mlcc.console import detail, note
from mlcc.data import limits
from mlcc.data.annotations.content import Lines
from mlcc.data.folders import files_in
from mlcc.data.names import counted, folded, heads_ids
from mlcc.data.options import ReadOptions
from mlcc.data.parsing import read_xml
from mlcc.data.table import Table
from mlcc.data.tables.cells import parse_truth
from mlcc.errors import InputError, did_you_mean, listed
from mlcc.flags import typed

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WORD = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
_MEKA = re.compile(r"[\s:]-C\s+(-?[0-9]+)")
_NUMERIC = ("numeric", "real", "integer")
_MAX_LABELS_OFFERED = 30
_FLAGS = "--truth-column NAME, which may be repeated, or --truth-prefix TEXT"


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str  # "{" for a nominal one
    values: list[str]

    @property
    def is_binary(self) -> bool:
        return sorted(self.values) == ["0", "1"]


def fits(path: Path, content: Any) -> bool:
    lines = content.head if isinstance(content, Lines) else []
    return next((line for line in lines if not line.startswith("%")), "").lower().startswith("@relation")


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    lines = ((number, line) for number, line in content if not line.startswith("%"))
    relation, attributes = next(lines)[1], _attributes(path, lines)
    labels = _labels(path, relation, attributes, options)
    asked = set(map(folded, (*options.id, *options.keep)))
    others = [
        at
        for at, each in enumerate(attributes)
        if at not in labels and (each.kind == "string" or heads_ids(each.name) or folded(each.name) in asked)
    ]
    kept, rows = [*labels, *others], []
    for number, line in lines:
        rows.append(_cells(f"{path}, line {number:,}", line, attributes, kept))
        limits.check_shape(path, len(rows), len(kept))
    columns = {attributes[at].name: [row[place] for row in rows] for place, at in enumerate(kept)}
    names = [attributes[at].name for at in labels]
    values = np.column_stack([_truth(path, name, columns.pop(name), options) for name in names])
    id_column = next(
        (name for name in columns if heads_ids(name) and len(set(columns[name])) == len(rows)), "id"
    )
    return Table(columns.get(id_column), names, values, columns, str(path), id_column=id_column)


def _words(line: str) -> list[str]:
    return [word for word in _WORD.findall(line) if not word.startswith("%")]


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word[0] in "'\"" else word


def _attributes(path: Path, lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        words = _words(line)
        if line.lower().startswith("@data"):
            break
        if len(words) < 3 or words[0].lower() != "@attribute" or words[2].lower() == "relational":
            raise InputError(
                f"{path}, line {number:,} is {line[:60]!r}, and not a plain @attribute or @data, as ARFF's "
                "header has. Correct it, or save the labels as CSV."
            )
        values = list(map(_unquoted, words[3:-1])) if words[2] == "{" else []
        attributes.append(_Attribute(_unquoted(words[1]), words[2].lower(), values))
    if len({each.name for each in attributes}) < len(attributes):
        raise InputError(f"{path} has two attributes of one name. Rename one.")
    return attributes


def _labels(path: Path, relation: str, attributes: list[_Attribute], options: ReadOptions) -> list[int]:
    """The positions of the attributes that are labels."""
    names = [each.name for each in attributes]
    if options.truth_column or options.truth_prefix:
        return _named(path, names, options)
    if (meka := _MEKA.search(relation)) and 0 < abs(count := int(meka[1])) <= len(names):
        return list(range(count) if count > 0 else range(len(names) + count, len(names)))
    if listed_beside := _mulan_labels(path, names):
        return [at for at, name in enumerate(names) if name in listed_beside]
    binary = [at for at, each in enumerate(attributes) if each.is_binary]
    features = [each for each in attributes if not each.is_binary]
    # Where some features are nominal, or none is numeric, others may well be 0 and 1.
    only_numbers = {each.kind for each in features} <= {*_NUMERIC, "string"}
    if not (binary and features and only_numbers and binary[0] == len(features)):
        found = listed([names[at] for at in binary]) or "None"
        last = list(takewhile(lambda each: each.is_binary, reversed(attributes)))[::-1]
        offer = ""
        if 0 < len(last) <= _MAX_LABELS_OFFERED:
            offer = (
                f" For the last {len(last)}, pass {typed('--truth-column', *(each.name for each in last))}."
            )
        raise InputError(
            f"{path} is ARFF that does not say which attributes are labels. {found} could be, by their "
            f"values of 0 and 1. Name the labels with {_FLAGS}, or put MULAN's XML file beside it.{offer}"
        )
    note(f"{path}: the labels are the last {counted(len(binary), 'attribute')}. For others, pass {_FLAGS}.")
    return binary


def _named(path: Path, names: list[str], options: ReadOptions) -> list[int]:
    keys, prefix = list(map(folded, names)), folded(options.truth_prefix or "")
    for name in options.truth_column:
        if folded(name) not in keys:
            raise InputError(f"{path} has no attribute {name!r}.{did_you_mean(name, names)}")
    wanted = set(map(folded, options.truth_column))
    if found := [at for at, key in enumerate(keys) if key in wanted or (prefix and key.startswith(prefix))]:
        return found
    raise InputError(f"{path} has no attribute that starts with {options.truth_prefix!r}.")


def _mulan_labels(path: Path, names: list[str]) -> set[str]:
    """`scene.xml` goes with `scene-train.arff`. Of several such files, that with the longest name does."""
    files = [
        name
        for name in files_in(path.parent, {".xml"}, deep=False)
        if name == "labels.xml" or folded(path.name).startswith(folded(name[:-4]))
    ]
    for file in sorted(files, key=len, reverse=True):
        if (root := read_xml(path.parent / file)).tag == "labels":
            labels = {label.attrib["name"] for label in root.iter("label")}
            if missing := sorted(labels.difference(names)):
                raise InputError(
                    f"{path} lacks {listed(missing)}, which {file} lists. Name the labels with {_FLAGS}."
                )
            detail(f"{path}: the labels are those that {file} lists.")
            return labels
    return set()


def _cells(place: str, line: str, attributes: list[_Attribute], kept: list[int]) -> list[str]:
    words = _words(line)
    if len(words) > 3 and words[-3] == "{" and words[-1] == "}":  # the row's weight
        del words[-3:]
    if words[:1] == ["{"] and words[-1] == "}" and len(words) % 2 == 0:
        given = dict(zip(map(int, words[1:-1:2]), words[2:-1:2], strict=True))
        if all(0 <= at < len(attributes) for at in given):
            # A nominal attribute that a sparse row leaves out has its first value, which need not be 0.
            return [_unquoted(given[at]) if at in given else [*attributes[at].values, "0"][0] for at in kept]
    elif len(words) == len(attributes) and words[0] != "{":
        return [_unquoted(words[at]) for at in kept]
    raise InputError(
        f"{place} does not fit the {len(attributes):,} attributes of the ARFF header. Mend or delete it."
    )


def _truth(path: Path, name: str, cells: list[str], options: ReadOptions) -> np.ndarray:
    values, bad = parse_truth(pa.array(cells, pa.string()), options.unknown)
    if bad.any():
        raise InputError(
            f"{path}: the attribute {name!r} holds {cells[bad.argmax()]!r}, but a true label is 0, 1 or ?. "
            f"Name the labels with {_FLAGS}."
        )
    return values
