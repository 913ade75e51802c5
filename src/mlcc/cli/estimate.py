"""`mlcc estimate`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from mlcc.cli import answers, options

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = typer.Typer()


@app.command()
@options.writes(report="report")
@options.reads(truth=True, scores=True)
def estimate(
    context: typer.Context,
    scores: options.Scores,
    truth: Annotated[
        Path | None, Argument(metavar="[TRUTH]", help="The answered questions of mlcc sample.")
    ] = None,
    calibrator: Annotated[
        Path | None,
        Option(metavar="FILE.json", help="Use its thresholds, and test the scores for drift from its own."),
    ] = None,
    population: options.Population = None,
    bands: options.Bands = None,
    fail_if: Annotated[
        list[str] | None,
        Option(
            metavar="CONDITION", help="Exit 3 if it holds, as in 'drifted>0' or 'precision<0.8'. Repeatable."
        ),
    ] = None,
    logits: options.Logits = False,
    sparse: options.Sparse = False,
    check: options.Check = True,
    as_json: options.Json = False,
    report: options.Report = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Say how many rows have each label, and what precision and recall the thresholds have."""
    from mlcc.api.gates import Gate
    from mlcc.api.options import check_said_of_scores
    from mlcc.api.sampling import EstimateResult, check_basis
    from mlcc.calibration.file import load_calibration
    from mlcc.data.population import Population
    from mlcc.data.streams import scores_of_file
    from mlcc.report.sampling.answer import CHECK_A_SAMPLE
    from mlcc.sampling.figures import SampleFigures
    from mlcc.sampling.result import through_calibrator

    for condition in fail_if or ():
        Gate.parse(condition, estimating=True)
    files, calibration = answers.Files(scores, truth, population, bands, reading), None
    if calibrator is not None:
        calibration = load_calibration(calibrator)
        check_said_of_scores(calibration, logits=logits, sparse=sparse)
        logits, sparse = calibration.logits, calibration.sparse
    if files.are_a_sample or truth is not None:
        checked = files.checked(logits, sparse, calibration)
        result = EstimateResult(checked.population, SampleFigures(checked), calibration)
    else:
        check_basis(calibration)
        assert calibration is not None
        given, extras = through_calibrator(
            calibration, scores_of_file(scores, reading, True, sparse), check=check
        )
        result = EstimateResult(Population.from_scores(given, extras=extras), None, calibration)
        if result._report().answer.next_step == CHECK_A_SAMPLE:
            flags = [*options.flags_for_reading(context), *["--logits"] * logits, *["--sparse"] * sparse]
            result._command = shlex.join(["mlcc", "sample", str(scores), "--out", "questions.csv", *flags])
    answers.show(result, fail_if or [], as_json, report, f"Estimates for {(population or scores).name}")
