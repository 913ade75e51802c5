"""Exported files, scored without their runs. The samples are never written again."""

import json
import os
import pickle
import runpy
import shutil
import subprocess
import sysconfig
import threading
import tomllib
import venv
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement
from werkzeug.serving import make_server

import mlcc

ROOT = Path(__file__).parents[2]
SAMPLES, RUNS = ROOT / "tests/serving/samples", ROOT / "tests/training/samples"
DRAWINGS = RUNS / "drawings"  # dark on a transparent ground, and in 16 bits with a hot pixel


def saved(kind):
    """What the run behind the file gave in torch, when it was saved."""
    return json.loads((RUNS / f"{kind}-2/predictions.json").read_text())


def drawings_in_torch(run_format):
    raw = json.loads((RUNS / f"drawings-{run_format}/predictions.json").read_text())
    return mlcc.load(RUNS / f"drawings-{run_format}/calibrator.json").predict_proba(raw)


@pytest.mark.parametrize(("version", "run_format"), [(1, 2), (2, 3)])
def test_images_are_decoded_as_the_run_decoded_them(version, run_format):
    model = mlcc.load(SAMPLES / f"drawings-{version}.onnx")
    expected = drawings_in_torch(run_format)
    np.testing.assert_allclose(model.predict(DRAWINGS / "labels.csv"), expected, atol=1e-4)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(copy.predict((DRAWINGS / "00.png").read_bytes()), expected[:1], atol=1e-4)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", ["texts", "embeddings"])
def test_a_saved_file_gives_what_its_run_gave(kind, version):
    model, rows = mlcc.load(SAMPLES / f"{kind}-{version}.onnx"), saved(kind)
    probabilities, decisions = model.predict(rows["inputs"] * 400, return_decisions=True)
    assert model.inputs == kind
    np.testing.assert_allclose(probabilities, rows["probabilities"] * 400, atol=1e-4)
    np.testing.assert_array_equal(decisions, probabilities >= 0.5)


def test_the_command_takes_texts_as_typed_and_tables_by_the_runs_column(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, rows = SAMPLES / "texts-2.onnx", saved("texts")
    column = json.loads((RUNS / "texts-2/config.json").read_text())["text_column"]
    pd.DataFrame({"id": list("abc"), column: rows["inputs"]}).to_csv("rows.csv", index=False)
    for inputs, ids in ((rows["inputs"], list("012")), (["rows.csv"], list("abc"))):
        assert cli("predict", model, *inputs, "--out", "scores.csv").returncode == 0
        scores = mlcc.read_scores("scores.csv")
        assert scores.with_ids().ids == ids
        np.testing.assert_allclose(scores.values, rows["probabilities"], atol=1e-4)
    assert '"an owl//cat/"' in cli("predict", model, "an owl//cat/").stdout
    for mistyped in ("my rows.csv", "rows/", "./rows"):
        done = cli("predict", model, mistyped)
        assert (done.returncode, done.stdout) == (2, "")


def test_bad_images_are_named_and_the_rest_scored(cli, tmp_path):
    folder = shutil.copytree(DRAWINGS, tmp_path / "images")
    (folder / "04.png").write_bytes(b"")
    done = cli("predict", SAMPLES / "drawings-2.onnx", folder, "--out", tmp_path / "s.csv")
    assert done.returncode == 2 and "04.png" in done.stderr
    expected = np.delete(drawings_in_torch(3), 4, axis=0)
    np.testing.assert_allclose(mlcc.read_scores(tmp_path / "s.csv").values, expected, atol=1e-4)


@pytest.mark.parametrize(
    "flags", [["--raw"], ["--attention", "maps"], ["--engine", "int8"], ["--device", "cuda"], ["--text", "a"]]
)
def test_what_a_file_cannot_do_is_refused(cli, flags):
    done = cli("predict", SAMPLES / "drawings-2.onnx", DRAWINGS / "00.png", *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"Leave out {flags[0]}" in done.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data.replace(b"format_version\x12\x012", b"format_version\x12\x019"), "Upgrade mlcc"),
        (lambda data: data.replace(b"format_version", b"something_else"), "did not write it"),
        (lambda data: data.replace(b'"width"', b'"depth"'), "damaged"),
    ],
)
def test_a_damaged_newer_or_foreign_file(tmp_path, change, message):
    (tmp_path / "model.onnx").write_bytes(change((SAMPLES / "embeddings-2.onnx").read_bytes()))
    with pytest.raises(mlcc.InputError, match=message):
        mlcc.load(tmp_path / "model.onnx")


def with_dependencies(requirements, extra=""):
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
            yield (found := distribution(requirement.name))
            yield from with_dependencies(found.requires or ())


@pytest.mark.posix
def test_the_extra_for_serving_is_enough_and_reports_no_usage(tmp_path):
    """In an environment that holds the core's dependencies, those of the extra, and nothing else."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    venv.create(tmp_path / "env", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    (packages / "mlcc").symlink_to(Path(mlcc.__file__).parent)
    for each in with_dependencies(project["dependencies"] + project["optional-dependencies"]["serve"]):
        for top in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(each.locate_file(top))
    assert not (packages / "torch").exists()

    script = f"""
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        os._exit(9)

sys.addaudithook(watch)
import mlcc.cli
print(mlcc.load({str(SAMPLES / "texts-2.onnx")!r}).predict("an owl")[0].tolist())
mlcc.cli.main()
"""
    command = [tmp_path / "env/bin/python", "-I", "-c", script, "predict", SAMPLES / "drawings-2.onnx"]
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    printed = subprocess.check_output([*command, DRAWINGS, "--out", tmp_path / "s.csv"], env=environment)
    np.testing.assert_allclose(json.loads(printed), saved("texts")["probabilities"][1], atol=1e-4)
    np.testing.assert_allclose(mlcc.read_scores(tmp_path / "s.csv").values, drawings_in_torch(3), atol=1e-4)


@pytest.fixture
def service(request):
    """The example on a free port of this machine. Yields a function that posts to it."""
    app = runpy.run_path(str(ROOT / "examples/web_service.py"))["create_app"](SAMPLES / request.param)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def post(body):
        connection = HTTPConnection("127.0.0.1", server.port)
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        with connection.getresponse() as response:
            return response.status, json.load(response)

    yield post
    server.shutdown()


def column(answer, key):
    return [answer[label][key] for label in sorted(answer)]


@pytest.mark.parametrize("service", ["drawings-2.onnx"], indirect=True)
def test_the_web_service_scores_images_for_many_callers(service):
    files = sorted(DRAWINGS.glob("*.png"))
    with ThreadPoolExecutor(4) as pool:
        answers = [answer for _, answer in pool.map(service, map(Path.read_bytes, files))]
    order = np.argsort(mlcc.load(SAMPLES / "drawings-2.onnx").labels)
    expected = drawings_in_torch(3)[:, order]
    np.testing.assert_allclose([column(answer, "probability") for answer in answers], expected, atol=1e-4)
    assert [column(answer, "decision") for answer in answers] == (expected >= 0.5).tolist()
    for no_image in (b"", str(files[0]).encode()):
        assert service(no_image)[0] == 400


@pytest.mark.parametrize("service", ["texts-2.onnx", "embeddings-2.onnx"], indirect=True)
def test_the_web_service_scores_texts_and_vectors(service, request):
    rows = saved(request.node.callspec.params["service"].partition("-")[0])
    status, answer = service(json.dumps({"input": rows["inputs"][0]}))
    assert status == 200
    assert sorted(column(answer, "probability")) == pytest.approx(sorted(rows["probabilities"][0]), abs=1e-4)
    for slip in ({"text": "an owl"}, {"input": [1.5]}, {"input": {"a": 1}}):
        assert service(json.dumps(slip))[0] == 400
