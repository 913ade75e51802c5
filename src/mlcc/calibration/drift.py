"""What a calibrator remembers of the scores that it was fitted on, and whether new ones have drifted."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, logit

from mlcc.calibration.json_fields import JsonFields
from mlcc.data.population import Population, Scores
from mlcc.data.score_set import ScoreSet
from mlcc.data.table import Table

_SHARES_ABOVE = np.array([0.9, 0.7, 0.5, 0.25, 0.1, 0.03, 0.01])
_FEWEST_ENTRIES, _MOST_ENTRIES = 30, 2_000_000
_MOST_LABELS = 1000  # of top-k scores
_RISK = 0.05  # of naming any label, where the new rows are like the old
ODDS_THAT_MATTER = 1.5


class Sketch(NamedTuple):
    entries: float
    per_group: float  # how many entries count as one, as those of one patient may
    edges: list[float]  # rising scores
    above: list[float]  # the share of the scores that reach each
    count_error: float  # the relative standard error that the fit gives to a count


class Drift(NamedTuple):
    """The share of a label's scores that reach the one at which that has moved most surely."""

    score: float
    before: float
    now: float


def sketches_of_scored(scored: ScoreSet) -> dict[str, Sketch] | None:
    """Weighted rows are no sample of the rows to come, so they give none."""
    if scored.weights is not None:
        return None
    step = 1 + scored.scores.size // _MOST_ENTRIES
    table = Table(None, scored.labels, scored.scores[::step] if step > 1 else scored.scores)
    # The size of an average row's group, since a few large groups can move a share a long way.
    sizes = np.ones(1) if scored.groups is None else np.bincount(scored.groups)
    errors = np.sqrt(len(scored) / scored.n_independent / np.maximum(scored.positives(), 1)).tolist()
    population = Population.from_scores(Scores.of_table(table, scored.logits))
    return sketches_of(population, errors, float(sizes @ sizes / sizes.sum()))


def sketches_of(
    population: Population, count_errors: Sequence[float], per_group: float = 1
) -> dict[str, Sketch]:
    entries, found = population.entries(), {}
    labels = np.flatnonzero(entries >= _FEWEST_ENTRIES)
    if population.sparse:
        labels = np.sort(labels[np.argsort(-entries[labels], kind="stable")[:_MOST_LABELS]])
    for label in labels.tolist():
        bins = population.bins(label)
        reach = bins.count[::-1].cumsum()[::-1] / entries[label]
        # A tie may hold most of the scores, so several shares can end in one bin.
        nearest = (-reach).searchsorted(-_SHARES_ABOVE).clip(1, None)
        at = (
            np.unique(nearest[nearest < len(reach)])
            if (nearest < len(reach)).any()
            else np.array([len(reach) - 1])
        )
        edges = population.edges[bins.number[at]]
        found[population.labels[label]] = Sketch(
            float(entries[label]),
            round(per_group, 2),
            edges.tolist(),
            reach[at].round(6).tolist(),
            round(float(count_errors[label]), 4),
        )
    return found


def drifts(sketches: dict[str, Sketch], population: Population) -> dict[str, Drift | None]:
    """For each label that can be tested, its drift, where that is beyond chance and moves the odds enough."""
    entries = population.entries()
    labels = {
        label: sketches[name]
        for label, name in enumerate(population.labels)
        if name in sketches and entries[label]
    }
    # Two exact bounds that do not overlap are a cautious test, so each needs about the root of the risk.
    level = math.sqrt(_RISK / 2 / max(1, sum(len(each.edges) for each in labels.values()))) / 4
    found: dict[str, Drift | None] = {}
    for label, sketch in labels.items():
        bins, before = population.bins(label), np.array(sketch.above)
        now = np.array(
            [bins.count[bins.number >= at].sum() for at in population.bin_of(np.array(sketch.edges))]
        )
        now /= entries[label]
        (old_low, old_high), (low, high) = (
            _bounds(before, sketch.entries / sketch.per_group, level),
            _bounds(now, entries[label] / sketch.per_group, level),
        )
        with np.errstate(invalid="ignore"):
            surely = np.fmax(low - old_high, old_low - high)
            moved = np.abs(logit(now) - logit(before))
        counts = np.where((surely > 0) & (moved >= math.log(ODDS_THAT_MATTER)), surely, 0)
        at = int(counts.argmax())
        found[population.labels[label]] = (
            Drift(sketch.edges[at], before[at], float(now[at])) if counts[at] else None
        )
    return found


def sketches_from_fields(fields: JsonFields, names: Sequence[str]) -> dict[str, Sketch]:
    found = {}
    for name in names:
        part = fields.part(name)
        edges = part.numbers("edges", (None,))
        entries, per_group, error = (
            float(part.numbers(key, ())) for key in ("entries", "per_group", "count_error")
        )
        if min(entries, per_group) <= 0:
            part.fail("entries", "above 0, as should 'per_group'")
        found[name] = Sketch(
            entries, per_group, edges.tolist(), part.numbers("above", edges.shape).tolist(), error
        )
    return found


def _bounds(shares: np.ndarray, n: float, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's, as logits."""
    yes, no = shares * n, (1 - shares) * n
    return logit(betaincinv(yes + 1e-9, no + 1, level)), -logit(betaincinv(no + 1e-9, yes + 1, level))
