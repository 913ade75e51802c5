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
_MIN_ENTRIES, _MAX_ENTRIES = 30, 2_000_000
_MAX_TOP_K_LABELS = 1000
_RISK = 0.05  # the chance of reporting any drift where the new rows are like the old
_MIN_ODDS_RATIO = 1.5


class DriftSketch(NamedTuple):
    """A few quantiles of one label's fitted scores, against which new scores are tested."""

    entries: float
    per_group: float  # how many entries count as one, as those of one patient may
    edges: list[float]  # rising scores
    above: list[float]  # the share of the scores that reach each
    count_error: float  # the relative standard error that the fit gives to a count
    # The last two are set where a fit to answers left so many scores unchecked that its curve is unreliable.
    unchecked: float = 0.0  # the share of those scores
    precision: float | None = None  # what the answers showed at the threshold


class GroupSize(NamedTuple):
    """How many entries one label has in some rows, and how large their groups are."""

    entries: float
    per_group: float  # the size of an average entry's group, since a few large ones move a share a long way


GroupSizes = dict[str, GroupSize]  # by label


class Drift(NamedTuple):
    """The score at which a label has most clearly drifted, and the share of its scores that reach it."""

    score: float
    before: float
    now: float


def sketches_of_scored(scored: ScoreSet) -> dict[str, DriftSketch] | None:
    """A sketch for each label. None for weighted rows, which are no sample of the rows to come."""
    if scored.weights is not None:
        return None
    step = 1 + scored.scores.size // _MAX_ENTRIES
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
    """The group sizes of new scores, if they have groups.

    Only the first chunk of a long file is read, which makes the test for drift more cautious.
    """
    with silenced():
        first = next(iter(scores.chunks()))
    found = groups_of(first, reading, group, logits=scores.logits, ask=False)
    return None if found is None else group_sizes(first, found.numbers())


def group_sizes(scores: Table, groups: Rows) -> GroupSizes:
    """The size of each label's groups. `groups` has a group number for each row."""
    entries, rows = entries_of(scores.values), np.arange(len(groups))
    row_in_group = csr_array((np.ones(len(rows)), (groups, rows)))
    counts = row_in_group @ entries.with_values(np.ones(entries.values.shape))  # groups × labels
    totals, squares = counts.sum(0), (counts * counts).sum(0)
    sizes = map(GroupSize, totals.tolist(), ratio(squares, totals, 1).tolist())
    return dict(zip(scores.labels, sizes, strict=True))


def sketches_of(
    population: Population, count_errors: Sequence[float], always: Sequence[int] = ()
) -> dict[str, DriftSketch]:
    """A sketch for each label that has enough scores to test, and for each label in `always`."""
    entries, found = population.entries(), {}
    labels = np.flatnonzero(entries >= _MIN_ENTRIES)
    if population.sparse:
        labels = labels[np.argsort(-entries[labels], kind="stable")[:_MAX_TOP_K_LABELS]]
    for label in sorted({*labels.tolist(), *always}):
        bins = population.bins(label)
        share_above = bins.count[::-1].cumsum()[::-1] / entries[label]
        # A tie may hold most of the scores, so several shares can end in one bin.
        nearest = (-share_above).searchsorted(-_SHARES_ABOVE).clip(1, None)
        nearest = nearest[nearest < len(share_above)]
        at = np.unique(nearest) if len(nearest) else np.array([len(share_above) - 1])
        found[population.labels[label]] = DriftSketch(
            entries=float(entries[label]),
            per_group=1.0,
            edges=population.edges[bins.number[at]].tolist(),
            above=share_above[at].round(6).tolist(),
            count_error=round(float(count_errors[label]), 4),
        )
    return found


def drifts(
    sketches: dict[str, DriftSketch], population: Population, sizes: GroupSizes | None = None
) -> dict[str, Drift | None]:
    """For each label that can be tested, its drift if that is significant and large, and otherwise None.

    A group counts as one entry. If only the fitted rows show groups, or only the new ones (`sizes`), both are
    assumed to have them.
    """
    entries = population.entries()
    labels = {
        label: sketches[name]
        for label, name in enumerate(population.labels)
        if name in sketches and entries[label]
    }
    # The test is whether two intervals are disjoint. Both must be unlucky for a false alarm, so each needs a
    # level of only about the square root of the Bonferroni-corrected risk.
    n_tests = max(1, sum(len(each.edges) for each in labels.values()))
    level = math.sqrt(_RISK / 2 / n_tests) / 4
    found: dict[str, Drift | None] = {}
    for label, sketch in labels.items():
        bins, before = population.bins(label), np.array(sketch.above)
        now = np.array(
            [bins.count[bins.number >= at].sum() for at in population.bin_of(np.array(sketch.edges))]
        )
        now /= entries[label]
        size = (sizes or {}).get(population.labels[label], GroupSize(entries[label], 1))
        per_group = max(sketch.per_group, size.per_group)
        old_low, old_high = _clopper_pearson_logits(before, sketch.entries / per_group, level)
        low, high = _clopper_pearson_logits(now, size.entries / per_group, level)
        with np.errstate(invalid="ignore"):
            separation = np.fmax(low - old_high, old_low - high)
            log_odds_ratio = np.abs(logit(now) - logit(before))
        evidence = np.where((separation > 0) & (log_odds_ratio >= math.log(_MIN_ODDS_RATIO)), separation, 0)
        at = int(evidence.argmax())
        found[population.labels[label]] = (
            Drift(sketch.edges[at], before[at], float(now[at])) if evidence[at] else None
        )
    return found


def sketches_from_fields(fields: JsonFields, names: Sequence[str]) -> dict[str, DriftSketch]:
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
        found[name] = DriftSketch(entries, per_group, edges.tolist(), above.tolist(), error)
        if "unchecked" in fields.get(name, dict, "an object"):
            unchecked = float(part.numbers("unchecked", ()))
            found[name] = found[name]._replace(unchecked=unchecked, precision=part.number("precision"))
    return found


def _clopper_pearson_logits(shares: np.ndarray, n: float, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The exact binomial bounds on these shares of `n`, each at this level, as logits."""
    yes, no = shares * n, (1 - shares) * n
    return logit(betaincinv(yes + 1e-9, no + 1, level)), -logit(betaincinv(no + 1e-9, yes + 1, level))
