"""A table of questions: an id, a label and an answer, and how each question was drawn."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mlcc.console import silenced
from mlcc.data.names import QUESTION_COLUMNS, escape_formula, header_key, heads_questions
from mlcc.data.sources import check_exists
from mlcc.data.tables.cells import is_blank, parse_truth
from mlcc.data.tables.formats import open_sheet
from mlcc.errors import InputError, check_format_version, listed
from mlcc.files import check_replaceable, write_text

FORMAT_VERSION = 1
UNSURE = "?"
_DRAW = re.compile(r"round ([1-9]\d?) cells (\d{1,5})-(\d{1,5}) of (\d{1,15})")


class Draw(NamedTuple):
    """A question was drawn evenly from the `entries` in its label's cells from `low` up to `high`."""

    round: int
    low: int
    high: int
    entries: int


@dataclass(frozen=True, eq=False)
class Questions:
    columns: dict[str, list[str]]  # a user's own are kept too
    source: str

    @classmethod
    def read(cls, path: Path) -> Self:
        check_exists(path)
        sheet = open_sheet(path, header=True)
        return cls.of_columns(
            dict(zip(sheet.header, map(sheet.texts, sheet.whole()), strict=True)), str(path)
        )

    @classmethod
    def of_object(cls, given: Any) -> Self:
        """From a path, a data frame, or a dict of columns."""
        if isinstance(given, str | PathLike):
            return cls.read(Path(given))
        if not _header_of(given):
            raise InputError(
                "The answers should be what mlcc.sample returned, filled in, or the path of such a table."
            )
        given = given.to_pydict() if isinstance(given, pa.Table) else given
        texts = {str(name): [str(cell).strip() for cell in given[name]] for name in _header_of(given)}
        return cls.of_columns(texts, "the answers")

    @classmethod
    def of_columns(cls, columns: dict[str, list[str]], source: str) -> Self:
        columns = {
            key if (key := header_key(name)) in QUESTION_COLUMNS else name: cells
            for name, cells in columns.items()
        }
        if missing := [name for name in QUESTION_COLUMNS[:2] if name not in columns]:
            raise InputError(
                f"{source} has no column {listed(missing)}. Give a table from mlcc sample or mlcc suggest."
            )
        columns.setdefault("answer", [""] * len(columns["id"]))
        if len(set(map(len, columns.values()))) > 1:
            raise InputError(f"The columns of {source} differ in length.")
        return cls(columns, source)

    def __len__(self) -> int:
        return len(self.columns["id"])

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.columns["id"], self.columns["label"], strict=True))

    def answers(self) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        """Which questions are answered, and each one's 1, 0, or NaN for unsure or none."""
        cells = self.columns["answer"]
        y, bad = parse_truth(pa.array(cells, pa.string()), UNSURE)
        for row in np.flatnonzero(bad | ~(np.isnan(y) | (y == 0) | (y == 1)))[:1]:
            raise InputError(
                f"{self._place(row)} has the answer {cells[row][:40]!r}. Write 1 for yes, 0 for no, ? for "
                "unsure, or nothing."
            )
        return np.array([not is_blank(cell) for cell in cells], bool), y.astype(np.float64)

    def draws(self) -> list[list[Draw]]:
        """For each question, one for each round that drew it."""
        if "design" not in self.columns:
            raise InputError(
                f"{self.source} has no column 'design', which says how mlcc sample drew each question. For "
                "a sample that was drawn otherwise, pass --population."
            )
        found = []
        for row, cell in enumerate(self.columns["design"]):
            version, _, rest = cell.partition(" ")
            if re.fullmatch(r"v\d+", version):
                check_format_version(self.source, int(version[1:]), FORMAT_VERSION)
            matches = [_DRAW.fullmatch(part) for part in rest.split(" and ")]
            if version != f"v{FORMAT_VERSION}" or not all(matches):
                raise InputError(
                    f"{self._place(row)} has the design {cell[:60]!r}, which mlcc sample did not write. "
                    "Restore it. Take out any question that was added by hand, since it would bias the "
                    "sample."
                )
            found.append([Draw(*map(int, match.groups())) for match in matches if match])
        return found

    def write(self, path: Path) -> None:
        text = io.StringIO()
        rows = [self.columns, *zip(*self.columns.values(), strict=True)]
        csv.writer(text, lineterminator="\n").writerows(
            [escape_formula(cell) for cell in row] for row in rows
        )
        write_text(path, text.getvalue())

    def _place(self, row: int) -> str:
        return f"{self.source}: id {self.columns['id'][row]!r} with label {self.columns['label'][row]!r}"


def check_questions_output(path: Path, after: Path | None) -> None:
    """It may replace questions that have no answers, or those whose answers it carries on."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"Cannot write {path}: the name of a table of questions must end in .csv.")
    if path.exists() and path.stat().st_size and not (after and path.samefile(after)):
        if not are_questions(path):
            raise InputError(f"{path} is not a table of questions, and would be lost. Write to another file.")
        if Questions.read(path).answers()[0].any():
            raise InputError(
                f"{path} has answers, which would be lost. For a further round, pass it as --after."
            )
    check_replaceable(path)


def holds_answers(path: Path) -> bool:
    """Whether it is a table of questions or suggestions in which somebody has answered."""
    try:
        with silenced():
            if not set(QUESTION_COLUMNS[:3]) <= set(map(header_key, open_sheet(path, header=True).header)):
                return False
            return not all(map(is_blank, Questions.read(path).columns["answer"]))
    except InputError:
        return False  # it is no table


def design_text(draws: list[Draw]) -> str:
    parts = (f"round {each.round} cells {each.low}-{each.high} of {each.entries}" for each in draws)
    return f"v{FORMAT_VERSION} {' and '.join(parts)}"


def are_questions(given: Any) -> bool:
    """Whether this path or object is a table that `mlcc sample` made."""
    header = _header_of(given)
    if isinstance(given, str | PathLike) and Path(given).is_file():
        try:
            with silenced():
                header = open_sheet(Path(given), header=True).header
        except InputError:
            return False  # the reader of true labels will say why, or know its format
    return heads_questions(map(str, header))


def _header_of(given: Any) -> list[Any]:
    if isinstance(given, pa.Table):
        return list(given.column_names)
    return list(given) if isinstance(given, Mapping) else list(getattr(given, "columns", ()))
