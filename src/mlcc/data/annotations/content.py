"""What a file holds, in the form in which the readers recognise and read it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from mlcc.data.parsing import numbered_lines, read_json, read_json_lines, read_xml
from mlcc.data.tables.formats import BINARY_SUFFIXES
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.errors import InputError

DESCRIPTIONS = (".yaml", ".yml", ".data", ".names")  # YOLO's, each of which stands for its folder
UNUSED_JSON_KEYS = ("segmentation", "keypoints", "bbox", "synsets", "merged_object_ids")
_LINES_TO_SEE = 1000
_CHARACTERS_TO_SEE = 1_000_000


class Lines:
    """A file that may be text. Iterating gives the lines that are not blank, with their numbers."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.encoding = path, encoding

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return numbered_lines(self.path, self.encoding)

    @cached_property
    def head(self) -> list[str]:
        """The first lines. Saying what is wrong with a file that has none is left to the table reader."""
        lines, size = [], 0
        with suppress(InputError):
            for _, line in islice(
                self if self.path.suffix.lower() not in BINARY_SUFFIXES else (), _LINES_TO_SEE
            ):
                lines.append(line)
                if (size := size + len(line)) > _CHARACTERS_TO_SEE:
                    break
        return lines

    @cached_property
    def head_as_json(self) -> list[Any]:
        values = []
        with suppress(ValueError, RecursionError):
            for line in self.head:
                values.append(json.loads(line))
        return values


def open_content(path: Path, encoding: str | None = None) -> Any:
    """Parsed JSON or XML, `Lines` for any other file, and None for a folder."""
    if path.is_dir():
        return None
    if plain_suffix(path) == ".json":
        return read_json(path, encoding, drop=UNUSED_JSON_KEYS) or []
    if path.suffix.lower() == ".xml":
        return read_xml(path)
    if plain_suffix(path) == ".xml":
        raise InputError(f"{path} is compressed XML. Unpack it, and give that.")
    return Lines(path, encoding)


def plain_suffix(path: Path) -> str:
    """The extension in lower case, with any `.gz` passed over."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def first_records(content: Any) -> list[dict[str, Any]]:
    """The first objects of a JSON list or of JSON Lines. Of a sheet, its header with empty cells."""
    if isinstance(content, Sheet):
        return [dict.fromkeys(content.header, "")]
    values = content.head_as_json if isinstance(content, Lines) else content
    first = values[:_LINES_TO_SEE] if isinstance(values, list) else []
    return first if all(isinstance(value, dict) for value in first) else []


def first_keys(content: Any) -> set[str]:
    return {key for record in first_records(content)[:1] for key in record}


def records(content: Any) -> Iterator[dict[str, Any]]:
    """All of what `first_records` gives the start of."""
    if isinstance(content, Sheet):
        for row in zip(*map(content.texts, content.whole()), strict=True):
            yield dict(zip(content.header, row, strict=True))
    elif isinstance(content, Lines):
        yield from read_json_lines(content.path, content.encoding)
    else:
        yield from content
