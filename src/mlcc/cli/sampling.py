"""`mlcc sample`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from mlcc.cli import options
from mlcc.console import note
from mlcc.errors import InputError, either

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = typer.Typer()


@app.command()
@options.reads(scores=True)
def sample(
    scores: options.Scores,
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
