"""Setting one true label in a table, in the table's own layout and spelling."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa

from mlcc.data.editing.records import JsonLinesTable, ParquetTable
from mlcc.data.editing.text import TextTable
from mlcc.data.names import folded, header_key
from mlcc.data.numbered import are_numbered
from mlcc.data.tables import lists
from mlcc.data.tables.cells import parse_truth
from mlcc.data.tables.schema import BRACKETS, Schema
from mlcc.errors import InputError

EditableTable = TextTable | JsonLinesTable | ParquetTable
# Headers that say who gave a label, and when or how. They are never copied to another person's answer.
_AUTHOR = re.compile(r"(annotator|rater|label+er|worker|reviewer|reader|coder|tagger)(id|name|email)?|.*edby")
_ANNOTATION = re.compile(r"(annotat|label+|review|rat|creat|updat)(ed|ion|ing)(at|on|date|time|id)|leadtime")


class LabelEditor:
    """`ids` has the id of each of the table's rows, and `names` those of labels that it only numbers."""

    def __init__(self, table: EditableTable, schema: Schema, ids: list[str], names: Sequence[str]) -> None:
        self._table, self._schema, self._names = table, schema, names
        self._rows_of: dict[str, list[int]] = defaultdict(list)
        for row, key in enumerate(ids):
            self._rows_of[key].append(row)
        values = self._values_by_spelling()
        self._lists_only_present = schema.blank == 0 and all(value == 1 for value in values.values())
        self._spellings = _usual_spellings(values, schema)
        self._lists = Counter(cell for column in schema.name_columns for cell in table.columns[column])
        self._labels = self._label_spellings()

    def set(self, key: str, label: str, is_present: bool, who: str) -> None:
        if label in self._names and are_numbered(list(self._labels.values())):
            number = self._names.index(label)
            label = self._labels.get(f"label_{number}", str(number))
        label, rows, layout = self._labels.get(folded(label), label), self._rows_of[key], self._schema.layout
        if layout == "long":
            self._set_pair(rows, label, is_present, who)
            return
        for row in rows:  # a row may be repeated
            if layout == "wide":
                column = self._schema.value_columns[self._schema.labels.index(label)]
                self._table.set(row, column, self._spellings[is_present])
            elif layout == "vectors":
                (column,) = self._schema.value_columns
                values = self._split(self._table.columns[column][row])
                values[int(label)] = self._spellings[is_present]
                self._table.set(row, column, self._joined(values))
            elif layout == "lists":
                self._set_in_list(row, label, is_present)
            else:
                raise InputError("It has labels and their values in one cell.")

    def _set_pair(self, rows: list[int], label: str, is_present: bool, who: str) -> None:
        """Where the table lists only the labels present, a pair that is absent has no row."""
        table, (column,) = self._table, self._schema.name_columns
        values = dict.fromkeys(self._schema.value_columns, self._spellings[is_present])
        own = [row for row in rows if folded(table.columns[column][row]) == folded(label)]
        if self._lists_only_present and not is_present:
            for row in own:
                if len(rows) > 1:
                    table.remove(row)
                    rows.remove(row)
                else:  # the id stays in the table, with no label
                    table.set(row, column, "")
        elif targets := own or [row for row in rows if not table.columns[column][row]][:1]:
            for row in targets:
                for name, text in (values if own else {column: label} | values).items():
                    table.set(row, name, text)
        else:
            shared = {name: table.columns[name][rows[0]] for name in self._id_columns}
            table.append(shared | self._signature(who) | {column: label} | values)

    def _signature(self, who: str) -> dict[str, str]:
        """The cells of a new row that tell of its author. A column of numbered authors stays empty."""
        cells = {}
        for name, column in self._table.columns.items():
            if name in self._schema.id_columns:
                continue
            if _AUTHOR.fullmatch(header_key(name)):
                cells[name] = "" if all(cell.isdigit() for cell in column if cell) else who
            elif _ANNOTATION.fullmatch(header_key(name)):
                cells[name] = ""
        return cells

    def _set_in_list(self, row: int, label: str, is_present: bool) -> None:
        """Several columns are slots that make the list together."""
        cells = {column: self._table.columns[column][row] for column in self._schema.name_columns}
        if not is_present:
            for column, cell in cells.items():
                kept = [name for name in self._split(cell) if folded(name) != folded(label)]
                if kept != self._split(cell):
                    self._table.set(row, column, self._joined(kept))
        elif free := [column for column, cell in cells.items() if self._schema.separator or not cell]:
            self._table.set(row, free[0], self._joined([*self._split(cells[free[0]]), label]))
        else:
            raise InputError(f"Row {row + 1:,} has no free cell for a further label.")

    def _split(self, cell: str) -> list[str]:
        return lists.split(cell, self._schema.separator, "A cell")

    def _joined(self, items: list[str]) -> str:
        """As the table's longest list is written."""
        separator, example = self._schema.separator, self._longest_list
        if separator != BRACKETS:
            return (f"{separator} " if f"{separator} " in example else separator).join(items)
        if example[1:2] == "'":
            items = list(map(repr, items))
        elif example[1:2] == '"':
            items = [json.dumps(item, ensure_ascii=False) for item in items]
        is_spaced = "," not in example and len(self._split(example)) > 1  # as numpy prints it
        comma = " " if is_spaced else "," if "," in example and ", " not in example else ", "
        return example[0] + comma.join(items) + example[-1]

    @cached_property
    def _longest_list(self) -> str:
        cells = self._lists or self._table.columns[self._schema.value_columns[0]][:1]
        return max(cells, key=lambda cell: len(self._split(cell)))

    @cached_property
    def _id_columns(self) -> list[str]:
        """Those that say the same in all the rows of an id, and so belong in its new rows too."""
        return [
            name
            for name, cells in self._table.columns.items()
            if all(cells[row] == cells[rows[0]] for rows in self._rows_of.values() for row in rows)
        ]

    def _label_spellings(self) -> dict[str, str]:
        if self._schema.layout == "vectors":
            return {}
        listed = self._lists if self._schema.layout in ("lists", "long") else ()
        labels = [*self._schema.labels, *(name for cell in listed for name in self._split(cell))]
        return {folded(label): label for label in labels}

    def _values_by_spelling(self) -> dict[str, float]:
        """Each way in which the table writes a value, the commonest first."""
        schema = self._schema
        counts = Counter(cell for column in schema.value_columns for cell in self._table.columns[column])
        if schema.layout == "vectors":
            counts = Counter(value for cell in counts for value in self._split(cell))
        texts = [text for text, _ in counts.most_common()]
        values = parse_truth(pa.array(texts, pa.string()), schema.unknown)[0].tolist() if texts else []
        return dict(zip(texts, values, strict=True))


def _usual_spellings(values: dict[str, float], schema: Schema) -> dict[bool, str]:
    """How to write present and absent."""
    present = next((text for text, value in values.items() if value == 1), "1")
    absent = next((text for text, value in values.items() if value in (0, -1)), None)
    return {True: present, False: absent or ("" if schema.blank == 0 and "" in values else "0")}
