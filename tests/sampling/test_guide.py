"""The guide to sampling runs as it is printed."""

import shlex

import numpy as np
import pandas as pd
import pytest

from tests.doc_pages import blocks


def run_a_story(cli, commands, look_at, *for_training):
    """The answers are filled in as a spreadsheet would, in place of the page, which has its own tests."""
    for line in commands.splitlines():
        if " review " not in line:
            done = cli(*shlex.split(line)[1:], *for_training * (" train " in line))
            assert done.returncode == 0, done.stderr
            continue
        questions = pd.read_csv("questions.csv", dtype=str)
        questions.assign(answer=list(map(look_at, questions.id, questions.label))).to_csv(
            "questions.csv", index=False
        )
    return done


def test_the_guide_from_detections_to_thresholds(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, starts = np.random.default_rng(0), np.arange(6000) * 3
    table = pd.DataFrame({"Start (s)": starts * 1.0, "End (s)": starts + 3.0, "File": "dawn.wav"})
    table["Common name"], table["Confidence"] = (
        rng.choice(["Wren", "Robin"], 6000),
        rng.uniform(0.1, 1, 6000).round(4),
    )
    table.to_csv("detections.csv", index=False)
    true = rng.random(6000) < table.Confidence**0.3
    run_a_story(
        cli,
        blocks("docs/guides/sampling.md", "sh")[0],
        lambda key, _: int(true[int(key.split(" | ")[1]) // 3]),
    )
    accepted = pd.read_csv("accepted.csv").decision == 1
    assert accepted.sum() > 200 and true[accepted].mean() >= 0.9


def test_the_guide_in_python():
    rng = np.random.default_rng(0)
    p, chance = rng.random((2, 3000, 2))
    names = {
        "y_score": p,
        "new_score": p**2,
        "look_at": lambda row, label: (chance < p**2)[int(row), int(label)],
    }
    exec(blocks("docs/guides/sampling.md", "python")[0], names)
    assert names["result"].per_label["0"]["count"] == pytest.approx(1000, rel=0.3)
    assert names["comparison"].differences["new"]["log_loss"].verdict == "better"
