"""The part of a grid that `--table` and `--only` pick."""

import re
from collections.abc import Sequence

from mlcc.benchmark.grid import Cell, Grid
from mlcc.errors import InputError, check_choice


class Selection:
    """`grid` is what the tables report on, and `to_run` the cells of it that this command trains."""

    def __init__(self, whole: Grid, table: str | None = None, only: Sequence[str] = ()) -> None:
        self.grid = whole
        self.name_parts: list[str] = []  # empty where the tables are those of the whole grid
        if table is not None:
            self._keep_table(table_number(whole, table))
        wanted = _wanted_values(only, self.grid.cells())
        if "dataset" in wanted:
            self._keep_datasets(wanted["dataset"])
        matching = [
            cell
            for cell in self.grid.cells()
            if all(str(getattr(cell, key)) in values for key, values in wanted.items())
        ]
        if not matching:
            raise InputError(
                f"No run fits all of {', '.join(only)}. --dry-run without --only lists the runs."
            )
        self.to_run = self.grid.with_teachers(matching)

    def _keep_table(self, number: int) -> None:
        chosen = self.grid.tables[number - 1]
        self.grid = self.grid.model_copy(update={"tables": [chosen]})
        self.name_parts += [str(number), *_words(chosen.title[:60])]

    def _keep_datasets(self, wanted: set[str]) -> None:
        """The other data sets are then not read, so they need not be on this machine."""
        grid = self.grid
        if wanted == {cell.dataset for cell in grid.cells()}:
            return
        tables = [
            table.model_copy(update={"datasets": kept})
            for table in grid.tables
            if (kept := [name for name in grid.datasets_of(table) if name in wanted])
        ]
        self.grid = grid.model_copy(update={"tables": tables})
        self.name_parts += sorted(wanted)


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
