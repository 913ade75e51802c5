"""The inputs to score, from files, the command line or Python objects."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mlcc.data.embeddings import read_embeddings, vectors_of
from mlcc.data.images.locate import list_images
from mlcc.data.images.objects import image_sources
from mlcc.data.options import ReadOptions
from mlcc.data.reading import read_without_labels
from mlcc.data.table import ROW_NUMBERS
from mlcc.data.texts import looks_like_file, read_texts, text_sources
from mlcc.errors import InputError, quoted
from mlcc.serving.scorer import Kind, Scorer

_PATH = re.compile(r"\.{0,2}/\S*|[\w./-]+/")  # such as /data/new, ./new or new/


@dataclass(frozen=True, eq=False)
class InputOptions:
    """Where the inputs of a table's rows are. With none of the three, they are images beside the table."""

    images: str | Path | None = None
    text: str | None = None
    embeddings: Any = None
    dimensions: list[str] | None = None  # the names of the training embeddings' columns

    def __post_init__(self) -> None:
        if len(self._flags) > 1:
            raise InputError(f"A run has one kind of input. Give either {' or '.join(self._flags.values())}.")

    @property
    def _flags(self) -> dict[Kind, str]:
        given: dict[Kind, Any] = {"images": self.images, "texts": self.text, "embeddings": self.embeddings}
        return {kind: f"--{kind.replace('texts', 'text')}" for kind in given if given[kind] is not None}

    @property
    def kind(self) -> Kind:
        return next(iter(self._flags), "images")

    def for_model(self, model: Scorer) -> Self:
        """Fill in the columns that the model remembers, unless another was named for the texts."""
        if self._flags and self.kind != model.inputs:
            raise InputError(
                f"{model.path} was trained on {model.inputs}. Leave out {self._flags[self.kind]}."
            )
        text = model.text_column if self.text is None else self.text
        return replace(self, text=text, dimensions=model.dimensions)


class Unlabelled(NamedTuple):
    ids: list[str]
    sources: list[Any]
    id_column: str = "id"


def from_objects(model: Scorer, given: Any) -> Unlabelled:
    """Collect the inputs from whatever `Run.predict` takes."""
    if model.text_column is not None:
        return Unlabelled(*text_sources(given, model.text_column))
    if model.inputs == "images" and isinstance(given, str | PathLike):
        return from_arguments(model, [Path(given)], InputOptions(), ReadOptions())
    if model.inputs == "images":
        return Unlabelled(*image_sources(given))
    table = read_embeddings(given, labels=model.labels, dimensions=model.dimensions).with_ids()
    return Unlabelled(table.ids or [], list(table.values))


def from_arguments(
    model: Scorer, arguments: Sequence[Path | str], where: InputOptions, options: ReadOptions
) -> Unlabelled:
    """Collect the inputs that a command line names.

    An argument is a `Path` if that file exists. Any other is a string, which a model of texts scores as it
    stands.
    """
    where = where.for_model(model)
    if model.inputs == "images":
        return _images(model, list(map(Path, arguments)), where.images, options)
    found: list[tuple[str, Unlabelled]] = []
    for are_texts, group in groupby(arguments, lambda each: isinstance(each, str) and where.text is not None):
        if are_texts:
            found.append((f"texts-{len(found) + 1}", _typed_texts(list(map(str, group)))))
        else:
            found += [(path.as_posix(), _rows(model, path, where, options)) for path in map(Path, group)]
    if len(found) == 1:
        return found[0][1]
    ids = [key for _, each in found for key in each.ids]
    if len(set(ids)) < len(ids):
        ids = [f"{name}:{key}" for name, each in found for key in each.ids]
    return Unlabelled(ids, [item for _, each in found for item in each.sources])


def _images(model: Scorer, inputs: list[Path], folder: str | Path | None, options: ReadOptions) -> Unlabelled:
    """List the images of each input. Where one id would stand for two files, their paths become their ids."""
    in_folder = model.ids_in_folder and len(inputs) == 1
    found = [
        pair
        for each in inputs
        for pair in zip(*list_images(each, folder, options, in_folder=in_folder), strict=True)
    ]
    files_of_id = Counter(key for key, _ in set(found))
    ids = [path.as_posix() if files_of_id[key] > 1 else key for key, path in found]
    return Unlabelled(ids, [path for _, path in found])


def _typed_texts(texts: list[str]) -> Unlabelled:
    if name := next((text for text in texts if looks_like_file(text) or _PATH.fullmatch(text)), None):
        raise InputError(
            f"{quoted(name)} does not exist. Check the name. If it is a text to score, put it on a line of "
            "a .txt file."
        )
    return Unlabelled(*text_sources(texts, "text"), ROW_NUMBERS)


def _rows(model: Scorer, path: Path, where: InputOptions, options: ReadOptions) -> Unlabelled:
    """The texts or vectors of one file."""
    found: Any
    if where.text is not None:
        rows, found = read_texts(path, where.text, options)
    elif where.embeddings is None:
        rows = read_embeddings(path, options, model.labels, model.dimensions)
        found = rows.values
    else:
        rows = read_without_labels(path, options)
        found = vectors_of(rows, read_embeddings(where.embeddings, options, model.labels, model.dimensions))
    if not len(rows):
        raise InputError(f"{path} has no rows to score.")
    rows = rows.with_ids()
    by_id: dict[str, Any] = {}  # a table may have a row for each id and label
    for key, item in zip(rows.ids or [], found, strict=True):
        if (first := by_id.setdefault(key, item)) is not item and not np.array_equal(first, item):
            raise InputError(f"{path} has different rows under the id {key!r}. Choose the ids with --id.")
    header = ROW_NUMBERS if rows.id_column == ROW_NUMBERS else "id"
    return Unlabelled(list(by_id), list(by_id.values()), header)
