"""`mlcc tag` as a real process with a real text model, in a real Chromium."""

import itertools
import shlex
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import mlcc
from tests.report.pages import SCRIPT
from tests.sampling.servers import fetched, review_servers
from tests.web.tabs import PHONE, press, ready, shown_label

pytestmark = [pytest.mark.posix, pytest.mark.slow]

WORDS = {
    "animal": ["dog", "cat", "horse", "rabbit", "goat"],
    "food": ["pizza", "soup", "cake", "salad", "bread"],
    None: ["bus", "chair", "phone", "ticket", "window"],
}
PEOPLE = ["I", "We", "They", "My aunt", "The neighbours"]
TEXTS = {
    f"{person} looked at the {word} {when}": label
    for label, words in WORDS.items()
    for word, person, when in itertools.product(words, PEOPLE, ["today", "again"])
}


def shown_texts(page):
    return page.locator("#stage .text").all_text_contents()


def answer_truly(page, asked):
    label, texts = shown_label(page), shown_texts(page)
    asked += [(text, label, page.locator("#purpose b").text_content()) for text in texts]
    for text in texts:
        page.keyboard.press("y" if TEXTS[text] == label else "n")
    press(page, "Enter")


def add_label(page, name, description=""):
    page.get_by_role("button", name="Add a label").click()
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Description").fill(description)
    page.keyboard.press("Enter")


def test_from_an_empty_start_through_a_kill_to_a_finished_run(open_tab, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": [f"t{row}" for row in range(len(TEXTS))], "body": list(TEXTS)}).to_csv(
        "texts.csv", index=False
    )
    command, asked = ("texts.csv", "--text", "body", "--out", "run"), []
    with review_servers(tmp_path, "tag") as start:
        process, address = start(*command)
        page = open_tab(address)
        expect(page.get_by_role("button", name="Add your first label")).to_be_visible()
        assert fetched(address + "media/0/whole")[0] == 404  # nothing has been asked about
        for label in (("animal",), ("food", "something to eat"), (SCRIPT,)):
            add_label(page, *label)
            expect(page.get_by_role("dialog")).to_be_hidden()
        add_label(page, "food")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("food")
        page.keyboard.press("Escape")
        page.get_by_role("button", name=SCRIPT).first.click()
        page.get_by_role("button", name=f"Edit {SCRIPT}").click()
        page.get_by_role("button", name="Remove").click()
        page.get_by_role("button", name="Goal").click()
        page.get_by_label("Few wrong tags").check()
        page.get_by_label("A precision of").fill("70")
        page.keyboard.press("Enter")
        expect(page.locator("#goal")).to_contain_text("70%")
        page.wait_for_selector("body[data-status=ready]", timeout=180_000)
        expect(page.locator("#labels .finds .text")).to_have_count(4)

        phone = open_tab(address, **PHONE)
        assert (shown_label(page), shown_label(phone)) == ("animal", "food")
        for tab in (phone, page):
            answer_truly(tab, asked)
        assert shown_label(page) != shown_label(phone)
        process.kill()
        process.wait()

        page.goto(start(*command)[1])
        page.wait_for_selector("body[data-status=ready]", timeout=180_000)
        expect(page.locator("#total")).to_contain_text(f"{len(asked)} answers")
        while page.locator(".grid").count():
            expect(page.get_by_role("checkbox", checked=True)).to_have_count(0)
            answer_truly(page, asked)
        page.get_by_role("button", name="food").click()  # a label that is done can still be taught
        ready(page)
        page.get_by_role("button", name="Teach food").click()
        ready(page)
        assert shown_label(page) == "food"
        page.get_by_role("button", name="Goal").click()
        page.get_by_label("A precision of").fill("99")  # more than these few texts can show
        page.keyboard.press("Enter")
        expect(page.locator("#goal")).to_contain_text("99%")
        page.get_by_role("button", name="Finish", exact=True).click()
        expect(page.locator("main")).to_contain_text("its cells stay empty", timeout=180_000)
        page.get_by_role("button", name="Tag the rest by an estimate").click()
        expect(page.locator("main")).to_contain_text("Until then it gets the threshold", timeout=180_000)
        line = page.locator(".command code").text_content()
        ready(page)
        page.get_by_role("button", name="Goal").click()
        expect(page.get_by_label("Tag even without a guarantee")).to_be_checked()

    answers = pd.DataFrame(asked, columns=["text", "label", "purpose"])
    assert not answers.duplicated(["text", "label"]).any()
    assert set(answers.purpose) == {"Teaching", "Checking"}
    assert answers.groupby("text").purpose.nunique().max() == 1
    tags = pd.read_csv(Path("run/tags.csv")).set_axis(list(TEXTS))
    assert all(tags.at[text, label] == (TEXTS[text] == label) for text, label, _ in asked)
    assert tags.notna().all(axis=None)
    assert mlcc.load("run").labels == ["animal", "food"]
    assert cli(*shlex.split(line)[1:]).returncode == 0
    assert cli("tag", *command, "--finish").returncode == 0


def test_a_goal_too_high_for_the_rows_is_pointed_out_and_a_lost_request_is_reported(open_tab, tmp_path):
    pd.DataFrame({"body": list(TEXTS)}).to_csv(tmp_path / "texts.csv", index=False)
    with review_servers(tmp_path, "tag") as start:
        _, address = start(
            "texts.csv", "--text", "body", "--names", "animal", "--precision", "0.99", "--out", "run"
        )
        page = open_tab(address)
        page.wait_for_selector(".grid", timeout=180_000)
        while page.locator("#purpose b").text_content() == "Teaching":
            expect(page.locator(".shortage")).to_have_count(0)
            answer_truly(page, [])
        expect(page.locator("#purpose")).to_contain_text("A promise is unlikely")
        page.get_by_role("button", name="Finish", exact=True).click()
        estimate = page.get_by_role("button", name="Tag the rest by an estimate")
        expect(estimate).to_be_visible(timeout=180_000)
        expect(page.locator("main table")).to_contain_text("probably more texts")
        page.route("**/actions/goal", lambda route: route.abort())
        estimate.click()
        expect(page.get_by_role("alert")).to_contain_text("mlcc has stopped")
