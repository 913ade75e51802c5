"""New scores that are not of the kind that was fitted."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.score_sets import SCORE_SETS, halves, read_score_set
from mlcc import Calibrator, InputError
from mlcc.testing.curves import log_loss, overconfident

NAMES = ["cat", "dog", "car"]
Z, Y = overconfident(2000, 3)
P = expit(Z)
TWICE = "calibrating twice"
CONTRADICTED = "contradict the prevalence"


def write(path, values):
    pd.DataFrame(values, columns=NAMES).to_csv(path, index_label="id")
    return path


@pytest.fixture(scope="module")
def fitted():
    return Calibrator().fit(P, Y, labels=NAMES)


@pytest.mark.parametrize("name", ["once.csv", "once.parquet"])
def test_apply_refuses_its_own_output_and_keeps_the_promise_on_the_scores(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Calibrator(recall=0.9).fit(P, Y, labels=NAMES).save("c.json")
    for rows in (1, len(P)):
        assert cli("apply", "c.json", write("s.csv", P[:rows]), "--out", name).returncode == 0
        twice = cli("apply", "c.json", name, "--decisions", "--out", "d.csv")
        assert twice.returncode == 2 and TWICE in twice.stderr and not (tmp_path / "d.csv").exists()
    assert cli("apply", "c.json", "s.csv", "--decisions", "--out", "d.csv").returncode == 0
    assert pd.read_csv("d.csv")[NAMES].to_numpy()[Y == 1].mean() >= 0.9


def test_a_calibrator_of_calibrated_scores_is_applied_without_the_check(cli, fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted.save("first.json")
    cli("apply", "first.json", write("s.csv", P), "--out", "once.csv")
    second = Calibrator("platt").fit(fitted.predict_proba(P), Y, labels=NAMES)
    second.save("second.json")
    assert "pass --no-check" in cli("apply", "second.json", "once.csv", "--out", "p.csv").stderr
    assert cli("apply", "second.json", "once.csv", "--out", "p.csv", "--no-check").returncode == 0
    expected = second.predict_proba(fitted.predict_proba(P))
    assert pd.read_csv("p.csv")[NAMES].to_numpy() == pytest.approx(expected)


def test_an_array_that_came_out_is_known_again(fitted):
    output = fitted.predict_proba(P[:2])
    for again in (output, output.astype(np.float32), pd.DataFrame(output, columns=NAMES)):
        with pytest.raises(InputError, match=TWICE):
            fitted.predict(again)
    lists, truth = (
        [dict(zip(NAMES, row, strict=True)) for row in P[:200]],
        pd.DataFrame(Y[:200], columns=NAMES),
    )
    of_lists = Calibrator("shared-platt", sparse=True).fit(lists, truth)
    with pytest.raises(InputError, match=TWICE):
        of_lists.predict(of_lists.predict_proba(lists[:2]))


def test_a_retrained_model_is_not_said_to_be_calibrated_twice(fitted):
    """Its scores are sound, so they look like the old calibrator's output."""
    z, y = overconfident(2000, 3, seed=1)
    retrained = expit(z / 2)
    with pytest.raises(InputError, match="retrained model, fit a calibrator") as error:
        fitted.predict_proba(retrained)
    assert TWICE not in str(error.value)
    refitted = Calibrator("platt").fit(retrained, y).predict_proba(retrained)
    assert log_loss(refitted, y) < log_loss(fitted.predict_proba(retrained, check=False), y) - 0.01


def test_evaluate_measures_what_calibrating_twice_does(cli, fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted.save("c.json")
    cli("apply", "c.json", write("s.csv", P), "--out", "once.csv")
    done = cli("evaluate", "once.csv", write("y.csv", Y), "--calibrator", "c.json", "--json")
    twice = fitted.predict_proba(fitted.predict_proba(P), check=False)
    assert TWICE in done.stderr
    assert json.loads(done.stdout)["log_loss"] == pytest.approx(log_loss(twice, Y))


@pytest.mark.parametrize("name", SCORE_SETS)
def test_real_scores_are_not_taken_for_calibrated_ones(shared, name):
    first, second = halves(read_score_set(name, shared / "data"))
    fit = Calibrator().fit(first.scores, np.where(first.truth < 0, np.nan, first.truth))
    output = fit.predict_proba(second.scores)
    with pytest.raises(InputError, match=TWICE):
        fit.predict_proba(output)


@pytest.mark.parametrize("goal", [{}, {"f1": True}, {"recall": 0.9}, {"precision": 0.7}])
def test_the_thresholds_decide_alike_on_both_scales(goal):
    fit = Calibrator(**goal).fit(P, Y)
    assert (fit.predict(P) == (fit.predict_proba(P) >= fit.calibrated_thresholds_)).all()


def test_a_prevalence_that_is_true_of_the_rows_passes_and_a_false_one_does_not(fitted):
    z, y = overconfident(6000, 3, seed=1)
    kept = (y[:, 0] == 0) | (np.arange(len(y)) % 5 == 0)
    declared = {"cat": y[kept, 0].mean()}
    fitted.predict_proba(expit(z[kept]), prevalence=declared)
    fitted.predict_proba(expit(z[:5]), prevalence=declared)  # too few rows to contradict anything
    with pytest.raises(InputError, match=f"{CONTRADICTED}: 'cat' averages"):
        fitted.predict_proba(expit(z[kept] + 3), prevalence=declared)
    refitted = Calibrator("platt").fit(expit(z[kept] + 3), y[kept])
    assert refitted.predict_proba(expit(z[kept] + 3))[:, 0].mean() == pytest.approx(
        declared["cat"], abs=0.005
    )


@pytest.mark.parametrize("flags", [[], ["--decisions"]])
def test_ap_films_differ_from_pa_films_by_more_than_prevalence(cli, shared, tmp_path, flags):
    films = read_score_set("chest-xray", shared / "data", by="view")
    pa, ap = (films.take(np.flatnonzero(films.slices == view)) for view in ("PA", "AP"))
    Calibrator().fit(pa.scores, pa.truth, labels=films.labels).save(tmp_path / "c.json")
    for name, values in {"s.csv": ap.scores, "y.csv": ap.truth}.items():
        pd.DataFrame(values, columns=films.labels).to_csv(tmp_path / name, index_label="id")
    arguments = (tmp_path / "s.csv", "--prevalence", tmp_path / "y.csv", "--out", tmp_path / "out.csv")
    result = cli("apply", tmp_path / "c.json", *arguments, *flags)
    assert result.returncode == 2 and not (tmp_path / "out.csv").exists()
    assert "'Edema' averages 19.6% where 3.9% was declared" in result.stderr
