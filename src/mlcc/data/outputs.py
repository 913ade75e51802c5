"""Which files an output may replace. This is checked before the work."""

import os
from pathlib import Path

from mlcc.data.questions import holds_answers
from mlcc.errors import InputError
from mlcc.files import RUN_FILES, OutputKind, check_replaceable, is_unedited_output


def check_output(output: str | Path, kind: OutputKind, *inputs: str | Path, overwrite: bool) -> None:
    """Refuse a place that cannot be written, or whose file would be lost."""
    check_nothing_lost(Path(output), kind, *inputs, overwrite=overwrite)
    check_replaceable(Path(output))


def check_nothing_lost(path: Path, kind: OutputKind, *inputs: str | Path, overwrite: bool) -> None:
    """An unedited output of the same kind may be replaced, and with `overwrite` other files too.

    Inputs, answers and the files of a run never may.
    """
    if not path.exists():
        return
    if not path.is_file():
        what = "folder" if path.is_dir() else "device or a pipe"
        raise InputError(f"Cannot write {path}: it is a {what}. Name a file.")
    sources = [Path(each) for each in inputs if os.path.exists(each)]  # noqa: PTH110 (any text may come here)
    if any(map(path.samefile, sources)):
        raise _never_replaced(path, "is an input too")
    # A run's calibrator is meant to be replaced, to give the run other thresholds.
    is_runs_calibrator = kind == "calibrator" and path.resolve().name == "calibrator.json"
    if not is_runs_calibrator and (_belongs_to_run(path) or _belongs_to_run(path.resolve())):
        raise _never_replaced(path, "belongs to a run")
    if not path.stat().st_size:
        return
    is_unedited = is_unedited_output(path, kind)
    # Looking for answers parses the file, and mlcc writes them into two kinds of output only.
    if (not is_unedited or kind in ("questions", "suggestions")) and holds_answers(path):
        raise _never_replaced(path, "holds answers")
    if is_unedited:
        return
    for folder in sources:
        # Of a run's folder only the run's own files are read, and those were looked for above.
        if path.resolve().is_relative_to(folder.resolve()) and not _belongs_to_run(folder / "config.json"):
            raise _never_replaced(path, f"is in {folder}, which is an input")
    if not overwrite:
        raise InputError(
            f"{path} exists, and would be lost: it is not an unedited output of the same kind ({kind}). "
            "Write to another file, or add --overwrite to replace it."
        )


def _never_replaced(path: Path, reason: str) -> InputError:
    return InputError(f"{path} {reason}, and would be lost. Write to another file.")


def _belongs_to_run(path: Path) -> bool:
    if path.name == "test_scores.parquet":  # of a benchmark's run
        return path.with_name("cell.json").exists()
    config = path.with_name("config.json")
    return path.name in RUN_FILES and config.is_file() and b'"wiring"' in config.read_bytes()
