"""Tables of means over seeds, with the differences that are within noise marked as such."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

from mlcc.benchmark import published
from mlcc.benchmark.cells import RECORDED_METRICS, StoredCell
from mlcc.benchmark.grid import Cell, Grid, TableSpec
from mlcc.errors import check_choice
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import Comparison
from mlcc.report.names import joined
from mlcc.report.numbers import number

_MODEL_TITLES = {"ssgrl": "SSGRL", "mlgcn": "ML-GCN", "ctran": "C-Tran"}
DAGGER = "†"


class Column(NamedTuple):
    metric: str
    calibrated: bool = False

    @property
    def key(self) -> str:
        """Its name in results.csv and for --columns."""
        return f"calibrated_{self.metric}" if self.calibrated else self.metric

    @property
    def title(self) -> str:
        name = "plain mAP" if self.metric == "map" else METRICS[self.metric].short_title
        return f"cal. {name}" if self.calibrated else name

    @property
    def higher_is_better(self) -> bool:
        return METRICS[self.metric].better == "higher"

    @property
    def scale(self) -> int:
        return 100 if self.higher_is_better else 1000

    def format(self, scaled: float) -> str:
        """The paper's columns have as many decimals as it prints."""
        if self.higher_is_better:
            return number(scaled, 1)
        return number(scaled, 3 if self.metric in published.METRICS else 2)


ALL_COLUMNS = [Column(metric, calibrated) for calibrated in (False, True) for metric in RECORDED_METRICS]
PAPER_COLUMNS = [Column(metric) for metric in published.METRICS]
LOG_LOSS, CALIBRATED_LOG_LOSS, ECE = Column("log_loss"), Column("log_loss", calibrated=True), Column("ece")


def parse_columns(names: str | None) -> list[Column]:
    if names is None:
        return PAPER_COLUMNS
    by_key = {column.key: column for column in ALL_COLUMNS}
    keys = dict.fromkeys(map(str.strip, names.split(",")))
    for key in keys:
        check_choice("column", key, by_key)
    return [by_key[key] for key in keys]


class Entry(NamedTuple):
    """One method's mean over seeds, on the column's scale."""

    mean: float
    rank: int | None = None  # from 1; None where nothing is compared, or no interval tells a gap from noise
    gap: float = 0.0  # how far it is behind the best
    margin: float = 0.0  # the half-width of the gap's 95% interval

    @property
    def within_noise(self) -> bool:
        """Not the best, but not shown to be worse either."""
        return self.rank not in (None, 1) and not self.gap > self.margin


class Row(NamedTuple):
    """One method's results with one model."""

    entries: dict[Column, Entry]
    published: dict[Column, float]
    runs: dict[int, Path]  # by seed
    warning: str | None = None  # set where a run had too few held-out rows for its calibrator

    def text(self, column: Column) -> str:
        doubted = self.warning and column.calibrated
        return column.format(self.entries[column].mean) + (DAGGER if doubted else "")

    def published_text(self, column: Column) -> str:
        return column.format(self.published[column]) if column in self.published else ""


@dataclass(frozen=True)
class ResultTable:
    """One of a grid's tables on one data set. It holds the runs that are done."""

    title: str
    dataset: str
    test_rows: int
    columns: Sequence[Column]
    methods: list[str]
    rows: dict[str, dict[str, Row]]  # by the model's title, then by method

    @property
    def all_rows(self) -> list[Row]:
        return [row for rows in self.rows.values() for row in rows.values()]

    @property
    def has_published(self) -> bool:
        return any(column in row.published for row in self.all_rows for column in self.columns)

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(row.warning for row in self.all_rows if row.warning))

    def caption(self, within_noise: str) -> str:
        """`within_noise` is what marks such a value where the caption is shown."""
        floor = np.mean([row.entries[Column("ece_floor")].mean for row in self.all_rows])
        sentences = [
            f"Means over seeds on {self.test_rows:,} test rows. Errors are × 1,000 and lower is better; "
            "other figures are × 100. mAP is interpolated as in Pascal VOC.",
            f"Perfectly calibrated scores would get an ECE of about {floor:.1f} here.",
            f"A model’s best is bold and its second best underlined. {within_noise} marks a value within "
            "noise of the best, at 95%.",
        ]
        contested = [row for rows in self.rows.values() if len(rows) > 1 for row in rows.values()]
        if unranked := [
            each.title for each in self.columns if any(not row.entries[each].rank for row in contested)
        ]:
            sentences.append(f"No interval is known for {joined(unranked)}, so nothing is marked there.")
        if self.has_published:
            sentences.append(
                "Figures in italics are the paper’s, from a fine-tuned ResNet-101 on the whole data set."
            )
        if any(column.calibrated for column in self.columns):
            sentences.append("“cal.” is after the calibrator, which was fitted on held-out rows.")
            sentences += [f"{DAGGER} {warning}" for warning in self.warnings]
        return " ".join(sentences)


def model_title(model: str) -> str:
    return _MODEL_TITLES.get(model, model)


def finished_cells(
    spec: TableSpec, dataset: str, done: dict[Cell, StoredCell]
) -> dict[str, dict[str, list[StoredCell]]]:
    """By model and then by method, the seeds that are done."""
    found: dict[str, dict[str, list[StoredCell]]] = {}
    for model in spec.models:
        for method in spec.methods:
            if seeds := [done[cell] for cell in spec.cells(dataset, model, method) if cell in done]:
                found.setdefault(model, {})[method] = seeds
    return found


def build(
    grid: Grid, spec: TableSpec, dataset: str, done: dict[Cell, StoredCell], columns: Sequence[Column]
) -> ResultTable:
    """At least one run of the table must be done."""
    by_model = finished_cells(spec, dataset, done)
    needed = dict.fromkeys([*columns, LOG_LOSS, CALIBRATED_LOG_LOSS, ECE, Column("ece_floor")])
    name_in_paper, rows = grid.datasets[dataset].name_in_paper, {}
    for model, by_method in by_model.items():
        comparisons = {
            calibrated: Comparison(
                {method: seeds[0].evaluation(calibrated=calibrated) for method, seeds in by_method.items()}
            )
            for calibrated in (False, True)
        }
        entries = {column: _entries(column, by_method, comparisons[column.calibrated]) for column in needed}
        rows[model_title(model)] = {
            method: Row(
                entries={column: entries[column][method] for column in needed},
                published=_published(name_in_paper, seeds[0]),
                runs={each.cell.seed: each.run for each in seeds},
                warning=next(filter(None, (each.calibrator_warning for each in seeds)), None),
            )
            for method, seeds in by_method.items()
        }
    methods = [method for method in spec.methods if any(method in each for each in by_model.values())]
    test_rows = next(len(each.split.test) for cell, each in done.items() if cell.dataset == dataset)
    return ResultTable(f"{spec.title}: {dataset}", dataset, test_rows, columns, methods, rows)


def _published(dataset: str | None, each: StoredCell) -> dict[Column, float]:
    given = (each.teacher or each).untuned  # a student's options are its teacher's
    figures = published.published_figures(dataset, each.cell.model, given["method"], given["options"])
    return {Column(metric): value for metric, value in figures.items()}


def _entries(
    column: Column, by_method: dict[str, list[StoredCell]], comparison: Comparison
) -> dict[str, Entry]:
    """Rank the methods by their mean over seeds.

    Each gap to the best gets a margin, which combines the noise of the test rows with that of the seeds.
    """
    values = {
        method: [column.scale * each.metric(*column) for each in seeds] for method, seeds in by_method.items()
    }
    means = {method: float(np.mean(seeds)) for method, seeds in values.items()}
    best, *others = sorted(means, key=means.__getitem__, reverse=column.higher_is_better)
    # Interpolated mAP has no interval of its own, and varies as the plain one does.
    metric = "map" if column.metric == "map_voc" else column.metric
    if not others or metric not in comparison.between(others[0], best):
        return {method: Entry(mean) for method, mean in means.items()}
    entries = {best: Entry(means[best], rank=1)}
    for rank, method in enumerate(others, 2):
        interval = comparison.between(method, best)[metric]
        row_margin = column.scale * (interval.high - interval.low) / 2
        margin = math.hypot(row_margin, seed_margin(values, method, best))
        entries[method] = Entry(means[method], rank, abs(means[method] - means[best]), margin)
    return entries


def seed_margin(values: dict[str, list[float]], one: str, other: str) -> float:
    """The 95% margin that seeds put on a difference of two means, their variance pooled over the methods."""
    degrees_of_freedom = sum(len(seeds) - 1 for seeds in values.values())
    if not degrees_of_freedom:
        return 0.0
    variance = sum(len(seeds) * np.var(seeds) for seeds in values.values()) / degrees_of_freedom
    return stats.t.ppf(0.975, degrees_of_freedom) * math.sqrt(
        variance * (1 / len(values[one]) + 1 / len(values[other]))
    )
