import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mlcc
from benchmarks.score_sets import read_score_set
from mlcc import Calibrator
from mlcc.data.object_pairs import as_scored

pytestmark = pytest.mark.filterwarnings("ignore:No threshold", "ignore:every score reaches")


def calibrated(rows=2000, labels=2, seed=0):
    rng = np.random.default_rng(seed)
    scores = expit(rng.normal(-3, 2.5, (rows, labels)))
    return scores, (rng.random(scores.shape) < scores).astype(float), rng


PICKS = {
    "above a score": lambda scores, draw: scores > 0.3,
    "below a score": lambda scores, draw: scores < 0.5,
    "near the cut": lambda scores, draw: abs(scores - 0.5) < 0.4,
    "rows with any high score": lambda scores, draw: (scores > 0.3).any(axis=1, keepdims=True),
    "the top, and a fifth of the rest": lambda scores, draw: (scores > 0.7) | (draw < 0.2),
}


@pytest.mark.parametrize("pick", PICKS)
@pytest.mark.parametrize("goal", ["recall", "precision", "specificity", "row_recall"])
def test_labels_that_were_picked_by_score_give_no_guarantee(goal, pick):
    scores, y, rng = calibrated()
    y = np.where(PICKS[pick](scores, rng.random(y.shape)), y, np.nan)
    fit = Calibrator("shared-platt", known_only=True, **{goal: 0.6}).fit(scores, y)
    assert np.isnan(fit.thresholds_).all()
    assert all("picked by score" in reason for reason in fit.no_threshold_.values())


def test_only_the_picked_label_is_refused_and_other_goals_are_not():
    scores, y, _ = calibrated()
    y[scores[:, 0] < 0.3, 0] = np.nan
    assert list(Calibrator(recall=0.9, known_only=True).fit(scores, y).no_threshold_) == ["0"]
    assert not Calibrator(f1=True, known_only=True).fit(scores, y).no_threshold_


def test_picking_is_seen_among_ties_and_in_uneven_groups():
    scores, y, rng = calibrated()
    scores, groups = scores.round(1), np.maximum(rng.integers(160, size=len(y)), 60)
    found = as_scored(np.where(scores > 0, y, np.nan), scores, groups=groups).selections
    assert [selection.matters for selection in found.values()] == [True, True]


@pytest.mark.parametrize("known", [0.02, 0.5, 0.98])
@pytest.mark.parametrize("grouped", [False, True])
def test_labels_missing_at_random_are_seldom_remarked_on(known, grouped):
    """With groups, whole groups are unknown, and the rows of a group score alike."""
    remarks = 0
    for seed in range(60):
        scores, y, rng = calibrated(600, 3, seed)
        rows = np.arange(600).repeat(rng.integers(1, 9, 600) if grouped else 1)
        y = np.where(rng.random(y.shape) < known, y, np.nan)[rows]
        y[0] = 0
        remarks += bool(as_scored(y, scores[rows].round(2), groups=rows if grouped else None).selections)
    assert remarks <= 2


def test_rows_that_cross_fitting_hides_are_not_taken_for_picked_ones():
    scores, y, _ = calibrated(labels=1)
    groups = np.where(scores[:, 0] < 0.02, -1, np.arange(len(y)))  # one site has all the low scores
    assessment = Calibrator("platt", recall=0.8).assess(scores, y, groups=groups)
    assert not np.isnan(assessment.after.statistics.decisions).any()


def test_figures_from_picked_labels_must_be_asked_for():
    scores, y, _ = calibrated()
    y[scores < 0.3] = np.nan
    models, accumulator = {"other": calibrated(seed=1)[0], "picker": scores}, mlcc.Accumulator()
    accumulator.update(y, scores)
    for evaluated in (
        lambda **how: mlcc.evaluate(y, scores, **how),
        lambda **how: mlcc.compare(y, models, **how).models["picker"],
        accumulator.compute,
    ):
        with pytest.raises(mlcc.InputError, match=r"picked by their score.*known_only=True"):
            evaluated()
        assert evaluated(known_only=True).brier == pytest.approx(np.nanmean((scores - y) ** 2))


@pytest.mark.parametrize("method", ["fit", "assess"])
def test_a_fit_to_picked_labels_must_be_asked_for(method):
    scores, y, _ = calibrated()
    y[scores < 0.3] = np.nan
    with pytest.raises(mlcc.InputError, match=r"picked by their score.*--population.*known_only=True"):
        getattr(Calibrator(), method)(scores, y)
    fitted = getattr(Calibrator(known_only=True), method)(scores, y)
    calibrator = getattr(fitted, "calibrator", fitted)
    assert calibrator.predict_proba([[0.6, 0.6]]) == pytest.approx(0.6, abs=0.07)


def test_a_long_file_that_lists_only_the_checked_pairs(cli, advised, tmp_path):
    scores, y, _ = calibrated()
    files = [tmp_path / "s.csv", tmp_path / "y.csv"]
    files[0].write_text("id,cat,dog\n" + "".join(f"r{i},{a},{b}\n" for i, (a, b) in enumerate(scores)))
    checked = np.argwhere((scores > 0.3) | (scores == scores.max(axis=1, keepdims=True)))
    lines = [f"r{row},{('cat', 'dog')[label]},{y[row, label]:g}\n" for row, label in checked]
    files[1].write_text("id,label,value\n" + "".join(lines))
    out = (tmp_path / "c.json").as_posix()
    result = advised(
        f"calibrate {files[0].as_posix()} {files[1].as_posix()} --specificity 0.9 --out {out} --json",
        "--known-only",
    )
    assert "picked by score" in json.loads(result.stdout)["per_label"]["cat"]["no_threshold"]
    files[1].write_text("id,label,value\n" + "".join(lines[:500]))
    assert "--overlap" in cli("evaluate", *files).stderr


def test_rows_that_were_picked_by_score_do_not_pass_as_an_overlap():
    rng = np.random.default_rng(0)
    scores = pd.DataFrame({"cat": rng.random(2000)}).rename(index="r{}".format)
    truth = (rng.random(scores.shape) < scores).astype(int)
    assert not as_scored(truth[:400], scores, overlap=True).selections
    assert as_scored(truth[scores["cat"] > 0.8], scores, overlap=True).selections[0].matters


def test_voc_with_labels_known_above_a_score(shared):
    voc = read_score_set("voc-scores", shared / "data")
    y = np.where(voc.scores > 0.3, voc.truth, np.nan)
    assert len(Calibrator("shared-platt", recall=0.9, known_only=True).fit(voc.scores, y).no_threshold_) == 20


def test_tox21_keeps_its_thresholds_with_a_note(shared, caplog):
    scored = read_score_set("tox21", shared / "data")
    y = np.where(scored.truth < 0, np.nan, scored.truth)
    assessment = Calibrator("shared-platt", recall=0.7).assess(scored.scores, y)
    assert not assessment.calibrator.no_threshold_ and "Warning" not in caplog.text
    for text in (caplog.text, " ".join(str(assessment).split())):
        assert "depends a little on the score" in text


def test_top_k_scores_whose_unlisted_pairs_are_unknown(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = range(30)
    scores = "".join(
        f"r{row},{label},{p}\n" for row in rows for label, p in [(f"a{row % 3}", 0.9), ("b", 0.2)]
    )
    truth = "".join(f"r{row},{label},{y}\n" for row in rows for label, y in [(f"a{row % 3}", 1), ("b", 0)])
    (tmp_path / "s.csv").write_text("id,label,score\n" + scores)
    (tmp_path / "y.csv").write_text("id,label,value\n" + truth)
    command = ["evaluate", "s.csv", "y.csv", "--sparse", "--json"]
    refused = cli(*command)
    assert refused.returncode == 2 and "misses go uncounted" in refused.stderr
    for way_on in (["--blank", "absent"], ["--known-only"]):
        assert way_on[0] in refused.stderr
        assert json.loads(cli(*command, *way_on).stdout)["micro_f1"] == 1
