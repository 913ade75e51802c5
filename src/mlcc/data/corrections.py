"""The user's true labels with the answers put in, as a new file."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mlcc.console import note, silenced
from mlcc.data.answers.reading import check_no_conflict
from mlcc.data.answers.store import NO, YES
from mlcc.data.answers.table import AnswerTable
from mlcc.data.editing.labels import EditableTable, LabelEditor
from mlcc.data.editing.records import JsonLinesTable, ParquetTable
from mlcc.data.editing.text import TextTable
from mlcc.data.ids import match_ids
from mlcc.data.matching import label_positions
from mlcc.data.names import counted
from mlcc.data.options import ReadOptions
from mlcc.data.outputs import check_output
from mlcc.data.reading import read_labels
from mlcc.data.sources import open_source
from mlcc.data.table import Table
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.data.tables.infer import infer
from mlcc.data.tables.read import read_rows
from mlcc.data.writing import check_table_path, write_table
from mlcc.errors import InputError, either
from mlcc.files import atomic_path

_EDITABLE: dict[str, type[EditableTable]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], TextTable),
    **dict.fromkeys([".jsonl", ".ndjson"], JsonLinesTable),
    **dict.fromkeys([".parquet", ".pq"], ParquetTable),
}


@dataclass
class Corrections:
    """`out` is a copy of `truth` with only the changes. In another format, it has a column for each label."""

    truth: Path
    reading: ReadOptions
    out: Path
    answers: AnswerTable
    overwrite: bool

    def check(self) -> None:
        """Refuse now what would otherwise fail after the last answer."""
        self._places(read_labels(self.truth, self.reading))
        if self._editable_sheet() is None:
            check_table_path(self.out)

    def write(self) -> None:
        """Unsure and unanswered entries stay as they were."""
        histories = self.answers.histories
        check_no_conflict(self.answers.path, histories, self.answers.encoding)
        with silenced():  # `check` has said how the file is read
            given, sheet = read_labels(self.truth, self.reading).with_ids(), self._editable_sheet()
        corrected, places = replace(given, values=given.values.copy()), self._places(given)
        for history in histories:
            if history.value in (YES, NO):
                corrected.values[places[history.question[:2]]] = history.value == YES
        changes = np.argwhere((corrected.values != given.values) & ~np.isnan(corrected.values)).tolist()
        # Someone may have edited what an earlier call wrote.
        check_output(self.out, "corrected labels", self.truth, overwrite=self.overwrite)
        if sheet is None:
            write_table(self.out, corrected, "corrected labels")
        else:
            content = self._edited(sheet, corrected, changes)
            with atomic_path(self.out, "corrected labels") as partial:
                partial.write_bytes(content)
        form = "" if sheet else " It has the ids and a column for each label, and no other columns."
        note(f"Wrote {self.out}, with {counted(len(changes), 'label')} corrected.{form}")

    def _places(self, given: Table) -> dict[tuple[str, ...], tuple[int, int]]:
        """The row and the column of each question."""
        pairs = [history.question[:2] for history in self.answers.histories]
        ids, names = (list(dict.fromkeys(each)) for each in zip(*pairs, strict=True))
        rows = self._found(ids, match_ids(ids, given.with_ids().ids or [], self.answers.path, self.truth))
        columns = self._found(names, label_positions(given, names))
        return {(key, name): (rows[key], columns[name]) for key, name in pairs}

    def _found(self, names: list[str], places: list[int | None]) -> dict[str, int]:
        if None in places:
            name = names[places.index(None)]
            raise InputError(f"{self.answers.path} asks about {name!r}, which {self.truth} does not have.")
        return {name: place for name, place in zip(names, places, strict=True) if place is not None}

    def _editable_sheet(self) -> Sheet | None:
        suffix = self.truth.suffix.lower()
        if suffix != self.out.suffix.lower() or suffix not in _EDITABLE:
            return None
        with silenced():
            source = open_source(self.truth, self.reading, truth=True)
        return source if isinstance(source, Sheet) else None

    def _edited(self, sheet: Sheet, corrected: Table, changes: list[list[int]]) -> bytes:
        try:
            with silenced():
                table = _EDITABLE[self.truth.suffix.lower()](self.truth, sheet)
                schema = infer(sheet, self.reading, truth=True)
                (rows,) = read_rows(sheet, schema)
                ids, names = rows.with_ids().ids or [], self.reading.names or schema.names
                editor, keys = LabelEditor(table, schema, ids, names), corrected.ids or []
                for row, label in changes:
                    editor.set(keys[row], corrected.labels[label], bool(corrected.values[row, label]))
                content = table.content()
                self._check_reads_as(content, corrected)
        except InputError as error:
            other = self.out.with_suffix(".parquet" if self.out.suffix.lower() == ".csv" else ".csv")
            raise InputError(
                f"The layout of {self.truth} cannot hold these corrections. {error} The answers are saved. "
                f"For a table with a column for each label, pass {either('--out', [str(other)])}."
            ) from None
        return content

    def _check_reads_as(self, content: bytes, wanted: Table) -> None:
        """One change can alter what others mean, as a first label does in a row that was wholly unknown."""
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, self.truth.name)).write_bytes(content)
            found = read_labels(copy, self.reading).with_ids()
        row_of = {key: row for row, key in enumerate(found.ids or [])}
        if row_of.keys() != set(wanted.ids or []):
            raise InputError("Its ids would be read otherwise.")
        values = found.values[[row_of[key] for key in wanted.ids or []]]
        for label, column in enumerate(label_positions(found, wanted.labels)):
            expected = wanted.values[:, label]
            # A list cannot name a label that is no longer present in any row.
            read = np.where(np.isnan(expected), np.nan, 0) if column is None else values[:, column]
            if not np.array_equal(read, expected, equal_nan=True):
                raise InputError(f"They would change other entries of {wanted.labels[label]!r}.")
