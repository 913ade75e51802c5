"""Which rows check a label, and how much of the risk each test of its guarantee may spend."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.guarantees import fewest_draws
from mlcc.data.table import Table
from mlcc.sampling.bounds import answers_for_precision
from mlcc.sampling.check_sample import CheckSample
from mlcc.sampling.sample import LabelSample, share_of_risk
from mlcc.training.tagging.answers import Value

_QUESTIONS_TO_CALIBRATE, _QUESTIONS_TO_GUARANTEE = 20, 100
_MIN_ANSWERS_TO_TEST = 60  # a sample that was stopped before this is not worth a share of the risk
_AS_TEXT = {True: "1.0", False: "0.0", None: "nan"}  # in the hash that a folder stores
_USUAL_PRECISION = 0.9  # what further questions prepare for, while there is no goal


class Size(NamedTuple):
    """How many questions a check sample has."""

    for_counts: int  # drawn from all the scores
    for_precision: int = 0  # drawn from the top scores
    precision: float | None = None


class Tested(NamedTuple):
    """The answered sample that a label's calibrator and guarantee are fitted to."""

    sample: LabelSample
    still_open: int  # how many questions of the planned sample have no answer yet
    new_attempt: str | None  # the hash to record, if this is a new test and so spends a share of the risk


def sizes_for(goal: Goal, rows: int) -> Iterator[Size]:
    """Yield ever larger sample sizes.

    They depend on no answer, so all the samples can use the same random numbers.
    """
    if not goal.targets:
        yield Size(_QUESTIONS_TO_CALIBRATE)
    top = _QUESTIONS_TO_GUARANTEE - _QUESTIONS_TO_CALIBRATE
    if goal.targets.keys() <= {"precision"}:
        size = Size(_QUESTIONS_TO_CALIBRATE, top, goal.targets.get("precision", _USUAL_PRECISION))
    else:  # a recall or a specificity depends on all the scores
        for_precision = top if "precision" in goal.targets else 0
        size = Size(_QUESTIONS_TO_GUARANTEE, for_precision, goal.targets.get("precision"))
    yield size
    while size.for_counts < rows:
        size = Size(2 * size.for_counts, 2 * size.for_precision, size.precision)
        yield size


def planned_questions(goal: Goal, rows: int) -> int:
    size = next(sizes_for(goal, rows))
    return min(size.for_counts + size.for_precision, rows)


def fewest_cases(goal: Goal, rate: str, rows: int, earlier_tests: int) -> int:
    """How many cases among the `rows` kept back it takes to promise that rate, if the model has all right."""
    risk = (1 - goal.confidence) * share_of_risk(earlier_tests + 1) / len(goal.targets)
    if rate == "precision":
        return answers_for_precision(goal.targets[rate], risk, planned_questions(goal, rows))
    return fewest_draws(goal.targets[rate], 1 - risk)


@dataclass(frozen=True, eq=False)
class Check:
    """The check questions of one label.

    No sample is stored: the scores and the answers so far give the same one each time. Each test of the
    guarantee on new evidence is an attempt, and gets a smaller share of the risk than the one before.
    """

    scores: Table  # one column of probabilities, by digest, for the rows that never teach
    known: dict[str, Value]
    goal: Goal
    model: str  # differs wherever the label's model does
    attempts: list[str]  # the evidence hash of each earlier test

    def open_questions(self, count: int) -> list[str]:
        """The digests to ask about next, in their order."""
        found: dict[str, None] = {}
        for size in sizes_for(self.goal, len(self.scores)):
            found |= dict.fromkeys(_unanswered(self._draw(size, len(self.attempts) + 1)))
            if len(found) >= count:
                break
        return list(found)[:count]

    def to_check(self) -> int:
        """How many more answers calibration or the goal asks for."""
        if self.goal.targets:
            return self.tested().still_open
        return len(_unanswered(self._draw(Size(_QUESTIONS_TO_CALIBRATE), len(self.attempts) + 1)))

    def tested(self) -> Tested:
        """Return the sample to fit to.

        A test on the same evidence as an earlier one reuses its share of the risk, and spends no more.
        """
        for attempt, evidence in enumerate(self.attempts, 1):
            drawn = self._latest_usable_sample(attempt)
            sample = drawn.answered.samples[0]
            if self._evidence_hash(sample.ids) == evidence:
                return Tested(sample, len(_unanswered(drawn)), None)
        drawn = self._latest_usable_sample(len(self.attempts) + 1)
        sample = drawn.answered.samples[0]
        still_open = len(_unanswered(drawn))
        if self.goal.targets and (not still_open or len(sample.y) >= _MIN_ANSWERS_TO_TEST):
            return Tested(sample, still_open, self._evidence_hash(sample.ids))
        untested = replace(sample, rounds=[each._replace(share=0.0) for each in sample.rounds])
        return Tested(untested, still_open, None)

    def with_earlier_tests(self, tested: Tested) -> Tested:
        """Attach the samples of the earlier tests that still apply.

        More answers start a stricter test, which must not take away what this model has shown already.
        """
        earlier = [
            self._sample_of_earlier_test(attempt, evidence)
            for attempt, evidence in enumerate(self.attempts, 1)
        ]
        return tested._replace(sample=replace(tested.sample, tested_before=list(filter(None, earlier))))

    def _sample_of_earlier_test(self, attempt: int, evidence: str) -> LabelSample | None:
        """Rebuild the sample that an earlier test saw, by finding the first answers that give its hash.

        Return None if the model, the goal or one of those answers has changed since.
        """
        for goal in (self.goal, Goal()):
            for size, drawn in self._samples_so_far(goal, attempt).items():
                asked = drawn.questions.columns["id"][: _count_answered(drawn)]
                for end in range(len(asked), min(_MIN_ANSWERS_TO_TEST, len(asked)) - 1, -1):
                    if self._evidence_hash(asked[:end]) == evidence:
                        then = replace(self, known={digest: self.known[digest] for digest in asked[:end]})
                        return then._draw(size, attempt).answered.samples[0]
        return None

    def _latest_usable_sample(self, attempt: int) -> CheckSample:
        """Choose the sample to test on, by which questions have answers and never by what those say."""
        samples = list(self._samples_so_far(self.goal, attempt).values())
        if not self.goal.targets:
            return max(samples, key=_count_answered)
        if finished := [each for each in samples if not _unanswered(each)]:
            return finished[-1]
        if self.goal.targets.keys() != {"precision"}:
            return samples[-1]
        # Questions that were answered before there was a goal suit a precision too.
        earlier = self._samples_so_far(Goal(), attempt).values()
        return max(
            samples + [each for each in earlier if _count_answered(each) >= _MIN_ANSWERS_TO_TEST],
            key=_count_answered,
        )

    def _samples_so_far(self, goal: Goal, attempt: int) -> dict[Size, CheckSample]:
        """Return the fully answered samples, and the first that is not."""
        samples = {}
        for size in sizes_for(goal, len(self.scores)):
            samples[size] = self._draw(size, attempt)
            if _unanswered(samples[size]):
                break
        return samples

    def _draw(self, size: Size, attempt: int) -> CheckSample:
        known = {(digest, self.scores.labels[0]): value for digest, value in self.known.items()}
        return CheckSample.draw(self.scores, known, logits=False, attempt=attempt, **size._asdict())

    def _evidence_hash(self, digests: Sequence[str]) -> str:
        """Hash all that a test's outcome depends on: the model, the goal, the rows and these answers."""
        answers = sorted((digest, _AS_TEXT[self.known[digest]]) for digest in digests)
        content = json.dumps([self.model, self.goal.targets, self.goal.confidence, len(self.scores), answers])
        return hashlib.sha256(content.encode()).hexdigest()[:32]


def _unanswered(drawn: CheckSample) -> list[str]:
    (digests,) = drawn.open.values()
    return digests


def _count_answered(drawn: CheckSample) -> int:
    return sum(map(bool, drawn.questions.columns["answer"]))
