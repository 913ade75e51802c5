"""Where DCLR puts its smoothing, and what that does to the scores, on a finished benchmark's held-out rows.

python benchmarks/correlations.py benchmarks/coco.toml DIR

It reads the first model's runs of nll, ls and dclr, and prints means over seeds. No test score is read.
"""

import sys
from pathlib import Path

import numpy as np
import torch

import mlcc
from mlcc.benchmark.cells import StoredCell
from mlcc.benchmark.datasets import load_dataset
from mlcc.benchmark.grid import read_grid
from mlcc.data.reading import read_scores
from mlcc.nn.labels import label_graph
from mlcc.training.devices import Devices
from mlcc.training.folder import RunFolder
from mlcc.training.predictor import Predictor

METHODS = ("nll", "ls", "dclr")
BINS = 15
ZONES = {"first bin": (0, 0), "middle bins": (1, BINS - 2), "last bin": (BINS - 1, BINS - 1)}

Figures = dict[str, dict[str, float]]  # row → column → value


def rows_summing_to_one(matrix: np.ndarray) -> np.ndarray:
    return matrix / matrix.sum(1, keepdims=True).clip(1e-12)


def matches(y: np.ndarray, wrong: np.ndarray, spreads: dict[str, np.ndarray]) -> Figures:
    """In the images that have a false positive: how much of each way of smoothing lands on one."""
    shown = wrong.any(1) & (y == 1).any(1)
    shares = {name: rows_summing_to_one(spread * (y == 0))[shown] for name, spread in spreads.items()}
    return {
        "% of an image's smoothing on its false positives": {
            name: 100 * (share * wrong[shown]).sum(1).mean() for name, share in shares.items()
        }
    }


def sizes(y: np.ndarray, wrong: np.ndarray, targets: np.ndarray, scores: np.ndarray) -> Figures:
    return {
        "false positives": {"count": wrong.sum(), "mean score": scores[wrong].mean()},
        "DCLR's target for a false positive": {"mean": targets[wrong].mean()},
        "DCLR's targets for absent labels": {
            "mean": targets[y == 0].mean(),
            "% in the first bin": 100 * (targets[y == 0] < 1 / BINS).mean(),
        },
    }


def effects(y: np.ndarray, targets: np.ndarray, scores: dict[str, np.ndarray]) -> Figures:
    favoured = np.arange(len(y)), np.where(y == 0, targets, -1).argmax(1)
    figures: Figures = {}
    for method, p in scores.items():
        result = mlcc.evaluate(y, p)
        bins = result.reliability
        index, gap = np.rint(bins.left * BINS), np.abs(bins.claimed - bins.observed) * bins.count / y.size
        own = {"ECE × 1,000": 1000 * result.ece}
        for zone, (first, last) in ZONES.items():
            own[f"… from the {zone}"] = 1000 * gap[(index >= first) & (index <= last)].sum()
        own["scores above 0.5: mean minus share true"] = (p - y)[p > 0.5].mean()
        own["log loss × 1,000"] = 1000 * result.log_loss
        own["mean score of the absent label that DCLR favours"] = p[favoured].mean()
        own["median score of absent labels × 1,000"] = 1000 * np.median(p[y == 0])
        for name, value in own.items():
            figures.setdefault(name, {})[method] = value
    return figures


def of_seed(cells: dict[str, StoredCell]) -> Figures:
    tables = {method: read_scores(RunFolder(cell.run).held_out_scores) for method, cell in cells.items()}
    scores, images = {method: table.values for method, table in tables.items()}, cells["dclr"].split.train
    rows = np.array([images.table.ids.index(key) for key in tables["dclr"].ids])
    held = images.take(rows)
    teacher = Predictor(cells["dclr"].run)
    y, targets = held.y, teacher.soft_targets(held, Devices(teacher.device))
    graph = label_graph(torch.tensor(np.delete(images.y, rows, 0))).numpy()
    together = rows_summing_to_one(graph * (1 - np.eye(len(graph))))
    wrong = (y == 0) & (scores["nll"] > 0.5)
    spreads = {"even (ls)": np.ones_like(y), "by co-occurrence": y @ together, "dclr": targets}
    return matches(y, wrong, spreads) | sizes(y, wrong, targets, scores["nll"]) | effects(y, targets, scores)


def strongest_pairs(run: Path, most: int = 10) -> str:
    teacher = Predictor(run)
    shares, labels = teacher.task.dclr.label_correlations().cpu().numpy(), teacher.labels
    pairs = [divmod(entry, len(labels)) for entry in np.argsort(-shares, axis=None)[:most]]
    return ", ".join(f"{labels[k]} → {labels[j]} {shares[k, j]:.2f}" for k, j in pairs)


def main(grid_path: Path, out: Path) -> None:
    grid = read_grid(grid_path)
    for name, spec in grid.datasets.items():
        split = load_dataset(name, spec, grid_path.parent, out)
        joint = [cell for cell in grid.cells() if cell[:3] == (name, grid.tables[0].models[0], "dclr")]
        seeds = [
            of_seed(
                {method: StoredCell(cell._replace(method=method), grid, split, out) for method in METHODS}
            )
            for cell in joint
        ]
        print(f"{name}, seeds {[cell.seed for cell in joint]}")
        for row, columns in seeds[0].items():
            means = (f"{column} {np.mean([seed[row][column] for seed in seeds]):.4g}" for column in columns)
            print(f"{row}: {', '.join(means)}")
        print(f"strongest pairs: {strongest_pairs(StoredCell(joint[0], grid, split, out).run)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
