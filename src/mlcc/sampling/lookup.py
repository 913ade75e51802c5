"""Find each question among the scores, whatever a spreadsheet has done to the table."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mlcc.console import note
from mlcc.data.array_types import Floats, Mask
from mlcc.data.design import Draw, Stratum
from mlcc.data.entries import entries_of
from mlcc.data.names import counted
from mlcc.data.population import Extras, Population, Scores, ids_of
from mlcc.data.questions import Questions
from mlcc.data.spellings import original_spellings
from mlcc.data.streams import without_rows
from mlcc.data.table import Table
from mlcc.errors import InputError, did_you_mean, listed
from mlcc.flags import typed
from mlcc.sampling.clip_ids import ShortIds, split_clip_id
from mlcc.sampling.permanent_numbers import pick


class Found(NamedTuple):
    """The population, and for each of some pairs of id and label its score, or NaN, and its slice."""

    population: Population
    scores: Floats
    slices: NDArray


def look_up(
    scores: Scores, pairs: Sequence[tuple[str, str]], extras: Extras | None, bands: Sequence[float] = ()
) -> Found:
    found, slices = np.full(len(pairs), np.nan), np.full(len(pairs), "", object)
    chunks = replace(scores, chunks=lambda: _looking_up(scores, pairs, found, slices))
    return Found(Population.from_scores(chunks, bands=bands, extras=extras), found, slices)


@dataclass(frozen=True, eq=False)
class LocatedQuestions:
    questions: Questions  # with their ids and labels spelled as in the scores
    scores: Scores  # without the rows that the model has learned from
    left_out: int  # how many those are
    found: Found

    @classmethod
    def find(cls, given: Scores, questions: Questions, extras: Extras | None = None) -> Self:
        pairs = questions.pairs
        if repeated := [pair for pair, count in Counter(pairs).items() if count > 1]:
            key, name = repeated[0]
            raise InputError(f"{questions.source} asks twice about id {key!r} with label {name!r}. Keep one.")
        scores, left_out = without_rows(given, questions.taught, questions.group)
        located = cls(questions, scores, left_out, look_up(scores, pairs, extras))
        if (is_unknown := located._are_unknown()).any():
            mended = _respelled(questions, given, located.found.population)
            if mended.pairs == pairs:
                mended = _with_whole_clip_ids(questions, scores, is_unknown)
            if mended.pairs != pairs:
                return cls.find(given, mended, extras)
        return located

    def mismatch(self) -> str | None:
        """A sentence that says why the questions cannot have been drawn from these scores, if they cannot."""
        questions = self.questions
        population, scores, slices = self.found
        if (is_unknown := self._are_unknown()).any():
            key, name = questions.pairs[is_unknown.argmax()]
            if name not in population.labels:
                return (
                    f"{questions.source} asks about the label {name!r}, which {population.source} does not "
                    f"score.{did_you_mean(name, population.labels)}"
                )
            return (
                f"{questions.source} asks about id {key!r} with label {name!r}, which {population.source} "
                "does not score. If a spreadsheet turned the ids into dates or rounded them, take them from "
                "the same draw made again, and import that column as text."
            )
        if (stored := questions.slicing) and stored != self.scores.slicing:
            return f"{questions.source} was drawn with {typed('--by', *stored.arguments())}."
        bin_of_row, index_of = population.bin_of(scores), self._index_of_label()
        for (name, stratum), positions in self._strata().items():
            rows = [row for row, _ in positions]
            part = population.slices.get(stratum.slice) if stratum.by else population
            if (
                part is None
                or part.bins(index_of[name]).entries_within(stratum.low, stratum.high) != stratum.entries
                or not stratum.low <= bin_of_row[rows].min() <= bin_of_row[rows].max() < stratum.high
                or (stratum.by and set(slices[rows]) != {stratum.slice})
            ):
                return (
                    f"The scores for {name!r} in {population.source} are not those that the questions came "
                    "from."
                )
        return None

    def with_deleted_questions(self) -> Questions:
        """Deleted questions may have been the hard ones, so they are drawn again, as blanks."""
        questions, index_of = self.questions, self._index_of_label()
        present = {each: {position for _, position in rows} for each, rows in self._strata().items()}
        short = [(name, each) for (name, each), positions in present.items() if len(positions) < each.size]
        for number in sorted({stratum.round for _, stratum in short}):
            strata = [(name, stratum) for name, stratum in short if stratum.round == number]
            picks = pick(
                self.scores, self.found.population, [(index_of[name], each) for name, each in strata]
            )
            questions = questions.with_draws(
                (key, name, Draw(stratum, position))
                for (name, stratum), picked in zip(strata, picks, strict=True)
                for position, key in enumerate(picked.ids, 1)
                if position not in present[name, stratum]
            )
        return questions

    def _strata(self) -> dict[tuple[str, Stratum], list[tuple[int, int]]]:
        """For each label and stratum, the row and the position of each of its questions."""
        strata, labels = defaultdict(list), self.questions.columns["label"]
        for row in np.flatnonzero(~np.isnan(self.found.scores)).tolist():
            for stratum, position in self.questions.designs[row].draws:
                strata[labels[row], stratum].append((row, position))
        return strata

    def _index_of_label(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.found.population.labels)}

    def _are_unknown(self) -> Mask:
        """Which of the drawn questions have no score."""
        # mlcc 0.2 took BirdNET's mark of a silent clip for a label, and asked about it.
        ignored = {"nocall"} - set(self.found.population.labels)
        rows = zip(self.questions.columns["label"], self.questions.designs, strict=True)
        is_drawn = np.array([bool(design.draws) and name not in ignored for name, design in rows], bool)
        return is_drawn & np.isnan(self.found.scores)


def _respelled(questions: Questions, scores: Scores, population: Population) -> Questions:
    """Undo what a spreadsheet did to the ids and labels. This takes a further pass over the scores."""
    ids = (key for first, chunk in scores.iter_chunks("Matching the ids") for key in ids_of(chunk, first))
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
    for first_row, chunk in scores.iter_chunks("Matching the clips"):
        column = {name: at for at, name in enumerate(chunk.labels)}
        for at, key in enumerate(ids_of(chunk, first_row)):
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


def _looking_up(
    scores: Scores, pairs: Sequence[tuple[str, str]], found: Floats, slices: NDArray
) -> Iterator[Table]:
    """Yield the chunks, and meanwhile write each pair's score and slice into `found` and `slices`."""
    rows_of: dict[str, dict[str, int]] = {}
    for row, (key, name) in enumerate(pairs):
        rows_of.setdefault(key, {})[name] = row
    first_row, column = 0, dict[str, int]()
    for chunk in scores.chunks():
        column = column or {name: at for at, name in enumerate(chunk.labels)}
        slice_of_row = scores.slices_of(chunk)
        for at, key in enumerate(ids_of(chunk, first_row)):
            for name, row in rows_of.get(key, {}).items():
                score = _score_of(chunk, at, column.get(name))
                if abs(score - found[row]) > 0:  # unlike !=, this is false while either is NaN
                    raise InputError(
                        f"{chunk.source} has id {key!r} twice, with different scores. Give each row its own."
                    )
                found[row], slices[row] = score, slice_of_row[at]
        first_row += len(chunk)
        yield chunk


def _score_of(chunk: Table, row: int, label: int | None) -> float:
    return np.nan if label is None else entries_of(chunk.values).score_of(row, label)
