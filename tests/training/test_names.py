"""Learning from the labels' names, with a tiny SigLIP that knows four colours."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import mlcc
from mlcc import read_labels, read_scores
from mlcc.data import Table, write_table
from tests.sampling.test_guide import run_a_story
from tests.training.colours import COLOURS

pytestmark = pytest.mark.usefixtures("blank_reports")
NAMES = ",".join(COLOURS)


def auroc(run, colours):
    return roc_auc_score(read_labels(colours / "test.csv").values, run.predict(colours / "test", raw=True))


def test_a_folder_and_names_train_and_labelled_rows_calibrate(colours, cli, tmp_path):
    out, photo = tmp_path / "run", colours / "test/000.png"
    train = ["train", colours / "photos", "--names", NAMES, "--out", out, "--backbone", colours / "siglip"]
    done = cli(*train)
    assert done.returncode == 0, done.stderr
    run, scores = mlcc.load(out), read_scores(out / "unlabelled_scores.csv")
    assert run.calibrator is None and auroc(run, colours) > 0.9
    assert run.predict(colours / "photos", raw=True) == pytest.approx(scores.values, abs=5e-3)
    assert "not calibrated" in cli("predict", out, photo).stderr
    assert cli("predict", out, photo, "--decisions").returncode == 2

    assert "mlcc tag" in done.stderr
    labelled, raw = colours / "test.csv", tmp_path / "scores.csv"
    assert cli("predict", out, labelled, "--raw", "--out", raw).returncode == 0
    assert cli("calibrate", raw, labelled, "--out", out / "calibrator.json").returncode == 0
    done = cli("predict", out, photo, "--decisions")
    assert (done.returncode, "not calibrated" in done.stderr) == (0, False)
    done = cli(*train, "--overwrite")
    assert (done.returncode, "Calibrate the new one again" in done.stderr) == (0, True)


def test_descriptions_stand_in_for_names_and_folders_are_no_labels(colours, tmp_path):
    photos = shutil.copytree(colours / "photos", tmp_path / "all/2023")
    shutil.copytree(colours / "test", tmp_path / "all/2024")
    descriptions = {code: f"a {name}" for code, name in zip("wxyz", COLOURS, strict=True)}
    given = {"backbone": colours / "siglip", "descriptions": descriptions}
    assert auroc(mlcc.train(photos.parent, tmp_path / "run", names=list("wxyz"), **given), colours) > 0.9


def test_one_name_alone_ranks_and_labelled_rows_may_calibrate_it(colours, tmp_path):
    given = {"backbone": colours / "siglip", "names": ["red"], "val": colours / "test.csv"}
    run = mlcc.train(colours / "photos", tmp_path / "run", **given)
    assert (
        roc_auc_score(read_labels(colours / "test.csv").values[:, 0], run.predict(colours / "test")[:, 0])
        > 0.9
    )
    assert run.calibrator is not None


def test_unlabelled_rows_teach_beside_labelled_ones_and_are_never_held_out(colours, tmp_path, capsys):
    table = read_labels(colours / "photos.csv")
    table.values[20:] = np.nan
    write_table(tmp_path / "some.csv", table)
    run = mlcc.train(
        tmp_path / "some.csv",
        tmp_path / "run",
        images=colours,
        backbone=colours / "siglip",
        out_of_fold=False,
    )
    assert "Taught itself on 60 unlabelled images" in capsys.readouterr().err
    assert read_scores(run.path / "unlabelled_scores.csv").ids == table.ids[20:]
    assert set(read_scores(run.path / "held_out_scores.csv").ids) < set(table.ids[:20])
    assert auroc(run, colours) > 0.9


def test_misleading_names_give_the_model_that_no_names_give(colours, tmp_path, capsys):
    table = read_labels(colours / "photos.csv")
    write_table(tmp_path / "wrong.csv", Table(table.ids, table.labels, 1 - table.values))
    given = {"images": colours, "backbone": colours / "siglip", "epochs": 2, "out_of_fold": False}
    runs = [
        mlcc.train(tmp_path / "wrong.csv", tmp_path / str(on), head_start=on, **given) for on in (True, False)
    ]
    assert "The names of 0 of the 4 labels" in capsys.readouterr().err
    np.testing.assert_allclose(*(run.predict(colours / "test") for run in runs), atol=1e-6)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"backbone": "tiny"}, "SigLIP"),
        ({"recall": 0.9}, "a goal needs some"),
        ({"method": "ls"}, "method="),
    ],
)
def test_what_needs_labels_is_refused_without_them(colours, tmp_path, given, message):
    with pytest.raises(mlcc.InputError, match=message):
        mlcc.train(colours / "photos", tmp_path / "run", names=NAMES, **given)
    assert not (tmp_path / "run").exists()


def test_names_then_a_sample_give_a_calibrated_run(cli, colours, tmp_path, monkeypatch):
    """With colours for pets, and a tiny backbone that knows them."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(colours / "photos", "photos")
    shutil.copy(colours / "test/000.png", "photo.jpg")
    truth = pd.read_csv(colours / "photos.csv", index_col=0).rename(index=lambda key: Path(key).name)
    commands = """mlcc train photos/ --names red,blue --out runs/pets
mlcc sample runs/pets/unlabelled_scores.csv --per-label 20 --out questions.csv
mlcc review questions.csv --images photos/
mlcc calibrate runs/pets/unlabelled_scores.csv questions.csv --out runs/pets/calibrator.json
mlcc predict runs/pets photo.jpg"""
    done = run_a_story(
        cli, commands, lambda key, name: truth.at[Path(key).name, name], "--backbone", colours / "siglip"
    )
    assert "not calibrated" not in done.stderr
    test = pd.read_csv(colours / "test.csv", index_col=0)[["red", "blue"]]
    assert (mlcc.load("runs/pets").predict(colours / "test").round() == test.values).mean() > 0.85
    again = cli(
        "train", "questions.csv", "--images", "photos", "--out", "runs/more", "--backbone", colours / "siglip"
    )
    assert again.returncode == 0, again.stderr
    # The answers were picked by score, so all of them train, and none calibrates.
    assert (more := mlcc.load("runs/more")).calibrator is None and "held out" not in again.stderr
    assert roc_auc_score(test[more.labels], more.predict(colours / "test", raw=True)) > 0.9
    as_val = cli("train", colours / "test.csv", "--val", "questions.csv", "--out", "runs/held")
    assert as_val.returncode == 2 and "cannot calibrate it" in as_val.stderr
    promise = cli("train", "questions.csv", "--images", "photos", "--out", "runs/sure", "--precision", 0.5)
    assert "or back a guarantee" in promise.stderr


@pytest.mark.parametrize(("known", "hidden"), [(1, 128), (0.5, 0)])
def test_many_known_labels_earn_a_hidden_layer(colours, tmp_path, monkeypatch, known, hidden):
    monkeypatch.setattr("mlcc.training.settings._ROWS_THAT_OUTWEIGH_NAMES", 50)
    table = read_labels(colours / "photos.csv")
    y = np.where(np.random.default_rng(0).random(table.values.shape) < known, table.values, np.nan)
    rows = Table([str(colours / key) for key in table.ids], table.labels, y)
    mlcc.train(rows, tmp_path, backbone=colours / "siglip", out_of_fold=False)
    assert json.loads((tmp_path / "config.json").read_text())["settings"]["hidden"] == hidden
    assert auroc(mlcc.load(tmp_path), colours) > 0.9
