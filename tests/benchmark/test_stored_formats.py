"""Runs and benchmark folders that earlier releases wrote. The samples are never written again."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mlcc

pytestmark = pytest.mark.usefixtures("blank_reports")
SAMPLES = sorted((Path(__file__).parent / "samples").iterdir())
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)


@each_sample
def test_each_run_predicts_what_it_did(sample):
    expected = json.loads((sample / "predictions.json").read_text())
    assert len(expected) == len(list(sample.rglob("config.json")))
    for run, probabilities in expected.items():
        predicted = mlcc.load(sample / run, device="cpu").predict(sample / "data/test.csv")
        assert predicted == pytest.approx(np.array(probabilities), abs=1e-3)


@each_sample
def test_the_benchmark_carries_on_with_nothing_to_train(sample, cli, tmp_path):
    def log_losses(folder):
        rows = csv.DictReader((folder / "out/results.csv").read_text().splitlines())
        return {row["run"]: float(row["calibrated_log_loss"]) for row in rows}

    copy = shutil.copytree(sample, tmp_path / "copy")
    (copy / "out/results.csv").unlink()
    done = cli("benchmark", copy / "grid.toml", "--out", copy / "out")
    assert done.returncode == 0, done.stderr
    assert "Epoch" not in done.stderr
    assert log_losses(copy) == pytest.approx(log_losses(sample))


@pytest.mark.usefixtures("no_figures")
def test_a_grid_with_the_first_defaults_carries_on_after_the_changelogs_step(cli, tmp_path):
    copy = shutil.copytree(SAMPLES[1], tmp_path / "copy")
    (record,) = copy.rglob("cell.json")
    cell = json.loads(record.read_text())
    cell["made_from"]["candidates"][0]["defaults"] = 1
    record.write_text(json.dumps(cell))
    line = ["benchmark", copy / "grid.toml", "--out", copy / "out"]
    assert "differs in drop_unlabelled" in cli(*line).stderr
    step = 'engine = "torch"\nstratify = true\nregions = false\ndrop_unlabelled = false\n'
    grid = (copy / "grid.toml").read_text()
    (copy / "grid.toml").write_text(grid.replace("[settings]\n", f"[settings]\n{step}"))
    done = cli(*line)
    assert done.returncode == 0 and "Epoch" not in done.stderr, done.stderr


@pytest.mark.usefixtures("no_figures")
def test_a_run_that_is_missing_gets_the_settings_and_split_of_its_neighbours(cli, tmp_path):
    sample = SAMPLES[0]
    copy, cell = shutil.copytree(sample, tmp_path / "copy"), "out/runs/digits/attention/hidden/seed-0"
    shutil.rmtree(copy / cell)
    assert cli("benchmark", copy / "grid.toml", "--out", copy / "out").returncode == 0
    before, now = (
        json.loads((each / cell / "config.json").read_text())["settings"] for each in (sample, copy)
    )
    assert before.items() <= now.items()
    assert (copy / cell / "held_out_labels.csv").read_text() == (
        sample / cell / "held_out_labels.csv"
    ).read_text()
