"""`sample_weight`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from mlcc import Calibrator, InputError
from mlcc.calibration.curves import CURVES
from mlcc.posthoc import cross_fit
from mlcc.testing.curves import overconfident

Z, Y = overconfident(300, 3)
P = expit(Z)
COUNTS = np.random.default_rng(1).integers(0, 4, len(Y))


@pytest.mark.parametrize("curve", CURVES)
def test_a_count_stands_for_that_many_copies(curve):
    rows = np.repeat(np.arange(len(Y)), COUNTS + 1)
    groups = np.arange(len(Y)) % 5  # one for each fold, so that both fits choose their penalty alike
    weighted = Calibrator(curve, f1=True).fit(P, Y, groups=groups, sample_weight=COUNTS + 1)
    copied = Calibrator(curve, f1=True).fit(P[rows], Y[rows], groups=groups[rows])
    assert weighted.predict_proba(P) == pytest.approx(copied.predict_proba(P), abs=1e-4)
    assert weighted.calibrated_thresholds_ == pytest.approx(copied.calibrated_thresholds_, abs=1e-4)


@pytest.mark.parametrize("curve", CURVES)
def test_the_labels_of_a_row_of_no_weight_take_no_part(curve):
    flipped = np.where(COUNTS[:, None] == 0, 1 - Y, Y)
    first, second = (Calibrator(curve).fit(P, y, sample_weight=COUNTS) for y in (Y, flipped))
    assert first.to_dict() == second.to_dict()


def test_weights_undo_a_case_control_sample():
    z, y = overconfident(20_000, 1)
    kept = (y[:, 0] == 1) | (np.arange(len(y)) % 5 == 0)
    weights = np.where(y[kept, 0] == 1, 0.1, 0.5)
    plain, weighted = (
        Calibrator(logits=True).fit(z[kept], y[kept], sample_weight=w).predict_proba(z).mean()
        for w in (None, weights)
    )
    assert weighted == pytest.approx(y.mean(), abs=0.01) and plain > y.mean() + 0.2
    held_out = cross_fit(Calibrator(logits=True), z[kept], y[kept], sample_weight=weights)
    assert np.average(held_out[:, 0], weights=weights) == pytest.approx(y.mean(), abs=0.01)


def test_score_and_assess_follow_the_weights():
    fit, each = Calibrator().fit(P, Y), np.repeat(COUNTS, 3)
    expected = log_loss(Y.ravel(), fit.predict_proba(P).ravel(), sample_weight=each)
    assert fit.score(P, Y, sample_weight=COUNTS) == pytest.approx(-expected)
    before = fit.assess(P, Y, sample_weight=COUNTS).before
    assert before.log_loss == pytest.approx(log_loss(Y.ravel(), P.ravel(), sample_weight=each))


def test_a_series_is_matched_by_its_index():
    index = [f"row {row}" for row in range(len(Y))]
    scores, y, weights = pd.DataFrame(P, index), pd.DataFrame(Y, index), pd.Series(COUNTS, index)
    in_order, reversed_ = (Calibrator().fit(scores, y, sample_weight=w) for w in (weights, weights[::-1]))
    assert in_order.to_dict() == reversed_.to_dict()


@pytest.mark.parametrize("goal", ["recall", "precision", "specificity", "row_recall"])
def test_a_guarantee_is_refused_with_unequal_weights_and_gains_nothing_from_large_ones(goal):
    with pytest.raises(InputError, match="unequal sample_weight"):
        Calibrator(**{goal: 0.6}).fit(P, Y, sample_weight=COUNTS)
    plain, heavy = (Calibrator(**{goal: 0.6}).fit(P, Y, sample_weight=w) for w in (None, np.full(len(Y), 9)))
    assert (plain.thresholds_ == heavy.thresholds_).all()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[-1, COUNTS[1:]], "is -1 for"),
        (np.r_[np.nan, COUNTS[1:]], "is nan for"),
        (0 * COUNTS, "0 for every row"),
        (COUNTS[1:], "299"),
        (["heavy"] * len(Y), "as numbers"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        Calibrator().fit(P, Y, sample_weight=weights)
