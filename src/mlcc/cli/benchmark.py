"""The command that runs a grid."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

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
    device: Device = None,
    engine: Engine = None,
) -> None:
    """Train a grid of models and methods, and write its tables."""
    if dry_run:
        from mlcc.benchmark.dry_run import print_estimate

        raise SystemExit(1 if print_estimate(grid, out, device, engine, table, only or ()) else 0)
    if out is None:
        raise InputError("Name the folder to write with --out DIR. Only --dry-run needs none.")
    from mlcc.benchmark.runner import run_benchmark

    try:
        failed = run_benchmark(grid, out, device, engine, table, only or ())
    except KeyboardInterrupt:
        note("\nStopped. The same command carries on.")
        raise
    if failed:
        note(f"{failed} of the runs failed. The same command tries them again.")
        raise SystemExit(1)
