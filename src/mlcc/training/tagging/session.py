"""A tagger's items, answers and models together. It is for one thread at a time."""

import json
from typing import Any

import numpy as np
from scipy.special import expit

from mlcc.calibration.thresholds.goals import Goal
from mlcc.data.names import counted
from mlcc.data.table import Table
from mlcc.training.tagging.answers import CHECK, TEACH, Answers, Value
from mlcc.training.tagging.checking import Check, fewest_cases, planned_questions
from mlcc.training.tagging.extraction import Extraction
from mlcc.training.tagging.folder import TagFolder
from mlcc.training.tagging.items import Items
from mlcc.training.tagging.learner import Fit, fit, most_uncertain
from mlcc.training.tagging.records import LabelStatus

ENOUGH_TO_TEACH = 50


class Session:
    def __init__(self, folder: TagFolder, items: Items, answers: Answers, extraction: Extraction) -> None:
        self.folder, self.items, self.answers, self.extraction = folder, items, answers, extraction
        # Results by label, each with the inputs that it was computed from, to tell when it is stale.
        self._fits: dict[str, tuple[Any, Fit]] = {}
        self._to_check: dict[str, tuple[Any, int]] = {}

    def refresh(self) -> None:
        """Take in what other processes have changed."""
        self.folder.refresh()
        self.answers.refresh()

    @property
    def goal(self) -> Goal:
        return Goal.from_parameters(**self.folder.state.goal)

    def known(self, name: str) -> dict[int, Value]:
        """Return a label's answers and existing labels, by the item's place."""
        return self.items.known(self.folder.state.label(name).name, self.answers.of(name))

    def record(self, name: str, values: dict[int, Value], who: str) -> None:
        digests, teaching = self.items.digests, self.items.teaching
        self.answers.add(
            self.folder.state.label(name).name,
            {digests[place]: value for place, value in values.items()},
            {digests[place]: TEACH if place < teaching else CHECK for place in values},
            who,
        )

    def lessons(self, name: str) -> dict[int, bool]:
        """Return the yes and no answers that the label's model learns from. Rows kept back are left out."""
        known, teaching = self.known(name), self.items.teaching
        return {place: value for place, value in known.items() if place < teaching and value is not None}

    def fit(self, name: str) -> Fit:
        label, terms = self.extraction.terms(name)
        lessons = {place: value for place, value in self.lessons(name).items() if place < len(terms.start)}
        cache_key = (label, len(terms.start), lessons)
        if name not in self._fits or self._fits[name][0] != cache_key:
            self._fits[name] = cache_key, fit(terms, lessons, self.items.rows.kind)
        return self._fits[name][1]

    def to_teach(self, name: str, count: int, left_out: list[int]) -> list[int]:
        """Return the places of the unanswered teaching items that the model is least sure of."""
        logits = self.fit(name).logits[: self.items.teaching]
        return most_uncertain(logits, [*self.known(name), *left_out], count)

    def to_check(self, name: str, count: int, left_out: list[int]) -> list[int]:
        """Return the places of the next check questions."""
        digests = self.check(name).open_questions(count + len(left_out))
        return [place for digest in digests if (place := self.items.place_of[digest]) not in left_out][:count]

    def best(self, name: str, count: int) -> list[int]:
        """Return the places of the highest-scoring teaching items, apart from those answered with a no."""
        order = np.argsort(-self.fit(name).logits[: self.items.teaching], kind="stable")
        refused = [place for place, value in self.lessons(name).items() if not value]
        return order[~np.isin(order, refused)][:count].tolist()

    def checking_rows(self) -> np.ndarray:
        # The rows of a group are alike, so a guarantee may count only one of them.
        return self.items.to_check(one_per_group=self.goal.has_guarantee)

    def check(self, name: str) -> Check:
        rows, digests, logits = self.checking_rows(), self.items.digests, self.fit(name).logits
        state = self.folder.state
        scores = Table([digests[row] for row in rows], [name], expit(logits[rows, None]))
        known = {
            digests[place]: value for place, value in self.known(name).items() if place >= self.items.teaching
        }
        lessons = sorted((digests[place], value) for place, value in self.lessons(name).items())
        model = json.dumps([state.encoder, state.label(name).model_dump(), lessons])
        return Check(scores, known, self.goal.of(name), model, state.attempts.get(name, []))

    def fewest_cases(self, name: str, rate: str) -> int:
        earlier_tests = len(self.folder.state.attempts.get(name, []))
        return fewest_cases(self.goal.of(name), rate, len(self.checking_rows()), earlier_tests)

    def status(self, name: str) -> LabelStatus:
        known = self.known(name)
        taught = [value for place, value in known.items() if place < self.items.teaching]
        checked, yes = len(known) - len(taught), taught.count(True)
        to_check = self._open_checks(name, known, checked)
        enough = 0 if self._was_checked(name) else min(ENOUGH_TO_TEACH, self.items.teaching)
        to_teach = max(enough - len(taught), 0)
        description = self.folder.state.label(name).description
        no, unsure = taught.count(False), taught.count(None)
        counts = (name, description, yes, no, unsure, to_teach, checked, to_check)
        if to_teach:
            advice = f"Teach it with {counted(to_teach, 'more answer')}."
            if len(taught) >= ENOUGH_TO_TEACH / 2 and not yes:
                advice = "Nothing has had it yet. A description may help to find some."
            return LabelStatus(*counts, "teach", advice)
        if to_check:
            advice = f"Check it with {counted(to_check, 'more answer')}."
            return LabelStatus(*counts, "check", advice, self._describe_shortage(name))
        return LabelStatus(*counts, "done", "Ready to finish.")

    def _describe_shortage(self, name: str) -> str:
        """Say so if the rows kept back seem too few for the goal, whatever the answers will be.

        It reads the model's scores and no check answer, so heeding it cannot bias a test.
        """
        goal = self.goal.of(name)
        if not goal.targets or not self.extraction.progress.can_check:
            return ""
        rows = self.checking_rows()
        positives = float(expit(self.fit(name).logits[rows]).sum())
        for rate in goal.targets:
            needed = self.fewest_cases(name, rate)
            of_negatives = rate == "specificity"
            expected = len(rows) - positives if of_negatives else positives
            if expected < needed:
                noun = self.items.rows.noun
                return (
                    f"A promise is unlikely: it takes {counted(needed, noun)} "
                    f"{'without' if of_negatives else 'with'} this label, and the model expects "
                    f"{expected:,.0f} among the {len(rows):,} kept back. Add {noun}s or lower the goal."
                )
        return ""

    def _was_checked(self, name: str) -> bool:
        """Whether a person has answered a check question here.

        Existing labels do not count, since they do not show that the teaching is over.
        """
        places = map(self.items.place_of.get, self.answers.of(name))
        return any(place is not None and place >= self.items.teaching for place in places)

    def _open_checks(self, name: str, known: dict[int, Value], checked: int) -> int:
        state = self.folder.state
        if not checked or not self.extraction.progress.can_check:
            return max(planned_questions(self.goal.of(name), len(self.checking_rows())) - checked, 0)
        cache_key = (state.label(name), state.goal, state.attempts.get(name), known)
        if name not in self._to_check or self._to_check[name][0] != cache_key:
            self._to_check[name] = cache_key, self.check(name).to_check()
        return self._to_check[name][1]
