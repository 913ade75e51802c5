"""Inputs on which calibration tools are known to go wrong."""

import json

import numpy as np
import pytest
from pytest import approx

import mlcc
from benchmarks.simulated_scores import World
from mlcc.metrics.catalogue import metrics_for
from mlcc.support import Kind


def figures(result):
    return {name: getattr(result, name) for name in metrics_for(Kind.DENSE)}


def simulated(rows=300, labels=5):
    world, rng = World(rows, labels, slope=1.5), np.random.default_rng(0)
    y, logits, _ = world.draw(rng)
    return y, world.scores(logits, rng)


def test_logits_one_at_a_time_are_still_logits():
    accumulator = mlcc.Accumulator(logits=True)
    for z, y in ((-1, 1), (0, 0), (1, 1)):
        accumulator.update([y], [z])
    whole = mlcc.evaluate([1, 0, 1], [-1, 0, 1], logits=True)
    assert accumulator.compute().to_dict() == whole.to_dict()
    assert whole.log_loss == approx(np.log([1 + np.e, 2, 1 + 1 / np.e]).mean())


@pytest.mark.parametrize(
    ("y", "scores", "options", "expected"),
    [
        ([1, 0], [0.95, 1.0], {"bins": 10}, {"ece": 0.475}),
        ([0, 1, 0, 1], [0, 1, 0, 1], {}, {"ece": 0, "log_loss": 0}),
        ([0, 0, 1, 1], [20, 21, 22, 23], {"logits": True}, {"map": 1}),
        ([0, 0, 1, 1], [800, 801, 802, 803], {"logits": True}, {"map": 1, "log_loss": 1601 / 4}),
        ([1, 0], [0, 0], {}, {"ece": 0.5, "log_loss": 17.269388}),
        ([0, 0], [0.2, 0.8], {}, {"ece": 0.5}),
        ([1, np.nan], [0.8, 0.9], {}, {"ece": 0.2}),
        ([0] * 100, [0] * 98 + [0.9] * 2, {}, {"ece": 0.018, "ece_ml": 0.45}),
    ],
)
def test_small_cases(y, scores, options, expected):
    result = mlcc.evaluate(y, scores, **options)
    assert {name: getattr(result, name) for name in expected} == approx(expected, abs=1e-6)


@pytest.mark.parametrize(("dtype", "rows"), [(np.float16, 2000), (np.float32, 300_000)])
def test_narrow_floats_are_summed_as_float64(dtype, rows):
    rng = np.random.default_rng(0)
    p = (rng.random((rows, 10)) ** 8).astype(dtype)
    y = rng.random(p.shape) < p
    narrow = mlcc.evaluate(y, p)
    assert figures(narrow) == approx(figures(mlcc.evaluate(y, p.astype(np.float64))), abs=1e-9)
    assert narrow.brier == approx(np.mean((p.astype(np.float64) - y) ** 2), abs=1e-12)


@pytest.mark.slow
def test_bfloat16_tensors_with_gradients():
    import torch

    y, p = simulated()
    scores = torch.tensor(p, dtype=torch.bfloat16, requires_grad=True)
    expected = figures(mlcc.evaluate(y, scores.detach().double().numpy()))
    assert figures(mlcc.evaluate(torch.tensor(y), scores)) == approx(expected, abs=1e-9)


@pytest.mark.parametrize("grouped", [False, True])
def test_the_order_of_tied_rows_changes_nothing_not_even_the_intervals(grouped):
    y, p = simulated(1500)
    p, order = p.round(1), np.random.default_rng(1).permutation(len(y))
    groups = np.arange(len(y)) // 5 if grouped else None
    first = mlcc.evaluate(y, p, groups=groups)
    second = mlcc.evaluate(y[order], p[order], groups=groups[order] if grouped else None)
    assert figures(first) == approx(figures(second), abs=1e-12)
    assert all(first.intervals[name] == approx(second.intervals[name], abs=1e-7) for name in first.intervals)


def test_a_label_with_no_positive_is_left_out_and_named():
    y, p = simulated(labels=3)
    y[:, 1] = 0
    result, without = mlcc.evaluate(y, p, labels=["a", "b", "c"]), mlcc.evaluate(y[:, ::2], p[:, ::2])
    for name in ("map", "map_voc", "auroc", "macro_precision", "macro_recall", "macro_f1"):
        assert getattr(result, name) == approx(getattr(without, name))
    assert result.labels_without_positives == ["b"]
    assert result.per_label["b"]["ap"] is None
    assert "left out of mAP and the macro means: b." in str(result)


@pytest.mark.parametrize(
    ("y", "scores", "undefined"),
    [
        ([[0, 0], [1, 1], [1, 0]], [[0.1, 0.6], [0.9, 0.4], [0.7, 0.2]], set()),
        ([[1], [0]], [[0.9], [0.3]], set()),
        ([[1, np.nan], [0, np.nan]], [[0.9, 0.5], [0.3, 0.5]], set()),
        ([[1, 0, 1]], [[0.9, 0.2, 0.4]], {"auroc", "auroc_macro"}),
    ],
    ids=["no label and every label", "one label", "a label that is never known", "one row"],
)
def test_tiny_inputs_give_finite_metrics(y, scores, undefined):
    result = mlcc.evaluate(y, scores)
    assert {name for name, value in figures(result).items() if not np.isfinite(value)} == undefined
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()


@pytest.mark.filterwarnings("error")
def test_extreme_logits_in_float16():
    z = np.array([[100, -100], [-100, 100], [100, 100]], np.float16)
    result = mlcc.evaluate([[1, 1], [0, 0], [0, 1]], z, logits=True)
    assert result.log_loss == approx(50)
    assert np.isfinite([*figures(result).values(), *np.ravel(list(result.intervals.values()))]).all()


def test_copies_within_a_group_do_not_narrow_the_intervals():
    y, p = simulated(600)
    copies = np.repeat(np.arange(len(y)), 10)
    original = mlcc.evaluate(y, p)
    grouped, ungrouped = (
        mlcc.evaluate(y[copies], p[copies], groups=copies),
        mlcc.evaluate(y[copies], p[copies]),
    )
    for name in original.intervals:
        width = np.ptp(original.intervals[name])
        # The allowance for a miss that the rows lack is a little smaller where there are more entries.
        assert np.ptp(grouped.intervals[name]) > 0.85 * width, name
        assert np.ptp(ungrouped.intervals[name]) < 0.7 * width, name
