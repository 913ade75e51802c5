"""Asking, learning, checking and finishing, with a tiny SigLIP that knows four colours and with MiniLM."""

import json
import shlex
import shutil
import threading

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import average_precision_score

import mlcc
from mlcc import InputError
from mlcc.nn.taught import Terms
from mlcc.training.tagging.learner import fit
from tests.doc_pages import blocks
from tests.tagging.people import TOPICS, Person, sentences, status_of
from tests.training.colours import COLOURS

DISTINCT = 599  # two of the pictures are alike


def opened(pictures, out, names=("red", "blue"), **options):
    return mlcc.tag(pictures / "photos", out, names, backbone=pictures / "siglip", device="cpu", **options)


@pytest.fixture(scope="module")
def finished(pictures, person, tmp_path_factory):
    tagger = opened(pictures, tmp_path_factory.mktemp("finished"), list(COLOURS), precision=0.8)
    for label in COLOURS:
        person.teach(tagger, label, 30)
        person.check(tagger, label)
    return tagger, tagger.finish()


@given(st.integers(0, 40), st.floats(0.1, 30), st.integers(0, 1000))
def test_the_learner_finds_the_mode_of_its_posterior(answers, scale, seed):
    generator = torch.Generator().manual_seed(seed)
    start, whole, focus = (torch.randn(40, *shape, generator=generator) for shape in ([1], [5], [1, 5]))
    y = (torch.rand(40, generator=generator) < 0.4).numpy()
    result = fit(Terms(scale * start, whole, focus), dict(enumerate(y[:answers].tolist())), "texts")
    design, weights = (
        np.hstack([whole, focus[:, 0], scale * start, np.ones((40, 1))]),
        result.weights[0].numpy(),
    )
    assert result.logits == pytest.approx(scale * start[:, 0].numpy() + design @ weights, abs=1e-3)
    variances = np.repeat([2.0, 3.5, 0.3, 1.5], [5, 5, 1, 1]) ** 2
    gradient = design[:answers].T @ (expit(result.logits) - y)[:answers] + weights / variances
    assert gradient == pytest.approx(0, abs=0.02 * max(scale, 1))


def test_answers_teach_a_label_whose_name_says_nothing(pictures, person, tmp_path):
    tagger, truth = (
        opened(pictures, tmp_path, ["red", "mystery"]),
        pd.read_csv(pictures / "test.csv")["green"],
    )
    before = average_precision_score(truth, tagger.finish().predict(pictures / "test", raw=True)[:, 1])
    asked = person.teach(tagger, "mystery", 60, about="green")
    after = average_precision_score(truth, tagger.finish().predict(pictures / "test", raw=True)[:, 1])
    assert len(set(asked)) == 60
    assert after > max(before + 0.1, 0.9)


def test_rows_that_check_never_teach_and_are_never_shown(pictures, person, tmp_path):
    tagger = opened(pictures, tmp_path)
    may_teach, may_check = (set(tagger.ask("red", 1000, check=check)) for check in (False, True))
    assert may_teach.isdisjoint(may_check) and may_teach | may_check == set(tagger.ids)
    assert len(may_check) / 600 == pytest.approx(0.3, abs=0.06)
    assert set(tagger.best("blue", 1000)) == may_teach

    before = tagger.finish().predict(pictures / "test", raw=True)
    person.answer(tagger, "red", 1000, check=True)
    assert tagger.ask("red", 5, check=True) == []
    assert np.array_equal(tagger.finish().predict(pictures / "test", raw=True), before)


def test_groups_stay_on_one_side_and_a_guarantee_counts_each_once(pictures, tmp_path):
    rows = pd.read_csv(pictures / "photos.csv")[["id"]].assign(patient=np.arange(600) // 5)
    tagger = mlcc.tag(rows, tmp_path, ["red"], images=pictures, group="patient", backbone=pictures / "siglip")
    patient = rows.set_index("id")["patient"]
    teach, check = (patient[tagger.ask("red", 1000, check=check)] for check in (False, True))
    assert set(teach).isdisjoint(check) and len(teach) + len(check) == DISTINCT
    tagger.set_goal(precision=0.8)
    assert sorted(patient[tagger.ask("red", 1000, check=True)]) == sorted(set(check))


def test_the_finished_run_is_an_ordinary_one(finished, pictures, cli, tmp_path):
    tagger, run = finished
    truth = pd.read_csv(pictures / "test.csv", index_col=0)
    yes = mlcc.load(run.path).predict(pictures / "test", decisions=True) == 1
    assert ((yes & (truth == 1)).sum() / yes.sum(0) > 0.7).all()
    assert [(each.has_threshold, each.needs) for each in tagger.outcome] == [(True, "")] * 4

    stored = pd.read_csv(run.path / "probabilities.csv", index_col=0)
    assert stored.to_numpy() == pytest.approx(run.predict(pictures / "photos"), abs=0.02)
    done = cli("evaluate", run.path, pictures / "test.csv", "--json")
    assert json.loads(done.stdout)["map"] > 0.9
    assert cli(*shlex.split(tagger.next_command())[1:]).returncode == 0
    assert len(tagger.summary().splitlines()) < 30 and tagger.report_path.exists()


@pytest.mark.onnx
def test_the_run_is_exported(finished, pictures, cli, tmp_path):
    run = finished[1]
    assert cli("export", run.path, "--out", tmp_path / "model.onnx").returncode == 0
    assert (
        cli("predict", tmp_path / "model.onnx", pictures / "test", "--out", tmp_path / "p.csv").returncode
        == 0
    )
    served = pd.read_csv(tmp_path / "p.csv", index_col=0).to_numpy()
    assert served == pytest.approx(run.predict(pictures / "test"), abs=1e-3)


def test_an_answer_overrules_the_model_in_the_tags(pictures, person, tmp_path):
    tagger = opened(pictures, tmp_path)
    surest, next_surest = tagger.best("red", 2)
    tagger.answer(surest, "red", False)
    tagger.answer(next_surest, "red", None)
    person.check(tagger, "red")
    tagger.finish()
    tags = pd.read_csv(tagger.tags_path, index_col=0)
    assert (len(tags), tags["red"][surest], tags["red"][next_surest]) == (600, 0, 1)
    assert tagger.outcome[0].tagged == tags["red"].sum()
    assert surest not in tagger.best("red", 600)


def test_the_guide_runs(pictures, person, tmp_path, monkeypatch):
    """With colours for pets, and a tiny backbone that knows them."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(pictures / "photos", "photos")
    shutil.copy(pictures / "test/000.png", "photo.jpg")
    code = blocks("docs/guides/tag.md", "python")[0]
    code = code.replace('["cat", "dog"]', '["red", "blue"], backbone=backbone')
    names = {"backbone": pictures / "siglip", "look": lambda path, label: person.truth[label][path.name]}
    exec(code, names)
    truth = pd.read_csv(pictures / "test.csv")[["red", "blue"]][:1].to_numpy()
    assert names["probabilities"] == pytest.approx(truth, abs=0.3)


def attempts(tagger):
    return {
        name: len(own)
        for name, own in json.loads((tagger.path / "tagging.json").read_text())["attempts"].items()
    }


def test_only_a_new_test_of_a_guarantee_spends_risk(pictures, person, tmp_path):
    tagger = opened(pictures, tmp_path)
    person.answer(tagger, "red", 20, check=True)
    assert np.isnan(tagger.finish(precision=0.7).predict(pictures / "test", decisions=True)).all()
    assert attempts(tagger) == {} and all(each.needs for each in tagger.outcome)

    for label in tagger.labels:
        person.check(tagger, label)
    first = tagger.finish().calibrator.thresholds_
    tagger.add_label("green")
    assert tagger.finish().calibrator.thresholds_[:2] == pytest.approx(first)
    assert attempts(tagger) == {"red": 1, "blue": 1}

    person.teach(tagger, "red", 10)
    tags = tagger.tags_path.read_bytes()
    with pytest.raises(mlcc.InputError, match="'red'"):  # it would lose its promise
        tagger.finish()
    assert tagger.tags_path.read_bytes() == tags
    assert len(person.check(tagger, "red")) < 50  # most of the earlier answers serve again
    tagger.finish()
    assert attempts(tagger) == {"red": 2, "blue": 1}


@pytest.mark.parametrize("at_first", [70, 100])
def test_more_checks_never_take_a_promise_away(at_first, pictures, person, tmp_path):
    tagger = opened(pictures, tmp_path, ["red"], precision=0.8)
    person.teach(tagger, "red", 30)
    checked = person.answer(tagger, "red", at_first, check=True)
    (promised,) = tagger.finish().calibrator.thresholds_
    # Unsure answers count against the larger sample, whose test also has a fifth of the risk.
    tagger.answer_many("red", dict.fromkeys(tagger.ask("red", 1000, check=True)))
    (later,) = tagger.finish().calibrator.thresholds_
    assert attempts(tagger) == {"red": 2} and later <= promised

    tagger.answer_many("red", dict.fromkeys(checked, False))  # but a correction undoes the first test
    assert np.isnan(tagger.finish().calibrator.thresholds_).all()


def test_a_goal_may_be_chosen_after_the_checking(pictures, person, tmp_path):
    tagger = opened(pictures, tmp_path, ["red"])
    person.teach(tagger, "red", 30)
    person.answer(tagger, "red", 100, check=True)
    tagger.finish(precision=0.7)
    assert tagger.outcome[0].has_threshold


def test_a_goal_that_the_rows_cannot_support_says_how_many_would(pictures, person, tmp_path):
    tagger = opened(pictures, tmp_path, ["red"], recall=0.99)
    person.check(tagger, "red")
    tagger.finish()
    (outcome,) = tagger.outcome
    more = int(next(word for word in outcome.needs.replace(",", "").split() if word.isdigit()))
    # A recall of 99% takes 299 positives at the least, and 9% of the pictures are red and kept back.
    assert not outcome.has_threshold and 0.09 * (600 + more) > 299
    assert pd.read_csv(tagger.tags_path)["red"].count() == status_of(tagger, "red").checked
    assert outcome.needs in tagger.summary() and "fallback='estimate'" in tagger.summary()


@pytest.mark.parametrize(
    ("goal", "needed"), [({"recall": 0.99}, 321), ({"precision": 0.97}, 106), ({"specificity": 0.99}, 321)]
)
def test_too_few_rows_for_the_goal_are_pointed_out_before_the_checks(
    pictures, person, tmp_path, goal, needed
):
    tagger = opened(pictures, tmp_path, ["red"], **goal)
    person.teach(tagger, "red", 50)
    (target,) = goal.values()
    assert target**needed <= 0.8 * 0.05 < target ** (needed - 1)
    assert f"takes {needed} images" in status_of(tagger, "red").shortage
    tagger.set_goal(**dict.fromkeys(goal, 0.7))
    assert status_of(tagger, "red").shortage == ""


def test_a_common_label_with_a_poor_model_is_told_to_teach(pictures, person, tmp_path):
    tagger = opened(pictures, tmp_path, ["mystery"], precision=0.7)
    while count := status_of(tagger, "mystery").to_check:
        person.answer(tagger, "mystery", count, check=True, about="green")
    tagger.finish()
    assert tagger.outcome[0].needs.startswith("more teaching")
    assert "further round" not in tagger.report_path.read_text(encoding="utf-8")


def test_a_goal_with_no_guarantee_says_why_unchecked_labels_are_empty(pictures, tmp_path):
    tagger = opened(pictures, tmp_path, ["red"])
    tagger.finish()
    assert pd.read_csv(tagger.tags_path)["red"].notna().all() and "empty" not in tagger.summary()
    tagger.finish(f1=True)
    assert pd.read_csv(tagger.tags_path)["red"].isna().all()
    assert "empty" in tagger.summary() and "fallback" not in tagger.summary()


def test_a_fallback_alone_joins_the_stored_goal_and_costs_no_test(pictures, person, tmp_path, cli):
    tagger = opened(pictures, tmp_path, ["red"], recall=0.99)
    person.check(tagger, "red")
    tagger.finish()
    tests = attempts(tagger)
    done = cli(
        "tag", tagger.item(tagger.ids[0]).parent, "--out", tagger.path, "--finish", "--fallback", "estimate"
    )
    assert done.returncode == 0, done.stderr
    assert pd.read_csv(tagger.tags_path)["red"].notna().all() and attempts(tagger) == tests

    tagger = opened(pictures, tmp_path, ["red"], recall=0.99)  # the first command keeps it
    assert tagger.goal == {"recall": 0.99, "confidence": 0.95, "fallback": "estimate"}
    tagger.finish(fallback="no")
    with pytest.raises(mlcc.InputError, match="confidence"):
        tagger.finish(confidence=0.9)
    assert tagger.goal == {"recall": 0.99, "confidence": 0.95, "fallback": "no"}


def test_two_people_answer_while_the_features_are_extracted(pictures, person, tmp_path, monkeypatch):
    monkeypatch.setenv("MLCC_CACHE", str(tmp_path / "cache"))
    with opened(pictures, tmp_path / "run", wait=False) as tagger:
        threads = [threading.Thread(target=person.teach, args=(tagger, label, 30)) for label in tagger.labels]
        for thread in threads:
            thread.start()
        tagger.add_label("green")
        for thread in threads:
            thread.join()
        assert [each.yes + each.no for each in tagger.status()] == [30, 30, 0]
        mine = tagger.ask("green", 5)
        assert set(mine).isdisjoint(tagger.ask("green", 5, exclude=mine))
        tagger.wait()
        assert (tagger.progress.done, tagger.progress.can_check) == (DISTINCT, True)
        assert opened(pictures, tmp_path / "run").ask("red") == tagger.ask("red")


def test_texts_go_from_names_to_a_run(tmp_path):
    rows, person = sentences(), Person.of_sentences()
    tagger = mlcc.tag(rows[["body"]], tmp_path, list(TOPICS), text="body", device="cpu")
    assert all(person.truth[label][list(map(tagger.item, tagger.best(label, 30)))].all() for label in TOPICS)
    for label in TOPICS:
        person.teach(tagger, label, 20)
        person.check(tagger, label)
    run = tagger.finish()
    assert run.predict(["I would love some noodles", ""], decisions=True)[0].tolist() == [1, 0, 0]
    stored = pd.read_csv(tmp_path / "probabilities.csv", index_col=0).to_numpy()
    assert stored[:30] == pytest.approx(run.predict(rows[:30]), abs=0.02)
    assert average_precision_score(rows[list(TOPICS)], stored) > 0.95


def test_slips_are_refused_and_change_nothing(pictures, tmp_path):
    tagger = opened(pictures, tmp_path / "run")
    key, stored = tagger.ids[0], (tmp_path / "run/tagging.json").read_bytes()
    strangers = pd.DataFrame({"id": [str(pictures / f"test/00{row}.png") for row in (0, 1)], "red": [1, 0]})
    for slip in (
        lambda: tagger.ask("rde"),
        lambda: tagger.item("../photos.csv"),
        lambda: tagger.answer(key, "red", "no"),
        lambda: tagger.answer_many("red", {key: True, "nobody.png": False}),
        lambda: tagger.add_label("Red"),
        lambda: tagger.add_label(" "),
        lambda: tagger.set_goal(precision=2),
        lambda: tagger.set_goal(row_recall=0.9),
        lambda: tagger.finish(precission=0.9),
        lambda: opened(pictures, tmp_path / "new", epochs=3),
        lambda: opened(pictures, tmp_path / "new", descriptions={"teal": "blue-green"}),
        lambda: opened(pictures, pictures),
        lambda: opened(pictures, tmp_path / "new", labels=strangers),
        lambda: mlcc.tag(sentences()[["body"]][:9], tmp_path / "new", ["food"], "body"),
        lambda: mlcc.tag(sentences()[["body"]].assign(id="a"), tmp_path / "new", ["food"], "body", id="id"),
        lambda: mlcc.tag(pictures / "photos", tmp_path / "run", backbone="tiny"),
    ):
        with pytest.raises(InputError):
            slip()
    assert tagger.answers("red") == {} and not (tmp_path / "new").exists()
    assert (tmp_path / "run/tagging.json").read_bytes() == stored
