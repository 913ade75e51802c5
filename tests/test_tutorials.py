"""Each tutorial runs as it is printed, with its second round."""

import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import mlcc
from tests.doc_pages import ROOT, blocks


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Run a block of commands in an empty folder, and return what they print."""
    monkeypatch.chdir(tmp_path)

    def run_block(block):
        printed = ""
        for line in block.splitlines():
            done = cli(*shlex.split(line, comments=True)[1:])
            assert done.returncode == (3 if "exits with 3" in line else 0), done.stderr
            printed += done.stdout
        return printed

    return run_block


def test_trusting_scores(run):
    page = "docs/tutorials/scores.md"
    shutil.copytree(ROOT / "examples/sample", ".", dirs_exist_ok=True)
    printed = " ".join("".join(map(run, blocks(page, "sh"))).split())
    assert [line for line in "".join(blocks(page, "text")).splitlines() if line not in printed] == []

    exec(blocks(page, "python")[0], names := {})
    new = pd.read_csv("new.csv", index_col=0)
    assert (pd.read_csv("decisions.csv", index_col=0) == (new >= names["calibrator"].thresholds_)).all(
        axis=None
    )
    assert len(pd.read_csv("questions.csv")) == pd.read_csv("triaged.csv").isna().sum(axis=None).sum()


def test_building_a_tagger(run):
    """The page has tests of its own, so here its questions are answered through the tagger under it."""
    _, start, finish, predict, add = blocks("docs/tutorials/tagger.md", "sh")
    topics_of = runpy.run_path(str(ROOT / "examples/sample/messages.py"), run_name="__main__")["messages"]()

    def answer_and_finish(command):
        run(f"{command.strip()} --finish")
        with mlcc.tag("messages.csv", "runs/support") as tagger:
            for label in tagger.labels:
                while (status := next(each for each in tagger.status() if each.name == label)).next != "done":
                    keys = tagger.ask(label, 16, check=status.next == "check")
                    tagger.answer_many(label, {key: label in topics_of[tagger.item(key)] for key in keys})
        run(finish)
        return pd.read_csv("runs/support/tags.csv", index_col=0)

    first = answer_and_finish(start)
    assert "damaged item" in run(predict)
    second = answer_and_finish(add)
    assert second[first.columns].equals(first)
    # A goal of 0.8 leaves room for wrong tags, which is no reason to add those that the model calls wrong.
    with mlcc.tag("messages.csv", "runs/support") as tagger:
        unasked = second.drop(list(tagger.answers("refund")))
    probabilities = pd.read_csv("runs/support/probabilities.csv", index_col=0)
    assert probabilities.loc[unasked.index[unasked["refund"] == 1], "refund"].min() > 0.1
    for label in ("late delivery", "damaged item", "refund", "login problem"):
        true = pd.Series([label in topics for topics in topics_of.values()], second.index)
        assert true[second[label] == 1].mean() >= 0.8
        assert (second[label][true] == 1).mean() >= 0.7


@pytest.mark.usefixtures("blank_reports", "no_figures")
def test_trying_dclr(run, unregister):
    page = "docs/tutorials/dclr.md"
    (loop, plugin), (grid,), (first, second) = (blocks(page, kind) for kind in ("python", "toml", "sh"))
    exec(loop, names := {})
    held_out = names["classifier"](names["body"](names["X"][1000:]))
    assert mlcc.evaluate(names["y"][1000:], held_out, logits=True).auroc > 0.8

    grid = grid.replace("epochs = 4", "epochs = 1").replace("rows = 400", "rows = 100")
    Path("grid.toml").write_text(grid)
    run(first)
    before = pd.read_csv("runs/digits/results.csv")
    Path("penalty.py").write_text(plugin)
    Path("grid.toml").write_text(grid.replace('"dclr"]', '"dclr", "penalty"]'))
    run(second)
    after = pd.read_csv("runs/digits/results.csv")
    assert after[after.method != "penalty"].reset_index(drop=True).equals(before)
    assert len(after) == len(before) + 2 == 8
    assert "penalty" in Path("runs/digits/tables.tex").read_text()
