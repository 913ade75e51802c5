"""`--fail-if`, whose grammar is the same for every command."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ODD = "a[1]>2: b"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """cat has a recall of 0.5 and is far off, ODD has one of 1, and none has no positive."""
    monkeypatch.chdir(tmp_path)
    rows = np.arange(400)
    ids, y = pd.Index([f"r{row}" for row in rows], name="id"), (rows < 200).astype(int)
    pd.DataFrame({"cat": y, ODD: y, "none": 0}, ids).to_csv("y.csv")
    sound = np.where(y, 0.99, 0.01)
    pd.DataFrame({"cat": np.where(rows < 100, 0.9, 0.05), ODD: sound, "none": 0.001}, ids).to_csv("s.csv")
    pd.DataFrame({"cat": sound, ODD: sound, "none": 0.001}, ids).to_csv("old.csv")


@pytest.mark.parametrize("command", ["evaluate s.csv y.csv", "compare old.csv s.csv --truth y.csv"])
@pytest.mark.parametrize(
    ("condition", "status"),
    [
        ("recall[cat]<0.51", 3),
        ("Recall[cat] < 0.5", 0),
        (f"recall[{ODD}]<0.9", 0),
        (f"recall[{ODD}]>=1", 3),
        ("recall<0.6", 3),  # only labels have a recall, so this is any label's
        ("auroc<0.8", 0),  # the mean is 0.875
        ("auroc[*]<0.8", 3),
        ("flagged[cat]>0", 3),
        (f"flagged[{ODD}]>0", 0),
        ("recall[none]<0.9", 2),
        ("recall[dog]<0.9", 2),
        ("flagged[dog]>0", 2),
        ("map[cat]<0.9", 2),
        ("recall[cat]<90", 2),
    ],
)
def test_a_condition_may_name_one_label_or_any(cli, command, condition, status):
    assert cli(*command.split(), "--fail-if", condition).returncode == status


def test_a_failure_names_the_label_and_its_value(cli):
    assert "recall of cat is 0.5," in cli("evaluate", "s.csv", "y.csv", "--fail-if", "recall<0.6").stderr


def test_a_failed_gate_does_not_advise_applying_the_calibrator(cli):
    cli("calibrate", "old.csv", "y.csv", "--out", "c.json")
    command = "evaluate", "old.csv", "y.csv", "--calibrator", "c.json", "--fail-if"
    passed, failed = (cli(*command, condition) for condition in ("auroc<0.5", "auroc>0.5"))
    assert (passed.returncode, "mlcc apply" in passed.stdout) == (0, True)
    assert (failed.returncode, "mlcc apply" in failed.stdout) == (3, False)


def test_the_next_commands_for_two_files_of_scores_write_to_different_files(cli):
    cli("calibrate", "old.csv", "y.csv", "--out", "c.json")
    shutil.copy("old.csv", "june.csv")
    printed = [
        cli("evaluate", name, "y.csv", "--calibrator", "c.json").stdout for name in ("old.csv", "june.csv")
    ]
    before = set(Path().iterdir())
    for text in printed:
        assert cli(*shlex.split(text.splitlines()[-1])[1:]).returncode == 0
    assert len(set(Path().iterdir()) - before) == 2


def test_estimate_takes_the_same_conditions(cli):
    cli("calibrate", "s.csv", "y.csv", "--out", "c.json")
    command = "estimate", "s.csv", "--calibrator", "c.json", "--fail-if"
    conditions = "count[cat]>150", "count[none]>150", "drifted[cat]>0", "count[dog]>1"
    assert [cli(*command, condition).returncode for condition in conditions] == [3, 0, 0, 2]
