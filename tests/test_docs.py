"""The README's examples run as they are printed, and the docs point at things that exist."""

import re
import shlex
import shutil
import tomllib

import numpy as np
import pytest

import mlcc
from mlcc import read_scores
from mlcc.benchmark.datasets.digits import compose
from mlcc.benchmark.grid import Grid
from mlcc.calibration.thresholds.goals import GOAL_PARAMETERS
from mlcc.data import Table, write_table
from mlcc.training.settings import Settings, resolve
from tests.doc_pages import ROOT, blocks
from tests.sparse.simulated import world, write_pair

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_readme_opens_with_real_output(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, _, shown = blocks("README.md", "console")[0].partition("$ mlcc ")[2].partition("\n")
    assert cli(*command.split()).stdout.startswith(shown.removesuffix("...\n"))
    assert "overconfident" in shown


def run_commands(cli, lines):
    for line in lines:
        smaller = ["--backbone", "facebook/dinov2-small", "--epochs", "2"] if " train " in line else []
        done = cli(*shlex.split(line, comments=True)[1:], *smaller)
        assert done.returncode == 0, done.stderr


def test_the_readme_runs_on_scores(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, ids = np.random.default_rng(0), [f"{row}.jpg" for row in range(600)]
    p = rng.random((600, 2))
    y = (rng.random(p.shape) < p**3).astype(float)
    for name, values in {"scores": p, "new_scores": p[::-1], "labels": y}.items():
        write_table(f"{name}.csv", Table(ids, ["cat", "dog"], values))

    run_commands(cli, blocks("README.md", "sh")[0].splitlines())
    assert read_scores("decisions.csv").values[::-1][y == 1].mean() >= 0.9
    names = {"y_true": y, "y_score": p, "new_scores": p}
    exec(blocks("README.md", "python")[0], names)
    assert len(names["result"].flagged) == 2


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compose(tmp_path, 12, 1)
    shutil.copy("test/00000.png", "photo.jpg")


def test_the_readme_trains_in_python(photos):
    names = {"mlcc": mlcc}
    exec(blocks("README.md", "python")[1], names)
    assert names["probabilities"].shape == (1, 10)


@pytest.mark.onnx
def test_the_readme_trains_and_exports_and_the_file_is_served(cli, photos):
    run_commands(cli, blocks("README.md", "sh")[1].splitlines())
    names = {}
    exec(blocks("docs/guides/deploy.md", "python")[0], names)
    assert names["probabilities"] == pytest.approx(mlcc.load("runs/mine").predict("photo.jpg"), abs=1e-4)


def test_the_example_files_are_valid_and_every_setting_is_documented():
    Grid(**tomllib.loads(blocks("docs/reference/grid.md", "toml")[0])).check()
    assert resolve(tomllib.loads(blocks("docs/method/dclr.md", "toml")[0])).options
    page = (ROOT / "docs/reference/settings.md").read_text()
    assert set(GOAL_PARAMETERS) <= set(Settings.model_fields)
    assert [key for key in Settings.model_fields if not re.search(rf"`\[?{key}\]?`", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_page_on_top_k_scores_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores, truth = write_pair(tmp_path, *world(100))
    shutil.copy(scores.rename("top.csv"), "new_top.csv")
    truth.rename("true.csv")
    run_commands(cli, blocks("docs/guides/top-k.md", "sh")[0].splitlines())
    names = {}
    exec(blocks("docs/guides/top-k.md", "python")[0], names)
    assert names["result"].listed_share == 2 / 3
