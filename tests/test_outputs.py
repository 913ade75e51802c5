"""An output replaces an earlier one and nothing else, and a bad place is found before the work."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import mlcc
from mlcc import InputError
from mlcc.data.outputs import check_output
from mlcc.files import atomic_path, write_text

RELEASED = Path(__file__).parent / "benchmark/samples/version-1/out/runs/digits/linear/small/seed-0"
PAIR = ["scores.csv", "truth.csv"]
COMMANDS = {
    "evaluate": ["evaluate", *PAIR, "--report", "out.html"],
    "compare": ["compare", "scores.csv", "other.csv", "--truth", "truth.csv", "--report", "out.html"],
    "calibrate": ["calibrate", *PAIR, "--out", "out.json"],
    "apply": ["apply", "fitted.json", "scores.csv", "--out", "out.csv"],
    "decide": ["apply", "fitted.json", "scores.csv", "--decisions", "--out", "out.parquet"],
    "suggest": ["suggest", *PAIR, "--out", "out.csv"],
    "suggest as parquet": ["suggest", *PAIR, "--out", "out.parquet"],
    "labels": ["labels", "truth.csv", "--out", "out.parquet"],
}
every_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


@pytest.fixture
def folder(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    for name, cell in {
        "scores.csv": lambda row: f"{row / 20},{1e-9 + row % 7 / 7}",
        "other.csv": lambda row: f"{row / 30},{row % 5 / 5}",
        "truth.csv": lambda row: f"{row > 9 or row == 2:d},{row % 7 > 3:d}",
    }.items():
        Path(name).write_text("id,cat,dog\n" + "".join(f'"a, {row}",{cell(row)}\n' for row in range(20)))
    assert cli("calibrate", *PAIR, "--out", "fitted.json").returncode == 0
    return tmp_path


@every_command
@pytest.mark.posix
def test_an_earlier_output_is_replaced_and_keeps_its_mode_and_link(cli, folder, command):
    link, target = Path(command[-1]), folder / "kept" / command[-1]
    link.symlink_to(target)
    assert cli(*command).returncode == 0
    target.chmod(0o600)
    os.utime(target, (0, 0))
    assert cli(*command).returncode == 0
    assert link.is_symlink() and list(target.parent.iterdir()) == [target]
    assert target.stat().st_mtime > 0
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@every_command
def test_someone_elses_file_is_kept(cli, folder, command):
    out = Path(command[-1])
    if out.suffix == ".parquet":
        pd.DataFrame({"id": ["a"], "cat": [1.0]}).to_parquet(out)
    else:
        texts = {".html": "<!doctype html><p>Mine", ".json": '{"images": []}', ".csv": "id,labels\na,cat|dog"}
        out.write_text(texts[out.suffix])
    before = out.read_bytes()
    done = cli(*command)
    assert (done.returncode, done.stdout, out.read_bytes()) == (2, "", before)
    assert "would be lost" in done.stderr and "--overwrite" in done.stderr
    assert cli(*command, "--overwrite").returncode == 0
    assert out.read_bytes() != before


@every_command
def test_an_edited_output_is_kept(cli, folder, command):
    assert cli(*command).returncode == 0
    out = Path(command[-1])
    out.write_bytes(edited := out.read_bytes() + b"\n")
    assert (cli(*command).returncode, out.read_bytes()) == (2, edited)


def test_true_labels_and_other_tables_of_numbers_are_kept(cli, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(shared / "cases/files/overwrite", tmp_path / "copy"))
    Path().chmod(0o755)
    for file in Path().iterdir():
        file.chmod(0o644)
    before = {name: Path(name).read_bytes() for name in ("labels.csv", "payroll.csv")}
    assert cli("calibrate", "scores.csv", "labels.csv", "--out", "c.json").returncode == 0
    for done in (
        cli("apply", "c.json", "new_scores.csv", "--decisions", "--out", "labels.csv"),
        cli("suggest", "scores.csv", "labels.csv", "--out", "payroll.csv"),
    ):
        assert done.returncode == 2 and "would be lost" in done.stderr
    assert {name: Path(name).read_bytes() for name in before} == before


def test_the_output_of_another_command_is_kept(cli, folder):
    assert cli("labels", "truth.csv", "--out", "out.csv").returncode == 0
    before = Path("out.csv").read_bytes()
    assert (cli(*COMMANDS["apply"]).returncode, Path("out.csv").read_bytes()) == (2, before)


def test_overwrite_never_replaces_an_input_or_answers(cli, folder):
    Path("names.csv").write_text("cat\ndog\n")
    Path("answers.csv").write_text("id;label;answer\na;cat;\nb;cat;1\n")
    Path("parts").mkdir()
    pd.read_csv("scores.csv").to_parquet("parts/part-0.parquet")
    for out, reason in {
        "names.csv": "is an input",
        "answers.csv": "holds answers",
        "parts/part-0.parquet": "is an input",
    }.items():
        before = Path(out).read_bytes()
        done = cli("apply", "fitted.json", "parts", "--names", "names.csv", "--out", out, "--overwrite")
        assert (done.returncode, Path(out).read_bytes()) == (2, before)
        assert reason in done.stderr


def test_an_output_is_written_where_there_can_be_no_cache(cli, folder, monkeypatch):
    monkeypatch.setenv("MLCC_CACHE", str(folder / "truth.csv"))
    assert [cli(*COMMANDS["apply"]).returncode for _ in range(2)] == [0, 2]


def test_a_killed_writers_file_is_cleared_away_and_a_living_writers_is_not(cli, folder):
    code = "from mlcc.files import atomic_path\nwith atomic_path('slow.csv'): print(flush=True); input()"
    Path(".notes.partial").write_text("mine")
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as slow:
        slow.stdout.readline()
        assert cli(*COMMANDS["apply"]).returncode == 0
        assert len(list(folder.glob(".slow.csv.*.partial"))) == 1
        slow.kill()
    assert cli(*COMMANDS["apply"]).returncode == 0
    assert [file.name for file in folder.glob(".*.partial")] == [".notes.partial"]


@every_command
def test_a_place_that_cannot_be_written_is_found_before_any_input_is_read(cli, folder, command):
    for name in PAIR:
        Path(name).write_text("")
    before = set(folder.iterdir())
    done = cli(*command[:-1], f"other.csv/new/{command[-1]}")
    assert "other.csv is a file, where a folder is needed" in done.stderr
    assert "Cannot write" not in cli(*command[:-1], f"new/{command[-1]}").stderr
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize("name", ["other.csv", "fitted.json"])
def test_a_report_does_not_replace_an_output_of_another_kind(cli, folder, name):
    assert "would be lost" in cli("evaluate", *PAIR, "--report", name).stderr


@pytest.mark.posix
def test_python_replaces_its_own_outputs_and_no_others(tmp_path):
    y, scores = [[0, 1], [1, 0]] * 5, [[0.2, 0.7], [0.6, 0.4]] * 5
    writers = {
        "evaluation.html": mlcc.evaluate(y, scores).to_html,
        "comparison.html": mlcc.compare(y, {"old": scores, "new": scores}).to_html,
        "assessment.html": mlcc.Calibrator().assess(scores, y).to_html,
        "calibrator.json": mlcc.Calibrator().fit(scores, y).save,
    }
    for name, write in writers.items():
        (tmp_path / "mine").write_text("notes")
        write(tmp_path / name)
        write(tmp_path / name)
        with pytest.raises(InputError, match="would be lost"):
            write(tmp_path / "mine")
        write(tmp_path / "mine", overwrite=True)
        assert "mlcc" in (tmp_path / "mine").read_text(encoding="utf-8")


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_table_with_several_id_columns_is_replaced(cli, folder, out):
    Path("clips.csv").write_text("start,file,cat,dog\n0,a.wav,1,0\n5,a.wav,0,1\n0,b.wav,1,1\n")
    for _ in range(2):
        assert cli("labels", "clips.csv", "--id", "start", "--id", "file", "--out", out).returncode == 0


def test_a_runs_own_files_are_kept_but_for_its_calibrator(cli, folder):
    run = shutil.copytree(RELEASED, folder / "run")
    Path("link.csv").symlink_to(run / "held_out_scores.csv")
    for out in ("run/held_out_labels.csv", "run/history.csv", "run/test_scores.parquet", "link.csv"):
        assert "belongs to a run" in cli("labels", "truth.csv", "--out", out).stderr
    assert cli("calibrate", *PAIR, "--out", "run/config.json", "--overwrite").returncode == 2
    assert cli("calibrate", *PAIR, "--out", "run/calibrator.json", "--overwrite").returncode == 0
    for _ in range(2):
        assert cli("labels", "truth.csv", "--out", "run/mine.csv").returncode == 0


@pytest.mark.posix
def test_an_empty_file_may_be_filled_but_not_a_pipe_or_a_folder(tmp_path):
    (tmp_path / "empty").touch()
    check_output(tmp_path / "empty", "report", overwrite=True)
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "pipe", tmp_path):
        with pytest.raises(InputError, match="Name a file"):
            check_output(path, "report", overwrite=True)


@pytest.mark.posix
def test_a_private_file_is_never_open_to_others_on_the_way(tmp_path):
    path = tmp_path / ("long" * 60)
    write_text(path, "old")
    path.chmod(0o640)
    with atomic_path(path) as partial:
        partial.write_text("new")
        assert stat.S_IMODE(partial.stat().st_mode) == 0o600
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o640)
