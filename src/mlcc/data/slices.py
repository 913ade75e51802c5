"""`Slicing`: the columns that cut rows into slices, with the bands of those that hold a quantity."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.data.frames import as_frame, column_name_of, column_names, row_texts
from mlcc.data.names import heads_groups, heads_quantity, natural_order
from mlcc.data.table import Table
from mlcc.errors import InputError, did_you_mean, listed, quoted
from mlcc.flags import typed

MAX_SLICES = 100
UNNAMED = "slice"  # what a column is called that came as a bare array
_MAX_VALUES_WITHOUT_BANDS = 12  # so that months and grades stay as they are
_MAX_COLUMNS = 6  # of two values each, one more would give too many slices
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:e[+-]?[0-9]+)?"
_WITH_EDGES = re.compile(rf"(?P<column>.+):(?:each|(?P<edges>{_NUMBER}(?:, ?{_NUMBER})*))")
_WHOLE_AS_FLOAT = re.compile(r"(-?[0-9]+)\.0")
_MISSING = ("", "na", "n/a", "nan", "null", "none", "?")

Edges = tuple[float, ...]


@dataclass(frozen=True)
class Slicing:
    """A row's slice is the combination of its values, or of its bands, in all the columns."""

    columns: tuple[str, ...]
    # For each column, where its bands meet. Empty where each value stands alone, and None until `fitted`.
    edges: tuple[Edges | None, ...]

    @classmethod
    def parse(cls, by: "str | Iterable[str] | Slicing | None") -> "Slicing | None":
        """From the values of --by: `view`, `age`, `age:40,60` for given edges, or `age:each` for no bands."""
        if by is None or isinstance(by, Slicing):
            return by
        edges = dict(map(_column_and_edges, [by] if isinstance(by, str) else by))
        return cls(tuple(edges), tuple(edges.values())) if edges else None

    def fitted(self, rows: Any) -> Self:
        """Choose the edges that are still None from these rows, which may be anything that `names` takes."""
        edges = tuple(
            _default_edges(column, cells) if given is None else given
            for column, given, cells in zip(self.columns, self.edges, self._cells(rows), strict=True)
        )
        fitted = type(self)(self.columns, edges)
        if (count := len(np.unique(fitted.names(rows)))) > MAX_SLICES:
            given = "--by" if self.columns == (UNNAMED,) else typed("--by", *self.columns)
            raise InputError(
                f"{given} gives {count:,} slices, and the most is {MAX_SLICES}. Slice "
                "by fewer or coarser columns. For rows that belong together, use `--group`, or groups= in "
                "Python."
            )
        return fitted

    def names(self, rows: Any) -> NDArray[np.str_]:
        """The slice of each row, such as `AP`, or with several columns `view=AP, 40<=age<60`.

        `rows` is a table, a frame or a mapping that has the columns, or the values of a single column.
        Plain values in place of columns are one row.
        """
        parts = []
        for column, edges, cells in zip(self.columns, self.edges, self._cells(rows), strict=True):
            values, value_of_row = np.unique(np.asarray(cells, str), return_inverse=True)
            prefix = f"{column}=" if len(self.columns) > 1 else ""
            texts = values.tolist()
            names = _bands(column, edges, texts) if edges else [prefix + _plain(text) for text in texts]
            parts.append(np.array(names, object)[value_of_row])
        if len(set(map(len, parts))) > 1:
            raise InputError(
                f"The columns {listed(self.columns)} differ in length. Give a value for each row."
            )
        return np.array(parts[0] if len(parts) == 1 else list(map(", ".join, zip(*parts, strict=True))), str)

    def sort_key(self, name: str) -> list[Any]:
        """A sort key for the names of slices, by which bands rise and 2 comes before 10."""
        for column, edges in zip(self.columns, self.edges, strict=True):
            for at, band in enumerate(_band_names(column, edges) if edges else ()):
                name = re.sub(f"(?:^|(?<=, )){re.escape(band)}(?=$|, )", str(at), name)
        return natural_order(name)

    def arguments(self) -> list[str]:
        """The values of --by that give this slicing."""
        arguments = []
        for column, edges in zip(self.columns, self.edges, strict=True):
            if edges:
                arguments.append(f"{column}:{','.join(map(_short, edges))}")
            else:
                arguments.append(f"{column}:each" if edges == () and heads_quantity(column) else column)
        return arguments

    def to_list(self) -> list[dict[str, Any]]:
        """A fitted slicing as JSON."""
        pairs = zip(self.columns, self.edges, strict=True)
        return [{"column": column, "edges": list(edges or ())} for column, edges in pairs]

    @classmethod
    def from_list(cls, stored: Any) -> Self:
        try:
            edges = {each["column"]: tuple(map(float, each["edges"])) for each in stored}
            if edges and all(isinstance(name, str) and _are_rising(each) for name, each in edges.items()):
                return cls(tuple(edges), tuple(edges.values()))
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError(f"The stored slices {quoted(stored)} are no list of columns with rising edges.")

    def values_in(self, given: Any) -> list[Any]:
        """What a table, a frame or a mapping holds for each column. Anything else is the only column."""
        source, held = "by=", given
        if isinstance(given, Table):
            source, held = given.source, {given.id_column: given.ids} if given.ids else {}
            held |= given.columns
        elif (frame := as_frame(given)) is not None:
            source, held = "The data frame", {str(column.name): column for column in frame.iter_columns()}
        elif not isinstance(given, Mapping):
            if len(self.columns) > 1:
                raise InputError(
                    f"The slices go by {listed(self.columns)}. Give by= a frame or a dict of these."
                )
            return [given]
        held = {_column_and_edges(str(name))[0]: values for name, values in held.items()} | dict(held)
        for column in self.columns:
            if column not in held:
                raise InputError(
                    f"{source} has no column {column!r}, which says what slice each row is in."
                    + (did_you_mean(column, map(str, held)) or " Add it.")
                )
        return [held[column] for column in self.columns]

    def _cells(self, rows: Any) -> list[Sequence[str]]:
        columns = self.values_in(rows)
        return columns if isinstance(rows, Table) else [row_texts(each, "by") for each in columns]


def slicing_of(
    by: Any, stored: Slicing | None = None, *, has_columns: bool = True
) -> tuple[Slicing | None, list[Any]]:
    """From the argument `by`: the slicing, and for each column either its values or its name in a frame.

    `has_columns` says whether the input has named columns, without which a list of texts holds values.
    """
    if by is None or isinstance(by, Slicing):
        slicing = stored or by
        return slicing, list(slicing.columns) if slicing else []
    if isinstance(by, str) or (has_columns and _could_name_columns(by)):
        named = Slicing.parse(by)
        assert named is not None
        if stored is None or set(stored.columns) == set(named.columns):
            return stored or named, list((stored or named).columns)
        if isinstance(by, str) and len(stored.columns) == 1:  # the column has another name here
            return stored, list(named.columns)
    headers = list(by) if isinstance(by, Mapping) else column_names(by)
    slicing = stored or Slicing.parse(map(str, headers or [column_name_of(by) or UNNAMED]))
    assert slicing is not None
    return slicing, slicing.values_in(by)


def _could_name_columns(by: Any) -> bool:
    """Whether `by` is a list of column names. A list with a value for each row would have repeats."""
    is_short_list = isinstance(by, list | tuple) and 0 < len(by) <= _MAX_COLUMNS
    return is_short_list and all(isinstance(name, str) for name in by) and len(set(by)) == len(by)


def _column_and_edges(argument: str) -> tuple[str, Edges | None]:
    if not (match := _WITH_EDGES.fullmatch(argument)):
        return argument, None
    edges = tuple(map(float, match["edges"].split(","))) if match["edges"] else ()
    if not _are_rising(edges):
        raise InputError(f"The edges in {argument!r} must rise, as in 'age:40,60'.")
    return match["column"], edges


def _are_rising(edges: Edges) -> bool:
    return all(np.isfinite(edges)) and all(low < high for low, high in pairwise(edges))


def _plain(text: str) -> str:
    """One spelling for a value, whether it came from a CSV file, from Parquet or from pandas."""
    match = _WHOLE_AS_FLOAT.fullmatch(text)
    return match[1] if match else {"true": "True", "false": "False"}.get(text, text)


def _number(text: str) -> float:
    return np.nan if text.lower() in _MISSING else float(text)


def _default_edges(column: str, cells: Sequence[str]) -> Edges:
    """The quartiles of a quantity, as round numbers. Whole numbers may instead be codes, as of sites."""
    try:
        numbers = np.array(list(map(_number, cells)))
    except ValueError:
        return ()
    numbers = numbers[np.isfinite(numbers)]
    count = len(np.unique(numbers))
    is_quantity = (
        heads_quantity(column) or (numbers % 1).any() or (count > MAX_SLICES and not heads_groups(column))
    )
    if count <= _MAX_VALUES_WITHOUT_BANDS or not is_quantity:
        return ()
    quartiles = np.quantile(numbers, [0.25, 0.5, 0.75], method="higher")
    spread = quartiles[-1] - quartiles[0] or np.ptp(numbers)
    edges = np.unique(quartiles.round(-int(np.floor(np.log10(spread / 2)))))
    edges = edges[edges > numbers.min()]
    # Where most rows share the lowest value, they are one band and the others are another.
    return tuple(edges.tolist()) or (float(numbers[numbers > numbers.min()].min()),)


def _bands(column: str, edges: Edges, texts: list[str]) -> list[str]:
    try:
        numbers = np.array(list(map(_number, texts)))
    except ValueError as error:
        raise InputError(f"Column {column!r} is cut into bands, so it must hold numbers: {error}.") from None
    bands = _band_names(column, edges)
    return [bands[at] for at in np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, "right"))]


def _band_names(column: str, edges: Edges) -> list[str]:
    ends = list(map(_short, edges))
    inner = (f"{low}<={column}<{high}" for low, high in pairwise(ends))
    return [f"{column}<{ends[0]}", *inner, f"{column}>={ends[-1]}", f"{column} missing"]


def _short(edge: float) -> str:
    return repr(edge).removesuffix(".0")
