"""A run travels as a pickle, and the Dask example gives one process's results on two workers."""

import pickle
import runpy
import shutil
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from pytest import approx

import mlcc
from mlcc.api.run import _opened
from mlcc.metrics.catalogue import metrics_for
from mlcc.support import Kind

EXAMPLE = Path(__file__).parents[2] / "examples/dask_cluster.py"


@pytest.fixture
def images(digits):
    return [str(path) for path in sorted((digits / "test").iterdir())]


@pytest.fixture
def run(trained, tmp_path):
    return mlcc.load(shutil.copytree(trained().path, tmp_path / "run"), device="cpu")


def other_calibrator(labels):
    rng = np.random.default_rng(0)
    p = rng.random((200, len(labels)))
    return mlcc.Calibrator("platt").fit(p, rng.random(p.shape) < p**3, labels=labels)


def test_a_pickle_holds_no_weights_and_its_copies_share_one_model(run, images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = pickle.dumps(mlcc.load("run", device="cpu"))
    monkeypatch.chdir(tmp_path.parent)
    first, second = pickle.loads(content), pickle.loads(content)
    assert b"torch" not in content
    assert first.predict(images) == approx(run.predict(images), abs=1e-5)
    assert first._predictor is second._predictor
    assert repr(first) == repr(run)


def test_each_copy_keeps_the_calibrator_that_it_was_pickled_with(run, images):
    expected, before = run.predict(images), pickle.dumps(run)
    run.calibrator = other_calibrator(run.labels)
    changed = run.calibrator.predict_proba(run.predict(images, raw=True))
    run.calibrator.save(run.path / "calibrator.json")
    assert run.predict(images) == approx(changed) != expected
    assert pickle.loads(pickle.dumps(run)).predict(images) == approx(changed)
    assert pickle.loads(before).predict(images) == approx(expected)


def test_a_folder_that_is_gone_or_holds_another_model_is_refused(run, trained, images):
    arrived, other = pickle.loads(pickle.dumps(run)), trained("linear")
    shutil.rmtree(run.path)
    with pytest.raises(mlcc.InputError, match="every machine needs the run's folder"):
        arrived.predict(images)
    shutil.copytree(other.path, run.path)
    assert pickle.loads(pickle.dumps(mlcc.load(run.path))).predict(images) == approx(other.predict(images))
    with pytest.raises(mlcc.InputError, match="holds another model"):
        arrived.predict(images)


def test_two_workers_give_the_results_of_one_process(run, images, tmp_path):
    example, labels, rng = runpy.run_path(str(EXAMPLE)), ["cat", "dog"], np.random.default_rng(0)
    p = rng.random((9000, 2))
    y = np.where(rng.random(p.shape) < 0.1, np.nan, rng.random(p.shape) < p**3)
    rows = pd.DataFrame(np.hstack([p, y]), columns=[*labels, "true_cat", "true_dog"])
    (tmp_path / "parts").mkdir()
    for number, part in enumerate([*np.array_split(np.arange(9000), 9), []]):
        rows.iloc[part].reset_index(drop=True).to_parquet(tmp_path / f"parts/{number}.parquet")
    calibrator = other_calibrator(labels)

    with example["local_cluster"]() as cluster, Client(cluster) as client:
        frame = dd.read_parquet(tmp_path / "parts")
        before = example["evaluate"](frame, labels)
        after = example["evaluate"](example["calibrate"](frame, calibrator), labels)
        listed = dd.from_pandas(pd.DataFrame({"image": images}), npartitions=7)
        # On one of the two, since importing torch is most of this test's time.
        predicted = example["predict"](listed, run).compute(workers=[min(client.nthreads())])
        opened = client.run(lambda: _opened.cache_info().misses)

    for result, scores in ((before, p), (after, calibrator.predict_proba(p))):
        exact = mlcc.evaluate(y, scores, labels=labels)
        assert (result.rows, result.flagged) == (9000, exact.flagged)
        for name in metrics_for(Kind.BOUNDED):
            low, high = result.bounds.get(name, [getattr(result, name)] * 2)
            assert low - 1e-9 <= getattr(exact, name) <= high + 1e-9, name
    assert predicted[run.labels].to_numpy() == approx(run.predict(images), abs=1e-5)
    assert sorted(opened.values()) == [0, 1]
