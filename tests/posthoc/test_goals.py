"""A goal for each label, fallbacks, two thresholds, and thresholds for each slice."""

import inspect
import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.model_selection import GridSearchCV

import mlcc
from mlcc import Calibrator, InputError
from mlcc.calibration.thresholds.goals import GOAL_PARAMETERS
from mlcc.calibration.thresholds.rules import PER_LABEL_GUARANTEES
from mlcc.sampling.bounds import BIN_FOR_GUARANTEE
from mlcc.testing.curves import overconfident
from tests.sparse.simulated import as_dicts, as_names, world

pytestmark = pytest.mark.filterwarnings("ignore:No threshold", "ignore:every score reaches")

NAMES = ["cat", "dog", "car", "bus"]
Z, Y = overconfident(1500)
P = expit(Z)


def fit(curve="pooled-beta", rows=slice(None), by=None, **parameters):
    return Calibrator(curve, **parameters).fit(P[rows], Y[rows], labels=NAMES, by=by)


def test_every_guarantee_has_a_test_on_answers():
    assert set(BIN_FOR_GUARANTEE) == set(PER_LABEL_GUARANTEES)


def test_every_goal_is_a_parameter_and_a_flag(cli):
    assert set(GOAL_PARAMETERS) <= set(inspect.signature(Calibrator).parameters)
    flags = cli("calibrate", "--help").stdout.split()
    assert {f"--{name.replace('_', '-')}" for name in GOAL_PARAMETERS} <= set(flags)


@pytest.mark.parametrize(
    ("curve", "sparse"), [("pooled-beta", False), ("joint", False), ("pooled-beta", True)]
)
def test_a_label_decides_as_if_its_own_goal_were_the_only_one(curve, sparse):
    own = {"cat": {"recall": 0.9}, "dog": {"precision": 0.7, "recall": 0.9}, "car": {"miss_cost": 4}}

    def decisions(**goal):
        found = Calibrator.from_dict(fit(curve, sparse=sparse, **goal).to_dict()).predict(P)
        return found.toarray() if sparse else found

    mixed = decisions(f1=True, goals=own)
    for column, goal in enumerate([*own.values(), {"f1": True}]):
        np.testing.assert_array_equal(mixed[:, column], decisions(**goal)[:, column])


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ({"goals": {"cats": {"recall": 0.9}}}, "'cat'"),
        ({"goals": {"cat": {"recal": 0.9}}}, "'recall'"),
        ({"goals": {"cat": 0.9}}, "'cat'"),
        ({"goals": {"cat": {"recall": 90}}}, "'cat'"),
        ({"goals": {"cat": {"recall": 0.9, "f1": True}}}, "f1 and recall"),
        ({"goals": ["cat"]}, "goals"),
        ({"row_recall": 0.9, "goals": {"cat": {"f1": True}}}, "row_recall"),
        ({"recall": 0.9, "fallback": "maybe"}, "estimate"),
        ({"precision": 0.6, "goals": {"cat": {"recall": 0.9}}, "hierarchy": {"cat": "dog"}}, "'dog'"),
    ],
)
def test_goals_that_cannot_be_kept_are_refused(parameters, named):
    with pytest.raises(InputError, match=named):
        fit(**parameters)


def test_a_table_of_goals_is_the_mapping(tmp_path):
    path = tmp_path / "goals.csv"
    path.write_text(
        "Label;Recall;miss-cost;F1;confidence\ncat;0,9;;;0,8\ndog;85%;;no;\ncar;;;yes;\nbus;;;;\n"
    )
    own = {"cat": {"recall": 0.9, "confidence": 0.8}, "dog": {"recall": 0.85}, "car": {"f1": True}}
    assert fit(miss_cost=2, goals=path).to_dict() == fit(miss_cost=2, goals=own).to_dict()
    for text in (
        "label,recal\ncat,0.9",
        "label,recall\ncat,high",
        "label,recall\ncat,0.9\ncat,0.8",
        "a,b\n1,2",
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=r"goals\.csv"):
            fit(goals=path)


@pytest.mark.parametrize(("fallback", "decision"), [("no", 0), ("yes", 1)])
def test_a_fallback_decides_only_where_nothing_is_promised(fallback, decision):
    goal = {"recall": 0.8, "goals": {"dog": {"recall": 0.9999}}}
    plain, filled = fit(**goal), fit(**goal, fallback=fallback)
    np.testing.assert_array_equal(filled.predict(P), np.nan_to_num(plain.predict(P), nan=decision))
    assert list(filled.not_promised_) == list(plain.no_threshold_) == ["dog"]
    assert filled.no_threshold_ == {}


@pytest.mark.parametrize("goal", ["recall", "precision", "specificity"])
def test_the_estimate_is_the_best_threshold_that_meets_the_goal_on_the_rows(goal):
    rows = slice(25)
    calibrator = fit(rows=rows, fallback="estimate", **{goal: 0.9})
    assert list(calibrator.not_promised_) == NAMES
    for scores, y, said in zip(P[rows].T, Y[rows].T, calibrator.predict(P[rows]).T, strict=True):
        rate = {
            "recall": lambda yes, y=y: recall_score(y, yes),
            "precision": lambda yes, y=y: precision_score(y, yes, zero_division=1),
            "specificity": lambda yes, y=y: recall_score(1 - y, 1 - yes),
        }[goal]
        meeting = [(scores >= cut).sum() for cut in [*scores, 2] if rate(1 * (scores >= cut)) >= 0.9]
        assert said.sum() == (min if goal == "recall" else max)(meeting)


def test_with_a_fallback_scikit_learns_scorers_compare_goals():
    grid = [{"recall": [0.5, 0.999]}, {"f1": [True]}]
    search = GridSearchCV(Calibrator(fallback="estimate"), grid, scoring="f1_macro", cv=2).fit(P, Y)
    decisions = Calibrator(recall=0.999, fallback="estimate").fit(P[750:], Y[750:]).predict(P[:750])
    assert search.cv_results_["split0_test_score"][1] == f1_score(Y[:750], decisions, average="macro")


def test_two_thresholds_are_those_of_each_goal_at_half_the_risk():
    both = fit(precision=0.8, recall=0.95, confidence=0.9)
    upper, lower = (
        fit(**goal, confidence=0.95).thresholds_ for goal in ({"precision": 0.8}, {"recall": 0.95})
    )
    assert (lower < upper).all()
    np.testing.assert_array_equal([both.thresholds_, both.no_below_], [upper, lower])
    np.testing.assert_array_equal(both.predict(P), np.select([upper <= P, lower > P], [1, 0], np.nan))


def test_thresholds_that_cross_leave_nothing_to_people():
    both = fit(precision=0.5, recall=0.2)
    np.testing.assert_array_equal(both.predict(P), fit(precision=0.5, confidence=0.975).predict(P))


@pytest.mark.parametrize("fallback", [None, "no", "yes"])
def test_the_side_that_cannot_be_promised_goes_to_people(fallback):
    never_yes = fit(precision=0.9999, recall=0.9, fallback=fallback).predict(P)
    never_no = fit(precision=0.7, recall=0.9999, fallback=fallback).predict(P)
    assert set(never_yes[~np.isnan(never_yes)]) == {0} and np.isnan(never_yes).any()
    assert set(never_no[~np.isnan(never_no)]) == {1} and np.isnan(never_no).any()


def test_both_halves_hold_together():
    """Each label is a draw. With positives N(2, 1) and negatives N(0, 1), its true rates are known."""
    rng = np.random.default_rng(0)
    y = rng.random((800, 400)) < 0.3
    fitted = Calibrator("shared-temperature", logits=True, precision=0.8, recall=0.9, confidence=0.8)
    fitted.fit(rng.normal(size=y.shape) + 2 * y, y)
    found, false = 0.3 * norm.sf(fitted.thresholds_ - 2), 0.7 * norm.sf(fitted.thresholds_)
    broken = (found / (found + false) < 0.8) | (norm.sf(fitted.no_below_ - 2) < 0.9)
    assert len(fitted.not_promised_) < 40
    assert 0.03 < broken.mean() <= 0.2


def test_the_assessment_counts_a_referred_positive_as_found():
    assessment = Calibrator(precision=0.8, recall=0.95).assess(P, Y, labels=NAMES)
    said = assessment.decided.decisions
    assert assessment.referred == {"entries": np.isnan(said).mean(), "rows": np.isnan(said).any(1).mean()}
    assert assessment.per_label["cat"]["as_promised"]["recall"] == recall_score(Y[:, 0], said[:, 0] != 0)
    assert f"{np.isnan(said).mean():.1%}" in str(assessment).splitlines()[0]


def test_a_grouped_promise_is_judged_by_group():
    groups = np.minimum(np.arange(len(P)), 700)  # one group holds over half of the rows
    assessment = Calibrator(recall=0.8).assess(P, Y, labels=NAMES, groups=groups)
    positives = pd.DataFrame({"found": assessment.decided.decisions[:, 0] == 1, "group": groups})[
        Y[:, 0] == 1
    ]
    by_group = positives.groupby("group").found.mean().mean()
    assert assessment.per_label["cat"]["as_promised"]["recall"] == pytest.approx(by_group)
    assert assessment.per_label["cat"]["recall"] == pytest.approx(positives.found.mean())
    assert "new group" in assessment.to_dict()["goal"]["promised"]


SITES = np.array(["north", "south"] * 745 + ["tiny"] * 10)


@pytest.mark.parametrize("goal", [{"recall": 0.8}, {"precision": 0.7, "recall": 0.9}])
def test_each_slice_gets_the_thresholds_of_its_own_rows(goal):
    calibrator = pickle.loads(pickle.dumps(fit(by=SITES, **goal)))
    decisions = calibrator.predict(P, by=SITES)
    assert calibrator.slices_ == ["north", "south", "tiny"]
    for site in calibrator.slices_:
        rows = site == SITES
        np.testing.assert_array_equal(decisions[rows], fit(rows=rows, **goal).predict(P[rows]))
    np.testing.assert_array_equal(calibrator.predict_proba(P), fit().predict_proba(P))
    assert np.isnan(decisions[-10:]).all() and np.isnan(calibrator.predict(P[:1], by=["east"])).all()
    with pytest.raises(InputError, match="by="):
        calibrator.predict(P)


def test_top_k_scores_take_slices_and_two_thresholds():
    true, listed = world(1500, 12, 6)
    scores, y, goal = as_dicts(listed), as_names(true), {"precision": 0.3, "recall": 0.4, "sparse": True}
    assessment = Calibrator(**goal).assess(scores, y, by=SITES)
    north = Calibrator(**goal).fit(scores[:-10:2], y[:-10:2]).predict(scores[:-10:2])
    assert any(1 in row.values() for row in north)
    np.testing.assert_equal(assessment.calibrator.predict(scores, by=SITES)[:-10:2], north)
    assert "north" in str(assessment) and assessment.to_dict()["slices"]["tiny"]["rows"] == 10


def test_an_unseen_slice_gets_the_fallback_of_all_rows():
    said = fit(by=SITES, recall=0.8, fallback="estimate").predict(P, by=["east"] * len(P))
    assert recall_score(Y, said, average=None) == pytest.approx(0.8, abs=0.01)


def test_bands_are_stored_and_read_from_a_frame_or_a_row():
    frame = pd.DataFrame(P, columns=NAMES).assign(age=np.arange(len(P)) % 80)
    fitted = Calibrator(recall=0.8).fit(frame, pd.DataFrame(Y, columns=NAMES), by="age:40")
    calibrator = Calibrator.from_dict(json.loads(json.dumps(fitted.to_dict())))
    decisions, young = calibrator.predict(frame), frame.age < 40
    np.testing.assert_array_equal(decisions[young], calibrator.for_slice("age<40").predict(P[young]))
    assert [list(calibrator.predict(row).values()) for row in frame[:80].to_dict("records")] == decisions[
        :80
    ].tolist()


def test_slices_are_cross_fitted_and_evaluated_with_their_own_thresholds():
    scores = np.where((SITES == "south")[:, None], P / 4, P)
    calibrator = Calibrator(recall=0.8)
    assessment = calibrator.assess(scores, Y, labels=NAMES, by=SITES)
    south = assessment.to_dict()["slices"]["south"]["per_label"]
    assert min(each["as_promised"]["recall"] for each in south.values()) > 0.78
    assert recall_score(Y[1::2], calibrator.fit(scores, Y).predict(scores[1::2]), average="macro") < 0.78
    result = mlcc.evaluate(Y, scores, calibrator=assessment.calibrator, by=SITES)
    assert result.slices["south"].macro_recall > 0.8


@pytest.mark.parametrize("scale", [1e-3, 30, 1e3])
@pytest.mark.parametrize("curve", ["pooled-beta", "isotonic"])
def test_logits_of_any_scale_are_calibrated_alike(curve, scale):
    z = Z.clip(-9, 9)
    ordinary, scaled = (Calibrator(curve, logits=True).assess(z * each, Y) for each in (1, scale))
    assert scaled.after.log_loss == pytest.approx(ordinary.after.log_loss, rel=0.01)
    assert (scaled.calibrator.predict(z * scale) == ordinary.calibrator.predict(z)).mean() > 0.98


def test_the_example_of_a_grid_search_over_goals():
    ran = runpy.run_path(str(Path(__file__).parents[2] / "examples/grid_search.py"))
    X, y, test, f2 = (ran[name] for name in ("X", "y", "test", "f2"))
    assert np.isfinite(ran["search"].cv_results_["mean_test_score"]).all()
    assert f2(ran["calibrator"], ran["scores_of"](test), y[test]) > f2(ran["forest"], X[test], y[test]) + 0.05


def test_on_very_many_top_k_entries_the_folds_share_their_work_and_agree(monkeypatch):
    true, listed = world(1500, 40, 8)
    separate = Calibrator("ranked", sparse=True).assess(as_dicts(listed), as_names(true))
    monkeypatch.setattr("mlcc.calibration.curves.top_k._MANY_ENTRIES", 0)
    shared = Calibrator("ranked", sparse=True).assess(as_dicts(listed), as_names(true))
    assert shared.after.log_loss == pytest.approx(separate.after.log_loss, abs=5e-4)
    assert abs(shared.probabilities - separate.probabilities).mean() < 1e-3
