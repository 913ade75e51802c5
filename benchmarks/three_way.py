"""Whether a three-way promise, and the promises of each slice, hold on real scores. It takes 90 seconds.

python -m benchmarks.three_way [--draws N]

A real set stands for the world. Thresholds are fitted on half as many rows or groups, drawn from it with
replacement, and judged on all of it. A label falls short if any rate that it was promised does.
"""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.guarantees import resample, true_rates
from benchmarks.score_sets import DATA, read_score_set
from mlcc.calibration.curves.beta import IDENTITY, BetaCurve
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.fitting import with_thresholds
from mlcc.calibration.thresholds.goals import Goal
from mlcc.console import silenced
from mlcc.data.pairs import read_scored
from mlcc.data.scored import ScoredLabels

# A precision that some of each set's labels can reach.
PRECISIONS = {"voc-scores": 0.9, "chest-xray": 0.3, "ecg": 0.5, "tox21": 0.5, "goemotions": 0.5}
PRECISIONS |= {"proteins": 0.5, "ptbxl": 0.5, "music": 0.2, "toxicity": 0.7}
SLICES = [
    ("toxicity", "language", {"recall": 0.9}),
    ("toxicity", "language", {"precision": 0.7, "recall": 0.9}),
    ("chest-xray", "view", {"recall": 0.9}),
    ("chest-xray", "age", {"specificity": 0.9}),
]
_OTHER_SETS = {"ptbxl": ("_test.csv.gz", None), "music": (".csv", "artist"), "toxicity": (".csv", None)}


def read(name: str, by: str | None = None) -> ScoredLabels:
    if name not in _OTHER_SETS:
        return read_score_set(name, by=by)
    ending, group = _OTHER_SETS[name]
    with silenced():
        return read_scored(
            DATA / name / f"scores{ending}", DATA / name / f"labels{ending}", group=group, by=by
        )


def fitted(sample: ScoredLabels, goal: Goal) -> Calibration:
    """A guarantee reads no curve, so none is fitted."""
    return with_thresholds(sample, "beta", BetaCurve(np.tile(IDENTITY, (sample.n_labels, 1))), goal, 1.0)


def judged(world: ScoredLabels, calibration: Calibration) -> tuple[np.ndarray, np.ndarray]:
    """For each label, whether it has its whole promise, and whether it falls short."""
    sides = calibration.thresholds, calibration.thresholds.lower
    whole, short = np.ones(world.n_labels, bool), np.zeros(world.n_labels, bool)
    for (rate, target), side in zip(calibration.goal.targets.items(), sides, strict=False):
        whole &= ~np.isnan(side.values)
        short |= true_rates(world, rate, side.values) < target
    return whole, short


def cells(world: ScoredLabels, parameters: dict[str, Any], draws: int, *, by_slice: bool = True) -> list[str]:
    rng, goal = np.random.default_rng(0), Goal.from_parameters(**parameters)
    worlds = {name: world.take(rows) for name, rows in world.rows_of_slices().items()} or {"": world}
    outcomes = []
    for _ in range(draws):
        sample = resample(world, world.n_independent // 2, rng)
        calibration = fitted(sample if by_slice else replace(sample, slicing=None), goal)
        outcomes.append([judged(part, calibration.for_slice(name)) for name, part in worlds.items()])
    whole, short = np.mean(outcomes, axis=(1, 3)).T
    return [f"{whole.mean():.0%}", f"{short.mean():.1%} ± {short.std(ddof=1) / draws**0.5:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    draws = parser.parse_args().draws
    print("| set | precision, with a recall of 0.9 | both halves promised | falls short |\n|---|---|---|---|")
    for name, precision in PRECISIONS.items():
        found = cells(read(name), {"precision": precision, "recall": 0.9}, draws)
        print(f"| `{name}` | {precision} | {' | '.join(found)} |", flush=True)
    print("\n| set | by | goal | promised | falls short | without `--by` |\n|---|---|---|---|---|---|")
    for name, by, parameters in SLICES:
        world, goal = read(name, by), ", ".join(f"{rate} {target}" for rate, target in parameters.items())
        found = [*cells(world, parameters, draws), cells(world, parameters, draws // 10, by_slice=False)[1]]
        print(f"| `{name}` | {by} | {goal} | {' | '.join(found)} |", flush=True)


if __name__ == "__main__":
    main()
