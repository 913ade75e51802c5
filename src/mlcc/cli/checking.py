"""`mlcc sample`, `mlcc review` and `mlcc estimate`."""

import getpass
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from mlcc.cli import answers, options
from mlcc.console import note
from mlcc.errors import InputError, check_choice, either

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = typer.Typer()

Scores = Annotated[Path, Argument(metavar="SCORES", help="A table of the model's scores.")]


@app.command()
@options.reads(scores=True)
def sample(
    scores: Scores,
    out: Annotated[Path, Option("--out", metavar="QUESTIONS", help="Where to write them, as .csv.")],
    per_label: Annotated[int, Option(metavar="N", help="The most questions for each label.")] = 100,
    precision: Annotated[
        float | None, Option(metavar="P", help="Draw for a guarantee of this precision, and not for counts.")
    ] = None,
    after: Annotated[
        Path | None,
        Option(metavar="QUESTIONS", help="The answered earlier rounds. The output holds them too."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Another seed gives other questions.")] = 0,
    logits: options.Logits = False,
    sparse: options.Sparse = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a file that is not an unedited, earlier output.")
    ] = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Choose which entries to check, where there are scores and no true labels."""
    from mlcc.api.sampling import checked_size
    from mlcc.calibration.thresholds.goals import Goal
    from mlcc.data.outputs import check_output
    from mlcc.data.questions import Questions, holds_answers, save_round
    from mlcc.data.spellings import lost_in_a_spreadsheet
    from mlcc.data.streams import scores_of_file
    from mlcc.report.sampling.plan import plan_text
    from mlcc.sampling.drawing import draw

    size, goal = checked_size(per_label, seed), Goal.from_parameters(precision=precision)
    earlier = None if after is None else Questions.read(after, reading)
    if out.suffix.lower() != ".csv":
        raise InputError(f"Cannot write {out}: the name of a table of questions must end in .csv.")
    # A further round may be added to the earlier table itself, which no other output may do.
    if not (after and out.exists() and out.samefile(after)):
        if out.is_file() and holds_answers(out):
            raise InputError(
                f"{out} holds answers, and would be lost. Write to another file, or for a further round add "
                f"{either('--after', [str(out)])}."
            )
        check_output(out, "questions", scores, overwrite=overwrite)
    drawn = draw(scores_of_file(scores, reading, logits, sparse), size, goal, seed, earlier)
    if after is None or earlier is None:
        drawn.questions.write(out)
    else:
        save_round(drawn.questions, earlier, after, out, reading)
    print(plan_text(drawn), flush=True)
    note(
        f"\nWrote {out}. Answer with: mlcc review {shlex.quote(str(out))} --images DIR (or --audio, "
        f"--texts). Or fill in "
        "its column 'answer' with 1, 0 and ?."
    )
    for header in ("id", "label"):
        if text := next(filter(lost_in_a_spreadsheet, drawn.questions.columns[header]), None):
            note(f"A spreadsheet must import the column {header!r} as text, or it will spoil {text!r}.")


@app.command()
@options.writes(out="corrected labels")
@options.reads(truth=True)
def review(
    questions: Annotated[
        Path, Argument(metavar="QUESTIONS", help="A table from mlcc sample or mlcc suggest.")
    ],
    images: Annotated[Path | None, Option(metavar="DIR", help="The folder of the images.")] = None,
    audio: Annotated[Path | None, Option(metavar="DIR", help="The folder of the recordings.")] = None,
    clip_seconds: Annotated[
        float | None, Option(metavar="S", min=0.001, help="The length of clips whose ids give only a start.")
    ] = None,
    texts: Annotated[Path | None, Option(metavar="TABLE", help="A table of ids and texts.")] = None,
    text: Annotated[str | None, Option(metavar="COLUMN", help="Its column of texts. Default: text.")] = None,
    truth: Annotated[
        Path | None, Option("--truth", metavar="TRUTH", help="True labels to correct with the answers.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", metavar="TABLE", help="Where to write the corrected labels.")
    ] = None,
    who: Annotated[
        str | None, Option(metavar="NAME", help="Who is answering. Default: your login name.")
    ] = None,
    settle: Annotated[
        str | None,
        Option(metavar="CHOICE", help="Open no page, and end each conflict: first, last or unsure."),
    ] = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port. By default a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in the browser.")] = True,
    overwrite: bool = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Answer the questions on a page, one at a time. Each answer is saved at once."""
    from mlcc.data.answers.table import AnswerTable
    from mlcc.data.corrections import Corrections
    from mlcc.data.names import counted

    if (truth is None) != (out is None):
        raise InputError("--truth and --out go together: the labels to correct, and the new file for them.")
    if settle is not None:
        check_choice("way to settle conflicts", settle, ("first", "last", "unsure"))
    table, who = AnswerTable(questions, reading.encoding), who or _login_name()
    corrections = Corrections(truth, reading, out, table, overwrite) if truth and out else None
    if settle is not None:
        note(f"Settled {counted(table.settle(settle, who), 'conflict')} in {questions}.")
        if corrections:
            corrections.check()
            corrections.write()
        return

    from mlcc.review import media
    from mlcc.review.server import serve
    from mlcc.review.session import Session

    if sum(each is not None for each in (images, audio, texts)) > 1:
        raise InputError("Give one of --images, --audio and --texts.")
    session = Session(table, who)
    if corrections:
        corrections.check()
    ids, source = list(dict.fromkeys(question.id for question in session.questions)), str(questions)
    if images is not None:
        shown = media.images(ids, images, source)
    elif audio is not None:
        shown = media.clips(ids, audio, clip_seconds, source)
    elif texts is not None:
        shown = media.texts(ids, texts, text or "text", reading)
    else:
        shown = media.ids_alone()
    serve(
        session,
        shown,
        port,
        browser=browser,
        started=lambda address: print(address, flush=True),
        finished=corrections.write if corrections else None,
    )


def _login_name() -> str:
    with suppress(OSError, KeyError, ImportError):  # a container's user may have none
        return getpass.getuser()
    return ""


@app.command()
@options.writes(report="report")
@options.reads(truth=True, scores=True)
def estimate(
    context: typer.Context,
    scores: Scores,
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
