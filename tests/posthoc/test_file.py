import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from mlcc import Calibrator, InputError
from mlcc.calibration.curves import CURVES
from mlcc.calibration.file import FORMAT_VERSION
from mlcc.testing.curves import overconfident

pytestmark = pytest.mark.filterwarnings("ignore:No threshold")

SAMPLES = Path(__file__).parent / "samples"
FORMS = ["beta", "joint", "isotonic"]
GOALS = [
    {},
    {"f1": True},
    {"miss_cost": 5},
    {"recall": 0.9},
    {"precision": 0.99, "confidence": 0.9},
    {"specificity": 0.8},
    {"row_recall": 0.8},
    {"precision": 0.7, "recall": 0.8},
    {"miss_cost": 2, "goals": {"猫": {"recall": 0.999, "confidence": 0.9}}, "fallback": "estimate"},
]


@pytest.fixture(scope="module")
def documented():
    """The formula, as the docs print it."""
    page = (Path(__file__).parents[2] / "docs/reference/calibrator-file.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    return names


def assert_follows_the_docs(path, documented):
    file, loaded = json.loads(path.read_bytes(), parse_constant=pytest.fail), Calibrator.load(path)
    z = np.vstack([overconfident(30, 3, seed=5)[0], [[-1e9, 0, 100]]])
    scores = z * file.get("logit_scale", 1) if file["logits"] else expit(z)
    expected = np.array([documented["probabilities"](file, row) for row in scores.tolist()])
    assert loaded.predict_proba(scores) == pytest.approx(expected, rel=1e-9)
    for name in loaded.slices_ or [None]:
        decisions = np.array([documented["decisions"](file, row, name) for row in scores.tolist()], float)
        np.testing.assert_array_equal((loaded.for_slice(name) if name else loaded).predict(scores), decisions)


@pytest.mark.parametrize(
    ("curve", "goal"), [(curve, {}) for curve in CURVES] + [("pooled-beta", goal) for goal in GOALS[1:]]
)
@pytest.mark.parametrize("logits", [False, True])
def test_a_saved_calibrator_comes_back_whole_and_follows_the_docs(tmp_path, documented, curve, goal, logits):
    z, y = overconfident(150, 3)
    fit = Calibrator(curve, logits=logits, **goal).fit(
        z if logits else expit(z), y, labels=["Löwe", "猫", 'a "b"']
    )
    fit.save(tmp_path / "c.json")
    loaded = Calibrator.load(tmp_path / "c.json")
    assert (loaded.to_dict(), loaded.get_params()) == (fit.to_dict(), fit.get_params())
    assert Calibrator.from_dict(fit.to_dict()).to_dict() == fit.to_dict()
    assert_follows_the_docs(tmp_path / "c.json", documented)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("form", FORMS)
def test_files_of_every_version_still_load(version, form, documented):
    assert_follows_the_docs(SAMPLES / f"v{version}-{form}.json", documented)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("form", FORMS)
def test_pickles_of_the_first_release_give_what_they_gave(form, tmp_path):
    """Each holds a calibrator, and what that release made of some scores with it."""
    stored = pickle.loads((SAMPLES / f"0.1.0-{form}.pickle").read_bytes())
    stored["calibrator"].save(tmp_path / "c.json")
    for calibrator in (stored["calibrator"], Calibrator.load(tmp_path / "c.json")):
        assert calibrator.predict_proba(stored["scores"]) == pytest.approx(np.array(stored["probabilities"]))
        np.testing.assert_array_equal(calibrator.predict(stored["scores"]), stored["decisions"])
        assert calibrator.labels_ == stored["fields"]["labels"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_an_unfitted_pickle_of_the_first_release_gains_the_newer_parameters():
    calibrator = pickle.loads((SAMPLES / "0.1.0-unfitted.pickle").read_bytes())
    assert calibrator.get_params() == Calibrator("platt", recall=0.8).get_params()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickles_of_the_second_release_give_what_they_gave():
    """A dense calibrator and one of top-k scores, each with scores and what that release made of them."""
    for calibrator, scores, probabilities in pickle.loads((SAMPLES / "0.2.0.pickle").read_bytes()):
        for row, expected in zip(calibrator.predict_proba(scores), probabilities, strict=True):
            assert row == pytest.approx(expected)


def test_a_stored_curve_of_ranks_still_loads(documented):
    assert_follows_the_docs(SAMPLES / "v3-ranked.json", documented)


def places(node):
    """Every (container, key) in a JSON value."""
    for key in node if isinstance(node, dict) else range(min(1, len(node))):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize("form", FORMS)
def test_any_damaged_field_is_an_input_error_or_harmless(tmp_path, form):
    file, path = (
        json.loads((SAMPLES / f"v{FORMAT_VERSION}-{form}.json").read_bytes()),
        tmp_path / "damaged.json",
    )
    refused = 0
    for node, key in list(places(file)):
        original = node[key]
        for node[key] in (None, "x", -1, float("nan"), float("inf"), 10**400, [], [[1], 2], {}, True):
            path.write_text(json.dumps(file))
            try:
                loaded = Calibrator.load(path)
            except InputError as error:
                assert "damaged.json" in str(error)
                refused += 1
            else:
                assert np.isfinite(loaded.predict_proba(np.full((1, 3), 0.5), prevalence=[0.1] * 3)).all()
        node[key] = original
    assert refused > 200


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"format": "mlcc-calibrator", "labels": ["ca', "not valid JSON"),
        (b"\x80\x04\x95 a pickle", "not valid JSON"),
        (b"[1, 2]", "not a calibrator"),
        (b'{"format_version": 1, "ece": 0.1}', "not a calibrator"),
        (b'{"format": "mlcc-calibrator", "format_version": 99}', "Upgrade mlcc"),
        (b'{"format": "mlcc-calibrator", "format_version": 1}', "damaged: 'labels'"),
        (b'{"format": "mlcc-calibrator", "format_version": 2}', "damaged: 'labels'"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "c.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        Calibrator.load(tmp_path / "c.json")
