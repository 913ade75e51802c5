import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx
from scipy.special import expit
from sklearn import metrics as reference

import mlcc
from mlcc import read_labels, read_scores
from mlcc.metrics.catalogue import metrics_for
from mlcc.support import Kind
from tests.metrics import naive


@st.composite
def problems(draw):
    """Small, with ties, unknowns, and scores on the edges of bins."""
    shape = draw(st.integers(1, 45)), draw(st.integers(1, 6))
    y = draw(arrays(float, shape, elements=st.sampled_from([0, 0, 1, 1, np.nan]), fill=st.nothing()))
    scores = st.one_of(st.floats(0, 1), st.integers(0, 30).map(lambda k: k / 30))
    assume(not np.isnan(y).all())
    return y, draw(arrays(float, shape, elements=scores, fill=st.nothing()))


def same(found, expected):
    return found == approx(expected, abs=1e-10, nan_ok=True)


def test_check_values_on_real_scores(shared):
    folder = shared / "data/voc-scores"
    scores, truth = read_scores(folder / "scores.csv"), read_labels(folder / "labels.csv")
    result = mlcc.evaluate(truth, scores)
    expected = {
        "map": 0.877404,
        "map_voc": 0.878532,
        "auroc": 0.979442,
        "ece": 0.008259,
        "mce": 0.111990,
        "ace": 0.008160,
        "classwise_ece": 0.010068,
        "ece_ml": 0.030236,
        "log_loss": 0.067843,
        "brier": 0.017288,
    }
    assert {name: getattr(result, name) for name in expected} == approx(expected, abs=5e-7)
    plant, person = result.per_label["pottedplant"], result.per_label["person"]
    assert (plant["claimed"], plant["observed"]) == approx((0.8786, 0.6878), abs=5e-5)
    assert (person["claimed"], person["observed"]) == approx((0.9566, 0.9561), abs=5e-5)
    assert (plant["verdict"], person["verdict"]) == ("overconfident", "no fault found")
    assert next(iter(result.per_label)) == result.flagged[0] == "pottedplant"


@given(problems(), st.sampled_from([1, 7, 10, 15, 49]))
def test_calibration_errors_follow_their_definitions(problem, bins):
    y, p = problem
    result = mlcc.evaluate(y, p, bins=bins)
    assert same(result.ece, naive.ece(y, p, bins))
    assert same(result.mce, naive.mce(y, p, bins))
    assert same(result.ace, naive.ace(y, p, bins))
    assert same(result.classwise_ece, naive.over_labels(lambda *pair: naive.ece(*pair, bins), y, p))
    assert same(result.ece_ml, naive.over_labels(naive.ece_ml, y, p))
    for k in (1, 3, 5):
        top = naive.top_mask(y, p, k)
        assert same(result.ece_at_k[k], naive.ece(y[top], p[top], bins))
    diagram = result.reliability
    assert same(np.average(abs(diagram.claimed - diagram.observed), weights=diagram.count), result.ece)


@pytest.mark.parametrize("bins", [3, 10, 15, 49, 1000])
def test_scores_a_hair_from_an_edge_fall_in_the_defined_bin(bins):
    edges = np.arange(1, bins) / bins
    p = np.concatenate([np.nextafter(edges, 0), edges, np.nextafter(edges, 1)])
    counts = mlcc.evaluate(np.zeros_like(p), p, bins=bins).label_reliability(0).count
    assert counts.tolist() == np.unique(np.floor(p * bins), return_counts=True)[1].tolist()


@given(problems())
def test_rankings_and_losses_equal_scikit_learns(problem):
    y, p = problem
    result = mlcc.evaluate(y, p)
    assert same(result.map, naive.over_labels(reference.average_precision_score, y, p, np.any))
    assert same(result.map_voc, naive.over_labels(naive.ap_voc, y, p, np.any))
    assert same(result.auroc, naive.over_labels(reference.roc_auc_score, y, p, lambda y: len(set(y)) == 2))
    true, scores = naive.known(y, p)
    assert same(result.log_loss, reference.log_loss(true, scores.clip(1e-15, 1 - 1e-15), labels=[0, 1]))
    assert same(result.brier, np.mean((scores - true) ** 2))


@pytest.mark.parametrize("cut", ["half", "given", "top3"])
def test_precision_and_recall_equal_scikit_learns(cut):
    rng = np.random.default_rng(0)
    p = rng.random((200, 7)).round(1)
    y = 1.0 * (rng.random(p.shape) < p)
    p[:, 0] *= 0.1  # never predicted
    thresholds = np.linspace(0.2, 0.8, 7) if cut == "given" else None
    decided = p >= (0.5 if thresholds is None else thresholds)
    prefix = "top3_" if cut == "top3" else ""
    if prefix:
        decided &= naive.top_mask(y, p, 3)
    result = mlcc.evaluate(y, p, thresholds=thresholds)
    for average in ("micro", "macro"):
        expected = reference.precision_recall_fscore_support(y, decided, average=average, zero_division=0)[:3]
        assert [
            getattr(result, f"{prefix}{average}_{name}") for name in ("precision", "recall", "f1")
        ] == approx(expected)
    precision, recall, _ = expected
    assert getattr(result, f"{prefix}cf1") == approx(2 * precision * recall / (precision + recall))


@pytest.mark.parametrize("p", [np.linspace(0, 1, 3000), np.full(100, 1e-4), np.full(500, 0.995)])
def test_the_floor_is_the_ece_of_labels_drawn_from_the_scores(p):
    rng = np.random.default_rng(0)
    which = np.minimum((15 * p).astype(int), 14)
    draws = 400 if len(set(p)) > 1 else 400_000
    if len(set(p)) > 1:
        errors = [abs(np.bincount(which, p - (rng.random(len(p)) < p))).sum() for _ in range(draws)]
    else:
        errors = abs(rng.binomial(len(p), p[0], draws) - p.sum())
    assert mlcc.evaluate(np.zeros_like(p), p).ece_floor == approx(np.mean(errors) / len(p), rel=0.04)


def test_logits_give_the_metrics_of_their_probabilities():
    rng = np.random.default_rng(0)
    z = rng.normal(-1, 3, (300, 20))
    y = np.where(rng.random(z.shape) < 0.1, np.nan, rng.random(z.shape) < expit(z))
    from_logits, from_probabilities = mlcc.evaluate(y, z, logits=True), mlcc.evaluate(y, expit(z))
    assert all(
        same(getattr(from_logits, name), getattr(from_probabilities, name))
        for name in metrics_for(Kind.DENSE)
    )
    assert same(
        np.array(list(from_logits.intervals.values())), np.array(list(from_probabilities.intervals.values()))
    )


def test_mistakes_are_the_surest_wrong_entries():
    y, p = [[0, 1], [0, 1], [np.nan, 0], [1, 1]], [[0.7, 0.01], [0.9, 0.2], [0.99, 0.4], [0.95, 0.5]]
    result = mlcc.evaluate(y, p, labels=["cat", "dog"])
    assert [tuple(vars(m).values()) for m in result.mistakes(truth=0)] == [
        ("1", "cat", 0.9),
        ("0", "cat", 0.7),
    ]
    assert [tuple(vars(m).values()) for m in result.mistakes(truth=1, most=1)] == [("0", "dog", 0.01)]


def test_sparse_bins_join_their_neighbours_and_lose_nothing():
    p = np.random.default_rng(0).random(100) ** 3
    result = mlcc.evaluate(p > 0.3, p, labels=["cat"])
    plain, joined = result.label_reliability("cat"), result.label_reliability("cat", fewest=20)
    assert plain.count.min() < 10 <= joined.count.min()
    assert (joined.count.sum(), joined.count @ joined.observed) == approx((100, (p > 0.3).sum()))
    assert ((joined.left <= joined.claimed) & (joined.claimed <= joined.right)).all()


@pytest.mark.parametrize("name", [name for name, metric in metrics_for(Kind.DENSE).items() if metric.better])
def test_the_catalogue_knows_which_way_is_better(name):
    y = np.tile(np.eye(12), (4, 1))
    right, wrong = (getattr(mlcc.evaluate(y, p), name) for p in (0.05 + 0.9 * y, 0.95 - 0.9 * y))
    assert metrics_for(Kind.DENSE)[name].better == (
        "higher" if right > wrong else "lower" if right < wrong else None
    )


def test_each_metric_has_a_docstring_of_its_own():
    result = type(mlcc.evaluate([0, 1], [0.2, 0.7]))
    assert len({getattr(result, name).__doc__ for name in metrics_for(Kind.DENSE)}) == len(
        metrics_for(Kind.DENSE)
    )
    assert "squared error" in result.brier.__doc__
