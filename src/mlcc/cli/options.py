"""Flags that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from mlcc.data import ReadOptions

Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The column that names each row.")]
Ignore = Annotated[
    list[str] | None, Option("--ignore", metavar="COLUMN", help="A column that is not a label. Repeatable.")
]
Unknown = Annotated[
    str | None, Option("--unknown", metavar="VALUE", help="The value that marks a true label as unknown.")
]
Images = Annotated[
    Path | None, Option("--images", metavar="DIR", help="Where the images are. Default: beside the table.")
]
Logits = Annotated[bool, Option("--logits", help="The scores are logits, not probabilities.")]
Group = Annotated[
    str | None,
    Option("--group", metavar="COLUMN", help="The column of rows that belong together (patient, site)."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
Report = Annotated[Path | None, Option("--report", metavar="FILE.html", help="Write a report.")]


def read_options(
    id: str | None, ignore: list[str] | None, unknown: str | None, *keep: str | None
) -> "ReadOptions":
    """`keep` takes the values of --group and --by, given or not."""
    from mlcc.data import ReadOptions

    return ReadOptions(id, tuple(ignore or ()), unknown, tuple(name for name in keep if name is not None))
