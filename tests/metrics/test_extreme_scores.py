"""Scores of extreme size or precision must give what scikit-learn gives."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

import mlcc

SCORES = {
    "float64": expit,
    "float32": lambda z: expit(z).astype(np.float32),
    "ties and signed zeros": lambda z: np.where(z < -9, -0.0, expit(z).round(3)),
    "tiny": lambda z: expit(z - 60),
    "logits": lambda z: z,
    "logits that saturate": lambda z: 200 * z,
}


@pytest.mark.parametrize("bins", [1, 15, 400])
@pytest.mark.parametrize("kind", SCORES)
def test_sums_and_ranks_are_exact(kind, bins):
    rng, logits = np.random.default_rng(0), kind.startswith("logits")
    z = rng.normal(-6, 3, 4000)
    y, scores = (rng.random(4000) < 0.01 + expit(z)).astype(float), SCORES[kind](z)
    y[rng.random(4000) < 0.1 * (bins == 15)] = np.nan
    result = mlcc.evaluate(y, scores, logits=logits, bins=bins)
    y, scores = y[~np.isnan(y)], scores[~np.isnan(y)].astype(float)
    p = expit(scores) if logits else scores
    if logits:
        losses = np.logaddexp(0, np.where(y, -scores, scores))
    else:
        losses = -np.log(np.abs(1 - y - p.clip(1e-15, 1 - 1e-15)))
    gaps = np.bincount(np.minimum(p * bins, bins - 1).astype(int), p - y)
    assert (result.map, result.auroc, result.log_loss, result.brier, result.ece) == approx(
        (
            average_precision_score(y, scores),
            roc_auc_score(y, scores),
            losses.mean(),
            np.mean((p - y) ** 2),
            np.abs(gaps).sum() / len(y),
        ),
        abs=1e-12,
    )
