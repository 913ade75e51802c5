"""Flags that several commands share."""

import functools
import inspect
import logging
import os
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from mlcc.console import logger
from mlcc.errors import InputError
from mlcc.files import OutputKind

Scores = Annotated[Path, Argument(metavar="SCORES", help="A table of the model's scores.")]
Images = Annotated[
    Path | None, Option("--images", metavar="DIR", help="Where the images are. Default: beside the table.")
]
Text = Annotated[
    str | None, Option("--text", metavar="COLUMN", help="The column of the texts. A run remembers its own.")
]
Embeddings = Annotated[
    Path | None,
    Option("--embeddings", metavar="FILE", help="A vector for each row: .npy, .npz, Parquet or CSV."),
]
Logits = Annotated[bool, Option("--logits", help="The scores are logits, not probabilities.")]
Group = Annotated[
    str | None,
    Option(
        "--group",
        metavar="COLUMN",
        help="The column that says which rows belong together. "
        "Default: a repeated identifier, such as a patient or the file of a clip.",
    ),
]
By = Annotated[
    list[str] | None,
    Option(
        "--by",
        metavar="COLUMN",
        help="Slice the rows by this column. Repeatable. A quantity is cut at its quartiles, or at the "
        "edges that you give, as in age:40,60. For no bands, write age:each.",
    ),
]
Sparse = Annotated[
    bool,
    Option("--sparse", help="The scores list only each row's best labels. The others were scored lower."),
]
Rows = Annotated[
    str | None,
    Option(
        "--rows",
        metavar="WHOSE",
        help="With --sparse, whose rows count where the two files differ: truth, scores or all.",
    ),
]
TrainLabels = Annotated[
    Path | None,
    Option(
        "--train-labels",
        metavar="TRUTH",
        help="With --sparse, the true labels of the training rows, for propensities and bands of frequency.",
    ),
]
Device = Annotated[
    str | None,
    Option("--device", metavar="NAME", help="auto (a GPU if there is one), cpu, cuda, cuda:N or mps."),
]
Engine = Annotated[
    str | None, Option(metavar="NAME", help="What runs a frozen backbone: auto (default), torch or int8.")
]
KnownOnly = Annotated[
    bool,
    Option("--known-only", help="Go on with the known entries, where those are no fair sample."),
]
Check = Annotated[
    bool, Option(help="Refuse scores that are calibrated already, or otherwise do not suit the calibrator.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
Report = Annotated[Path | None, Option("--report", metavar="FILE.html", help="Write a report.")]
Population = Annotated[
    Path | None,
    Option(
        "--population",
        metavar="SCORES",
        help="All the scores, where SCORES holds only those picked to check.",
    ),
]
Bands = Annotated[
    str | None,
    Option(
        "--bands",
        metavar="ENDS",
        help="With --population, the bands that were drawn from: 0.1,0.85,1 or 0.1:1:0.05.",
    ),
]
Thumbnails = Annotated[
    Path | None,
    Option("--images", metavar="DIR", help="Where the rows' images are, to show the report's mistakes."),
]

_OVERWRITE = Annotated[
    bool | None, Option("--overwrite", help="Replace a file that is not an unedited, earlier output.")
]
_VERBOSE = Annotated[bool | None, Option("--verbose", "-v", help="Print every table, note and epoch.")]
_MEDIA_FOLDERS = ("images", "audio", "attention")  # a table or a report in one of these is no input

Command = Callable[..., None]


def _text(metavar: str, help: str) -> Any:
    return Annotated[str | None, Option(metavar=metavar, help=help)]


def _columns(help: str) -> Any:
    return Annotated[list[str] | None, Option(metavar="COLUMN", help=f"{help} Repeatable.")]


def _switch(name: str, help: str) -> Any:
    return Annotated[bool | None, Option(f"--{name}/--no-{name}", help=help, show_default=False)]


# The fields of `ReadOptions`, by the kind of file that they speak of.
_ANY_FILE = {
    "id": _columns("The column that names each row, alone or with others."),
    "ignore": _columns("A column or a label to leave out."),
    "label_column": _columns("The column that holds the names of labels."),
    "names": _text("NAMES", "Label names that the data lacks: a list with commas, or a file of lines."),
    "split": _text("NAME", "The part of a data set to read, such as train."),
    "sheet": _text("NAME", "The sheet of a workbook to read."),
    "encoding": _text("NAME", "The encoding of text files that are not Unicode, such as cp1251."),
}
_GROUPS = {
    "no_group": Annotated[
        bool | None, Option("--no-group", help="Treat rows as independent, whatever groups the files show.")
    ]
}
_TRUTH_AND_SCORES = {
    "overlap": Annotated[
        bool | None,
        Option("--overlap", help="Use only the rows and labels that have both scores and true labels."),
    ]
}
_TRUTH = {
    "unknown": _text("VALUE", "The value that marks a true label as unknown."),
    "blank": _text("MEANING", "What an empty cell or an unlisted pair means: absent or unknown."),
    "list_separator": _text("TEXT", "What stands between the labels of a list. Also: space, tab, none."),
    "truth_column": _columns("A column of true labels, as 0 and 1."),
    "truth_prefix": _text("TEXT", "What the columns of true labels start with."),
    "header": _switch("header", "Whether the table of true labels has a header."),
}
_SCORES = {
    "score_column": _columns("A column of scores."),
    "score_prefix": _text("TEXT", "What the columns of scores start with."),
    "score_sheet": _text("NAME", "The sheet of the scores, where it is not that of --sheet."),
    "score_header": _switch("score-header", "Whether the table of scores has a header."),
}
_ALSO_FOR_READING = ("group", "rows", "hierarchy", "population", "bands")


def check_thumbnails(images: Path | None, report: Path | None) -> None:
    if images is not None and report is None:
        raise InputError("--images shows pictures in the report. Add --report FILE.html.")
    if images is not None and not images.is_dir():
        raise InputError(f"{images} is not a folder. Give --images the folder that holds the images.")


def given_flags(context: Context, names: Collection[str]) -> list[str]:
    """Rebuild the command-line words of the options with these names that differ from their defaults."""
    flags = []
    for parameter in context.command.params:
        given = context.params.get(str(parameter.name))
        if parameter.name not in names or given in (None, parameter.default):
            continue
        if isinstance(given, bool):
            flags += (parameter.opts if given else parameter.secondary_opts)[:1]
        else:
            values = given if isinstance(given, list | tuple) else [given]
            flags += [word for value in values for word in (parameter.opts[0], str(value))]
    return flags


def score_kind_flags(*, logits: bool, sparse: bool = False) -> list[str]:
    """Return --logits and --sparse where they apply, for another command on the same scores."""
    return [flag for flag, is_given in (("--logits", logits), ("--sparse", sparse)) if is_given]


def flags_for_reading(context: Context, *, with_slices: bool = False, truth_only: bool = False) -> list[str]:
    """Return the reading flags that were given, for another command on the same two files.

    `with_slices` passes --by on. `truth_only` is for a command that reads the true labels alone.
    """
    from mlcc.data.slices import Slicing

    passed_on = (
        *_ANY_FILE,
        *_TRUTH,
        *(() if truth_only else (*_GROUPS, *_TRUTH_AND_SCORES, *_SCORES, *_ALSO_FOR_READING)),
    )
    flags = given_flags(context, passed_on)
    # Without its flag, a column of slices might be read as a label.
    if slicing := Slicing.parse(context.params.get("by")):
        columns = [column for column in slicing.columns if column != context.params.get("group")]
        given = slicing.arguments() if with_slices else columns
        flags += [word for each in given for word in ("--by" if with_slices else "--ignore", each)]
    return flags


def reads(*, truth: bool = False, scores: bool = False, groups: bool = True) -> Callable[[Command], Command]:
    """Give a command the flags that say how to read its files, as one `ReadOptions` called `reading`.

    A command that has no use for groups of rows turns `groups` off.
    """
    flags = _ANY_FILE | (_TRUTH if truth else {}) | (_SCORES if scores else {})
    flags |= (_TRUTH_AND_SCORES if truth and scores else {}) | (_GROUPS if groups else {})

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**given: Any) -> None:
            from mlcc.data.options import ReadOptions

            reading = ReadOptions.from_keywords(**{name: given.pop(name) for name in flags})
            reading = reading if groups else replace(reading, no_group=True)
            command(**given, reading=reading)

        return with_signature(with_flags, command, flags, without="reading")

    return decorate


def writes(**outputs: OutputKind) -> Callable[[Command], Command]:
    """Give a command --overwrite, and check its outputs before it runs.

    Each keyword names a parameter that is an output. Every other path that the command gets is an input.
    """

    def decorate(command: Command) -> Command:
        wants_flag = "overwrite" in inspect.signature(command).parameters

        @functools.wraps(command)
        def with_checks(*, overwrite: bool | None, **given: Any) -> None:
            _check_outputs(outputs, given, bool(overwrite))
            command(**given, **({"overwrite": bool(overwrite)} if wants_flag else {}))

        return with_signature(with_checks, command, {"overwrite": _OVERWRITE}, without="overwrite")

    return decorate


def with_verbose(command: Command) -> Command:
    """Give a command --verbose."""

    @functools.wraps(command)
    def with_flag(*, verbose: bool | None, **given: Any) -> None:
        if verbose:
            logger.setLevel(logging.DEBUG)
        command(**given)

    return with_signature(with_flag, command, {"verbose": _VERBOSE}, without="verbose")


def _check_outputs(outputs: dict[str, OutputKind], given: dict[str, Any], overwrite: bool) -> None:
    from mlcc.data.outputs import check_output

    paths = {name: given[name] for name in outputs if given[name] is not None}
    if len({os.path.realpath(path) for path in paths.values()}) < len(paths):
        raise InputError(
            f"{' and '.join(f'--{name}' for name in paths)} are one file. Give each a name of its own."
        )
    inputs = [
        each
        for name, value in given.items()
        for each in (value if isinstance(value, list) else [value])
        if name not in (*outputs, *_MEDIA_FOLDERS) and (isinstance(each, Path) or (name == "names" and each))
    ]
    for name, path in paths.items():
        check_output(path, outputs[name], *inputs, overwrite=overwrite)


def with_signature(wrapper: Command, command: Command, flags: dict[str, Any], *, without: str) -> Command:
    """Give `wrapper` the signature of `command`, with `flags` added and the parameter `without` removed.

    Typer reads a command's flags from its signature.
    """
    own = [each for each in inspect.signature(command).parameters.values() if each.name != without]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in flags.items()
    ]
    wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
    return wrapper
