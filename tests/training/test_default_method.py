import json

import numpy as np
import pytest

import mlcc
from mlcc import read_labels, read_scores
from mlcc.training.settings import resolve
from tests.training.quick import QUICK

pytestmark = pytest.mark.usefixtures("blank_reports")


def test_the_default_is_the_very_model_of_nll_and_still_teaches(trained, digits, cli, tmp_path):
    run = mlcc.train(digits / "train.csv", tmp_path / "run", model="attention", **QUICK)
    test = digits / "test.csv"
    stored = json.loads((run.path / "config.json").read_text())["settings"]
    assert (stored["method"], stored["learn_correlations"], stored["options"]) == ("nll", True, {})
    assert np.array_equal(run.predict(test), trained("attention", "nll").predict(test))
    assert not np.allclose(run.predict(test), trained("attention", "dclr").predict(test))

    assert cli("soften", run.path, digits / "train.csv", "--out", tmp_path / "soft.csv").returncode == 0
    soft, true = read_scores(tmp_path / "soft.csv").values, read_labels(digits / "train.csv").values == 1
    assert soft[true] == pytest.approx(0.95)
    given = np.ma.masked_array(soft, true)[true.sum(1) == 1]
    assert len(given) and given.sum(1).data == pytest.approx(0.05, abs=1e-5)
    assert (given.max(1) > given.min(1)).all()  # label smoothing would spread it evenly


@pytest.mark.parametrize(
    "given",
    [
        {"method": "dclr"},
        {"options": {"alpha": 0.1}},
        {"preset": "paper"},
        {"model": "ctran"},
    ],
)
def test_whoever_asks_for_dclr_gets_its_smoothing(given):
    settings = resolve(given)
    assert (settings.method, settings.options) == ("dclr", given.get("options", {}))


def test_the_option_passive_is_stored_as_what_it_trains():
    settings = resolve({"method": "dclr", "options": {"passive": True, "tau": 3.0}})
    assert settings == resolve({"learn_correlations": True, "options": {"tau": 3.0}})
    assert (settings.method, resolve({"learn_correlations": False}).method) == ("nll", "nll")
    with pytest.raises(mlcc.InputError, match="learn_correlations goes with"):
        resolve({"method": "ls", "learn_correlations": True})


def test_the_preset_accurate_differs_from_the_default_in_its_backbone_alone():
    default, accurate = resolve({}), resolve({"preset": "accurate"})
    assert {key for key, value in accurate if value != getattr(default, key)} == {"preset", "backbone"}
    assert accurate.frozen
