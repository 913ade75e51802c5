"""What `mlcc apply` writes, and the scores that it refuses."""

import re
import shlex
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mlcc
from mlcc import Calibrator, InputError
from mlcc.testing.curves import overconfident
from tests.doc_pages import blocks

pytestmark = pytest.mark.filterwarnings("ignore:No threshold")

NAMES = ["cat", "dog", "car", "bus"]
Z, Y = overconfident(600)
P = expit(Z).round(6)
ROWS = pd.DataFrame({"id": [f"r{row}" for row in range(600)], "site": ["a", "b"] * 300, "age": range(600)})
SCORES = ROWS.join(pd.DataFrame(P, columns=NAMES))


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Writes s.csv and y.csv, and gives a function that fits and saves c.json."""
    monkeypatch.chdir(tmp_path)
    SCORES.to_csv("s.csv", index=False)
    ROWS[["id", "site"]].join(pd.DataFrame(Y.astype(int), columns=NAMES)).to_csv("y.csv", index=False)

    def save(by=None, **goal):
        calibrator = Calibrator(**goal).fit(P, Y, labels=NAMES, by=by)
        calibrator.save("c.json")
        return calibrator

    return save


@pytest.mark.parametrize(("out", "read"), [("o.csv", pd.read_csv), ("o.parquet", pd.read_parquet)])
def test_other_columns_are_kept_and_only_accepted_entries_are_listed(cli, saved, out, read):
    calibrator = saved(recall=0.8)
    cli("apply", "c.json", "s.csv", "--keep-columns", "--out", out)
    wide = read(out).astype({"age": int})
    pd.testing.assert_frame_equal(wide[ROWS.columns], ROWS, check_dtype=False)
    assert wide[NAMES].to_numpy() == pytest.approx(calibrator.predict_proba(P))

    cli("apply", "c.json", "s.csv", "--accepted", "--keep-columns", "--out", out)
    rows, labels = calibrator.predict(P).nonzero()
    expected = ROWS.iloc[rows].assign(
        label=np.array(NAMES)[labels], probability=calibrator.predict_proba(P)[rows, labels]
    )
    listed = read(out).astype({"age": int})[expected.columns]
    pd.testing.assert_frame_equal(listed, expected.reset_index(drop=True), check_dtype=False)


def test_no_accepted_entry_gives_a_table_with_no_rows(cli, saved):
    saved(precision=0.9999, fallback="no")
    cli("apply", "c.json", "s.csv", "--accepted", "--out", "o.csv")
    assert pd.read_csv("o.csv").to_dict("list") == {"id": [], "label": [], "probability": []}


def test_referred_entries_become_questions_and_their_answers_decisions(cli, saved):
    decisions = saved(precision=0.8, recall=0.9).predict(P)
    asked = cli("apply", "c.json", "s.csv", "--questions", "q.csv", "--out", "o.csv")
    questions, (rows, labels) = pd.read_csv("q.csv"), np.isnan(decisions).nonzero()
    assert (questions.id + questions.label).tolist() == (ROWS.id[rows] + np.array(NAMES)[labels]).tolist()

    questions["answer"] = np.where(Y[rows, labels], "yes", "no")
    questions.loc[0, "answer"] = "unsure"
    questions.to_csv("q.csv", index=False)
    cli(*asked.stderr.splitlines()[-1].split()[1:])
    decisions[rows[1:], labels[1:]] = Y[rows[1:], labels[1:]]
    np.testing.assert_array_equal(pd.read_csv("o.csv")[NAMES], decisions)

    # The answers are not lost, and are not taken for a sample.
    assert cli("apply", "c.json", "s.csv", "--questions", "q.csv", "--out", "o.csv").returncode == 2
    assert cli("estimate", "s.csv", "q.csv", "--ignore", "age").returncode == 2
    assert (
        cli("calibrate", "s.csv", "q.csv", "--ignore", "age", "--recall", "0.9", "--out", "d.json").returncode
        == 2
    )


def test_slices_come_from_the_scores_or_from_a_table_of_their_own(cli, saved):
    expected = saved(by=ROWS.site, recall=0.8).predict(P, by=ROWS.site)
    cli("apply", "c.json", "s.csv", "--decisions", "--out", "o.csv")
    np.testing.assert_array_equal(pd.read_csv("o.csv")[NAMES], expected)
    SCORES.drop(columns="site")[::-1].to_csv("bare.csv", index=False)
    refused = cli("apply", "c.json", "bare.csv", "--decisions", "--out", "o.csv")
    assert refused.returncode == 2 and "--slices" in refused.stderr
    cli("apply", "c.json", "bare.csv", "--slices", "y.csv", "--decisions", "--out", "o.csv")
    np.testing.assert_array_equal(pd.read_csv("o.csv")[NAMES], expected[::-1])


@pytest.mark.parametrize(
    "flags",
    ["", "--precision 0.8 --recall 0.9", "--recall 0.8 --by site --fallback no", "--f1 --goals g.csv"],
)
def test_calibrate_fits_a_screen_and_its_next_step_runs(cli, saved, tmp_path, flags):
    SCORES.drop(columns="site").to_csv("s.csv", index=False)
    (tmp_path / "g.csv").write_text("label,recall\ncat,0.9\ndog,0.9999\n")
    lines = cli("calibrate", "s.csv", "y.csv", "--ignore", "age", "--out", "c.json", *flags.split()).stdout
    assert len(lines.splitlines()) <= 32
    _, *words = shlex.split(lines.splitlines()[-1])
    assert cli(*words).returncode == 0
    assert len(pd.read_csv(words[-1])) == len(P)


@pytest.mark.parametrize("sparse", [False, True])
def test_one_row_as_a_dict_gives_a_dict(sparse):
    calibrator = Calibrator(recall=0.8, sparse=sparse).fit(P, Y, labels=NAMES)
    row = dict(zip(NAMES[::-1], P[0, ::-1].tolist(), strict=True))
    for method in (calibrator.predict_proba, calibrator.predict):
        expected = method(P[:1]).toarray() if sparse else method(P[:1])
        assert method(row) == dict(zip(NAMES, expected[0].tolist(), strict=True))
    if sparse:
        assert calibrator.predict({}) == {}
        assert np.isnan(calibrator.predict({"unseen": 0.5})["unseen"])
    else:
        assert calibrator.predict(row | {"id": "r0"}) == calibrator.predict(row)
        with pytest.raises(InputError, match="'bus'"):
            calibrator.predict({"cat": 0.1, "dog": 0.2, "car": 0.3})


def test_top_k_scores_whose_labels_are_spelt_otherwise_are_refused():
    calibrator = Calibrator(sparse=True).fit(P, Y, labels=NAMES)
    rows = [
        {f"topic/{name}": score for name, score in zip(NAMES, row, strict=True)} for row in P[:20].tolist()
    ]
    with pytest.raises(InputError, match="'topic/cat'"):
        calibrator.predict_proba(rows)
    assert len(calibrator.predict_proba(rows, check=False)) == 20


def test_a_retrained_model_is_not_taken_for_calibrated_output(cli, shared, tmp_path):
    music, calibrator, out = shared / "data/music", tmp_path / "c.json", tmp_path / "o.csv"
    truth = mlcc.read_labels(music / "labels.csv")
    for fitted, other in (("scores.csv", "scores_new.csv"), ("scores_new.csv", "scores.csv")):
        Calibrator().fit(mlcc.read_scores(music / fitted), truth, groups=False).save(calibrator)
        assert "output of a calibrator" not in cli("apply", calibrator, music / other, "--out", out).stderr
    # Its own output is known by the checksum, however few the rows.
    pd.read_csv(music / fitted)[:3].to_csv(tmp_path / "few.csv", index=False)
    cli("apply", calibrator, tmp_path / "few.csv", "--out", out)
    assert cli("apply", calibrator, out, "--out", tmp_path / "twice.csv").returncode == 2


@pytest.mark.parametrize("page", ["docs/guides/calibrate.md", "docs/guides/thresholds.md"])
def test_the_guides_run(cli, saved, tmp_path, page):
    SCORES[["id", "cat", "dog"]].to_csv("scores.csv", index=False)
    SCORES[["id", "cat", "dog"]][::-1].to_csv("new_scores.csv", index=False)
    pd.read_csv("y.csv")[["id", "site", "cat", "dog"]].to_csv("labels.csv", index=False)
    ROWS[["id", "site"]].to_csv("sites.csv", index=False)
    (tmp_path / "prevalence.csv").write_text(f"label,prevalence\ncat,{Y[:, 0].mean()}\n")
    (tmp_path / "goals.csv").write_text("".join(blocks(page, "csv")))
    for line in "".join(blocks(page, "sh")).splitlines():
        done = cli(*shlex.split(line)[1:])
        assert done.returncode == 0, done.stderr
    names = {"mlcc": mlcc, "y_score": P[:, :2], "y_true": Y[:, :2], "new_scores": P[::-1, :2]}
    exec("".join(blocks(page, "python")), names)
    assert names["calibrator"].f1


def test_with_no_threshold_at_all_the_next_step_is_a_fallback(cli, saved):
    lines = cli(
        "calibrate", "s.csv", "y.csv", "--ignore", "age", "--recall", 0.9999, "--out", "c.json"
    ).stdout
    assert cli(*shlex.split(lines.splitlines()[-1])[1:]).returncode == 0
    assert np.isin(mlcc.load("c.json").predict(P), [0, 1]).all()


def test_the_table_of_slices_counts_only_whole_promises():
    with warnings.catch_warnings(action="ignore"):
        assessment = Calibrator(precision=0.6, recall=0.9999).assess(P, Y, labels=NAMES, by=ROWS.site)
    assert re.findall(r"^[ab] +300 +(\d) of 4", str(assessment), re.M) == ["0", "0"]


def test_a_mean_over_slices_does_not_hide_the_worst_label():
    scores = P.copy()
    scores[:, 2] = scores[::-1, 2]  # no longer related to its label
    assessment = Calibrator(recall=0.8).assess(scores, Y, labels=NAMES, by=ROWS.site)
    assert re.search(rf"precision\s+of\s+\d+%\s+for\s+{NAMES[2]}", str(assessment))


def test_unanswered_questions_lead_back_to_the_review(cli, saved):
    Calibrator(precision=0.9, recall=0.9).fit(P, Y, labels=NAMES).save("three.json")
    apply = "apply", "three.json", "s.csv", "--ignore", "site", "--out", "d.csv"
    assert cli(*apply, "--questions", "q.csv").returncode == 0
    assert cli(*apply, "--answers", "q.csv").stderr.strip().endswith("mlcc review q.csv")
