"""Dense scores, top-k scores, answers and bounded sums agree where they can, or say why they cannot."""

import re
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pytest import approx
from scipy.special import expit
from sklearn.metrics import log_loss, ndcg_score, roc_auc_score

import mlcc
from mlcc.calibration.curves import CURVES, curve_needs
from mlcc.calibration.thresholds.rules import GOALS
from mlcc.data import Table
from mlcc.metrics.catalogue import METRICS, metrics_for
from mlcc.support import OPTIONS, Kind, Need
from tests.sparse.simulated import top, world

RNG = np.random.default_rng(0)
P = expit(RNG.normal(-1, 2, (300, 12)))
Y = (RNG.random(P.shape) < P**2).astype(float)


def bounded():
    accumulator = mlcc.Accumulator(bounded=True)
    accumulator.update(Y, P)
    return accumulator.compute()


def test_a_complete_matrix_has_the_same_figures_as_lists_of_every_label():
    dense, listed = mlcc.evaluate(Y, P), mlcc.evaluate(Y, top(P, 12), sparse=True)
    shared = metrics_for(Kind.DENSE).keys() & metrics_for(Kind.TOP_K).keys() - {"auroc"}
    assert {name: getattr(listed, name) for name in shared} == approx(
        {name: getattr(dense, name) for name in shared}
    )
    assert (dense.auroc, dense.auroc_macro) == approx((roc_auc_score(Y, P),) * 2)
    assert (listed.auroc, listed.auroc_micro) == approx((roc_auc_score(Y, P, average="micro"),) * 2)
    assert dense.ndcg_at_5 == approx(ndcg_score(Y, P, k=5))


def test_an_unknown_entry_gives_up_its_place_among_the_first():
    result = mlcc.evaluate([[np.nan, 1, 0], [0, np.nan, np.nan]], [[0.9, 0.6, 0.2], [0.1, 0.8, 0.7]])
    assert (result.precision_at_1, result.recall_at_3, result.ece_at_1) == approx((0.5, 0.5, 0.25))


def test_training_labels_give_dense_scores_their_propensities():
    training = Y[:100] * (np.arange(12) > 3)
    dense = mlcc.evaluate(Y, P, train_labels=training)
    assert dense.psp_at_3 == approx(mlcc.evaluate(Y, top(P, 3), sparse=True, train_labels=training).psp_at_3)
    assert dense.psp_at_3 != approx(mlcc.evaluate(Y, P).psp_at_3)


def test_ranks_repair_dense_rows_that_differ_in_scale():
    z = RNG.normal(-2, 2, (1200, 12))
    y, scores = RNG.random(z.shape) < expit(z), expit(z + RNG.normal(0, 2, (len(z), 1)))
    plain, ranked = (mlcc.Calibrator(curve).fit(scores[:600], y[:600]) for curve in ("pooled-beta", "ranked"))
    assert ranked.score(scores[600:], y[600:]) > plain.score(scores[600:], y[600:]) + 0.03
    listed = mlcc.Calibrator("ranked", sparse=True).fit(top(scores[:600], 12), y[:600])
    assert ranked.predict_proba(scores) == approx(listed.predict_proba(top(scores, 12)).toarray(), abs=0.02)


@pytest.mark.parametrize("curve", ["pooled-beta", "shared-platt"])
def test_weights_and_cross_fitting_serve_top_k_scores(curve):
    y, scores = world(300, 8, 4, slope=1.5)
    counts = np.tile([1, 3], 150)
    rows, calibrator = np.arange(300).repeat(counts), mlcc.Calibrator(curve, sparse=True, micro_f1=True)
    copied = calibrator.assess(scores[rows], y[rows], groups=rows).calibrator
    weighted = calibrator.assess(scores, y, groups=np.arange(300), sample_weight=counts)
    assert weighted.calibrator.predict_proba(scores).data == approx(
        copied.predict_proba(scores).data, abs=1e-3
    )
    assert weighted.calibrator.thresholds_ == approx(copied.thresholds_, abs=1e-3)

    held_out = mlcc.posthoc.cross_fit(calibrator, scores, y, groups=np.arange(300), sample_weight=counts)
    truth = np.take_along_axis(y, held_out.indices.reshape(300, 4), axis=1).ravel()
    loss = log_loss(truth, held_out.data, sample_weight=counts.repeat(4))
    assert loss == approx(weighted.after.log_loss, abs=1e-4) and loss < weighted.before.log_loss


def test_answers_take_thresholds_and_show_images(tmp_path):
    ids = [f"{row}.png" for row in range(40)]
    scores = Table(ids, ["cat"], P[:40, :1])
    questions = mlcc.sample(scores, per_label=40)
    questions["answer"] = [Y[ids.index(key), 0] for key in questions["id"]]
    result, exact = (mlcc.evaluate(truth, scores, thresholds=0.2) for truth in (questions, Y[:40, :1]))
    with pytest.raises(mlcc.InputError, match="micro_recall"):  # it names what answers do give
        _ = result.specificity
    assert (result.micro_precision, result.micro_recall) == approx(
        (exact.micro_precision, exact.micro_recall)
    )
    for key in ids:
        Image.new("RGB", (8, 8)).save(tmp_path / key)
    result.to_html(tmp_path / "page.html", images=tmp_path)
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("data:image/webp") == 5


def test_a_bounded_result_has_a_page(tmp_path):
    result = bounded()
    result.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f"{result.log_loss:.4f}" in page and page.count(">overconfident") == len(result.flagged) > 0
    low, high = result.bounds["auroc_micro"]
    assert low - 1e-12 <= roc_auc_score(Y, P, average="micro") <= high + 1e-12


@pytest.mark.parametrize(
    ("result", "name", "reason"),
    [
        (lambda: mlcc.evaluate(Y, P), "listed_share", "dense scores"),
        (lambda: mlcc.evaluate(Y, top(P, 3), sparse=True), "map", "top-k scores"),
        (bounded, "intervals", "a bounded accumulator"),
    ],
)
def test_a_figure_that_a_kind_lacks_says_why(result, name, reason):
    assert not hasattr(result(), name)
    with pytest.raises(mlcc.InputError, match=f"{name} is not offered with {reason}"):
        getattr(result(), name)


@pytest.mark.parametrize("need", Need)
def test_the_docs_table_is_what_the_code_declares(need):
    page = (Path(__file__).parents[2] / "docs/reference/support.md").read_text(encoding="utf-8")
    features, *kinds = re.search(
        rf"^\| (.*) \| {need.value} \| (\w+) \| (\w+) \| (\w+) \| (\w+) \|", page, re.M
    ).groups()
    assert kinds == ["yes" if kind.has(need) else "no" for kind in Kind]
    shown = [name.removeprefix("--").replace("-", "_") for name in re.findall(r"`(.+?)`", features)]
    declared = {name for name, needed in OPTIONS.items() if needed is need} - {"groups"}
    declared |= {name for name, each in [*METRICS.items(), *GOALS.items()] if need in each.needs}
    declared |= {name for name in CURVES if need in curve_needs(name)}
    assert {name for name in declared if not any(fnmatch(name, each) for each in shown)} == set()
    assert [each for each in shown if not any(fnmatch(name, each) for name in declared)] == []


def test_subpackages_open_from_a_bare_import():
    code = "import mlcc; print(mlcc.posthoc.cross_fit.__name__, mlcc.posthoc.Assessment.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "cross_fit",
        "Assessment",
    ]


def test_an_estimate_without_answers_refuses_scores_that_are_calibrated_already():
    calibrator = mlcc.Calibrator().fit(P, Y)
    calibrated = calibrator.predict_proba(P)
    with pytest.raises(mlcc.InputError, match=r"calibrating twice.*check=False"):
        mlcc.estimate(calibrated, calibrator=calibrator)
    count = mlcc.estimate(calibrated, calibrator=calibrator, check=False).per_label["0"]["count"]
    assert count == approx(calibrator.predict_proba(calibrated, check=False)[:, 0].sum())


def test_the_page_of_top_k_scores_has_the_interval_at_every_k(tmp_path):
    result = mlcc.evaluate(Y, top(P, 10), sparse=True)
    result.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    for k in (1, 3, 5, 10):
        low, high = result.intervals[f"ndcg_at_{k}"]
        assert f"{low:.4f} to {high:.4f}" in page


def test_a_page_shows_no_k_beyond_the_number_of_labels(tmp_path):
    mlcc.evaluate(Y[:, :4], P[:, :4]).to_html(tmp_path / "page.html")
    section = (tmp_path / "page.html").read_text(encoding="utf-8").split('id="at-k"')[1].split("</table>")[0]
    assert re.findall(r">(\d+)<", section) == ["1", "3"]
