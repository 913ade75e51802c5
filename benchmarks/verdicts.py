"""How often calibrated scores are flagged, and how often faults are found and rightly named. All is seeded.

python -m benchmarks.verdicts [--data-sets N] [--data FOLDER]
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit, ndtr

import mlcc
from benchmarks.score_sets import DATA, SCORE_SETS, read_score_set
from benchmarks.simulated_scores import World
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.evaluation import Evaluation

Draw = Callable[[np.random.Generator], Evaluation]
Bands = list[tuple[int, float, float]]  # rows, their score, and the chance that each is true

OVER, UNDER = "overconfident", "underconfident"
_SEED = 1
_SOUND_LABELS = 19
_EASY = 0.005, 0.005


def tied(rng: np.random.Generator, *, values: list[float], rows: int, labels: int) -> Evaluation:
    p = rng.choice(values, (rows, labels))
    return Evaluation(ScoredLabels.from_arrays(rng.random(p.shape) < p, p))


def as_logits(rng: np.random.Generator) -> Evaluation:
    y, logits, _ = World().draw(rng)
    return Evaluation(ScoredLabels.from_arrays(y, logits.astype(np.float32), logits=True))


def sliced(rng: np.random.Generator, *, world: World, slices: int, shift: float = 0) -> Evaluation:
    """The logits of slice 0 are too high by `shift`."""
    y, logits, groups = world.draw(rng)
    by = (np.arange(len(y)) // world.group_size) % slices
    p = expit(logits + shift * (by == 0)[:, None])
    return mlcc.evaluate(y, p, groups=groups, by=by)


def redrawn(rng: np.random.Generator, scored: ScoredLabels) -> Evaluation:
    """Real scores, made calibrated by drawing the true labels from them. Unknown ones stay unknown."""
    groups = np.arange(len(scored)) if scored.groups is None else scored.groups
    y = ndtr(_shared_within(groups, scored.n_labels, rng)) < scored.scores
    return Evaluation(replace(scored, truth=np.where(scored.truth < 0, scored.truth, y)))


def _shared_within(groups: np.ndarray, labels: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normal, with a correlation of 0.7 between the rows of a group."""
    own, shared = (rng.standard_normal((rows, labels)) for rows in (len(groups), groups.max() + 1))
    return np.sqrt(0.3) * own + np.sqrt(0.7) * shared[groups]


CALIBRATED: dict[str, Draw] = {
    "1,000 rows, 1 label": World(labels=1).evaluation,
    "1,000 rows, 10 labels": World().evaluation,
    "100 rows, 10 labels": World(100).evaluation,
    "5,000 rows, 5 labels": World(5000, 5).evaluation,
    "1,000 rows, 40 labels, many rare": World(labels=40, rarest=-10).evaluation,
    "500 rows, 300 labels, many rare": World(500, 300, rarest=-12).evaluation,
    "Logits in float32": as_logits,
    "Ties: 0.05, 0.45, 0.55 and 0.95": partial(tied, values=[0.05, 0.45, 0.55, 0.95], rows=300, labels=10),
    "Ties: every score is 0.6": partial(tied, values=[0.6], rows=300, labels=10),
    "100 groups of 10": World(group_size=10).evaluation,
    "100 groups of 10 copies": World(group_size=10, within=1).evaluation,
    "10 groups of 100": World(group_size=100).evaluation,
    "101 groups, one with 40% of the rows": World(sizes=(400, *[6] * 100)).evaluation,
    "1,000 rows in 2 slices": partial(sliced, world=World(), slices=2),
    "2,000 rows in 10 slices": partial(sliced, world=World(2000, 5), slices=10),
    "100 groups of 10 in 2 slices": partial(sliced, world=World(group_size=10), slices=2),
}
# Of one label among 20, with the right verdict. A fault in both directions has none.
PLANTED: dict[str, tuple[Bands, str | None]] = {
    "0.95 delivers 55%, and 0.55 delivers 95%": (
        [(100, 0.95, 0.55), (100, 0.55, 0.95), (1800, *_EASY)],
        None,
    ),
    "0.4 delivers 10%, and 0.1 delivers 40%": ([(200, 0.4, 0.1), (200, 0.1, 0.4), (1600, *_EASY)], None),
    "0.52 delivers 30%, and 0.58 delivers 80%": ([(1000, 0.52, 0.3), (1000, 0.58, 0.8)], None),
    "0.45 delivers 25%": ([(300, 0.45, 0.25), (1700, *_EASY)], OVER),
    "Always 0.49, and 90% true": ([(2000, 0.49, 0.9)], UNDER),
    "Always 0.2, and 11% true": ([(2000, 0.2, 0.11)], OVER),
    "0.3 delivers 0.5%, and 0.9 is right": ([(1970, 0.3, 0.005), (30, 0.9, 0.9)], OVER),
    "0.05 delivers 30%, and 0.7 is right": ([(1970, 0.05, 0.3), (30, 0.7, 0.7)], UNDER),
    "0.99 delivers 70%, among many that are right": ([(60, 0.99, 0.7), (1940, 0.7, 0.7)], OVER),
}
# Of all ten labels.
DISTORTED: dict[str, tuple[World, str]] = {
    "Slope 2": (World(slope=2), OVER),
    "Slope 0.5": (World(slope=0.5), UNDER),
    "Shift +1": (World(shift=1), OVER),
    "Shift −1": (World(shift=-1), UNDER),
    "Slope 2, groups of 10": (World(slope=2, group_size=10), OVER),
}


def share_flagged(draw: Draw, data_sets: int) -> float:
    """The share of data sets in which a label, or a slice, is said to be at fault."""
    rng = np.random.default_rng(_SEED)
    results = (draw(rng) for _ in range(data_sets))
    return float(np.mean([bool(result.flagged or result.slices_at_fault) for result in results]))


def faulty_slice_found(rows: int, data_sets: int) -> list[str]:
    rng = np.random.default_rng(_SEED)
    results = [sliced(rng, world=World(rows), slices=5, shift=1) for _ in range(data_sets)]
    found = np.array([("0" in each.slices_at_fault, each.worst_slice == "0") for each in results])
    return [f"{found[:, 0].mean():.0%}", f"{found.all(1).mean():.0%}"]


def planted_verdicts(bands: Bands, data_sets: int) -> list[str]:
    rng = np.random.default_rng(_SEED)
    rows, scores, chances = zip(*bands, strict=True)
    verdicts = []
    for _ in range(data_sets):
        y, logits, _ = World(sum(rows), _SOUND_LABELS).draw(rng)
        y = np.column_stack([rng.random(len(y)) < np.repeat(chances, rows), y])
        result = mlcc.evaluate(y, np.column_stack([np.repeat(scores, rows), expit(logits)]))
        verdicts.append(result.label_results[result.labels[0]]["verdict"])
    return verdicts


def all_verdicts(world: World, data_sets: int) -> list[str]:
    rng = np.random.default_rng(_SEED)
    return [row["verdict"] for _ in range(data_sets) for row in world.evaluation(rng).label_results.values()]


def _found(verdicts: list[str], right: str | None) -> list[str]:
    flagged, named = np.isin(verdicts, [OVER, UNDER]), np.isin(verdicts, [right])
    return [f"{flagged.mean():.0%}", f"{named.mean():.0%}" if right else ""]


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=1000)
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    many, few = arguments.data_sets, max(1, arguments.data_sets // 10)

    _row("Calibrated scores", "Data sets with any flag")
    for title, draw in CALIBRATED.items():
        _row(title, f"{share_flagged(draw, many):.1%}")
    unnamed = partial(World(group_size=10).evaluation, use_groups=False)
    _row("100 groups of 10, not named", f"{share_flagged(unnamed, many):.1%}")
    for name in SCORE_SETS:
        draw = partial(redrawn, scored=read_score_set(name, arguments.data))
        _row(f"`{name}`, redrawn", f"{share_flagged(draw, many // 2):.1%}")

    _row("Fault", "Flagged", "Rightly named")
    for title, (bands, right) in PLANTED.items():
        _row(title, *_found(planted_verdicts(bands, few), right))
    for title, (world, right) in DISTORTED.items():
        for rows in (1000, 3000):
            _row(f"{title}, {rows:,} rows", *_found(all_verdicts(replace(world, rows=rows), few), right))
    for rows in (1000, 3000):
        _row(f"Shift +1 in one slice of five, {rows:,} rows", *faulty_slice_found(rows, few))


if __name__ == "__main__":
    main()
