"""Clips of recordings: their sound, the sound around them, and their spectrograms."""

import io
import shlex
from pathlib import Path
from posixpath import splitext
from typing import NamedTuple

import numpy as np
import soundfile
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image

from mlcc.data.folders import files_in
from mlcc.data.ids import match_ids
from mlcc.errors import InputError
from mlcc.sampling.clip_ids import split_clip_id
from mlcc.web.media import Content, Media, found_paths, looked_up

_SOUND_SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff"}
_UNREADABLE_SUFFIXES = {".m4a", ".wma", ".aac", ".mp4"}  # libsndfile has no decoder for these
_MAX_CLIP_SECONDS = 600
_SECONDS_AROUND = 3
_MAX_SAMPLE_RATE = 96_000  # browsers play no more, so a faster recording is slowed down
_MAX_GAIN = 30
_WINDOW = 512  # samples in each column of a spectrogram
_COLUMNS = 1200
_MIN_DECIBEL_RANGE = 30  # of a spectrogram's colours, so that noise alone stays dark


class _Clip(NamedTuple):
    recording: str
    start: float
    end: float | None  # None for the recording's own end


class _Sound(NamedTuple):
    samples: NDArray[np.float32]  # frames × channels
    rate: int
    start: float  # the second of the recording at which the samples start


def clips(ids: list[str], folder: Path, seconds: float | None, source: str) -> Media:
    """`seconds` is the length of a clip whose id gives no end."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --audio the folder that holds the recordings.")
    clip_of = {key: _clip(key, seconds, source) for key in ids}
    paths = _recordings(list(dict.fromkeys(clip.recording for clip in clip_of.values())), folder, source)

    def content(key: str, view: str) -> Content:
        clip = clip_of[key]
        margin = _SECONDS_AROUND if view in ("surroundings", "spectrogram") else 0
        sound = _read(looked_up(paths, clip.recording), clip, margin)
        return _spectrogram(sound, clip) if view in ("thumbnail", "spectrogram") else _playable(sound)

    return Media("audio", content)


def _read(path: Path, clip: _Clip, margin: float) -> _Sound:
    """The clip, with up to `margin` seconds on each side."""
    try:
        with soundfile.SoundFile(path) as file:
            rate = file.samplerate
            first = round(clip.start * rate)
            last = file.frames if clip.end is None else round(clip.end * rate)
            if first >= file.frames:
                raise InputError(f"{clip.recording} ends before second {clip.start:g}.")
            # An answer about a part of it would be no answer about the whole.
            if last - first > _MAX_CLIP_SECONDS * rate:
                raise InputError(
                    f"This clip is longer than the {_MAX_CLIP_SECONDS // 60} minutes that the page plays. "
                    "Listen to it in an audio player, and type the answer into the table."
                )
            first, last = max(0, first - round(margin * rate)), last + round(margin * rate)
            file.seek(first)
            return _Sound(file.read(last - first, "float32", always_2d=True), rate, first / rate)
    except soundfile.SoundFileError as error:
        raise InputError(f"Cannot read the recording {clip.recording}: {error}") from None


def _playable(sound: _Sound) -> Content:
    gain = min(_MAX_GAIN, 0.9 / max(np.abs(sound.samples).max(initial=0), 1e-9))
    rate = sound.rate if sound.rate <= _MAX_SAMPLE_RATE else sound.rate // 10
    file = io.BytesIO()
    soundfile.write(file, sound.samples * gain, rate, format="WAV")
    return Content(file.getvalue(), "audio/wav")


def _spectrogram(sound: _Sound, clip: _Clip) -> Content:
    """Draw a spectrogram as a JPEG.

    Each column is the loudest of its windows, so that a short call shows in a long clip too.
    """
    mono = np.pad(sound.samples.mean(axis=1), _WINDOW // 2)
    step = min(max(len(mono) // _COLUMNS, 1), _WINDOW // 2)
    windows = np.lib.stride_tricks.sliding_window_view(mono, _WINDOW)[::step]
    taper = np.hanning(_WINDOW)
    columns = np.array_split(windows, min(_COLUMNS, len(windows)))
    decibels = 20 * np.log10([np.abs(np.fft.rfft(each * taper)).max(axis=0) + 1e-6 for each in columns])
    quiet = np.median(decibels)
    loudness = (decibels - quiet) / max(decibels.max() - quiet, _MIN_DECIBEL_RANGE)
    file = io.BytesIO()
    colours = colormaps["magma"](loudness.T[::-1].clip(0, 1), bytes=True)
    Image.fromarray(colours).convert("RGB").save(file, "JPEG", quality=90)
    end = sound.start + len(sound.samples) / sound.rate
    axes = {"start": sound.start, "end": end, "hertz": sound.rate / 2}
    axes |= {"clipStart": clip.start, "clipEnd": min(clip.end or end, end)}
    return Content(file.getvalue(), "image/jpeg", axes)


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
    files = files_in(folder, _SOUND_SUFFIXES | _UNREADABLE_SUFFIXES)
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
    return found_paths(
        names, [None if match is None else folder / readable[match] for match in matches], folder
    )


def _readable_name(name: str) -> str:
    """Strip an extension that cannot be read, so that the name matches a copy in any other format."""
    stem, suffix = splitext(name)
    return stem if suffix.lower() in _UNREADABLE_SUFFIXES else name
