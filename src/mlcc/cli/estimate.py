"""`mlcc estimate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from mlcc.cli import answers, options
from mlcc.cli.results import FailIf, show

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
        Path | None, Argument(metavar="[ANSWERS]", help="The answered questions of mlcc sample.")
    ] = None,
    calibrator: Annotated[
        Path | None,
        Option(metavar="FILE.json", help="Use its thresholds, and test the scores for drift from its own."),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Also count each slice of this column, such as a site, from its own answers. Repeatable. "
            "Default: the slices that the questions were drawn by.",
        ),
    ] = None,
    group: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="For the test of drift, rows with the same value here count as one. Default: any groups "
            "that the scores or the calibrator show.",
        ),
    ] = None,
    population: options.Population = None,
    bands: options.Bands = None,
    fail_if: FailIf = None,
    logits: options.Logits = False,
    sparse: options.Sparse = False,
    check: options.Check = True,
    as_json: options.Json = False,
    report: options.Report = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Say how many rows have each label, and what precision and recall the thresholds have.

    --fail-if takes `drifted`, and each label's `count`, `precision` and `recall`. Answers add `flagged`,
    `ap`, `auroc` and the metrics over all labels.
    """
    from mlcc.api.gates import gate_failures, parse_gates
    from mlcc.api.options import check_scale_options
    from mlcc.calibration.file import load_calibration
    from mlcc.support import Kind

    gates = parse_gates(fail_if, Kind.ANSWERS)
    files = answers.Files(scores, truth, population, bands, reading.keeping(group))
    calibration = None
    if calibrator is not None:
        calibration = load_calibration(calibrator)
        check_scale_options(calibration, logits=logits, sparse=sparse)
        logits, sparse = calibration.logits, calibration.sparse
    result = files.estimated(context, logits, sparse, calibration, by, group=group, check=check)
    title = f"Estimates for {(population or scores).name}"
    show(result, gate_failures(gates, result), as_json=as_json, report=report, title=title)
