"""A sheet's columns, sorted by what they may be for."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from mlcc.data.names import are_files, folded
from mlcc.data.options import ReadOptions
from mlcc.data.table import unnamed_labels
from mlcc.data.tables.computed import add_path
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.data.tables.infer.columns import Column, columns_named, has_duplicates, headers, varies_within
from mlcc.data.tables.infer.ids import find_ids, id_header
from mlcc.data.tables.infer.label_names import find_label_names
from mlcc.data.tables.infer.values import chosen_values, find_values
from mlcc.data.tables.schema import Layout, Schema
from mlcc.errors import InputError, did_you_mean, either, listed


class Roles:
    """The columns of a sheet, sorted into ids, times, values and others.

    The attributes `chosen_*` hold what the user's flags name. The others also hold what was inferred.
    """

    def __init__(
        self,
        sheet: Sheet,
        options: ReadOptions,
        *,
        truth: bool,
        logits: bool,
        times: tuple[str, ...] | None = None,
    ) -> None:
        """`times` is given where a known layout says what names the rows."""
        self.sheet, self.options, self.truth, self._logits = sheet, options, truth, logits
        self.headless = sheet.header == unnamed_labels(len(sheet.header))
        self.expected = set(map(folded, options.expected))
        self.contents = "labels" if truth else "scores"
        self.value_flag = "--truth-column" if truth else "--score-column"
        columns = [Column(sheet, at, options, truth=truth, logits=logits) for at in range(len(sheet.header))]

        self.columns = columns

        # What the flags say.
        self.kept, self.ignored = columns_named(columns, options.keep), columns_named(columns, options.ignore)
        self.chosen_ids = ids = list(columns_named(columns, options.id).values())
        self.chosen_names = list(columns_named(columns, options.label_column).values())
        texts = self._text_column()
        self.kept |= texts
        taken = {*self.ignored.values(), *ids, *self.chosen_names, *texts.values()}
        self.chosen_values = chosen_values(
            sheet, [each for each in columns if each not in taken], options, truth
        )
        rest = [column for column in columns if column not in taken and column not in self.chosen_values]

        # What the headers and the cells suggest.
        self.ids_are_stated = bool(ids) and times is None
        self.ids = ids or find_ids(rest, list(self.kept.values()), headless=self.headless)
        if any(varies_within(self.ids, column) for column in texts.values()):  # as an author's name does
            if ids:
                raise InputError(
                    f"{sheet.source}: rows with the same {listed(headers(ids))} have different texts. Leave "
                    "--id out. To keep such rows on one side of a split, use --group."
                )
            self.ids = []
        self.times = list(columns_named(columns, times or ()).values())
        if times is None and not ids:
            self.times = [column for column in rest if column.is_time]
        if times and not self.ids:  # the table is of one recording, so the times alone name its rows
            self.options = replace(options, by_time=True)
        rest = [column for column in rest if column not in (*self.ids, *self.kept.values())]
        self.values = self.chosen_values or find_values(columns, rest, self.expected, truth=truth)
        self.others = [
            each for each in (*self.chosen_names, *rest) if each.filled and each not in self.values
        ]
        # The columns of values that count as evidence for the layout with a column per label.
        self.evident_values = [
            each for each in self.values if self.chosen_values or (each.filled and not each.is_metadata)
        ]
        if not self.ids_are_stated:
            self._join_places()

    def _join_places(self) -> None:
        """Where a site or a recording tells rows of one id apart, join it to the id, as in a path."""
        other_files = self.options.other_id.split("/")
        parts = list(columns_named(self.columns, other_files).values())
        if not len(parts) == len(other_files) > 1:
            key = [*self.ids, *(self.times if self.options.by_time or not self.truth else ())]
            streams = len(self.evident_values) > 1  # a column per label is never held whole
            places = [
                column
                for column in (*self.others, *self.kept.values())
                if column.is_place
                and column not in (*self.ids, *(() if streams else self.label_names))
                and varies_within(key, column, in_first_rows=streams)
            ]
            if not places:
                return
            parts = sorted({*self.ids, *places}, key=lambda each: (are_files(each.texts), each.position))
        position = self.sheet.header.index(add_path(self.sheet, headers(parts)))
        self.ids = [Column(self.sheet, position, self.options, truth=self.truth, logits=self._logits)]
        self.columns = [*self.columns[:position], *self.ids, *self.columns[position + 1 :]]
        self.others = [column for column in self.others if column not in parts]

    def _text_column(self) -> dict[str, Column]:
        name, options = self.options.text, self.options
        if name is None:
            return {}
        if not (found := columns_named(self.columns, [name])):
            choices = did_you_mean(name, self.sheet.header) or f" There are {listed(self.sheet.header, 8)}."
            raise InputError(
                f"{self.sheet.source} has no column {name!r}.{choices} Name the texts' with --text."
            )
        of_labels = columns_named(self.columns, (*options.label_column, *options.truth_column))
        if found[name] in of_labels.values():
            raise InputError(
                f"{self.sheet.source}: column {name!r} cannot hold both the texts and the labels."
            )
        return found

    @cached_property
    def label_names(self) -> list[Column]:
        """The columns that may hold the names of labels."""
        return self.chosen_names or find_label_names(
            self.others, self.expected, has_values=bool(self.values), headless=self.headless
        )

    def whose_first_cell(self, test: Callable[[str], object]) -> list[Column]:
        """The columns, not yet taken as numbers, whose first cell that says something passes `test`."""
        return [
            column
            for column in self.chosen_values or self.others
            if test(next((cell for cell in column.texts if cell not in ("", "[]")), ""))
        ]

    def single(self, columns: list[Column], flag: str) -> Column:
        """Return the one column, or stop and ask the user to choose among several with `flag`."""
        if len(columns) > 1:
            could_join = self.truth and flag == "--label-column"
            advice = " If they make one list, pass them all." if could_join else ""
            raise InputError(
                f"{self.sheet.source}: several columns could hold the {self.contents}. "
                f"Pass {either(flag, headers(columns))}.{advice}"
            )
        return columns[0]

    def schema(self, layout: Layout, *, by_time: bool, **fields: Any) -> Schema:
        """`by_time` makes the times part of the ids, as for the clips of a recording."""
        times = self.times if by_time or self.options.by_time else []
        if self.ids and not has_duplicates(*self.ids):
            times = [column for column in times if not column.is_date]
        ids = [*self.ids, *times]
        return Schema(layout, self.truth, headers(ids), id_header(ids, headless=self.headless), **fields)
