"""Scores of exactly 0 or 1 must not flatten the curve for the others."""

import numpy as np
import pytest
from scipy.special import expit

from benchmarks import real_scores
from benchmarks.score_sets import read_score_set
from mlcc import Calibrator
from mlcc.calibration.curves import CURVES
from mlcc.testing.curves import log_loss, overconfident

Z, Y = overconfident(4000, 3)
P = expit(Z)
COARSE = {
    "two digits": P.round(2),
    "the votes of 50 trees": (50 * P).round() / 50,
    "clipped by someone": P.round(2).clip(1e-7, 1 - 1e-7),
    "low scores set to 0": np.where(P < 0.05, 0, P),
    "a stray tiny score": np.vstack([[1e-12, 0.5, 0.5], P.round(2)[1:]]),
}


def held_out_loss(calibrator, scores):
    return log_loss(calibrator.fit(scores[::2], Y[::2]).predict_proba(scores[1::2]), Y[1::2])


@pytest.mark.parametrize("kind", COARSE)
def test_coarse_scores_calibrate_about_as_well_as_with_isotonic_steps(kind):
    """Steps do not mind how far out a score lies."""
    steps = held_out_loss(Calibrator("isotonic"), COARSE[kind])
    assert held_out_loss(Calibrator(), COARSE[kind]) < steps + 0.002


@pytest.mark.parametrize("curve", [name for name in CURVES if name != "isotonic"])
def test_no_curve_loses_much_to_rounding(curve):
    assert held_out_loss(Calibrator(curve), P.round(2)) < held_out_loss(Calibrator(curve), P) + 0.01


def test_scores_nearer_to_an_end_than_any_that_was_fitted_keep_their_order():
    fit = Calibrator().fit(P.round(2), Y)
    new = np.array([0, 1e-6, 0.001, 0.005, 0.01, 0.99, 0.995, 0.999999, 1])
    assert (np.diff(fit.predict_proba(np.tile(new[:, None], 3)), axis=0) > 0).all()


def test_only_probabilities_that_reach_an_end_have_a_clip():
    assert Calibrator().fit(P.round(2), Y).to_dict()["curve"]["clip"] is not None
    assert Calibrator().fit(P, Y).to_dict()["curve"]["clip"] is None
    assert Calibrator(logits=True).fit(Z.round(), Y).to_dict()["curve"]["clip"] is None


@pytest.mark.parametrize(("name", "most"), [("voc-rounded", 0.0660), ("tox21", 0.1975)])
def test_log_loss_of_real_scores_with_many_zeros(shared, name, most):
    results = real_scores.held_out(read_score_set(name, shared / "data"))
    assert results["ours"].log_loss <= most < results["raw"].log_loss
