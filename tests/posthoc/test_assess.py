"""`Calibrator.assess` and `Calibrator.score`."""

import json

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import expit
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from mlcc import Calibrator, InputError
from mlcc.posthoc import cross_fit
from mlcc.testing.curves import log_loss, overconfident

NAMES = ["cat", "dog", "car", "bus"]
Z, Y = overconfident(300)
P = expit(Z)


@pytest.mark.parametrize(("scores", "logits"), [(P, False), (Z, True)])
def test_the_figures_are_those_of_the_cross_fitted_probabilities(scores, logits):
    calibrator = Calibrator(logits=logits)
    assessment, p = calibrator.assess(scores, Y), cross_fit(calibrator, scores, Y)
    assert assessment.probabilities == pytest.approx(p)
    assert assessment.before.log_loss == pytest.approx(log_loss(P, Y))
    assert assessment.changes["log_loss"].value == pytest.approx(log_loss(p, Y) - log_loss(P, Y))
    assert assessment.after.micro_recall == pytest.approx((p >= 0.5)[Y == 1].mean())
    assert assessment.helps
    assert not hasattr(calibrator, "labels_")
    assert assessment.calibrator.to_dict() == calibrator.fit(scores, Y).to_dict()


def test_the_command_prints_the_same_assessment(cli, tmp_path):
    for name, values in {"s.parquet": P, "y.parquet": Y}.items():
        pd.DataFrame(values, columns=NAMES).to_parquet(tmp_path / name, index=False)
    command = [
        "calibrate",
        tmp_path / "s.parquet",
        tmp_path / "y.parquet",
        "--out",
        tmp_path / "c.json",
        "--f1",
    ]
    assessment = Calibrator(f1=True).assess(P, Y, labels=NAMES)
    assert json.loads(cli(*command, "--json").stdout) == assessment.to_dict()
    assert cli(*command).stdout.splitlines()[:-1] == str(assessment).splitlines()[:-1]


def test_one_group_cannot_be_assessed():
    assessment = Calibrator().assess(P, Y, groups=np.zeros(300))
    assert (assessment.cross_fitted, assessment.helps, assessment.changes) == (False, None, {})
    assert (assessment.probabilities == P).all()
    assert "cannot be told" in str(assessment)


def test_score_is_minus_the_log_loss_of_the_known_entries_matched_by_name():
    fitted, y = Calibrator().fit(P[:200], Y[:200], labels=NAMES), np.where(P > 0.99, np.nan, Y)[200:]
    scores, truth = (pd.DataFrame(values, columns=NAMES) for values in (P[200:], y))
    assert fitted.score(scores[NAMES[::-1]], truth) == pytest.approx(
        -log_loss(fitted.predict_proba(scores), y)
    )


def test_searches_need_no_scorer():
    shifted = expit(Z + 3)  # which a temperature cannot undo
    search = GridSearchCV(Calibrator(), {"curve": ["temperature", "platt"]}, cv=2).fit(shifted, Y)
    assert search.best_params_ == {"curve": "platt"}
    expected = -log_loss(Calibrator().fit(P[150:], Y[150:]).predict_proba(P[:150]), Y[:150])
    assert cross_val_score(make_pipeline(Calibrator()), P, Y, cv=2)[0] == pytest.approx(expected)
    with sklearn.config_context(enable_metadata_routing=True):
        assert cross_val_score(Calibrator(), P, Y, cv=2)[0] == pytest.approx(expected)


def test_feature_names_exist_only_where_the_labels_have_names(tmp_path):
    Calibrator().fit(pd.DataFrame(P, columns=NAMES), Y).save(tmp_path / "c.json")
    assert Calibrator.load(tmp_path / "c.json").feature_names_in_.tolist() == NAMES
    assert not hasattr(Calibrator().fit(P, Y), "feature_names_in_")
    assert not hasattr(Calibrator(), "feature_names_in_")


def test_probabilities_given_for_logits_are_refused_unless_they_could_be_logits():
    fitted = Calibrator("platt", logits=True).fit(Z, Y)
    for rows in (P[:4], P):
        with pytest.raises(InputError, match=r"fitted on logits.*check=False"):
            fitted.predict_proba(rows)
    assert fitted.predict_proba(P, check=False)[:1] == pytest.approx(fitted.predict_proba(P[:1]))
    assert fitted.predict_proba(np.zeros_like(P)).std(axis=0) == pytest.approx(0)
    narrow = 0.5 + Z / (4 * Z.std())
    fitted.fit(narrow, Y).predict_proba(narrow[((narrow > 0) & (narrow < 1)).all(axis=1)])


def test_better_probabilities_at_the_cost_of_f1_are_a_trade_off():
    rng = np.random.default_rng(0)
    true = rng.normal(-3, 1.5, (4000, 2))
    scores, y = expit(true + 1.5), rng.random(true.shape) < expit(true)
    assessment = Calibrator().assess(scores, y)
    assert (assessment.verdict, assessment.helps) == ("mixed", False) and "macro_f1" in assessment.worse
    text = " ".join(str(assessment).split())
    assert text.startswith("Calibrating is a trade-off") and "--f1" in text
    assert Calibrator(f1=True).assess(scores, y).verdict == "better"


@pytest.mark.parametrize("sparse", [False, True])
def test_a_threshold_that_needs_all_the_rows_is_still_measured_on_all(sparse):
    """A recall of 0.9 needs 29 positives, which four folds of these lack."""
    rng = np.random.default_rng(0)
    y = np.arange(300)[:, None] < [30, 150]
    scores = rng.uniform(0.01, 0.6, y.shape) + 0.35 * y
    assessment = Calibrator(recall=0.9, sparse=sparse).assess(scores, y, labels=["rare", "common"])
    assert assessment.flattered == ["rare"]
    assert assessment.per_label["rare"]["recall"] == 1
    assert assessment.after.micro_recall > 0.85
