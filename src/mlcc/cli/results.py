"""How a command shows its result, and fails as a gate for CI."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from mlcc.console import note

if TYPE_CHECKING:
    from mlcc.report.report import Reportable

GATE_FAILED = 3

FailIf = Annotated[
    list[str] | None,
    Option(
        "--fail-if",
        metavar="CONDITION",
        help="Exit with 3 if it holds: 'ece>0.01' or 'flagged>0' over all labels, 'recall[cat]<0.9' for one "
        "label, 'auroc[*]<0.7' for any label. Repeatable.",
    ),
]


def show(
    result: "Reportable",
    failures: list[str],
    *,
    as_json: bool,
    report: Path | None,
    title: str | None = None,
    images: Path | None = None,
) -> None:
    """Print the result and write any report. Exit with status 3 if there are `failures` of --fail-if."""
    if report is not None:
        result.to_html(report, title=title, images=images, overwrite=True)  # checked before the work
    if as_json:
        print(json.dumps(result.to_dict(), indent=1, allow_nan=False), flush=True)
    else:
        brief = result._brief_report()
        print((brief.without_go_ahead() if failures else brief).text(), flush=True)
    if report is not None:
        note(f"Report: {report}")
    if failures:
        note("\n".join(failures))
        raise Exit(GATE_FAILED)
