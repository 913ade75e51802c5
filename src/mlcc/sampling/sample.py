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
from numpy.typing import NDArray

from mlcc.data.population import Floats, Places, ScoreBins

Mask = NDArray[np.bool_]
BinRange = tuple[int, int]  # the first bin of a stratum, and the one after its last

_FIRST_ROUND_RISK_SHARE = 0.8  # of the risk; each later round takes as much of what is left
_ANSWERS_PER_GUESSED_STRATUM = 8
_MAX_RANK_Z_SCORE = 4  # standard errors of the mean rank
_MAX_UNSAMPLED_FRACTION = 0.1
_EXPECTED_ANSWERS_IN_GAP = 3  # answers' worth of rows, which a fair draw misses one time in twenty


class Round(NamedTuple):
    """One draw for one label. Within a stratum, every entry was as likely to be answered."""

    share: float  # of a guarantee's risk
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
    place: Places  # of each among the bins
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
        numbers: Places,
        y: Floats,
        draws: Sequence[dict[int, BinRange]],
    ) -> Self:
        """`numbers` are the answers' bins. `draws` has each one's stratum in each round that drew it."""
        return cls(bins, ids, scores, bins.number.searchsorted(numbers), y, rounds_of(bins, draws))

    @classmethod
    def picked(
        cls, bins: ScoreBins, ids: list[str], scores: Floats, numbers: Places, y: Floats, ends: Places
    ) -> Self:
        """A sample that someone else drew. Its strata end at the bins `ends`, or else are guessed."""
        guessed = False
        if len(numbers):
            told, ends = len(ends), np.union1d([0, bins.number[-1] + 1], ends)
            if guessed := not (told and _are_spread_evenly(bins, numbers, ends)):
                ends = _guessed_ends(bins, np.sort(numbers))
        strata = [{1: (ends[at - 1], ends[at])} for at in ends.searchsorted(numbers, "right")]
        sample = cls.drawn(bins, ids, scores, numbers, y, strata)
        return replace(sample, guessed=guessed, rounds=[each._replace(share=1.0) for each in sample.rounds])

    def with_rounds(self, rounds: Iterable[Round], bins: ScoreBins) -> Self:
        """Only the answers that these rounds drew. `bins` are its own, or those of a slice."""
        rounds = sorted((each for each in rounds if each.answers.any()), key=lambda each: -each.share)
        kept = np.any([np.zeros(len(self.y), bool), *(each.answers for each in rounds)], axis=0)
        return replace(
            self,
            bins=bins,
            ids=list(compress(self.ids, kept)),
            scores=self.scores[kept],
            place=bins.number.searchsorted(self.bins.number[self.place[kept]]),
            y=self.y[kept],
            rounds=[each._replace(answers=each.answers[kept]) for each in rounds],
        )

    def rounds_within(self, bins: ScoreBins, in_slice: Mask) -> list[Round]:
        """Its rounds as samples of one slice, whose entries had the same inclusion probabilities."""
        places = self.bins.number.searchsorted(bins.number)
        return [Round(each.share, each.answers & in_slice, each.inclusion[places]) for each in self.rounds]

    @cached_property
    def inclusion(self) -> Floats:
        """For each bin, the probability that an entry of it was answered in any round."""
        return 1 - np.prod(
            [np.ones(len(self.bins.count)), *(1 - each.inclusion for each in self.rounds)], axis=0
        )

    @property
    def sure(self) -> Mask:
        return ~np.isnan(self.y)

    def per_bin(self, which: Mask) -> Floats:
        """How many of these answers each bin has."""
        return np.bincount(self.place[which], minlength=len(self.bins.count)).astype(np.float64)

    def known_positives(self) -> Floats:
        """By bin. Rounded scores can put more answers into a bin than it has entries."""
        return self.per_bin(self.y == 1) * np.minimum(
            1, self.bins.count / np.maximum(self.per_bin(self.sure), 1)
        )

    def covers(self, entries: Floats, beside: float) -> bool:
        """Whether so few of these entries, by bin, lie outside the sample that a figure can be given."""
        return bool(entries[self.inclusion == 0].sum() <= _MAX_UNSAMPLED_FRACTION * beside)

    def gaps(self, edges: Floats) -> list[Gap]:
        bins, changes = self.bins, np.flatnonzero(np.diff(self.inclusion == 0, prepend=False, append=False))
        ends = np.append(edges[bins.number], np.inf)
        return [
            Gap(float(ends[start]), float(ends[end]), int(bins.count[start:end].sum()))
            for start, end in changes.reshape(-1, 2)
        ]


def rounds_of(bins: ScoreBins, draws: Sequence[dict[int, BinRange]]) -> list[Round]:
    """`draws` has each answer's stratum in each round that drew it."""
    rounds = []
    for number in sorted({number for each in draws for number in each}):
        inclusion = np.zeros(len(bins.count))
        for stratum, count in Counter(each[number] for each in draws if number in each).items():
            inclusion[bins.within(*stratum)] = min(1, count / bins.entries_within(*stratum))
        rounds.append(Round(share_of_risk(number), np.array([number in each for each in draws]), inclusion))
    return rounds


def share_of_risk(round_number: int) -> float:
    """Fixed before any answer is seen, so that the rounds' risks add up to no more than the whole."""
    return _FIRST_ROUND_RISK_SHARE * (1 - _FIRST_ROUND_RISK_SHARE) ** (round_number - 1)


def _are_spread_evenly(bins: ScoreBins, numbers: Places, ends: Places) -> bool:
    """False where the answers crowd to one end of a stratum, as when only the top scores were checked."""
    for stratum in pairwise(ends):
        inside, answered = bins.within(*stratum), numbers[(numbers >= stratum[0]) & (numbers < stratum[1])]
        counts = bins.count[inside]
        ranks = ((counts.cumsum() - counts / 2) / counts.sum())[bins.number[inside].searchsorted(answered)]
        if abs((ranks - 0.5).sum()) > _MAX_RANK_Z_SCORE * np.sqrt(len(answered) / 12):
            return False
    return True


def _guessed_ends(bins: ScoreBins, answered: Places) -> Places:
    """Strata with a few answers each, cut halfway between. Rows far beyond the last were not sampled."""
    count = max(1, len(answered) // _ANSWERS_PER_GUESSED_STRATUM)
    cuts = np.linspace(0, len(answered), count + 1).round().astype(np.intp)[1:-1]
    below = np.append(0, bins.count.cumsum())
    rank = below[bins.number.searchsorted(answered)]
    halfway = below.searchsorted((rank[cuts - 1] + rank[cuts]) / 2, "right")
    inner = bins.number[halfway.clip(max=len(bins.number) - 1)].clip(answered[cuts - 1] + 1, None)
    ends = np.unique([answered[0], *inner[inner <= answered[-1]], answered[-1] + 1])
    # Strata without an answer, which ties can make, join the one below.
    ends = ends[[*(((answered >= a) & (answered < b)).any() for a, b in pairwise(ends)), True]]

    def is_near(outside: BinRange, stratum: BinRange) -> bool:
        answers = np.count_nonzero((answered >= stratum[0]) & (answered < stratum[1]))
        rows_per_answer = bins.count[bins.within(*stratum)].sum() / max(1, answers - 1)
        return bool(bins.count[bins.within(*outside)].sum() <= 2 * _EXPECTED_ANSWERS_IN_GAP * rows_per_answer)

    top = bins.number[-1] + 1
    lowest = 0 if is_near((0, ends[0]), (ends[0], ends[1])) else ends[0]
    highest = top if is_near((ends[-1], top), (ends[-2], ends[-1])) else ends[-1]
    return np.array([lowest, *ends[1:-1], highest])
