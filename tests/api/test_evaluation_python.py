"""`mlcc.evaluate`, `mlcc.compare` and `mlcc.Accumulator`."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import mlcc
from benchmarks.simulated_scores import World

NAMES = ["cat", "dog", "fox"]


@pytest.fixture
def data():
    world, rng = World(400, 3, slope=2, rarest=-3), np.random.default_rng(0)
    y, logits, _ = world.draw(rng)
    return y, world.scores(logits, rng)


def frame(values):
    return pd.DataFrame(values, [f"{row}.jpg" for row in range(len(values))], NAMES)


def shuffled(table):
    return table.sample(frac=1, random_state=0)[NAMES[::-1]]


def figures(result):
    """Each label's numbers, whose last digits depend on the order of the rows."""
    return pd.DataFrame(result.per_label).T.infer_objects().select_dtypes("number").stack().to_dict()


def test_every_kind_of_input_gives_the_same_figures(data):
    y, p = data
    expected = mlcc.evaluate(y, p, labels=NAMES)
    for result in (
        mlcc.evaluate(y.astype(bool).tolist(), p.tolist(), labels=iter(NAMES)),
        mlcc.evaluate(shuffled(frame(y)), frame(p)),
        mlcc.evaluate(frame(y), shuffled(frame(p))),
        mlcc.evaluate(frame(y), [np.column_stack([1 - column, column]) for column in p.T]),
    ):
        assert figures(result) == approx(figures(expected), nan_ok=True)
        assert result.intervals["ece"] == approx(expected.intervals["ece"])


def test_a_series_of_slices_is_matched_by_index(data):
    y, p = data
    sites = pd.Series(["north"] * 100 + ["south"] * 300, frame(y).index)
    result = mlcc.evaluate(frame(y), shuffled(frame(p)), by=sites)
    assert list(result.slices) == ["north", "south"]
    expected = mlcc.evaluate(y[:100], p[:100], labels=NAMES)
    assert figures(result.slices["north"]) == approx(figures(expected), nan_ok=True)


def test_a_result_outlives_the_callers_buffers(data):
    y, p = data
    expected, result = mlcc.evaluate(y, p).to_dict(), mlcc.evaluate(y, p)
    accumulator = mlcc.Accumulator()
    accumulator.update(y, p)
    y[:], p[:] = 0, 1
    assert result.to_dict() == accumulator.compute().to_dict() == expected
    assert pickle.loads(pickle.dumps(result)).to_dict() == expected


def test_thresholds_by_name_and_a_label_without_one(data):
    y, p = data
    result = mlcc.evaluate(y, p, labels=NAMES, thresholds={"fox": np.nan, "dog": 0.0, "cat": 0.9})
    assert (result.per_label["dog"]["recall"], result.per_label["fox"]["recall"]) == (1, None)
    assert result.labels_without_decisions == ["fox"]
    assert result.macro_recall == approx((1 + np.mean(p[y[:, 0] == 1, 0] >= 0.9)) / 2)


def test_a_calibrator_is_matched_by_name_and_its_own_rows_are_noticed(data):
    y, p = data
    calibrator = mlcc.Calibrator(recall=0.8).fit(p[:300], y[:300], labels=NAMES)
    result = mlcc.evaluate(frame(y[300:]), shuffled(frame(p[300:])), calibrator=calibrator)
    assert result.ece == approx(mlcc.evaluate(y[300:], calibrator.predict_proba(p[300:])).ece)
    assert result.micro_recall == approx(calibrator.predict(p[300:])[y[300:] == 1].mean())
    assert "worse on others" not in " ".join(str(result).split())
    assert "worse on others" in " ".join(str(mlcc.evaluate(y[:300], p[:300], calibrator=calibrator)).split())


def test_models_are_matched_by_index_and_name(data):
    y, p = data
    result = mlcc.compare(frame(y), {"old": frame(p), "copy": shuffled(frame(p)), "new": p**0.5})
    assert all(
        (d.value, d.low, d.high) == approx((0, 0, 0), abs=1e-12) for d in result.differences["copy"].values()
    )
    assert result.differences["new"]["ece"].value == approx(
        mlcc.evaluate(y, p**0.5).ece - mlcc.evaluate(y, p).ece
    )
    assert {found.value for found in result.differences["copy"].values()} == {0}


def test_the_accumulator_equals_one_evaluation_and_survives_a_bad_batch(data):
    y, p = data
    groups, accumulator = np.arange(400) // 7, mlcc.Accumulator()
    for rows in (slice(0, 150), slice(150, 150), slice(150, 151), slice(151, 400)):
        accumulator.update(frame(y)[NAMES[::-1]][rows], frame(p)[rows], groups=groups[rows])
        with pytest.raises(mlcc.InputError, match="rows × labels"):
            accumulator.update(y[0], p[0], groups=[0, 0, 0])
    assert accumulator.compute().to_dict() == mlcc.evaluate(y, p, labels=NAMES, groups=groups).to_dict()
    accumulator.reset()
    with pytest.raises(mlcc.InputError, match="call update"):
        accumulator.compute()


def test_results_show_in_a_notebook_with_names_escaped(data):
    y, p = data
    for result in (mlcc.evaluate(y, p, labels=["<b>", "x", "y"]), mlcc.compare(y, {"<b>": p, "new": p**2})):
        assert "&lt;b&gt;" in result._repr_html_()
        assert "<b>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y, p: mlcc.evaluate(p, y), "look swapped"),
        (lambda y, p: mlcc.evaluate(y, 6 * p - 3), "logits=True"),
        (lambda y, p: mlcc.evaluate(y, p[:-1]), "shapes differ"),
        (lambda y, p: mlcc.evaluate(y * np.nan, p), "unknown"),
        (lambda y, p: mlcc.evaluate(y, p, bins=0), "whole number"),
        (lambda y, p: mlcc.evaluate(y, p, groups=[1, 2]), "each of the 400 rows"),
        (lambda y, p: mlcc.evaluate(y, p, by=[f"site {row}" for row in range(400)]), "400 slices"),
        (lambda y, p: mlcc.evaluate(y, p, thresholds=[0.1, 0.2]), "each of 3 labels"),
        (lambda y, p: mlcc.evaluate(y, p, thresholds=50), "from 0 to 1"),
        (lambda y, p: mlcc.evaluate(y, p, calibrator=mlcc.Calibrator()), "fitted Calibrator"),
        (lambda y, p: mlcc.evaluate(y, p, labels=NAMES).label_reliability("cats"), "Did you mean 'cat'"),
        (lambda y, p: mlcc.compare(y, {"only": p}), "two models or more"),
        (lambda y, p: mlcc.compare(y, {"a": p, "b": p[:-1]}), "same rows"),
        (lambda y, p: mlcc.compare(y, {"a": p, "b": -p}), "Model 'b'"),
        (lambda y, p: mlcc.compare(frame(y), {"a": frame(p), "b": frame(p)[NAMES[:2]]}), "fox"),
    ],
)
def test_bad_input_is_named(data, call, message):
    with pytest.raises(mlcc.InputError, match=message):
        call(*data)


def test_the_metrics_load_no_heavy_library():
    code = "import sys, mlcc; mlcc.evaluate([0, 1], [0.2, 0.7]).ece; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "sklearn", "matplotlib", "pandas", "scipy.stats", "jinja2"} & set(loaded.split())
