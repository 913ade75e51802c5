"""Tables from sources that say which labels are present."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mlcc.console import note
from mlcc.data import limits
from mlcc.data.names import folded, header_key, natural_order
from mlcc.data.sparse.matrix import from_lists
from mlcc.data.table import Table
from mlcc.errors import InputError, did_you_mean, listed


@dataclass
class Annotated:
    """One image or text. Present counts before unknown, and unknown before absent."""

    id: str
    present: set[str] = field(default_factory=set)
    unknown: set[str] = field(default_factory=set)
    absent: set[str] | None = None  # given where only some labels were checked: the rest are unknown
    fields: dict[str, str] = field(default_factory=dict)  # they become `Table.columns`


def label_numbers(
    names: Iterable[str], source: object, *, sparse: bool = False
) -> tuple[list[str], dict[str, int]]:
    """The labels in natural order, and each spelling's column. `Cat` and `cat` are one label."""
    spellings = dict.fromkeys(names)
    limits.check_shape(source, 0, len(spellings), sparse=sparse)
    first: dict[str, str] = {}
    for name in spellings:
        first.setdefault(folded(name), name)
    labels = sorted(first.values(), key=natural_order)
    if merged := [name for name in spellings if first[folded(name)] != name]:
        note(f"{source}: read {listed(merged)} as {listed([first[folded(name)] for name in merged])}.")
    lookalikes = Counter(map(header_key, labels))
    if alike := [name for name in labels if lookalikes[header_key(name)] > 1]:
        note(f"{source}: {listed(alike)} differ only in punctuation, and are read as different labels.")
    columns = {folded(name): column for column, name in enumerate(labels)}
    return labels, {name: columns[folded(name)] for name in spellings}


def from_annotated(
    images: Sequence[Annotated], declared: Iterable[str] | None, source: object, *, sparse: bool = False
) -> Table:
    """`declared` are the file's own list of labels, if it has one. `sparse` reads only what is present."""
    if declared is None:
        names = (
            name
            for image in images
            for name in sorted(image.present.union(image.unknown, image.absent or ()))
        )
        labels, columns = label_numbers(names, source, sparse=sparse)
    else:
        labels = list(dict.fromkeys(declared))
        columns = {name: column for column, name in enumerate(labels)}
    limits.check_shape(source, len(images), len(labels), sparse=sparse)
    for image in images:
        if undeclared := sorted(name for name in image.present if name not in columns):
            raise InputError(
                f"{source}: {image.id!r} has the label {undeclared[0]!r}, which is not in the file's list of "
                f"labels.{did_you_mean(undeclared[0], labels)} Add it there."
            )
    if sparse:
        values = from_lists([{columns[name] for name in image.present} for image in images], len(labels))
    else:
        values = _grid(images, columns, len(labels))
    ids = [image.id for image in images]
    if not all(ids) or not all(labels):
        raise InputError(f"{source} has {'a label' if all(ids) else 'an image'} with no name. Name it.")
    "".join([*ids, *labels]).encode()  # JSON can spell half a character, which nothing could print
    headers = dict.fromkeys(name for image in images for name in image.fields)
    limits.check_shape(source, len(images), len(headers))
    fields = {name: [image.fields.get(name, "") for image in images] for name in headers}
    # If some row had only some labels checked, a label that the file never names may not be absent there.
    omits_unused_labels = declared is None and not any(
        image.absent is not None and (image.present or image.absent) for image in images
    )
    filled = {name: cells for name, cells in fields.items() if any(cells)}
    table = Table(
        ids, labels, values, filled, str(source), id_column="image", omits_unused_labels=omits_unused_labels
    )
    return replace(table, has_unordered_labels=sparse and omits_unused_labels)


def _grid(images: Sequence[Annotated], columns: dict[str, int], n_labels: int) -> np.ndarray:
    values = np.zeros((len(images), n_labels), np.float32)
    for row, image in zip(values, images, strict=True):
        if image.absent is not None:
            row[:] = np.nan
            row[[columns[name] for name in image.absent]] = 0
        row[[columns[name] for name in image.unknown]] = np.nan
        row[[columns[name] for name in image.present]] = 1
    return values
