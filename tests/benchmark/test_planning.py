"""--table, --only, --dry-run, and the paper's grid."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from rich.filesize import decimal

from mlcc import InputError
from mlcc.benchmark import trial
from mlcc.benchmark.datasets import load_dataset
from mlcc.benchmark.datasets.visual_genome import read_visual_genome
from mlcc.benchmark.grid import read_grid
from mlcc.benchmark.selection import Selection, table_number
from mlcc.training.loop import Trainer, learning_rate_factor
from mlcc.training.settings import resolve
from tests.benchmark.test_benchmark import GRIDS, results, write_grid

pytestmark = pytest.mark.usefixtures("blank_reports")
PAPER = GRIDS / "paper.toml"
SAMPLE = Path(__file__).parent / "samples/version-2"


@pytest.fixture(autouse=True)
def _short_trials(monkeypatch):
    monkeypatch.setattr(trial, "_MIN_SECONDS", 0)


def files(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*")}


@pytest.mark.usefixtures("no_figures")
def test_a_table_needs_only_its_own_data_and_leaves_the_others_results(cli, tmp_path):
    copy = shutil.copytree(SAMPLE, tmp_path / "copy")
    grid, out = copy / "grid.toml", copy / "out"
    text = grid.read_text().replace("[[tables]]", '[[tables]]\ndatasets = ["colours"]')
    grid.write_text(
        text + '\n[datasets.digits]\nformat = "digits"\nrows = 40\n'
        'settings = { backbone = "tiny", image_size = 8 }\n'
        '[[tables]]\ntitle = "New, on digits"\ndatasets = ["digits"]\nmodels = ["linear"]\nmethods = ["nll"]'
    )
    rows, tables = results(out), (out / "tables.md").read_text()
    (copy / "data").rename(copy / "away")
    done = cli("benchmark", grid, "--out", out, "--table", "new")
    assert done.returncode == 0, done.stderr
    assert [row["dataset"] for row in results(out)] == ["colours", "digits"]
    # The folder is of format version 2, so its new runs decode images as its old ones did.
    config = json.loads((out / results(out)[1]["run"] / "config.json").read_text())
    assert config["settings"]["image_decoding"] == 1
    assert rows[0].items() <= results(out)[0].items()
    assert (out / "tables.md").read_text() == tables
    assert "| nll | 1 |" in (out / "tables/2-new-on-digits/tables.md").read_text("utf-8")

    (copy / "away").rename(copy / "data")
    assert "2 runs: 2 done, 0 waiting." in cli("benchmark", grid, "--out", out, "--dry-run").stdout


def test_a_table_is_named_by_its_number_or_first_words():
    grid = read_grid(PAPER)
    assert [table_number(grid, name) for name in ("Table I", "table ii", "3", "Table V", "beyond")] == [
        *(1, 2, 3, 5, 7)
    ]
    for name, message in (("Table", "fits 6 of"), ("0", "fits none"), ("", "fits none")):
        with pytest.raises(InputError, match=f"(?s){message}.*2  Table II, the parts"):
            table_number(grid, name)


def test_only_picks_runs_of_the_papers_grid_with_their_teachers():
    grid = read_grid(PAPER)

    def picked(*only, table=None):
        return list(map(str, Selection(grid, table, only).to_run))

    assert picked("dataset=coco", "model=mlgcn", "method=nll, ls", "method=dclr", "seed=0") == [
        *("coco/mlgcn/nll/seed-0", "coco/mlgcn/ls/seed-0"),
        *("coco/ssgrl/dclr-teacher/seed-0", "coco/mlgcn/dclr/seed-0"),
    ]
    assert picked("method=K=5", table="6") == ["coco/ssgrl/K=5-teacher/seed-0", "coco/ssgrl/K=5/seed-0"]
    for only, message in (
        (["ssgrl"], "as in --only method=nll,ls"),
        (["models=ssgrl"], "Did you mean 'model'"),
        (["method=mbsl"], "Did you mean 'mbls'"),
        (["seed=1"], "Choose from: 0"),
        (["method=K=5", "model=ctran"], "model=ctran .* method=K=5.* 'ssgrl'"),
    ):
        with pytest.raises(InputError, match=message):
            picked(*only)
    with pytest.raises(InputError, match=r"method=nll .* --table 2.* 'no-contrastive'"):
        picked("method=nll", table="2")


@pytest.mark.usefixtures("no_figures")
def test_runs_picked_one_at_a_time_add_up_to_one_table_and_need_no_other_data(cli, tmp_path):
    text = '[datasets.absent]\ntrain = "absent.csv"\n'
    text += '[[tables]]\nmodels = ["linear"]\nmethods = ["nll", "ls", "fl"]'
    command = "benchmark", write_grid(tmp_path, text), "--out", tmp_path / "out", "--only", "dataset=digits"
    for method in ("ls", "nll"):
        done = cli(*command, "--only", f"method={method}")
        assert done.returncode == 0, done.stderr
        assert "1 of 1 runs are done" in done.stderr
    assert [row["method"] for row in results(tmp_path / "out")] == ["nll", "ls"]
    table = (tmp_path / "out/tables/digits/tables.md").read_text("utf-8")
    assert [f"| {method} |" in table for method in ("nll", "ls", "fl")] == [True, True, False]
    assert "2 runs: 2 done, 0 waiting." in cli(*command, "--only", "method=nll,ls", "--dry-run").stdout


@pytest.mark.usefixtures("no_figures")
def test_a_table_waits_for_a_run_of_its_own_and_keeps_its_number(cli, tmp_path):
    text = "".join(
        f'[[tables]]\ntitle = "{title}"\nmodels = ["linear"]\nmethods = {methods}\n'
        for title, methods in {"Main": ["nll", "ls"], "Ablation": ["nll", "fl"], "Alone": ["nll"]}.items()
    )
    command = "benchmark", write_grid(tmp_path, text), "--out", tmp_path / "out", "--only", "method=nll"
    assert cli(*command).returncode == cli(*command, "--table", "3").returncode == 0
    assert re.findall(r"## (\w+)", (tmp_path / "out/tables.md").read_text("utf-8")) == ["Main", "Alone"]
    assert [each.name for each in tmp_path.glob("out/tables/*/figures/*table*")] == ["digits-table-3.png"]


def test_a_dry_run_scales_its_steps_to_the_schedule_and_names_what_would_fail(cli, tmp_path, monkeypatch):
    # A clock on which a step takes 100 ms and all else no time, whatever the machine is doing.
    step, steps = Trainer.step, []
    monkeypatch.setattr(Trainer, "step", lambda *given: (steps.append(1), step(*given))[1])
    monkeypatch.setattr(trial, "time", SimpleNamespace(perf_counter=lambda: 0.1 * len(steps)))
    text = """
[variants]
long = { method = "nll", settings = { epochs = 3000, batch_size = 10 } }
broken = { method = "nll", settings = { backbone = "resnet19" } }
[[tables]]
models = ["linear"]
methods = ["long", "broken"]
seeds = [0, 1]
"""
    done = cli("benchmark", write_grid(tmp_path, text), "--out", tmp_path / "out", "--dry-run")
    assert done.returncode == 1
    assert re.search("2 runs would fail, such as digits/linear/broken/seed-0: .*resnet19", done.stdout)
    assert done.stderr.count("Timing") == 2
    # 51 training rows are 6 steps an epoch, and 3,000 epochs are then half an hour.
    assert re.search(r"long +1 +waiting +100 ms +30 min", done.stdout)
    assert not (tmp_path / "out").exists()


def test_features_that_runs_share_are_counted_once(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MLCC_CACHE", str(tmp_path / "cache"))
    grid = write_grid(tmp_path, '[[tables]]\nmodels = ["linear", "attention"]\nmethods = ["nll"]')
    grid.write_text(grid.read_text().replace("epochs = 2", "batch_size = 4"))
    said = " ".join(cli("benchmark", grid, "--dry-run").stdout.split())
    entries = list((tmp_path / "cache").rglob("*.f16"))
    rows = sum(map(int, re.search(r"digits (\d+) (\d+)", said).groups()))
    to_come = (rows - len(entries)) * entries[0].stat().st_size
    assert f"and {decimal(to_come)} in" in said


def test_the_papers_grid_has_students_and_each_models_own_schedule():
    grid = read_grid(PAPER)
    own = {
        "ssgrl": (576, "adam", 1e-5, "constant"),
        "mlgcn": (448, "sgd", 0.1, "constant"),
        "ctran": (576, "adam", 1e-5, "step"),
    }
    teachers = set(filter(None, map(grid.teacher_of, grid.cells())))
    for cell in grid.cells():
        settings = resolve(grid.candidates(cell)[0])
        if cell in teachers:
            plain = {"preset": "paper", "bf16": False, "label_vectors": settings.label_vectors}
            assert settings == resolve(plain | {"method": "dclr", "options": settings.options})
        else:
            schedule = settings.image_size, settings.optimizer, settings.learning_rate, settings.schedule
            assert (schedule, settings.bf16) == (own[cell.model], False)
            assert (settings.method == "dclr") == (grid.teacher_of(cell) is not None)
    assert len({json.dumps(grid.candidates(cell)) for cell in teachers}) == len(teachers) == 14
    assert {learning_rate_factor("constant", done) for done in (0, 0.5, 0.99)} == {1}


def test_the_setting_of_the_authors_code_has_one_size_and_200_labels_of_visual_genome(tmp_path):
    grid = read_grid(GRIDS / "authors-code.toml")
    settings = [resolve(grid.candidates(cell)[0]) for cell in grid.cells()]
    assert {(each.image_size, each.batch_size, each.schedule) for each in settings} == {(448, 16, "step")}

    for folder in ("VG_100K", "lists"):
        (tmp_path / folder).mkdir()
    index = {"1.jpg": [0, 199, 200], "2.jpg": [3, 499]}
    for name, part in zip(index, ("train", "test"), strict=True):
        Image.new("RGB", (8, 8)).save(tmp_path / "VG_100K" / name)
        (tmp_path / f"lists/{part}_list_500.txt").write_text(name)
    (tmp_path / "lists/vg_category_500_labels_index.json").write_text(json.dumps(index))
    spec = grid.datasets["visual-genome"].model_copy(update={"folder": ".", "split": "lists"})
    train, test = load_dataset("visual-genome", spec, tmp_path, tmp_path)
    assert train.y.shape == test.y.shape == (1, 200)
    assert (np.flatnonzero(train.y).tolist(), np.flatnonzero(test.y).tolist()) == ([0, 199], [3])


def test_visual_genome_keeps_its_commonest_names_and_its_images_without_objects(tmp_path):
    (tmp_path / "VG_100K").mkdir()
    names = [["tree", "ant"], ["tree", "sky"], ["tree", "sky"], []]
    for number in range(len(names)):
        (tmp_path / f"VG_100K/{number}.jpg").touch()
    objects = [
        {"image_id": at, "objects": [{"names": each}] if each else []} for at, each in enumerate(names)
    ]
    (tmp_path / "objects.json").write_text(json.dumps(objects))
    train, test = read_visual_genome(tmp_path, labels=2)
    assert train.labels == ["tree", "sky"]
    assert sorted(train.values.tolist() + test.values.tolist()) == [[0, 0], [1, 0], [1, 1], [1, 1]]


def miniature_paper(folder):
    """The paper's grid on a tiny backbone, with made-up MS-COCO and GloVe files, and no Visual Genome."""
    rng, names = np.random.default_rng(0), ["cat", "hot dog", "kite"]
    for split in ("train2014", "val2014"):
        (folder / "coco" / split).mkdir(parents=True)
        for row in range(40):
            Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8)).save(
                folder / f"coco/{split}/{row}.jpg"
            )
        annotations = {
            "images": [{"id": row, "file_name": f"{row}.jpg"} for row in range(40)],
            "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
            "annotations": [{"image_id": row, "category_id": row % 3} for row in range(40)],
        }
        (folder / f"coco/instances_{split}.json").write_text(json.dumps(annotations))
    words = " ".join(names).split()
    (folder / "glove.6B.300d.txt").write_text(
        "".join(f"{word} {row} 1 2\n" for row, word in enumerate(words))
    )
    text = PAPER.read_text().replace("~/data", folder.as_posix()).replace("576", "24").replace("448", "16")
    small = '[settings]\nbackbone = "tiny"\nwidth = 8\nimage_size = 16\nepochs = 2'
    (folder / "paper.toml").write_text(text.replace("[settings]", small))
    return folder / "paper.toml"


def test_a_dry_run_of_one_of_the_papers_tables_brings_its_teachers_and_writes_nothing(cli, tmp_path):
    grid = miniature_paper(tmp_path)
    before = files(tmp_path)
    done = cli("benchmark", grid, "--out", tmp_path / "out", "--table", "Table VI", "--dry-run")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"coco +ssgrl +(\S+) +0 +waiting", done.stdout) == [
        name + part for name in ("K=5", "dclr", "K=20") for part in ("-teacher", "")
    ]
    assert re.search(r"Time: about .*\nMemory: .*\nDisk: up to [\d.]+ [kM]B", done.stdout)
    stopped = " ".join(cli("benchmark", grid, "--dry-run").stderr.split())
    assert "[datasets.visual-genome]" in stopped and "--only dataset=coco" in stopped
    assert "--out" in cli("benchmark", grid).stderr
    assert files(tmp_path) == before


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_dry_run_on_a_gpu_gives_its_memory(cli, tmp_path):
    done = cli("benchmark", miniature_paper(tmp_path), "--table", "6", "--dry-run", "--device", "cuda")
    assert done.returncode == 0, done.stdout + done.stderr
    said = " ".join(done.stdout.split())
    assert f"on {torch.cuda.get_device_name()}" in said
    assert re.search(r"about [\d.]+ [MG]B of the GPU's [\d.]+ GB", said)
