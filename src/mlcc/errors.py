"""The errors that users meet, and the wording that messages share."""

import errno
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib.util import find_spec

from mlcc.flags import for_the_caller, typed

_LONGEST_QUOTE = 100
_MAX_CHOICES = 12

# torch raises a plain RuntimeError, in words that differ by device and system.
_NO_MEMORY = re.compile(
    "out of memory|can(no|')t allocate memory|not enough memory|bad_alloc|ALLOC_FAILED", re.IGNORECASE
)


class InputError(ValueError):
    """Input that mlcc cannot use: a file, an array, an argument, or a place to write to.

    The message names the place, the cause and what to do. The `mlcc` command prints it and exits with
    status 2. It is a `ValueError`, so code that catches those catches it too.

    Examples
    --------
    >>> import mlcc
    >>> try:
    ...     mlcc.load("no/such/run")
    ... except mlcc.InputError as error:
    ...     print(error)
    no/such/run does not exist. Give a run's folder or a calibrator's JSON file.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(for_the_caller(message))


class MissingExtraError(ImportError):
    """An optional part of mlcc is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise MissingExtraError(
            f"This needs mlcc[{extra}], as {', '.join(missing)} cannot be imported. "
            f"In a clone of mlcc, run: pip install '.[{extra}]'"
        )


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    if isinstance(error, RuntimeError):
        return _NO_MEMORY.search(str(error)) is not None
    return isinstance(error, MemoryError)  # numpy's and pyarrow's derive from it


def out_of_memory_message(error: BaseException) -> str:
    where = " on the GPU" if re.search("CUDA|CUBLAS|CUDNN|MPS", str(error)) else ""
    return (
        f"Out of memory{where}. Use fewer rows or labels, or a machine with more memory. "
        "In training, lower batch_size or image_size."
    )


def first_line(error: BaseException) -> str:
    """Of another library's error, which may run to pages."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest choice; empty where none is near."""
    near = get_close_matches(name, list(choices), n=1)
    return f" Did you mean {quoted(near[0])}?" if near else ""


def check_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        near = did_you_mean(name, choices)
        shown = ", ".join(list(choices)[:_MAX_CHOICES]) + ", …" * (len(choices) > _MAX_CHOICES)
        offer = near or (f" Choose from: {shown}." if choices else " There are none.")
        hint = getattr(choices, "hint", "")  # of a table that plug-ins add to
        raise InputError(f"Unknown {kind} {name!r}.{offer}" + ("" if near else f" {hint}".rstrip()))


def listed(names: Collection[str], most: int = 5) -> str:
    """The first few names, quoted, and how many more there are."""
    shown = ", ".join(map(quoted, list(names)[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def quoted(text: object) -> str:
    """A user's text in a message. An id may be a whole document, so the middle of a long one is cut."""
    text, half = str(text), _LONGEST_QUOTE // 2
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:half]}…{text[-half:]}")


def either(flag: str, values: Collection[str]) -> str:
    """A flag with each of the first few values, as they would be typed."""
    return " or ".join(typed(flag, value) for value in list(values)[:5])


def check_format_version(source: object, found: object, newest: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{source} has no valid format_version, so mlcc did not write it.")
    if found > newest:
        raise InputError(
            f"{source} has format version {found}, and this mlcc reads up to version {newest}. Upgrade mlcc."
        )
