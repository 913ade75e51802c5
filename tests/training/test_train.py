import csv
import json
import shlex
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import mlcc
from mlcc import read_labels, read_scores
from mlcc.benchmark.datasets import load_dataset
from mlcc.benchmark.grid import Dataset
from mlcc.data import Table, write_table
from mlcc.data.images.locate import locate_images
from mlcc.nn.heads import HEADS
from mlcc.training.devices import Devices
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Batch
from mlcc.training.loop import Trainer
from mlcc.training.recipe import Recipe
from mlcc.training.settings import resolve
from tests.training.quick import QUICK, config_file


def history(run):
    return list(csv.DictReader((run / "history.csv").read_text().splitlines()))


@pytest.mark.parametrize("model", HEADS)
def test_a_loaded_run_repeats_its_held_out_scores(trained, digits, model):
    run = trained(model)
    files = {
        "config.json",
        "model.safetensors",
        "calibrator.json",
        "history.csv",
        "report.html",
        "trained_on.npy",
        "trained_on.json",
    }
    files |= {"held_out_scores.csv", "held_out_labels.csv"}
    files |= set() if HEADS[model].has_label_features else {"teacher"}
    assert {file.name for file in run.path.iterdir() if file.name != ".lock"} == files
    assert [row["epoch"] for row in history(run.path)] == ["1", "2"]
    assert "Learned label correlations" in (run.path / "report.html").read_text()
    held = read_scores(run.path / "held_out_scores.csv")
    assert run.predict([digits / key for key in held.ids], raw=True) == pytest.approx(held.values, abs=1e-5)


def test_the_demo_learns_and_may_replace_only_its_own_output(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert cli("demo", "--out", tmp_path).returncode == 2
    done = cli("demo", "--out", tmp_path / "demo")
    assert done.returncode == 0, done.stderr
    assert "composed" in done.stdout
    assert (tmp_path / "demo/report.html").exists()
    scores, truth = read_scores(tmp_path / "demo/scores.csv"), read_labels(tmp_path / "demo/data/test.csv")
    result = mlcc.evaluate(truth.values, scores.values)
    assert result.map > 0.85
    assert result.ece < 0.02


@pytest.mark.usefixtures("blank_reports")
def test_real_images_on_a_pretrained_backbone_and_the_run_moves(shared, tmp_path, mlcc_process):
    table = read_labels(shared / "data/coco/train.csv").take(np.arange(40))
    write_table(tmp_path / "train.csv", table)
    settings = {"backbone": "facebook/dinov2-small", "model": "ssgrl", "image_size": 56, "epochs": 2}
    settings["out_of_fold"] = False
    run = mlcc.train(tmp_path / "train.csv", tmp_path / "run", images=shared / "data/coco", **settings)
    image = shared / "data/coco" / table.ids[0]
    expected = run.predict([image])
    shutil.move(run.path, tmp_path / "moved")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "a"), "MLCC_CACHE": str(tmp_path / "b")}
    done = mlcc_process(
        "predict", tmp_path / "moved", image, "--out", tmp_path / "s.csv", "--device", "cpu", env=offline
    )
    assert done.returncode == 0, done.stderr
    assert read_scores(tmp_path / "s.csv").values == pytest.approx(expected, abs=1e-6)


def test_uc_merced_joins_its_images_as_published(shared):
    """The ids have neither the scene's folder nor an extension."""
    folder = shared / "data/ucmerced"
    text, workbook = (read_labels(folder / f"LandUse_Multilabeled.{suffix}") for suffix in ("txt", "xlsx"))
    assert (workbook.ids, workbook.labels, text.values.shape) == (text.ids, text.labels, (2100, 17))
    np.testing.assert_array_equal(workbook.values, text.values)
    paths = locate_images(text, folder / "LandUse_Multilabeled.txt", folder / "images")
    assert [path.stem for path in paths if path.is_file()] == text.ids


@pytest.mark.usefixtures("blank_reports")
def test_a_data_frame_trains_as_its_file_does(trained, digits, tmp_path):
    import pandas

    frame, expected = pandas.read_csv(digits / "train.csv"), trained("attention").predict(digits / "test")
    frame[frame.columns[0]] = [digits / name for name in frame.iloc[:, 0]]
    run = mlcc.train(frame, tmp_path / "run", model="attention", method="dclr", **QUICK)
    np.testing.assert_array_equal(run.predict(digits / "test"), expected)
    frame.iloc[0, 1] = 7
    with pytest.raises(mlcc.InputError, match="the data frame"):
        mlcc.train(frame, tmp_path / "other", **QUICK)


@pytest.mark.usefixtures("blank_reports")
def test_groups_stay_whole_and_most_labels_may_be_unknown(digits, tmp_path):
    table, rng = read_labels(digits / "train.csv"), np.random.default_rng(0)
    with (tmp_path / "train.csv").open("w", newline="") as file:
        rows = [
            [key, row // 6, *(int(value) if rng.random() < 0.2 else "" for value in values)]
            for row, (key, values) in enumerate(zip(table.ids, table.values, strict=True))
        ]
        csv.writer(file).writerows([["image", "patient", *table.labels], *rows])
    run = mlcc.train(
        tmp_path / "train.csv", tmp_path / "run", images=digits, group="patient", model="ctran", **QUICK
    )
    held = read_scores(run.path / "held_out_scores.csv")
    assert run.labels == table.labels
    assert set(np.bincount([table.ids.index(key) // 6 for key in held.ids])) == {0, 6}


@pytest.mark.usefixtures("blank_reports")
def test_a_label_that_only_the_validation_rows_list_is_left_out(shared, cli, tmp_path):
    case = shared / "cases/exports/val-only-label"
    flags = ["--out", tmp_path, "--preset", "finetune", "--backbone", "tiny", "--epochs", 1]
    done = cli("train", case / "train.csv", "--val", case / "val.csv", *flags)
    assert done.returncode == 0, done.stderr
    assert "left out 'puddle'" in done.stderr and "never lists 'feather'" in done.stderr
    held = read_labels(tmp_path / "held_out_labels.csv")
    assert dict(zip(held.labels, held.values.T.tolist(), strict=True)) == {
        "feather": [0, 0],
        "green": [0, 1],
        "red": [1, 0],
    }


@pytest.mark.parametrize("val", [["--val", "VOC"], []])
@pytest.mark.usefixtures("blank_reports")
def test_the_parts_of_one_data_set_train_and_validate(digits, cli, tmp_path, monkeypatch, val):
    monkeypatch.chdir(tmp_path)
    voc, names = tmp_path / "VOC", [f"{row:05d}" for row in range(10)]
    for folder in ("Annotations", "ImageSets/Main"):
        (voc / folder).mkdir(parents=True)
    for name, label in zip(names, ["cat", "dog"] * 5, strict=True):
        xml = f"<annotation><filename>{name}.png</filename><object><name>{label}</name></object></annotation>"
        (voc / f"Annotations/{name}.xml").write_text(xml)
    for part, listed in {"train": names[:5], "val": names[5:8], "test": names[8:]}.items():
        (voc / f"ImageSets/Main/{part}.txt").write_text("\n".join(listed))
    flags = ["--images", digits / "train", "--out", "run", "--config", config_file(tmp_path)]
    done = cli("train", "VOC", "--split", "train", *val, "--val-split", "val", *flags)
    assert "5 images, 3 held out" in done.stderr
    assert read_labels("run/held_out_labels.csv").ids == [f"{name}.png" for name in names[5:8]]


def test_each_flag_for_a_part_must_fit_its_own_file(digits, tmp_path):
    parts = ["split,labels", "train,cat", "train,dog", "val,cat"]
    lists_of_labels(tmp_path, parts=parts, whole=["labels", "cat", "dog"])
    parts, whole, given = tmp_path / "parts.csv", tmp_path / "whole.csv", {"images": digits, **QUICK}
    for data, flags, message in (
        (parts, {"split": "train", "val": whole, "val_split": "val"}, "val_split= has nothing"),
        (whole, {"split": "train", "val": parts, "val_split": "val"}, "^split= has nothing"),
        (parts, {"val_split": "val"}, "with split=NAME"),
    ):
        with pytest.raises(mlcc.InputError, match=message):
            mlcc.train(data, tmp_path / "run", **flags, **given)


def lists_of_labels(folder, **tables):
    rows = iter(range(100))
    for name, (header, *cells) in tables.items():
        lines = [f"image,{header}", *(f"train/{next(rows):05d}.png,{cell}" for cell in cells)]
        (folder / f"{name}.csv").write_text("\n".join(lines))


def test_a_benchmarks_test_set_may_list_other_labels_but_not_misspell_one(digits, tmp_path):
    def load(*cells):
        lists_of_labels(tmp_path, train=["labels", "cat|horse", "dog", "cat"], test=["labels", *cells])
        spec = Dataset(train="train.csv", test="test.csv", images=str(digits))
        return load_dataset("pets", spec, tmp_path, tmp_path)

    train, test = load("dog|newt", "newt")
    assert test.labels == train.labels == ["cat", "dog", "horse"]
    assert test.y.tolist() == [[0, 1, 0], [0, 0, 0]]
    with pytest.raises(mlcc.InputError, match=r"'horses'.*'horse'"):
        load("dog|horses", "cat")
    with pytest.raises(mlcc.InputError, match="none of the labels in use"):
        load("Hund|Pferd", "Katze")


@pytest.mark.usefixtures("blank_reports")
def test_a_keyword_for_reading_need_fit_only_one_file(digits, tmp_path):
    lists_of_labels(
        tmp_path, train=["cat,dog,checked", "1,0,1", "0,1,0", "1,1,1"], val=["cat,dog", "1,0", "0,1"]
    )
    given = {"val": tmp_path / "val.csv", "images": digits, **QUICK}
    with pytest.raises(mlcc.InputError, match="Did you mean 'checked'"):
        mlcc.train(tmp_path / "train.csv", tmp_path / "run", ignore="chekced", **given)
    run = mlcc.train(tmp_path / "train.csv", tmp_path / "run", ignore="checked", **given)
    assert run.labels == ["cat", "dog"]


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("label_col", "label_column"),
        ("overwite", "overwrite"),
        ("epoch", "epochs"),
        ("valsplit", "val_split"),
    ],
)
def test_a_misspelt_keyword_gets_the_right_one(tmp_path, slip, meant):
    with pytest.raises(mlcc.InputError, match=f"Did you mean '{meant}'"):
        mlcc.train("train.csv", tmp_path, **{slip: 1})


def test_after_names_alone_the_next_step_is_a_tag_command_that_runs(colours, cli, tmp_path):
    flags = ["--names", "red,blue", "--backbone", colours / "siglip", "--out", tmp_path / "my run"]
    command = shlex.split(
        cli("train", colours / "photos", *flags).stderr.splitlines()[-1].partition(": mlcc ")[2]
    )
    done = cli(*command, "--finish")
    assert (command[0], done.returncode) == ("tag", 0), done.stderr
    own_ids = read_scores(tmp_path / "my run/unlabelled_scores.csv").ids
    for run in ("my run", "my run-tagged"):
        assert mlcc.load(tmp_path / run).predict(colours / "photos", raw=True, return_ids=True)[0] == own_ids


def test_groups_that_share_an_image_count_as_one():
    table = Table(list("abcde"), ["cat"], np.ones((5, 1)))
    groups = LabelledSet(table, table.ids, list("xyyzw"), groups=list("11223")).split_groups
    assert [group == groups[0] for group in groups] == [True, True, True, True, False]


def test_out_of_fold_scores_cover_every_row_and_did_not_see_it(digits, tmp_path):
    """Random labels can be learned by heart, but not predicted."""
    ids = read_labels(digits / "train.csv").ids[:40]
    y = np.random.default_rng(0).integers(2, size=(40, 8)).astype(np.float32)
    write_table(tmp_path / "noise.csv", Table(ids, list("abcdefgh"), y))
    settings = {
        "backbone": "tiny",
        "method": "nll",
        "dropout": 0.0,
        "learning_rate": 0.3,
        "epochs": 60,
        "batch_size": 40,
    }
    run = mlcc.train(tmp_path / "noise.csv", tmp_path / "run", images=digits, out_of_fold=True, **settings)
    scores = read_scores(run.path / "out_of_fold_scores.csv")
    assert scores.ids == ids
    assert mlcc.evaluate(y, scores.values).auroc < 0.7
    assert mlcc.evaluate(y, run.predict([digits / key for key in ids], raw=True)).auroc > 0.8


@pytest.mark.usefixtures("blank_reports")
def test_a_student_learns_the_targets_that_soften_writes(trained, digits, cli, tmp_path):
    teacher, table = trained("attention"), read_labels(digits / "train.csv")
    assert cli("soften", teacher.path, digits / "train.csv", "--out", tmp_path / "soft.csv").returncode == 0
    soft, positives = read_scores(tmp_path / "soft.csv").values, table.values == 1
    assert soft[positives] == pytest.approx(0.95)
    assert (np.where(positives, 0, soft).sum(1) <= 0.05 * positives.sum(1) + 1e-6).all()
    assert soft[~positives].max() > 0.005

    settings = QUICK | {
        "model": "linear",
        "preset": "frozen",
        "epochs": 1,
        "learning_rate": 1e-12,
        "batch_size": 120,
    }
    run = mlcc.train(
        digits / "train.csv", tmp_path / "run", val=digits / "test.csv", teacher=teacher.path, **settings
    )
    p = run.predict(digits / "train.csv", raw=True)
    expected = -(soft * np.log(p) + (1 - soft) * np.log(1 - p)).mean()
    assert float(history(run.path)[0]["loss"]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.usefixtures("blank_reports")
def test_a_tracker_gets_each_epoch(digits, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = mlcc.train(digits / "train.csv", tmp_path / "run", trackers=["tensorboard"], **QUICK)
    logged = [event.value for event in EventAccumulator(str(run.path / "logs/mlcc")).Reload().Scalars("map")]
    assert logged == pytest.approx([float(row["map"]) for row in history(run.path)])


@pytest.mark.parametrize("model", ["ssgrl", "mlgcn", "ctran"])
def test_the_paper_preset_takes_a_step_at_its_real_size(model):
    torch.manual_seed(0)
    y = (torch.rand(2, 80) < 0.2).float()
    images = LabelledSet(
        Table(["a", "b"], [f"label {i}" for i in range(80)], y.numpy()), ["a", "b"], ["a", "b"]
    )
    method = "dclr" if model == "ssgrl" else "ls"
    # ResNet-101 is slow, so two of the heads get a shallower network with a feature map of the same shape.
    shallower = {} if model == "ssgrl" else {"backbone": "resnet26"}
    settings = resolve(
        {"preset": "paper", "model": model, "method": method, "pretrained": False, **shallower}
    )
    recipe = Recipe(settings, images, Devices(torch.device("cpu")), student=False)
    task = recipe.new_task(images, None)[0].train()
    assert (recipe.backbone.num_cells, recipe.backbone.dim) == (14 * 14, 2048)
    trainer, first_layer = Trainer(task, recipe.loader), recipe.backbone.trunk.net.conv1.weight
    before = first_layer.clone()
    assert trainer.step(Batch(torch.rand(1, 3, 448, 448), y[:1]), fraction_done=0.5).isfinite()
    assert not first_layer.equal(before)
    rates = [group["lr"] for group in trainer.optimizer.param_groups]
    assert rates == pytest.approx([0.01, 0.001] if model == "mlgcn" else [1e-6, 1e-6])


class TestSlips:
    @pytest.fixture
    def refused(self, cli, digits, tmp_path):
        def train(*flags, data=digits / "train.csv", **settings):
            done = cli(
                "train",
                data,
                "--out",
                tmp_path / "run",
                "--config",
                config_file(tmp_path, **settings),
                *flags,
            )
            assert done.returncode == 2
            assert not (tmp_path / "run").exists()
            return done.stderr

        return train

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"method": "dlcr"}, "Did you mean 'dclr'"),
            ({"model": "ssgr"}, "Did you mean 'ssgrl'"),
            ({"preset": "fine"}, "Unknown preset"),
            ({"learningrate": 0.1}, "Did you mean 'learning_rate'"),
            ({"epochs": 0}, "epochs"),
            ({"epochs": "3"}, "valid integer"),
            ({"options.alfa": 0.1}, "Did you mean 'alpha'"),
            ({"options.alpha": "high"}, "valid number"),
            ({"method": "spa", "options.k": -1}, "above 0"),
            ({"method": "fl", "options.gamma": -1}, "0 or more"),
            ({"options.alpha": 0.7}, "below 0.5"),
            ({"trackers": ["tensorbord"]}, "Did you mean 'tensorboard'"),
            ({"preset": "frozen", "augment": True}, "--preset finetune"),
            ({"engine": "int4"}, "Did you mean 'int8'"),
            ({"engine": "int8"}, "cannot train a backbone"),
            ({"recall": 0.9, "f1": True}, "several goals"),
            ({"confidence": 0.9}, "belongs to --recall"),
            ({"descriptions.zeros": "a ring"}, "Did you mean 'zero'"),
            ({"backbone": "resnet19"}, "could not be loaded"),
        ],
    )
    def test_settings(self, refused, settings, message):
        assert message in refused(**settings)

    def test_a_backbone_that_cannot_be_downloaded(self, mlcc_process, digits, tmp_path):
        offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
        done = mlcc_process("train", digits / "train.csv", "--out", tmp_path / "run", env=offline)
        assert (done.returncode, "Traceback" in done.stderr) == (2, False)
        assert "could not be loaded" in done.stderr

    @pytest.mark.usefixtures("blank_reports")
    def test_all_bad_images_are_listed_and_a_flag_skips_them(self, refused, digits, tmp_path):
        data = shutil.copytree(digits, tmp_path / "data")
        (data / "train/00003.png").unlink()
        (data / "train/00005.png").write_bytes(b"")
        (data / "train/00008.png").write_bytes((data / "train/00008.png").read_bytes()[:300])
        message = refused(data=data / "train.csv")
        assert all(f"0000{n}.png" in message for n in (3, 5, 8))
        run = mlcc.train(data / "train.csv", tmp_path / "run", skip_bad_images=True, **QUICK)
        assert json.loads((run.path / "config.json").read_text())["inputs"]["training_rows"] == 117

    def test_ticks_and_blanks_are_refused_wherever_they_would_flatter(self, refused, cli, digits, tmp_path):
        table, ticks, scores = read_labels(digits / "train.csv"), tmp_path / "ticks.csv", tmp_path / "s.csv"
        write_table(ticks, Table(table.ids, table.labels, np.where(table.values == 1, 1, np.nan)))
        write_table(scores, Table(table.ids, table.labels, 0.2 + 0.5 * table.values))
        assert "--blank absent" in refused("--images", digits, data=ticks)
        assert cli("evaluate", scores, ticks).returncode == 2
        assert cli("calibrate", scores, ticks, "--out", tmp_path / "c.json").returncode == 2
        assert cli("suggest", scores, ticks, "--out", tmp_path / "review.csv").returncode == 0

    def test_a_bad_cell(self, refused, digits, tmp_path):
        lines = (digits / "train.csv").read_text().splitlines()
        lines[7] = lines[7].rsplit(",", 1)[0] + ",maybe"
        (tmp_path / "bad.csv").write_text("\n".join(lines))
        assert "maybe" in refused("--images", digits, data=tmp_path / "bad.csv")

    def test_a_copy_of_a_training_image_among_the_validation_images(self, refused, digits, tmp_path):
        data = shutil.copytree(digits, tmp_path / "data")
        shutil.copy(data / "train/00002.png", data / "test/00009.png")
        message = refused("--val", data / "test.csv", data=data / "train.csv")
        assert "00009.png'. The first is a copy of" in message and "00002.png'" in message

    def test_a_teacher_that_cannot_teach(self, refused, trained, digits, tmp_path):
        assert "no label correlations" in refused("--teacher", trained("linear").path)
        (tmp_path / "other.csv").write_text((digits / "train.csv").read_text().replace("zero", "nought"))
        assert "'nought'" in refused(
            "--teacher", trained().path, "--images", digits, data=tmp_path / "other.csv"
        )


def test_augmentation_follows_its_seed():
    from mlcc.nn.encoders.views import augmented_view

    ramp = Image.linear_gradient("L").rotate(90).convert("RGB")
    views = [augmented_view(ramp, 28, np.random.default_rng(seed)) for seed in [0, *range(30)]]
    assert views[0].equal(views[1])
    spans = [int(view[0, 0, -1]) - int(view[0, 0, 0]) for view in views]
    assert min(spans) < -200 < 200 < max(spans)  # flipped and not
    assert 110 < min(map(abs, spans)) < 135  # the smallest crop is half the image


def test_a_run_that_learned_nothing_says_so(digits, tmp_path, capsys):
    table = read_labels(digits / "train.csv")
    noise = np.random.default_rng(0).random(table.values.shape) < 0.3
    labels = tmp_path / "noise.csv"
    write_table(labels, Table([str(digits / name) for name in table.ids], table.labels, noise.astype(float)))
    run = mlcc.train(
        labels, tmp_path / "run", model="linear", method="nll", **QUICK, holdout=0.5, stratify=True
    )
    assert "no better than guessing" in " ".join(capsys.readouterr().err.split())
    assert "no better than guessing" in (run.path / "report.html").read_text(encoding="utf-8")
