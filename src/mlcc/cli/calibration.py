"""`mlcc calibrate` and `mlcc apply`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from mlcc.cli import answers, goals, options
from mlcc.console import note
from mlcc.errors import InputError
from mlcc.flags import mlcc_command

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = typer.Typer()


@app.command()
@options.writes(out="calibrator", report="report")
@options.reads(truth=True, scores=True)
@goals.takes_goal
def calibrate(
    context: typer.Context,
    scores: options.Scores,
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
    group: options.Group = None,
    by: options.By = None,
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
    goal: dict[str, Any],
    reading: "ReadOptions",
) -> None:
    """Repair a model's scores and choose thresholds, on rows that it was not trained on.

    With no goal, a label is predicted where its calibrated probability reaches 0.5.
    """
    from mlcc.calibration.file import save_calibration
    from mlcc.calibration.fitting import check_request, fit_calibration
    from mlcc.calibration.thresholds.goals import Goal
    from mlcc.data.hierarchy_files import as_hierarchy
    from mlcc.data.pairs import read_scored
    from mlcc.data.selection import check_not_picked
    from mlcc.posthoc.assessment import Assessment
    from mlcc.report.commands import Commands
    from mlcc.report.thumbnails import Thumbnails
    from mlcc.support import Kind, check_options_supported

    wanted = Goal.from_parameters(**goal)
    check_request(curve, wanted, Kind.of_scores(sparse=sparse))
    if out.suffix.lower() != ".json":
        raise InputError(f"Cannot write {out}: a calibrator's name must end in .json.")
    options.check_thumbnails(images, report)

    files = answers.Files(scores, truth, population, bands, reading)
    title = f"Calibrating {(population or scores).name}"
    result: Any
    if files.are_a_sample:
        check_request(curve, wanted, Kind.ANSWERS)
        check_options_supported(Kind.ANSWERS, group=group, hierarchy=hierarchy, rows=rows)
        result = files.calibrated(context, logits, sparse, curve, wanted, by)
    else:
        how = {"logits": logits, "group": group, "hierarchy": as_hierarchy(hierarchy, reading.encoding)}
        scored = read_scored(scores, files.true_labels, reading, sparse=sparse, rows=rows, by=by, **how)
        if not known_only:
            check_not_picked(scored.selections, scored.source)
        Thumbnails.find(images, scored)  # a wrong folder should stop it before the work
        result = Assessment(fit_calibration(scored, curve, wanted), scored)
        flags = options.flags_for_reading(context)
        flags += ["--goals", str(context.params["goals"])] if "goals" in goal else []
        result._commands = Commands(scores, files.true_labels, flags, out, replaces=True, reading=reading)
    text = json.dumps(result.to_dict(), allow_nan=False) if as_json else str(result)
    save_calibration(result.calibration, out)
    if report is not None:
        result.to_html(report, title=title, images=images, overwrite=True)  # checked before the work
    note(f"Wrote {out}{f' and {report}' if report else ''}.")
    print(text, flush=True)


@app.command()
@options.writes(out="calibrated scores", questions="questions")
@options.reads(scores=True)
def apply(
    context: typer.Context,
    calibrator: Annotated[Path, Argument(metavar="FILE.json", help="A file from mlcc calibrate.")],
    scores: options.Scores,
    out: Annotated[Path, Option("--out", metavar="TABLE", help="Where to write it, as .csv or .parquet.")],
    decisions: Annotated[
        bool,
        Option("--decisions", help="Write decisions: 1, 0, or nothing where a person must decide."),
    ] = False,
    accepted: Annotated[
        bool, Option("--accepted", help="Write only the entries that get a yes: id, label and probability.")
    ] = False,
    keep_columns: Annotated[
        bool, Option("--keep-columns", help="Write the other columns of SCORES too, as text.")
    ] = False,
    questions: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Write decisions, and the empty ones here as questions for review."),
    ] = None,
    answered: Annotated[
        Path | None,
        Option("--answers", metavar="QUESTIONS", help="Write decisions, with these answers filled in."),
    ] = None,
    slices: Annotated[
        Path | None,
        Option(metavar="TABLE", help="The ids with the columns of calibrate --by, if SCORES lacks those."),
    ] = None,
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
    from mlcc.api.options import check_scale_options
    from mlcc.calibration.applying_files import AppliedFile, Request
    from mlcc.calibration.file import load_calibration
    from mlcc.calibration.prevalence import declared_prevalence
    from mlcc.data.answers.store import set_next_command
    from mlcc.data.questions import Questions
    from mlcc.data.writing import check_table_path, write_entries, write_tables
    from mlcc.support import check_options_supported

    check_table_path(out)
    calibration = load_calibration(calibrator)
    check_scale_options(calibration, sparse=sparse)
    check_options_supported(calibration.kind, prevalence=prevalence)
    if slices is not None and calibration.slicing is None:
        raise InputError(f"{calibrator} has no slices. Leave out --slices, or calibrate with --by.")
    if questions is not None and questions.suffix.lower() != ".csv":
        raise InputError(f"Cannot write {questions}: a table of questions must end in .csv.")
    request = Request(
        decisions=decisions or accepted or questions is not None or answered is not None,
        accepted=accepted,
        keep_columns=keep_columns,
        slices=slices,
        answers=None if answered is None else Questions.read(answered),
        prevalence=None if prevalence is None else declared_prevalence(calibration, prevalence),
        check=check,
    )
    applied = AppliedFile(calibration, scores, reading, request, refer=questions is not None)
    if accepted or not calibration.has_every_score:
        header = "decision" if request.decisions and not accepted else "probability"
        write_entries(out, applied, header, "calibrated scores", keep_columns=keep_columns)
    else:
        write_tables(out, applied, "calibrated scores", keep_columns=keep_columns)
    message = f"Wrote {out}. {applied.about_empty_decisions()}"
    if questions is not None and applied.empty:
        Questions(applied.referred, str(questions)).write(questions)
        same_flags = options.given_flags(
            context, context.params.keys() - {"calibrator", "scores", "questions", "answered"}
        )
        fill_in = mlcc_command("apply", calibrator, scores, *same_flags, "--answers", questions)
        set_next_command(questions, fill_in)
        review = mlcc_command("review", questions)
        message += f"\nNext: answer them, and fill the answers in.\n  {review}\n  {fill_in}"
    elif questions is not None:
        message += f"Every entry has a decision, so {questions} was not written."
    elif applied.empty and request.answers is not None and not request.answers.answers()[0].all():
        message += f"\nNext: answer the rest, and run this again.\n  {mlcc_command('review', answered)}"
    elif applied.empty:
        message += " To list those entries, add --questions FILE.csv."
    note(message.strip())
