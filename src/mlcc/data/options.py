"""What the user says about a file, where the file leaves it open."""

import re
from dataclasses import dataclass, fields, replace
from itertools import chain
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import Any, Self

from mlcc.data.parsing import parsing, read_json, read_text
from mlcc.data.slices import Slicing
from mlcc.errors import InputError, check_choice

_SEPARATOR_WORDS = {"space": " ", "tab": "\t", "none": ""}
_LISTS = ("id", "ignore", "label_column", "truth_column", "score_column")


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a flag and a Python keyword. A column named here need be in only one file of a pair."""

    id: tuple[str, ...] = ()  # the columns that together name a row
    ignore: tuple[str, ...] = ()  # columns or labels to leave out
    unknown: str | None = None  # the value that marks a true label as unknown
    blank: str | None = None  # what an empty cell or an unlisted pair means: "absent" or "unknown"
    label_column: tuple[str, ...] = ()  # the columns that hold the names of labels
    list_separator: str | None = None  # "" where each cell is one name
    truth_column: tuple[str, ...] = ()  # the columns of 0 and 1
    truth_prefix: str | None = None
    score_column: tuple[str, ...] = ()
    score_prefix: str | None = None
    header: bool | None = None  # whether a table of true labels has one
    score_header: bool | None = None
    names: tuple[str, ...] = ()  # of the labels that a file only numbers, from 0
    split: str | None = None  # the part of a data set to read, such as "train"
    sheet: str | None = None  # of a workbook
    score_sheet: str | None = None  # where that of the scores is another
    encoding: str | None = None  # of text that is not Unicode
    overlap: bool | None = None  # whether to use only the rows and labels that both files have
    no_group: bool | None = None  # whether rows count as independent, whatever groups the file shows

    # The calling code sets the rest. They are not flags, and "it" below is that code.
    keep: tuple[str, ...] = ()  # columns that it needs as text in `Table.columns`
    text: str | None = None  # the column of a model's inputs: kept, and never taken for ids or labels
    expected: tuple[str, ...] = ()  # label names that it knows from elsewhere
    by_time: bool = False  # whether its other file names rows by their times too
    other_id: str = ""  # the column of ids of its other file, such as "site/recording"
    sparse: bool = False  # whether tables hold only the listed pairs

    @classmethod
    def from_keywords(cls, **given: Any) -> Self:
        """From flags or keywords as users write them. None stands for not given."""
        given = {key: value for key, value in given.items() if value is not None}
        for key, value in given.items():
            check_choice("keyword", key, KEYWORDS)
            if key in _LISTS:
                given[key] = tuple(map(str, [value] if isinstance(value, str | int) else value))
        if "blank" in given:
            check_choice("meaning of a blank", given["blank"], ("absent", "unknown"))
        if "unknown" in given:
            given["unknown"] = str(given["unknown"])
        if (separator := given.get("list_separator")) in _SEPARATOR_WORDS:
            given["list_separator"] = _SEPARATOR_WORDS[separator]
        if "encoding" in given:
            _check_encoding(given["encoding"])
        if "names" in given:
            given["names"] = _label_names(given["names"], given.get("encoding"))
        return cls(**given)

    def keywords(self) -> dict[str, Any]:
        """The inverse of `from_keywords`."""
        return {key: value for key in KEYWORDS if (value := getattr(self, key)) not in (None, ())}

    def keeping(self, *columns: str | Slicing | None) -> Self:
        """Add the columns of --group and --by to `keep`. An argument that is None is skipped."""
        given = (
            each.columns if isinstance(each, Slicing) else (each,) for each in columns if each is not None
        )
        return replace(self, keep=tuple(dict.fromkeys(chain(self.keep, *given))))


_FROM_THE_CALLER = ("keep", "text", "expected", "by_time", "other_id", "sparse")
KEYWORDS = [field.name for field in fields(ReadOptions) if field.name not in _FROM_THE_CALLER]


def _check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except LookupError:
        raise InputError(
            f"There is no encoding {name!r}. Common ones are cp1252 (Western), cp1250 (Central European), "
            "cp1251 (Cyrillic), gbk (Chinese) and cp932 (Japanese)."
        ) from None


def _names_in_file(path: Path, encoding: str | None) -> list[str]:
    """A name on each line; or as JSON, a list or a Hugging Face model's `id2label`."""
    if path.suffix.lower() != ".json":
        return read_text(path, encoding).rstrip().splitlines()
    names = read_json(path, encoding)
    with parsing(path, "a list of names, or an object from each number to its name"):
        names = names if isinstance(names, list) else names.get("id2label", names)
        return names if isinstance(names, list) else [names[str(number)] for number in range(len(names))]


def _looks_like_a_path(given: str | PathLike) -> bool:
    """Whether it has a slash or an extension, so that a mistyped file name does not become a label."""
    return isinstance(given, PathLike) or bool(re.search(r"[/\\]|\.[A-Za-z]\w{0,4}$", given))


def _label_names(given: Any, encoding: str | None) -> tuple[str, ...]:
    """From a file with a name on each line, a text with commas, or a list."""
    if isinstance(given, str | PathLike):
        if isfile(given):  # noqa: PTH113 (Path.is_file raises on a long list of names)
            given = _names_in_file(Path(given), encoding)
        elif "," in str(given) or not _looks_like_a_path(given):
            given = str(given).removesuffix(",").split(",")
        else:
            raise InputError(
                f"--names {given}: there is no such file. Give a file with a name on each line, or the names "
                "with commas between them. If this is the one name, put a comma after it."
            )
    names = tuple(str(name).strip() for name in given)
    if not (names and all(names)) or len(set(names)) < len(names):
        raise InputError("--names has a name that is empty or given twice. Give each label its own.")
    return names
