"""What a benchmark writes: results.csv, the tables, the figures and the page."""

import csv
import io

from matplotlib.figure import Figure

from mlcc.benchmark import answer, plots, table_files, tables
from mlcc.benchmark.cells import StoredCell
from mlcc.benchmark.examples import Subjects
from mlcc.benchmark.figures import paper_figures
from mlcc.benchmark.grid import Cell
from mlcc.benchmark.page import write_page
from mlcc.benchmark.plan import Plan
from mlcc.console import progress
from mlcc.files import remove_abandoned_partials, write_text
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
        for (index, dataset), table in made.items():
            self._save(table_files.as_figure(table), f"{dataset}-table-{index + 1}")

        # The ranking and the figures are of the first table that has results.
        first = min((index for index, _ in made), default=0)
        ranked = [table for (index, _), table in made.items() if index == first]
        sheets = {}
        for dataset in (table.dataset for table in ranked):
            finished = tables.finished_cells(grid.tables[first], dataset, done)
            runs = {
                model: {name: seeds[0] for name, seeds in each.items()} for model, each in finished.items()
            }
            sheets[dataset] = paper_figures(runs, subjects[dataset], devices)
            with progress("Drawing figures", len(sheets[dataset])) as advance:
                for name, sheet in sheets[dataset].items():
                    # A PDF or an SVG goes into a document, which has captions of its own.
                    self._save(
                        sheet.as_figure(captioned=self.plan.figure_format == "png"), f"{dataset}-{name}"
                    )
                    advance(1)
        write_page(pages / "report.html", grid.title, ranked, all_tables, sheets, failures)
        headline = answer.answer(ranked, len(failures)).headline
        return " ".join(filter(None, [headline, answer.by_other_measures(ranked), *answer.warning(ranked)]))

    def _tables(self, done: dict[Cell, StoredCell]) -> dict[tuple[int, str], tables.ResultTable]:
        """Build the tables that have a finished run, keyed by their index in the grid and their data set."""
        grid, made = self.plan.grid, {}
        wanted = [(index, name) for index, spec in enumerate(grid.tables) for name in grid.datasets_of(spec)]
        with progress("Telling differences from noise", len(wanted)) as advance:
            for index, dataset in wanted:
                if table := tables.build(grid, grid.tables[index], dataset, done, self.plan.columns):
                    made[index, dataset] = table
                advance(1)
        return made

    def _save(self, figure: Figure, name: str) -> None:
        plots.save(figure, self.plan.pages / "figures" / f"{name}.{self.plan.figure_format}")
