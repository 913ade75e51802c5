"""Questions that check a frozen model, drawn in memory and topped up as the model or the goal changes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from mlcc.calibration.thresholds.goals import Goal
from mlcc.data.answers.store import NO, UNSURE, YES
from mlcc.data.population import Population, Scores
from mlcc.data.questions import Questions
from mlcc.data.table import Table
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.drawing import Request, draw_round
from mlcc.sampling.permanent_numbers import key_from
from mlcc.sampling.reuse import Start

PerLabel = int | Mapping[str, int]


@dataclass(frozen=True, eq=False)
class CheckSample:
    scores: Scores
    questions: Questions  # answered as far as each label's first open question
    open: dict[str, list[str]]  # for each label, the ids that are still to be asked, in their order

    @classmethod
    def draw(
        cls,
        table: Table,
        known: Mapping[tuple[str, str], bool | None],
        *,
        logits: bool,
        for_counts: PerLabel = 20,
        precision: float | None = None,
        for_precision: PerLabel = 100,
        attempt: PerLabel = 1,
        seed: int = 0,
    ) -> Self:
        """`table` has the scores of rows that the model has not learned from, and `known` the answers so far.

        The random numbers depend on the seed, the id and the label alone, so a call with new scores or larger
        sizes asks only what is missing. Each attempt at a guarantee gets a smaller share of the risk.
        """
        scores = Scores.of_table(table, logits)
        requests = [
            Request(
                _of_label(for_counts, name),
                0 if precision is None else _of_label(for_precision, name),
                _of_label(attempt, name),
                key_from(seed, name),
            )
            for name in table.labels
        ]
        start = Start(scores, Population.from_scores(scores), Questions.empty())
        questions = draw_round(start, requests, Goal.from_parameters(precision=precision)).questions
        still_open: dict[str, list[str]] = {name: [] for name in table.labels}
        for row, (key, name) in enumerate(questions.pairs):
            if (key, name) not in known:
                still_open[name].append(key)
            elif not still_open[name]:
                questions.columns["answer"][row] = {True: YES, False: NO, None: UNSURE}[known[key, name]]
        return cls(scores, questions, still_open)

    @cached_property
    def answered(self) -> AnsweredSample:
        return AnsweredSample.from_questions(self.scores, self.questions)


def _of_label(value: PerLabel, name: str) -> int:
    return value[name] if isinstance(value, Mapping) else value
