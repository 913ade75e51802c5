import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_image

import mlcc
from benchmarks.gpu import pillow_view
from mlcc import read_labels, read_scores
from mlcc.benchmark.datasets.digits import compose
from mlcc.nn.encoders.views import augmented_view
from mlcc.nn.heads import HEADS
from mlcc.nn.pooling import pool_to_grid
from mlcc.training.devices import choose_device, full_float32
from mlcc.training.loop import synchronise_batch_norm
from tests.training.quick import QUICK, WITHOUT_CHANCE, config_file

pytestmark = pytest.mark.usefixtures("blank_reports")

HAS_NEWER_PRECISION_API = hasattr(torch.backends, "fp32_precision")


@pytest.mark.skipif(sys.platform != "linux", reason="needs torchrun, and a GPU that can be hidden")
def test_two_processes_match_one_and_give_each_row_once(tmp_path):
    train, test = compose(tmp_path, 101, 23)
    config = config_file(tmp_path, batch_size=32, learning_rate=0.02, augment=False, dropout=0.1)
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command += ["--nproc-per-node=2", "-m", "tests.training.two_processes", tmp_path]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "MLCC_CACHE": str(tmp_path / "cache")}
    root = Path(__file__).parents[2]
    done = subprocess.run(command, capture_output=True, text=True, cwd=root, env=environment, timeout=400)
    assert done.returncode == 0, done.stderr

    assert "Resuming after step 1 of epoch 1" in done.stderr
    unbroken, pieces = (
        (tmp_path / name / "model.safetensors").read_bytes() for name in ("unbroken", "pieces")
    )
    assert pieces == unbroken

    truth, scores = read_labels(test), read_scores(tmp_path / "two.csv")
    assert scores.ids == truth.ids
    assert scores.values == pytest.approx(mlcc.load(tmp_path / "two").predict(test), abs=1e-5)
    # With no batch statistics and no random draws, two halves of each batch must give the very same model.
    one = mlcc.train(train, tmp_path / "one", config=config, **WITHOUT_CHANCE)
    together = mlcc.load(tmp_path / "two-plain").predict(test, raw=True)
    assert together == pytest.approx(one.predict(test, raw=True), abs=1e-5)
    untrained = mlcc.train(train, tmp_path / "none", config=config, learning_rate=1e-9, **WITHOUT_CHANCE)
    assert together != pytest.approx(untrained.predict(test, raw=True), abs=1e-3)

    assert len(list((tmp_path / "cache").rglob("*.f16"))) == 101
    for name in ("two", "two-frozen"):
        held = read_scores(tmp_path / name / "held_out_scores.csv")
        assert held.ids == read_scores(one.path / "held_out_scores.csv").ids
        expected = mlcc.load(tmp_path / name).predict([tmp_path / key for key in held.ids], raw=True)
        assert held.values == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("name", "message"), [("gpu", "Unknown device"), ("cuda:99", "Use --device cpu")])
def test_a_device_that_is_named_must_work(trained, digits, cli, tmp_path, name, message):
    run, data, out = trained().path, digits / "train.csv", ["--out", tmp_path / "out.csv"]
    for command in (["train", data], ["predict", run, data], ["soften", run, data]):
        done = cli(*command, *out, "--device", name)
        assert (done.returncode, message in done.stderr) == (2, True)
    assert cli("predict", run, data, *out, "--device", "cpu").returncode == 0


def test_a_gpu_that_cannot_compute_is_passed_over_with_a_warning(monkeypatch, capsys):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("cuda:99"))
    assert choose_device().type == "cpu"
    assert "cuda:99 device is left unused" in capsys.readouterr().err


def test_settings_that_accelerate_inherits_change_nothing(trained, digits, tmp_path, monkeypatch):
    expected = trained("attention").predict(digits / "test.csv")
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "fp16")
    monkeypatch.setenv("ACCELERATE_GRADIENT_ACCUMULATION_STEPS", "4")
    run = mlcc.train(digits / "train.csv", tmp_path / "run", model="attention", method="dclr", **QUICK)
    assert (run.predict(digits / "test.csv") == expected).all()


def test_under_torchrun_a_rank_tries_only_its_own_card(monkeypatch, capsys):
    monkeypatch.setenv("WORLD_SIZE", "200")
    monkeypatch.setenv("LOCAL_RANK", "98")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 100)
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("cuda"))
    with pytest.raises(mlcc.InputError, match="the device 'cuda:98'"):
        choose_device("cuda")
    choose_device()
    assert "cuda:98 device is left unused" in capsys.readouterr().err


def tf32_switches():
    """Whether convolutions and matrix products may use TF32, by whichever API this torch has."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    if HAS_NEWER_PRECISION_API:
        return [switch.fp32_precision == "tf32" for switch in (cudnn.conv, matmul)]
    return [cudnn.allow_tf32, matmul.allow_tf32]


@contextmanager
def tf32_everywhere(*, newer_api=HAS_NEWER_PRECISION_API):
    """As a caller would switch it on. transformers uses the newer API where there is one."""
    if newer_api:
        with torch.backends.flags(fp32_precision="tf32"):
            yield
        return
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False
        if HAS_NEWER_PRECISION_API:
            torch.backends.cuda.matmul.fp32_precision = "none"


@pytest.mark.parametrize("newer_api", [HAS_NEWER_PRECISION_API, False])
def test_tf32_is_off_while_scoring_and_back_afterwards(newer_api):
    with tf32_everywhere(newer_api=newer_api):
        with full_float32(torch.device("cuda")):
            assert tf32_switches() == [False, False]
        assert tf32_switches() == [True, True]
    # The switches still follow the caller's, and torch does not refuse them as a mix of its two APIs.
    assert (torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32) == (True, False)


@pytest.mark.parametrize(("photo_size", "size"), [((640, 480), 448), ((90, 300), 128), ((1, 1), 16)])
def test_the_augmentation_gives_pillows_pixels_up_to_rounding(photo_size, size):
    photo = Image.fromarray(load_sample_image("china.jpg")).resize(photo_size)
    for seed in range(6):
        ours, pillow = (
            view(photo, size, np.random.default_rng(seed)) for view in (augmented_view, pillow_view)
        )
        assert ours.dtype == torch.uint8
        difference = (ours.float() - pillow).abs()
        assert difference.max() <= 5  # of 255
        assert difference.mean() < 0.5


@pytest.mark.parametrize(("side", "grid"), [(14, 7), (14, 5), (9, 4), (3, 2)])
def test_pooling_to_any_grid_equals_torchs_adaptive_pooling(side, grid):
    cell_map = torch.randn(2, 3, side, side)
    expected = torch.nn.functional.adaptive_avg_pool2d(cell_map, grid).flatten(2).mT
    torch.testing.assert_close(pool_to_grid(cell_map.flatten(2).mT, grid), expected)


def test_synchronised_batch_norm_keeps_a_backbones_function_and_names():
    net, pixels = timm.create_model("test_efficientnet").eval(), torch.randn(2, 3, 32, 32)
    names, expected = list(net.state_dict()), net(pixels)
    synchronise_batch_norm(net)
    assert isinstance(net.bn1, torch.nn.SyncBatchNorm)
    assert list(net.state_dict()) == names
    torch.testing.assert_close(net.eval()(pixels), expected)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("preset", ["frozen", "finetune"])
@pytest.mark.parametrize("model", HEADS)
def test_a_run_from_a_gpu_scores_the_same_on_a_cpu(digits, tmp_path, model, preset):
    run = mlcc.train(digits / "train.csv", tmp_path / "run", **QUICK | {"model": model, "preset": preset})
    assert run._predictor.device.type == "cuda"
    on_cpu = mlcc.load(run.path, device="cpu").predict(digits / "test.csv")
    assert run.predict(digits / "test.csv") == pytest.approx(on_cpu, abs=5e-3)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_scores_with_all_the_bits_of_float32():
    pixels, kernels = torch.randn(8, 64, 32, 32), torch.randn(64, 64, 3, 3)
    rows = pixels.view(512, -1)
    for function, inputs in ((torch.conv2d, (pixels, kernels)), (torch.matmul, (rows, rows.T))):
        exact = function(*(part.double() for part in inputs))
        with tf32_everywhere(), full_float32(torch.device("cuda")):
            result = function(*(part.cuda() for part in inputs)).cpu()
        assert (result - exact).norm() / exact.norm() < 3e-5  # TF32 errs ten times as much
