"""Join the answered entries to their scores and inclusion probabilities."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mlcc.console import note
from mlcc.data.matching import label_positions
from mlcc.data.names import counted
from mlcc.data.picked import MARKED_UNSURE
from mlcc.data.population import Extras, Floats, Population, Scores
from mlcc.data.questions import Questions
from mlcc.data.score_set import UNKNOWN
from mlcc.data.sparse.scored import SparseScoredLabels
from mlcc.data.spellings import original_spellings
from mlcc.data.table import Table
from mlcc.errors import InputError, did_you_mean, listed
from mlcc.sampling.clip_ids import ShortIds, split_clip_id
from mlcc.sampling.posterior import Posterior
from mlcc.sampling.sample import LabelSample, Mask

_SAME_SCORES = "Give the scores that the questions were drawn from, with the same flags."
# A label with no answer of no is suspect from this many yeses, and this many blanks among them.
_SUSPECT_YESES, _SUSPECT_BLANKS = 10, 3
_SCORE_TOLERANCE = 0.051
_MAX_UNMATCHED_FRACTION = 0.25  # of picked scores, which rounding may move to where the population has none


@dataclass(frozen=True, eq=False)
class AnsweredSample:
    population: Population
    samples: list[LabelSample]  # one for each of its labels
    unanswered: int
    is_own: bool = True  # drawn by `mlcc sample`
    guessed: bool = False  # whether the strata of some answers had to be guessed
    questions: Questions | None = None  # with their ids and labels spelled as in the scores

    @classmethod
    def from_questions(cls, scores: Scores, questions: Questions, extras: Extras | None = None) -> Self:
        (answered, y), draws, pairs = questions.answers(), questions.draws(), questions.pairs
        for key, name in (pair for pair, count in Counter(pairs).items() if count > 1):
            raise InputError(f"{questions.source} asks twice about id {key!r} with label {name!r}. Keep one.")
        _check_blanks_are_not_noes(questions, answered, y)
        found = np.full(len(questions), np.nan)
        chunks = replace(scores, chunks=lambda: _looking_up(scores, pairs, found))
        population = Population.from_scores(chunks, extras=extras)
        # mlcc 0.2 took BirdNET's mark of a silent clip for a label, and asked about it.
        is_label = np.array([name != "nocall" or name in population.labels for _, name in pairs], bool)
        is_unknown = np.isnan(found) & is_label
        for row in np.flatnonzero(is_unknown)[:1]:
            mended = _respelled(questions, scores, population)
            if mended.pairs == pairs:
                mended = _with_whole_clip_ids(questions, scores, is_unknown)
            if mended.pairs != pairs:
                return cls.from_questions(scores, mended, extras)
            key, name = pairs[row]
            if name not in population.labels:
                raise InputError(
                    f"{questions.source} asks about the label {name!r}, which {population.source} does not "
                    f"score.{did_you_mean(name, population.labels)} {_SAME_SCORES}"
                )
            raise InputError(
                f"{questions.source} asks about id {key!r} with label {name!r}, which {population.source} "
                f"does not score. {_SAME_SCORES} If a spreadsheet turned the ids into dates or rounded them, "
                "take them from the same draw made again, and import that column as text."
            )
        rows_of: dict[str, list[int]] = {name: [] for name in population.labels}
        for row in np.flatnonzero(is_label).tolist():
            rows_of[pairs[row][1]].append(row)
        samples = []
        for label, (name, asked) in enumerate(rows_of.items()):
            bins, numbers = population.bins(label), population.bin_of(found[asked])
            sizes = {
                each: bins.count[bins.within(each.low, each.high)].sum()
                for each in {d for row in asked for d in draws[row]}
            }
            for row, number in zip(asked, numbers, strict=True):
                if any(
                    sizes[each] != each.entries or not each.low <= number < each.high for each in draws[row]
                ):
                    raise InputError(
                        f"The scores for {name!r} in {population.source} are not those that "
                        f"the questions came from. {_SAME_SCORES}"
                    )
            rows = [row for row in asked if answered[row]]
            # Until a round is finished, the answers that it took over would outweigh its own.
            unfinished = {draws[row][0].round for row in asked if not answered[row]}
            bands = [
                {
                    each.round: (each.low, each.high)
                    for each in draws[row]
                    if each is draws[row][0] or each.round not in unfinished
                }
                for row in rows
            ]
            ids = [pairs[row][0] for row in rows]
            samples.append(
                LabelSample.drawn(bins, ids, found[rows], population.bin_of(found[rows]), y[rows], bands)
            )
        return cls(population, samples, int((is_label & ~answered).sum()), questions=questions)

    @classmethod
    def from_picked(
        cls, scores: Scores, picked: SparseScoredLabels, bands: Sequence[float], extras: Extras | None = None
    ) -> Self:
        """Only the entries that `picked` lists count, so every other pair is unknown."""
        known = picked.known()
        pairs = [
            (known.row_id(row), known.labels[label])
            for row, label in zip(known.row, known.label, strict=True)
        ]
        given, found = known.scores.data.astype(np.float64), np.full(len(pairs), np.nan)
        chunks = replace(scores, chunks=lambda: _looking_up(scores, pairs, found))
        population = Population.from_scores(chunks, bands=bands, extras=extras)
        given = np.where(np.abs(found - given) <= _SCORE_TOLERANCE, found, given)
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
        samples, moved = [], 0
        for label in range(len(population.labels)):
            bins, at = population.bins(label), entries_of.get(label, np.empty(0, np.intp))
            if len(at) and not len(bins.number):
                raise InputError(f"{population.source} has no score for {population.labels[label]!r}.")
            values = given[at]
            numbers = bins.nearest(population.bin_of(values))
            moved += int((np.abs(numbers - population.bin_of(values)) > 2).sum())
            ids = [pairs[each][0] for each in at]
            samples.append(LabelSample.picked(bins, ids, values, numbers, y[at], ends))
        if moved > _MAX_UNMATCHED_FRACTION * known.scores.nnz:
            raise InputError(
                f"Many scores of {picked.source} are not among those of {population.source}. --population "
                "must hold all the scores that the checked ones were picked from."
            )
        guessed = any(each.guessed for each in samples)
        return cls(population, samples, int((picked.truth == UNKNOWN).sum()), is_own=False, guessed=guessed)

    @property
    def answers(self) -> int:
        return sum(len(sample.y) for sample in self.samples)

    @cached_property
    def posterior(self) -> Posterior:
        if not any(sample.sure.any() for sample in self.samples):
            raise InputError(
                "No question has a yes or a no yet. Answer some with mlcc review, or in a spreadsheet."
            )
        return Posterior.fit(self.samples, self.population.logits)


def _check_blanks_are_not_noes(questions: Questions, answered: Mask, y: Floats) -> None:
    """Some people mark only the yeses. Their blanks would pass for skipped, and every yes for sure."""
    rows_of, has_no_noes = defaultdict(list), not (y == 0).any()
    for row, (_, name) in enumerate(questions.pairs):
        rows_of[name].append(row)
    for name, rows in rows_of.items():
        yeses = np.flatnonzero(y[rows] == 1)
        if not len(yeses) or (y[rows] == 0).any():
            continue
        blanks = np.count_nonzero(~answered[rows[: yeses[-1]]])  # later ones were simply not reached
        if (blanks and has_no_noes) or (len(yeses) >= _SUSPECT_YESES and blanks >= _SUSPECT_BLANKS):
            raise InputError(
                f"For {name!r}, {questions.source} has answers of yes, empty cells, and not one no. Does an "
                "empty cell mean no? Write 0 there. If they were skipped, delete those rows."
            )


def _respelled(questions: Questions, scores: Scores, population: Population) -> Questions:
    """With what a spreadsheet did to the ids and labels undone. It takes a further pass over the scores."""
    ids = (key for first, chunk in scores.passed_over("Matching the ids") for key in _ids_of(chunk, first))
    columns = dict(questions.columns)
    for header, originals in (("id", ids), ("label", population.labels)):
        if spellings := original_spellings(columns[header], originals):
            typed, original = next(iter(spellings.items()))
            note(
                f"{questions.source} spells {counted(len(spellings), header)} otherwise than "
                f"{population.source}: {typed!a} is taken for {original!a}."
            )
            columns[header] = [spellings.get(text, text) for text in columns[header]]
    return replace(questions, columns=columns)


def _with_whole_clip_ids(questions: Questions, scores: Scores, is_unknown: Mask) -> Questions:
    """Each unknown id of a clip is completed, where just one clip with a score for its label fits it."""
    rows_of: dict[str, list[int]] = defaultdict(list)
    ids, labels = list(questions.columns["id"]), questions.columns["label"]
    for row in np.flatnonzero(is_unknown).tolist():
        if split_clip_id(ids[row])[1]:
            rows_of[ids[row]].append(row)
    if not rows_of:
        return questions
    short_ids, fits = ShortIds(rows_of), defaultdict(set)
    for first_row, chunk in scores.passed_over("Matching the clips"):
        column = {name: at for at, name in enumerate(chunk.labels)}
        for at, key in enumerate(_ids_of(chunk, first_row)):
            for row in (row for short in short_ids.within(key) for row in rows_of[short]):
                if not np.isnan(_score_of(chunk, at, column.get(labels[row]))):
                    fits[row].add(key)
    for row, keys in fits.items():
        if len(keys) > 1:
            raise InputError(
                f"{questions.source} asks about id {ids[row]!r} with label {labels[row]!r}, which could be "
                f"{listed(sorted(keys))}. Write the whole id of the clip that was checked."
            )
        (ids[row],) = keys
    return replace(questions, columns=questions.columns | {"id": ids})


def _ids_of(chunk: Table, first_row: int) -> Iterable[str]:
    return chunk.ids or map(str, range(first_row, first_row + len(chunk)))


def _looking_up(scores: Scores, pairs: Sequence[tuple[str, str]], found: Floats) -> Iterator[Table]:
    """Passes the chunks on, and fills in the score of each pair of id and label."""
    rows_of: dict[str, dict[str, int]] = {}
    for row, (key, name) in enumerate(pairs):
        rows_of.setdefault(key, {})[name] = row
    first_row, column = 0, dict[str, int]()
    for chunk in scores.chunks():
        column = column or {name: at for at, name in enumerate(chunk.labels)}
        for at, key in enumerate(_ids_of(chunk, first_row)):
            for name, row in rows_of.get(key, {}).items():
                score = _score_of(chunk, at, column.get(name))
                if abs(score - found[row]) > 0:
                    raise InputError(
                        f"{chunk.source} has id {key!r} twice, with different scores. Give each row its own."
                    )
                found[row] = score
        first_row += len(chunk)
        yield chunk


def _score_of(chunk: Table, row: int, label: int | None) -> float:
    if label is None or not chunk.is_sparse:
        return np.nan if label is None else float(chunk.values[row, label])
    own = slice(*chunk.values.indptr[row : row + 2])
    return float(np.append(chunk.values.data[own][chunk.values.indices[own] == label], np.nan)[0])
