"""One label's answers, with each entry's inclusion probability: the chance that it was answered.

The label's scores are counted in narrow bins. A stratum is a run of bins, from which entries were drawn
uniformly.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import NamedTuple, Self

import numpy as np

from mlcc.data.array_types import Floats, Indices, Mask
from mlcc.data.population import ScoreBins

BinRange = tuple[int, int]  # the first bin of a stratum, and the one after its last

_FIRST_ROUND_RISK_SHARE = 0.8  # each later round takes the same share of what is left
_ANSWERS_PER_GUESSED_STRATUM = 8
_MAX_RANK_Z_SCORE = 4  # standard errors of the mean rank
_MAX_UNSAMPLED_FRACTION = 0.1
# A fair draw leaves a range empty one time in twenty if it would put this many answers there on average.
_EXPECTED_ANSWERS_IN_GAP = 3


class Round(NamedTuple):
    """One draw for one label. Within a stratum, every entry was as likely to be answered."""

    share: float  # the share of a guarantee's risk that this round may spend
    answers: Mask  # which of the label's answers it drew
    inclusion: Floats  # for each of the label's bins


class Gap(NamedTuple):
    """A range of one label's scores in which nothing was checked."""

    lowest: float
    below: float  # infinite at the top
    entries: int


@dataclass(frozen=True, eq=False)
class LabelSample:
    bins: ScoreBins
    ids: list[str]  # of the answered entries
    scores: Floats
    place: Indices  # the position of each answer's bin in `bins`
    y: Floats  # 1, 0, or NaN for unsure
    rounds: list[Round]
    guessed: bool = False  # whether its strata had to be guessed
    tested_before: Sequence["LabelSample"] = ()  # smaller samples of these scores, each with its own risk

    @classmethod
    def drawn(
        cls,
        bins: ScoreBins,
        ids: list[str],
        scores: Floats,
        bin_numbers: Indices,
        y: Floats,
        draws: Sequence[dict[int, BinRange]],
    ) -> Self:
        """`bin_numbers` has each answer's bin, and `draws` its stratum in each round that drew it."""
        return cls(bins, ids, scores, bins.number.searchsorted(bin_numbers), y, rounds_of(bins, draws))

    @classmethod
    def picked(
        cls, bins: ScoreBins, ids: list[str], scores: Floats, bin_numbers: Indices, y: Floats, ends: Indices
    ) -> Self:
        """A sample that someone else drew. Its strata end at the bins `ends`, or else are guessed."""
        guessed = False
        if len(bin_numbers):
            has_given_ends = len(ends) > 0
            ends = np.union1d([0, bins.number[-1] + 1], ends)
            guessed = not (has_given_ends and _are_spread_evenly(bins, bin_numbers, ends))
            if guessed:
                ends = _guessed_ends(bins, np.sort(bin_numbers))
        strata = [{1: (ends[at - 1], ends[at])} for at in ends.searchsorted(bin_numbers, "right")]
        sample = cls.drawn(bins, ids, scores, bin_numbers, y, strata)
        return replace(sample, guessed=guessed, rounds=[each._replace(share=1.0) for each in sample.rounds])

    def subset(self, kept: Mask) -> Self:
        """Keep only these answers. The inclusion probabilities stay as they are."""
        return replace(
            self,
            ids=list(compress(self.ids, kept)),
            scores=self.scores[kept],
            place=self.place[kept],
            y=self.y[kept],
            rounds=[each._replace(answers=each.answers[kept]) for each in self.rounds],
        )

    def with_rounds(self, rounds: Iterable[Round], bins: ScoreBins) -> Self:
        """Keep only the answers that these rounds drew. `bins` are the label's own, or those of a slice."""
        rounds = sorted((each for each in rounds if each.answers.any()), key=lambda each: -each.share)
        kept = np.any([np.zeros(len(self.y), bool), *(each.answers for each in rounds)], axis=0)
        sample = replace(self, rounds=rounds).subset(kept)
        return replace(sample, bins=bins, place=bins.number.searchsorted(self.bins.number[sample.place]))

    def rounds_within(self, bins: ScoreBins, in_slice: Mask) -> list[Round]:
        """Its rounds as samples of one slice, whose entries had the same inclusion probabilities."""
        places = self.bins.number.searchsorted(bins.number)
        return [Round(each.share, each.answers & in_slice, each.inclusion[places]) for each in self.rounds]

    @cached_property
    def inclusion(self) -> Floats:
        """For each bin, the probability that an entry of it was answered in any round."""
        never_drawn = np.ones(len(self.bins.count))
        for each in self.rounds:
            never_drawn *= 1 - each.inclusion
        return 1 - never_drawn

    @property
    def sure(self) -> Mask:
        """Which answers are a yes or a no."""
        return ~np.isnan(self.y)

    def per_bin(self, which: Mask) -> Floats:
        """How many of these answers each bin has."""
        return np.bincount(self.place[which], minlength=len(self.bins.count)).astype(np.float64)

    def known_positives(self) -> Floats:
        """The yeses in each bin, scaled down where rounded scores gave it more answers than entries."""
        entries_per_answer = self.bins.count / np.maximum(self.per_bin(self.sure), 1)
        return self.per_bin(self.y == 1) * np.minimum(1, entries_per_answer)

    def covers(self, entries: Floats, total: float) -> bool:
        """Whether the unsampled part of these entries, given by bin, is negligible beside `total`."""
        return bool(entries[self.inclusion == 0].sum() <= _MAX_UNSAMPLED_FRACTION * total)

    def gaps(self, edges: Floats) -> list[Gap]:
        bins, changes = self.bins, np.flatnonzero(np.diff(self.inclusion == 0, prepend=False, append=False))
        ends = np.append(edges[bins.number], np.inf)
        return [
            Gap(float(ends[start]), float(ends[end]), int(bins.count[start:end].sum()))
            for start, end in changes.reshape(-1, 2)
        ]


def rounds_of(bins: ScoreBins, draws: Sequence[dict[int, BinRange]]) -> list[Round]:
    """Work out each round's inclusion probabilities. `draws` has each answer's stratum, by round."""
    rounds = []
    for number in sorted({number for each in draws for number in each}):
        inclusion = np.zeros(len(bins.count))
        for stratum, count in Counter(each[number] for each in draws if number in each).items():
            inclusion[bins.within(*stratum)] = min(1, count / bins.entries_within(*stratum))
        rounds.append(Round(share_of_risk(number), np.array([number in each for each in draws]), inclusion))
    return rounds


def share_of_risk(round_number: int) -> float:
    """The share of the risk that this round may spend. The shares are fixed in advance, and sum to 1."""
    return _FIRST_ROUND_RISK_SHARE * (1 - _FIRST_ROUND_RISK_SHARE) ** (round_number - 1)


def _are_spread_evenly(bins: ScoreBins, bin_numbers: Indices, ends: Indices) -> bool:
    """False where the answers crowd to one end of a stratum, as when only the top scores were checked."""
    for stratum in pairwise(ends):
        inside = bins.within(*stratum)
        answered = bin_numbers[(bin_numbers >= stratum[0]) & (bin_numbers < stratum[1])]
        counts = bins.count[inside]
        ranks = ((counts.cumsum() - counts / 2) / counts.sum())[bins.number[inside].searchsorted(answered)]
        if abs((ranks - 0.5).sum()) > _MAX_RANK_Z_SCORE * np.sqrt(len(answered) / 12):
            return False
    return True


def _guessed_ends(bins: ScoreBins, answered: Indices) -> Indices:
    """Guess the strata of a sample whose design is unknown, and return their ends as bin numbers.

    Each stratum gets a few answers, and ends halfway to the next one's first. Entries far beyond the
    outermost answers are taken as not sampled.
    """
    count = max(1, len(answered) // _ANSWERS_PER_GUESSED_STRATUM)
    cuts = np.linspace(0, len(answered), count + 1).round().astype(np.intp)[1:-1]
    below = np.append(0, bins.count.cumsum())
    rank = below[bins.number.searchsorted(answered)]
    halfway = below.searchsorted((rank[cuts - 1] + rank[cuts]) / 2, "right")
    inner = bins.number[halfway.clip(max=len(bins.number) - 1)].clip(answered[cuts - 1] + 1, None)
    ends = np.unique([answered[0], *inner[inner <= answered[-1]], answered[-1] + 1])
    # Strata without an answer, which ties can make, join the one below.
    has_answer = [((answered >= low) & (answered < high)).any() for low, high in pairwise(ends)]
    ends = ends[[*has_answer, True]]

    def is_near(outside: BinRange, stratum: BinRange) -> bool:
        answers = np.count_nonzero((answered >= stratum[0]) & (answered < stratum[1]))
        rows_per_answer = bins.count[bins.within(*stratum)].sum() / max(1, answers - 1)
        return bool(bins.count[bins.within(*outside)].sum() <= 2 * _EXPECTED_ANSWERS_IN_GAP * rows_per_answer)

    top = bins.number[-1] + 1
    lowest = 0 if is_near((0, ends[0]), (ends[0], ends[1])) else ends[0]
    highest = top if is_near((ends[-1], top), (ends[-2], ends[-1])) else ends[-1]
    return np.array([lowest, *ends[1:-1], highest])
