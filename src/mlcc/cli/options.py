"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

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
