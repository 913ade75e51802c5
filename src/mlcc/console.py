"""Notes and progress bars. Both go to standard error, so that standard output holds results alone."""

import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from mlcc.flags import for_the_caller

# Control characters and bidirectional overrides, with which a label name could rewrite the terminal.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_LOG_LINES = 30
_is_silenced = ContextVar("is_silenced", default=False)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match.group().encode("unicode_escape").decode(), text)


def _speaks() -> bool:
    """Of several processes under torchrun, only the first does."""
    return not _is_silenced.get() and os.environ.get("RANK", "0") == "0"


class _StandardError(logging.Handler):
    """Looks the stream up for each note, since progress bars and notebooks replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


# Notes say how a file was read, so they show by default. A program raises the level to silence them.
logger = logging.getLogger("mlcc")
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)
if not logger.handlers:
    logger.addHandler(_StandardError())
    logger.propagate = False


def note(text: str) -> None:
    if _speaks():
        logger.info(printable(for_the_caller(text)))


def detail(text: str) -> None:
    """A note that shows only with --verbose, or where a program has set the logger's level to DEBUG."""
    if _speaks():
        logger.debug(printable(for_the_caller(text)))


def is_verbose() -> bool:
    return logger.isEnabledFor(logging.DEBUG)


def warn(text: str) -> None:
    """A note that the result may be wrong."""
    if _speaks():
        logger.warning(printable(f"Warning: {for_the_caller(text)}"))


@contextmanager
def silenced() -> Iterator[None]:
    """For a trial whose notes would mislead. Other threads go on speaking."""
    token = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(token)


@contextmanager
def progress(
    description: str, total: int, done: int = 0, *, quiet: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yield `advance(n)`. A terminal gets a bar with the time left, and a log an occasional line."""
    if quiet:
        yield lambda _: None
        return
    if not (sys.stderr.isatty() and _speaks() and logger.isEnabledFor(logging.INFO)):
        yield _log_lines(description, total, done)
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(printable(description), total=total, completed=done)
        yield lambda n: bar.advance(task, n)


def _log_lines(description: str, total: int, before: int) -> Callable[[int], None]:
    start = last = time.monotonic()
    done = before

    def advance(n: int) -> None:
        nonlocal done, last
        done += n
        now = time.monotonic()
        if now - last >= _SECONDS_BETWEEN_LOG_LINES and done > before:
            last = now
            left = timedelta(seconds=round((now - start) * (total - done) / (done - before)))
            note(f"{description}: {done:,} of {total:,}, {left} left")

    return advance
