"""Two Dask workers against one process, and how tight the bounded accumulator's bounds are.

python -m benchmarks.cluster
"""

import argparse
import pickle
import tempfile
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client
from scipy.special import expit

import mlcc
from benchmarks.score_sets import DATA, SCORE_SETS, read_score_set
from benchmarks.timing import timed
from examples.dask_cluster import evaluate, local_cluster
from mlcc.console import silenced
from mlcc.metrics.catalogue import metrics_for
from mlcc.report.terminal import table
from mlcc.support import Kind

LABELS = [f"label{index}" for index in range(20)]
BOUNDED = ("map", "map_voc", "auroc", "ace", "ece_ml")
COLUMNS = ["Exact figures", *BOUNDED, "Inside", "Same verdicts"]


def simulated_part(number: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """True labels and scores. The labels run from calibrated to overconfident, and from rare to common."""
    rng = np.random.default_rng(number)
    z = rng.normal(np.linspace(-7, -2, len(LABELS)), 2.5, (rows, len(LABELS)))
    y = rng.random(z.shape) < expit(z * np.linspace(1, 0.6, len(LABELS)))
    return y.astype(np.int8), expit(z).astype(np.float32)


def compared(result: Any, exact: Any) -> list[str]:
    """The largest error of the exact figures, and each bounded one's error / the width of its bounds."""
    error = {name: abs(getattr(result, name) - getattr(exact, name)) for name in metrics_for(Kind.BOUNDED)}
    bounds = result.bounds
    inside = all(low - 1e-12 <= getattr(exact, name) <= high + 1e-12 for name, (low, high) in bounds.items())
    same = sum(row["verdict"] == result.per_label[name]["verdict"] for name, row in exact.per_label.items())
    return [
        f"{max(error[name] for name in metrics_for(Kind.BOUNDED) if name not in bounds):.0e}",
        *(f"{error[name]:.0e} / {bounds[name][1] - bounds[name][0]:.0e}" for name in BOUNDED),
        "yes" if inside else "NO",
        f"{same} of {len(exact.labels)}",
    ]


def peak_megabytes() -> float:
    """Linux only. `ru_maxrss` would do elsewhere, but here a worker inherits it from its parent."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def on_the_cluster(parts: int, rows: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(parts):
            y, p = simulated_part(number, rows)
            frame = pd.DataFrame(p, columns=LABELS).join(pd.DataFrame(y, columns=LABELS).add_prefix("true_"))
            frame.to_parquet(f"{folder}/{number}.parquet")
        with local_cluster() as cluster, Client(cluster) as client:  # new workers, so new peaks
            seconds, result = timed(lambda: evaluate(dd.read_parquet(folder), LABELS))
            peaks = client.run(peak_megabytes).values()
    y, p = map(np.concatenate, zip(*(simulated_part(number, rows) for number in range(parts)), strict=True))
    memory = " and ".join(f"{peak:.0f}" for peak in peaks)
    cells = compared(result, mlcc.evaluate(y, p, labels=LABELS))
    return [str(parts), f"{result.rows:,}", memory, f"{seconds:.0f}", *cells]


def on_real_scores(name: str, data: Path) -> list[str]:
    scored = read_score_set(name, data)
    y, accumulator = np.where(scored.truth < 0, np.nan, scored.truth), mlcc.Accumulator(bounded=True)
    for rows in np.array_split(np.arange(len(y)), 10):
        accumulator.update(y[rows], scored.scores[rows])
    size = len(pickle.dumps(accumulator)) / 1000 / scored.n_labels
    with silenced():
        cells = compared(accumulator.compute(), mlcc.evaluate(y, scored.scores))
    return [name, f"{len(y):,}", f"{size:.0f}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, nargs="*", default=[10, 100])
    parser.add_argument("--rows", type=int, default=20_000, help="in each part")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the real score sets")
    given = parser.parse_args()
    header = ["Parts", "Rows", "Workers' peak MiB", "Seconds", *COLUMNS]
    print(table([header, *(on_the_cluster(parts, given.rows) for parts in given.parts)]), end="\n\n")
    if given.data.is_dir():
        header = ["Scores", "Rows", "kB per label", *COLUMNS]
        print(table([header, *(on_real_scores(name, given.data) for name in SCORE_SETS)]))


if __name__ == "__main__":
    main()
