"""What the page is given to show for an id."""

import io
import itertools
import re

import numpy as np
import pytest
import soundfile
from PIL import Image

import mlcc
from mlcc.data.options import ReadOptions
from mlcc.data.questions import Questions
from mlcc.web import media
from mlcc.web.clips import clips


@pytest.fixture
def sites(tmp_path):
    """Two recordings of one name, each a tone of its own."""
    for site, pitch in (("siteA", 200), ("siteB", 300)):
        (tmp_path / site).mkdir()
        tone = 0.1 * np.sin(2 * np.pi * pitch * np.arange(130 * 1000) / 1000)
        soundfile.write(tmp_path / site / "dawn.wav", tone, 1000)
    return tmp_path


@pytest.mark.parametrize(
    ("key", "seconds", "pitch"),
    [
        ("/data/rec/siteA/dawn.wav | 3 | 8", 5, 200),
        ("siteB/dawn.wav | 4.5 | 16.5", 12, 300),
        ("siteB | dawn.wav | 0 | 3", 3, 300),
        ("siteA/dawn.wav | 1:00 | 1:02", 2, 200),
        ("D:\\siteB\\dawn.M4A | 3 | 4", 1, 300),
        ("siteA/dawn.wav", 130, 200),
        ("siteA/dawn.wav | 6", 7, 200),
    ],
)
def test_a_clip_has_the_length_and_the_folder_that_its_id_gives(sites, key, seconds, pitch):
    samples, rate = soundfile.read(io.BytesIO(clips([key], sites, 7, "q.csv").content(key, "whole").body))
    assert (len(samples) / rate, np.abs(np.fft.rfft(samples)).argmax() / seconds) == (seconds, pitch)


@pytest.mark.parametrize(
    ("name", "seconds"), [("raven_perch.txt", 5), ("raven_merged.txt", 12), ("two_sites.csv", 3)]
)
def test_birdnets_windows_are_played_at_their_real_length(shared, cli, tmp_path, name, seconds):
    pitches = {"siteA": 200, "siteB": 300}
    for site, day in itertools.product(pitches, ("20240501", "20240502")):
        (tmp_path / site).mkdir(exist_ok=True)
        tone = 0.1 * np.sin(2 * np.pi * pitches[site] * np.arange(130 * 1000) / 1000)
        soundfile.write(tmp_path / site / f"{day}_050000.wav", tone, 1000)
    cli("sample", shared / "cases/files/raven-spans" / name, "--sparse", "--out", tmp_path / "q.csv")
    ids = sorted(set(Questions.read(tmp_path / "q.csv").columns["id"]))
    shown = clips(ids, tmp_path, None, "q.csv")
    for key in ids:
        samples, rate = soundfile.read(io.BytesIO(shown.content(key, "whole").body))
        assert len(samples) / rate == seconds
        assert np.abs(np.fft.rfft(samples)).argmax() / seconds == pitches[re.search("site[AB]", key)[0]]


def test_the_length_of_a_clip_is_never_assumed(sites, cli):
    (sites / "q.csv").write_text("id,label,answer\nsiteA/dawn.wav | 6,Wren,\n")
    assert "--clip-seconds 5 for" in cli("review", sites / "q.csv", "--audio", sites).stderr


def test_a_spectrogram_shows_a_short_call_at_its_time_and_pitch(tmp_path):
    samples = np.random.default_rng(0).normal(0, 0.001, 300 * 8000)
    samples[100 * 8000 : 100 * 8000 + 200] += 0.2 * np.sin(2 * np.pi * 3000 * np.arange(200) / 8000)
    soundfile.write(tmp_path / "dawn.wav", samples, 8000)
    ids = ["dawn.wav", "dawn.wav | 99 | 102", "dawn.wav | 1 | 4"]
    shown = clips(ids, tmp_path, None, "q.csv")
    for key, start, end in zip(ids, (0, 96, 0), (300, 105, 7), strict=True):
        body, _, axes = shown.content(key, "spectrogram")
        assert (axes["start"], axes["end"], axes["hertz"]) == (start, end, 4000)
        assert soundfile.info(io.BytesIO(shown.content(key, "surroundings").body)).duration == end - start
        brightness = np.asarray(Image.open(io.BytesIO(body)).convert("L"))
        if end > 100:
            down, across = np.argwhere(brightness > 200).mean(axis=0) / brightness.shape
            assert (1 - down, across) == pytest.approx((3 / 4, (100 - start) / (end - start)), abs=0.02)
        else:  # noise alone stays dark
            assert brightness.mean() < 30


@pytest.mark.parametrize("name", ["dusk.m4a", "dusk.WMA"])
def test_a_recording_that_cannot_be_played_is_refused_until_it_has_a_copy(sites, name):
    (sites / name).write_bytes(b"not for libsndfile")
    ids = [f"{name} | 0 | 2", "siteA/dawn.wav | 0 | 2"]
    with pytest.raises(mlcc.InputError, match=rf"ffmpeg -i \S+{name} \S+dusk.flac"):
        clips(ids, sites, None, "q.csv")
    soundfile.write(sites / "dusk.flac", np.zeros(24_000), 8000)
    assert (
        soundfile.info(io.BytesIO(clips(ids, sites, None, "q.csv").content(ids[0], "whole").body)).duration
        == 2
    )


def test_a_text_is_found_though_a_spreadsheet_has_dropped_its_ids_zeros(tmp_path):
    (tmp_path / "texts.csv").write_text("id,text\n007,Shaken\n008,Stirred\n")
    shown = media.texts(["8"], tmp_path / "texts.csv", "text", ReadOptions())
    assert shown.content("8", "whole").body == b"Stirred"


@pytest.mark.parametrize(
    ("ids", "expected"),
    [(["1", "2"], ["Great value", "Too slow"]), (["Great value", "3"], ["Great value", "3"])],
)
def test_a_text_that_equals_another_rows_id_is_not_shown_in_its_place(tmp_path, ids, expected):
    (tmp_path / "texts.csv").write_text("id,text\n1,Great value\n2,Too slow\n0,3\n3,1\n")
    shown = media.texts(ids, tmp_path / "texts.csv", "text", ReadOptions())
    assert [shown.content(key, "whole").body.decode() for key in ids] == expected
