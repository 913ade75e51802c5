"""The int8 engine beside torch, on a tiny SigLIP."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch

import mlcc
from mlcc import read_scores
from mlcc.files import cache_root
from mlcc.training.predictor import Predictor
from mlcc.training.tracing import traced
from tests.training.colours import pictures

pytestmark = pytest.mark.onnx


@pytest.fixture(scope="module")
def run(colours, tmp_path_factory):
    out = tmp_path_factory.mktemp("engine") / "run"
    return mlcc.train(
        colours / "photos.csv",
        out,
        backbone=colours / "siglip",
        engine="int8",
        epochs=2,
        holdout=0.15,
        device="cpu",
    )


@pytest.fixture
def record(run, tmp_path, monkeypatch):
    """The engine's record of its checks, in a cache of the test's own."""
    shutil.copytree(cache_root() / "engines", tmp_path / "cache/engines")
    monkeypatch.setenv("MLCC_CACHE", str(tmp_path / "cache"))
    (file,) = (tmp_path / "cache/engines").glob("*.json")
    return file


def rewrite(record, **check):
    fields = json.loads(record.read_text())
    fields["checks"] = {processor: old | check for processor, old in fields["checks"].items()}
    record.write_text(json.dumps(fields))


def test_a_linear_layer_keeps_its_precision_beside_huge_channels_and_tokens():
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(256, 64), torch.randn(2, 5, 256)
    layer.weight.data[:, 7] = 0
    x[..., 7] = 60
    x[0, 0] *= 1000
    x[1, 1] = 0
    model = traced(layer, {"pixels": x}, int8=True)
    assert max(len(each.raw_data) for each in model.graph.initializer) == layer.weight.numel()
    (result,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"pixels": x.numpy()})
    expected = layer(x).detach().numpy()
    # With a scale for each token but no rotation, the error is over 0.13.
    assert (np.linalg.norm(result - expected, axis=-1) / np.linalg.norm(expected, axis=-1)).max() < 0.1


def test_both_engines_agree_and_each_has_its_own_features(run, colours):
    fast, exact = (mlcc.load(run.path, engine=engine) for engine in ("int8", "torch"))
    assert (fast.engine, exact.engine) == ("int8", "torch")
    p, q = (each.predict(colours / "test.csv") for each in (fast, exact))
    assert 0 < np.abs(p - q).mean() < 0.01
    assert fast.predict(colours / "test/003.png") == pytest.approx(p[3:4], abs=1e-6)
    held = read_scores(run.path / "held_out_scores.csv")
    assert fast.predict([colours / key for key in held.ids], raw=True) == pytest.approx(held.values, abs=2e-3)
    assert len({each._predictor.task.model.backbone.fingerprint() for each in (fast, exact)}) == 2


def test_the_features_do_not_depend_on_the_number_of_threads(run, monkeypatch):
    pixels, features = torch.rand(7, 3, 16, 16, generator=torch.Generator().manual_seed(0)), []
    for threads in (1, 2, 6):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        features.append(Predictor(run.path, engine="int8").task.model.backbone(pixels).cells)
    assert torch.equal(features[0], features[1]) and torch.equal(features[0], features[2])


def test_auto_follows_the_run_unless_the_engine_is_slower_or_wrong(run, record, trained, colours, cli):
    def predict(*flags):
        return cli("predict", run.path, colours / "test/000.png", *flags).stderr

    rewrite(record, speed=2.0)
    assert "Scoring with int8" in predict()
    assert mlcc.load(trained().path).engine == "torch"
    rewrite(record, speed=0.5)
    assert "0.50 of its speed" in predict() and "Scoring with torch" in predict()
    assert "Scoring with int8" in predict("--engine", "int8")
    rewrite(record, speed=2.0, cosine=0.8)
    assert "Scoring with torch" in predict()
    assert "cosine of 0.800. Use --engine torch" in predict("--engine", "int8")


def test_another_processor_checks_for_itself_and_a_damaged_engine_is_made_again(run, record, capsys):
    fields, file = json.loads(record.read_text()), record.with_suffix(".onnx")
    record.write_text(json.dumps(fields | {"checks": {"another": {"cosine": 0.0, "speed": 1.0}}}))
    mlcc.load(run.path, engine="int8")
    assert len(json.loads(record.read_text())["checks"]) == 2
    assert "Preparing" not in capsys.readouterr().err
    size = file.stat().st_size
    file.write_bytes(file.read_bytes()[:-500] + bytes(500))
    mlcc.load(run.path, engine="int8")
    assert "Preparing" in capsys.readouterr().err
    assert file.stat().st_size == size and not file.read_bytes().endswith(bytes(500))


def test_the_exported_file_equals_the_engine(run, cli, tmp_path):
    done = cli("export", run.path, "--out", tmp_path / "model.onnx", "--engine", "int8")
    assert done.returncode == 0, done.stderr
    assert b"MatMulIntegerToFloat" in (tmp_path / "model.onnx").read_bytes()
    pixels, served = pictures(30, seed=2)[0], mlcc.load(tmp_path / "model.onnx")
    expected = mlcc.load(run.path, engine="int8").predict(pixels)
    assert served.engine == "int8"
    # The file holds the engine's very graph. In a deep backbone, any other would differ by much more.
    assert served.predict(pixels) == pytest.approx(expected, abs=1e-5)
    batch = {"pixels": pixels.transpose(0, 3, 1, 2) / np.float32(255)}
    in_one_batch = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, batch)[0]
    assert in_one_batch == pytest.approx(expected, abs=1e-5)
