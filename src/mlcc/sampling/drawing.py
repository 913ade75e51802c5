"""Drawing one round of questions, in two passes over the scores: one to count, and one to pick."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlcc.calibration.thresholds.goals import Goal
from mlcc.data.array_types import Floats, Indices
from mlcc.data.design import Draw, Stratum, in_turns
from mlcc.data.population import ScoreBins, Scores
from mlcc.data.questions import Questions
from mlcc.sampling import plan
from mlcc.sampling.permanent_numbers import key_from, pick
from mlcc.sampling.posterior import Posterior
from mlcc.sampling.reuse import Learning, Start, start_from
from mlcc.sampling.sample import LabelSample, share_of_risk

_NOTHING_KNOWN = Learning()


class Request(NamedTuple):
    """What to draw for one label, in each slice."""

    for_counts: int  # questions over all its scores
    for_precision: int  # questions from its top scores
    round: int
    key: int  # of the permanent random numbers


class LabelDraw(NamedTuple):
    """What a round drew for one label in one slice."""

    label: str
    slice: str
    bins: ScoreBins
    rates: Floats  # the share of each bin that the plan took to be true
    earlier: LabelSample | None  # the answers of the rounds before
    strata: list[Stratum]  # from the lowest scores
    ids: list[str]
    drawn_bins: Indices


@dataclass(frozen=True, eq=False)
class Drawn:
    questions: Questions  # with the earlier ones
    start: Start
    goal: Goal
    draws: list[LabelDraw]

    @property
    def risk(self) -> float:
        return (1 - self.goal.confidence) * share_of_risk(self.start.round)

    def open_questions(self) -> list[int]:
        """For each of `draws`, how many of its questions have no answer yet."""
        answered = dict(zip(self.questions.pairs, self.questions.answers()[0].tolist(), strict=True))
        return [sum(not answered[key, each.label] for key in each.ids) for each in self.draws]

    def margins(self) -> list[float]:
        """For each of `draws`, the expected half-width of its count's interval, as a share of the count."""
        rng, population = np.random.default_rng(0), self.start.population
        posterior = Posterior.fit([_simulated(each, rng) for each in self.draws], population.logits)
        counts = (np.percentile(posterior.draws(at).sum(1), [2.5, 50, 97.5]) for at in range(len(self.draws)))
        return [float((high - low) / 2 / max(middle, 1)) for low, middle, high in counts]


def draw(
    scores: Scores,
    per_label: int,
    goal: Goal,
    seed: int,
    after: Questions | None,
    *,
    counts: bool = False,
    learning: Learning = _NOTHING_KNOWN,
) -> Drawn:
    """`goal` is a precision, or none for counts. With `counts`, a sample for a precision serves both."""
    start = start_from(scores, after, learning)
    wants_precision = goal.name == "precision"
    for_counts = per_label if counts or not wants_precision else 0
    for_precision = per_label if wants_precision else 0
    requests = []
    for label, name in enumerate(start.population.labels):
        # New numbers depend on the scores, so a model that learned from a sample is not checked on it.
        bins = start.population.bins(label)
        histogram = zlib.crc32(np.array([bins.number, bins.count], "<i8").tobytes())
        key = start.keys.get(name, key_from(seed, start.round, name, histogram))
        requests.append(Request(for_counts, for_precision, start.round, key))
    return draw_round(start, requests, goal)


def draw_round(start: Start, requests: Sequence[Request], goal: Goal) -> Drawn:
    """Plan the strata and pick their entries. `requests` has one request for each label."""
    planned = list(_planned(start, requests, goal))
    strata = [(label, stratum) for label, each in planned for stratum in each.strata]
    picks = iter(pick(start.scores, start.population, strata))
    draws, asked = [], []
    for _, each in planned:
        picked = [next(picks) for _ in each.strata]
        for stratum, (ids, _) in zip(each.strata, picked, strict=True):
            asked += [(key, each.label, Draw(stratum, position)) for position, key in enumerate(ids, 1)]
        ids = [key for part in picked for key in part.ids]
        draws.append(each._replace(ids=ids, drawn_bins=np.concatenate([part.bins for part in picked])))

    order = in_turns([label for _, label, _ in asked], [each for _, _, each in asked])
    asked = [asked[at] for at in order]
    questions = start.questions.with_draws(asked)
    if start.answered is None:  # a new table, in which the rows that were only carried over go last
        place = {(key, label): at for at, (key, label, _) in enumerate(asked)}
        places = [place.get(pair, len(place)) for pair in questions.pairs]
        questions = questions.take(np.argsort(places, kind="stable"))
    return Drawn(questions, start, goal, draws)


def _planned(start: Start, requests: Sequence[Request], goal: Goal) -> Iterator[tuple[int, LabelDraw]]:
    """For each label and slice with something to draw: the label's index, and its strata with no ids yet."""
    slicing, nothing = start.scores.slicing, np.empty(0, np.intp)
    by = () if slicing is None else tuple(slicing.arguments())
    for label, request in enumerate(requests):
        for name, population in (start.population.slices or {"": start.population}).items():
            if not len((bins := population.bins(label)).number):
                continue
            answered = start.answered.slices[name] if start.answered and by else start.answered
            earlier = None if answered is None else answered.samples[label]
            if answered is not None and any(sample.sure.any() for sample in answered.samples):
                rates = answered.posterior.rates(label)
            else:
                rates = population.probability(bins.score)
            strata = [
                Stratum(request.round, low, high, bins.entries_within(low, high), size, request.key, name, by)
                for (low, high), size in _plan(bins, rates, earlier, request, goal).items()
            ]
            if strata:
                drawn = LabelDraw(population.labels[label], name, bins, rates, earlier, strata, [], nothing)
                yield label, drawn


def _plan(
    bins: ScoreBins, rates: Floats, earlier: LabelSample | None, request: Request, goal: Goal
) -> plan.Plan:
    answers = None if earlier is None else earlier.per_bin(earlier.sure)
    counts = plan.for_counts(bins, rates, request.for_counts, answers)
    if not request.for_precision:
        return counts
    risk = (1 - goal.confidence) * share_of_risk(request.round)
    top = plan.for_precision(bins, rates, request.for_precision, goal.target, risk)
    return plan.for_both(bins, counts, top)


def _simulated(drawn: LabelDraw, rng: np.random.Generator) -> LabelSample:
    """The sample that this draw would give, with answers simulated at the rates that the plan assumed."""
    bins, place = drawn.bins, drawn.bins.number.searchsorted(drawn.drawn_bins)
    y = (rng.random(len(place)) < drawn.rates[place]).astype(np.float64)
    if drawn.earlier is not None:
        place, y = np.append(place, drawn.earlier.place), np.append(y, drawn.earlier.y)
    everywhere = [{1: (0, bins.number[-1] + 1)}] * len(y)
    return LabelSample.drawn(bins, [], bins.score[place], bins.number[place], y, everywhere)
