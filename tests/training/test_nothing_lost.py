"""Replacing a run, damaged weights, outputs that must be kept, and memory that runs out."""

import hashlib
import itertools
import json
import os
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

import mlcc
from mlcc.errors import is_out_of_memory, out_of_memory_message
from mlcc.training.folder import RunFolder
from tests.training.quick import QUICK, config_file

RELEASED = Path(__file__).parents[1] / "benchmark/samples/version-1/out/runs/digits"


def contents(folder):
    files = [file for file in folder.rglob("*") if file.is_file() and file.name != ".lock"]
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained("linear").path, tmp_path / "run")


@pytest.mark.posix
def test_a_failed_overwrite_leaves_the_run_whole(run, digits):
    before, data = contents(run), digits / "train.csv"
    settings = {"model": "linear", "method": "nll", "preset": "frozen", "schedule": "step", "epochs": 20}
    with pytest.raises(mlcc.InputError, match="NaN"):
        mlcc.train(data, run, overwrite=True, learning_rate=1e5, **QUICK | settings)
    assert before.items() <= contents(run).items()
    assert "linear on tiny, dclr" in repr(mlcc.train(data, run, resume=True, model="linear", **QUICK))
    with pytest.raises(mlcc.InputError, match="an unfinished one that is to replace it"):
        mlcc.train(data, run, **QUICK)

    (run / "logs").mkdir()
    for name in ("logs/job.txt", "teacher/notes.txt"):
        (run / name).write_text("mine")
    for name in ("held_out_labels.csv", "model.safetensors"):
        (run / name).chmod(0o600)
    assert "attention" in repr(mlcc.train(data, run, overwrite=True, **QUICK))
    assert {name for name in contents(run) if "/" in name} == {"logs/job.txt", "teacher/notes.txt"}
    assert "<title>Run run</title>" in (run / "report.html").read_text()
    for name in ("held_out_labels.csv", "model.safetensors"):
        assert stat.S_IMODE((run / name).stat().st_mode) == 0o600


def test_a_stop_at_any_step_of_moving_up_leaves_the_new_run_usable(trained, digits, tmp_path):
    new, image = trained("mlgcn"), digits / "test/00000.png"
    expected = new.predict(image)

    def stop_after(steps):
        count = itertools.count()

        def watch(frame, event, function):
            if event == "c_call" and function in (os.replace, os.unlink, os.rmdir) and next(count) == steps:
                raise KeyboardInterrupt

        return watch

    for steps in itertools.count(0, 4):
        out = RunFolder(shutil.copytree(trained("linear").path, tmp_path / str(steps)))
        shutil.copytree(new.path, out.replacement.path)
        sys.setprofile(stop_after(steps))
        try:
            out.move_replacement_up()
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        np.testing.assert_array_equal(mlcc.load(out.path).predict(image), expected)
        out.move_replacement_up()
        assert contents(new.path).items() <= contents(out.path).items()
    assert steps > 20
    assert contents(out.path) == contents(new.path)


def zero_some_bytes(path):
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 512] = bytes(512)
    path.write_bytes(content)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-100] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [zero_some_bytes, flip_a_bit])
def test_damaged_weights_do_not_predict(run, digits, cli, damage):
    weights = run / "model.safetensors"
    stored = json.loads((run / "config.json").read_text())["weights_sha256"]
    assert stored == hashlib.sha256(weights.read_bytes()).hexdigest()
    damage(weights)
    done = cli("predict", run, digits / "test/00000.png")
    assert (done.returncode, done.stdout) == (2, "")
    assert "model.safetensors is damaged" in done.stderr


def test_a_damaged_checkpoint_is_not_resumed(tmp_path):
    folder = RunFolder(tmp_path)
    folder.save_checkpoint({"weights": torch.ones(5000)})
    zero_some_bytes(folder.checkpoint)
    with pytest.raises(mlcc.InputError, match="damaged"):
        folder.load_checkpoint()


@pytest.mark.parametrize("model", ["linear", "ssgrl", "mlgcn", "ctran"])
def test_a_run_without_a_checksum_is_searched_for_nan(tmp_path, model):
    weights = shutil.copytree(RELEASED / model / "small/seed-0", tmp_path / "run") / "model.safetensors"
    state = {name: tensor.clone() for name, tensor in load_file(weights).items()}
    largest = max((state[name] for name in state if name.endswith("weight")), key=torch.numel)
    largest.view(-1)[5] = torch.nan
    save_file(state, weights)
    with pytest.raises(mlcc.InputError, match="NaN"):
        mlcc.load(weights.parent)


def test_a_frozen_backbone_without_a_checksum_is_held_to_its_fingerprint(digits, tmp_path):
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), tmp_path / "net", safe_serialization=True)
    settings = {"backbone": tmp_path / "net", "preset": "frozen", "epochs": 1}
    run = mlcc.train(digits / "test.csv", tmp_path / "run", **QUICK | settings).path
    config = json.loads((run / "config.json").read_text())
    del config["weights_sha256"]
    (run / "config.json").write_text(json.dumps(config))
    mlcc.load(run)
    state = {name: tensor.clone() for name, tensor in load_file(run / "model.safetensors").items()}
    state["model.backbone.trunk.net.bn1.bias"][0] += 1e-3
    save_file(state, run / "model.safetensors")
    with pytest.raises(mlcc.InputError, match="backbone is not the one"):
        mlcc.load(run)


def test_no_command_writes_over_a_run_or_a_foreign_file(trained, run, digits, cli, tmp_path):
    teacher, data, image = trained("attention").path, digits / "test.csv", digits / "test/00000.png"
    for name in ("other.onnx", "1-00000.png"):
        shutil.copy(image, tmp_path / name)
    before = contents(tmp_path)
    for command in (
        ["soften", teacher, data, "--out", run / "held_out_labels.csv"],
        ["predict", teacher, data, "--out", run / "teacher/held_out_scores.csv"],
        [
            "evaluate",
            run / "held_out_scores.csv",
            run / "held_out_labels.csv",
            "--report",
            run / "report.html",
        ],
        ["export", run, "--out", tmp_path / "other.onnx"],
        ["predict", teacher, image, "--attention", tmp_path],
    ):
        assert "would be lost" in cli(*command).stderr
    assert contents(tmp_path) == before
    for _ in range(2):
        assert cli("predict", teacher, image, "--attention", tmp_path / "pictures").returncode == 0


def test_a_place_that_cannot_be_written_is_found_first(trained, digits, cli, tmp_path):
    run, blocked = trained("attention").path, digits / "test.csv" / "out"
    for command in (
        ["train", tmp_path / "missing.csv", "--out", blocked],
        ["benchmark", Path(__file__).parents[2] / "benchmarks/smoke.toml", "--out", blocked],
        ["demo", "--out", blocked],
        ["export", tmp_path / "missing", "--out", blocked / "model.onnx"],
        ["soften", tmp_path / "missing", digits / "test.csv", "--out", blocked / "soft.csv"],
        ["predict", run, digits / "test.csv", "--attention", blocked],
    ):
        assert "where a folder is needed" in cli(*command).stderr


def test_the_demo_keeps_a_settings_file_of_its_name(cli, tmp_path):
    (tmp_path / "demo.toml").write_text("epochs = 3")
    assert "is not a demo" in cli("demo", "--out", tmp_path).stderr


def test_running_out_of_memory_is_one_message_and_no_claim_of_damage(run, digits, cli, tmp_path):
    config = run / "config.json"
    config.write_text(config.read_text().replace('"image_size": 16', '"image_size": 20000000'))
    settings = config_file(tmp_path, image_size=20_000_000)
    for done in (
        cli("train", digits / "test.csv", "--out", tmp_path / "new", "--config", settings),
        cli("predict", run, digits / "test.csv"),
    ):
        assert done.returncode == 2
        assert done.stderr.splitlines()[-1].startswith("Error: Out of memory")


@pytest.mark.parametrize(
    "allocate",
    [lambda size: np.empty(size, np.uint8), pa.allocate_buffer, lambda size: torch.empty(size // 4)],
    ids=["numpy", "pyarrow", "torch"],
)
def test_each_librarys_lack_of_memory_is_recognised(allocate):
    with pytest.raises((MemoryError, RuntimeError)) as caught:
        allocate(2**52)
    assert is_out_of_memory(caught.value)
    assert "GPU" not in out_of_memory_message(caught.value)
    assert not is_out_of_memory(RuntimeError("shapes differ"))


def test_a_gpus_lack_of_memory_names_the_gpu():
    error = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB. GPU 0 has ...")
    assert is_out_of_memory(error)
    assert out_of_memory_message(error).startswith("Out of memory on the GPU.")
