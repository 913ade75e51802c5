"""What each question shows: an image, a clip of a recording, or a text. Nothing else is ever served."""

import io
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from posixpath import splitext
from typing import NamedTuple, TypeVar

import numpy as np

from mlcc.console import warn
from mlcc.data import Table
from mlcc.data.folders import files_in
from mlcc.data.ids import match_ids
from mlcc.data.names import counted, folded
from mlcc.data.options import ReadOptions
from mlcc.data.sources import check_exists
from mlcc.data.spellings import original_spellings, retyped
from mlcc.data.tables.formats import open_sheet
from mlcc.data.tables.infer import infer_rows
from mlcc.data.tables.read import read_rows
from mlcc.errors import InputError, listed
from mlcc.sampling.clip_ids import split_clip_id

_SIDE = 1280
_SOUNDS = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff"}
_UNREADABLE_SOUNDS = {".m4a", ".wma", ".aac", ".mp4"}  # libsndfile has no decoder for these
_LONGEST_CLIP = 600  # seconds
_HIGHEST_RATE = 96_000  # browsers play no more, so a faster recording is slowed down
_MOST_GAIN = 30
Found = TypeVar("Found")


@dataclass(frozen=True)
class Media:
    kind: str  # "image", "audio" or "text"
    content: Callable[[str], tuple[bytes, str]]  # from an id, the bytes and their type


def ids_alone() -> Media:
    warn("with no --images, --audio or --texts, the page shows only each row's id.")
    return Media("text", lambda key: (key.encode(), "text/plain"))


def images(ids: list[str], folder: Path, source: str) -> Media:
    from mlcc.data.images.decode import load_image
    from mlcc.data.images.locate import locate_images

    located = locate_images(Table(ids, [], np.empty((0, 0)), source=source), source, folder)
    paths = _found(ids, [path if _lies_in(path, folder) else None for path in located], folder)

    def content(key: str) -> tuple[bytes, str]:
        image, file = load_image(_path(paths, key), at_least=_SIDE), io.BytesIO()
        image.thumbnail((_SIDE, _SIDE))
        image.save(file, "JPEG", quality=90)
        return file.getvalue(), "image/jpeg"

    return Media("image", content)


class _Clip(NamedTuple):
    recording: str
    start: float
    end: float | None  # None for the recording's own end


def clips(ids: list[str], folder: Path, seconds: float | None, source: str) -> Media:
    """`seconds` is the length of a clip whose id gives no end."""
    import soundfile

    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --audio the folder that holds the recordings.")
    clip_of = {key: _clip(key, seconds, source) for key in ids}
    paths = _recordings(list(dict.fromkeys(clip.recording for clip in clip_of.values())), folder, source)

    def content(key: str) -> tuple[bytes, str]:
        recording, start, end = clip_of[key]
        try:
            with soundfile.SoundFile(_path(paths, recording)) as sound:
                rate = sound.samplerate
                first, last = round(start * rate), sound.frames if end is None else round(end * rate)
                if first >= sound.frames:
                    raise InputError(f"{recording} ends before second {start:g}.")
                # An answer about a part of it would be no answer about the whole.
                if last - first > _LONGEST_CLIP * rate:
                    raise InputError(
                        f"This clip is longer than the {_LONGEST_CLIP // 60} minutes that the page plays. "
                        "Listen to it in an audio player, and type the answer into the table."
                    )
                sound.seek(first)
                samples = sound.read(last - first, "float32")
        except soundfile.SoundFileError as error:
            raise InputError(f"Cannot read the recording {recording}: {error}") from None
        file, gain = io.BytesIO(), min(_MOST_GAIN, 0.9 / max(np.abs(samples).max(initial=0), 1e-9))
        soundfile.write(file, samples * gain, rate if rate <= _HIGHEST_RATE else rate // 10, format="WAV")
        return file.getvalue(), "audio/wav"

    return Media("audio", content)


def _clip(key: str, seconds: float | None, source: str) -> _Clip:
    recording, times = split_clip_id(key)
    if not times:
        return _Clip(recording, 0, None)
    if len(times) == 1:
        if seconds is None:
            raise InputError(
                f"{source}: the id {key!r} says when a clip starts, and not how long it is. Pass "
                "--clip-seconds 3 for BirdNET's usual windows, --clip-seconds 5 for Perch's, or your model's."
            )
        times.append(times[0] + seconds)
    if times[0] >= times[1]:
        raise InputError(f"{source}: the id {key!r} does not end with a clip's start and end, in seconds.")
    return _Clip(recording, *times)


def _recordings(names: list[str], folder: Path, source: str) -> dict[str, Path]:
    """A recording in a format that cannot be read is played from a copy in another, of the same name."""
    files = files_in(folder, _SOUNDS | _UNREADABLE_SOUNDS)
    readable = [file for file in files if _readable_name(file) == file]
    matches = match_ids(list(map(_readable_name, names)), readable, source, folder)
    lacking = [_readable_name(name) for name, match in zip(names, matches, strict=True) if match is None]
    unreadable = [file for file in files if _readable_name(file) != file]
    for match in match_ids(lacking, list(map(_readable_name, unreadable)), source, folder):
        if match is not None:
            file = folder / unreadable[match]
            command = shlex.join(["ffmpeg", "-i", str(file), str(file.with_suffix(".flac"))])
            raise InputError(
                f"mlcc cannot play {file.suffix} files such as {file}. Put a FLAC or WAV copy of the same "
                f"name beside each one, as with: {command}"
            )
    return _found(names, [None if match is None else folder / readable[match] for match in matches], folder)


def _readable_name(name: str) -> str:
    """Without an extension that cannot be read, so that the name fits a copy in any other format."""
    stem, suffix = splitext(name)
    return stem if suffix.lower() in _UNREADABLE_SOUNDS else name


def texts(ids: list[str], path: Path, column: str, reading: ReadOptions) -> Media:
    check_exists(path)
    sheet = open_sheet(
        path, header=reading.header, sheet=reading.sheet, encoding=reading.encoding, holds_texts=True
    )
    if (header := next((name for name in sheet.header if folded(name) == folded(column)), None)) is None:
        raise InputError(
            f"{path} has no column {column!r}. Choose one of {listed(sheet.header)} with --text."
        )
    schema = infer_rows(sheet, reading.keeping(header))
    schema.other_columns[header], wanted = header, set(map(retyped, ids))
    texts, first = dict[str, str](), 0
    for rows in read_rows(sheet, schema):
        keys = (
            rows.ids
            if rows.ids and schema.id_columns != (header,)
            else map(str, range(first, first + len(rows)))
        )
        for key, text in zip(keys, rows.columns[header], strict=True):
            texts |= {name: text for name in (key, text) if retyped(name) in wanted}
        first += len(rows)
    texts |= {key: texts[original] for key, original in original_spellings(ids, texts).items()}
    _found(ids, [path if key in texts else None for key in ids], path)
    return Media("text", lambda key: (_path(texts, key).encode(), "text/plain"))


def _lies_in(path: Path, folder: Path) -> bool:
    """A table may come from someone else, so its ids must not lead out of the folder."""
    return path.is_file() and Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))  # noqa: PTH100


def _found(ids: list[str], paths: list[Path | None], place: Path) -> dict[str, Path]:
    found = {key: path for key, path in zip(ids, paths, strict=True) if path is not None}
    lacking = [key for key in ids if key not in found]
    if not found:
        raise InputError(f"{place} has nothing for any of the questions, such as {listed(lacking, 2)}.")
    if lacking:
        warn(
            f"{place} has nothing for {counted(len(lacking), 'id')}, such as {listed(lacking, 2)}. Skip "
            f"those questions."
        )
    return found


def _path(found: dict[str, Found], key: str) -> Found:
    if key not in found:
        raise InputError(f"Nothing was found for {key!r}.")
    return found[key]
