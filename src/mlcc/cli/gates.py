"""The flag that makes a command a gate for CI."""

from typing import Annotated

from typer import Option

FailIf = Annotated[
    list[str] | None,
    Option(
        "--fail-if",
        metavar="CONDITION",
        help="Exit with 3 if it holds: 'ece>0.01' or 'flagged>0' over all labels, 'recall[cat]<0.9' for one "
        "label, 'auroc[*]<0.7' for any label. Repeatable.",
    ),
]
