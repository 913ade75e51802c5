"""The flags of `mlcc benchmark`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Options:
    grid: Path
    device: str | None = None
    engine: str | None = None

    # Which runs are made.
    table: str | None = None
    only: Sequence[str] = ()
    overwrite: bool = False

    # How their results are shown. None of these changes a run.
    columns: str | None = None
    labels: Sequence[str] = ()
    examples: Sequence[str] = ()
    figure_format: str = "png"
