"""Training again keeps the goal and the held-out rows."""

from pathlib import Path

import numpy as np
import pytest

import mlcc
from mlcc import read_labels
from mlcc.data import Table, write_table
from mlcc.training.labelled import LabelledSet
from mlcc.training.settings import resolve
from mlcc.training.splitting import EarlierSplit, split_rows
from tests.training.quick import QUICK, config_file

pytestmark = pytest.mark.usefixtures("blank_reports")

BRIEF = {"preset": "frozen", "model": "linear", "method": "nll", "epochs": 1, "image_size": 8}


def held_ids(run):
    return set(read_labels(run / "held_out_labels.csv").ids)


@pytest.mark.parametrize("grouped", [False, True])
def test_held_out_rows_stay_so_as_rows_are_added_and_rare_labels_are_trained_on(grouped):
    y = (np.random.default_rng(0).random((900, 30)) < np.geomspace(0.002, 0.5, 30)).astype(np.float32)
    ids, before = [f"{row}.jpg" for row in range(900)], set()
    groups = [str(row % 450) for row in range(900)] if grouped else None
    rows = LabelledSet(Table(ids, list(map(str, range(30))), y), list(map(Path, ids)), ids, groups)
    for count in range(100, 1000, 100):
        some = rows.take(np.random.default_rng(count).permutation(count))
        train, held = split_rows(some, resolve({}), EarlierSplit())
        assert before <= (before := set(held.table.ids))
        assert (train.y.any(0) == some.y.any(0)).all()
        assert sorted(train.table.ids + held.table.ids) == sorted(some.table.ids)
        assert not set(train.groups or ()) & set(held.groups or ())
    assert len(held) / 900 == pytest.approx(0.15, abs=0.04)


def test_overwrite_keeps_rows_that_were_held_out_in_another_way(digits, tmp_path):
    write_table(tmp_path / "first.csv", read_labels(digits / "train.csv").take(np.arange(70)))
    out, given = tmp_path / "run", QUICK | BRIEF | {"images": digits, "overwrite": True}
    mlcc.train(tmp_path / "first.csv", out, stratify=True, **given)
    first = held_ids(out)
    mlcc.train(tmp_path / "first.csv", out, **given)
    assert held_ids(out) == first
    mlcc.train(digits / "train.csv", out, **given)
    assert held_ids(out) > first


def test_a_goal_is_that_of_calibrate_and_outlasts_overwrite(digits, cli, tmp_path):
    out = tmp_path / "run"
    train = ["train", digits / "train.csv", "--out", out, "--config", config_file(tmp_path, **BRIEF)]
    held = [out / "held_out_scores.csv", out / "held_out_labels.csv"]
    assert cli(*train, "--miss-cost", 4).returncode == 0
    cli("calibrate", *held, "--miss-cost", 4, "--out", tmp_path / "own.json")
    assert mlcc.load(out).calibrator.thresholds_ == pytest.approx(
        mlcc.load(tmp_path / "own.json").thresholds_
    )
    assert "finished already" in cli(*train, "--resume").stderr
    assert "cannot be resumed" in cli(*train, "--resume", "--f1").stderr

    cli("calibrate", *held, "--recall", 0.9, "--curve", "platt", "--out", out / "calibrator.json")
    message = cli(*train, "--overwrite").stderr
    assert "Keeping the run's goal, --recall 0.9" in message
    assert "too few for the goal" in message and "--out-of-fold" not in message
    calibrator = mlcc.load(out).calibrator
    assert (calibrator.recall, calibrator.curve) == (0.9, "platt")
    refused = cli(*train, "--overwrite", "--out-of-fold")
    assert refused.returncode == 2 and "cannot be guaranteed" in refused.stderr and "--f1" in refused.stderr
    cli(*train, "--overwrite", "--out-of-fold", "--f1")
    assert (mlcc.load(out).calibrator.f1, mlcc.load(out).calibrator.recall) == (True, None)


def test_a_hierarchy_outlasts_overwrite_and_a_lost_goal_stops_it(tmp_path):
    x = np.random.default_rng(0).normal(size=(80, 2))
    given = {"embeddings": x, "names": ["cat", "pet"], "method": "nll", "epochs": 1, "overwrite": True}
    y, file = np.stack([x[:, 0] > 0, (x > 0).any(1)], 1), tmp_path / "calibrator.json"
    scores = mlcc.train(y, tmp_path, **given).predict(x, raw=True)
    mlcc.Calibrator(hierarchy={"cat": "pet"}).fit(scores, y, labels=["cat", "pet"]).save(file, overwrite=True)
    run = mlcc.train(y, tmp_path, **given)
    assert run.calibrator.calibration_.hierarchy.parents["cat"] == ["pet"]
    assert (np.diff(run.predict(5 * x)) >= 0).all()
    with pytest.raises(mlcc.InputError, match="hierarchy with 'pet'"):
        mlcc.train(y, tmp_path, **given | {"names": ["cat", "dog"]})

    file.write_text("{")
    with pytest.raises(mlcc.InputError, match="miss_cost=1"):
        mlcc.train(y, tmp_path, **given)
    assert mlcc.train(y, tmp_path, miss_cost=1, **given).calibrator.miss_cost == 1


def test_overwrite_stops_before_it_drops_the_thresholds_of_slices(tmp_path):
    x = np.random.default_rng(0).normal(size=(400, 2))
    y, given = (x > 0).astype(int), {"embeddings": x, "model": "linear", "epochs": 1, "overwrite": True}
    run = mlcc.train(y, tmp_path, **given)
    sliced = mlcc.Calibrator(recall=0.5).fit(run.predict(x, raw=True), y, by=["a", "b"] * 200)
    sliced.save(tmp_path / "calibrator.json", overwrite=True)
    with pytest.raises(mlcc.InputError, match="each slice"):
        mlcc.train(y, tmp_path, **given)
    assert mlcc.load(tmp_path / "calibrator.json").to_dict() == sliced.to_dict()
    assert mlcc.train(y, tmp_path, recall=0.5, **given).calibrator.to_dict()["slices"] is None
