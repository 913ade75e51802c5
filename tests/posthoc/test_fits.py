"""Each fit against an independent one, and against its figures on real scores."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit
from sklearn.calibration import _SigmoidCalibration
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import average_precision_score

from benchmarks.calibrators import six_ways
from mlcc import Calibrator
from mlcc.calibration.curves import CURVES, pooled
from mlcc.data.scored import ScoredLabels
from mlcc.testing.curves import log_loss, overconfident


def pooled_objective(theta, shared, z, y, kappa, extra=0):
    a, b, c = theta.T
    calibrated = a * log_expit(z) - b * log_expit(-z) + c + extra
    loss = -np.nansum(y * log_expit(calibrated) + (1 - y) * log_expit(-calibrated))
    return loss + kappa / 2 * np.sum((theta - shared) ** 2) + 0.01 / 2 * np.sum((shared - [1, 1, 0]) ** 2)


BOUNDS = [(1e-3, None), (1e-3, None), (None, None)]
TIGHT = {"ftol": 1e-14, "gtol": 1e-8}


@pytest.mark.parametrize("kappa", [0.1, 10, 1000])
def test_pooled_beta_minimises_its_objective_within_its_bounds(kappa):
    z, y = overconfident(200, 3)
    y[:, 2], y[::7, 0] = 1 - y[:, 2], np.nan  # a label that runs backwards presses on the bounds
    reference = minimize(
        lambda x: pooled_objective(x[3:].reshape(3, 3), x[:3], z, y, kappa),
        np.tile([1.0, 1, 0], 4),
        bounds=[(None, None)] * 3 + BOUNDS * 3,
        options=TIGHT,
    )
    found = pooled.fit_pooled_beta(ScoredLabels.from_arrays(y, z, logits=True), kappa).coefficients
    assert found == pytest.approx(reference.x[3:].reshape(3, 3), abs=1e-3)
    assert kappa > 10 or (found[2, :2] == 1e-3).all()


def test_a_few_positives_do_not_spoil_sound_scores():
    rng = np.random.default_rng(0)
    z = rng.normal(-6, 3, (2000, 20))
    y = (rng.random(z.shape) < expit(z)).astype(float)
    fits = (
        Calibrator(logits=True).fit(z[start : start + 4], y[start : start + 4]) for start in range(0, 80, 4)
    )
    assert np.mean([log_loss(fit.predict_proba(z), y) for fit in fits]) < 1.15 * log_loss(expit(z), y)


def test_a_few_positives_still_stretch_narrow_scores():
    rng = np.random.default_rng(0)
    z = rng.normal(-3, 3, (2000, 4))
    y, cosines = (rng.random(z.shape) < expit(z)).astype(float), 0.25 + z / 80
    assert y[:50].sum() < 50
    fit = Calibrator().fit(cosines[:50], y[:50])
    assert log_loss(fit.predict_proba(cosines), y) < 1.15 * log_loss(expit(z), y)


def test_joint_minimises_its_objective():
    z, y = overconfident(300, 3)
    y[:, 1] = np.maximum(y[:, 1], y[:, 0])
    fit = Calibrator("joint", logits=True).fit(z, y)
    curve = fit.to_dict()["curve"]

    def others(x):
        return expit(z) @ ((x[12] + x[13:].reshape(3, 3)) * (1 - np.eye(3)))

    def objective(x):
        penalty = x[12] ** 2 / 2 + curve["pair_penalty"] / 2 * np.sum(x[13:] ** 2)
        return pooled_objective(x[3:12].reshape(3, 3), x[:3], z, y, curve["kappa"], others(x)) + penalty

    x = minimize(objective, np.r_[np.tile([1.0, 1, 0], 4), np.zeros(10)], options={"gtol": 1e-6}).x
    a, b, c = x[3:12].reshape(3, 3).T
    assert fit.predict_proba(z) == pytest.approx(
        expit(a * log_expit(z) - b * log_expit(-z) + c + others(x)), abs=1e-3
    )


def test_joint_learns_which_labels_go_together_at_a_low_rank():
    rng = np.random.default_rng(0)
    y = np.repeat(rng.random((900, 20)) < 0.2, 2, axis=1).astype(float)  # 40 labels, in identical pairs
    z = 2 * (2 * y - 1 + rng.normal(size=y.shape)) + logit(0.2)  # calibrated, one label at a time
    fit = Calibrator("joint", logits=True).fit(z[:500], y[:500])
    assert np.shape(fit.to_dict()["curve"]["u"]) == (40, 32)
    assert log_loss(fit.predict_proba(z[500:]), y[500:]) < 0.9 * log_loss(expit(z[500:]), y[500:])


def test_platt_equals_scikit_learn():
    z, y = overconfident()
    expected = [_SigmoidCalibration().fit(*pair).predict(pair[0]) for pair in zip(z.T, y.T, strict=True)]
    assert (
        pytest.approx(np.array(expected), abs=2e-4)
        == Calibrator("platt", logits=True).fit(z, y).predict_proba(z).T
    )
    shared = _SigmoidCalibration().fit(z.ravel(), y.ravel()).predict(z.ravel())
    assert Calibrator("shared-platt", logits=True).fit(z, y).predict_proba(z).ravel() == pytest.approx(
        shared, abs=2e-4
    )


def test_temperature_finds_each_labels_stretch():
    z, y = overconfident(8000, 2, stretch=np.array([2.0, 0.5]))
    curve = Calibrator("temperature", logits=True).fit(z, y).to_dict()["curve"]
    assert curve["a"] == curve["b"] == pytest.approx([0.5, 2], rel=0.06)
    assert curve["c"] == [0, 0]


def test_isotonic_is_scikit_learns_with_its_ends_pulled_in():
    z, y = overconfident(300, 1)
    p, new, positives = expit(z[:, 0]), np.linspace(0, 1, 101), y.sum()
    plain = IsotonicRegression(out_of_bounds="clip").fit(p, y[:, 0])
    ends = 1 / (300 - positives + 2), (positives + 1) / (positives + 2)
    expected = np.interp(new, plain.X_thresholds_, np.clip(plain.y_thresholds_, *ends))
    assert Calibrator("isotonic").fit(p, y).predict_proba(new)[:, 0] == pytest.approx(expected)


def test_histograms_give_the_loss_of_the_entries():
    z, y = overconfident(2000)
    scored, theta = ScoredLabels.from_arrays(y, z, logits=True), np.tile([0.6, 0.4, 0.1], (4, 1))
    binned = pooled.Histograms.from_scored(scored, scored.folds()).total().derivatives(theta)[0]
    assert binned == pytest.approx(pooled_objective(theta, np.array([1, 1, 0]), z, y, 0), rel=1e-3)


def test_pooling_is_strong_for_labels_alike_and_weak_for_labels_apart():
    def kappa(stretch):
        return (
            Calibrator(logits=True).fit(*overconfident(1500, 6, stretch=stretch)).to_dict()["curve"]["kappa"]
        )

    assert kappa(np.geomspace(0.3, 4, 6)) <= 10 < 300 < kappa(2.0)


@pytest.mark.parametrize("y", [[0, 1, 1, 0], [1, 1, 0, 0]])
def test_the_default_keeps_the_ranking_even_where_the_data_would_reverse_it(y):
    p = np.array([0.1, 0.2, 0.3, 0.4])
    calibrated = Calibrator().fit(p, y).predict_proba(p)[:, 0]
    assert (np.diff(calibrated) > 0).all()
    assert average_precision_score(y, calibrated) == pytest.approx(0.583 if y[0] == 0 else 0.417, abs=1e-3)


@pytest.fixture
def sixth(voc):
    scores, y = (table.values for table in voc)
    fit = np.arange(len(y)) % 6 == 0
    return ScoredLabels.from_arrays(y[fit], scores[fit], logits=False), scores[~fit], y[~fit]


@pytest.mark.parametrize(
    ("curve", "expected"), [("platt", 0.06456), ("shared-platt", 0.06368), ("shared-beta", 0.06350)]
)
def test_known_log_losses_on_voc(sixth, curve, expected):
    scored, scores, y = sixth
    fitted, new = (
        logit(p.clip(1e-15, 1 - 1e-15)) for p in (scored.scores, scores)
    )  # as the figures were made
    p = Calibrator(curve, logits=True).fit(fitted, scored.truth).predict_proba(new)
    assert log_loss(p, y) == pytest.approx(expected, abs=1.5e-5)


def test_known_kappa_and_log_losses_of_pooled_beta_on_voc(sixth):
    scored, scores, y = sixth
    losses = pooled.held_out_losses(pooled.Histograms.from_scored(scored, np.arange(len(scored)) % 5))
    assert pooled.KAPPAS[losses.sum(axis=1).argmin()] == pytest.approx(31.6, abs=0.1)
    for kappa, expected in ((31.6, 0.06356), (100, 0.06331)):
        p = expit(pooled.fit_pooled_beta(scored, kappa)(scores, logits=False))
        assert log_loss(p, y) == pytest.approx(expected, abs=5e-6)


@pytest.mark.slow
def test_on_voc_the_default_beats_every_classic_curve_and_joint_beats_it(voc):
    found = {curve: six_ways(curve, voc[0].values, voc[1].values) for curve in ("none", *CURVES)}
    losses = {curve: np.mean(figures["log_loss"]) for curve, figures in found.items()}
    assert sorted(losses, key=losses.get)[:3] == ["joint", "ranked", "pooled-beta"]
    assert found["pooled-beta"]["map"] == pytest.approx(found["none"]["map"], abs=1e-12)
    assert max(losses["joint"], found["joint"]["log_loss"][0]) <= 0.0630
    assert np.mean(found["joint"]["map"]) >= np.mean(found["none"]["map"])
    assert found["joint"]["map"][0] >= found["none"]["map"][0]
