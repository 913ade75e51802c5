"""The paired differences between the methods of one model, from the folder of a portable run.

Run from the repository's root: python -m benchmarks.portable.compare runs/portable coco-1200/ssgrl
"""

import argparse
from pathlib import Path

import numpy as np

import mlcc
from mlcc.data.reading import read_labels, read_scores

METRICS = ("map", "ace", "ece", "mce", "log_loss")
PAIRS = [("ls", "nll"), ("dclr", "nll"), ("dclr", "ls")]


def scores_of(run: Path, *, calibrated: bool) -> np.ndarray:
    raw = read_scores(run / "test_scores.parquet")
    return mlcc.Calibrator.load(run / "calibrator.json").predict_proba(raw) if calibrated else raw.values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the pack's --out")
    parser.add_argument("runs", help="DATASET/MODEL")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    truth = read_labels(arguments.out / "portable-pack/coco/val.csv")
    print("mAP × 100 and the errors × 1,000, with 95% intervals over the test images.\n")
    print(f"| | | {' | '.join(METRICS)} |\n|---|---|{'---:|' * len(METRICS)}")
    for calibrated in (False, True):
        for method, baseline in PAIRS:
            scores = {
                name: scores_of(
                    arguments.out / "benchmark/runs" / arguments.runs / name / f"seed-{arguments.seed}",
                    calibrated=calibrated,
                )
                for name in (baseline, method)
            }
            differences = mlcc.compare(truth.values, scores, labels=truth.labels).differences[method]
            row = ["calibrated" if calibrated else "raw", f"`{method}` − `{baseline}`"]
            for metric in METRICS:
                found, scale = differences[metric], 100 if metric == "map" else 1000
                row.append(
                    f"{scale * found.value:+.2f} ({scale * found.low:+.2f} to {scale * found.high:+.2f})"
                )
            print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
