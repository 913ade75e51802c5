"""What a calibrator remembers of the scores that it was fitted on, and whether new ones have drifted."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, logit

from mlcc.calibration.json_fields import JsonFields
from mlcc.calibration.scales import Rows
from mlcc.console import silenced
from mlcc.data.entries import entries_of
from mlcc.data.groups import groups_of
from mlcc.data.options import ReadOptions
from mlcc.data.population import Population, Scores
from mlcc.data.score_set import ScoreSet
from mlcc.data.table import Table
from mlcc.metrics.arithmetic import ratio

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
    # Of a fit to answers that leave many scores unchecked, where the curve is not to be relied on:
    unchecked: float = 0.0  # the share of those scores
    precision: float | None = None  # what the answers showed at the threshold


class GroupSize(NamedTuple):
    """Of one label's entries in some rows."""

    entries: float
    per_group: float  # the size of an average entry's group, since a few large ones move a share a long way


GroupSizes = dict[str, GroupSize]  # by label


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
    errors = np.sqrt(len(scored) / scored.n_independent / np.maximum(scored.positives(), 1)).tolist()
    sketches = sketches_of(Population.from_scores(Scores.of_table(table, scored.logits)), errors)
    if scored.groups is None:
        return sketches
    # A group is about `step` times as large in all the rows as in those that the sketch has seen.
    sizes = {
        name: 1 + step * (each.per_group - 1)
        for name, each in group_sizes(table, scored.groups[::step]).items()
    }
    return {name: sketch._replace(per_group=round(sizes[name], 2)) for name, sketch in sketches.items()}


def groups_shown(
    scores: Scores, reading: ReadOptions, group: str | Literal[False] | None = None
) -> GroupSizes | None:
    """Of the groups that new scores show. In a long file only the first block counts, which is cautious."""
    with silenced():
        first = next(iter(scores.chunks()))
    found = groups_of(first, reading, group, logits=scores.logits, ask=False)
    return None if found is None else group_sizes(first, found.numbers())


def group_sizes(scores: Table, groups: Rows) -> GroupSizes:
    """By label. `groups` has a number for each row."""
    entries, rows = entries_of(scores.values), np.arange(len(groups))
    counts = csr_array((np.ones(len(rows)), (groups, rows))) @ entries.with_values(
        np.ones(entries.values.shape)
    )
    totals, squares = counts.sum(0), (counts * counts).sum(0)
    return dict(
        zip(scores.labels, map(GroupSize, totals.tolist(), ratio(squares, totals, 1).tolist()), strict=True)
    )


def sketches_of(
    population: Population, count_errors: Sequence[float], always: Sequence[int] = ()
) -> dict[str, Sketch]:
    """Of the labels with enough scores to test, and of those in `always`."""
    entries, found = population.entries(), {}
    labels = np.flatnonzero(entries >= _FEWEST_ENTRIES)
    if population.sparse:
        labels = labels[np.argsort(-entries[labels], kind="stable")[:_MOST_LABELS]]
    for label in sorted({*labels.tolist(), *always}):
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
            1.0,
            edges.tolist(),
            reach[at].round(6).tolist(),
            round(float(count_errors[label]), 4),
        )
    return found


def drifts(
    sketches: dict[str, Sketch], population: Population, sizes: GroupSizes | None = None
) -> dict[str, Drift | None]:
    """For each label that can be tested, its drift, where that is beyond chance and moves the odds enough.

    A group counts as one entry. Groups that only the fitted rows show, or only the new ones (`sizes`), are
    taken to be in both.
    """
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
        size = (sizes or {}).get(population.labels[label], GroupSize(entries[label], 1))
        per_group = max(sketch.per_group, size.per_group)
        old_low, old_high = _bounds(before, sketch.entries / per_group, level)
        low, high = _bounds(now, size.entries / per_group, level)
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
        above = part.numbers("above", edges.shape)
        found[name] = Sketch(entries, per_group, edges.tolist(), above.tolist(), error)
        if "unchecked" in fields.get(name, dict, "an object"):
            unchecked = float(part.numbers("unchecked", ()))
            found[name] = found[name]._replace(unchecked=unchecked, precision=part.number("precision"))
    return found


def _bounds(shares: np.ndarray, n: float, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's, as logits."""
    yes, no = shares * n, (1 - shares) * n
    return logit(betaincinv(yes + 1e-9, no + 1, level)), -logit(betaincinv(no + 1e-9, yes + 1, level))
