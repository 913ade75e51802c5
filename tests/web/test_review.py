"""`mlcc review` as a real process, in a real Chromium."""

import json
import os
import shlex
import signal
import socket
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image
from playwright.sync_api import expect

import mlcc
from mlcc.data.answers.table import AnswerTable
from mlcc.data.questions import Questions
from tests.report.pages import SCRIPT
from tests.sampling.servers import fetched, post_answer, review_servers
from tests.web.tabs import PHONE, press, ready, shown_ids, shown_label

pytestmark = pytest.mark.posix
LABELS = [SCRIPT, "cat", "dog"]


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with review_servers(tmp_path) as started:
        yield started


@pytest.fixture
def photos(start, cli):
    """A sorted sample with 20 questions for each label. Gives each label's ids in the order of the draw."""
    Path("photos").mkdir()
    ids = [f"{row}.png" for row in range(20)]
    for key in ids:
        Image.new("RGB", (90, 120), "teal").save(f"photos/{key}")
    pd.DataFrame(np.random.default_rng(0).random((20, 3)), pd.Index(ids, name="id"), LABELS).to_csv("s.csv")
    cli("sample", "s.csv", "--per-label", 20, "--out", "q.csv")
    questions = pd.read_csv("q.csv")
    questions.sort_values(["label", "id"]).to_csv("q.csv", index=False)
    return questions.groupby("label").id.agg(list)


def saved(photos, label):
    """The label's answers in the table, in the order of the draw, with a dot for none."""
    table = pd.read_csv("q.csv", dtype=str).fillna(".").set_index(["label", "id"])
    return "".join(table.answer[label, key] for key in photos[label])


def test_grids_take_turns_among_the_labels_and_outlast_a_kill(start, open_tab, photos, cli):
    process, address = start("q.csv", "--images", "photos")
    page = open_tab(address)
    assert (shown_label(page), shown_ids(page)) == (SCRIPT, photos[SCRIPT][:15])
    page.get_by_role("checkbox").nth(1).click()
    for key in ("ArrowDown", "Space", "ArrowRight", "u", "y"):
        page.keyboard.press(key)
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(3)
    (lost := Path("photos", photos["cat"][1])).rename("lost.png")
    press(page, "Enter")
    assert (saved(photos, SCRIPT), shown_label(page)) == ("0100001?1000000.....", "cat")

    page.keyboard.press("a")
    press(page, "Enter")  # an image that is missing is unsure, even where all are selected
    assert (saved(photos, "cat"), shown_label(page)) == ("1?1111111111111.....", "dog")
    page.reload()
    ready(page)
    press(page, "b")
    page.get_by_role("checkbox").first.click()
    press(page, "Enter")
    assert (saved(photos, "cat"), shown_label(page)) == ("0?1111111111111.....", "dog")

    Path("lost.png").rename(lost)
    process.kill()
    process.wait()
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("not saved")
    page.goto(start("q.csv", "--images", "photos")[1])
    ready(page)
    assert (shown_label(page), shown_ids(page)) == ("dog", photos["dog"][:15])
    for _ in range(4):
        press(page, "Enter")
    expect(page.locator(".summary tbody tr")).to_have_text([f"{SCRIPT}3161", "cat1361", "dog0200"])
    assert cli(*shlex.split(page.locator(".command code").text_content())[1:]).returncode == 0


def test_on_a_phone_nothing_is_answered_unseen(start, open_tab, photos):
    page = open_tab(
        start("q.csv", "--images", "photos")[1], **PHONE | {"viewport": {"width": 360, "height": 420}}
    )
    page.get_by_role("button", name="Look closer").nth(1).tap()
    page.locator("#zoomed img").tap()
    assert page.locator("#zoomed img").bounding_box()["width"] > 2 * 300
    page.locator("#zoom").get_by_role("button", name="Yes").tap()
    page.locator("#confirm").tap()  # the last row is out of sight, so this only scrolls to it
    expect(page.get_by_role("checkbox").last).to_be_in_viewport()
    expect(page.locator("#confirm")).to_contain_text("Confirm")
    assert saved(photos, SCRIPT) == "." * 20
    page.locator("#confirm").tap()
    ready(page)
    assert saved(photos, SCRIPT) == "010000000000........"

    page.get_by_role("button", name="Labels").tap()
    page.get_by_role("button", name="dog").tap()
    page.get_by_role("button", name="One at a time").tap()
    ready(page)
    # The second tap comes just after the next image has appeared.
    page.evaluate("""() => new Promise((done) => {
        const yes = document.querySelector("#choices [data-answer='1']");
        const watcher = new MutationObserver(() => {
            if (!document.querySelector(".single img")) return;
            watcher.disconnect();
            setTimeout(() => done(yes.click()), 100);
        });
        watcher.observe(document.querySelector("#stage"), { childList: true });
        yes.click();
    })""")
    ready(page)
    assert saved(photos, "dog") == "1" + "." * 19


def test_one_at_a_time_goes_back_to_the_last_answer_on_any_layout(start, open_tab, photos):
    Path("photos", photos[SCRIPT][3]).unlink()
    table = pd.read_csv("q.csv", dtype=str)
    table.loc[(table.label == SCRIPT) & (table.id == photos[SCRIPT][1]), "answer"] = "0"
    table.to_csv("q.csv", index=False)
    page = open_tab(start("q.csv", "--images", "photos")[1])
    for key in "gyb":
        press(page, key)
    assert shown_ids(page) == photos[SCRIPT][:1]
    expect(page.get_by_role("button", name="Yes")).to_have_attribute("aria-pressed", "true")
    page.dispatch_event("body", "keydown", {"key": "т", "code": "KeyN"})
    ready(page)
    for key in "syu":  # of the missing image, only unsure is taken
        press(page, key)
    assert saved(photos, SCRIPT) == "00.?" + "." * 16
    for key in "yy":
        press(page, key)
    assert shown_label(page) == "cat"


def test_two_tabs_share_the_labels_and_show_a_conflict(start, open_tab, photos):
    address = start("q.csv", "--images", "photos", "--who", SCRIPT)[1]
    page, other = open_tab(address), open_tab(address)
    assert (shown_label(page), shown_label(other)) == (SCRIPT, "cat")
    other.get_by_label("Answering as").fill("Bo")
    other.get_by_role("button", name=SCRIPT).click()
    ready(other)
    assert shown_ids(other) == photos[SCRIPT][15:]
    page.reload()  # what it had left open comes first again
    ready(page)
    page.get_by_role("button", name=SCRIPT).click()
    ready(page)
    assert shown_ids(page) == photos[SCRIPT][:15]

    press(other, "Enter")  # nothing else is left of this label, so it gets the questions that are held
    assert shown_ids(other) == shown_ids(page)
    page.keyboard.press("y")
    for tab in (page, other):
        press(tab, "Enter")
    conflict = other.locator(".conflict").text_content()
    assert conflict.index(f"yes (by {SCRIPT}") < conflict.index("no (by Bo")
    expect(page.locator("#total")).to_have_text("19 of 60 answered, 1 in conflict")
    with pytest.raises(mlcc.InputError, match="1 question with answers that contradict"):
        Questions.read(Path("q.csv"))
    press(other, "u")
    assert saved(photos, SCRIPT) == "?" + "0" * 19
    assert not any(history.in_conflict for history in AnswerTable(Path("q.csv")).histories)


def test_the_page_follows_a_spreadsheet_and_outlasts_a_mistyped_cell(start, open_tab, photos):
    table = Path("q.csv")
    blank = table.read_text()
    page = open_tab(start("q.csv", "--images", "photos")[1])
    table.write_text(blank.replace(",cat,,", ",cat,maybe,"))
    expect(page.locator("#lag")).to_contain_text("maybe")
    page.reload()
    ready(page)
    press(page, "Enter")
    table.write_text(blank.replace(",cat,,", ",cat,No,"))
    expect(page.locator("#total")).to_have_text("35 of 60 answered")
    expect(page.locator("#lag")).to_be_hidden()
    assert (saved(photos, SCRIPT), saved(photos, "cat")) == ("0" * 15 + "." * 5, "No" * 20)


def test_the_page_is_served_whatever_the_system_says_of_scripts_and_browsers(start, photos, tmp_path):
    """Windows may call .js plain text, and opening a text browser returns only when it exits."""
    (tmp_path / "sitecustomize.py").write_text("import mimetypes; mimetypes.add_type('text/plain', '.js')")
    browser = tmp_path / "browser"
    browser.write_text(
        f"#!{sys.executable}\nimport sys, http.client, urllib.parse\n"
        "address = urllib.parse.urlsplit(sys.argv[1])\n"
        "connection = http.client.HTTPConnection(address.netloc, timeout=20)\n"
        "connection.request('GET', address.path + 'main.js')\n"
        "print(connection.getresponse().headers.get_content_type())"
    )
    browser.chmod(0o700)
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    process, _ = start("q.csv", "--browser", BROWSER=str(browser), PYTHONPATH=paths)
    assert process.stdout.readline().strip() == "text/javascript"


def test_the_server_wants_its_secret_and_serves_only_what_is_asked_about(start, photos):
    Image.new("RGB", (4, 4)).save("private.png")
    with Path("q.csv").open("a") as file:
        file.write("../private.png,cat,,\n")
    address = start("q.csv", "--images", "photos")[1]
    root = address.rsplit("/", 2)[0]
    assert root.startswith("http://127.0.0.1:")
    assert [fetched(f"{root}/{path}")[0] for path in ("", "state", "wrong/media/0/whole")] == [403] * 3
    paths = ("media/0/whole", "media/60/whole", "media/61/whole", "server.py", "0.png")
    assert [fetched(address + path)[0] for path in paths] == [200, 409, 404, 404, 404]
    mistakes = [(-1, "1"), (0, "maybe"), ("0", "1"), (0, [])]
    assert [post_answer(address, *each)[0] for each in mistakes] == [404, 400, 400, 400]
    assert b"cells" not in fetched(address + "questions", {"tab": "a", "size": 4})[1]
    if sys.platform == "linux":  # where all of 127.* is this machine
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", int(root.rsplit(":", 1)[1])))


def test_a_detection_is_played_alone_or_with_its_surroundings(start, open_tab, cli):
    Path("site").mkdir()
    soundfile.write("site/dawn.flac", 0.1 * np.sin(np.arange(30 * 8000)), 8000)
    Path("birds.csv").write_text(
        "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
        "12.0,15.0,Troglodytes,Wren,0.9,D:\\site\\dawn.flac\n"
    )
    assert cli("sample", "birds.csv", "--sparse", "--out", "q.csv").returncode == 0
    page = open_tab(start("q.csv", "--audio", "site")[1])
    whole, clip = (page.locator(name).bounding_box() for name in (".spectrogram", ".lit"))
    assert (clip["x"] - whole["x"], clip["width"]) == pytest.approx([whole["width"] / 3] * 2, abs=1)
    for key, seconds in (("r", 3), ("c", 9)):
        page.keyboard.press(key)
        page.wait_for_function(f"() => document.querySelector('audio').duration === {seconds}")
    press(page, "y")


def test_suggestions_are_asked_in_their_order_and_end_in_corrected_labels(start, open_tab, cli):
    rising = np.linspace(0.001, 0.999, 400)
    ids = pd.Index([f"t{row}" for row in range(400)], name="id")
    scores = pd.DataFrame({"joy": rising, "fear": rising[::-1]}, ids)
    given = (scores > 0.5).astype(int)
    given.loc[["t398", "t350"], "joy"] = given.loc[["t20", "t80"], "fear"] = 0
    scores.to_csv("scores.csv")
    given.assign(text=[f"{SCRIPT} {key}" for key in ids]).to_csv("labels.csv")
    cli("suggest", "scores.csv", "labels.csv", "--top", 4, "--out", "list.csv")
    ranked = pd.read_csv("list.csv")
    assert ranked.label.tolist() != sorted(ranked.label, key=ranked.label.tolist().index)

    process, address = start("list.csv", "--texts", "labels.csv", "--truth", "labels.csv", "--out", "new.csv")
    grid = json.loads(fetched(address + "questions", {"tab": "a", "size": 4})[1])["questions"]
    assert [each["id"] for each in grid] == ranked.id.tolist()
    page = open_tab(address)
    for key, label in zip(ranked.id, ranked.label, strict=True):
        assert (page.locator(".text").text_content(), shown_label(page)) == (f"{SCRIPT} {key}", label)
        press(page, "y")
    expect(page.locator(".summary")).to_contain_text("new.csv")
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 0
    pd.testing.assert_frame_equal(pd.read_csv("new.csv", index_col="id")[scores.columns], (scores > 0.5) * 1)
    assert "holds answers" in cli("suggest", "scores.csv", "labels.csv", "--out", "list.csv").stderr
