"""`evaluate(sample_weight=)`, against scikit-learn and against repeated rows."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from sklearn import metrics

import mlcc
from mlcc.metrics.catalogue import metrics_for
from tests.sparse.simulated import top, world

RNG = np.random.default_rng(0)
P = expit(RNG.normal(-1, 2, (300, 4))).round(2).clip(0.01, 0.99)  # with ties
Y = (RNG.random(P.shape) < P**1.5).astype(float)
WEIGHTS = RNG.exponential(size=len(Y))


def test_the_figures_are_scikit_learns():
    result, w = mlcc.evaluate(Y, P, sample_weight=WEIGHTS), {"sample_weight": WEIGHTS}
    each = {"sample_weight": WEIGHTS.repeat(4)}
    expected = {
        "map": metrics.average_precision_score(Y, P, **w),
        "auroc_macro": metrics.roc_auc_score(Y, P, **w),
        "auroc_micro": metrics.roc_auc_score(Y, P, average="micro", **w),
        "log_loss": metrics.log_loss(Y.ravel(), P.ravel(), **each),
        "brier": metrics.brier_score_loss(Y.ravel(), P.ravel(), **each),
        "micro_f1": metrics.f1_score(Y, P >= 0.5, average="micro", **w),
        "macro_precision": metrics.precision_score(Y, P >= 0.5, average="macro", **w),
        "specificity": metrics.recall_score(1 - Y, P < 0.5, average="macro", **w),
    }
    assert {name: getattr(result, name) for name in expected} == approx(expected, abs=1e-12)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_weight_stands_for_copies_of_the_row(sparse):
    counts, scores = np.tile([0, 1, 2, 1, 3, 0], 50), top(P, 2) if sparse else P
    rows = np.arange(len(Y)).repeat(counts)
    weighted = mlcc.evaluate(Y, scores, sparse=sparse, sample_weight=counts, thresholds=0.3)
    repeated = mlcc.evaluate(Y[rows], scores[rows], sparse=sparse, thresholds=0.3)
    for name in metrics_for(weighted.kind).keys() - {"ece_floor"}:
        # These depend on the number of rows: through the edges of their bins, or the propensities.
        tolerance = 0.01 if name.startswith(("ace", "ece_ml", "psp")) else 1e-12
        assert getattr(weighted, name) == approx(getattr(repeated, name), abs=tolerance), name


@pytest.mark.parametrize("sparse", [False, True])
def test_large_weights_are_no_more_evidence(sparse):
    y, scores = world(200, 12, 4, slope=1.3) if sparse else (Y, P)
    plain = mlcc.evaluate(y, scores, sparse=sparse)
    heavy = mlcc.evaluate(y, scores, sparse=sparse, sample_weight=np.full(len(y), 1000))
    assert (heavy.flagged, heavy.ece_floor) == (plain.flagged, approx(plain.ece_floor))
    assert np.array([*heavy.intervals.values()]) == approx(np.array([*plain.intervals.values()]), abs=1e-6)


def test_a_case_control_sample_gives_the_figures_of_all_rows():
    """The scores are calibrated, and only a tenth of the negatives are kept."""
    rng = np.random.default_rng(1)
    p = expit(rng.normal(-2, 1.5, 200_000))
    whole = mlcc.evaluate(rng.random(len(p)) < p, p)
    covered, flagged = [], 0
    for _ in range(40):
        p = expit(rng.normal(-2, 1.5, 3000))
        y = rng.random(len(p)) < p
        kept = y | (rng.random(len(p)) < 0.1)
        result = mlcc.evaluate(y[kept], p[kept], sample_weight=np.where(y[kept], 1, 10))
        flagged += len(result.flagged)
        for name in ("log_loss", "auroc", "micro_f1"):
            low, high = result.uncertainty.interval(name)
            covered.append(low <= getattr(whole, name) <= high)
    assert np.mean(covered) >= 0.9 and flagged <= 4
    assert mlcc.evaluate(y[kept], p[kept]).flagged == ["0"]
