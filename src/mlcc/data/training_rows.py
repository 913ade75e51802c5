"""The ids of the rows that a run learned from. Those rows can never check it."""

import json
from collections.abc import Sequence
from pathlib import Path

from mlcc.data.parsing import parsing
from mlcc.files import write_text

_FILE = "trained_on.json"


def write_trained_ids(run: Path, ids: Sequence[str]) -> None:
    write_text(run / _FILE, json.dumps(list(ids), indent=0) + "\n")


def trained_ids(run: Path) -> list[str] | None:
    """None where the folder is no run, or one from before they were recorded."""
    if not (file := run / _FILE).is_file():
        return None
    with parsing(file, "JSON"):
        return list(map(str, json.loads(file.read_bytes())))
