"""A tag folder carries on where it stopped, whatever has changed around it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlcc
from mlcc import InputError
from tests.tagging.people import Person, sentences, status_of
from tests.tagging.test_loop import DISTINCT, opened
from tests.training.words import save_text_model

SAMPLE = Path(__file__).parent / "samples/tagger-1"


def test_opening_again_asks_what_would_have_come_next(pictures, person, tmp_path):
    first = opened(pictures, tmp_path, precision=0.8)
    person.teach(first, "red", 20)
    person.answer(first, "red", 10, check=True)
    second = mlcc.tag(pictures / "photos", tmp_path, device="cpu")
    assert (second.labels, second.goal, second.status()) == (first.labels, first.goal, first.status())
    for check in (False, True):
        assert second.ask("red", check=check) == first.ask("red", check=check)

    key = second.ask("blue", 1)[0]
    second.answer(key, "blue", True, who="Ada")
    first.answer(key, "blue", False)
    second.add_label("green")
    assert second.answers("blue") == {key: False}
    assert first.ask("green") == second.ask("green")


def test_photos_may_be_moved_added_and_taken_away(pictures, person, tmp_path):
    photos = tmp_path / "photos"
    shutil.copytree(pictures / "photos", photos / "old", ignore=shutil.ignore_patterns("[345]*"))
    given = {"names": ["red"], "backbone": pictures / "siglip", "device": "cpu"}
    first = mlcc.tag(photos, tmp_path / "run", **given)
    taught, checked = person.teach(first, "red", 20), person.answer(first, "red", 10, check=True)
    before = first.finish().predict(pictures / "test", raw=True)

    (photos / "old").rename(photos / "moved")
    shutil.copytree(pictures / "photos", photos / "new")
    second = mlcc.tag(photos, tmp_path / "run", **given)
    assert len(second.ids) == DISTINCT
    assert second.answers("red") == {
        key.replace("old", "moved"): value for key, value in first.answers("red").items()
    }
    assert second.finish().predict(pictures / "test", raw=True) == pytest.approx(before, abs=1e-3)
    assert len(pd.read_csv(second.tags_path)) == 900

    shutil.rmtree(photos / "new")
    away = (photos / taught[0].replace("old", "moved")).rename(tmp_path / "away.png")
    assert len(mlcc.tag(photos, tmp_path / "run", **given).answers("red")) == len(taught + checked) - 1
    away.rename(photos / "back.png")
    assert "back.png" in mlcc.tag(photos, tmp_path / "run", **given).answers("red")


def test_labels_come_and_go_and_the_same_command_undoes_none_of_it(pictures, person, tmp_path):
    given = {"descriptions": {"blue": "a blue"}, "precision": 0.8}
    tagger = opened(pictures, tmp_path, **given)
    person.teach(tagger, "red", 20)
    person.teach(tagger, "blue", 10)
    red = tagger.finish().predict(pictures / "test", raw=True)[:, 0]
    tagger.add_label("x", "a yellow")
    tagger.remove_label("blue")
    tagger.describe("x", "a green")
    tagger.set_goal(f1=True)

    tagger = opened(pictures, tmp_path, **given)
    assert (tagger.labels, tagger.goal) == (["red", "x"], {"f1": True})
    assert person.truth["green"][tagger.best("x", 20)].mean() > 0.8
    assert tagger.finish().predict(pictures / "test", raw=True)[:, 0] == pytest.approx(red, abs=1e-3)
    tagger.add_label("blue")
    assert len(tagger.answers("blue")) == 10


def test_the_backbone_is_remembered_until_a_preset_is_named(tmp_path):
    def reopened(**options):
        return mlcc.tag(
            sentences()[["body"]], tmp_path / "run", ["food"], text="body", device="cpu", **options
        )

    def backbone_of(tagger):
        return json.loads((tagger.finish().path / "config.json").read_text())["settings"]["backbone"]

    save_text_model(tmp_path / "bert")
    first = reopened(backbone=tmp_path / "bert")
    Person.of_sentences().teach(first, "food", 10)
    assert backbone_of(reopened()) == str(tmp_path / "bert")
    last = reopened(preset="frozen")
    assert "MiniLM" in backbone_of(last)
    assert len(last.answers("food")) == 10


def test_the_run_and_the_labels_may_lie_among_the_photos(pictures, tmp_path):
    photos = shutil.copytree(pictures / "test", tmp_path / "test")
    (photos / "some.csv").write_text("id,red\n000.png,1\n001.png,0\n")
    for _ in range(2):
        tagger = mlcc.tag(photos, photos / "run", labels=photos / "some.csv", backbone=pictures / "siglip")
        assert (len(tagger.ids), tagger.answers("red")) == (100, {"000.png": True, "001.png": False})
        tagger.finish()


def test_edited_tags_are_not_overwritten(pictures, tmp_path):
    tagger = opened(pictures, tmp_path)
    tagger.finish()
    tagger.finish()
    tagger.tags_path.write_text("my corrections")
    tagger.finish()
    assert [file.read_text() for file in tmp_path.glob("tags-*.csv")] == ["my corrections"]
    assert len(pd.read_csv(tagger.tags_path)) == 600
    with pytest.raises(InputError, match="guesses"):
        opened(pictures, tmp_path, labels=tagger.tags_path)


def test_existing_labels_teach_or_check_but_never_both(pictures, person, tmp_path):
    table = pd.read_csv(pictures / "photos.csv")[:200].rename(columns={"green": "mystery"})
    table.assign(id=table["id"].str.removeprefix("photos/")).to_csv(tmp_path / "some.csv", index=False)
    tagger = opened(pictures, tmp_path / "run", ["mystery"], labels=tmp_path / "some.csv")
    status, seeded = status_of(tagger, "mystery"), set(tagger.answers("mystery"))
    assert (len(seeded), status.yes + status.no + status.checked) == (200, 200)
    assert seeded.isdisjoint(tagger.ask("mystery", 600) + tagger.ask("mystery", 600, check=True))
    assert person.truth["green"][tagger.best("mystery", 60)].mean() > 0.9
    tagger.finish()
    assert len(np.load(tmp_path / "run/trained_on.npy")) == status.yes + status.no


@pytest.mark.parametrize("goal", [{"precision": 0.8}, {"recall": 0.8}, {"precision": 0.8, "recall": 0.8}])
def test_a_labelled_table_finishes_with_no_question(goal, pictures, tmp_path):
    tagger = mlcc.tag(pictures / "photos.csv", tmp_path, ["red"], backbone=pictures / "siglip", **goal)
    assert status_of(tagger, "red").next == "done"
    decisions = tagger.finish().predict(pictures / "test", decisions=True)[:, 0]
    truth = pd.read_csv(pictures / "test.csv")["red"]
    rates = {"precision": truth[decisions == 1].mean(), "recall": (decisions[truth == 1] != 0).mean()}
    assert tagger.outcome[0].needs == "" and all(rates[rate] > 0.75 for rate in goal)


def test_a_saved_folder_opens_whole(tmp_path):
    out = shutil.copytree(SAMPLE, tmp_path / "run")
    tagger = mlcc.tag(sentences()[["body"]], out, device="cpu")
    assert tagger.goal == {"precision": 0.7, "confidence": 0.95}
    counts = [(each.name, each.description, each.yes + each.no, each.checked > 0) for each in tagger.status()]
    assert counts == [("food", "", 10, True), ("vehicle", "car or bus", 10, False)]
    expected = pd.read_csv(SAMPLE.with_name("tagger-1-scores.csv"), index_col=0)
    assert tagger.finish().predict(list(expected.index), raw=True) == pytest.approx(
        expected.to_numpy(), abs=0.01
    )
    assert tagger.outcome[0].has_threshold
    tagger.add_label("animal")
    assert len(tagger.answers("animal")) == 10


@pytest.mark.parametrize(
    "content", ["", "[]", json.dumps({"format_version": 2}), '{"format_version": 1, "a": 1}']
)
def test_a_damaged_or_newer_folder_is_refused_and_left_alone(content, pictures, tmp_path):
    (tmp_path / "tagging.json").write_text(content)
    with pytest.raises(InputError, match=r"tagging\.json"):
        opened(pictures, tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == [content]
