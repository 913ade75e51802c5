"""Which labels one model scores better or worse than another."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import mlcc
from benchmarks.label_changes import WORLDS, share_of_false_findings
from benchmarks.simulated_scores import World
from tests.sparse.simulated import as_dicts, as_names, top, world


@pytest.fixture(scope="module")
def models():
    made, rng = World(2000, 8), np.random.default_rng(0)
    y, logits, _ = made.draw(rng)
    old, new = (expit(logits + rng.normal(0, 0.3, logits.shape)) for _ in range(2))
    old[:, 1], new[:, 6] = rng.random(len(y)), rng.permutation(new[:, 6])
    y[::7, 3] = np.nan
    return [pd.DataFrame(values, columns=made.names).rename_axis("id") for values in (y, old, new)]


def test_the_changed_labels_are_named_and_the_differences_are_scikit_learns(models):
    y, old, new = models
    comparison = mlcc.compare(y, {"old": old, "new": new})
    assert (comparison.worse_labels, comparison.better_labels) == ({"new": ["label 6"]}, {"new": ["label 1"]})
    for name, found in comparison.per_label["new"].items():
        known = y[name].notna()
        losses = [log_loss(y[name][known], model[name][known]) for model in (old, new)]
        assert found.low < found.value == pytest.approx(losses[1] - losses[0])
    assert "worse for 1 label (label 6)" in " ".join(str(comparison).split())
    assert (
        mlcc.compare(y, {"old": old, "new": new, "third": old}).per_label["new"]
        == comparison.per_label["new"]
    )


@pytest.mark.parametrize("name", WORLDS)
def test_equally_good_models_seldom_differ_in_any_label(name):
    assert share_of_false_findings(name, 40) <= 0.1


@pytest.mark.parametrize("sparse", [False, True])
def test_copies_of_a_row_are_no_evidence_within_a_group(sparse):
    y, logits, _ = World(60, 4, commonest=-1, rarest=-1).draw(np.random.default_rng(0))
    rows = np.arange(60).repeat(50)
    scores = {name: expit(logits + shift)[rows] for name, shift in (("old", 0), ("new", 0.8))}
    assert mlcc.compare(y[rows], scores, sparse=sparse).worse_labels["new"]
    assert not mlcc.compare(y[rows], scores, groups=rows, sparse=sparse).worse_labels["new"]


def test_of_top_k_scores_an_unlisted_pair_scores_zero():
    y, listed = world(1500, 20, 5)
    dense, common = listed.toarray(), int(y.sum(0).argmax())
    without = top(np.where(np.arange(20) == common, 0, dense), 4)
    comparison = mlcc.compare(as_names(y), {"old": as_dicts(listed), "new": as_dicts(without)}, sparse=True)
    expected = (np.square(without.toarray() - y) - np.square(dense - y)).mean(0)
    assert [comparison.per_label["new"][f"s{label}"].value for label in range(20)] == pytest.approx(expected)
    assert comparison.worse_labels == {"new": [f"s{common}"]}


def test_the_command_gives_them_in_its_json_and_gates_on_them(models, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip(("truth", "old", "new"), models, strict=True):
        frame.to_csv(f"{name}.csv")
    command = "compare", "old.csv", "new.csv", "--truth", "truth.csv", "--json"
    done = cli(*command, "--fail-if", "worse_labels>0")
    assert done.returncode == 3
    assert "Failed for new: worse_labels is 1, which is > 0: label 6." in done.stderr
    found = json.loads(done.stdout)
    assert found["per_label"]["new"]["label 6"]["verdict"] == "worse"
    assert found["better_labels"] == {"new": ["label 1"]}
    assert cli(*command, "--fail-if", "worse_labels>1", "--fail-if", "ece>0.5").returncode == 0
    assert cli(*command, "--fail-if", "map<0.99").returncode == 3
    assert cli("evaluate", "old.csv", "truth.csv", "--fail-if", "worse_labels>0").returncode == 2
