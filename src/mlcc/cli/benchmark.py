"""The command that runs a grid."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mlcc.benchmark.options import Options
from mlcc.cli.options import Device, Engine
from mlcc.console import note
from mlcc.errors import InputError

app = Typer()


@app.command()
def benchmark(
    grid: Annotated[Path, Argument(metavar="GRID.toml", help="Data sets, models, methods and seeds.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder to write, or to carry on in.")] = None,
    table: Annotated[
        str | None, Option(metavar="WHICH", help="Only this table: its number, or the start of its title.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUES",
            help="Train only these runs and their teachers, by dataset, model, method or seed. Repeatable.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the runs, check the data, and estimate time, memory and disk.")
    ] = False,
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite", help="Train again the runs that the grid has changed. The old ones are kept aside."
        ),
    ] = False,
    columns: Annotated[
        str | None,
        Option(metavar="NAMES", help="The tables' columns, as in results.csv. Default: map_voc,ace,ece,mce."),
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="NAME", help="A label for Figure 4. Repeatable.")
    ] = None,
    example: Annotated[
        list[str] | None,
        Option(metavar="ROW", help="For Figures 1, 2 and 5: a row's id, or IMAGE=LABEL,LABEL. Repeatable."),
    ] = None,
    figure_format: Annotated[str, Option(metavar="FORMAT", help="png, pdf or svg.")] = "png",
    device: Device = None,
    engine: Engine = None,
) -> None:
    """Train a grid of models and methods, and write its tables."""
    options = Options(
        grid=grid,
        device=device,
        engine=engine,
        table=table,
        only=only or (),
        overwrite=overwrite,
        columns=columns,
        labels=label or (),
        examples=example or (),
        figure_format=figure_format,
    )
    if dry_run:
        from mlcc.benchmark.dry_run import estimate_grid

        would_fail = estimate_grid(options, out, show=lambda text: print(text, flush=True))
        raise SystemExit(1 if would_fail else 0)
    if out is None:
        raise InputError("Name the folder to write with --out DIR. Only --dry-run needs none.")
    from mlcc.benchmark.runner import run_benchmark

    try:
        failed = run_benchmark(options, out)
    except KeyboardInterrupt:
        note("\nStopped. The same command carries on.")
        raise
    if failed:
        note(f"{failed} of the runs failed. The same command tries them again.")
        raise SystemExit(1)
