"""Draw mAP and log loss against the amount of data, from the results of little-data.toml.

python benchmarks/curves.py benchmarks/results/little-data/results.csv docs/images/little-data.png
"""

import csv
import sys
from pathlib import Path

from matplotlib.figure import Figure

ALL_ROWS = 4948
AXES = {"rows": ("images, held-out ones included", ALL_ROWS), "known": ("% of the labels known", 100)}
METRICS = {"map": "mAP", "calibrated_log_loss": "log loss, calibrated"}


def draw(results: Path) -> Figure:
    with results.open(encoding="utf-8") as file:
        runs = {row["dataset"]: row for row in csv.DictReader(file) if row["method"] == "dclr"}
    figure = Figure((7.5, 5), layout="constrained")
    axes = figure.subplots(2, 2, sharex="col", sharey="row")
    for column, (kind, (title, most)) in zip(axes.T, AXES.items(), strict=True):
        points = {int(name.split("-")[1]): run for name, run in runs.items() if name.startswith(kind)}
        points = dict(sorted((points | {most: runs["all"]}).items()))
        for ax, metric in zip(column, METRICS, strict=True):
            values = [float(run[metric]) for run in points.values()]
            offset = (-10, 7) if metric == "map" else (10, 7)  # clear of the line
            ax.plot(list(points), values, "o-", color="#0b6e75")
            for x, value in zip(points, values, strict=True):
                ax.annotate(f"{value:.3f}", (x, value), offset, textcoords="offset points", ha="center")
            ax.set_xscale("log")
            ax.set_xticks(list(points), [f"{x:,}" for x in points])
            ax.minorticks_off()
            ax.margins(0.15, 0.15)
            ax.spines[["top", "right"]].set_visible(False)
        column[-1].set_xlabel(title)
    for ax, title in zip(axes[:, 0], METRICS.values(), strict=True):
        ax.set_ylabel(title)
    return figure


if __name__ == "__main__":
    draw(Path(sys.argv[1])).savefig(sys.argv[2], dpi=110)
