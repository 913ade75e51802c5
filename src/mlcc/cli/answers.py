"""What `evaluate`, `calibrate` and `estimate` do where the true labels are answers about a sample."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from mlcc.cli import options
from mlcc.console import silenced
from mlcc.errors import InputError

if TYPE_CHECKING:
    from mlcc.api.sampling import EstimateResult
    from mlcc.calibration.fitted import Calibration
    from mlcc.calibration.thresholds.goals import Goal
    from mlcc.data.options import ReadOptions
    from mlcc.data.population import Scores
    from mlcc.data.questions import Questions
    from mlcc.sampling.answered import AnsweredSample


@dataclass(frozen=True)
class Files:
    """The files that a command was given, which may hold answers about a sample in place of true labels."""

    scores: Path
    truth: Path | None
    population: Path | None
    bands: str | None
    reading: "ReadOptions"

    @property
    def are_a_sample(self) -> bool:
        from mlcc.data.questions import are_questions

        if self.bands is not None and self.population is None:
            raise InputError(
                "--bands belongs to --population, which gives all the scores that the sample came from."
            )
        return self.population is not None or are_questions(self.truth, self.reading.sheet)

    @property
    def true_labels(self) -> Path:
        if self.truth is None:
            raise InputError(
                "Give the true labels after the scores. If one file holds both, give it twice. If its "
                "entries were picked by their scores for checking, give all the scores as --population."
            )
        return self.truth

    def estimated(
        self,
        context: typer.Context,
        logits: bool,
        sparse: bool,
        calibration: "Calibration | None",
        by: list[str] | None,
        *,
        group: str | None = None,
        bins: int = 15,
        check: bool = True,
        verdicts: bool = False,
    ) -> "EstimateResult":
        """Estimate from the answers, or from the calibrator alone if there are none."""
        from mlcc.api.sampling import check_basis, estimate_sample, expect
        from mlcc.calibration.drift import groups_shown

        has_answers = self.are_a_sample or self.truth is not None
        check_basis(has_answers, calibration, by)
        scores = self._all_scores(logits, sparse, calibration, by)
        groups = partial(groups_shown, scores, self.reading.keeping(scores.slicing), group)
        if calibration is None or has_answers:
            checked = self._answered(scores, logits, calibration)
            result = estimate_sample(checked, calibration, bins=bins, groups=groups, verdicts=verdicts)
        else:
            result = expect(scores, calibration, groups, check=check)
        return self._with_commands(result, context, logits, sparse)

    def calibrated(
        self,
        context: typer.Context,
        logits: bool,
        sparse: bool,
        curve: str,
        goal: "Goal",
        by: list[str] | None,
    ) -> "EstimateResult":
        from mlcc.api.sampling import calibrate_sample

        checked = self._answered(self._all_scores(logits, sparse, None, by), logits, None)
        result = calibrate_sample(checked, curve, goal, by_slice=bool(by))
        return self._with_commands(result, context, logits, sparse)

    def _all_scores(
        self, logits: bool, sparse: bool, calibration: "Calibration | None", by: list[str] | None
    ) -> "Scores":
        from mlcc.data.sources import open_source
        from mlcc.data.streams import lists_pairs, scores_of_file

        if self.truth is not None and not self.are_a_sample:
            with silenced():
                open_source(self.truth, self.reading, truth=True)  # an unreadable file gets its own error
            raise InputError(
                f"{self.truth} is not a table from mlcc sample. If someone else picked its entries, pass "
                "all the scores as --population."
            )
        path = self.population or self.scores
        if calibration is not None:  # any finite number passes as a logit; the calibrator checks the range
            logits = True
            by = by or (calibration.slicing.arguments() if calibration.slicing else None)
        elif self._questions is None:
            sparse = sparse or lists_pairs(path, self.reading)
        return scores_of_file(path, self.reading, logits, sparse, by=by, questions=self._questions)

    def _answered(
        self, scores: "Scores", logits: bool, calibration: "Calibration | None"
    ) -> "AnsweredSample":
        from mlcc.data.picked import read_picked
        from mlcc.sampling.answered import AnsweredSample
        from mlcc.sampling.claims import through_calibrator

        scores, extras = through_calibrator(calibration, scores)
        if self._questions is not None:
            return AnsweredSample.from_questions(scores, self._questions, extras)
        picked = read_picked(self.scores, self.truth, self.reading.keeping(scores.slicing), logits)
        return AnsweredSample.from_picked(scores, picked, _band_ends(self.bands, logits), extras)

    def _with_commands(
        self, result: "EstimateResult", context: typer.Context, logits: bool, sparse: bool
    ) -> "EstimateResult":
        from mlcc.report.sampling.next_steps import AnswerFiles

        reading = options.flags_for_reading(context, with_slices=True)
        kind = options.score_kind_flags(logits=logits, sparse=sparse)
        out = context.params.get("out")
        result._files = AnswerFiles(self.scores, self.truth, reading, kind, out and Path(out))
        return result

    @cached_property
    def _questions(self) -> "Questions | None":
        from mlcc.data.questions import Questions, are_questions

        if self.truth is None or not are_questions(self.truth, self.reading.sheet):
            return None
        return Questions.read(self.truth, self.reading)


def _band_ends(text: str | None, logits: bool) -> list[float]:
    """Parse --bands: a list such as `0.1,0.85,1`, or even steps such as `0.1:1:0.05`."""
    if text is None:
        return []
    try:
        ends = [float(part) for part in text.replace(":", ",").split(",")]
        if ":" in text:
            low, high, step = ends
            steps = round((high - low) / step)
            ends = [round(low + at * step, 10) for at in range(steps + 1)] if 0 < steps <= 1000 else []
    except (ValueError, ZeroDivisionError, OverflowError):
        ends = []
    if (
        len(ends) < 2
        or ends != sorted(set(ends))
        or not all(abs(end) < 1e30 if logits else 0 <= end <= 1 for end in ends)
    ):
        raise InputError(
            f"Cannot read --bands {text!r}. Give the rising scores at which the bands start and end, as in "
            "0.1,0.85,1, or even steps as in 0.1:1:0.05."
        )
    return ends if logits else [end for end in ends if end < 1]  # a score of 1 belongs to the top band
