"""Join the answered entries to their scores and inclusion probabilities."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from mlcc.data.design import Stratum
from mlcc.data.matching import label_positions
from mlcc.data.picked import MARKED_UNSURE
from mlcc.data.population import Extras, Population, Scores
from mlcc.data.questions import Questions
from mlcc.data.score_set import UNKNOWN
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.data.table import Table
from mlcc.errors import InputError, did_you_mean, listed
from mlcc.sampling.lookup import LocatedQuestions, look_up
from mlcc.sampling.permanent_numbers import numbers_of
from mlcc.sampling.posterior import Posterior
from mlcc.sampling.sample import BinRange, LabelSample, Round, rounds_of, share_of_risk
from mlcc.sampling.stopping import reached_strata

_SCORE_TOLERANCE = 0.051
_MAX_UNMATCHED_FRACTION = 0.25  # of picked scores, which rounding may move to where the population has none


@dataclass(frozen=True, eq=False)
class AnsweredSample:
    population: Population
    samples: list[LabelSample]  # one for each of its labels
    unanswered: int  # questions that the asking has not reached
    is_own: bool = True  # drawn by `mlcc sample`
    guessed: bool = False  # whether the strata of some answers had to be guessed
    questions: Questions | None = None  # with their ids and labels spelled as in the scores
    skipped: int = 0  # blanks before a later answer, which count as unsure
    left_out: int = 0  # scored rows that are not in the population, since the model has learned from them
    slices: Mapping[str, "AnsweredSample"] = field(default_factory=dict)  # each with all its own answers

    @classmethod
    def from_questions(cls, scores: Scores, questions: Questions, extras: Extras | None = None) -> Self:
        scores = replace(scores, slicing=scores.slicing or questions.slicing)
        located = LocatedQuestions.find(scores, questions, extras)
        if mismatch := located.mismatch():
            raise InputError(
                f"{mismatch} Give the scores that the questions were drawn from, with the same flags. For "
                "another model's scores, first draw their own questions with `mlcc sample --after`."
            )
        return cls.from_located(located)

    @classmethod
    def from_located(cls, located: LocatedQuestions) -> Self:
        """Build it from questions that are known to have been drawn from their scores."""
        questions = located.with_deleted_questions()
        population, scores, slice_of = located.found
        if len(questions) > len(located.questions):
            _, scores, slice_of = look_up(located.scores, questions.pairs, None)
        answered, y = questions.answers()
        strata = reached_strata(questions, answered, scores)
        is_reached = np.array(list(map(bool, strata)), bool)
        is_drawn = np.array([bool(each.draws) for each in questions.designs], bool) & ~np.isnan(scores)
        skipped, unanswered = is_reached & ~answered, is_drawn & ~is_reached & ~answered
        if skipped.any() and (y == 1).any() and not (y == 0).any():
            raise InputError(
                f"{questions.source} has answers of yes, empty cells among them, and not one no. Does an "
                "empty cell mean no? Write 0 there. If they were skipped, write ? for unsure."
            )

        rows_of = defaultdict(list)
        for row in np.flatnonzero(is_reached).tolist():
            rows_of[questions.columns["label"][row]].append(row)
        samples, of_slices = [], defaultdict(list)
        for label, label_name in enumerate(population.labels):
            rows = rows_of[label_name]
            label_strata = [strata[row] for row in rows]
            ids = [questions.columns["id"][row] for row in rows]
            bin_numbers, bins = population.bin_of(scores[rows]), population.bins(label)
            sample = LabelSample.drawn(
                bins, ids, scores[rows], bin_numbers, y[rows], _bin_ranges(label_strata, None)
            )
            for name, part in population.slices.items():
                rounds = sample.rounds_within(part.bins(label), slice_of[rows] == name)
                rounds += rounds_of(part.bins(label), _bin_ranges(label_strata, name))
                of_slices[name].append(sample.with_rounds(rounds, part.bins(label)))
            rounds = [*sample.rounds, *_pooled_rounds(sample, label_strata, population, label)]
            samples.append(sample.with_rounds(rounds, bins))

        slices = {
            name: cls(
                part,
                of_slices[name],
                int(unanswered[slice_of == name].sum()),
                skipped=int(skipped[slice_of == name].sum()),
            )
            for name, part in population.slices.items()
        }
        return cls(
            population,
            samples,
            int(unanswered.sum()),
            questions=questions,
            skipped=int(skipped.sum()),
            left_out=located.left_out,
            slices=slices,
        )

    @classmethod
    def from_picked(
        cls, scores: Scores, picked: SparseScoredLabels, bands: Sequence[float], extras: Extras | None = None
    ) -> Self:
        """Build it from a sample that someone else picked by score. Pairs that `picked` omits are unknown."""
        known = picked.known()
        pairs = [
            (known.row_id(row), known.labels[label])
            for row, label in zip(known.row, known.label, strict=True)
        ]
        given = known.scores.data.astype(np.float64)
        population, found, slice_of = look_up(scores, pairs, extras, bands)
        if population.slices and np.isnan(found).any():
            key, name = pairs[np.isnan(found).argmax()]
            raise InputError(
                f"{population.source} has no score for id {key!r} with label {name!r}, so the slice of that "
                f"answer in {picked.source} is unknown. Give both files the same ids, or leave out --by."
            )
        # An answer must lie in a bin of its slice, as it does with the population's own score.
        is_same = (np.abs(found - given) <= _SCORE_TOLERANCE) | bool(population.slices)
        given = np.where(is_same, found, given)
        has_answers = np.flatnonzero(np.bincount(known.label, minlength=known.n_labels))
        names = [known.labels[label] for label in has_answers]
        places = label_positions(
            Table(None, population.labels, np.empty((0, 0)), source=population.source), names
        )
        if unscored := [name for name, place in zip(names, places, strict=True) if place is None]:
            raise InputError(
                f"{picked.source} has answers for {listed(unscored)}, which {population.source} does not "
                f"score.{did_you_mean(unscored[0], population.labels)}"
            )
        entries_of = dict(zip(places, (column.index for column in known.columns(has_answers)), strict=True))
        ends = population.bin_of(np.array(bands, np.float64))
        y = np.where(known.truth == MARKED_UNSURE, np.nan, known.truth.astype(np.float64))
        samples, n_unmatched, of_slices = [], 0, defaultdict(list)
        for label in range(len(population.labels)):
            bins, at = population.bins(label), entries_of.get(label, np.empty(0, np.intp))
            if len(at) and not len(bins.number):
                raise InputError(f"{population.source} has no score for {population.labels[label]!r}.")
            values = given[at]
            bin_numbers = bins.nearest(population.bin_of(values))
            n_unmatched += int((np.abs(bin_numbers - population.bin_of(values)) > 2).sum())
            ids = [pairs[each][0] for each in at]
            samples.append(LabelSample.picked(bins, ids, values, bin_numbers, y[at], ends))
            for name, part in population.slices.items():
                rounds = samples[-1].rounds_within(part.bins(label), slice_of[at] == name)
                of_slices[name].append(samples[-1].with_rounds(rounds, part.bins(label)))
        if n_unmatched > _MAX_UNMATCHED_FRACTION * known.scores.nnz:
            raise InputError(
                f"Many scores of {picked.source} are not among those of {population.source}. --population "
                "must hold all the scores that the checked ones were picked from."
            )
        guessed = any(each.guessed for each in samples)
        slices = {
            name: cls(part, of_slices[name], 0, is_own=False, guessed=guessed)
            for name, part in population.slices.items()
        }
        unanswered = int((picked.truth == UNKNOWN).sum())
        return cls(population, samples, unanswered, is_own=False, guessed=guessed, slices=slices)

    @property
    def answers(self) -> int:
        return sum(len(sample.y) for sample in self.samples)

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior.fit(self.samples, self.population.logits)

    def check_has_answers(self) -> None:
        if not any(sample.sure.any() for sample in self.samples):
            raise InputError(
                "No question has a yes or a no yet, apart from any that were filled in beforehand. "
                "Answer some with mlcc review, or in a spreadsheet."
            )


def _bin_ranges(strata: Sequence[Sequence[Stratum]], slice_name: str | None) -> list[dict[int, BinRange]]:
    """Each answer's stratum by round, within this slice. None selects the rounds drawn without slices."""
    return [
        {each.round: (each.low, each.high) for each in own if (each.slice if each.by else None) == slice_name}
        for own in strata
    ]


def _pooled_rounds(
    sample: LabelSample, strata: Sequence[Sequence[Stratum]], population: Population, label: int
) -> list[Round]:
    """Turn the rounds that were drawn by slice into samples of all the rows.

    Small slices are sampled more densely, and would outweigh the others. A stratum's sample is all its
    entries whose permanent random number lies below some limit. So each bin keeps only the answers below the
    smallest limit of any slice, and that limit is their inclusion probability.
    """
    answers_of: dict[int, dict[Stratum, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, of_answer in enumerate(strata):
        for stratum in of_answer:
            if stratum.by:
                answers_of[stratum.round][stratum].append(at)
    rounds, bins = [], sample.bins
    for round_number, of_round in answers_of.items():
        limits = {name: np.ones(len(bins.number)) for name in population.slices}
        for name, part in population.slices.items():
            if len(own := part.bins(label).number):
                limits[name][bins.within(own[0], own[-1] + 1)] = 0
        random_numbers = np.ones(len(sample.y))
        for stratum, answers in of_round.items():
            random_numbers[answers] = numbers_of([sample.ids[at] for at in answers], stratum.key)
            limit = 1 if len(answers) == stratum.entries else random_numbers[answers].max()
            limits[stratum.slice][bins.within(stratum.low, stratum.high)] = limit
        inclusion = np.min(list(limits.values()), axis=0)
        rounds.append(Round(share_of_risk(round_number), random_numbers < inclusion[sample.place], inclusion))
    return rounds
