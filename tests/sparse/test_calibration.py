import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit

import mlcc
from benchmarks.top_k import read_subjects
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.labelled_rows import guaranteed
from mlcc.data.object_pairs import as_scored
from tests.sparse.simulated import as_dicts, as_names, top, world, write_pair

SAMPLES = Path(__file__).parents[1] / "posthoc/samples"


@pytest.fixture(scope="module")
def fitted():
    y, listed = world(slope=1.5, bias=0.8)
    return mlcc.Calibrator("ranked", sparse=True, micro_f1=True).fit(as_dicts(listed), as_names(y))


def test_the_fit_is_the_minimum_of_its_objective():
    y, listed = world(150, 6, k=3, slope=1.5, bias=0.8)
    saved = mlcc.Calibrator(sparse=True).fit(listed, y).to_dict()
    x = np.column_stack([np.log(listed.data), -np.log1p(-listed.data), np.ones(listed.nnz)])
    true, pooling = (
        y[np.arange(150).repeat(3), listed.indices],
        saved["curve"]["kappa"] * np.array([10, 10, 1]),
    )

    def objective(flat):
        *own, shared = flat.reshape(-1, 3)
        z = (x * np.array(own)[listed.indices]).sum(1)
        pull = (pooling * (own - shared) ** 2).sum() + 0.01 * ((shared - [1, 1, 0]) ** 2).sum()
        return (np.logaddexp(0, z) - true * z).sum() + pull / 2

    best = minimize(objective, np.tile([1.0, 1, 0], 7)).x.reshape(-1, 3)
    assert pytest.approx(best[:-1], abs=2e-3) == np.array([saved["curve"][key] for key in "abc"]).T
    assert saved["sparse"]["unseen"] == pytest.approx(best[-1], abs=2e-3)


def test_real_subjects(shared):
    validate, test = (read_subjects(shared / "data", part) for part in ("validate", "test"))
    calibrator = mlcc.Calibrator(sparse=True, micro_f1=True).fit(*validate[::-1])
    result = mlcc.evaluate(*test, calibrator=calibrator)
    assert result.log_loss <= 0.202 and result.micro_f1 >= 0.44


def test_the_formula_with_an_unseen_label_and_a_tie(fitted):
    saved, row = fitted.to_dict(), {"s3": 0.2, "new": 0.6, "s5": 0.2, "s7": 0.1}
    (found,), (decided,) = fitted.predict_proba([row]), fitted.predict([row])
    for name, rank in {"new": 1, "s3": 2, "s5": 2, "s7": 4}.items():
        a, b, c, d = saved["sparse"]["unseen"]
        if name != "new":
            at = saved["labels"].index(name)
            a, b, c, d = *(saved["curve"][key][at] for key in "abc"), saved["sparse"]["d"][at]
        assert logit(found[name]) == pytest.approx(
            a * np.log(row[name]) - b * np.log1p(-row[name]) + c - d * np.log(rank)
        )
        assert decided[name] == (found[name] >= saved["sparse"]["unseen_threshold"])


def test_the_rank_helps_where_each_row_has_its_own_scale():
    def shifted(seed):
        y, listed = world(seed=seed)
        listed.data = expit(logit(listed.data) + np.random.default_rng(seed).normal(0, 2, 400).repeat(8))
        return listed, y

    plain, ranked = (
        mlcc.Calibrator(name, sparse=True).fit(*shifted(0)).score(*shifted(1))
        for name in ("pooled-beta", "ranked")
    )
    assert ranked > plain + 0.02


def test_the_output_has_the_form_of_the_input(fitted):
    rows = [{"s1": 0.9, "new": 0.0}, {}, {"s2": 0.3}]
    expected = [p for row in fitted.predict_proba(rows) for p in row.values()]
    frame = pd.DataFrame({"doc": ["x", "x", "z"], "label": ["s1", "new", "s2"], "score": [0.9, 0.0, 0.3]})
    found = fitted.predict_proba(frame)
    assert (
        found[["doc", "label"]].equals(frame[["doc", "label"]]) and found["probability"].tolist() == expected
    )
    assert fitted.predict_proba([{}]) == [{}]
    y, listed = world()
    decisions = mlcc.Calibrator("shared-platt", sparse=True).fit(listed, y).predict(listed)
    assert np.array_equal(decisions.indices, listed.indices) and set(decisions.data) == {0, 1}


def test_saved_pickled_and_stored_calibrators_agree(fitted, tmp_path):
    rows = as_dicts(world(5, seed=3)[1])
    fitted.save(tmp_path / "c.json")
    for other in (mlcc.load(tmp_path / "c.json"), pickle.loads(pickle.dumps(fitted))):
        assert other.sparse and other.predict_proba(rows) == fitted.predict_proba(rows)
    stored = mlcc.load(SAMPLES / "v3-sparse.json")
    (found,) = stored.predict_proba([{"cat": 0.8, "owl": 0.4}])
    assert found == pytest.approx(
        {"cat": 0.843069, "pet": 0.845985, "owl": 0.070805, "bird": 0.070805}, abs=1e-6
    )


@pytest.mark.parametrize(("goal", "target"), [("recall", 0.5), ("precision", 0.5), ("row_recall", 0.6)])
def test_guarantees_hold_with_the_unlisted_counted_as_misses(goal, target):
    y, listed = world(30_000, 12, k=3, seed=1000)
    scores, rates = np.where(listed.toarray() > 0, listed.toarray(), -1), []
    for seed in range(40):
        cuts = guaranteed(
            Goal.from_parameters(**{goal: target}), as_scored(*world(1000, 12, k=3, seed=seed), sparse=True)
        ).values
        hits, yes = (scores >= cuts) * y, scores >= cuts
        if goal == "row_recall":
            rates.append(np.mean(hits.sum(1)[y.any(1)] / y.sum(1)[y.any(1)]))
        else:
            decided = ~np.isnan(cuts)
            rates += list(hits.sum(0)[decided] / (y if goal == "recall" else yes).sum(0)[decided])
    assert len(rates) >= 40
    if goal == "row_recall":
        assert np.mean(rates) == pytest.approx(target, abs=0.01)
    else:
        assert np.sum(np.array(rates) < target) <= 0.05 * 40 * 12 and np.median(rates) < target + 0.25


@pytest.mark.parametrize("goal", ["recall", "row_recall"])
def test_recall_is_promised_only_up_to_what_is_listed(goal):
    y, listed = world(3000, 12, k=1)
    with pytest.warns(UserWarning, match="No threshold"):
        calibrator = mlcc.Calibrator("shared-beta", sparse=True, **{goal: 0.9}).fit(listed, y)
    assert len(calibrator.no_threshold_) == 12
    assert any("true labels are listed, too few" in reason for reason in calibrator.no_threshold_.values())


def test_one_f1_goal_over_all_labels_for_dense_scores_too():
    y, listed = world(2000, 12, k=12, slope=1.6)
    calibrator = mlcc.Calibrator(micro_f1=True).fit(listed.toarray(), y)
    y, listed = world(4000, 12, k=12, slope=1.6, seed=1)
    found = mlcc.evaluate(y, listed.toarray(), calibrator=calibrator).micro_f1
    assert found > mlcc.evaluate(y, listed, sparse=True).best_micro_f1 - 0.01
    assert len(set(calibrator.calibrated_thresholds_)) == 1


def test_the_commands(tmp_path, cli):
    y, listed = world(slope=1.6, bias=0.8)
    files, saved = write_pair(tmp_path, y, listed), tmp_path / "c.json"
    found = json.loads(
        cli(
            "calibrate", *files, "--sparse", "--f1", "--out", saved, "--json", "--report", tmp_path / "r.html"
        ).stdout
    )
    assert found["verdict"] == "better" and found["after"]["micro_f1"] > found["before"]["micro_f1"]
    calibrator = mlcc.load(saved)
    for out, read in ((tmp_path / "p.csv", pd.read_csv), (tmp_path / "p.parquet", pd.read_parquet)):
        for flags, convert in (([], calibrator.predict_proba), (["--decisions"], calibrator.predict)):
            assert not cli("apply", saved, files[0], "--out", out, *flags).returncode
            table, expected = read(out), convert(as_dicts(listed))
            assert table.iloc[:, :2].values.tolist() == pd.read_csv(files[0]).iloc[:, :2].values.tolist()
            assert table.iloc[:, 2].tolist() == pytest.approx([p for row in expected for p in row.values()])
    assert "fitted on, so it may do worse" in " ".join(
        cli("evaluate", *files, "--calibrator", saved).stdout.split()
    )
    cli("apply", saved, files[0], "--out", tmp_path / "p.csv")
    assert not cli("evaluate", tmp_path / "p.csv", files[1], "--sparse").returncode
    twice = cli("apply", saved, tmp_path / "p.csv", "--out", tmp_path / "twice.csv")
    assert twice.returncode == 2 and "model's own scores" in twice.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--sparse", "--curve", "joint"], "not offered with top-k scores"),
        (["--sparse", "--specificity", "0.9"], "ask for a precision"),
        (["--rows", "all"], "belongs to --sparse"),
    ],
)
def test_requests_that_do_not_fit(tmp_path, cli, flags, cause):
    done = cli("calibrate", *write_pair(tmp_path, *world(20)), "--out", tmp_path / "c.json", *flags)
    assert done.returncode == 2 and cause in done.stderr


def test_suggest_finds_planted_errors(tmp_path, cli):
    rng = np.random.default_rng(0)
    y = (rng.random((600, 40)) < 0.05).astype(float)
    scores = expit(8 * y - 4 + rng.normal(size=y.shape))
    dropped = (y == 1) & (rng.random(y.shape) < 0.05)
    files = write_pair(tmp_path, y - dropped, top(scores, 6))
    assert not cli("suggest", *files, "--sparse", "--top", 30, "--out", tmp_path / "s.csv").returncode
    found = pd.read_csv(tmp_path / "s.csv")
    rows, labels = (found[name].str[1:].astype(int) for name in ("id", "label"))
    assert dropped[rows, labels].mean() > 0.9 and found["score"].to_numpy() == pytest.approx(
        scores[rows, labels]
    )
