"""How often each guarantee holds. It takes a few minutes.

python -m benchmarks.guarantees

A large set of rows stands for the world. Thresholds are fitted on rows or groups drawn from it with
replacement, and judged on all of it, so the true rates are known. The world here is simulated;
`benchmarks.real_scores` does the same with real scores.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.labelled_rows import guaranteed
from mlcc.calibration.thresholds.rules import GUARANTEES
from mlcc.data.scored import ScoredLabels

TARGET = 0.9
WRONG = 0.03
PREVALENCE = 0.3
SEPARATIONS = np.array([4.0, 3.5, 3.0, 2.5])  # a negative's logit is N(0, 1), and a positive's N(this, 1)
WITHIN_GROUP = 0.8  # the share of a score's variance that its group has in common


def simulated(rows: int = 100_000, group_size: int = 1) -> ScoredLabels:
    """The rows of a group have the same labels and similar scores."""
    rng, groups = np.random.default_rng(0), np.arange(rows) // group_size
    shape = (groups[-1] + 1, len(SEPARATIONS))
    y = (rng.random(shape) < PREVALENCE)[groups]
    shared, own = rng.normal(size=shape)[groups], rng.normal(size=y.shape)
    logits = SEPARATIONS * (y - 0.5) + WITHIN_GROUP**0.5 * shared + (1 - WITHIN_GROUP) ** 0.5 * own
    return ScoredLabels.from_arrays(y.astype(float), expit(logits), groups=groups if group_size > 1 else None)


def with_wrong_labels(world: ScoredLabels) -> ScoredLabels:
    flipped = (np.random.default_rng(1).random(world.truth.shape) < WRONG) & (world.truth >= 0)
    return replace(world, truth=np.where(flipped, 1 - world.truth, world.truth))


def with_ties(world: ScoredLabels) -> ScoredLabels:
    """As if the scores were the votes of twenty trees."""
    return replace(world, scores=(20 * world.scores).round() / 20)


def with_uneven_groups(world: ScoredLabels) -> ScoredLabels:
    """Its own groups, or else groups of 1 to 200 rows, most of them small, whose rows are scored alike."""
    if world.groups is not None:
        return world
    rng, n = np.random.default_rng(2), len(world)
    alike = np.lexsort((world.scores.max(axis=1), world.scores.argmax(axis=1)))
    groups = np.empty(n, np.intp)
    groups[alike] = np.searchsorted(rng.zipf(2, n).clip(max=200).cumsum(), np.arange(n), side="right")
    return replace(world, groups=groups)


def as_rows(world: ScoredLabels) -> ScoredLabels:
    return replace(world, groups=None)


CONDITIONS: dict[str, Callable[[ScoredLabels], ScoredLabels]] = {
    "as they are": as_rows,
    "3% of labels wrong": lambda world: with_wrong_labels(as_rows(world)),
    "ties": lambda world: with_ties(as_rows(world)),
    "uneven groups": with_uneven_groups,
}


def resample(world: ScoredLabels, size: int, rng: np.random.Generator) -> ScoredLabels:
    """That many rows or groups. A group that is drawn twice is two groups."""
    if world.groups is None:
        rows, groups = rng.integers(len(world), size=size), None
    else:
        sizes = np.bincount(world.groups)
        drawn = rng.choice(np.flatnonzero(sizes), size)
        groups = np.repeat(np.arange(size), sizes[drawn])
        place = np.arange(len(groups)) - np.searchsorted(groups, groups)
        rows = np.argsort(world.groups, kind="stable")[(sizes.cumsum() - sizes)[drawn][groups] + place]
    slices = None if world.slices is None else world.slices[rows]
    scores, truth = world.scores[rows], world.truth[rows]
    return replace(world, scores=scores, truth=truth, groups=groups, slices=slices, ids=None)


def true_rates(world: ScoredLabels, goal: str, thresholds: np.ndarray) -> np.ndarray:
    """What each label's threshold achieves, with each group counting once. One figure for recall per row."""
    groups = np.arange(len(world)) if world.groups is None else world.groups
    if goal == "row_recall":
        rows, labels = np.nonzero(world.truth == 1)
        rows, found = _means(rows, world.scores[rows, labels] >= thresholds[labels])
        return np.array([np.nan if np.isnan(thresholds[0]) else _means(groups[rows], found)[1].mean()])
    rates = np.full(world.n_labels, np.nan)
    for label in np.flatnonzero(~np.isnan(thresholds)):
        yes, y = world.scores[:, label] >= thresholds[label], world.truth[:, label]
        among = {"recall": y == 1, "specificity": y == 0, "precision": yes & (y >= 0)}[goal]
        rates[label] = _means(groups[among], (yes == y)[among])[1].mean()
    return rates


def _means(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys that occur, and the mean of the values of each."""
    counts = np.bincount(keys)
    return np.flatnonzero(counts), np.bincount(keys, values)[counts > 0] / counts[counts > 0]


@dataclass(frozen=True)
class Trials:
    goal: str
    target: float
    rates: np.ndarray  # a row for each draw; NaN where there was no threshold

    @property
    def answered(self) -> float:
        return float(np.mean(~np.isnan(self.rates)))

    @property
    def short(self) -> float:
        return float(np.mean(self.rates < self.target))

    def __str__(self) -> str:
        if self.goal != "row_recall":
            return f"{self.short:.1%} ({self.answered:.0%})"
        rates = self.rates[~np.isnan(self.rates)]
        return f"{rates.mean():.4f} ± {rates.std() / len(rates) ** 0.5:.4f}" if len(rates) else "no threshold"


def trials(
    world: ScoredLabels, goal: str, size: int, draws: int, *, target: float = TARGET, told: bool = True
) -> Trials:
    """`told` is whether the fit learns of the groups."""
    rng, asked = np.random.default_rng(0), Goal.from_parameters(**{goal: target})
    samples = (resample(world, size, rng) for _ in range(draws))
    found = (guaranteed(asked, sample if told else as_rows(sample)).values for sample in samples)
    return Trials(goal, target, np.array([true_rates(world, goal, values) for values in found]))


def guarantee_cells(world: ScoredLabels, precision: float, draws: int = 100) -> dict[str, str]:
    """For the table of real scores. Each fit sees half as many rows or groups as there are."""
    worlds, cells = {name: change(world) for name, change in CONDITIONS.items()}, {}
    for goal in GUARANTEES:
        title = "Mean recall per row" if goal == "row_recall" else f"{goal.title()} falls short"
        target = precision if goal == "precision" else TARGET
        for name, changed in worlds.items():
            cells[f"{title}: {name}"] = str(
                trials(changed, goal, changed.n_independent // 2, draws, target=target)
            )
    return cells


def main() -> None:
    rows, grouped = simulated(), simulated(group_size=8)
    designs = {
        "200 rows": (rows, 200, True),
        "2,000 rows": (rows, 2000, True),
        "2,000 rows, 3% of labels wrong": (with_wrong_labels(rows), 2000, True),
        "2,000 rows, ties": (with_ties(rows), 2000, True),
        "500 uneven groups": (with_uneven_groups(rows), 500, True),
        "250 groups of 8": (grouped, 250, True),
        "250 groups of 8, without `--group`": (grouped, 250, False),
    }
    print(f"| fitted on | {' | '.join(GUARANTEES)} |\n|---|{'---|' * len(GUARANTEES)}")
    for name, (world, size, told) in designs.items():
        cells = " | ".join(str(trials(world, goal, size, 500, told=told)) for goal in GUARANTEES)
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
