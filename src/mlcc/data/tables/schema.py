"""How a sheet holds its labels or scores."""

from dataclasses import dataclass, field
from typing import Literal

from mlcc.errors import listed

Layout = Literal["wide", "long", "lists", "vectors", "named values"]
BRACKETS = "[]"  # as a separator: lists as Python, JSON and numpy print them


@dataclass(frozen=True)
class Schema:
    """All that a reader needs to know. Columns go by their headers.

    layout          name_columns                 value_columns
    wide            none: `labels` names them    one for each label
    long            a label in each cell         one, or none where each listed pair is present
    lists           the labels present           none
    vectors         none: the labels are places  a value for every label in each cell
    named values    a list of labels             their values; or none, and one cell holds both
    """

    layout: Layout
    truth: bool  # whether the values are true labels, or scores
    id_columns: tuple[str, ...] = ()  # together they name a row
    id_header: str = "id"  # what an output calls the ids
    name_columns: tuple[str, ...] = ()
    value_columns: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    separator: str = ""  # inside a cell; empty where a cell is one name
    blank: float = float("nan")  # the true label that an empty cell or an unlisted pair stands for
    blank_was_stated: bool = False  # by a flag or a known layout, and not by default
    null_is_unknown: bool = False  # in a column of lists that also has empty texts
    unknown: str | None = None  # the value that marks a true label as unknown
    names: tuple[str, ...] = ()  # of labels that the sheet only numbers
    other_columns: dict[str, str] = field(default_factory=dict)  # kept as text, under the caller's spelling
    left_out: tuple[str, ...] = ()  # those of them that no flag names
    sparse: bool = False  # whether the table is to hold only the listed pairs
    known_as: str = ""  # the name of the known layout that it follows
    no_label: tuple[str, ...] = ()  # names that only say that a row exists

    def describe(self) -> str:
        names, values = listed(self.name_columns, 3), listed(self.value_columns, 1)
        layout = {
            "wide": f"a column per label ({values})",
            "long": f"a row per id and {names}" + (f" with the value in {values}" if values else ""),
            "lists": f"lists in {names}{self._split()}" if self.separator else f"one label a row in {names}",
            "vectors": f"vectors in {values}",
            "named values": f"labels in {names} with their values" + (f" in {values}" if values else ""),
        }[self.layout]
        ids = f"ids in {listed(self.id_columns)}" if self.id_columns else "no ids"
        return ", ".join(filter(None, (self.known_as, layout, ids)))

    def _split(self) -> str:
        wording = {BRACKETS: "", " ": " split at spaces"}
        return wording.get(self.separator, f" split at {self.separator!r}")
