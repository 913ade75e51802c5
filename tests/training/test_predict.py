import json
import shutil
import sys
import wave
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import mlcc
from mlcc import read_labels, read_scores
from mlcc.data import Table, write_table
from mlcc.data.training_rows import trained_ids
from mlcc.files import is_unedited_output
from mlcc.nn import create_loss
from mlcc.nn.heads import HEADS
from tests.training.quick import QUICK

pytestmark = pytest.mark.usefixtures("blank_reports")


def test_predict_is_the_calibrator_on_the_raw_scores(trained, digits, cli, tmp_path):
    run, test = trained(), digits / "test.csv"
    for name, flags in {"p": [], "raw": ["--raw"], "cut": ["--decisions"]}.items():
        assert cli("predict", run.path, test, "--out", tmp_path / f"{name}.csv", *flags).returncode == 0
    cli("apply", run.path / "calibrator.json", tmp_path / "raw.csv", "--out", tmp_path / "applied.csv")
    p, raw, cut, applied = (read_scores(tmp_path / f"{name}.csv") for name in ("p", "raw", "cut", "applied"))
    assert (p.ids, p.labels) == (read_labels(test).ids, run.labels)
    assert p.values == pytest.approx(applied.values)
    assert p.values == pytest.approx(run.predict(test))
    assert p.values != pytest.approx(raw.values)
    assert (cut.values == (p.values >= 0.5)).all()


def test_a_label_with_no_threshold_is_undecided_and_not_a_no(trained, digits, cli, tmp_path):
    run, image = shutil.copytree(trained().path, tmp_path / "run"), digits / "test/00000.png"
    scores = np.random.default_rng(0).random((8, 10))
    with pytest.warns(UserWarning, match="No threshold"):
        calibrator = mlcc.Calibrator(recall=0.9).fit(scores, scores > 0.5, labels=trained().labels)
    (run / "calibrator.json").write_text(json.dumps(calibrator.to_dict()))
    assert cli("predict", run, image, "--decisions").stdout.strip() == f"{image}: (undecided)"


def test_spas_link_is_saved_with_the_model(trained, digits):
    import torch

    run = trained("linear", "spa")
    pixels = torch.tensor(as_pixels([digits / "test/00000.png"], 16))
    expected = create_loss("spa").link(run._predictor.task.model(pixels).logits).sigmoid()
    assert run.predict(digits / "test/00000.png", raw=True) == pytest.approx(expected.numpy(), abs=1e-6)


def test_top_labels_and_pictures_of_attention(trained, digits, cli, tmp_path):
    run, image = trained("attention"), digits / "test/00000.png"
    done = cli("predict", run.path, image, "--attention", tmp_path)
    p = run.predict(Image.open(image))[0]
    assert done.stdout.startswith(f"{image}: {run.labels[p.argmax()]} {p.max():.2f}, ")
    assert Image.open(tmp_path / "1-00000.png").width > 500
    assert cli("predict", trained("linear").path, image, "--attention", tmp_path).returncode == 2


def test_bad_images_are_named_and_the_rest_scored(trained, digits, cli, tmp_path):
    folder = shutil.copytree(digits / "test", tmp_path / "images")
    (folder / "00004.png").write_bytes(b"")
    (folder / "Thumbs.db").write_bytes(b"x")
    done = cli("predict", trained().path, folder, "--out", tmp_path / "s.parquet")
    assert done.returncode == 2
    assert "00004.png" in done.stderr
    assert "Thumbs" not in done.stderr
    expected = np.delete(trained().predict(digits / "test"), 4, axis=0)
    assert read_scores(tmp_path / "s.parquet").values == pytest.approx(expected, abs=1e-5)


def test_a_rotated_photo_scores_as_its_upright_copy(trained, digits, tmp_path):
    upright, exif = Image.open(digits / "test/00001.png"), Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90).save(tmp_path / "phone.png", exif=exif)
    expected = trained().predict(upright)
    assert trained().predict(tmp_path / "phone.png") == pytest.approx(expected)
    assert trained().predict(Image.open(tmp_path / "phone.png")) == pytest.approx(expected)


def test_python_takes_bytes_arrays_and_folders_and_gives_the_ids(trained, digits):
    run, files = trained(), sorted((digits / "test").iterdir())
    expected, pixels = run.predict(files), np.asarray(Image.open(files[0]).convert("RGB"))
    for image in (files[0].read_bytes(), pixels, pixels / 255, pixels[None]):
        assert run.predict(image) == pytest.approx(expected[:1], abs=1e-5)
    ids, values = run.predict([pixels, digits / "test"], return_ids=True)
    assert ids == ["0", *(file.as_posix() for file in files)]
    assert values[1:] == pytest.approx(expected, abs=1e-5)
    slips = {"not an image": b"text", "channels last": pixels.T, "from 0 to 1": pixels * 1.0, "not int": 3}
    for message, image in slips.items():
        with pytest.raises(mlcc.InputError, match=message):
            run.predict(image)


def test_evaluate_takes_a_run_and_labelled_images(trained, digits, cli, tmp_path):
    run, test = trained(), digits / "test.csv"
    cli("predict", run.path, test, "--raw", "--out", tmp_path / "raw.csv")
    by_table = cli(
        "evaluate", tmp_path / "raw.csv", test, "--calibrator", run.path / "calibrator.json", "--json"
    )
    by_run = cli("evaluate", run.path, test, "--json", "--images", digits, "--report", tmp_path / "r.html")
    for name in ("map", "log_loss", "macro_f1"):
        assert json.loads(by_run.stdout)[name] == pytest.approx(json.loads(by_table.stdout)[name], abs=1e-5)
    seen = json.loads(cli("evaluate", run.path, digits / "train.csv", "--json").stdout)
    assert seen["rows"] == len(read_scores(run.path / "held_out_scores.csv"))
    assert "is for a run" in cli("evaluate", tmp_path / "raw.csv", test, "--device", "cpu").stderr


def test_ctran_takes_known_labels(trained, digits, cli, tmp_path):
    run, truth = trained("ctran"), read_labels(digits / "test.csv")
    write_table(tmp_path / "known.csv", Table(truth.ids[:0:-1], ["one"], truth.values[:0:-1, 1:2]))
    done = cli(
        "predict",
        run.path,
        digits / "test.csv",
        "--known",
        tmp_path / "known.csv",
        "--out",
        tmp_path / "s.csv",
    )
    assert done.returncode == 0, done.stderr
    scores, known = read_scores(tmp_path / "s.csv").values, np.where(np.arange(10) == 1, truth.values, np.nan)
    known[0] = np.nan  # the table has no row for the first image
    assert (scores[1:, 1] == truth.values[1:, 1]).all()
    assert scores == pytest.approx(run.predict(digits / "test.csv", known=known))
    assert scores[:, 2:] != pytest.approx(run.predict(digits / "test.csv")[:, 2:])
    with pytest.raises(mlcc.InputError, match="Only ctran"):
        trained().predict(digits / "test.csv", known=known)


def test_two_images_of_one_name_keep_apart_and_a_voc_folder_gives_no_masks(trained, digits, cli, tmp_path):
    for name, source in {"a/x.png": 0, "b/x.png": 1, "voc/JPEGImages/y.jpg": 2, "voc/Masks/y.png": 3}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(digits / f"test/0000{source}.png", tmp_path / name)
    for folder in "ab":
        (tmp_path / folder / "list.csv").write_text("image,cat\nx.png,1\n")
    (tmp_path / "voc/Annotations").mkdir()
    xml = "<annotation><filename>y.jpg</filename><object><name>cat</name></object></annotation>"
    (tmp_path / "voc/Annotations/y.xml").write_text(xml)
    inputs = [tmp_path / name for name in ("a/list.csv", "b/list.csv", "voc")]
    cli("predict", trained().path, *inputs, "--out", tmp_path / "s.csv")
    scores = read_scores(tmp_path / "s.csv")
    assert scores.ids == [f"{tmp_path}/a/x.png", f"{tmp_path}/b/x.png", "y.jpg"]
    assert scores.values == pytest.approx(trained().predict(digits / "test")[:3], abs=1e-5)


def test_predict_never_writes_over_its_input(trained, digits, cli):
    assert (
        "would be lost"
        in cli("predict", trained().path, digits / "test.csv", "--out", digits / "test.csv").stderr
    )


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (
            "config.json",
            lambda data: data.replace(b'"format_version": 3', b'"format_version": 99'),
            "Upgrade mlcc",
        ),
        ("config.json", lambda data: data[:100], "damaged"),
        ("config.json", lambda data: data.replace(b'"width": 8', b'"width": 12'), "damaged"),
        ("model.safetensors", lambda data: data[:-100], "damaged"),
    ],
)
def test_a_damaged_or_newer_run(trained, tmp_path, name, change, message):
    file = shutil.copytree(trained().path, tmp_path / "run") / name
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(mlcc.InputError, match=message):
        mlcc.load(file.parent)


def as_pixels(paths, size):
    images = [
        Image.open(path).convert("RGB").resize((size, size), Image.Resampling.BICUBIC) for path in paths
    ]
    return np.stack(images).transpose(0, 3, 1, 2).astype(np.float32) / 255


def test_a_folders_files_have_the_ids_of_the_runs_own_tables(digits, cli, tmp_path):
    """The run is trained on class folders, whose files it names by their paths within the top folder."""
    for at, image in enumerate(sorted((digits / "test").iterdir())):
        (folder := tmp_path / "pets" / ["cat", "dog"][at % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(image, folder)
    run = mlcc.train(tmp_path / "pets", tmp_path / "run", **QUICK | {"epochs": 1})
    held = read_scores(run.path / "held_out_scores.csv")
    assert cli("predict", run.path, tmp_path / "pets", "--raw", "--out", tmp_path / "s.csv").returncode == 0
    scores = read_scores(tmp_path / "s.csv")
    assert scores.values[list(map(scores.ids.index, held.ids))] == pytest.approx(held.values, abs=1e-5)
    assert run.predict(tmp_path / "pets", return_ids=True)[0] == scores.ids
    assert sorted(trained_ids(run.path) + held.ids) == scores.ids


def test_audio_is_refused_with_the_way_on(trained, cli, tmp_path):
    (tmp_path / "calls").mkdir()
    for name in "ab":
        with wave.open(str(tmp_path / f"calls/{name}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(bytes(160))
    (tmp_path / "calls.csv").write_text("file,owl,wren\ncalls/a.wav,1,0\ncalls/b.wav,0,1\n")
    for command in (
        ["train", tmp_path / "calls.csv", "--out", tmp_path / "run"],
        ["train", tmp_path / "calls", "--names", "owl,wren", "--out", tmp_path / "run"],
        ["predict", trained().path, tmp_path / "calls"],
        ["predict", trained().path, tmp_path / "calls/a.wav"],
    ):
        done = cli(*command)
        assert done.returncode == 2 and "audio" in done.stderr and "--embeddings" in done.stderr


OWN_CALIBRATORS = {
    "linear": {"logits": True, "recall": 0.85},
    "mlgcn": {"curve": "isotonic"},
    "ctran": {"curve": "joint", "f1": True, "goals": {"one": {"recall": 0.5}, "two": {"recall": 0.99}}},
    "ssgrl": {"precision": 0.2, "recall": 0.8, "confidence": 0.5, "fallback": "estimate"},
}


@pytest.mark.onnx
@pytest.mark.filterwarnings("ignore:No threshold", "ignore:every score reaches")
@pytest.mark.parametrize("model", HEADS)
def test_an_exported_file_equals_its_run(trained, digits, cli, tmp_path, model):
    """Tracing is slow, so the heads share out the links and the kinds of calibrator among them."""
    source, truth = trained(model, "spa" if model == "linear" else "dclr"), read_labels(digits / "train.csv")
    folder, file = shutil.copytree(source.path, tmp_path / "run"), tmp_path / "out/model.onnx"
    if options := OWN_CALIBRATORS.get(model):
        p = source.predict(digits / "train.csv", raw=True)[:, ::-1]
        scores = np.log(p / (1 - p)) if options.get("logits") else p
        calibrator = mlcc.Calibrator(**options).fit(scores, truth.values[:, ::-1], labels=source.labels[::-1])
        calibrator.save(folder / "calibrator.json")
    done = cli("export", folder, "--out", file)
    assert done.returncode == 0, done.stderr
    assert list(file.parent.iterdir()) == [file]
    assert is_unedited_output(file, "model")  # a later export may replace it

    run, paths = mlcc.load(folder), sorted((digits / "test").iterdir())
    probabilities, decisions = run.predict(paths, return_decisions=True)
    in_one_batch = onnxruntime.InferenceSession(file).run(None, {"pixels": as_pixels(paths, 16)})
    for served in (in_one_batch, mlcc.load(file).predict(paths, return_decisions=True)):
        assert served[0] == pytest.approx(probabilities, abs=1e-4)
        np.testing.assert_array_equal(served[1], decisions)
    content = file.read_bytes()
    private = [str(digits), str(tmp_path), str(Path(mlcc.__file__).parent), sys.prefix, ".png", "base64"]
    assert [text for text in private if text.encode() in content] == []
