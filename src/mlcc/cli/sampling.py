"""`mlcc sample`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from mlcc.cli import options
from mlcc.console import note
from mlcc.errors import InputError, either
from mlcc.flags import mlcc_command

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = typer.Typer()


@app.command()
@options.reads(scores=True)
def sample(
    context: typer.Context,
    scores: options.Scores,
    out: Annotated[Path, Option("--out", metavar="QUESTIONS", help="Where to write them, as .csv.")],
    per_label: Annotated[
        int, Option(metavar="N", help="The most questions for each label, in each slice.")
    ] = 100,
    precision: Annotated[
        float | None,
        Option(
            metavar="P",
            help="Draw from the top scores, for a guarantee of this precision. Default: draw from all the "
            "scores, for counts and calibration.",
        ),
    ] = None,
    counts: Annotated[
        bool,
        Option("--counts", help="With --precision, add questions about the lower scores, to get counts too."),
    ] = False,
    after: Annotated[
        Path | None,
        Option(
            metavar="QUESTIONS",
            help="Earlier questions, whose answers the output holds too. For the same scores, a further "
            "round is drawn, and --out may be this file. For another model's, only what is missing is asked.",
        ),
    ] = None,
    seen: Annotated[
        bool | None,
        Option(
            "--seen/--unseen",
            help="Whether this model learned from the answers of --after. If so, their rows and groups are "
            "left out. Scores in a run's folder need neither.",
            show_default=False,
        ),
    ] = None,
    by: options.By = None,
    group: options.Group = None,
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
    from mlcc.api.drawing import check_request
    from mlcc.calibration.thresholds.goals import Goal
    from mlcc.data.answers.store import set_next_command
    from mlcc.data.questions import Questions, save_round
    from mlcc.data.spellings import lost_in_a_spreadsheet
    from mlcc.data.streams import scores_of_file
    from mlcc.data.training_rows import trained_ids
    from mlcc.report.sampling.next_steps import calibrator_beside
    from mlcc.report.sampling.plan import plan_text
    from mlcc.sampling.drawing import draw
    from mlcc.sampling.reuse import Learning

    check_request(per_label, seed, after is not None, seen)
    goal = Goal.from_parameters(precision=precision)
    earlier = None if after is None else Questions.read(after, reading)
    is_in_place = after is not None and out.exists() and out.samefile(after)
    _check_output(out, scores, is_in_place, overwrite)
    columns = reading.keeping(group, None if earlier is None else earlier.group)
    given = scores_of_file(
        scores, columns, logits, sparse, by=by, questions=earlier if seen is None else None
    )
    learning = Learning(seen, trained_ids(scores.parent), False if reading.no_group else group)
    drawn = draw(given, per_label, goal, seed, earlier, counts=counts, learning=learning)
    if after is not None and earlier is not None and drawn.start.answered is not None:
        save_round(drawn.questions, earlier, after, out, reading)
    elif is_in_place:
        raise InputError(f"{out} is the sample of other scores, and would be lost. Write to another file.")
    else:
        drawn.questions.write(out)

    flags = [
        *options.flags_for_reading(context, with_slices=True),
        *options.score_kind_flags(logits=logits, sparse=sparse),
    ]
    next_command = mlcc_command("estimate", scores, out, *flags)
    if precision is not None:
        flags += ["--precision", str(precision), "--out", str(calibrator_beside(out))]
        next_command = mlcc_command("calibrate", scores, out, *flags)
    set_next_command(out, next_command)
    print(*plan_text(drawn, counts=counts), sep="\n\n", flush=True)
    for header in ("id", "label"):
        if text := next(filter(lost_in_a_spreadsheet, drawn.questions.columns[header]), None):
            note(f"A spreadsheet must import the column {header!r} as text, or it will spoil {text!r}.")
    if any(drawn.open_questions()):
        note(
            f"\nNext: fill in the column 'answer' from the top, with 1, 0 or ?. Or answer on a page, which\n"
            f"shows each item with --images, --audio or --texts:\n  {mlcc_command('review', out)}"
        )
    else:
        note(f"\nNext: {out} has all its answers, so run\n  {next_command}")


def _check_output(out: Path, scores: Path, is_in_place: bool, overwrite: bool) -> None:
    from mlcc.data.outputs import check_output
    from mlcc.data.questions import holds_answers

    if out.suffix.lower() != ".csv":
        raise InputError(f"Cannot write {out}: the name of a table of questions must end in .csv.")
    if is_in_place:  # a further round may be added to the earlier table itself, which no other output may do
        return
    if out.is_file() and holds_answers(out):
        raise InputError(
            f"{out} holds answers, and would be lost. Write to another file, or for a further round add "
            f"{either('--after', [str(out)])}."
        )
    check_output(out, "questions", scores, overwrite=overwrite)
