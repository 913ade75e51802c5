"""Files are written whole or not at all, and each output's checksum is recorded so that it is known again."""

import hashlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Literal

from mlcc.errors import InputError

# What an output is. An unedited output may be replaced by a new one of the same kind.
OutputKind = Literal[
    "report",
    "calibrator",
    "model",
    "picture",
    "calibrated scores",
    "predictions",
    "soft targets",
    "suggestions",
    "questions",
    "converted labels",
    "corrected labels",
    "table of figures",
]

PARTIAL_SUFFIX = ".partial"
_PARTIAL_NAME = re.compile(rf"\..+\.[0-9a-f]{{8}}{re.escape(PARTIAL_SUFFIX)}", re.DOTALL)

# The weights come first, since they mark a run as finished.
RUN_FILES = (
    "model.safetensors",
    "checkpoint.pt",
    "calibrator.json",
    "history.csv",
    "held_out_scores.csv",
    "held_out_labels.csv",
    "out_of_fold_scores.csv",
    "unlabelled_scores.csv",
    "trained_on.npy",
    "trained_on.json",
    "report.html",
    "config.json",
)


def cache_root() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("MLCC_CACHE") or user_cache / "mlcc")


def unused_name(wanted: str | Path) -> Path:
    """That name, or else with a number, so that a command which mlcc offers replaces nothing."""
    wanted = Path(wanted)
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in count(2))
    return next(name for name in chain([wanted], numbered) if not name.exists())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@contextmanager
def atomic_path(path: str | Path, kind: OutputKind | None = None, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path, whose file takes the place of `path` once the block has succeeded.

    A file that is replaced keeps its permissions, and a symbolic link keeps pointing to it.
    With a `kind`, the file is recorded as an output of that kind.
    `durable` waits for the disk, so that the file also survives a power cut.
    """
    target = _followed(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial_path(target)
    replacing = target.exists()
    try:
        partial.touch(0o600 if replacing else 0o666)  # the old file may be private
        with partial.open("rb+") as file:
            with suppress(OSError):  # some network disks have no locks
                _lock(file.fileno())
            yield partial
            if durable:
                with partial.open("rb+") as written:  # the writer may have put a new file in its place
                    os.fsync(written.fileno())
            if kind is not None:
                _record(partial, kind)
        if replacing:
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: str | Path, text: str, kind: OutputKind | None = None) -> None:
    with atomic_path(path, kind) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def is_unedited_output(path: Path, kind: OutputKind) -> bool:
    """Whether mlcc wrote exactly these bytes, as an output of this kind, with today's cache folder."""
    return os.path.exists(_record_of(path, kind))  # noqa: PTH110 (Path.exists raises on a closed folder)


def _record(path: Path, kind: OutputKind) -> None:
    # Without a cache folder the output is still right. Replacing it then takes --overwrite.
    with suppress(OSError):
        record = _record_of(path, kind)
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()


def _record_of(path: Path, kind: OutputKind) -> Path:
    """An empty file named after the content, so that the cache holds no names or paths of the user's."""
    return cache_root() / "outputs" / kind.replace(" ", "-") / file_digest(path)


def remove_abandoned_partials(folder: Path) -> None:
    """Delete the temporary files of writers that were killed. A living writer holds a lock on its own."""
    for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):
        if _PARTIAL_NAME.fullmatch(partial.name):
            with suppress(OSError):
                with partial.open("rb+") as file:
                    _lock(file.fileno())
                partial.unlink()


def _lock(descriptor: int) -> None:
    """Lock a file until it is closed, or raise OSError. Windows needs none: it deletes no open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def check_replaceable(path: Path) -> None:
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only. Write to another file.")
    _prepare_folder(_followed(path).parent, path)


def check_output_folder(folder: Path, kind: str, is_own: Callable[[], bool]) -> None:
    """Refuse a folder that cannot be written, or that holds files unless `is_own` says that they may stay."""
    _prepare_folder(_followed(folder), folder)
    # Hidden files, such as a lock or a .gitkeep, do not count.
    if folder.exists() and any(not file.name.startswith(".") for file in folder.iterdir()) and not is_own():
        raise InputError(f"{folder} holds files and is not a {kind}. Choose a new or empty folder as --out.")


def _prepare_folder(folder: Path, output: str | Path) -> None:
    """Try to make a file there, since permissions do not tell of a read-only or foreign disk."""
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir():
        raise InputError(f"Cannot write {output}: {nearest} is a file, where a folder is needed.")
    remove_abandoned_partials(folder)
    # Not tempfile.TemporaryFile, which on Windows retries for ever in a folder that cannot be written.
    probe = _partial_path(nearest / "probe")
    try:
        probe.touch()
        probe.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {output}: no file can be made in {nearest} ({error.strerror}). "
            "Choose another place."
        ) from None


def _partial_path(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")


def _followed(path: str | Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links
