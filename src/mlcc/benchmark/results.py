"""What a benchmark writes: results.csv, the tables, the figures and the page."""

import csv
import io
from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from mlcc.benchmark import answer, plots, table_files, tables
from mlcc.benchmark.cells import StoredCell
from mlcc.benchmark.examples import Subjects
from mlcc.benchmark.figures import paper_figures
from mlcc.benchmark.grid import Cell
from mlcc.benchmark.page import write_page
from mlcc.benchmark.plan import Plan
from mlcc.console import progress
from mlcc.files import is_unedited_output, remove_abandoned_partials, write_text
from mlcc.training.devices import Devices

_HEADER = (*Cell._fields, *(column.key for column in tables.ALL_COLUMNS), "run")


class Results:
    def __init__(self, plan: Plan, stored: dict[Cell, StoredCell]) -> None:
        self.plan, self.stored = plan, stored

    def write_csv(self) -> None:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(_HEADER)
        before = self._rows_before()
        for cell in self.plan.whole.cells():
            if cell not in self.stored:  # its data was not read, and need not be at hand
                if row := before.get(tuple(map(str, cell))):
                    writer.writerow(row)
            elif (each := self.stored[cell]).done:
                values = (each.metric(*column) for column in tables.ALL_COLUMNS)
                writer.writerow([*cell, *values, each.run.relative_to(self.plan.out).as_posix()])
        write_text(self.plan.out / "results.csv", text.getvalue())

    def _rows_before(self) -> dict[tuple[str, ...], list[str]]:
        file = self.plan.out / "results.csv"
        lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines() if file.exists() else []
        return {
            tuple(row.get(key, "") for key in Cell._fields): [row.get(key, "") for key in _HEADER]
            for row in csv.DictReader(lines)
        }

    def write_all(self, failures: dict[Cell, str], subjects: dict[str, Subjects], devices: Devices) -> str:
        """Write the CSV file, the tables, the figures and the page.

        Return the first table's verdict in words.
        """
        self.write_csv()
        grid, pages = self.plan.grid, self.plan.pages
        for folder in (pages, pages / "figures"):
            remove_abandoned_partials(folder)
        done = {cell: each for cell, each in self.stored.items() if each.done}
        made = self._tables(done)
        all_tables = list(made.values())
        write_text(pages / "tables.md", table_files.as_markdown(grid.title, all_tables))
        write_text(pages / "tables.tex", table_files.as_latex(all_tables))
        for (number, dataset), table in made.items():
            self._save(partial(table_files.as_figure, table), f"{dataset}-table-{number}")

        # The ranking and the figures are of the first table that has results.
        first = min((number for number, _ in made), default=0)
        ranked = [table for (number, _), table in made.items() if number == first]
        sheets = {}
        for dataset in (table.dataset for table in ranked):
            finished = tables.finished_cells(self.plan.tables[first], dataset, done)
            runs = {
                model: {name: seeds[0] for name, seeds in each.items()} for model, each in finished.items()
            }
            sheets[dataset] = paper_figures(runs, subjects[dataset], devices)
            with progress("Drawing figures", len(sheets[dataset])) as advance:
                for name, sheet in sheets[dataset].items():
                    self._save(sheet.as_figure, f"{dataset}-{name}")
                    advance(1)
        write_page(pages / "report.html", grid.title, ranked, all_tables, sheets, failures)
        headline = answer.answer(ranked, len(failures)).headline
        return " ".join(filter(None, [headline, answer.by_other_measures(ranked), *answer.warning(ranked)]))

    def _tables(self, done: dict[Cell, StoredCell]) -> dict[tuple[int, str], tables.ResultTable]:
        """Build the tables that have something to show, keyed by their number and their data set."""
        grid, specs = self.plan.grid, self.plan.tables
        wanted = [(number, name) for number, spec in specs.items() for name in grid.datasets_of(spec)]
        made: dict[tuple[int, str], tables.ResultTable] = {}
        shown: set[Cell] = set()
        with progress("Telling differences from noise", len(wanted)) as advance:
            for number, dataset in wanted:
                cells = set(specs[number].cells_on(dataset))
                finished = cells & done.keys()
                # An ablation whose own runs have not begun would only repeat a row of an earlier table.
                if finished == cells or finished - shown:
                    made[number, dataset] = tables.build(
                        grid, specs[number], dataset, done, self.plan.columns
                    )
                    shown |= finished
                advance(1)
        return made

    def _save(self, draw: Callable[..., Figure], name: str) -> None:
        """Write the format that was asked for, and renew any other that would show older results."""
        for suffix in plots.FIGURE_FORMATS:
            path = self.plan.pages / "figures" / f"{name}.{suffix}"
            if suffix == self.plan.figure_format or (path.exists() and is_unedited_output(path, "picture")):
                # A PDF or an SVG goes into a document, which has captions of its own.
                plots.save(draw(captioned=suffix == "png"), path)
