"""Whether the entries with a known true label are a fair sample of the scored ones, or were picked by score.

Each label's rows are cut into strata by rank. The known entries differ where they crowd into some strata by
more than chance. It matters where weighing each stratum up to its size would move a rate far.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note, warn
from mlcc.errors import InputError, listed

MAX_MILD_BIAS = 0.1
_FAMILYWISE_ERROR_RATE = 0.01  # the share of data sets with labels missing at random that get flagged
_SMALLEST_STRATUM = 16
_KNOWN_PER_STRATUM = 5  # on average, so that a stratum is seldom empty by chance


@dataclass(frozen=True)
class Selection:
    """How one label's known entries differ from its scored ones."""

    known_above: float  # the share of entries that are known, above the score where they differ most surely
    known_below: float
    bias: float  # how far that moves recall, specificity or precision at worst; 1 where it cannot be told

    @property
    def matters(self) -> bool:
        return self.bias > MAX_MILD_BIAS

    def __str__(self) -> str:
        return (
            f"the true label is known for {self.known_above:.0%} of the higher scores and for "
            f"{self.known_below:.0%} of the lower ones"
        )


def find_selections(
    columns: Iterable[tuple[NDArray, NDArray]], n_labels: int, groups: NDArray | None
) -> dict[int, Selection]:
    """The labels whose known entries differ, from each label's true values (-1 for unknown) and scores."""
    found = (_test_label(y, scores, groups, _FAMILYWISE_ERROR_RATE / n_labels) for y, scores in columns)
    return {label: selection for label, selection in enumerate(found) if selection is not None}


def announce_selections(selections: Mapping[int, Selection], labels: Sequence[str], source: str) -> None:
    if severe := {labels[label]: found for label, found in selections.items() if found.matters}:
        name = max(severe, key=lambda name: severe[name].bias)
        warn(
            f"the true labels of {listed(severe, 3)} look picked by their score in {source}: for {name!r}, "
            f"{severe[name]}. Figures from them describe the checked entries and not all rows, and no "
            "guarantee can rest on them. Check rows that are drawn at random, or pass the scores as "
            "--population too, so that the answers are weighed."
        )
    if mild := describe_mild_selections(selections, labels):
        note(mild)


def check_not_picked(selections: Mapping[int, Selection], source: str) -> None:
    """Figures and curves from entries that were picked by their score say little of the other rows."""
    if biased := [selection for selection in selections.values() if selection.matters]:
        raise InputError(
            f"The true labels look picked by their score in {source}, so the result would not hold for all "
            f"rows: at worst, {max(biased, key=lambda selection: selection.bias)}. For all rows, check the "
            "entries that `mlcc sample` draws, or give the command all the scores as --population too. For "
            "the known entries alone, pass --known-only."
        )


def describe_mild_selections(selections: Mapping[int, Selection], labels: Sequence[str]) -> str:
    """Describe the selections that are too mild to matter, or return an empty string if there are none."""
    mild = {labels[label]: found.bias for label, found in selections.items() if not found.matters}
    if not mild:
        return ""
    return (
        f"For {listed(mild, 3)}, whether the true label is known depends a little on the score. Figures and "
        "promises are for rows like the known ones. Over all rows, recall, specificity or precision may "
        f"differ by up to about {max(0.01, *mild.values()):.2f}."
    )


def one_of_each(groups: NDArray[np.integer]) -> NDArray[np.intp]:
    """A row from each group, drawn blind to its score."""
    shuffled = np.random.default_rng(0).permutation(len(groups))
    return shuffled[np.unique(groups[shuffled], return_index=True)[1]]


def _test_label(y: NDArray, scores: NDArray, groups: NDArray | None, level: float) -> Selection | None:
    """Test whether being known depends on the score, at this significance level. Return None if not."""
    known = y >= 0
    if known.all() or not known.any():
        return None
    ordered = np.sort(scores)
    edges = _edges(ordered, _SMALLEST_STRATUM)
    if not len(edges):
        return None
    samples = (
        scores[rows] if groups is None else scores[rows][one_of_each(groups[rows])]
        for rows in (known, ~known)
    )
    p_values = _p_values(*(_per_stratum(sample, edges).cumsum() for sample in samples))
    if p_values.min() > level / len(edges):
        return None
    above = scores > edges[p_values.argmin()]
    edges = _edges(ordered, max(_SMALLEST_STRATUM, round(_KNOWN_PER_STRATUM / known.mean())))
    bias = _bias(*(_per_stratum(some, edges) for some in (scores[y == 0], scores[y == 1], ordered)))
    return Selection(float(known[above].mean()), float(known[~above].mean()), bias)


def _edges(ordered: NDArray, smallest: int) -> NDArray:
    """The highest score of each stratum but the top one, falling.

    Strata double from the top, where the positives are, until each holds a tenth of the rows.
    """
    n, ranks = len(ordered), [min(smallest, len(ordered) // 2)]
    while ranks[-1] + 2 * (size := max(smallest, min(ranks[-1], n // 10))) <= n:
        ranks.append(ranks[-1] + size)
    tops = ordered[n - 1 - np.array(ranks)]
    # Tied scores stay together, so a tie that reaches an edge gets a stratum of its own.
    under_ties = np.searchsorted(ordered, tops[tops == ordered[n - np.array(ranks)]]) - 1
    edges = np.union1d(tops, ordered[under_ties[under_ties >= 0]])
    return _without_close_edges(edges[::-1], ordered, ranks[0] // 2 or 1)


def _without_close_edges(edges: NDArray, ordered: NDArray, rows: int) -> NDArray:
    """Drop the edges that would leave a stratum with fewer than `rows` rows."""
    kept, last = [], len(ordered)
    for edge, below in zip(edges, np.searchsorted(ordered, edges, side="right"), strict=True):
        if min(last - below, below) >= rows:
            kept.append(edge)
            last = below
    return np.array(kept, ordered.dtype)


def _per_stratum(scores: NDArray, edges: NDArray) -> NDArray[np.intp]:
    above = len(scores) - np.searchsorted(np.sort(scores), edges, side="right")
    return np.diff(above, prepend=0, append=len(scores))


def _p_values(first: NDArray, second: NDArray) -> NDArray:
    """For each edge, a two-sided p-value for "both samples reach above it alike", from cumulative counts.

    The binomial is a cautious stand-in for the hypergeometric, and a close one for the smaller sample.
    """
    from scipy.special import bdtr, bdtrc

    smaller = min(first, second, key=lambda counts: counts[-1])
    above, n, share = smaller[:-1], smaller[-1], (first + second)[:-1] / (first + second)[-1]
    return 2 * np.minimum(bdtr(above, n, share), bdtrc(above - 1, n, share))


def _bias(negatives: NDArray, positives: NDArray, rows: NDArray) -> float:
    """The largest change in a rate at any edge, once each known entry stands for its share of its stratum."""
    known = negatives + positives
    if not known.all():
        return 1.0
    counts = np.array([negatives, positives])
    return float(np.abs(_rates(counts * rows / known) - _rates(counts)).max())


def _rates(counts: NDArray) -> NDArray:
    """At each edge, the share of the negatives above it, that of the positives, and the precision."""
    above = counts.cumsum(axis=1)
    return np.vstack([above / np.maximum(above[:, -1:], 1), above[1] / above.sum(axis=0)])
