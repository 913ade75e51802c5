"""`mlcc labels`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mlcc.cli import options
from mlcc.console import note, printable
from mlcc.errors import InputError

if TYPE_CHECKING:
    from mlcc.data.options import ReadOptions

app = typer.Typer()


@app.command()
@options.writes(out="converted labels")
@options.reads(truth=True, groups=False)
def labels(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A table, or an annotation file or folder.")],
    images: options.Images = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="TABLE", help="Write the labels as .csv or .parquet.")
    ] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Show what is read from a file of true labels, check its images, and convert it to a table."""
    from mlcc.data import write_table
    from mlcc.data.images.decode import find_bad_images
    from mlcc.data.images.locate import locate_images
    from mlcc.data.names import may_name_images
    from mlcc.data.reading import check_options, read_labels
    from mlcc.data.summary import describe_images, describe_labels
    from mlcc.data.writing import check_table_path

    if out is not None:
        check_table_path(out)
    table = read_labels(data, reading)
    check_options(reading, table)
    if out is not None:
        write_table(out, table, "converted labels")
    print(printable("\n".join(describe_labels(table))), flush=True)
    if images is not None or may_name_images(table.ids or []):
        try:
            paths = locate_images(table, data, images)
        except InputError as error:
            if images is not None:
                raise
            note(f"Images: not checked. {error}")
        else:
            note("\n" + "\n".join(describe_images(paths, find_bad_images(paths))))
    if out is not None:
        note(f"Wrote {out}.")
