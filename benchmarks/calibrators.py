"""Every curve on real scores: fitted on every sixth row and scored on the others, and by the rows fitted.

python benchmarks/calibrators.py FOLDER    # holds scores.csv and labels.csv
"""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mlcc import Calibrator
from mlcc.calibration.curves import CURVES
from mlcc.data.pairs import read_scored
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.evaluation import Evaluation

ROOT = Path(__file__).parents[1]
UNCALIBRATED = "none"
METRICS = ("log_loss", "ece", "map")
SIZES = (50, 100, 200, 400, 800, 1500, 3000)
DRAWS = 8
PLOTTED = (
    UNCALIBRATED,
    "isotonic",
    "platt",
    "beta",
    "shared-temperature",
    "shared-beta",
    "pooled-beta",
    "joint",
)


def measure(curve: str, scores: np.ndarray, y: np.ndarray, fit: np.ndarray, test: np.ndarray) -> Evaluation:
    p = scores[test]
    if curve != UNCALIBRATED:
        p = Calibrator(curve).fit(scores[fit], y[fit]).predict_proba(p)
    return Evaluation(ScoredLabels.from_arrays(y[test], p))


def six_ways(curve: str, scores: np.ndarray, y: np.ndarray) -> dict[str, list[float]]:
    sixth = np.arange(len(y)) % 6
    results = [measure(curve, scores, y, sixth == way, sixth != way) for way in range(6)]
    return {metric: [getattr(result, metric) for result in results] for metric in METRICS}


def by_rows(curve: str, scores: np.ndarray, y: np.ndarray) -> list[float]:
    """Mean log loss at each size. A draw scores the same rows at every size, and fits none of them."""
    orders = [np.random.default_rng(seed).permutation(len(y)) for seed in range(DRAWS)]
    return [
        float(
            np.mean([measure(curve, scores, y, rows[:size], rows[SIZES[-1] :]).log_loss for rows in orders])
        )
        for size in SIZES
    ]


def plot(losses: dict[str, list[float]], path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    ax = figure.subplots()
    for curve in PLOTTED:
        style = (
            {"color": "0.4", "linestyle": "--"} if curve == UNCALIBRATED else {"marker": "o", "markersize": 3}
        )
        ax.plot(SIZES, losses[curve], label=curve, linewidth=2.8 if curve == "pooled-beta" else 1.2, **style)
    ax.set(xscale="log", xlabel="rows fitted", ylabel="log loss on other rows")
    ax.set_ylim(min(losses["joint"]) * 0.99, losses[UNCALIBRATED][0] * 1.08)
    ax.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    scored = read_scored(folder / "scores.csv", folder / "labels.csv")
    scores, y = (scored.scores, np.where(scored.truth == UNKNOWN, np.nan, scored.truth))

    table = {curve: six_ways(curve, scores, y) for curve in (UNCALIBRATED, *CURVES)}
    print("| curve | log loss | ECE | mAP | log loss, fitted on rows 0, 6, 12, … |\n|---|---|---|---|---|")
    for curve, found in sorted(table.items(), key=lambda item: np.mean(item[1]["log_loss"])):
        loss, ece, mean_ap = (np.mean(found[metric]) for metric in METRICS)
        print(f"| `{curve}` | {loss:.5f} | {ece:.4f} | {mean_ap:.4f} | {found['log_loss'][0]:.5f} |")

    losses = {curve: by_rows(curve, scores, y) for curve in PLOTTED}
    plot(losses, ROOT / "docs/images/calibrators-by-rows.png")
    results = {"six_ways": table, "rows_fitted": SIZES, "log_loss_by_rows": losses}
    (ROOT / "benchmarks/results/calibrators.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
