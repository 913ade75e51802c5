"""Nothing is lost: real processes are killed, starved of disk, and run side by side."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import mlcc
from mlcc import read_scores
from mlcc.files import cache_root
from tests.training.pieces import train_in_pieces
from tests.training.quick import QUICK, config_file

pytestmark = pytest.mark.usefixtures("blank_reports")

LONGER = {"epochs": 12, "model": "ssgrl"}


def start(digits, out, flag="--resume", **options):
    command = [sys.executable, "-m", "mlcc", "train", digits / "train.csv", "--out", out, flag]
    command += ["--device", "cpu", "--config", config_file(out.parent, **LONGER)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_for_epochs(process, out, count):
    history = out / "history.csv"
    while not history.exists() or len(history.read_text().splitlines()) <= count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


@pytest.mark.posix
def test_after_a_full_disk_ctrl_c_and_a_kill_resume_gives_the_very_same_weights(digits, tmp_path):
    import resource

    out, data = tmp_path / "run", digits / "train.csv"
    unbroken = mlcc.train(data, tmp_path / "unbroken", **QUICK | LONGER)

    process = start(
        digits, out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    )
    assert "checkpoint.pt: File too large" in process.communicate()[1]
    assert process.returncode == 2
    assert {file.name for file in out.iterdir()} - {".lock"} == {"config.json"}

    # A shell's background job inherits a Ctrl-C that is ignored.
    process = start(digits, out, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for_epochs(process, out, 1)
    process.send_signal(signal.SIGINT)
    message = process.communicate()[1]
    assert "--resume" in message
    assert "Traceback" not in message

    process = start(digits, out)
    wait_for_epochs(process, out, 5)  # between two fits of the prototypes
    process.send_signal(signal.SIGSTOP)
    with pytest.raises(mlcc.InputError, match="Another command is writing"):
        mlcc.train(data, out, resume=True, **QUICK | LONGER)
    process.kill()
    process.communicate()

    with pytest.raises(mlcc.InputError, match="unfinished"):
        mlcc.load(out)
    with pytest.raises(mlcc.InputError, match="Add resume=True"):
        mlcc.train(data, out, **QUICK | LONGER)
    with pytest.raises(mlcc.InputError, match="setting epochs was 12 and is now 2"):
        mlcc.train(data, out, resume=True, **QUICK)
    relabelled = tmp_path / "relabelled.csv"
    relabelled.write_text(data.read_text().replace(",0", ",1", 1))
    with pytest.raises(mlcc.InputError, match="the training labels changed"):
        mlcc.train(relabelled, out, images=digits, resume=True, **QUICK | LONGER)

    mlcc.train(data, out, resume=True, **QUICK | LONGER)
    for name in ("model.safetensors", "calibrator.json", "held_out_scores.csv", "config.json"):
        assert (out / name).read_bytes() == (unbroken.path / name).read_bytes()


def test_a_run_outlasts_a_killed_overwrite_which_resume_finishes(trained, digits, tmp_path, capsys):
    old, data = trained("linear"), digits / "train.csv"
    out = shutil.copytree(old.path, tmp_path / "run")
    process = start(digits, out, "--overwrite")
    wait_for_epochs(process, out / ".replacement", 9)
    process.kill()
    process.communicate()
    np.testing.assert_array_equal(mlcc.load(out).predict(data), old.predict(data))

    copy = shutil.copytree(out, tmp_path / "copy")
    for folder, overwrite in ((out, False), (copy, True)):
        capsys.readouterr()
        assert "ssgrl" in repr(mlcc.train(data, folder, resume=True, overwrite=overwrite, **QUICK | LONGER))
        assert "Resuming after epoch" in capsys.readouterr().err
        assert not any(file.is_dir() for file in folder.iterdir())


def losses(run):
    return np.loadtxt(run / "history.csv", delimiter=",", skiprows=1, usecols=1)


ON_A_GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


@pytest.mark.parametrize(
    ("model", "device"), [("ssgrl", "cpu"), ("ctran", "cpu"), pytest.param("ctran", "cuda", marks=ON_A_GPU)]
)
def test_a_run_that_is_stopped_within_its_epochs_ends_as_an_unbroken_one(
    digits, tmp_path, capsys, model, device
):
    """With dropout, augmentation and DCLR's memories. C-Tran also draws masks, and has a teacher."""
    data, out = digits / "train.csv", tmp_path / "run"
    given = QUICK | {"model": model, "method": "dclr", "device": device, "bf16": False}
    unbroken = mlcc.train(data, tmp_path / "unbroken", **given)
    train_in_pieces(data, out, **given)
    assert "Resuming after step 5 of epoch 1" in capsys.readouterr().err
    assert losses(out) == pytest.approx(losses(unbroken.path), rel=0 if device == "cpu" else 1e-3, abs=0)
    if device == "cpu":  # a GPU's sums round differently from one run to the next
        assert (out / "model.safetensors").read_bytes() == (unbroken.path / "model.safetensors").read_bytes()


def test_a_checkpoint_of_the_first_release_ends_as_it_would_have(tmp_path, capsys):
    """That release wrote both samples, the scores in an unbroken run."""
    samples = Path(__file__).parent / "samples"
    data = samples.parents[1] / "benchmark/samples/version-1/data/train.csv"
    given = {"backbone": "tiny", "method": "nll", "width": 4, "image_size": 8, "epochs": 4, "dropout": 0.0}
    out = shutil.copytree(samples / "unfinished-1", tmp_path / "run")
    mlcc.train(data, out, resume=True, learning_rate=0.05, **given)
    assert "Resuming after epoch 2" in capsys.readouterr().err
    scores, expected = map(read_scores, (out / "held_out_scores.csv", samples / "unfinished-1-scores.csv"))
    assert scores.ids == expected.ids
    assert scores.values == pytest.approx(expected.values, abs=1e-3)


def test_a_finished_run_is_replaced_only_when_asked(trained, digits, tmp_path):
    out, data = shutil.copytree(trained("linear").path, tmp_path / "run"), digits / "train.csv"
    (out / "notes.txt").write_text("mine")
    written = (out / "model.safetensors").stat().st_mtime_ns
    with pytest.raises(mlcc.InputError, match="overwrite=True"):
        mlcc.train(data, out, **QUICK)
    mlcc.train(data, out, resume=True, model="linear", **QUICK)
    assert (out / "model.safetensors").stat().st_mtime_ns == written
    assert "attention" in repr(mlcc.train(data, out, overwrite=True, **QUICK))
    assert (out / "notes.txt").exists()
    assert not (out / "teacher").exists()
    with pytest.raises(mlcc.InputError, match="is not a run"):
        mlcc.train(data, tmp_path, overwrite=True, **QUICK)


def test_a_loss_that_turns_nan_keeps_the_last_good_checkpoint(digits, tmp_path):
    # Weight decay at this rate multiplies the weights by about −1,000 a step, until they overflow.
    settings = {"model": "linear", "method": "nll", "preset": "frozen", "schedule": "step", "epochs": 20}
    with pytest.raises(mlcc.InputError, match=r"NaN.*last good checkpoint is kept"):
        mlcc.train(digits / "train.csv", tmp_path / "run", learning_rate=1e5, **QUICK | settings)
    checkpoint = torch.load(tmp_path / "run/checkpoint.pt", weights_only=True)
    assert all(tensor.isfinite().all() for tensor in checkpoint["task"].values())
    assert not (tmp_path / "run/model.safetensors").exists()


def test_the_cache_is_reused_and_its_damage_mended(digits, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MLCC_CACHE", str(tmp_path / "cache"))

    def train(name, **settings):
        run = mlcc.train(digits / "train.csv", tmp_path / name, **QUICK | {"preset": "frozen"} | settings)
        return run.predict(digits / "test.csv")

    first = train("first")
    entries = sorted(cache_root().rglob("*.f16"))
    assert len(entries) == 120
    entries[0].write_bytes(entries[0].read_bytes()[:-9])
    entries[1].write_bytes(b"\xff\xff" + entries[1].read_bytes()[2:])
    entries[2].unlink()
    written = [entry.stat().st_mtime_ns for entry in entries[3:]]
    np.testing.assert_array_equal(train("second"), first)
    assert "2 entries of the feature cache were damaged" in capsys.readouterr().err
    assert [entry.stat().st_mtime_ns for entry in entries[3:]] == written
    train("other weights", seed=1)
    assert len(list(cache_root().rglob("*.f16"))) == 240
