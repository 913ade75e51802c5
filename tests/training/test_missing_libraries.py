"""A machine with a GPU often has torch's stack and little else."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
TEST_LIBRARIES = (
    *("build", "dask", "distributed", "flask", "hypothesis", "lightning", "marionette_driver", "openpyxl"),
    *("pandas", "playwright", "pypdfium2", "soundfile", "tensorboard", "torchmetrics", "xdist"),
)


@pytest.mark.parametrize(
    ("library", "labels"),
    [
        ("clevercsv", "labels.csv"),
        ("charset_normalizer", "labels.csv"),
        ("python_calamine", "labels.xlsx"),
        ("defusedxml", "labels.xml"),
    ],
)
def test_a_missing_library_is_named_and_the_file_is_not_blamed(cli, tmp_path, monkeypatch, library, labels):
    table = pd.DataFrame({"image": ["a.jpg", "b.jpg"], "cat": [1, 0], "dog": [0, 1]})
    table.to_csv(tmp_path / "labels.csv", index=False)
    table.to_excel(tmp_path / "labels.xlsx", index=False)
    (tmp_path / "labels.xml").write_text("<annotation><filename>a.jpg</filename></annotation>")
    monkeypatch.setitem(sys.modules, library, None)  # which makes its import fail
    done = cli("evaluate", tmp_path / "labels.csv", tmp_path / labels)
    assert done.returncode == 2
    error = done.stderr.partition("Error:")[2]
    assert library in error
    assert labels not in error


def test_the_gpu_tests_are_found_without_the_other_tests_libraries():
    script = (
        f"import sys, pytest; sys.modules.update(dict.fromkeys({TEST_LIBRARIES}));"
        "sys.exit(pytest.main(['-m', 'gpu', '--collect-only', '-q']))"
    )
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT, env=environment
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "test_a_run_from_a_gpu_scores_the_same_on_a_cpu" in done.stdout
    assert "test_a_dry_run_on_a_gpu_gives_its_memory" in done.stdout
