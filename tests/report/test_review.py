"""`mlcc review` as a real process, in a real Chromium."""

import io
import itertools
import os
import re
import signal
import socket
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

import mlcc
from mlcc.data.options import ReadOptions
from mlcc.data.questions import Questions
from mlcc.review import media
from tests.report.pages import SCRIPT
from tests.sampling.servers import fetched, review_servers

pytestmark = pytest.mark.posix


@pytest.fixture
def start(tmp_path):
    with review_servers(tmp_path) as started:
        yield started


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    assert errors == []
    assert page.evaluate("window.ran") is None
    page.close()


def wait_for(page, place):
    page.wait_for_selector(f"body[data-shown='{place}']")


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    ids = [f"{row}.png" for row in range(4)]
    for row, key in enumerate(ids):
        Image.new("RGB", (900 + row, 1200), "teal").save(tmp_path / "photos" / key)
    scores = pd.DataFrame({SCRIPT: [0.9137, 0.2, 0.6, 0.1], "cat": 0.5}, ids)
    questions = mlcc.sample(scores, per_label=3)
    questions.iloc[[0, 3, 1, 4, 2, 5]].to_csv(tmp_path / "q.csv", index=False)
    return questions


@pytest.mark.parametrize("width", [1100, 360])
def test_answers_are_saved_at_once_and_outlast_a_kill(start, page, photos, tmp_path, width):
    def saved():
        table = pd.read_csv(tmp_path / "q.csv", dtype=str, keep_default_na=False)
        return (
            table.set_index(["id", "label"]).answer[list(zip(photos.id, photos.label, strict=True))].tolist()
        )

    process, address = start("q.csv", "--images", "photos")
    page.set_viewport_size({"width": width, "height": 640})
    page.goto(address)
    wait_for(page, 0)
    assert page.locator("h1").text_content() == f"Is {SCRIPT} in this image?"
    assert page.locator("img").evaluate("image => image.naturalWidth") == 900 + int(photos.id[0][0])
    assert page.evaluate("['scrollWidth', 'scrollHeight'].map(side => document.documentElement[side])") == [
        width,
        640,
    ]
    for place, key in ((1, "y"), (2, "u"), (1, "b"), (2, "n")):
        page.keyboard.press(key)
        wait_for(page, place)
    assert saved() == ["1", "0", "", "", "", ""]

    process.kill()
    process.wait()
    page.get_by_role("button", name="Yes").click()
    page.wait_for_selector("#problem:has-text('not saved')")
    page.goto(start("q.csv", "--images", "photos")[1])
    wait_for(page, 2)
    assert page.locator("#place").text_content().startswith("2 of 6 answered")
    for place, name in enumerate(("Unsure", "Yes", "No", "Yes"), 3):
        page.get_by_role("button", name=name).click()
        wait_for(page, place)
    assert page.locator("h1").text_content().startswith("All done")
    assert saved() == ["1", "0", "?", "1", "0", "1"]


def test_two_tabs_share_their_answers_and_show_a_conflict(start, page, browser, photos, tmp_path):
    address = start("q.csv", "--images", "photos", "--who", SCRIPT)[1]
    other = browser.new_page()
    for tab in (page, other):
        tab.goto(address)
        wait_for(tab, 0)
    for place in (1, 2):
        page.keyboard.press("y")
        wait_for(page, place)
    other.wait_for_selector("#place:has-text('2 of 6 answered')")
    other.keyboard.press("n")
    conflict = other.wait_for_selector("#conflict:visible").text_content()
    assert conflict.index(f"yes (by {SCRIPT}") < conflict.index(f"no (by {SCRIPT}")
    page.wait_for_selector("#place:has-text('1 of 6 answered, 1 in conflict')")
    with pytest.raises(mlcc.InputError, match="1 question with answers that contradict"):
        Questions.read(tmp_path / "q.csv")

    other.reload()
    wait_for(other, 0)
    other.keyboard.press("n")
    wait_for(other, 2)
    for tab in (page, other):  # two answers that agree are no conflict
        tab.keyboard.press("u")
        wait_for(tab, 3)
    assert Questions.read(tmp_path / "q.csv").columns["answer"] == ["0", "", "1", "", "?", ""]
    assert other.evaluate("window.ran") is None
    other.close()


def test_the_page_follows_a_spreadsheet_and_outlasts_its_slips(start, page, photos, tmp_path):
    table = tmp_path / "q.csv"
    blank = table.read_text()
    page.goto(start("q.csv", "--images", "photos")[1])
    wait_for(page, 0)
    table.write_text(blank.replace(",cat,,", ",cat,maybe,"))
    page.wait_for_selector("#lag:has-text('maybe')")
    page.keyboard.press("y")
    wait_for(page, 1)
    table.write_text(blank.replace(",cat,,", ",cat,No,"))
    page.wait_for_selector("#place:has-text('4 of 6 answered')")
    page.wait_for_selector("#lag", state="hidden")
    assert pd.read_csv(table, dtype=str).answer.fillna("").tolist() == ["1", "No", "", "No", "", "No"]


def test_the_page_is_served_whatever_the_system_says_of_scripts_and_browsers(start, photos, tmp_path):
    """Windows may call .js plain text, and opening a text browser returns only when it exits."""
    (tmp_path / "sitecustomize.py").write_text("import mimetypes; mimetypes.add_type('text/plain', '.js')")
    browser = tmp_path / "browser"
    browser.write_text(
        f"#!{sys.executable}\nimport sys, http.client, urllib.parse\n"
        "address = urllib.parse.urlsplit(sys.argv[1])\n"
        "connection = http.client.HTTPConnection(address.netloc, timeout=20)\n"
        "connection.request('GET', address.path + 'page.js')\n"
        "print(connection.getresponse().headers.get_content_type())"
    )
    browser.chmod(0o700)
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    process, _ = start("q.csv", "--browser", BROWSER=str(browser), PYTHONPATH=paths)
    assert process.stdout.readline().strip() == "text/javascript"


def test_the_server_wants_its_secret_and_serves_only_what_is_asked_about(start, photos, tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "private.png")
    with (tmp_path / "q.csv").open("a") as file:
        file.write("../private.png,cat,,\n")
    address = start("q.csv", "--images", "photos")[1]
    root = address.rsplit("/", 2)[0]
    assert root.startswith("http://127.0.0.1:")
    assert [fetched(f"{root}/{path}")[0] for path in ("", "questions", "wrong/media/0")] == [403] * 3
    statuses = [
        fetched(address + path)[0] for path in ("media/0", "media/6", "media/7", "server.py", "0.png")
    ]
    assert statuses == [200, 409, 404, 404, 404]
    assert b"cells" not in fetched(address + "questions")[1]
    if sys.platform == "linux":  # where all of 127.* is this machine
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", int(root.rsplit(":", 1)[1])))


def test_of_a_long_recording_only_the_detection_is_played(start, page, cli, tmp_path):
    (tmp_path / "site").mkdir()
    seconds = np.arange(30 * 8000) / 8000
    soundfile.write(
        tmp_path / "site/dawn.flac", 0.1 * np.sin(2 * np.pi * 100 * (1 + seconds // 3) * seconds), 8000
    )
    (tmp_path / "birds.csv").write_text(
        "Start (s),End (s),Scientific name,Common "
        "name,Confidence,File\n12.0,15.0,Troglodytes,Wren,0.9,D:\\site\\dawn.flac\n"
    )
    assert cli("sample", tmp_path / "birds.csv", "--sparse", "--out", tmp_path / "q.csv").returncode == 0
    address = start("q.csv", "--audio", "site")[1]
    samples, rate = soundfile.read(io.BytesIO(fetched(address + "media/0")[1]))
    assert (len(samples) / rate, np.abs(np.fft.rfft(samples)).argmax() / 3) == (3, 500)
    page.goto(address)
    page.wait_for_function("() => document.querySelector('audio')?.duration === 3")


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
    samples, rate = soundfile.read(io.BytesIO(media.clips([key], sites, 7, "q.csv").content(key)[0]))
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
    clips = media.clips(ids, tmp_path, None, "q.csv")
    for key in ids:
        samples, rate = soundfile.read(io.BytesIO(clips.content(key)[0]))
        assert len(samples) / rate == seconds
        assert np.abs(np.fft.rfft(samples)).argmax() / seconds == pitches[re.search("site[AB]", key)[0]]


def test_the_length_of_a_clip_is_never_assumed(start, sites, cli):
    (sites / "q.csv").write_text("id,label,answer\nsiteA/dawn.wav | 6,Wren,\n")
    assert "--clip-seconds 5 for" in cli("review", sites / "q.csv", "--audio", sites).stderr
    address = start("q.csv", "--audio", ".", "--clip-seconds", "5")[1]
    assert soundfile.info(io.BytesIO(fetched(address + "media/0")[1])).duration == 5


@pytest.mark.parametrize("name", ["dusk.m4a", "dusk.WMA"])
def test_a_recording_that_cannot_be_played_is_refused_until_it_has_a_copy(sites, name):
    (sites / name).write_bytes(b"not for libsndfile")
    ids = [f"{name} | 0 | 2", "siteA/dawn.wav | 0 | 2"]
    with pytest.raises(mlcc.InputError, match=rf"ffmpeg -i \S+{name} \S+dusk.flac"):
        media.clips(ids, sites, None, "q.csv")
    soundfile.write(sites / "dusk.flac", np.zeros(24_000), 8000)
    assert soundfile.info(io.BytesIO(media.clips(ids, sites, None, "q.csv").content(ids[0])[0])).duration == 2


def test_a_list_of_suggestions_ends_in_corrected_labels(start, page, cli, tmp_path):
    scores = pd.DataFrame(
        {"joy": np.linspace(0.001, 0.999, 400)}, pd.Index([f"t{row}" for row in range(400)], name="id")
    )
    given = (scores > 0.5).astype(int)
    given.loc["t390"] = 0
    scores.to_csv(tmp_path / "scores.csv")
    given.assign(text=[f"{SCRIPT} {key}" for key in given.index]).to_csv(tmp_path / "labels.csv")
    cli(
        "suggest",
        tmp_path / "scores.csv",
        tmp_path / "labels.csv",
        "--top",
        2,
        "--out",
        tmp_path / "list.csv",
    )
    process, address = start("list.csv", "--texts", "labels.csv", "--truth", "labels.csv", "--out", "new.csv")
    page.goto(address)
    wait_for(page, 0)
    assert page.locator("main").text_content() == f"{SCRIPT} t390"
    page.keyboard.press("y")
    wait_for(page, 1)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 0
    assert (tmp_path / "new.csv").read_text() == (tmp_path / "labels.csv").read_text().replace(
        "t390,0", "t390,1"
    )
    again = cli("suggest", tmp_path / "scores.csv", tmp_path / "labels.csv", "--out", tmp_path / "list.csv")
    assert "holds answers" in again.stderr


def test_a_text_is_found_though_a_spreadsheet_has_dropped_its_ids_zeros(tmp_path):
    (tmp_path / "texts.csv").write_text("id,text\n007,Shaken\n008,Stirred\n")
    shown = media.texts(["8"], tmp_path / "texts.csv", "text", ReadOptions())
    assert shown.content("8")[0] == b"Stirred"


def test_the_page_of_estimates(visit, tmp_path):
    rng = np.random.default_rng(0)
    scores = rng.random((2000, 2)) ** 2
    questions = mlcc.sample(scores, labels=[SCRIPT, "cat"])
    questions["answer"] = [
        scores[int(row), int(name == "cat")] > rng.random()
        for row, name in zip(questions["id"], questions["label"], strict=True)
    ]
    mlcc.estimate(scores, questions, labels=[SCRIPT, "cat"]).to_html(tmp_path / "page.html")
    page = visit(tmp_path / "page.html", 360)
    page.get_by_role("link", name=SCRIPT).click()
    assert page.locator("dialog[open] output").text_content().startswith("Estimated from 0.5")
