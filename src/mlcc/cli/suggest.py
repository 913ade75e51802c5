"""`mlcc suggest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from mlcc.cli import options
from mlcc.console import note, printable
from mlcc.files import unused_name
from mlcc.flags import mlcc_command

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = typer.Typer()

_KEPT_FORMATS = (".csv", ".tsv", ".jsonl", ".parquet")  # which `review` can edit a copy of


@app.command()
@options.writes(out="suggestions")
@options.reads(truth=True, scores=True, groups=False)
def suggest(
    context: typer.Context,
    scores: options.Scores,
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The true labels: a table, or annotations.")],
    out: Annotated[
        Path,
        Option(
            "--out", metavar="TABLE", help="Where to write it: .csv, which mlcc review takes, or .parquet."
        ),
    ],
    logits: options.Logits = False,
    top: Annotated[int, Option(metavar="K", min=1, help="How many entries to list at most.")] = 1000,
    sparse: options.Sparse = False,
    rows: options.Rows = None,
    *,
    reading: "ReadOptions",
) -> None:
    """List the labels most worth a second look: probably wrong, or unknown and probably true.

    The scores must be of rows that the model was not trained on, since a model learns its own wrong labels.
    `mlcc train --out-of-fold` writes such scores for the training rows.
    """
    from mlcc.api.suggestions import find_suggestions
    from mlcc.data.pairs import read_scored
    from mlcc.data.writing import check_table_path
    from mlcc.report.suggestions import describe_suggestions, write_suggestions

    check_table_path(out)
    given = read_scored(
        scores, truth, reading, sparse=sparse, rows=rows, logits=logits, needs_negatives=False
    )
    found = find_suggestions(given, top)
    write_suggestions(out, found, given)
    print(describe_suggestions(found, given), flush=True)
    if len(found) and out.suffix.lower() == ".csv":  # review saves its answers into a CSV file
        suffix = truth.suffix if truth.suffix in _KEPT_FORMATS else ".csv"
        corrected = unused_name(f"{truth.resolve().stem}-corrected{suffix}")
        flags = options.flags_for_reading(context, truth_only=True)
        review = mlcc_command("review", out, "--truth", truth, "--out", corrected, *flags)
        print(f"\nNext: check them, and write the corrected labels.\n  {printable(review)}", flush=True)
    note(f"Wrote {out}.")
