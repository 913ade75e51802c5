"""Saved runs of each format. The samples are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mlcc

pytestmark = pytest.mark.usefixtures("blank_reports")

SAMPLES = Path(__file__).with_name("samples")
DRAWINGS = SAMPLES / "drawings"  # dark on a transparent ground, and in 16 bits with a hot pixel
TRAINED_WITH = {"backbone": "vit", "width": 4, "epochs": 10, "learning_rate": 0.05, "holdout": 0.3}


def saved_scores(version):
    return np.array(json.loads((SAMPLES / f"drawings-{version}/predictions.json").read_text()))


@pytest.mark.parametrize("version", [2, 3])
def test_a_saved_run_decodes_images_as_it_did_and_still_teaches(version, cli, tmp_path):
    run = mlcc.load(SAMPLES / f"drawings-{version}")
    np.testing.assert_allclose(
        run.predict(DRAWINGS / "labels.csv", raw=True), saved_scores(version), atol=1e-4
    )
    assert "vit, nll, 2 labels" in repr(run)
    assert cli("soften", run.path, DRAWINGS / "labels.csv", "--out", tmp_path / "soft.csv").returncode == 0


def test_an_old_run_resumes_with_its_decoding_and_shares_no_features_with_a_new_one(tmp_path, monkeypatch):
    monkeypatch.chdir(DRAWINGS)
    monkeypatch.setenv("MLCC_CACHE", str(tmp_path / "cache"))
    out = shutil.copytree(SAMPLES / "drawings-2", tmp_path / "run")
    (out / "model.safetensors").unlink()  # as if it had been killed in its first epoch
    resumed = mlcc.train("labels.csv", out, resume=True, **TRAINED_WITH).predict("labels.csv", raw=True)
    np.testing.assert_allclose(resumed, saved_scores(2), atol=0.02)

    new = mlcc.train("labels.csv", out, overwrite=True, **TRAINED_WITH)
    assert json.loads((out / "config.json").read_text())["preprocessing"]["decoding"] == 2
    assert np.abs(new.predict("labels.csv", raw=True) - resumed).max() > 0.1
    assert len(list((tmp_path / "cache/features").iterdir())) == 2
