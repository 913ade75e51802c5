"""The `mlcc` command. Its modules import the library inside each command, so that `--help` is quick."""

import io
import sys
from typing import Annotated, NoReturn

import typer

from mlcc import __version__
from mlcc.cli import (
    benchmark,
    calibration,
    estimate,
    evaluation,
    labels,
    options,
    review,
    sampling,
    suggest,
    tag,
    training,
)
from mlcc.console import printable
from mlcc.errors import InputError, MissingExtraError, is_out_of_memory, out_of_memory_message
from mlcc.flags import command_line
from mlcc.plugins import import_plugins

app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)
for module in (
    evaluation,
    calibration,
    suggest,
    sampling,
    review,
    estimate,
    labels,
    tag,
    training,
    benchmark,
):
    for command in module.app.registered_commands:
        command.callback = options.with_verbose(command.callback)
    app.add_typer(module.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"mlcc {__version__}")
        raise typer.Exit


@app.callback()
def _mlcc(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
    plugin: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE.py", help="A file or module that registers losses, heads or curves."),
    ] = None,
) -> None:
    """Measure, repair and threshold multi-label scores, or train a calibrated model."""
    import_plugins(plugin or ())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label's name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with command_line():
            app(prog_name="mlcc")
    except (InputError, MissingExtraError) as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        _fail(f"A library is not installed: {error}. In a clone of mlcc, run: pip install .")
    except Exception as error:
        if is_out_of_memory(error):
            _fail(out_of_memory_message(error))
        if not isinstance(error, OSError):
            raise
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(2)
