import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import mlcc
from benchmarks.top_k import read_subjects
from tests.sparse.simulated import as_dicts, as_names, top, world, write_pair

NAMES = st.sampled_from("abcdefghijklmn")
ROW = st.tuples(
    st.sets(NAMES, max_size=5),
    st.dictionaries(NAMES, st.sampled_from([0, 0.1, 0.3, 0.5, 0.8, 1]), max_size=12),
)


@given(st.lists(ROW, min_size=2, max_size=12), st.sampled_from([1, 3, 5, 10]))
def test_against_the_definitions(rows, k):
    rows = [({"a"}, {"a": 0.3}), *rows]
    truth, scores = (list(side) for side in zip(*rows, strict=True))
    result, n = mlcc.evaluate(truth, scores, sparse=True), len(rows)

    def weight(name):
        count = sum(name in true for true in truth)
        return 1 + (math.log(n) - 1) * 2.5**0.55 * (count + 1.5) ** -0.55

    def dcg(hits):
        return sum(hit / math.log2(rank + 2) for rank, hit in enumerate(hits))

    firsts = [(true, sorted(row, key=lambda name: -row[name])[:k]) for true, row in rows]
    hits = [(true, [name in true for name in first]) for true, first in firsts]
    best = sum(sum(sorted(map(weight, true), reverse=True)[:k]) for true in truth)
    expected = {
        "precision": sum(sum(found) for _, found in hits) / k / n,
        "recall": sum(sum(found) / len(true) for true, found in hits if true) / n,
        "ndcg": sum(dcg(found) / dcg([1] * min(k, len(true))) for true, found in hits if true) / n,
        "psp": sum(weight(name) for true, first in firsts for name in first if name in true) / best,
    }
    assert {name: getattr(result, f"{name}_at_{k}") for name in expected} == pytest.approx(expected)

    names = result.labels
    y = np.array([[name in true for name in names] for true in truth])
    p = np.array([[row.get(name, np.nan) for name in names] for row in scores], float)
    listed = ~np.isnan(p)
    assert result.listed_share == pytest.approx(listed[y].mean())
    assert result.brier == pytest.approx(np.mean((p - y)[listed] ** 2))
    assert result.row_brier == pytest.approx(((np.nan_to_num(p) - y) ** 2).sum(1).mean())
    assert result.micro_f1 == pytest.approx(metrics.f1_score(y.ravel(), p.ravel() >= 0.5))
    cuts = np.unique(p[listed])
    assert result.best_micro_f1 == pytest.approx(
        max(2 * (y & (p >= cut)).sum() / (y.sum() + (p >= cut).sum()) for cut in cuts)
    )


def test_with_every_label_listed_the_figures_are_the_dense_ones():
    y, listed = world(200, 12, k=12, slope=1.4)
    y[::7, 3] = np.nan
    dense, found = mlcc.evaluate(y, listed.toarray()), mlcc.evaluate(y, listed, sparse=True)
    for name in ("ece", "mce", "ece_floor", "log_loss", "brier", "ece_at_3", "micro_f1", "macro_f1"):
        assert getattr(found, name) == pytest.approx(getattr(dense, name)), name
    assert np.ptp(found.intervals["log_loss"]) == pytest.approx(np.ptp(dense.intervals["log_loss"]), rel=0.3)


def test_the_check_values_of_real_subjects(shared):
    validate, test = (read_subjects(shared / "data", part) for part in ("validate", "test"))
    result = mlcc.evaluate(*test, sparse=True, thresholds=mlcc.evaluate(*validate, sparse=True).best_cut)
    assert result.log_loss == pytest.approx(0.219938, abs=5e-7)
    assert result.listed_share == pytest.approx(0.7204, abs=5e-5)
    assert (result.precision_at_5, result.micro_f1) == pytest.approx((0.445, 0.405), abs=5e-4)


def test_calibrated_scores_are_seldom_flagged_and_intervals_cover():
    population = mlcc.evaluate(*world(40_000, seed=1000), sparse=True)
    results = [mlcc.evaluate(*world(seed=seed), sparse=True) for seed in range(60)]
    assert sum(bool(each.flagged or each.flagged_bands) for each in results) <= 3
    for name in ("listed_share", "ndcg_at_5", "micro_f1", "log_loss", "row_brier"):
        ends = np.array([each.uncertainty.interval(name) for each in results])
        assert (
            np.mean((ends[:, 0] <= getattr(population, name)) & (getattr(population, name) <= ends[:, 1]))
            >= 0.88
        ), name


def test_a_fault_of_the_rare_labels_is_found_in_their_band():
    y, listed = world(1500, 300)
    times = np.bincount(listed.indices, minlength=300)[listed.indices]
    listed.data[times < np.quantile(times, 0.2)] **= 0.3
    result = mlcc.evaluate(y, listed, sparse=True)
    assert [band["verdict"] for band in result.bands] == ["overconfident", *["no fault found"] * 4]
    assert result.to_dict()["answer"]["mood"] == "fault"


def test_one_common_label_gets_its_own_verdict():
    y, listed = world(1500)
    commonest = np.bincount(listed.indices).argmax()
    listed.data[listed.indices == commonest] **= 0.4
    result = mlcc.evaluate(y, listed, sparse=True)
    assert result.flagged == [str(commonest)] == list(result.per_label)[:1]


def test_training_labels_set_the_propensities_and_the_bands():
    truth, scores = [["rare"], ["common"]] * 2, [{"rare": 0.9}, {"rare": 0.8, "common": 0.1}] * 2
    result = mlcc.evaluate(truth, scores, sparse=True, train_labels=[["common"]] * 99 + [["rare"]])
    rare, common = (1 + (math.log(100) - 1) * (2.5 / (count + 1.5)) ** 0.55 for count in (1, 99))
    assert result.psp_at_1 == pytest.approx(rare / (rare + common))
    assert [(band["fewest"], band["most"]) for band in result.bands] == [(1, 1), (99, 99)]


def test_gross_mix_ups_are_named():
    y, listed = world(labels=400)
    assert "Hardly any true label is listed" in str(mlcc.evaluate(np.roll(y, 1, axis=1), listed, sparse=True))
    listed.data = 1 - listed.data
    assert mlcc.evaluate(y, listed, sparse=True).mixup == "inverted"


def test_compare_models_that_list_different_pairs(tmp_path, cli):
    y, listed = world(k=8)
    shorter = top(listed.toarray(), 2)
    (tmp_path / "short").mkdir()
    (first, truth), (second, _) = write_pair(tmp_path, y, listed), write_pair(tmp_path / "short", y, shorter)
    text = second.read_text().splitlines()
    second.write_text("\n".join([text[0], *text[:2:-1]]))  # in another order, and without the first row
    done = cli(
        "compare", first, second, "--truth", truth, "--sparse", "--json", "--report", tmp_path / "r.html"
    )
    (found,) = json.loads(done.stdout)["differences"].values()
    assert found["listed_share"]["verdict"] == found["row_brier"]["verdict"] == "worse"
    assert "log_loss" not in found and abs(found["precision_at_1"]["value"]) <= 1 / 400 + 1e-9

    sharper = [{name: p**3 for name, p in row.items()} for row in as_dicts(listed)]
    same_lists = mlcc.compare(as_names(y), {"old": as_dicts(listed), "new": sharper}, sparse=True)
    assert same_lists.differences["new"]["log_loss"].verdict == "worse"
    assert str(same_lists).split()[0] == "old"


def test_a_gate(tmp_path, cli):
    files = write_pair(tmp_path, *world(slope=0.4))
    assert cli("evaluate", *files, "--sparse", "--fail-if", "flagged>0").returncode == 3
    assert cli("evaluate", *files, "--sparse", "--fail-if", "ndcg_at_5<0.1").returncode == 0
    assert "map is not offered" in cli("evaluate", *files, "--sparse", "--fail-if", "map<0.1").stderr


@pytest.mark.parametrize(
    ("truth", "scores"),
    [([["a"]], [{"a": 0.5}]), ([["a"], []], [{}, {"a": 0.2}]), ([["a"], ["a"]], [{"a": 1.0}, {"a": 1.0}])],
)
def test_tiny_inputs_give_a_whole_answer(truth, scores, tmp_path):
    result = mlcc.evaluate(truth, scores, sparse=True)
    assessment = mlcc.Calibrator(sparse=True, f1=True).assess(scores, truth)
    for each in (result, assessment):
        each.to_html(tmp_path / "r.html")
        assert json.loads(json.dumps(each.to_dict(), allow_nan=False))["rows"] == len(truth)
        assert "nan" not in str(each).lower()
