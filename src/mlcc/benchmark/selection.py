"""The part of a grid that `--table` and `--only` pick."""

import re
from collections.abc import Sequence

from mlcc.benchmark.grid import Cell, Grid, TableSpec
from mlcc.errors import InputError, check_choice, listed


class Selection:
    """`tables` are what is reported, by their number in the grid, and `to_run` the cells to train."""

    def __init__(self, whole: Grid, table: str | None = None, only: Sequence[str] = ()) -> None:
        self._whole = whole
        self.tables: dict[int, TableSpec] = dict(enumerate(whole.tables, 1))
        self.name_parts: list[str] = []  # empty where the tables are those of the whole grid
        if table is not None:
            self._keep_table(table_number(whole, table))
        wanted = _wanted_values(only, whole.cells())
        matching = _matching(self.grid.cells(), wanted, [] if table is None else [f"--table {table}"])
        if "dataset" in wanted:
            self._keep_datasets(wanted["dataset"])
        self.to_run = whole.with_teachers(matching)

    @property
    def grid(self) -> Grid:
        """The grid with these tables alone."""
        return self._whole.model_copy(update={"tables": list(self.tables.values())})

    def _keep_table(self, number: int) -> None:
        self.tables = {number: self.tables[number]}
        self.name_parts += [str(number), *_words(self.tables[number].title[:60])]

    def _keep_datasets(self, wanted: set[str]) -> None:
        """The other data sets are then not read, so they need not be on this machine."""
        if wanted >= {cell.dataset for cell in self.grid.cells()}:
            return
        self.tables = {
            number: table.model_copy(update={"datasets": kept})
            for number, table in self.tables.items()
            if (kept := [name for name in self._whole.datasets_of(table) if name in wanted])
        }
        self.name_parts += sorted(wanted)


def _matching(cells: list[Cell], wanted: dict[str, set[str]], earlier_picks: list[str]) -> list[Cell]:
    """Apply one key after another, so that the error can name the one that leaves no run."""
    for key, values in wanted.items():
        pick = f"{key}={','.join(sorted(values))}"
        present = dict.fromkeys(str(getattr(cell, key)) for cell in cells)
        if values.isdisjoint(present):
            raise InputError(
                f"No run fits {pick} together with {' and '.join(earlier_picks)}. There, {key} can be "
                f"{listed(present, 12)}."
            )
        cells = [cell for cell in cells if str(getattr(cell, key)) in values]
        earlier_picks = [*earlier_picks, pick]
    return cells


def _wanted_values(only: Sequence[str], cells: list[Cell]) -> dict[str, set[str]]:
    """Parses arguments such as "method=nll,ls". A value may hold "=" itself, as the variant "K=5" does."""
    wanted: dict[str, set[str]] = {}
    for argument in only:
        key, _, values = (part.strip() for part in argument.partition("="))
        if not values:
            raise InputError(
                f"--only takes a key and its values, as in --only method=nll,ls, and got {argument!r}."
            )
        check_choice("key of --only", key, Cell._fields)
        present = dict.fromkeys(str(getattr(cell, key)) for cell in cells)
        for value in map(str.strip, values.split(",")):
            check_choice(key, value, present)
            wanted.setdefault(key, set()).add(value)
    return wanted


def table_number(grid: Grid, asked: str) -> int:
    """`asked` is a table's number from 1, its title, or the first words of that."""
    titles = {number: _words(table.title) for number, table in enumerate(grid.tables, 1)}
    words = _words(asked)
    found = (
        [number for number in titles if asked == str(number)]
        or [number for number, title in titles.items() if title == words]
        or [number for number, title in titles.items() if words and title[: len(words)] == words]
    )
    if len(found) == 1:
        return found[0]
    offer = "".join(f"\n  {number}  {grid.tables[number - 1].title}" for number in found or titles)
    raise InputError(f"--table {asked!r} fits {len(found) or 'none'} of the tables. Give a number:{offer}")


def _words(title: str) -> list[str]:
    return re.findall(r"\w+", title.casefold())
