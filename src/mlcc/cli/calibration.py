"""`mlcc calibrate`, `mlcc apply` and `mlcc suggest`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from mlcc.cli import answers, goals, options
from mlcc.console import note, warn
from mlcc.errors import InputError

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = typer.Typer()

Scores = Annotated[Path, Argument(metavar="SCORES", help="A table of the model's scores.")]
Truth = Annotated[Path, Argument(metavar="TRUTH", help="The true labels: a table, or annotations.")]
OutTable = Annotated[Path, Option("--out", metavar="TABLE", help="Where to write it, as .csv or .parquet.")]


@app.command()
@options.writes(out="calibrator", report="report")
@options.reads(truth=True, scores=True)
def calibrate(
    context: typer.Context,
    scores: Scores,
    out: Annotated[Path, Option("--out", metavar="FILE.json", help="Where to write the calibrator.")],
    truth: Annotated[
        Path | None, Argument(metavar="TRUTH", help="The true labels, or answered questions.")
    ] = None,
    logits: options.Logits = False,
    curve: Annotated[
        str,
        Option(
            metavar="NAME",
            help="pooled-beta; joint, which reads a row's other scores too; beta, platt, temperature or "
            "isotonic for each label alone; shared-beta, shared-platt or shared-temperature for all; ranked, "
            "which reads a score's rank in its row too. With --sparse: pooled-beta, ranked or a shared one.",
        ),
    ] = "pooled-beta",
    f1: goals.F1 = False,
    micro_f1: goals.MicroF1 = False,
    miss_cost: goals.MissCost = None,
    min_probability: goals.MinProbability = None,
    recall: goals.Recall = None,
    precision: goals.Precision = None,
    specificity: goals.Specificity = None,
    row_recall: goals.RowRecall = None,
    confidence: goals.Confidence = None,
    group: options.Group = None,
    sparse: options.Sparse = False,
    rows: options.Rows = None,
    known_only: options.KnownOnly = False,
    hierarchy: Annotated[
        Path | None,
        Option(metavar="FILE", help="Labels that imply others: a table of child and parent, or an OBO file."),
    ] = None,
    population: options.Population = None,
    bands: options.Bands = None,
    as_json: options.Json = False,
    report: options.Report = None,
    images: options.Thumbnails = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Repair a model's scores and choose thresholds, on rows that it was not trained on.

    With no goal, a label is predicted where its calibrated probability reaches 0.5.
    """
    from mlcc.calibration.file import save_calibration
    from mlcc.calibration.fitting import check_request, fit_calibration
    from mlcc.calibration.thresholds.goals import DEFAULT_CONFIDENCE, PER_LABEL_GUARANTEES, Goal
    from mlcc.data.hierarchy_files import as_hierarchy
    from mlcc.data.pairs import read_scored
    from mlcc.data.selection import check_not_picked
    from mlcc.posthoc.assessment import Assessment
    from mlcc.report.commands import Commands
    from mlcc.report.thumbnails import Thumbnails
    from mlcc.support import Kind, check_options_supported

    goal = Goal.from_parameters(
        f1=f1,
        micro_f1=micro_f1,
        miss_cost=miss_cost,
        min_probability=min_probability,
        recall=recall,
        precision=precision,
        specificity=specificity,
        row_recall=row_recall,
        confidence=DEFAULT_CONFIDENCE if confidence is None else confidence,
    )
    check_request(curve, goal, Kind.of_scores(sparse=sparse))
    if confidence is not None and goal.name not in PER_LABEL_GUARANTEES:
        raise InputError(
            "--confidence belongs to --recall, --precision or --specificity. Add one, or leave it out."
        )
    if out.suffix.lower() != ".json":
        raise InputError(f"Cannot write {out}: a calibrator's name must end in .json.")
    options.check_thumbnails(images, report)

    files, title = (
        answers.Files(scores, truth, population, bands, reading),
        f"Calibrating {(population or scores).name}",
    )
    result: Any
    if files.are_a_sample:
        from mlcc.api.sampling import calibrate_sample

        check_request(curve, goal, Kind.ANSWERS)
        check_options_supported(Kind.ANSWERS, group=group, hierarchy=hierarchy, rows=rows)
        result = calibrate_sample(files.checked(logits, sparse), curve, goal)
    else:
        how = {"logits": logits, "group": group, "hierarchy": as_hierarchy(hierarchy, reading.encoding)}
        scored = read_scored(scores, files.true_labels, reading, sparse=sparse, rows=rows, **how)
        if not known_only:
            check_not_picked(scored.selections, scored.source)
        Thumbnails.find(images, scored)  # a wrong folder should stop it before the work
        result = Assessment(fit_calibration(scored, curve, goal), scored)
        result._commands = Commands(
            scores, files.true_labels, options.flags_for_reading(context), out, replaces=True
        )
    text = json.dumps(result.to_dict(), allow_nan=False) if as_json else str(result)
    save_calibration(result.calibration, out)
    if report is not None:
        result.to_html(report, title=title, images=images, overwrite=True)  # checked before the work
    print(text, flush=True)
    note(
        f"\nWrote {out}{f' and {report}' if report else ''}. Use it with: mlcc apply {out} SCORES --out TABLE"
    )


@app.command()
@options.writes(out="calibrated scores")
@options.reads(scores=True)
def apply(
    calibrator: Annotated[Path, Argument(metavar="FILE.json", help="A file from mlcc calibrate.")],
    scores: Scores,
    out: OutTable,
    decisions: Annotated[bool, Option("--decisions", help="Write 0 or 1 instead of probabilities.")] = False,
    prevalence: Annotated[
        Path | None,
        Option(metavar="TABLE", help="How common each label is in these rows: lines of name and share."),
    ] = None,
    sparse: Annotated[bool, Option("--sparse", help="Not needed: a calibrator remembers it.")] = False,
    check: options.Check = True,
    *,
    reading: "ReadOptions",
) -> None:
    """Turn new scores into calibrated probabilities, or into decisions."""
    from mlcc.api.options import check_said_of_scores
    from mlcc.calibration.applying import apply_to_file
    from mlcc.calibration.file import load_calibration
    from mlcc.calibration.prevalence import declared_prevalence
    from mlcc.data.writing import check_table_path, write_sparse, write_tables
    from mlcc.support import check_options_supported

    check_table_path(out)
    calibration = load_calibration(calibrator)
    check_said_of_scores(calibration, sparse=sparse)
    check_options_supported(calibration.kind, prevalence=prevalence)
    declared = None if prevalence is None else declared_prevalence(calibration, prevalence)
    applied = apply_to_file(
        calibration, scores, reading, decisions=decisions, prevalence=declared, check=check
    )
    if calibration.sparse:
        (table,) = applied
        write_sparse(out, table, "decision" if decisions else "probability", "calibrated scores")
    else:
        write_tables(out, applied, "calibrated scores")
    note(f"Wrote {out}.")


@app.command()
@options.writes(out="suggestions")
@options.reads(truth=True, scores=True)
def suggest(
    scores: Scores,
    truth: Truth,
    out: OutTable,
    logits: options.Logits = False,
    top: Annotated[int, Option(metavar="K", min=1, help="How many entries to list at most.")] = 1000,
    sparse: options.Sparse = False,
    rows: options.Rows = None,
    *,
    reading: "ReadOptions",
) -> None:
    """List the labels most worth a second look: probably wrong, or unknown and probably true."""
    from mlcc.api.suggestions import suggested
    from mlcc.data.pairs import read_scored
    from mlcc.data.writing import check_table_path
    from mlcc.report.suggestions import write_suggestions

    check_table_path(out)
    given = read_scored(
        scores, truth, reading, sparse=sparse, rows=rows, logits=logits, needs_negatives=False
    )
    listed, said = suggested(given, top)
    write_suggestions(out, listed, given)
    print(said, flush=True)
    warn(
        "the scores must come from rows that the model was not trained on, since a model learns "
        "its own wrong labels. `mlcc train --out-of-fold` writes such scores for the training rows."
    )
    note(f"Wrote {out}.")
