import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from mlcc import Calibrator, read_scores
from mlcc.calibration.thresholds.placing import between, place_threshold

GOALS = [{}, {"f1": True}, {"recall": 0.5}, {"precision": 0.6}, {"specificity": 0.8}, {"row_recall": 0.5}]
finite = st.floats(allow_nan=False, allow_infinity=False)


def votes():
    """Ten distinct scores. Exactly half of the rows at 0.7, which float32 rounds down, are true."""
    scores = np.repeat(np.arange(10) / 10, 100)
    return scores, np.tile(np.arange(100), 10) < np.repeat([0, 1, 2, 3, 4, 5, 30, 50, 50, 90], 100)


def printed_threshold(text, label):
    return float(re.search(rf"^\s*{label}\s+[\d,]+\s+(\S+)", text, re.MULTILINE)[1])


@given(finite, finite)
def test_between_any_two_scores(a, b):
    if a != b:
        assert min(a, b) < between(min(a, b), max(a, b)) <= max(a, b)


@pytest.mark.parametrize(("no", "yes", "expected"), [(0.8, 0.9, 0.85), (0, 1, 0.5), (-3, 3, 0)])
def test_halfway_is_a_short_decimal(no, yes, expected):
    assert between(no, yes) == expected


@given(st.lists(st.floats(0, 1), min_size=1, max_size=5), st.integers(1, 2), st.booleans())
def test_a_placed_threshold_keeps_every_decision_and_never_rises(scores, copies, logits):
    exact, scores = scores[0], np.repeat(scores, copies)
    found = place_threshold(exact, scores, logits)
    assert found <= exact and ((scores >= found) == (scores >= exact)).all()


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("goal", GOALS)
def test_tied_scores_get_the_same_decisions_in_any_float_type_and_as_printed(goal, logits):
    scores, y = votes()
    scores = logit(0.05 + 0.9 * scores) if logits else scores
    assessment = Calibrator("isotonic", logits=logits, **goal).assess(scores, y, labels=["cat"])
    fit = assessment.calibrator
    yes = fit.predict(scores)[:, 0]
    assert 0 < yes.mean() < 1
    for dtype in (np.float32, np.float16):
        assert (fit.predict(scores.astype(dtype))[:, 0] == yes).all()
    assert ((scores.ravel() >= printed_threshold(str(assessment), "cat")) == yes).all()


def test_a_fit_to_float32_scores_decides_alike_on_their_decimals():
    scores, y = votes()
    fit = Calibrator(recall=0.5).fit(scores.astype(np.float32), y)
    assert (fit.predict(scores) == fit.predict(scores.astype(np.float32))).all()


def test_a_shift_in_prevalence_leaves_the_other_labels_clear_of_their_ties():
    scores, y = (np.column_stack([column, column]) for column in votes())
    fit = Calibrator("isotonic").fit(scores, y, labels=["cat", "dog"])
    shifted = fit.predict(scores, prevalence={"dog": 0.1}, check=False)
    assert shifted.sum(axis=0).tolist() == [300, 100]
    assert (fit.predict(scores.astype(np.float32), prevalence={"dog": 0.1}, check=False) == shifted).all()


def test_the_case_of_a_tied_threshold(cli, shared, tmp_path):
    folder, file, out = shared / "cases/numbers/tied-threshold", tmp_path / "c.json", tmp_path / "d.csv"
    text = cli("calibrate", folder / "s.csv", folder / "y.csv", "--precision", 0.9, "--out", file).stdout
    yes = read_scores(folder / "s.csv").values >= printed_threshold(text, "cat")
    assert yes.sum() == 500
    for name in ("s.csv", "s32.parquet"):
        cli("apply", file, folder / name, "--decisions", "--out", out)
        assert (read_scores(out).values == yes).all()


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("goal", [{"recall": 0.9}, {"row_recall": 0.9}, {"miss_cost": 50}])
def test_a_label_that_is_always_a_yes_gets_a_warning(goal, logits, tmp_path):
    """A fifth of the positives of `cat` have the lowest score."""
    scores = np.column_stack([np.repeat([0, 0.8], 500), np.repeat([0.9, 0], [100, 900])]) - 5 * logits
    y = np.column_stack([np.arange(1000) >= 375, np.arange(1000) < 100])
    calibrator, labels = Calibrator("isotonic", logits=logits, **goal), ["cat", "dog"]
    always = labels if "row_recall" in goal else ["cat"]
    with pytest.warns(UserWarning, match=f"threshold for {', '.join(map(repr, always))}, so .* always yes"):
        calibrator.fit(scores, y, labels=labels)
    assessment = calibrator.assess(scores, y, labels=labels)
    assert assessment.to_dict()["always_yes"] == always
    assert "always yes" in " ".join(str(assessment).split())
    if logits and "recall" in goal:  # once, since plots are slow
        assessment.to_html(tmp_path / "page.html")
        assert "always yes" in (tmp_path / "page.html").read_text()


def test_apply_warns_of_a_threshold_of_zero(cli, tmp_path):
    content = Calibrator(recall=0.5).fit(*votes(), labels=["cat"]).to_dict()
    content["thresholds"]["values"] = [0]
    (tmp_path / "c.json").write_text(json.dumps(content))
    (tmp_path / "s.csv").write_text("id,cat\na,0.1\nb,0.0\n")
    result = cli("apply", tmp_path / "c.json", tmp_path / "s.csv", "--decisions", "--out", tmp_path / "d.csv")
    assert "Warning: every score reaches the threshold for 'cat'" in result.stderr


def test_a_tie_on_the_cut_does_not_pull_the_threshold_towards_a_far_score():
    fit = Calibrator("temperature", logits=True).fit([-1e9, 0, 0], [0, 0, 0])
    assert -0.01 < fit.thresholds_[0] <= 0
