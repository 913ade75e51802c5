import csv
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, log_loss

import mlcc
from mlcc import InputError, read_labels, read_scores
from mlcc.benchmark.grid import Cell, read_grid
from mlcc.benchmark.tables import seed_margin
from mlcc.data.pairs import read_scored
from mlcc.nn.heads import HEADS
from mlcc.nn.methods import METHODS
from mlcc.training.folder import RunFolder, locked

pytestmark = pytest.mark.usefixtures("blank_reports")
GRIDS = Path(__file__).parents[2] / "benchmarks"
START = """
[settings]
backbone = "tiny"
image_size = 8
width = 8
epochs = 2
[datasets.digits]
format = "digits"
rows = 60
"""


def write_grid(folder, text):
    (folder / "grid.toml").write_text(START + text)
    return folder / "grid.toml"


def results(out):
    return list(csv.DictReader((out / "results.csv").read_text().splitlines()))


def test_a_grid_shares_teachers_tunes_on_held_out_rows_survives_a_failure_and_resumes(cli, tmp_path):
    tables = """
[variants.broken]
method = "nll"
settings = { backbone = "resnet19" }
[tuning]
ls = [{ alpha = 0.45 }, { alpha = 0.01 }]
fl = [{}, {}]
[[tables]]
title = "100% & more"
models = ["mlgcn", "ssgrl"]
methods = ["broken", "ls", "dclr"]
more_seeds = { dclr = [1], nll = [1] }
"""
    grid, out = write_grid(tmp_path, tables), tmp_path / "out"
    done = cli("benchmark", grid, "--out", out)
    assert done.returncode == 1, done.stderr
    assert "no run uses 'more_seeds.nll', 'tuning.fl'." in done.stderr
    progress = re.findall(r"^\[\d+ of \d+(.*)\]", done.stderr, re.MULTILINE)
    assert progress[:2] == ["", ""] and progress[-1].endswith(" left")  # the first run is no guide
    rows = results(out)
    assert sorted((row["model"], row["method"], row["seed"]) for row in rows) == [
        (model, *rest) for model in ("mlgcn", "ssgrl") for rest in (("dclr", "0"), ("dclr", "1"), ("ls", "0"))
    ]
    assert not list(out.rglob("teacher"))
    assert "resnet19" in (out / "report.html").read_text("utf-8")
    assert r"100\% \& more" in (out / "tables.tex").read_text("utf-8")
    assert {file.stem for file in (out / "figures").glob("*.png")} == {
        f"digits-{name}" for name in ("table-1", "correlations", "reliability", "labels", "examples")
    }
    assert len({file.read_text() for file in out.rglob("held_out_labels.csv")}) == 1

    test = out / "data/digits/test.csv"
    y = read_labels(test).values
    for row in rows:
        # The metrics come from the stored scores, since rounding can swap two ranks of fresh ones.
        run, present = mlcc.load(out / row["run"], device="cpu"), y.any(0)
        raw = read_scores(out / row["run"].partition("/candidate")[0] / "test_scores.parquet").values
        assert run.predict(test, raw=True) == pytest.approx(raw, abs=5e-3)
        assert float(row["map"]) == pytest.approx(average_precision_score(y[:, present], raw[:, present]))
        assert float(row["log_loss"]) == pytest.approx(log_loss(y.ravel(), raw.ravel()))
        assert float(row["calibrated_log_loss"]) == pytest.approx(
            log_loss(y.ravel(), run.predict(test).ravel()), abs=5e-3
        )
    tuned = next(out / row["run"] for row in rows if row["method"] == "ls")
    held = {
        run: read_scored(run / "held_out_scores.csv", run / "held_out_labels.csv")
        for run in tuned.parent.glob("cand*")
    }
    assert tuned == min(held, key=lambda run: log_loss(held[run].truth.ravel(), held[run].scores.ravel()))
    mean = np.mean([float(row["ece"]) for row in rows if (row["model"], row["method"]) == ("ssgrl", "dclr")])
    assert f"{1000 * mean:.3f}" in (out / "tables.md").read_text("utf-8").split("| dclr | 2 |")[1]

    written = {file: file.stat().st_mtime_ns for file in out.rglob("model.safetensors")}
    (out / rows[0]["run"] / "cell.json").unlink(missing_ok=True)
    write_grid(tmp_path, tables.replace('"broken", ', ""))
    assert cli("benchmark", grid, "--out", out).returncode == 0
    assert {file: file.stat().st_mtime_ns for file in written} == written
    assert sorted(row["ece"] for row in results(out)) == sorted(row["ece"] for row in rows)

    grid.write_text(grid.read_text().replace("epochs = 2", "epochs = 3"))
    assert "differs in epochs" in cli("benchmark", grid, "--out", out).stderr
    assert len(results(out)) == len(rows)


@pytest.mark.usefixtures("no_figures")
def test_overwrite_trains_again_what_the_grid_changed_and_keeps_the_old_runs(cli, tmp_path, monkeypatch):
    def epochs(folder):
        return len((folder / "history.csv").read_text().splitlines()) - 1

    def grid_with(count):
        variant = f'[variants]\nmine = {{ method = "nll", settings = {{ epochs = {count} }} }}\n'
        return write_grid(tmp_path, variant + '[[tables]]\nmodels = ["linear"]\nmethods = ["nll", "mine"]')

    def interrupted(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(RunFolder, "finish", lambda *_: 1 / 0)
            return cli(*arguments)

    out = tmp_path / "out"
    command = "benchmark", grid_with(1), "--out", out
    assert cli(*command).returncode == 0
    (out / "runs/digits/linear/mine/seed-0/notes.txt").write_text("my own")
    grid_with("1, workers = 0")  # which changes how a run is computed, and not its result
    assert cli(*command).returncode == 0
    grid_with(3)
    assert "differs in epochs. Add --overwrite" in cli(*command).stderr
    assert interrupted(*command, "--overwrite").returncode == 1
    grid_with(4)  # an unfinished run is replaced too
    assert "add --overwrite" in cli(*command).stderr
    assert interrupted(*command, "--overwrite").returncode == 1
    done = cli(*command, "--overwrite")  # which carries on, where nothing has changed since
    assert (done.returncode, "Epoch 1 of" in done.stderr) == (0, False), done.stderr
    assert [epochs(out / f"runs/digits/linear/{name}/seed-0") for name in ("nll", "mine")] == [2, 4]
    kept = sorted((out / "replaced").glob("*/*/*/*"))
    assert [(folder.parent.name, folder.name) for folder in kept] == [
        ("mine", "seed-0.1"),
        ("mine", "seed-0.2"),
    ]
    assert (kept[0] / "notes.txt").read_text() == "my own"
    assert epochs(kept[0]) == 1


def test_two_commands_share_one_grid_and_one_cache(tmp_path):
    grid = write_grid(tmp_path, '[[tables]]\nmodels = ["linear"]\nmethods = ["nll", "dclr"]\nseeds = [0, 1]')
    command = [sys.executable, "-m", "mlcc", "benchmark", grid, "--out", tmp_path / "out", "--device", "cpu"]
    processes = [subprocess.Popen([*command, "-v"], stderr=subprocess.PIPE, text=True) for _ in range(2)]
    logs = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0], logs
    assert logs.count("Epoch 1 of") == len(results(tmp_path / "out")) == 6


def test_a_run_that_another_command_holds_is_announced_only_when_it_starts(tmp_path):
    grid = write_grid(tmp_path, '[[tables]]\nmodels = ["linear"]\nmethods = ["nll", "ls"]')
    command = [sys.executable, "-m", "mlcc", "benchmark", grid, "--out", tmp_path / "out", "--device", "cpu"]
    subprocess.run([*command, "--only", "method=nll"], check=True)
    with locked(tmp_path / "out/runs/digits/linear/ls/seed-0", ".cell.lock"):
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        lines = (line.strip() for line in process.stderr if line.startswith(("[", "Waiting")))
        first = next(lines)
    with process:
        assert list(lines) == ["[1 of 1] digits/linear/ls/seed-0"]
    assert first.startswith("Waiting for another command") and process.returncode == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[tables]]\nmodels = ["linear"]\nmethods = ["mbsl"]', "Did you mean 'mbls'"),
        ('[[tables]]\nmodels = ["linear"]\nmethod = ["nll"]', "Did you mean 'methods'"),
        ('[[tables]]\nmodels = ["linear"]\nmethods = ["nll"]\ndatasets = ["coco"]', "Unknown data set"),
        (
            '[tuning]\nls = [{}]\nfl = [{}, {}]\n[[tables]]\nmodels = ["linear"]\nmethods = ["ls"]',
            "same number",
        ),
        ('[variants."../x"]\nmethod = "nll"\n[[tables]]\nmodels = ["linear"]\nmethods = ["ls"]', "../x"),
        ('[model_settings.ctrn]\n[[tables]]\nmodels = ["linear"]\nmethods = ["ls"]', "Did you mean 'ctran'"),
        ('[variants.a]\nmethod = "ls"\nalpha = 0.1', "variants.a: Unknown key 'alpha'"),
        (
            '[model_settings.linear]\nseed = 1\n[[tables]]\nmodels = ["linear"]\nmethods = ["ls"]',
            "`seeds` in",
        ),
        ('[variants]\na = { method = "dclr", teacher = "dclr", options = { tau = 1 } }', "teacher = true"),
        (
            '[teacher_settings]\nepochs = 1\n[[tables]]\nmodels = ["linear"]\nmethods = ["ls"]',
            "there are none",
        ),
        (
            '[variants]\na = { method = "dclr", teacher = true }\na-teacher = { method = "dclr" }\n'
            '[[tables]]\nmodels = ["linear"]\nmethods = ["a"]',
            "already makes the variant 'a-teacher'",
        ),
        ('labels = 5\n[[tables]]\nmodels = ["linear"]\nmethods = ["ls"]', "Visual Genome"),
        ('[tables]\nmodels = ["linear"]\nmethods = ["ls"]', "double brackets"),
        ("", "[[tables]]"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(cli, tmp_path, text, message):
    done = cli("benchmark", write_grid(tmp_path, text), "--out", tmp_path / "out")
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_models_settings_reach_its_runs_alone_and_yield_to_a_variants(tmp_path):
    text = """
[model_settings]
mlgcn = { width = 4 }
[variants]
wide = { method = "nll", settings = { width = 12 } }
[[tables]]
models = ["mlgcn"]
methods = ["dclr", "wide"]
"""
    grid = read_grid(write_grid(tmp_path, text))
    widths = {(cell.model, cell.method): grid.candidates(cell)[0]["width"] for cell in grid.cells()}
    assert widths == {("ssgrl", "dclr"): 8, ("mlgcn", "dclr"): 4, ("mlgcn", "wide"): 12}


def test_an_implied_teacher_gets_its_students_options_and_tuning(tmp_path):
    text = """
[teacher_settings]
epochs = 5
[variants]
sharp = { method = "dclr", teacher = true, options = { tau = 30 }, settings = { width = 12, epochs = 3 } }
[tuning]
sharp = [{ alpha = 0.1 }, { alpha = 0.2 }]
[[tables]]
models = ["ssgrl", "ctran"]
methods = ["sharp"]
"""
    grid = read_grid(write_grid(tmp_path, text))
    assert {
        (cell.model, cell.method): [
            (each["options"], each["width"], each["epochs"]) for each in grid.candidates(cell)
        ]
        for cell in grid.cells()
    } == {
        ("ssgrl", "sharp-teacher"): [({"tau": 30, "alpha": 0.1}, 12, 5), ({"tau": 30, "alpha": 0.2}, 12, 5)],
        ("ssgrl", "sharp"): [({}, 12, 3)],
        ("ctran", "sharp"): [({}, 12, 3)],
    }
    assert not grid.idle_entries()


@pytest.mark.parametrize(
    ("variant", "entry", "tuned"),
    [('{ method = "ls" }', "ls", "mine"), ('{ method = "dclr", teacher = "dclr" }', "mine", "dclr")],
)
def test_tuning_that_misses_its_row_stops_and_says_where_it_belongs(tmp_path, variant, entry, tuned):
    def read(name):
        text = f"[variants]\nmine = {variant}\n[tuning]\n{name} = [{{ alpha = 0.1 }}, {{ alpha = 0.2 }}]\n"
        return read_grid(write_grid(tmp_path, text + '[[tables]]\nmodels = ["ssgrl"]\nmethods = ["mine"]'))

    with pytest.raises(InputError, match="'mine' would not be tuned") as stop:
        read(entry)
    grid = read(re.search(r'Rename the entry to ("\w+")', str(stop.value))[1])
    assert len(grid.candidates(Cell("digits", "ssgrl", tuned, 0))) == 2


@pytest.mark.parametrize("path", sorted(GRIDS.glob("*.toml")), ids=lambda path: path.name)
def test_the_shipped_grids_are_valid_and_put_teachers_first(path):
    grid = read_grid(path)
    cells = grid.cells()
    assert not grid.idle_entries()
    assert all(grid.teacher_of(cell) in (None, *cells[:index]) for index, cell in enumerate(cells))


def test_the_smoke_grid_has_every_model_and_method():
    expected = {Cell("digits", model, method, 0) for model in HEADS for method in METHODS}
    assert set(read_grid(GRIDS / "smoke.toml").cells()) == expected


def test_the_margin_for_seeds_is_students():
    values = {"a": [1.0, 1.4, 0.7], "b": [2.0, 2.1]}
    low, high = stats.ttest_ind(*values.values()).confidence_interval()
    assert seed_margin(values, "a", "b") == pytest.approx((high - low) / 2)
