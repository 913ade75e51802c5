"""Losses, heads and curves from outside the package. The module is from docs/guides/extending.md."""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit, logit

import mlcc
from mlcc import InputError, read_scores
from mlcc.nn import DCLRLoss, Loss, create_loss, register_head, register_loss
from mlcc.nn.encoders.timm_trunk import TimmTrunk
from mlcc.nn.heads.linear import LinearHead
from mlcc.nn.losses.stored_link import StoredLink, link_table
from mlcc.plugins import import_plugins
from mlcc.testing import CurveSuite, HeadSuite, LossSuite
from tests.doc_pages import blocks

pytestmark = pytest.mark.usefixtures("blank_reports")
TESTS = Path(__file__).parent
SAVED_RUN = TESTS / "training/samples/outside-loss-2"  # trained with `Adjusted`
X = np.random.default_rng(0).normal(size=(80, 3)).astype(np.float32)
Y = (X + np.random.default_rng(1).normal(size=X.shape) > 0).astype(int)


@pytest.fixture
def module(tmp_path, monkeypatch, unregister):
    """The file, not yet imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (file := tmp_path / "my_methods.py").write_text(blocks("docs/guides/extending.md", "python")[0])
    yield file
    sys.modules.pop("my_methods", None)


@pytest.fixture
def imported(module):
    import_plugins([module.name])


@pytest.mark.usefixtures("imported")
class TestLoss(LossSuite):
    names, options = "entropy", {"beta": 0.2}


@pytest.mark.usefixtures("imported")
class TestHead(HeadSuite):
    names = "max"


@pytest.mark.usefixtures("imported")
class TestCurve(CurveSuite):
    names = "line"


def test_a_grid_names_them_and_its_runs_say_what_they_still_need(cli, module, unregister, monkeypatch):
    grid = blocks("docs/guides/extending.md", "toml")[0].replace(
        'preset = "finetune"', "image_size = 8\nepochs = 1"
    )
    grid = grid[: grid.index("models =")].replace('"digits"\n', '"digits"\nrows = 60\n')
    module.with_name("grid.toml").write_text(
        f'{grid}models = ["linear"]\nmethods = ["entropy", "entropy-line"]\n'
        '[[tables]]\nmodels = ["max"]\nmethods = ["dclr"]\n'
    )
    (elsewhere := module.parent / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    done = cli("benchmark", "../grid.toml", "--out", "out")
    assert done.returncode == 0, done.stderr
    rows = csv.DictReader(Path("out/results.csv").read_text().splitlines())
    loss, curve, head = (Path("out", row["run"]) for row in rows)  # and no teacher

    unregister()
    del sys.modules["my_methods"]
    test = "out/data/digits/test.csv"
    assert cli("predict", loss, test, "--raw", "--out", "raw.csv").returncode == 0
    expected = read_scores(loss / "test_scores.parquet").values
    assert read_scores("raw.csv").values == pytest.approx(expected, abs=1e-3)
    assert "needs the head 'max'" in cli("predict", head, test).stderr
    message = cli("predict", curve, test).stderr
    assert "needs the curve 'line'" in message
    assert "my_methods" not in sys.modules  # though it could be imported
    assert cli(*message.splitlines()[-1].split()[1:]).returncode == 0
    assert cli("predict", curve, test).returncode == 0
    assert cli("--plugin", module, "predict", head, test).returncode == 0
    assert "no attention" in cli("predict", head, test, "--attention", "pictures").stderr


def test_a_dry_run_tries_an_outside_loss_and_names_the_line_of_its_bug(cli, module):
    module.write_text(module.read_text().replace("batch.bce(", "batch.misspelt("))
    grid = blocks("docs/guides/extending.md", "toml")[0].replace('preset = "finetune"', "image_size = 8")
    grid = grid[: grid.index("models =")].replace('"digits"\n', '"digits"\nrows = 60\n')
    Path("grid.toml").write_text(f'{grid}models = ["linear"]\nmethods = ["nll", "entropy"]\n')
    said = " ".join(cli("benchmark", "grid.toml", "--dry-run").stdout.split())
    assert "1 run would fail, such as digits/linear/entropy" in said and "in my_methods.py, line" in said


def train(out, **settings):
    return mlcc.train(Y, out, embeddings=X, epochs=2, width=4, hidden=0, **settings)


class Adjusted(Loss):
    """Its link depends on the label, on the training rows and on what it learns."""

    def __init__(self, counts):
        super().__init__()
        self.shift, self.scale = counts.float().log(), torch.nn.Parameter(torch.ones(()))

    def link(self, logits):
        return self.scale * logits + self.shift + logits.tanh()

    def compute(self, batch):
        return batch._replace(z=self.link(batch.z)).bce()


class Mixing(Loss):
    def link(self, logits):
        return logits - logits.mean(1, keepdim=True)

    def compute(self, batch):
        return batch.bce()


def test_a_run_keeps_the_link_of_a_loss_that_is_gone(tmp_path, unregister):
    register_loss("adjusted")(Adjusted)
    train(tmp_path, method="adjusted", out_of_fold=False)
    unregister()
    held = read_scores(tmp_path / "held_out_scores.csv")
    scores = mlcc.load(tmp_path).predict(X[list(map(int, held.ids))], raw=True)
    assert logit(scores) == pytest.approx(logit(held.values), abs=1e-3)


def test_a_table_follows_a_curved_link_and_goes_on_past_its_ends():
    spa, z = create_loss("spa"), torch.linspace(-60, 60, 999).view(-1, 3)
    stored = StoredLink(link_table(spa, 3, z.device))
    assert stored.table.shape[1] == 1
    torch.testing.assert_close(stored.link(z), spa.link(z), atol=1e-3, rtol=1e-4)


def test_a_link_that_no_table_gives_keeps_its_run_in_need_of_the_loss(tmp_path, unregister, capsys):
    register_loss("mixing")(Mixing)
    assert logit(train(tmp_path, method="mixing").predict(X, raw=True)).mean(1) == pytest.approx(0, abs=1e-5)
    assert "only where 'mixing' is registered" in capsys.readouterr().err
    unregister()
    with pytest.raises(InputError, match="needs the loss 'mixing'"):
        mlcc.load(tmp_path)


def test_a_form_of_dclr_predicts_anywhere_and_teaches_where_it_is_registered(tmp_path, unregister):
    register_loss("mine")(type("Mine", (DCLRLoss,), {}))
    expected = (run := train(tmp_path / "teacher", method="mine")).predict(X)
    assert run._predictor.task.dclr.label_correlations().sum().item() == pytest.approx(3)
    with pytest.raises(InputError, match="this head has none"):
        train(tmp_path / "featureless", model="linear", method="mine")
    unregister()
    np.testing.assert_array_equal(mlcc.load(tmp_path / "teacher").predict(X), expected)


def test_a_head_that_has_changed_is_not_called_damage(tmp_path, unregister):
    register_head("mine")(LinearHead)
    train(tmp_path, model="mine", method="nll")
    unregister()
    register_head("mine")(mlcc.nn.Head)
    with pytest.raises(InputError, match="does not fit what is registered as the head 'mine'"):
        mlcc.load(tmp_path)


@pytest.mark.parametrize("name", ["my_methods", "my_methods.MaxHead", "my_methods.py"])
def test_a_name_in_a_run_is_never_imported(module, name):
    sys.path.append(str(module.parent))
    file = shutil.copytree(SAVED_RUN, Path("run")) / "config.json"
    config = json.loads(file.read_bytes())
    file.write_text(json.dumps(config | {"settings": config["settings"] | {"method": name, "curve": name}}))
    assert mlcc.load("run").predict(X).shape == Y.shape
    file.write_text(json.dumps(config | {"settings": config["settings"] | {"model": name}}))
    with pytest.raises(InputError, match="needs the head"):
        mlcc.load("run")
    assert "my_methods" not in sys.modules


def test_a_checkpoint_that_a_run_names_is_never_opened(tmp_path):
    (file := tmp_path / "weights.pth").write_text("opening this would raise an error")
    assert (
        TimmTrunk({"name": "test_resnet", "arguments": {"checkpoint_path": str(file)}}).net.num_classes == 0
    )


def test_the_saved_samples_still_open(module):
    held = read_scores(SAVED_RUN / "held_out_scores.csv")
    scores = mlcc.load(SAVED_RUN).predict(X[list(map(int, held.ids))], raw=True)
    assert scores == pytest.approx(held.values, abs=1e-4)

    file = TESTS / "posthoc/samples/v3-outside.json"
    import_plugins([module.name])
    line = json.loads(file.read_bytes())["curve"]["parameters"]
    assert mlcc.load(file).predict_proba(X) == pytest.approx(expit(line["slope"] * X + line["shift"]))
    Path("other.json").write_text(file.read_text().replace('"slope"', '"gain"'))
    with pytest.raises(InputError, match="does not fit what is registered as the curve 'line'"):
        mlcc.load("other.json")


def test_slips_are_named(imported, cli):
    for name, thing, cause in [
        ("nll", Mixing, "called 'nll' already"),
        ("entropy", Mixing, "ConfidencePenalty is the loss 'entropy' already"),
        ("a/b", Mixing, "such as 'my-loss'"),
        (Mixing, Mixing, "such as 'my-loss'"),
        ("plain", torch.nn.BCELoss, "subclass of Loss"),
    ]:
        with pytest.raises(InputError, match=cause):
            register_loss(name)(thing)
    Path("json.py").touch()
    for plugin, cause in [
        ("gone.py", "does not exist"),
        ("not_installed", "cannot be imported"),
        ("a b", "neither"),
        ("json.py", "Rename the file"),
    ]:
        assert cause in cli("--plugin", plugin, "labels", "labels.csv").stderr
    with pytest.raises(InputError, match="load its module first"):
        create_loss("other")
    with pytest.raises(InputError, match="Bad option beta"):
        train("run", method="entropy", options={"beta": "high"})
