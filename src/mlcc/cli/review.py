"""`mlcc review`."""

import getpass
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from mlcc.cli import options
from mlcc.console import note, warn
from mlcc.errors import InputError, check_choice

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = typer.Typer()

Who = Annotated[str | None, Option(metavar="NAME", help="Who is answering. Default: your login name.")]
Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="The port. By default a free one.")]
Browser = Annotated[bool, Option(help="Open the page in the browser.")]


@app.command()
@options.writes(out="corrected labels")
@options.reads(truth=True, groups=False)
def review(
    questions: Annotated[
        Path, Argument(metavar="QUESTIONS", help="A table from mlcc sample, suggest or apply.")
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
    who: Who = None,
    settle: Annotated[
        str | None,
        Option(metavar="CHOICE", help="Open no page, and end each conflict: first, last or unsure."),
    ] = None,
    port: Port = 0,
    browser: Browser = True,
    overwrite: bool = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Answer a table of questions on a page, in a grid or one at a time.

    Each answer is saved at once, so you can stop at any time, and several people can share the work.
    """
    from mlcc.data.answers.store import store_path
    from mlcc.data.answers.table import AnswerTable
    from mlcc.data.corrections import Corrections
    from mlcc.data.names import counted

    if (truth is None) != (out is None):
        raise InputError("--truth and --out go together: the labels to correct, and the new file for them.")
    if settle is not None:
        check_choice("way to settle conflicts", settle, ("first", "last", "unsure"))
    table, who = AnswerTable(questions, reading.encoding), who or login_name()
    corrections = Corrections(truth, reading, out, table, overwrite) if truth and out else None
    if settle is not None:
        note(f"Settled {counted(table.settle(settle, who), 'conflict')} in {questions}.")
        if corrections:
            corrections.check()
            note(corrections.write())
        return

    from mlcc.web import media
    from mlcc.web.review import Review
    from mlcc.web.server import serve
    from mlcc.web.session import Session

    def find_media(ids: list[str]) -> media.Media:
        if images is not None:
            return media.images(ids, images, str(questions))
        if audio is not None:
            from mlcc.web.clips import clips

            return clips(ids, audio, clip_seconds, str(questions))
        if texts is not None:
            return media.texts(ids, texts, text or "text", reading)
        note("With no --images, --audio or --texts, the page shows only each row's id.")
        return media.ids_alone()

    def started(address: str) -> None:
        print(address, flush=True)
        note(
            f"{counted(session.left, 'question')} to go. Answers are saved in {questions}. Stop with Ctrl-C."
        )

    if sum(each is not None for each in (images, audio, texts)) > 1:
        raise InputError("Give one of --images, --audio and --texts.")
    session = Session(table, who)
    if corrections:
        corrections.check()
    serve(Review(session, find_media, corrections), port, browser=browser, started=started)

    session.refresh()
    total = len(table.histories)
    note(f"\n{total - session.left:,} of {counted(total, 'question')} have an answer.")
    if session.problem:
        warn(f"{session.problem} Keep {store_path(questions).name} beside it: mlcc reads the answers there.")
    if corrections:
        note(corrections.write())
    elif table.next_command:
        note(f"Next: use the answers.\n  {table.next_command}")


def login_name() -> str:
    with suppress(OSError, KeyError, ImportError):  # a container's user may have none
        return getpass.getuser()
    return ""
