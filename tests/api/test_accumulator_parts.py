"""Accumulators add up, and the bounded form gives `evaluate`'s figures or hard bounds on them."""

import json
import operator
import pickle
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit

import mlcc
from benchmarks.score_sets import SCORE_SETS, read_score_set
from mlcc.api.evaluation import EvaluationResult
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.bounded.histogram import MAX_BINS
from mlcc.metrics.bounded.sketch import Sketch
from mlcc.metrics.catalogue import metrics_for
from mlcc.metrics.evaluation import Evaluation
from mlcc.support import Kind

NAMES = ["cat", "dog", "fox"]
ROUNDING = 1e-9
both_forms = pytest.mark.parametrize("bounded", [False, True])


def simulated(rows, seed=0):
    """True labels, and logits that are overconfident for cat."""
    rng = np.random.default_rng(seed)
    z = rng.normal(-2, 2.5, (rows, 3))
    return (rng.random(z.shape) < expit(z * [0.5, 1, 1])).astype(float), z


Y, Z = simulated(300)
P = expit(Z)


def filled(y=Y, scores=P, groups=None, **options):
    accumulator = mlcc.Accumulator(**options)
    accumulator.update(y, scores, groups=groups)
    return accumulator


def in_parts(y, scores, parts, **options):
    pairs = zip(np.array_split(y, parts), np.array_split(scores, parts), strict=True)
    return sum(filled(*pair, **options) for pair in pairs)


def assert_agree(found, expected, bounds):
    for name, value in expected.items():
        if name not in bounds:
            assert found[name] == approx(value, abs=ROUNDING, nan_ok=True), name
        elif value is None or np.isnan(value):
            assert np.isnan([*bounds[name], found[name] or np.nan]).all(), name
        else:
            low, high = bounds[name]
            assert low - ROUNDING <= value <= high + ROUNDING, name
            assert low <= found[name] <= high, name


def assert_like(result, exact):
    assert (result.rows, result.labels) == (exact.rows, exact.labels)
    assert_agree(
        *({name: getattr(each, name) for name in metrics_for(Kind.BOUNDED)} for each in (result, exact)),
        result.bounds,
    )
    for label, row in exact.label_results.items():
        figures = {name: row[name] for name in row if name not in ("verdict", "fault", "evidence")}
        assert_agree(result.per_label[label], figures, result.label_bounds[label])


def widest(result):
    return np.nanmax([high - low for low, high in result.bounds.values()])


@pytest.mark.parametrize("logits", [False, True])
def test_many_rows_give_exact_figures_and_narrow_bounds(logits):
    y, z = simulated(30_000)
    y[::7, 1] = np.nan
    scores = (z if logits else expit(z)).astype(np.float32)
    result = in_parts(y, scores, 7, labels=NAMES, logits=logits, bins=10, bounded=True).compute()
    exact = mlcc.evaluate(y, scores, labels=NAMES, logits=logits, bins=10)
    assert_like(result, exact)
    assert 0 < widest(result) < 0.01
    assert all(getattr(result, name) == approx(getattr(exact, name), abs=1e-3) for name in result.bounds)
    assert (result.map, result.auroc) == approx((exact.map, exact.auroc), abs=1e-4)
    assert result.flagged == exact.flagged == ["cat"]
    assert result.reliability.observed == approx(exact.reliability.observed)


@pytest.mark.parametrize("squeeze", [lambda p: 0.5 + p / 1000, lambda p: p * 1e-30, lambda p: p * (p > 0.1)])
def test_the_cells_follow_scores_that_crowd(squeeze):
    y, z = simulated(10_000)
    result = in_parts(y, squeeze(expit(z)), 3, bounded=True).compute()
    assert_like(result, mlcc.evaluate(y, squeeze(expit(z))))
    assert result.bounds["auroc"][1] - result.bounds["auroc"][0] < 0.005


def test_few_distinct_scores_lose_nothing_not_even_in_the_verdicts():
    y, z = simulated(10_000)
    result, exact = (
        in_parts(y, expit(z).round(3), 4, bounded=True).compute(),
        mlcc.evaluate(y, expit(z).round(3)),
    )
    assert_like(result, exact)
    assert widest(result) < ROUNDING
    for (name, row), (expected_name, expected) in zip(
        result.per_label.items(), exact.label_results.items(), strict=True
    ):
        assert (name, row["verdict"]) == (expected_name, expected["verdict"])
        assert row["evidence"] == [approx(each) for each in expected["evidence"]]


@given(
    seed=st.integers(0, 2**32),
    rows=st.integers(1, 80),
    most_cells=st.sampled_from([2, 3, 8, 30]),
    bins=st.sampled_from([1, 4, 15]),
    digits=st.sampled_from([0, 1, 15]),
    unknown=st.sampled_from([0, 0.3, 0.9]),
    spread=st.sampled_from([0.01, 1, 50]),
    logits=st.booleans(),
)
def test_the_bounds_hold_for_any_split_and_order_however_few_the_cells(
    seed, rows, most_cells, bins, digits, unknown, spread, logits
):
    rng = np.random.default_rng(seed)
    z = rng.normal(0, spread, (rows, 4))
    y = np.where(rng.random(z.shape) < unknown, np.nan, rng.random(z.shape) < expit(z * rng.normal(size=4)))
    y[0, 0] = 0
    scored = ScoredLabels.from_arrays(y, (z if logits else expit(z)).round(digits), logits=logits)
    part_of = rng.integers(5, size=rows)
    parts = [
        Sketch.from_scored(scored.take(np.flatnonzero(part_of == i)), bins, most_cells) for i in set(part_of)
    ]
    while len(parts) > 1:
        parts.append(parts.pop(rng.integers(len(parts))) + parts.pop(rng.integers(len(parts))))

    result, at_once = (
        EvaluationResult(parts[0]),
        EvaluationResult(Sketch.from_scored(scored, bins, most_cells)),
    )
    assert_like(result, Evaluation(scored, bins=bins))
    assert all(len(cells.count) <= most_cells for cells in parts[0].histograms)
    for name, ends in result.bounds.items():
        assert ends == approx(at_once.bounds[name], abs=ROUNDING, nan_ok=True)


@pytest.mark.parametrize("name", SCORE_SETS)
def test_real_scores(shared, name):
    scored = read_score_set(name, shared / "data")
    y = np.where(scored.truth < 0, np.nan, scored.truth)
    result = in_parts(y, scored.scores, 3, labels=scored.labels, bounded=True).compute()
    exact = mlcc.evaluate(y, scored.scores, labels=scored.labels)
    assert_like(result, exact)
    assert result.map == approx(exact.map, abs=1e-3)
    assert set(result.flagged) == set(exact.flagged)


def test_the_size_has_a_limit():
    for rows in (3_000, 30_000, 150_000):
        size = len(pickle.dumps(in_parts(*simulated(rows), 3, logits=True, bounded=True)))
        assert size < 3 * 5 * 8 * MAX_BINS + 10_000


def test_the_result_says_what_is_bounded_and_lacks_what_needs_the_rows():
    y = Y.copy()
    y[:, 1], y[:, 2] = 0, np.nan
    result = pickle.loads(pickle.dumps(filled(y, labels=NAMES, bounded=True).compute()))
    assert_like(result, mlcc.evaluate(y, P, labels=NAMES))
    figures = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert figures["bounds"]["map"] == list(result.bounds["map"])
    assert figures["label_bounds"]["dog"]["ap"] == [None, None]
    lines = {line.split("  ")[0]: line for line in repr(result).splitlines()}
    assert lines["ECE"].endswith("exact") and lines["mAP"].endswith(f"to {result.map:.4f}")
    assert not hasattr(result, "intervals")


def test_whole_rows_add_up_to_evaluate_with_groups_that_span_parts():
    groups = np.arange(300) // 7
    parts = [filled(Y[rows], P[rows], groups[rows]) for rows in (slice(100), slice(100, None))]
    total = pickle.loads(pickle.dumps(sum(parts)))
    assert total.compute().to_dict() == mlcc.evaluate(Y, P, groups=groups).to_dict()


@both_forms
def test_adding_leaves_the_parts_alone_and_merging_changes_the_first(bounded):
    first, second = filled(bounded=bounded), filled(Y[:50], P[:50], bounded=bounded)
    for total in (first + second, reduce(operator.add, [first, second]), sum([first])):
        total.update(Y, P)
    assert (first.compute().rows, second.compute().rows) == (300, 50)
    assert first.merge(second) is first
    second.reset()
    assert first.merge(first).compute().rows == 700
    first.reset()
    with pytest.raises(mlcc.InputError, match="nothing to compute"):
        (first + second).compute()


@both_forms
def test_labels_are_matched_by_name_and_empty_parts_add_nothing(bounded):
    y, p = pd.DataFrame(Y, columns=NAMES), pd.DataFrame(P, columns=NAMES)
    turned = ["fox", "cat", "dog"]
    total = sum(
        [
            filled(y[:0], p[:0], labels=NAMES, bounded=bounded),
            filled(y[:100][turned], p[:100][turned], bounded=bounded),
            mlcc.Accumulator(bounded=bounded),
            filled(y[100:200], p[100:200], bounded=bounded),
        ]
    )
    total.update(Y[200:], P[200:])
    result, exact = total.compute(), mlcc.evaluate(y, p)
    assert result.labels == NAMES
    for name in NAMES:
        for figure in ("ap", "ece", "log_loss", "brier", "f1", "specificity"):
            assert result.per_label[name][figure] == approx(exact.per_label[name][figure])
    assert result.top3_macro_f1 == approx(exact.top3_macro_f1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounded": True}, "bounded=False and the other bounded=True"),
        ({"logits": True}, "logits=False and the other logits=True"),
        ({"bins": 10}, "bins=15 and the other bins=10"),
        ({"labels": ["cat", "dog", "owl"]}, "only one has 'fox'.*'owl'"),
        ({"groups": np.arange(300)}, "has groups and the other none"),
    ],
)
def test_unlike_accumulators_are_refused(options, message):
    first = filled(labels=NAMES)
    with pytest.raises(mlcc.InputError, match=message):
        first.merge(filled(**{"labels": NAMES} | options))
    assert first.compute().rows == 300


def test_only_accumulators_add_and_a_bounded_one_takes_no_groups():
    with pytest.raises(mlcc.InputError, match="takes another Accumulator"):
        filled().merge(filled().compute())
    with pytest.raises(TypeError):
        1 + filled()
    with pytest.raises(mlcc.InputError, match="groups is not offered with a bounded accumulator"):
        filled(groups=np.arange(300), bounded=True)


@both_forms
def test_minus_one_is_settled_over_all_parts(bounded, capsys):
    total = in_parts(2 * Y - 1, P, 3, bounded=bounded)
    assert total.compute().brier == approx(np.mean((P - Y) ** 2))
    assert capsys.readouterr().err.count("-1 is read as absent") == 1
    with pytest.raises(mlcc.InputError, match="is -1, and there are 0s too"):
        (filled(bounded=bounded) + total).compute()


@both_forms
@pytest.mark.parametrize(
    ("y", "message"),
    [(Y * np.nan, "Every entry .* is unknown"), (np.where(Y, 1, np.nan), "No label is marked as absent")],
)
def test_true_labels_that_are_useless_alone_may_be_a_part(bounded, y, message):
    part = filled(y, bounded=bounded)
    with pytest.raises(mlcc.InputError, match=message):
        part.compute()
    assert (part + filled(bounded=bounded)).compute(known_only=True).rows == 600


@pytest.mark.parametrize(
    ("y", "scores", "logits", "said"),
    [
        (Y, np.where(P > 0.9, 1.0005, np.where(P < 0.01, -0.0005, P)), False, "taken as a rounding error"),
        (Y, Y, False, "are equal"),
    ],
)
def test_doubtful_input_gets_one_note_as_in_evaluate(y, scores, logits, said, capsys):
    result = in_parts(y, scores, 3, logits=logits, bounded=True).compute()
    assert capsys.readouterr().err.count(said) == 1
    exact = mlcc.evaluate(y, scores, logits=logits)
    assert (result.ece, result.map, result.log_loss) == approx((exact.ece, exact.map, exact.log_loss))


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize(
    ("y", "scores", "logits", "said"),
    [
        (Y, P, True, "they are said to be logits"),
        (Y * 0 + 1, P, False, "Every label is present in every row"),
        (Y, np.where(Y * (np.arange(300) < 50)[:, None], -1e9, Z), True, "the true labels contradict"),
    ],
)
def test_misleading_input_is_refused_as_in_evaluate(y, scores, logits, said, bounded):
    with pytest.raises(mlcc.InputError, match=said):
        in_parts(y, scores, 3, logits=logits, bounded=bounded).compute()
