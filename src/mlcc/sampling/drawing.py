"""Drawing the questions, in two passes over the scores: one to count, and one to pick."""

from dataclasses import dataclass

import numpy as np

from mlcc.calibration.thresholds.goals import Goal
from mlcc.data.names import QUESTION_COLUMNS
from mlcc.data.population import Floats, Places, Population, Scores, keys_of, rows_of
from mlcc.data.questions import Draw, Questions, design_text
from mlcc.errors import InputError
from mlcc.sampling import plan
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.posterior import Posterior
from mlcc.sampling.sample import LabelSample, share_of_risk


@dataclass(frozen=True, eq=False)
class Drawn:
    questions: Questions  # those of earlier rounds too
    population: Population
    goal: Goal
    round: int
    plans: list[plan.Plan]  # for each label
    new: list[int]  # how many questions each label gained
    simulated: list[LabelSample]  # with answers drawn at the rates that the plans assumed

    @property
    def risk(self) -> float:
        return (1 - self.goal.confidence) * share_of_risk(self.round)

    def margins(self) -> list[float]:
        """For each label, about how far its count's interval will reach, as a share of the count."""
        posterior = Posterior.fit(self.simulated, self.population.logits)
        counts = (
            np.percentile(posterior.draws(label).sum(1), [2.5, 50, 97.5]) for label in range(len(self.plans))
        )
        return [float((high - low) / 2 / max(middle, 1)) for low, middle, high in counts]


def draw(scores: Scores, per_label: int, goal: Goal, seed: int, after: Questions | None) -> Drawn:
    """`goal` is a precision, or none for counts."""
    before = None if after is None else AnsweredSample.from_questions(scores, after)
    after = None if before is None else before.questions
    population = Population.from_scores(scores) if before is None else before.population
    number = 1 + max((each.round for draws in after.draws() for each in draws), default=0) if after else 1
    risk, plans, rates = (1 - goal.confidence) * share_of_risk(number), [], []
    for label in range(len(population.labels)):
        bins, had = population.bins(label), None if before is None else before.samples[label]
        rates.append(
            p := population.probability(bins.score) if before is None else before.posterior.rates(label)
        )
        if not len(p):
            plans.append(plan.Plan())
        elif goal.name == "precision":
            plans.append(plan.for_precision(bins, p, per_label, goal.target, risk))
        else:
            plans.append(plan.for_counts(bins, p, per_label, None if had is None else had.per_bin(had.sure)))

    rng = np.random.default_rng([seed, number])
    picks = [_pick(population, label, each, number, rng) for label, each in enumerate(plans)]
    ids = _ids(scores, population, picks)
    columns = (
        {name: list(texts) for name, texts in after.columns.items()}
        if after
        else {name: [] for name in QUESTION_COLUMNS}
    )
    questions, earlier = Questions(columns, "the questions"), after.draws() if after else []
    row_of = {pair: row for row, pair in enumerate(questions.pairs)}
    new, simulated = [], []
    for label, (name, (numbers, _, draws)) in enumerate(zip(population.labels, picks, strict=True)):
        if len(set(ids[label])) < len(draws):
            raise InputError(
                f"{population.source} gives several rows one id. Give each its own, or pass more --id."
            )
        count = len(questions)
        for key, each in zip(ids[label], draws, strict=True):
            if (row := row_of.get((key, name))) is not None:  # its answer serves this round too
                columns["design"][row] = design_text([*earlier[row], each])
                continue
            for header, column in columns.items():
                column.append({"id": key, "label": name, "design": design_text([each])}.get(header, ""))
        new.append(len(questions) - count)
        simulated.append(_simulated(population, label, numbers, rates[label], before, rng))
    return Drawn(questions, population, goal, number, plans, new, simulated)


Picks = tuple[Places, Places, list[Draw]]  # each one's bin, its place among that bin's entries, and its draw


def _pick(
    population: Population, label: int, strata: plan.Plan, number: int, rng: np.random.Generator
) -> Picks:
    """In a random order, so that someone who stops early still has a fair sample."""
    bins, places, draws = population.bins(label), [], []
    starts = (bins.count.cumsum() - bins.count).astype(np.intp)
    for (low, high), count in strata.items():
        inside = bins.within(low, high)
        entries = int(bins.count[inside].sum())
        places += (starts[inside][0] + rng.choice(entries, count, replace=False)).tolist()
        draws += [Draw(number, low, high, entries)] * count
    order = rng.permutation(len(draws))
    ranks = np.array(places, np.intp)[order]
    index = starts.searchsorted(ranks, "right") - 1
    return bins.number[index], ranks - starts[index], [draws[at] for at in order]


def _ids(scores: Scores, population: Population, picks: list[Picks]) -> list[list[str]]:
    keys = np.concatenate([label * len(population.edges) + each[0] for label, each in enumerate(picks)])
    places, found = np.concatenate([each[1] for each in picks]), np.empty(len(keys), object)
    for first_row, chunk in scores.passed_over("Drawing the questions"):
        of_chunk = keys_of(chunk, population.edges)
        order = np.argsort(of_chunk, kind="stable")
        start, end = (of_chunk[order].searchsorted(keys, side) for side in ("left", "right"))
        here = np.flatnonzero((places >= 0) & (places < end - start))
        rows = rows_of(chunk, order[start[here] + places[here]]).tolist()
        found[here] = [str(first_row + row) if chunk.ids is None else chunk.ids[row] for row in rows]
        places -= end - start
    return [part.tolist() for part in np.split(found, np.cumsum([len(each[0]) for each in picks])[:-1])]


def _simulated(
    population: Population,
    label: int,
    numbers: Places,
    p: Floats,
    before: AnsweredSample | None,
    rng: np.random.Generator,
) -> LabelSample:
    bins = population.bins(label)
    place = bins.number.searchsorted(numbers)
    y = (rng.random(len(place)) < p[place]).astype(np.float64)
    if before is not None:
        place, y = np.append(place, before.samples[label].place), np.append(y, before.samples[label].y)
    everywhere = [{1: (0, len(population.edges))}] * len(y)
    return LabelSample.drawn(bins, [], bins.score[place], bins.number[place], y, everywhere)
