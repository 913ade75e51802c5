"""The runs that a command is to make, checked against their data and the runs that exist."""

import json
import os
from pathlib import Path

from mlcc.benchmark.cells import FORMAT_VERSION, StoredCell
from mlcc.benchmark.datasets import Split, load_dataset
from mlcc.benchmark.examples import Subjects, find_subjects
from mlcc.benchmark.grid import Cell, read_grid
from mlcc.benchmark.options import Options
from mlcc.benchmark.plots import FIGURE_FORMATS
from mlcc.benchmark.selection import Selection
from mlcc.benchmark.tables import parse_columns
from mlcc.console import warn
from mlcc.errors import InputError, check_choice, check_format_version, listed
from mlcc.files import check_output_folder, write_text


class Plan:
    """The selected part of a grid, and where its results go. Only `claim` writes to `out`."""

    def __init__(self, options: Options, out: Path) -> None:
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise InputError(
                "Start one `mlcc benchmark` for each device, with one --out: they share the cells."
            )
        self.whole = read_grid(options.grid, options.engine)
        if idle := self.whole.idle_entries():
            warn(f"no run uses {listed(idle)}. A variant goes by its own name, not by its method's.")
        selection = Selection(self.whole, options.table, options.only)
        self.grid, self.tables, self.to_run = selection.grid, selection.tables, selection.to_run
        self.out = out
        self.pages = out / "tables" / "-".join(selection.name_parts) if selection.name_parts else out
        check_choice("figure format", options.figure_format, FIGURE_FORMATS)
        self.columns, self.figure_format = parse_columns(options.columns), options.figure_format
        self._options, self.overwrite = options, options.overwrite
        self._base, self._marker = options.grid.parent, out / "benchmark.json"
        check_output_folder(out, "benchmark", self._marker.exists)
        self._version = self._format_version()

    def claim(self) -> None:
        """Mark `out` as a benchmark's folder."""
        if not self._marker.exists():
            write_text(self._marker, json.dumps({"format_version": FORMAT_VERSION}) + "\n")

    def cells(self, compose_in: Path) -> dict[Cell, StoredCell]:
        """Reads and checks the data sets that they use. Composed ones are written under `compose_in`."""
        grid, cells = self.grid, self.grid.cells()
        splits = self._read(list(dict.fromkeys(cell.dataset for cell in cells)), compose_in)
        stored = {
            cell: StoredCell(cell, grid, splits[cell.dataset], self.out, self._version) for cell in cells
        }
        for each in stored.values():
            # One table must not mix runs of two versions of a grid.
            if not self.overwrite and (changes := each.changes()):
                raise InputError(
                    f"{each.folder} was made from a grid that differs in {', '.join(changes)}. Add "
                    "--overwrite to train such runs again, or choose another --out."
                )
        return stored

    def _read(self, names: list[str], compose_in: Path) -> dict[str, Split]:
        """Read every data set before stopping, so that one message has all that is wrong."""
        splits, faults = {}, []
        for name in names:
            try:
                splits[name] = load_dataset(name, self.grid.datasets[name], self._base, compose_in)
            except InputError as error:
                faults.append(f"[datasets.{name}]: {error}")
        if faults and splits:
            faults.append(f"To run the other data sets, add --only dataset={','.join(splits)}.")
        if faults:
            raise InputError("\n".join(faults))
        return splits

    def subjects(self, stored: dict[Cell, StoredCell]) -> dict[str, Subjects]:
        """By data set, what --label and --example name."""
        splits = {cell.dataset: each.split for cell, each in stored.items()}
        return find_subjects(splits, self._options.labels, self._options.examples)

    def _format_version(self) -> int:
        if not self._marker.exists():
            return FORMAT_VERSION
        version = json.loads(self._marker.read_bytes()).get("format_version")
        check_format_version(self._marker, version, FORMAT_VERSION)
        return version
