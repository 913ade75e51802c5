"""What a draw takes over from an earlier table of questions.

- For the same scores, it is a further round. That is planned from the answers, and so takes new numbers.
- For a model that did not learn from the answers, the numbers stay, so that the answers serve again.
- A model that learned from them is checked on other rows, outside their groups too, and with new numbers.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from mlcc.data.answers.store import UNSURE
from mlcc.data.design import KNOWN, TAUGHT, carried_text
from mlcc.data.groups import groups_of
from mlcc.data.ids import match_ids
from mlcc.data.matching import ids_are_row_numbers
from mlcc.data.population import Population, Scores, ids_of
from mlcc.data.questions import Questions
from mlcc.data.reading import DEFAULTS
from mlcc.data.streams import without_rows
from mlcc.errors import InputError
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.lookup import LocatedQuestions


class Learning(NamedTuple):
    """What is known of the rows that the model has learned from."""

    seen: bool | None = None  # whether the user says that they include the earlier answers
    trained_ids: Sequence[str] | None = None  # as its run recorded them
    group: str | Literal[False] | None = None  # the column of their groups; None to find one, False for none


@dataclass(frozen=True, eq=False)
class Start:
    """What a round is drawn from, and what it is added to."""

    scores: Scores  # without the rows that the model has learned from
    population: Population
    questions: Questions
    left_out: int = 0
    keys: dict[str, int] = field(default_factory=dict)  # of the labels that keep their random numbers
    answered: AnsweredSample | None = None  # the earlier rounds on the same scores
    round: int = 1
    other_models_questions: Questions | None = None  # the table whose answers were carried over


def start_from(scores: Scores, after: Questions | None, learning: Learning) -> Start:
    if after is None:
        return _new_table(scores, Questions.empty(), learning)
    located = LocatedQuestions.find(scores, after)
    mismatch = located.mismatch()
    if mismatch is None and not learning.seen:
        return _further_round(located)
    if learning.seen is None and learning.trained_ids is None:
        raise InputError(
            f"{mismatch} If these are the scores of another model, say whether it learned from those "
            "answers: --unseen uses them again, and --seen leaves their rows out. For a further round, give "
            "the same scores with the same flags."
        )
    _check_row_numbers(scores, located)
    return replace(_new_table(scores, located.questions, learning), other_models_questions=located.questions)


def _further_round(located: LocatedQuestions) -> Start:
    answered = AnsweredSample.from_located(located)
    answered.check_has_answers()
    assert answered.questions is not None
    last = max(draw.stratum.round for design in answered.questions.designs for draw in design.draws)
    return Start(
        located.scores,
        answered.population,
        answered.questions,
        located.left_out,
        answered=answered,
        round=last + 1,
    )


def _new_table(scores: Scores, earlier: Questions, learning: Learning) -> Start:
    """The answered rows of `earlier` are carried over, marked as known or as taught."""
    is_answered = earlier.answers()[0]
    carried = earlier.take(
        row for row, done in enumerate(is_answered) if done or earlier.designs[row].carried
    )
    trained, first = list(learning.trained_ids or []), next(iter(scores.chunks()))
    if len(carried) or trained:
        ids = [key for row, chunk in scores.iter_chunks("Matching the ids") for key in ids_of(chunk, row)]
        spelled = _matches(carried.columns["id"], ids, earlier.source)
        carried.columns["id"] = [spelled.get(key, key) for key in carried.columns["id"]]
        # The other training rows are listed too, so that the table alone says what is left out.
        unasked = set(_matches(trained, ids, "The run's training rows").values()) - set(carried.columns["id"])
        carried = _with_rows(carried, sorted(unasked), first.labels[0])

    not_yet_taught = set(carried.columns["id"]) - carried.taught
    learned = not_yet_taught if learning.seen else _matches(not_yet_taught, trained, earlier.source).keys()
    taught = carried.taught.union(learned)
    group = earlier.group if learning.group is None else learning.group
    if taught and group is None:
        groups = groups_of(first, DEFAULTS.keeping(scores.slicing))
        group = None if groups is None else groups.column
    designs = [
        carried_text(TAUGHT, group or "") if key in taught else carried_text(KNOWN)
        for key in carried.columns["id"]
    ]
    scores, left_out = without_rows(scores, taught, group or None)
    questions = replace(carried, columns=carried.columns | {"design": designs})
    keys = {} if learned else _first_keys(earlier)
    return Start(scores, Population.from_scores(scores), questions, left_out, keys)


def _matches(wanted: Iterable[str], offered: list[str], source: str) -> dict[str, str]:
    """How each id is spelled in `offered`, if it is there: `photos/a.jpg` may be `a.jpg`."""
    distinct = sorted(set(wanted))
    matches = match_ids(distinct, offered, source, "the new model's rows")
    return {key: offered[at] for key, at in zip(distinct, matches, strict=True) if at is not None}


def _with_rows(questions: Questions, ids: list[str], label: str) -> Questions:
    """Add a row marked as taught for each id. Its answer is unsure, so that nobody is asked."""
    cells = {"label": label, "answer": UNSURE, "design": carried_text(TAUGHT)}
    columns = {
        name: [*column, *(ids if name == "id" else [cells.get(name, "")] * len(ids))]
        for name, column in questions.columns.items()
    }
    return replace(questions, columns=columns)


def _first_keys(questions: Questions) -> dict[str, int]:
    """For each label, the key of its first round that used permanent random numbers."""
    keys = [
        (draw.stratum.round, label, draw.stratum.key)
        for label, design in zip(questions.columns["label"], questions.designs, strict=True)
        for draw in design.draws
        if draw.position
    ]
    return {label: key for _, label, key in sorted(keys, reverse=True)}


def _check_row_numbers(scores: Scores, located: LocatedQuestions) -> None:
    """Refuse scores without ids whose number of rows has changed, as old answers would go to wrong rows."""
    first = next(iter(scores.chunks()))
    if first.is_sparse or not ids_are_row_numbers(first.with_ids()):
        return
    questions = located.questions
    strata = {
        (label, draw.stratum)
        for label, design in zip(questions.columns["label"], questions.designs, strict=True)
        for draw in design.draws
        if draw.stratum.round == 1
    }
    entries = Counter[str]()
    for label, stratum in strata:
        entries[label] += stratum.entries
    # Several strata in a slice are a sample for counts, which covers all the rows.
    covers_all = len(strata) > len({(label, stratum.slice) for label, stratum in strata})
    rows, earlier_rows = located.found.population.rows, max(entries.values(), default=0)
    if earlier_rows > rows or (covers_all and earlier_rows < rows):
        raise InputError(
            f"{first.source} has no ids but the numbers of its {rows:,} rows, and {questions.source} was "
            "drawn from other rows. Give the rows ids of their own, or leave out --after."
        )
