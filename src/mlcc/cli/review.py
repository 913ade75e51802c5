"""`mlcc review`."""

import getpass
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from mlcc.cli import options
from mlcc.console import note
from mlcc.errors import InputError, check_choice

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = typer.Typer()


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
