"""What `evaluate`, `calibrate` and `estimate` do where the true labels are answers about a sample."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from mlcc.console import note, silenced
from mlcc.errors import InputError

if TYPE_CHECKING:
    from mlcc.api.sampling import EstimateResult
    from mlcc.calibration.fitted import Calibration
    from mlcc.data.options import ReadOptions
    from mlcc.sampling.answered import AnsweredSample

GATE_FAILED = 3


@dataclass(frozen=True)
class Files:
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

    def checked(
        self, logits: bool, sparse: bool, calibration: "Calibration | None" = None
    ) -> "AnsweredSample":
        from mlcc.data.picked import read_picked
        from mlcc.data.questions import Questions, are_questions
        from mlcc.data.sources import open_source
        from mlcc.data.streams import lists_pairs, scores_of_file
        from mlcc.sampling.answered import AnsweredSample
        from mlcc.sampling.result import through_calibrator

        is_drawn = are_questions(self.truth, self.reading.sheet)
        if not (is_drawn or self.population):
            with silenced():
                open_source(self.true_labels, self.reading, truth=True)  # says why, if it cannot be read
            raise InputError(
                f"{self.truth} is not a table from mlcc sample. If someone else picked its entries, pass "
                "all the scores as --population."
            )
        # With a calibrator, any finite number passes here, and it checks the range.
        any_range, path = logits or calibration is not None, self.population or self.scores
        scores = scores_of_file(
            path,
            self.reading,
            any_range,
            sparse or (calibration is None and not is_drawn and lists_pairs(path, self.reading)),
        )
        scores, extras = (scores, None) if calibration is None else through_calibrator(calibration, scores)
        if is_drawn:
            assert self.truth is not None
            return AnsweredSample.from_questions(scores, Questions.read(self.truth, self.reading), extras)
        picked = read_picked(self.scores, self.truth, self.reading, logits)
        return AnsweredSample.from_picked(scores, picked, _band_ends(self.bands, logits), extras)


def show(
    result: "EstimateResult",
    conditions: list[str],
    as_json: bool,
    report: Path | None,
    title: str,
    images: Path | None = None,
) -> None:
    from mlcc.api.gates import Gate

    gates = [Gate.parse(condition, estimating=True) for condition in conditions]
    failures = [failure for gate in gates if (failure := gate.of_estimate(result))]
    if report is not None:
        result.to_html(report, title=title, images=images, overwrite=True)  # checked before the work
    finish(result, as_json, report, failures)


def finish(result: object, as_json: bool, report: Path | None, failures: list[str]) -> None:
    print(json.dumps(result.to_dict(), indent=1, allow_nan=False) if as_json else result, flush=True)  # type: ignore[attr-defined]
    if report is not None:
        note(f"Report: {report}")
    if failures:
        note("\n".join(failures))
        raise typer.Exit(GATE_FAILED)


def _band_ends(text: str | None, logits: bool) -> list[float]:
    """From `0.1,0.85,1`, or from `0.1:1:0.05` for even steps."""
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
