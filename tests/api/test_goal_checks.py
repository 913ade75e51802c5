"""`evaluate` with a calibrator names the labels and slices that miss its goal beyond noise."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

import mlcc
from tests.sparse.simulated import top

NAMES = ["cat", "dog", "fox"]


def draw(seed, rows=3000, *, night=0.0):
    """True labels, scores and slices. At night, dog's positives score lower by `night`."""
    rng = np.random.default_rng(seed)
    y, time = rng.random((rows, 3)) < 0.3, rng.choice(["day", "night"], rows, p=[0.85, 0.15])
    z = 2.5 * y - 2 + rng.normal(size=y.shape)
    z[:, 1] -= night * y[:, 1] * (time == "night")
    return y.astype(float), expit(z), time


def missed(result):
    return [(check.label, check.slice, check.rate) for check in result.missed_goals]


def fitted(night=0.0, **goal):
    y, p, _ = draw(2, night=night)
    return mlcc.Calibrator(**goal).fit(p, y, labels=NAMES)


def test_a_slice_that_misses_is_named_though_all_rows_meet_the_goal():
    calibrator, (y, p, time) = fitted(night=1, recall=0.9), draw(1, night=1)
    result = mlcc.evaluate(y, p, labels=NAMES, by=time, calibrator=calibrator)
    assert missed(result) == [("dog", "night", "recall")]
    found = calibrator.predict(p)[(time == "night") & (y[:, 1] == 1), 1]
    assert (result.missed_goals[0].value, result.missed_goals[0].trials) == (approx(found.mean()), len(found))
    assert "dog in the slice night" in result.to_dict()["answer"]["headline"]


def test_a_label_that_misses_on_all_rows_is_named_once():
    y, p, time = draw(1, night=1)
    p[:, 1] /= 4
    result = mlcc.evaluate(y, p, labels=NAMES, by=time, calibrator=fitted(recall=0.9))
    assert {("dog", None, "recall"), ("dog", "night", "recall")} <= set(missed(result))
    assert result.to_dict()["answer"]["headline"].count("dog") == 1


def test_goals_that_are_just_met_are_seldom_called_missed_among_many_slices():
    calibrator, false_alarms = fitted(recall=0.9), 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = rng.random((1500, 3)) < 0.5
        p = np.where(y & (rng.random(y.shape) < 0.9), 0.99, rng.uniform(0, 0.01, y.shape))
        result = mlcc.evaluate(y, p, labels=NAMES, by=list("abcdef") * 250, calibrator=calibrator)
        assert sum(check.value < check.goal for check in result.goal_checks) > 1
        false_alarms += bool(result.missed_goals)
    assert false_alarms <= 4


def test_one_patient_with_many_films_counts_once():
    calibrator, (y, p, _) = fitted(recall=0.9), draw(1)
    y[:300, 0], p[:300, 0] = 1, 0.001
    patient = np.maximum(np.arange(len(y)), 299)
    assert missed(mlcc.evaluate(y, p, labels=NAMES, calibrator=calibrator)) == [("cat", None, "recall")]
    assert missed(mlcc.evaluate(y, p, labels=NAMES, calibrator=calibrator, groups=patient)) == []


@pytest.mark.parametrize("sparse", [False, True])
def test_a_three_way_recall_counts_referred_entries_as_found(sparse):
    def given(p):
        return top(p, 3) if sparse else p

    (y, p, _), (new_y, new_p, _) = draw(0), draw(1)
    calibrator = mlcc.Calibrator(precision=0.9, recall=0.97, sparse=sparse).fit(given(p), y, labels=NAMES)
    result = mlcc.evaluate(new_y, given(new_p), labels=NAMES, calibrator=calibrator)
    assert len(result.goal_checks) == 6 and missed(result) == []
    assert min(check.value for check in result.goal_checks if check.rate == "recall") > 0.96
    new_y[::3, 2] = 0
    result = mlcc.evaluate(new_y, given(new_p), labels=NAMES, calibrator=calibrator)
    assert missed(result) == [("fox", None, "precision")]


def test_each_label_is_held_to_its_own_goal():
    calibrator, (y, p, _) = fitted(f1=True, goals={"dog": {"specificity": 0.95}}), draw(1)
    checks = mlcc.evaluate(y, p, labels=NAMES, calibrator=calibrator).goal_checks
    assert [(check.label, check.rate, check.goal) for check in checks] == [("dog", "specificity", 0.95)]


def test_the_next_step_protects_the_slice_and_the_gate_then_passes(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, part in enumerate(("new", "old"), 1):
        y, p, time = draw(seed, night=1)
        ids = pd.Index([f"r{row}" for row in range(len(y))], name="id")
        pd.DataFrame(p, ids, NAMES).to_csv(f"{part}.csv")
        pd.DataFrame(y, ids, NAMES).assign(time=time, side=["left", "right"] * 1500).to_csv(
            f"{part}-truth.csv"
        )
    cli("calibrate", "old.csv", "old-truth.csv", "--recall", 0.9, "--out", "c.json")
    cli("calibrate", "old.csv", "old-truth.csv", "--recall", 0.9, "--by", "time", "--out", "sliced.json")
    command = "evaluate", "new.csv", "new-truth.csv", "--fail-if", "missed_goals>0"
    done = cli(*command, "--calibrator", "c.json", "--by", "time", "--report", "page.html")
    assert done.returncode == 3 and "--by time" in done.stdout.splitlines()[-1]
    assert 'id="missed-goals"' in (tmp_path / "page.html").read_text(encoding="utf-8")

    for flags, others in (((), set()), (("--by", "side"), {"left", "right"})):
        done = cli(*command, "--calibrator", "sliced.json", "--json", *flags)
        assert done.returncode == 0
        assert {check["slice"] for check in json.loads(done.stdout)["goal_checks"]} == {
            None,
            "day",
            "night",
            *others,
        }
    assert cli(*command).returncode == 2  # there is no goal to miss


def test_fibrosis_misses_its_recall_on_ap_films(shared):
    folder = shared / "data/chest-xray"
    scores = pd.read_csv(folder / "preds.csv", index_col=0).rename(
        columns=lambda name: name.removeprefix("prob_")
    )
    films = pd.read_csv(folder / "labels.csv", index_col=0).loc[scores.index]
    y, p, patient, view = (
        each.to_numpy() for each in (films[scores.columns], scores, films["patient"], films["view"])
    )
    old, new = patient % 2 == 0, patient % 2 == 1
    calibrator = mlcc.Calibrator("beta", recall=0.9)
    with pytest.warns(UserWarning, match="Hernia"):
        calibrator.fit(p[old], y[old], labels=scores.columns, groups=patient[old])
    result = mlcc.evaluate(
        y[new], p[new], labels=scores.columns, groups=patient[new], by=view[new], calibrator=calibrator
    )
    assert missed(result) == [("Fibrosis", "AP", "recall")]


@pytest.mark.parametrize("fallback", [None, "no", "estimate"])
def test_a_gate_on_the_goal_of_a_label_with_no_promise_cannot_pass(cli, tmp_path, monkeypatch, fallback):
    monkeypatch.chdir(tmp_path)
    y, p, _ = draw(0, 600)
    pd.DataFrame(p, columns=NAMES).to_csv("s.csv", index=False)
    pd.DataFrame(y, columns=NAMES).to_csv("y.csv", index=False)
    goals = {"dog": {"recall": 0.9999}, "fox": {"f1": True}}
    with warnings.catch_warnings(action="ignore"):
        mlcc.Calibrator(recall=0.8, goals=goals, fallback=fallback).fit(p, y, labels=NAMES).save("c.json")
    command = "evaluate", "s.csv", "y.csv", "--calibrator", "c.json", "--fail-if"
    assert [cli(*command, f"missed_goals[{name}]>0").returncode for name in NAMES] == [0, 2, 2]
