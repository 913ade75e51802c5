"""What answers, or a calibrator alone, say of all the rows."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

import mlcc
from benchmarks import checking
from benchmarks.score_sets import read_score_set
from benchmarks.simulated_scores import World
from mlcc.calibration.thresholds.guarantees import NoThreshold
from mlcc.data.population import ScoreBins
from mlcc.data.scored import ScoredLabels
from mlcc.sampling import bounds
from mlcc.sampling.sample import LabelSample


def even_sample(y, entries=10_000):
    """Answers from the highest score down, each in a bin of its own."""
    n = len(y)
    bins = ScoreBins(np.arange(n), np.full(n, entries / n), np.linspace(0, 1, n), np.empty((0, n)))
    return LabelSample.drawn(bins, [], bins.score, bins.number, np.array(y[::-1], float), [{1: (0, n)}] * n)


def is_near(row, true):
    """Within the interval's whole width of the estimate. The interval itself may miss one time in twenty."""
    low, high = row["count_interval"]
    return abs(row["count"] - true) < high - low


def test_with_every_entry_answered_the_figures_are_scikit_learns(survey, answer):
    scores, y = (frame[:300] for frame in survey)
    result = mlcc.evaluate(answer(mlcc.sample(scores, per_label=300)), scores)
    for name, row in result.per_label.items():
        assert row["count_interval"] == row["count_limits"] == pytest.approx([y[name].sum()] * 2)
        assert row["precision"] == pytest.approx(metrics.precision_score(y[name], scores[name] >= 0.5))
        assert row["recall"] == pytest.approx(metrics.recall_score(y[name], scores[name] >= 0.5))
    assert result.map == pytest.approx(metrics.average_precision_score(y, scores), abs=2e-3)
    assert result.auroc == pytest.approx(metrics.roc_auc_score(y, scores), abs=1e-3)
    assert result.log_loss == pytest.approx(
        metrics.log_loss(y.values.ravel(), scores.values.ravel()), abs=1e-3
    )
    assert result.ece == pytest.approx(mlcc.evaluate(y, scores).ece, abs=2e-3)


def test_even_answers_give_clopper_and_pearsons_bounds():
    sample = even_sample([1] * 7 + [0] * 13)
    assert bounds.share_bounds(sample, np.ones(20, bool), 0.05) == pytest.approx(
        stats.binomtest(7, 20).proportion_ci()
    )


def test_the_precision_promise_holds_in_its_worst_case_and_counts_unsure_as_wrong():
    """At every score just the target share is true, so that any threshold is an error."""

    def passes(y):
        try:
            return bounds.lowest_bin_for_precision(even_sample(y), 0.8, 0.95) >= 0
        except NoThreshold:
            return False

    rng = np.random.default_rng(0)
    assert 0.02 < np.mean([passes(rng.random(100) < 0.8) for _ in range(5000)]) < 0.05
    assert passes([1] * 40)
    assert not passes([1, 1, np.nan, 1] * 10)


@pytest.mark.slow
def test_counts_are_close_and_their_intervals_cover():
    made, rng = World(20_000, 12, slope=1.5, shift=0.7, noise=1, rarest=-9), np.random.default_rng(0)
    y, logits, _ = made.draw(rng)
    world, found = checking.World(ScoredLabels.from_arrays(y, made.scores(logits, rng), made.names)), []
    for seed in range(5):
        rows = mlcc.estimate(world.scored.scores, world.answered(seed).columns, labels=made.names).per_label
        found += [
            (true, rows[name]["count"], *rows[name]["count_interval"])
            for name, true in zip(made.names, y.sum(0), strict=True)
        ]
    true, count, low, high = np.transpose(found)
    assert np.mean((low <= true) & (true <= high)) >= 0.9
    assert np.median(np.abs(count / true - 1)) < 0.15
    assert np.median((high - low) / true) < 1


@pytest.mark.parametrize(
    ("shift", "expected"), [(0, set()), (2.5, {"overconfident"}), (-3, {"underconfident"})]
)
def test_verdicts_find_gross_faults_and_no_others(shift, expected):
    y, logits, _ = World(10_000, 4, commonest=-2, rarest=-3).draw(np.random.default_rng(0))
    questions = mlcc.sample(logits + shift, logits=True, per_label=200)
    questions["answer"] = [
        y[int(row), int(label)] for row, label in zip(questions["id"], questions["label"], strict=True)
    ]
    result = mlcc.evaluate(questions, logits + shift, logits=True)
    assert {result.per_label[name]["verdict"] for name in result.flagged} == expected


def test_a_gap_too_small_to_matter_is_not_called_a_fault():
    rng = np.random.default_rng(0)
    questions = mlcc.sample(scores := np.full((6000, 1), 0.97), per_label=3000)
    questions["answer"] = rng.random(3000) < 0.95
    assert mlcc.evaluate(questions, scores).to_dict()["answer"]["mood"] == "fine"


def test_a_range_that_was_never_checked_is_named_and_voids_what_needs_it(survey, answer):
    scores, y = survey
    result = mlcc.estimate(scores, answer(mlcc.sample(scores, precision=0.8)))
    row = result.per_label["cat"]
    (gap,) = row["unchecked"]
    assert gap["entries"] == (scores.cat < gap["below"]).sum()
    assert row["recall"] is None and row["count_is_floor"] and np.isnan(result.map)
    assert row["count"] < y.cat.sum() < row["count_interval"][1]
    assert "59 answers drawn from them could tell" in " ".join(str(result).split())


def test_unanswered_and_unsure_questions_are_allowed_for_and_said(survey, answer):
    scores, y = survey
    answers = answer(mlcc.sample(scores, per_label=300)).astype({"answer": object})
    answers.loc[answers.index[::3], "answer"] = None
    answers.loc[answers.index[1::20], "answer"] = "?"
    result = mlcc.estimate(scores, answers)
    for name, row in result.per_label.items():
        assert is_near(row, y[name].sum())
        assert row["count_if_unsure"][0] < row["count"] < row["count_if_unsure"][1]
    said = " ".join(str(result).split())
    assert "with no answer are left out" in said and "Were they all no, or all yes" in said


@pytest.mark.filterwarnings("ignore:No threshold")
@pytest.mark.parametrize(("goal", "target"), [("precision", 0.7), ("specificity", 0.9), ("recall", 0.2)])
def test_a_calibrator_from_answers_keeps_its_promise_on_all_rows(survey, answer, goal, target):
    scores, y = survey
    answers = answer(mlcc.sample(scores, per_label=300, precision=target if goal == "precision" else None))
    calibrator = mlcc.Calibrator(**{goal: target}).fit(scores, answers)
    assert "cat" not in calibrator.no_threshold_
    rows = mlcc.evaluate(y, scores, calibrator=calibrator).per_label
    assert all(target <= row[goal] < 1 for row in rows.values() if row["recall"] is not None)


def test_the_curve_from_answers_repairs_all_rows_and_cuts_at_a_probability(survey, answer, tmp_path):
    scores, y = survey
    answers = answer(mlcc.sample(scores, per_label=1000))
    mlcc.Calibrator(min_probability=0.8).fit(scores, answers).save(tmp_path / "c.json")
    calibrator = mlcc.load(tmp_path / "c.json")
    p = calibrator.predict_proba(scores)
    assert mlcc.evaluate(y, p).ece < mlcc.evaluate(y, scores).ece / 2
    assert np.array_equal(calibrator.predict(scores), p >= 0.8)
    assert calibrator.min_probability == 0.8


@pytest.fixture
def detections(tmp_path, monkeypatch):
    """Ten of each band of 0.05 are checked, so the sample is far richer in high scores than the whole."""
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 20_000
    table = pd.DataFrame(
        {"clip": [f"{row}.wav" for row in range(n)], "species": rng.choice(["Wren", "Great Tit"], n)}
    )
    table["confidence"] = (0.1 + 0.9 * rng.beta(0.6, 2, n)).round(4)
    table.to_csv("all.csv", index=False)
    table["correct"] = (rng.random(n) < expit(12 * table.confidence - 4)).astype(int)
    table.groupby(["species", (table.confidence / 0.05 + 1e-9).astype(int)]).head(10).to_csv(
        "checked.csv", index=False
    )
    return table


@pytest.mark.parametrize("bands", [["--bands", "0.1:1:0.05"], []])
def test_someone_elses_sample_is_weighed_up_to_all_detections(detections, cli, bands):
    files = "checked.csv", "--population", "all.csv", *bands
    found = json.loads(cli("estimate", *files, "--json").stdout)
    assert found["approximate_weights"] == (not bands) == ("approximate" in " ".join(found["notes"]))
    for name, true in detections.groupby("species").correct.sum().items():
        # Nearly half of the answers are a yes, and under a third of the detections are true.
        assert found["per_label"][name]["count"] == pytest.approx(true, rel=0.3)
    assert (
        cli("calibrate", *files, "--precision", 0.8, "--out", "c.json", "--report", "c.html").returncode == 0
    )
    assert cli("apply", "c.json", "all.csv", "--decisions", "--out", "yes.csv").returncode == 0
    yes = pd.read_csv("yes.csv").decision == 1
    assert (detections[yes].groupby("species").correct.mean() > 0.8).tolist() == [True, True]
    assert json.loads(cli("evaluate", *files, "--json").stdout)["flagged"]


def test_the_slips_of_a_table_of_checks(detections, cli):
    def estimate(table, *flags):
        table.to_csv("checked.csv", index=False)
        done = cli(
            "estimate", "checked.csv", "--population", "all.csv", "--bands", "0.1,0.85,1", "--json", *flags
        )
        return done.stderr if done.returncode else json.loads(done.stdout)

    fair = detections.groupby(["species", detections.confidence >= 0.85]).head(50)
    found = estimate(fair)
    assert not found["approximate_weights"]
    assert estimate(fair.round(2)) == found
    ticks = fair.assign(correct=fair.correct.map({1: "x", 0: ""}))
    assert "--blank absent" in estimate(ticks)
    assert "--blank absent" in estimate(ticks.assign(correct=["?", *ticks.correct[1:]]))
    assert estimate(ticks, "--blank", "unknown")["unanswered"] == (fair.correct == 0).sum()
    assert estimate(ticks, "--blank", "absent") == found
    given = fair.correct.astype(str).tolist()
    doubts = estimate(fair.assign(correct=["?", "unsure", "", *given[3:]]))
    assert (doubts["unanswered"], sum(row["unsure"] for row in doubts["per_label"].values())) == (1, 2)
    highest = estimate(detections.sort_values("confidence").groupby("species").tail(30))
    assert highest["approximate_weights"]
    assert highest["per_label"]["Wren"]["unchecked"][0]["below"] > 0.85


def test_a_round_that_is_drawn_and_not_answered_changes_nothing(survey, answer):
    first = answer(mlcc.sample(survey[0]))
    both = mlcc.sample(survey[0], after=first, precision=0.8)
    assert both.design.str.contains(" and ").any()
    assert mlcc.estimate(survey[0], both).per_label == mlcc.estimate(survey[0], first).per_label


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("estimate all.csv", "Give answers"),
        ("evaluate all.csv", "Give the true labels"),
        ("estimate all.csv chekced.csv", "does not exist"),
        ("estimate all.csv checked.csv", "pass all the scores as --population"),
        ("evaluate checked.csv checked.csv --bands 0,1", "--bands belongs to --population"),
        ("estimate checked.csv --population all.csv --bands 10,85", "Cannot read --bands"),
        ("estimate checked.csv --population all.csv --fail-if drifted>0", "needs a calibrator"),
        (
            "calibrate checked.csv --population all.csv --out c.json --curve joint",
            "'joint' is not offered",
        ),
        ("evaluate checked.csv --population all.csv --by site", "--by is not offered"),
    ],
)
def test_refusals(detections, cli, arguments, cause):
    done = cli(*arguments.split())
    assert done.returncode == 2
    assert cause in done.stderr


def test_a_calibrator_alone_gives_expected_figures_and_names_what_drifted(survey, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores, y = survey
    calibrator = mlcc.Calibrator().fit(scores[:4000], y[:4000])
    calibrator.save("c.json")
    scores[4000:].to_csv("same.csv")
    scores[4000:].assign(owl=scores.owl**0.3).to_csv("moved.csv")
    flags = "--calibrator", "c.json", "--fail-if", "drifted>0"
    done = cli("estimate", "same.csv", *flags, "--json", "--report", "r.html")
    found, p = json.loads(done.stdout), calibrator.predict_proba(scores[4000:])
    assert (done.returncode, found["basis"]) == (0, "calibrator")
    assert [row["count"] for row in found["per_label"].values()] == pytest.approx(p.sum(0))
    assert found["per_label"]["cat"]["precision"] == pytest.approx(p[p[:, 0] >= 0.5, 0].mean())
    for name, row in found["per_label"].items():
        assert is_near(row, y[name][4000:].sum())
    done = cli("estimate", "moved.csv", *flags)
    assert done.returncode == 3
    assert done.stdout.startswith("Do not rely on the figures for owl:")
    assert cli("estimate", "same.csv", "--calibrator", "c.json", "--fail-if", "recall<0.99").returncode == 3

    old = json.loads((tmp_path / "c.json").read_text()) | {"sketches": None}
    (tmp_path / "c.json").write_text(json.dumps(old))
    assert "Drift cannot be tested for any label" in " ".join(
        cli("estimate", "moved.csv", *flags[:2]).stdout.split()
    )
    assert cli("estimate", "moved.csv", *flags).returncode == 2


def test_on_real_films_a_change_of_view_is_drift_and_other_patients_are_not(shared):
    films = read_score_set("chest-xray", shared / "data", by="view")
    assert "Edema" in checking.drifted(
        *(films.take(np.flatnonzero(films.slices == view)) for view in ("PA", "AP"))
    )
    assert checking.drifted(*(films.take(np.flatnonzero(films.groups % 2 == half)) for half in (0, 1))) == []


def test_suggest_in_python_gives_the_commands_list(survey, cli, tmp_path):
    scores, y = (frame[:500] for frame in survey)
    scores.to_csv(tmp_path / "s.csv")
    y.to_csv(tmp_path / "y.csv")
    cli("suggest", tmp_path / "s.csv", tmp_path / "y.csv", "--top", 5, "--out", tmp_path / "list.csv")
    assert (
        mlcc.suggest(y, scores, top=5).id.tolist()
        == pd.read_csv(tmp_path / "list.csv", dtype=str).id.tolist()
    )
