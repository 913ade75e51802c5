"""A hierarchy from a table of child and parent, from an OBO file, or from Python objects."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from mlcc.console import note
from mlcc.data.frames import is_frame
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.names import header_key
from mlcc.data.parsing import open_text, parsing
from mlcc.data.sources import check_exists
from mlcc.data.tables.formats import open_sheet
from mlcc.data.tables.formats.header import HEADER_SEARCH_ROWS
from mlcc.errors import InputError, listed

# Only these words may follow "child" or "parent", so that "childcare" is read as a label and not a header.
_HEADER_SUFFIX = "(id|uri|name|label|term|class|code|concept|category|node|tag|go)*"
_CHILD = re.compile(f"(child(ren)?|narrower|sub(class|term|category)|descendant|hyponym){_HEADER_SUFFIX}s?")
_PARENT = re.compile(f"(parent|broader|super(class|term|category)|ancestor|hypernym|isa){_HEADER_SUFFIX}s?")


def as_hierarchy(given: Any, encoding: str | None = None) -> Hierarchy | None:
    """From a path, a mapping from each child to its parent or parents, or pairs of child and parent."""
    if given is None or isinstance(given, Hierarchy):
        return given
    if isinstance(given, str | PathLike):
        return read_hierarchy(Path(given), encoding)
    try:
        if isinstance(given, Mapping):
            many = {child: up if isinstance(up, list | tuple | set) else [up] for child, up in given.items()}
            given = [(child, parent) for child, parents in many.items() for parent in parents]
        elif is_frame(given):
            raise TypeError  # it would be read as its headers
        pairs = [(str(child), str(parent)) for child, parent in given if parent is not None]
    except (TypeError, ValueError):
        raise InputError(
            "hierarchy should be the path of a file, a mapping from each child to its parent or parents, or "
            "pairs of child and parent."
        ) from None
    return Hierarchy.from_pairs(pairs, "The hierarchy")


def read_hierarchy(path: Path, encoding: str | None = None) -> Hierarchy:
    check_exists(path)
    if ".obo" in path.name.lower():
        return _obo(path, encoding)
    return Hierarchy.from_pairs(_table(path, encoding), path)


def _table(path: Path, encoding: str | None) -> list[tuple[str, str]]:
    """The child comes first, unless a header says otherwise. A root may have an empty parent."""
    sheet = open_sheet(path, header=False, encoding=encoding)
    columns = [sheet.texts(column) for column in sheet.whole()]
    # A title may stand above the header, so a row that names both columns counts wherever it is near the top.
    top = [sheet.header, *islice(zip(*columns, strict=True), HEADER_SEARCH_ROWS)]
    at = next(
        (at for at, row in enumerate(top) if all(_child_and_parent_columns(row))), int(sheet.header[0] == "0")
    )
    header = top[min(at, len(top) - 1)]
    child, parent = _child_and_parent_columns(header)
    if child or parent:
        columns = [column[at:] for column in columns]
    elif len(columns) == 2:
        first, second = (set(filter(None, column)) for column in columns)
        if len(first) < len(second):  # a tree has fewer parents than children
            raise InputError(
                f"{path} has no header, and fewer names in its first column than in its second, as if the "
                "parents came first. If they do, head the columns 'parent' and 'child'. If not, head them "
                "'child' and 'parent'."
            )
        note(f"{path}: the first column is read as the child, and the second as its parent.")
    if len(columns) == 2:
        child = child or [1 - (parent or [1])[0]]
        parent = parent or [1 - child[0]]
    if len(child) != 1 or len(parent) != 1:
        raise InputError(
            f"{path} starts with {listed(header)}. Give it two columns, of child and parent, or call those "
            "two 'child' and 'parent'."
        )
    return [pair for pair in zip(columns[child[0]], columns[parent[0]], strict=True) if all(pair)]


def _child_and_parent_columns(row: Sequence[str]) -> list[list[int]]:
    """The columns that this row would call the child's, and the parent's."""
    return [
        [at for at, name in enumerate(row) if kind.fullmatch(header_key(name))] for kind in (_CHILD, _PARENT)
    ]


def _obo(path: Path, encoding: str | None) -> Hierarchy:
    """`is_a` and `part_of` within one namespace, which is how the Gene Ontology passes annotations up."""
    with parsing(path, "an OBO file"):
        terms = {
            term["id"][0]: term for term in _obo_terms(path, encoding) if term.get("is_obsolete") != ["true"]
        }
    pairs = [
        (name, parent)
        for name, term in terms.items()
        for parent in (*term.get("is_a", ()), *term.get("part_of", ()))
        if terms.get(parent, term).get("namespace") == term.get("namespace")
    ]
    return replace(
        Hierarchy.from_pairs(pairs, path),
        namespaces={name: term["namespace"][0] for name, term in terms.items() if "namespace" in term},
        former_ids={former: name for name, term in terms.items() for former in term.get("alt_id", ())},
    )


def _obo_terms(path: Path, encoding: str | None) -> Iterator[dict[str, list[str]]]:
    """The first word of each line of a term, by its tag or its kind of relationship."""
    term: dict[str, list[str]] | None = None
    with open_text(path, encoding) as file:
        for line in map(str.strip, file):
            tag, _, value = line.partition(":")
            if line.startswith("["):
                yield from filter(None, [term])
                term = {} if line == "[Term]" else None
            elif term is not None and (words := value.split()):
                tag, word = words[:2] if tag == "relationship" else (tag, words[0])
                term.setdefault(tag, []).append(word)
    yield from filter(None, [term])
