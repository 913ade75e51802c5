"""Sensitivity, specificity and AUROC, for each label and each slice."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import recall_score, roc_auc_score

import mlcc
from benchmarks.simulated_scores import World


@pytest.mark.parametrize("thresholds", [None, [-1.0, 0.5, -3.0]])
def test_the_rates_equal_those_of_scikit_learn(thresholds):
    rng = np.random.default_rng(0)
    y, logits, _ = World(900, 3, rarest=-4).draw(rng)
    y[rng.random(y.shape) < 0.2] = np.nan
    logits, site = logits.round(), rng.choice(["north", "south"], len(y))
    printed = mlcc.evaluate(y, logits, logits=True, by=site, thresholds=thresholds).to_dict()
    parts = [(printed, site != ""), *((part, site == name) for name, part in printed["slices"].items())]
    for part, rows in parts:
        expected = []
        for label, name in enumerate(part["labels"]):
            known = rows & ~np.isnan(y[:, label])
            truth, scores = y[known, label], logits[known, label]
            said = scores >= (thresholds[label] if thresholds else 0)
            expected.append([*recall_score(truth, said, average=None), roc_auc_score(truth, scores)])
            row = part["per_label"][name]
            assert [row["specificity"], row["sensitivity"], row["auroc"]] == approx(expected[-1])
        assert [part["specificity"], part["sensitivity"], part["auroc"]] == approx(np.mean(expected, axis=0))


def test_specificity_needs_negatives_and_a_threshold_but_no_positive():
    y, scores = [[0, 1, 0], [0, 1, 1]], [[0.9, 0.9, 0.1], [0.1, 0.1, 0.9]]
    result = mlcc.evaluate(y, scores, labels=["never", "always", "uncut"], thresholds=[0.5, 0.5, np.nan])
    rates = {name: (row["sensitivity"], row["specificity"]) for name, row in result.per_label.items()}
    assert rates == {"never": (None, 0.5), "always": (0.5, None), "uncut": (None, None)}
    assert result.specificity == 0.5


def test_the_text_shows_the_rates_of_labels_and_slices():
    y, scores = [1, 1, 0, 0, 0, 0, 1, 0], [0.9, 0.4, 0.6, 0.1, 0.2, 0.3, 0.8, 0.1]

    def ends_of_lines(by):
        lines = str(mlcc.evaluate(y, scores, labels=["cat"], by=by)).splitlines()
        return [[line.split()[0], *line.split()[-3:]] for line in lines if line]

    assert ["cat", "0.933", "66.7%", "80.0%"] in ends_of_lines(None)
    assert ["a", "50.0%", "75.0%", "0"] in ends_of_lines(list("aaaaaabb"))
