"""Which rows check a label, and how much of the risk each test of its guarantee may spend."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mlcc.calibration.thresholds.goals import Goal
from mlcc.data.table import Table
from mlcc.sampling.check_sample import CheckSample
from mlcc.sampling.sample import LabelSample
from mlcc.training.tagging.answers import Value

_TO_CALIBRATE, _TO_GUARANTEE = 20, 100
_MIN_ANSWERS_TO_TEST = 60  # a sample that was stopped before this is not worth a share of the risk
_AS_TEXT = {True: "1.0", False: "0.0", None: "nan"}  # in the hash that a folder stores
_USUAL_PRECISION = 0.9  # what further questions prepare for, while there is no goal


class Size(NamedTuple):
    for_counts: int  # questions over all the scores
    for_precision: int = 0  # and from the top ones
    precision: float | None = None


class Tested(NamedTuple):
    sample: LabelSample
    still_open: int  # questions of the sample that it is, or is a part of
    new_attempt: str | None  # what to record, where this test spends a share of the risk


def sizes_for(goal: Goal, rows: int) -> Iterator[Size]:
    """Ever larger samples. No answer changes them, so they can all use the same random numbers."""
    if not goal.targets:
        yield Size(_TO_CALIBRATE)
    top = _TO_GUARANTEE - _TO_CALIBRATE
    if goal.targets.keys() <= {"precision"}:
        size = Size(_TO_CALIBRATE, top, goal.targets.get("precision", _USUAL_PRECISION))
    else:  # a recall or a specificity depends on all the scores
        size = Size(_TO_GUARANTEE, top * ("precision" in goal.targets), goal.targets.get("precision"))
    yield size
    while size.for_counts < rows:
        yield (size := Size(2 * size.for_counts, 2 * size.for_precision, size.precision))


def planned_questions(goal: Goal, rows: int) -> int:
    size = next(sizes_for(goal, rows))
    return min(size.for_counts + size.for_precision, rows)


@dataclass(frozen=True, eq=False)
class Check:
    """Of one label. It holds no sample: the scores and the answers so far give the same one each time."""

    scores: Table  # one column of probabilities, by digest, for the rows that never teach
    known: dict[str, Value]
    goal: Goal
    model: str  # differs wherever the label's model does
    attempts: list[str]

    def open_questions(self, count: int) -> list[str]:
        """The digests to ask about next, in their order."""
        found: dict[str, None] = {}
        for size in sizes_for(self.goal, len(self.scores)):
            found |= dict.fromkeys(_open(self._drawn(size, len(self.attempts) + 1)))
            if len(found) >= count:
                break
        return list(found)[:count]

    def to_check(self) -> int:
        """How many more answers calibration or the goal asks for."""
        if self.goal.targets:
            return self.tested().still_open
        return len(_open(self._drawn(Size(_TO_CALIBRATE), len(self.attempts) + 1)))

    def tested(self) -> Tested:
        """The sample to fit to. A test that repeats an earlier one has its share, and spends nothing."""
        for attempt, evidence in enumerate(self.attempts, 1):
            sample = (drawn := self._furthest(attempt)).answered.samples[0]
            if self._evidence(sample.ids) == evidence:
                return Tested(sample, len(_open(drawn)), None)
        sample = (drawn := self._furthest(len(self.attempts) + 1)).answered.samples[0]
        still_open = len(_open(drawn))
        if self.goal.targets and (not still_open or len(sample.y) >= _MIN_ANSWERS_TO_TEST):
            return Tested(sample, still_open, self._evidence(sample.ids))
        untested = replace(sample, rounds=[each._replace(share=0.0) for each in sample.rounds])
        return Tested(untested, still_open, None)

    def with_earlier_tests(self, tested: Tested) -> Tested:
        """More answers start a stricter test, which must not take away what this model has shown already."""
        earlier = [self._repeated(attempt, evidence) for attempt, evidence in enumerate(self.attempts, 1)]
        return tested._replace(sample=replace(tested.sample, tested_before=list(filter(None, earlier))))

    def _repeated(self, attempt: int, evidence: str) -> LabelSample | None:
        """The start of a sample that this test saw. None if the model, the goal or an answer has changed."""
        for goal in (self.goal, Goal()):
            for size, drawn in self._begun(goal, attempt).items():
                asked = drawn.questions.columns["id"][: _answered(drawn)]
                for end in range(len(asked), min(_MIN_ANSWERS_TO_TEST, len(asked)) - 1, -1):
                    if self._evidence(asked[:end]) == evidence:
                        then = replace(self, known={digest: self.known[digest] for digest in asked[:end]})
                        return then._drawn(size, attempt).answered.samples[0]
        return None

    def _furthest(self, attempt: int) -> CheckSample:
        """The sample to use. The choice goes by which questions have answers, and never by what those say."""
        samples = list(self._begun(self.goal, attempt).values())
        if not self.goal.targets:
            return max(samples, key=_answered)
        if finished := [each for each in samples if not _open(each)]:
            return finished[-1]
        if self.goal.targets.keys() != {"precision"}:
            return samples[-1]
        # Questions that were answered before there was a goal suit a precision too.
        earlier = self._begun(Goal(), attempt).values()
        return max(
            samples + [each for each in earlier if _answered(each) >= _MIN_ANSWERS_TO_TEST], key=_answered
        )

    def _begun(self, goal: Goal, attempt: int) -> dict[Size, CheckSample]:
        """The finished samples, and the first that is not."""
        samples = {}
        for size in sizes_for(goal, len(self.scores)):
            samples[size] = self._drawn(size, attempt)
            if _open(samples[size]):
                break
        return samples

    def _drawn(self, size: Size, attempt: int) -> CheckSample:
        known = {(digest, self.scores.labels[0]): value for digest, value in self.known.items()}
        return CheckSample.draw(self.scores, known, logits=False, attempt=attempt, **size._asdict())

    def _evidence(self, digests: Sequence[str]) -> str:
        answers = sorted((digest, _AS_TEXT[self.known[digest]]) for digest in digests)
        content = json.dumps([self.model, self.goal.targets, self.goal.confidence, len(self.scores), answers])
        return hashlib.sha256(content.encode()).hexdigest()[:32]


def _open(drawn: CheckSample) -> list[str]:
    (digests,) = drawn.open.values()
    return digests


def _answered(drawn: CheckSample) -> int:
    return sum(map(bool, drawn.questions.columns["answer"]))
