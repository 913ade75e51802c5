"""What to do after an estimate: a sentence, and the command that does it where the input was files."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlcc.sampling.answered import AnsweredSample

_MANY_UNSURE = 0.03  # a share of the answers


@dataclass(frozen=True)
class AnswerFiles:
    scores: Path
    answers: Path | None
    flags: list[str]  # that say how to read them, with --logits and --sparse


class Step(NamedTuple):
    sentence: str = ""
    command: str = ""


def check_a_sample(files: AnswerFiles | None) -> Step:
    command = files and _line(
        "sample", files.scores, "--out", f"{files.scores.stem}-questions.csv", *files.flags
    )
    return Step("Check a sample of these rows.", command or "")


def more_answers(checked: AnsweredSample, files: AnswerFiles | None, precision: float | None = None) -> Step:
    """`precision` is a goal that the answers so far could not show."""
    if not checked.is_own:
        return Step("Check more entries, drawn with mlcc sample.")
    if checked.unanswered or checked.skipped:
        which = "remaining" if checked.unanswered else "skipped"
        return Step(f"Answer the {which} questions.", _line("review", files.answers) if files else "")
    if checked.answers >= checked.population.entries().sum():
        return Step("Every entry has an answer, so only more rows can tell.")
    sentence = "Draw a further round of questions."
    if sum(np.count_nonzero(~each.sure) for each in checked.samples) > _MANY_UNSURE * checked.answers:
        sentence = "Settle the unsure answers where you can, or draw a further round of questions."
    if precision is not None:
        sentence = "For the others, lower the target, or draw a further round from their highest scores."
    if files is None:
        return Step(sentence)
    goal = [] if precision is None else ["--precision", precision]
    return Step(
        sentence,
        _line("sample", files.scores, "--after", files.answers, "--out", files.answers, *goal, *files.flags),
    )


def calibrate(sentence: str, files: AnswerFiles | None) -> Step:
    if files is None:
        return Step(sentence)
    out = (files.answers or files.scores).with_suffix(".calibrator.json")
    return Step(
        sentence, _line("calibrate", files.scores, *filter(None, [files.answers]), "--out", out, *files.flags)
    )


def _line(*words: object) -> str:
    return shlex.join(["mlcc", *map(str, words)])
