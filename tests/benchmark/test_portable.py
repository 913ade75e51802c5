"""The portable replication, packed from a few made-up images and run as on another machine."""

import csv
import io
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.portable import __main__ as packing
from benchmarks.portable.run import WORK_IS_LEFT, install_missing_wheels
from mlcc.benchmark.grid import read_grid

GRID = Path(packing.__file__).parents[1] / "portable.toml"


def write_sample(folder):
    rng = np.random.default_rng(0)
    for part, count in (("train", 24), ("val", 8)):
        (folder / part).mkdir(parents=True)
        lines = ["image,cat,teddy bear"]
        for row in range(count):
            Image.fromarray(rng.integers(256, size=(20, 30, 3), dtype=np.uint8)).save(
                folder / f"{part}/{row}.jpg"
            )
            lines.append(f"{part}/{row}.jpg,{row % 2},{row // 2 % 2}")
        (folder / f"{part}.csv").write_text("\n".join(lines))
    return folder


def write_wheel(folder, name, tag="py3-none-any"):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1.0-{tag}.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(
            f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
        )
        wheel.writestr(
            f"{name}-1.0.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
        )
        wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")


def test_the_grid_has_three_models_that_learn_from_one_teacher():
    grid = read_grid(GRID)
    students = [
        cell for cell in grid.cells() if (cell.dataset, cell.method, cell.seed) == ("coco", "dclr", 0)
    ]
    assert [cell.model for cell in students] == ["ssgrl", "mlgcn", "ctran"]
    assert {str(grid.teacher_of(cell)) for cell in students} == {"coco/ssgrl/dclr-teacher/seed-0"}


def test_a_pack_runs_in_pieces_with_no_download_and_returns_scores_without_weights(tmp_path):
    grid, pack, out = tmp_path / "short.toml", tmp_path / "portable.pyz", tmp_path / "out"
    short = re.sub(r"epochs = \d+", "epochs = 1", GRID.read_text(encoding="utf-8"))
    grid.write_text(short.replace("image_size = 128", "image_size = 32"), encoding="utf-8")
    packing.main([str(pack), "--data", str(write_sample(tmp_path / "coco")), "--grid", str(grid), "--wheels"])

    def run(*flags):
        command = [sys.executable, pack, "--out", out, "--device", "cpu", "--table", "1", *flags]
        command += ["--only", "dataset=coco", "--only", "model=ssgrl", "--only", "method=nll"]
        environment = os.environ | {"HF_HOME": str(tmp_path / "no-models"), "PYTHONPATH": ""}
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    stopped = run("--minutes", "0.001")
    assert (stopped.returncode, "carries on" in stopped.stderr) == (WORK_IS_LEFT, True)
    done = run()
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(out / "portable-results.zip") as results:
        (row,) = csv.DictReader(io.StringIO(results.read("results.csv").decode()))
        assert f"{row['run']}/test_scores.parquet" in results.namelist()
    assert (out / "portable-results.zip").stat().st_size < 4e6  # the weights alone take 45 MB


def test_a_pack_that_is_too_large_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "MAX_BYTES", 1000)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/__main__.py").write_bytes(np.random.default_rng(0).bytes(2000))
    with pytest.raises(SystemExit, match="Name fewer --wheels"):
        packing.write_pack(tmp_path / "parts", tmp_path / "portable.pyz")
    assert not (tmp_path / "portable.pyz").exists()


def test_only_the_wheels_that_a_machine_lacks_are_installed(tmp_path):
    for name in ("numpy", "mlcc_made_up"):
        write_wheel(tmp_path / "wheels", name)
    install_missing_wheels(tmp_path)
    assert [file.name for file in tmp_path.glob("*.py")] == ["mlcc_made_up.py"]

    write_wheel(tmp_path / "wheels", "mlcc_for_another_python", "cp27-cp27m-win32")
    with pytest.raises(SystemExit, match=r"lacks mlcc_for_another_python.*--python 3\.\d+"):
        install_missing_wheels(tmp_path)
