"""A table of questions: an id, a label and an answer, and how each question was drawn."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note, silenced
from mlcc.data.answers.merging import answers_in, column_named
from mlcc.data.answers.reading import merged_rows, open_with_answers
from mlcc.data.answers.store import NO, YES, Store, is_store, open_store, store_path
from mlcc.data.answers.table import AnswerTable
from mlcc.data.design import FORMAT_VERSION, TAUGHT, Design, Draw, with_draw
from mlcc.data.editing.text import TextTable, sheet_columns
from mlcc.data.frames import as_frame, cell_text, column_names, texts_of
from mlcc.data.names import QUESTION_COLUMNS, counted, escape_formula, header_key, heads_questions
from mlcc.data.options import ReadOptions
from mlcc.data.reading import DEFAULTS
from mlcc.data.slices import Slicing
from mlcc.data.sources import check_exists
from mlcc.data.tables.cells import is_blank
from mlcc.data.tables.formats import open_sheet
from mlcc.data.tables.formats.sheet import EmptySheetError
from mlcc.errors import InputError, check_format_version, listed
from mlcc.files import write_text

_ANSWER_HEADER = re.compile(rb"label.*[,;\t]\W?answer\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Questions:
    columns: dict[str, list[str]]  # a user's own are kept too
    source: str

    @classmethod
    def empty(cls) -> Self:
        return cls({name: [] for name in QUESTION_COLUMNS}, "the questions")

    @classmethod
    def read(cls, path: Path, reading: ReadOptions = DEFAULTS) -> Self:
        """Read a table of questions, and merge in the answers of its store."""
        check_exists(path)
        sheet = open_with_answers(path, header=True, sheet=reading.sheet, encoding=reading.encoding)
        return cls.of_columns(sheet_columns(sheet), str(path))

    @classmethod
    def of_object(cls, given: Any) -> Self:
        """From a path, a data frame, or a dict of columns."""
        if isinstance(given, str | PathLike):
            return cls.read(Path(given))
        if not _header_of(given):
            raise InputError(
                "The answers should be what mlcc.sample returned, filled in, or the path of such a table."
            )
        if (frame := as_frame(given)) is not None:
            given = {column.name: texts_of(column) for column in frame.iter_columns()}
        texts = {str(name): [cell_text(cell).strip() for cell in cells] for name, cells in given.items()}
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
        cells = np.array(answers_in(self.columns, self.pairs, self.source), str)
        return cells != "", np.select([cells == YES, cells == NO], [1.0, 0.0], np.nan)

    @cached_property
    def designs(self) -> list[Design]:
        if "design" not in self.columns:
            raise InputError(
                f"{self.source} has no column 'design', which says how mlcc sample drew each question. For "
                "a sample that was drawn otherwise, pass --population."
            )
        designs = []
        for row, cell in enumerate(self.columns["design"]):
            if (design := Design.parse(cell)) is None:
                if version := re.match(r"v(\d+) ", cell):
                    check_format_version(self.source, int(version[1]), FORMAT_VERSION)
                raise InputError(
                    f"{self._place(row)} has the design {cell[:60]!r}, which mlcc sample did not write. "
                    "Restore it. Take out any question that was added by hand, since it would bias the "
                    "sample."
                )
            designs.append(design)
        return designs

    @property
    def slicing(self) -> Slicing | None:
        """The slicing of the rounds that were drawn by slice, or None if none was."""
        by = next((draw.stratum.by for each in self.designs for draw in each.draws if draw.stratum.by), ())
        slicing = Slicing.parse(by)
        return slicing and replace(slicing, edges=tuple(edges or () for edges in slicing.edges))

    @property
    def taught(self) -> set[str]:
        """The ids of the rows that the model has learned from."""
        pairs = zip(self.columns["id"], self.designs, strict=True)
        return {key for key, design in pairs if design.carried == TAUGHT}

    @property
    def group(self) -> str | None:
        """The column that names the groups which are left out with the taught rows."""
        return next((design.group for design in self.designs if design.group), None)

    def with_draws(self, draws: Iterable[tuple[str, str, Draw]]) -> Self:
        """Add draws, each as (id, label, draw). A question that is here already keeps its row and answer."""
        columns = {name: list(cells) for name, cells in self.columns.items()}
        row_of = {pair: row for row, pair in enumerate(self.pairs)}
        for key, label, draw in draws:
            next_row = len(columns["id"])
            row = row_of.setdefault((key, label), next_row)
            if row == next_row:
                for name, cells in columns.items():
                    cells.append({"id": key, "label": label}.get(name, ""))
            columns["design"][row] = with_draw(columns["design"][row], draw)
        return replace(self, columns=columns)

    def take(self, rows: Iterable[int]) -> Self:
        rows = list(rows)
        return replace(
            self, columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        )

    def write(self, path: Path) -> None:
        text = io.StringIO()
        rows = [self.columns, *zip(*self.columns.values(), strict=True)]
        csv.writer(text, lineterminator="\n").writerows(
            [escape_formula(cell) for cell in row] for row in rows
        )
        with new_questions(path):
            write_text(path, text.getvalue(), "questions")

    def _place(self, row: int) -> str:
        return f"{self.source}: id {self.columns['id'][row]!r} with label {self.columns['label'][row]!r}"


def save_round(drawn: Questions, earlier: Questions, after: Path, out: Path, reading: ReadOptions) -> None:
    """Write a further round, with the answers that were given while it was being drawn.

    `earlier` is `after` as it was read for the draw. Its rows are the first rows of `drawn`.
    """

    def rows_in(now: Questions) -> list[int]:
        """Where each earlier question is now, as someone may have sorted the table."""
        before, rows = _with_designs(earlier), {each: row for row, each in enumerate(_with_designs(now))}
        if rows.keys() != set(before):
            raise InputError(f"The questions in {after} changed during the draw. Run this command again.")
        return [rows[each] for each in before]

    def extend(table: TextTable) -> None:
        headers = {key: column_named(key, table.columns) or key for key in QUESTION_COLUMNS}
        rows, designs = rows_in(Questions.of_columns(table.columns, str(after))), drawn.columns["design"]
        for row, old, new in zip(rows, earlier.columns["design"], designs, strict=False):
            if new != old:
                table.set(row, headers["design"], new)
        for row in range(len(earlier), len(drawn)):
            table.append({header: drawn.columns[key][row] for key, header in headers.items()})

    if out.exists() and out.samefile(after):
        AnswerTable(after, reading.encoding).edit(extend)
        return
    with silenced():  # the first reading has said all there is to say
        now = Questions.read(after, reading)
    rows = rows_in(now)
    for name in (now.columns.keys() & drawn.columns.keys()) - {"id", "label", "design"}:
        drawn.columns[name][: len(rows)] = [now.columns[name][row] for row in rows]
    drawn.write(out)


def _with_designs(questions: Questions) -> list[tuple[str, ...]]:
    return list(zip(*(questions.columns.get(key, ()) for key in ("id", "label", "design")), strict=False))


@contextmanager
def new_questions(path: Path) -> Iterator[None]:
    """Wrap the writing of a new table, so that an earlier table's answers are neither lost nor merged in."""
    if not store_path(path).exists():
        _check_unanswered(path, None)
        yield
        return
    with open_store(path, write=True) as store:
        _check_unanswered(path, store)
        count = sum(bool(each.answers) for table in store.tables() for each in store.histories(table))
        store.retire_tables()
        yield
    if count:
        note(
            f"{store_path(path).name} keeps {counted(count, 'answer')} to an earlier table of this name. "
            "They are not used for the new one."
        )


def _check_unanswered(path: Path, store: Store | None) -> None:
    """The output was checked before the work, but someone may have answered since."""
    if path.is_file() and _has_answers(path, store):
        raise InputError(f"{path} holds answers, and would be lost. Write to another file.")


def holds_answers(path: Path) -> bool:
    """Whether it is a store, or a table of questions or suggestions in which somebody has answered."""
    if not store_path(path).exists():
        return is_store(path) or _has_answers(path, None)
    with open_store(path) as store:
        return _has_answers(path, store)


def _has_answers(path: Path, store: Store | None) -> bool:
    try:
        with silenced():
            sheet = open_sheet(path, header=True)
            keys = set(map(header_key, sheet.header))
            if not {"id", "label"} <= keys or not (store or "answer" in keys):
                return False
            columns = sheet_columns(sheet)
        if not all(map(is_blank, columns.get(column_named("answer", columns) or "", ()))):
            return True
        return store is not None and any(row.history.answers for row in merged_rows(path, columns, store))
    except EmptySheetError:
        return False
    except InputError:  # it is no table, or one damaged line hides its answers
        with path.open("rb") as file:
            return store is not None or bool(_ANSWER_HEADER.search(file.read(4096)))


def are_questions(given: Any, sheet: str | None = None) -> bool:
    """Whether this path or object is a table that `mlcc sample` made."""
    header = _header_of(given)
    if isinstance(given, str | PathLike) and Path(given).is_file():
        try:
            with silenced():
                header = open_sheet(Path(given), header=True, sheet=sheet).header
        except InputError:
            return False  # the reader of true labels will say why, or know its format
    return heads_questions(map(str, header))


def _header_of(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Mapping) else column_names(given)
