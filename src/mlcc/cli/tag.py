"""`mlcc tag`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from mlcc.cli import options
from mlcc.cli.goals import takes_goal
from mlcc.cli.review import Browser, Port, Who, login_name
from mlcc.console import note

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = Typer()


@app.command()
@options.reads(truth=True)
@partial(takes_goal, has_stored_goal=True)
def tag(
    data: Annotated[
        Path,
        Argument(
            metavar="DATA",
            help="A folder of images, a file with a text on each line, or a table of either. Any labels "
            "that it has count as answers.",
        ),
    ],
    out: Annotated[Path, Option(metavar="RUN", help="The folder for the answers and the finished run.")],
    text: options.Text = None,
    images: options.Images = None,
    labels: Annotated[
        Path | None, Option(metavar="TRUTH", help="Existing labels for some rows, which count as answers.")
    ] = None,
    group: options.Group = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="A Hugging Face model, or a folder that holds one.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="frozen (default), or accurate, on larger images.")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Further settings, such as descriptions of labels.")
    ] = None,
    skip_bad_images: Annotated[
        bool, Option("--skip-bad-images", help="Leave out images that are missing or unreadable.")
    ] = False,
    finish: Annotated[
        bool, Option("--finish", help="Open no page, and write the run from the answers so far.")
    ] = False,
    device: options.Device = None,
    engine: options.Engine = None,
    who: Who = None,
    port: Port = 0,
    browser: Browser = True,
    *,
    goal: dict[str, Any],
    reading: "ReadOptions",
) -> None:
    """Teach a calibrated tagger of images or texts, by answering its questions on a page.

    Give the labels as --names cat,dog, or add them on the page. Each answer is saved at once, and the same
    command carries on. Finish writes an ordinary run, and the tags of all the rows.
    """
    from mlcc.api.tagging import open_tagger

    if not finish:  # a missing extra stops it before any work
        from mlcc.web.server import serve
        from mlcc.web.tagging import Tagging

    def started(address: str) -> None:
        print(address, flush=True)
        note(f"Answers are saved in {out}. Stop with Ctrl-C.")

    def finished() -> None:
        print(tagger.summary(), flush=True)

    with open_tagger(
        data,
        out,
        reading,
        wait=finish,
        text=text,
        labels=labels,
        images=images,
        group=group,
        config=config,
        device=device,
        goal=goal,
        backbone=backbone,
        preset=preset,
        engine=engine,
        skip_bad_images=skip_bad_images or None,
    ) as tagger:
        if finish:
            tagger.finish()
            finished()
            return
        serve(Tagging(tagger, who or login_name(), finished), port, browser=browser, started=started)
    note("\nStopped. The same command carries on.")
