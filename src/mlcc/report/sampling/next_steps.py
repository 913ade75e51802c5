"""What to do after an estimate: a sentence, and the command that does it where the input was files."""

from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlcc.calibration.thresholds.goals import Goal
from mlcc.files import unused_name
from mlcc.flags import mlcc_command
from mlcc.sampling.answered import AnsweredSample

_MAX_UNSURE_SHARE = 0.03  # with more unsure answers than this, settling them is worth suggesting


@dataclass(frozen=True)
class AnswerFiles:
    scores: Path
    answers: Path | None
    reading: list[str]  # the flags that say how to read them
    kind: list[str]  # --logits and --sparse, which a calibrator remembers
    calibrator: Path | None = None  # that was just written

    @property
    def flags(self) -> list[str]:
        return [*self.reading, *self.kind]


class Step(NamedTuple):
    sentence: str = ""
    command: str = ""


def calibrator_beside(table: Path) -> Path:
    return unused_name(table.with_suffix(".calibrator.json"))


def check_a_sample(files: AnswerFiles | None) -> Step:
    sentence = "Check a sample of these rows."
    if files is None:
        return Step(sentence)
    out = unused_name(f"{files.scores.stem}-questions.csv")
    return Step(sentence, mlcc_command("sample", files.scores, "--out", out, *files.flags))


def more_answers(checked: AnsweredSample, files: AnswerFiles | None, goal: Goal | None = None) -> Step:
    """Say how to get more answers. `goal` is one that those so far could not support for every label."""
    if not checked.is_own:
        return Step("Check more entries, drawn with mlcc sample.")
    if checked.unanswered or checked.skipped:
        which = "remaining" if checked.unanswered else "skipped"
        return Step(f"Answer the {which} questions.", mlcc_command("review", files.answers) if files else "")
    if checked.answers >= checked.population.entries().sum():
        return Step("Every entry has an answer, so only more rows can tell.")
    sentence = "Draw a further round of questions."
    if sum(np.count_nonzero(~each.sure) for each in checked.samples) > _MAX_UNSURE_SHARE * checked.answers:
        sentence = "Settle the unsure answers where you can, or draw a further round of questions."
    elif goal is not None:
        sentence = "Where there is no promise, lower the target, or draw a further round of questions."
    if files is None:
        return Step(sentence)
    targets = [each for part in goal.parts() for each in part.targets.items()] if goal else []
    flags: list[object] = []
    if precisions := [target for rate, target in targets if rate == "precision"]:
        flags = ["--precision", max(precisions)]
        if len(precisions) < len(targets):
            flags.append("--counts")
    in_place = "--after", files.answers, "--out", files.answers
    return Step(sentence, mlcc_command("sample", files.scores, *in_place, *flags, *files.flags))


def calibrate(sentence: str, files: AnswerFiles | None, *goal: str) -> Step:
    if files is None:
        return Step(sentence)
    out = files.calibrator or calibrator_beside(files.answers or files.scores)
    return Step(
        sentence,
        mlcc_command(
            "calibrate", files.scores, *filter(None, [files.answers]), "--out", out, *goal, *files.flags
        ),
    )


def apply(checked: AnsweredSample, files: AnswerFiles | None) -> Step:
    if files is None or not checked.is_own:
        return Step("Apply the calibrator to the scores.")
    out = unused_name(f"{files.scores.stem}-calibrated.csv")
    reading = takewhile(lambda word: word != "--by", files.reading)  # the calibrator knows the slices
    return Step("Apply it.", mlcc_command("apply", files.calibrator, files.scores, "--out", out, *reading))
