"""What each question shows: an image or a text here, and a clip in `clips`. Nothing else is ever served."""

import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from mlcc.console import warn
from mlcc.data import Table
from mlcc.data.names import counted, folded
from mlcc.data.options import ReadOptions
from mlcc.data.sources import check_exists
from mlcc.data.spellings import original_spellings, retyped
from mlcc.data.tables.formats import open_sheet
from mlcc.data.tables.infer import infer_rows
from mlcc.data.tables.read import read_rows
from mlcc.errors import InputError, listed

_PIXELS = {"thumbnail": 560, "whole": 1400, "large": 4000}  # the longer side of each view of an image
Found = TypeVar("Found")


class Content(NamedTuple):
    body: bytes
    type: str
    axes: dict[str, float] | None = None  # of a spectrogram


@dataclass(frozen=True)
class Media:
    kind: str  # "image", "audio" or "text"
    content: Callable[[str, str], Content]  # from an id and the name of a view


def image_content(path: Path, view: str) -> Content:
    from mlcc.data.images.decode import load_image

    side = _PIXELS.get(view, _PIXELS["whole"])
    image, file = load_image(path, at_least=side), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "JPEG", quality=90)
    return Content(file.getvalue(), "image/jpeg")


def text_content(text: str) -> Content:
    return Content(text.encode(), "text/plain")


def ids_alone() -> Media:
    return Media("text", lambda key, _: text_content(key))


def images(ids: list[str], folder: Path, source: str) -> Media:
    from mlcc.data.images.locate import locate_images

    located = locate_images(Table(ids, [], np.empty((0, 0)), source=source), source, folder)
    paths = found_paths(ids, [path if _lies_in(path, folder) else None for path in located], folder)
    return Media("image", lambda key, view: image_content(looked_up(paths, key), view))


def texts(ids: list[str], path: Path, column: str, reading: ReadOptions) -> Media:
    check_exists(path)
    sheet = open_sheet(
        path, header=reading.header, sheet=reading.sheet, encoding=reading.encoding, holds_texts=True
    )
    if (header := next((name for name in sheet.header if folded(name) == folded(column)), None)) is None:
        raise InputError(
            f"{path} has no column {column!r}. Choose one of {listed(sheet.header)} with --text."
        )
    schema = infer_rows(sheet, reading.keeping(header))
    schema.other_columns[header] = header
    wanted = set(map(retyped, ids))
    by_id: dict[str, str] = {}
    by_text: dict[str, str] = {}
    first_row = 0
    for rows in read_rows(sheet, schema):
        row_numbers = map(str, range(first_row, first_row + len(rows)))
        keys = rows.ids if rows.ids and schema.id_columns != (header,) else row_numbers
        for key, text in zip(keys, rows.columns[header], strict=True):
            if retyped(key) in wanted:
                by_id[key] = text
            if retyped(text) in wanted:
                by_text[text] = text
        first_row += len(rows)
    for found in (by_id, by_text):
        found.update({key: found[original] for key, original in original_spellings(ids, found).items()})
    # The questions name their rows either by id or by the text itself. The two must not be mixed, since a
    # text such as "5" may also be another row's id.
    texts = max(by_id, by_text, key=lambda found: sum(key in found for key in ids))
    found_paths(ids, [path if key in texts else None for key in ids], path)
    return Media("text", lambda key, _: text_content(looked_up(texts, key)))


def _lies_in(path: Path, folder: Path) -> bool:
    """Whether `path` is a file inside `folder`.

    A table may come from someone else, so its ids must not lead out of the folder.
    """
    return path.is_file() and Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))  # noqa: PTH100


def found_paths(ids: list[str], paths: list[Path | None], place: Path) -> dict[str, Path]:
    found = {key: path for key, path in zip(ids, paths, strict=True) if path is not None}
    lacking = [key for key in ids if key not in found]
    if not found:
        raise InputError(f"{place} has nothing for any of the questions, such as {listed(lacking, 2)}.")
    if lacking:
        warn(f"{place} has nothing for {counted(len(lacking), 'id')}, such as {listed(lacking, 2)}.")
    return found


def looked_up(found: dict[str, Found], key: str) -> Found:
    if key not in found:
        raise InputError(f"Nothing was found for {key!r}.")
    return found[key]
