"""What answers, or a calibrator alone, say of all the rows."""

import json
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

import mlcc
from benchmarks.promises import drift, real_sets
from benchmarks.simulated_scores import World
from mlcc.calibration.thresholds.guarantees import NoThreshold
from mlcc.data.population import ScoreBins
from mlcc.sampling import bounds
from mlcc.sampling.sample import LabelSample
from tests.doc_pages import blocks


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


@pytest.mark.parametrize(("target", "answers"), [(0.9, 100), (0.8, 40), (0.7, 200)])
def test_the_answers_that_a_refusal_asks_for_are_just_enough(target, answers):
    def test_with(yeses):
        sample = even_sample([1] * yeses + [0] * (answers - yeses))
        return bounds.lowest_bin_for_precision(sample, target, 0.95)

    with pytest.raises(NoThreshold) as refusal:
        test_with(3)
    needed = int(re.search(r"at least (\d+)", str(refusal.value))[1])
    assert test_with(needed) == answers - needed
    with pytest.raises(NoThreshold):
        test_with(needed - 1)


def test_a_refusal_says_how_many_yeses_would_have_shown_the_precision():
    def top_answers(yeses):
        return even_sample([0] * (30 - yeses) + [1] * yeses)

    with pytest.raises(NoThreshold, match=r"26 of its 30 .* as \d+ would") as refusal:
        bounds.lowest_bin_for_precision(top_answers(26), 0.8, 0.95)
    enough = int(str(refusal.value).split()[-2])
    assert bounds.lowest_bin_for_precision(top_answers(enough), 0.8, 0.95) == 0
    with pytest.raises(NoThreshold):
        bounds.lowest_bin_for_precision(top_answers(enough - 1), 0.8, 0.95)


def answered(y, scores, **how):
    """For arrays, whose ids and labels are their positions."""
    questions = mlcc.sample(scores, **how)
    pairs = zip(questions["id"], questions["label"], strict=True)
    return questions | {"answer": [y[int(row), int(label)] for row, label in pairs]}


def covers(ends, true):
    return ends[0] <= true <= ends[1]


def log_loss(y, p):
    return metrics.log_loss(np.ravel(y), np.ravel(p))


@pytest.mark.slow
@pytest.mark.parametrize("floor", [0, 0.02])
def test_counts_are_close_and_their_intervals_cover(floor):
    made, rng = World(8000, 12, slope=1.5, shift=0.7, noise=1, rarest=-9), np.random.default_rng(0)
    y, logits, _ = made.draw(rng)
    y, scores, found = (y == 1) | (rng.random(y.shape) < floor), made.scores(logits, rng), []
    for seed in range(5):
        rows = mlcc.estimate(scores, answered(y, scores, seed=seed)).per_label
        found += [(y[:, int(name)].sum(), row["count"], *row["count_interval"]) for name, row in rows.items()]
    true, count, low, high = np.transpose(found)
    assert np.mean((low <= true) & (true <= high)) >= 0.9
    assert np.median(np.abs(count - true) / true.clip(1)) < 0.25
    assert np.median((high - low) / true.clip(1)) < 1.5


def test_a_rare_label_stays_within_the_limits_that_assume_nothing():
    rng = np.random.default_rng(0)
    scores = expit(rng.normal(-7, 2.2, (20_000, 1)))
    y = rng.random(scores.shape) < scores
    rows = [
        mlcc.estimate(scores, answered(y, scores, per_label=200, seed=n)).per_label["0"] for n in range(5)
    ]
    for row in rows:
        (low, high), (least, most) = row["count_interval"], row["count_limits"]
        assert least <= low <= row["count"] <= high <= most
    # 200 random rows would hold one or two positives.
    by_random_rows = 20_000 * stats.binomtest(2, 200).proportion_ci().high
    assert y.sum() < np.median([row["count_interval"][1] for row in rows]) < by_random_rows


@pytest.mark.parametrize("hidden", ["positives", "negatives", "mistakes"])
def test_intervals_cover_whatever_the_unsure_answers_hide(survey, hidden):
    scores, y = (frame.to_numpy() for frame in survey)
    is_hard = {"positives": y == 1, "negatives": (y == 0) & (scores > 0.2), "mistakes": y != (scores >= 0.5)}
    is_unsure = is_hard[hidden] & (np.random.default_rng(0).random(y.shape) < 0.6)
    result = mlcc.estimate(scores, answered(np.where(is_unsure, "?", y.astype(str)), scores, per_label=300))
    true = mlcc.evaluate(y, scores)
    for name, row in result.per_label.items():
        assert covers(row["count_interval"], true.per_label[name]["positives"])
        assert covers(row["precision_interval"], true.per_label[name]["precision"])
        assert row["count_if_unsure"][0] <= row["count"] <= row["count_if_unsure"][1]
    for name in ("map", "log_loss", "macro_f1"):
        assert covers(result.intervals[name], getattr(true, name))


def test_the_case_of_unsure_answers(shared):
    folder = shared / "cases/promises/unsure"
    result = mlcc.estimate(mlcc.read_scores(folder / "scores.csv"), folder / "q.csv")
    assert covers(result.per_label["b"]["count_interval"], 1044)


def test_the_case_of_answers_about_the_top_scores_alone(shared, cli, tmp_path):
    folder, calibrator = shared / "cases/promises/top-only-answers", tmp_path / "c.json"
    scores, truth = folder / "detections.csv", pd.read_csv(folder / "truth.csv")
    cli("calibrate", scores, folder / "q.csv", "--sparse", "--precision", 0.9, "--out", calibrator)
    cli("apply", calibrator, scores, "--out", tmp_path / "p.csv")
    p = pd.read_csv(tmp_path / "p.csv").rename(columns={"label": "Common name"}).merge(truth)
    assert len(p) == truth["Common name"].ne("nocall").sum()
    assert log_loss(p.true, p.probability) < log_loss(p.true, p.Confidence) + 0.002

    # Next season, the calibrator alone claims no count that its answers did not show.
    rows = json.loads(cli("estimate", scores, "--calibrator", calibrator, "--json").stdout)["per_label"]
    for name, true in p.groupby("Common name").true.sum().items():
        assert covers(rows[name]["count_interval"], true)
    assert rows["Tawny Owl"]["count_is_floor"] and rows["Tawny Owl"]["recall"] is None
    assert rows["Tawny Owl"]["precision"] > 0.9


def test_a_curve_leaves_right_scores_alone_and_does_not_guess_at_unchecked_ones():
    rng = np.random.default_rng(0)
    scores = expit(rng.normal(-2, 2, (5000, 4)))
    y = rng.random(scores.shape) < scores
    p = mlcc.Calibrator().fit(scores, answered(y, scores, per_label=50)).predict_proba(scores)
    assert log_loss(y, p) < 1.01 * log_loss(y, scores)

    # The top is far too sure, and the rest is right.
    y &= (scores < 0.7) | (rng.random(y.shape) < 0.5)
    top = answered(y, scores, precision=0.9)
    assert log_loss(y, mlcc.Calibrator().fit(scores, top).predict_proba(scores)) <= log_loss(y, scores) + 1e-4
    with pytest.raises(mlcc.InputError, match="curve"):
        mlcc.Calibrator(curve="platt").fit(scores, top)


def test_a_label_without_answers_may_be_the_commonest(survey, answer):
    scores, _ = survey
    answers = answer(mlcc.sample(scores, per_label=400)).astype({"answer": object})
    answers.loc[answers.label != "owl", "answer"] = None
    found = mlcc.estimate(scores, answers).to_dict()
    assert found["per_label"]["cat"]["count_interval"] == [0, len(scores)]
    assert not found["answer"]["headline"].startswith("The commonest")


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


@pytest.fixture
def sites(tmp_path, monkeypatch):
    """The scores are alike at all sites, but the marsh has almost no calls."""
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 6000
    table = pd.DataFrame(
        {"id": range(n), "site": rng.choice(["wood", "field", "marsh"], n, p=[0.6, 0.3, 0.1])}
    )
    table["owl"], table["wren"] = expit(rng.normal(-2, 2.5, (2, n))).round(4)
    truth = table[["owl", "wren"]].gt(rng.random((n, 2)) / np.where(table.site == "marsh", 0.02, 1)[:, None])
    table.to_csv("scores.csv", index=False)
    return table, truth


def fill_in(path, truth):
    questions = pd.read_csv(path, dtype=str)
    answers = [int(truth.at[int(key), name]) for key, name in zip(questions.id, questions.label, strict=True)]
    questions.assign(answer=answers).to_csv(path, index=False)


@pytest.mark.parametrize("drawn", [["--by", "site"], ["--ignore", "site", "--per-label", 300]])
def test_a_slice_is_counted_from_its_own_answers(sites, cli, drawn):
    table, truth = sites
    cli("sample", "scores.csv", "--out", "q.csv", *drawn)
    fill_in("q.csv", truth)
    found = json.loads(cli("estimate", "scores.csv", "q.csv", "--by", "site", "--json").stdout)
    for site, counts in truth.groupby(table.site).sum().iterrows():
        assert found["slices"][site]["rows"] == (table.site == site).sum()
        assert covers(found["slices"][site]["per_label"]["owl"]["count_interval"], counts.owl)
    assert found["slices"]["marsh"]["per_label"]["owl"]["count"] < table.owl[table.site == "marsh"].sum() / 3
    in_python = mlcc.estimate(table.set_index("id"), "q.csv", by="site")
    assert in_python.slices["marsh"].per_label == found["slices"]["marsh"]["per_label"]


def test_each_slice_gets_its_threshold_from_answers_even_where_a_label_is_not_listed(sites, cli):
    table, truth = sites
    long = table.melt(["id", "site"], var_name="label", value_name="score")
    long = long[(long.score > 0.05) & ((long.site != "field") | (long.label != "wren"))]
    long.to_csv("long.csv", index=False)
    flags = "--sparse", "--by", "site"
    cli("sample", "long.csv", "--out", "q.csv", "--precision", 0.7, *flags)
    fill_in("q.csv", truth)
    done = cli("calibrate", "long.csv", "q.csv", "--precision", 0.7, "--out", "c.json", "--json", *flags)
    fitted = json.loads(done.stdout)
    owl = {site: part["per_label"]["owl"] for site, part in fitted["slices"].items()}
    assert owl["marsh"]["threshold"] is None
    yes = (table.site == "wood") & (table.owl >= owl["wood"]["threshold"])
    assert truth.owl[yes].mean() >= 0.7 and owl["wood"]["predicted"] == yes.sum()
    assert fitted["per_label"]["owl"]["precision"] is None
    assert fitted["slices"]["field"]["per_label"]["wren"]["entries"] == 0
    for answers in (["q.csv"], []):
        done = cli("estimate", "long.csv", *answers, "--calibrator", "c.json", "--json", "--report", "r.html")
        assert (
            json.loads(done.stdout)["per_label"]["owl"]["predicted"]
            == fitted["per_label"]["owl"]["predicted"]
        )


def test_a_second_models_sample_names_the_flags_that_it_lacks(sites, cli):
    table, truth = sites
    table.assign(owl=table.owl**2).to_csv("new.csv", index=False)
    flags = "--precision", 0.7, "--by", "site"
    cli("sample", "scores.csv", "--out", "q.csv", *flags)
    fill_in("q.csv", truth)
    second = "sample", "new.csv", "--after", "q.csv", "--unseen", "--out"
    assert "carry over" not in cli(*second, "same.csv", *flags).stdout
    plan = cli(*second, "plain.csv").stdout
    assert "--precision" in plan and "'site'" in plan
    fill_in("plain.csv", truth)
    refused = cli(
        "calibrate", "new.csv", "plain.csv", "--precision", 0.999, "--by", "site", "--out", "c.json"
    )
    assert "0 of 2 labels" in refused.stdout
    assert "Promised:" not in refused.stdout and "no threshold" not in refused.stdout


def test_the_guide_runs_and_so_does_the_next_step(sites, cli):
    _, truth = sites
    shutil.copy("scores.csv", "new.csv")
    for line in "".join(blocks("docs/guides/estimate.md", "sh")).splitlines():
        if " review " in line:
            fill_in("questions.csv", truth)
        else:
            done = cli(*shlex.split(line)[1:])
            assert done.returncode == 0, done.stderr
    cli("sample", "scores.csv", "--ignore", "site", "--per-label", 10, "--out", "few.csv")
    fill_in("few.csv", truth)
    printed = cli("estimate", "scores.csv", "few.csv", "--ignore", "site").stdout.splitlines()
    assert cli(*shlex.split(printed[-1])[1:]).returncode == 0
    assert len(pd.read_csv("few.csv")) > 100


@pytest.mark.filterwarnings("ignore:No threshold")
def test_own_goals_fallbacks_and_referrals_work_from_answers(survey, answer):
    scores, y = survey
    answers = answer(mlcc.sample(scores, per_label=600))
    goals = {"cat": {"precision": 0.7, "recall": 0.6}, "owl": {"recall": 0.999}}
    calibrator = mlcc.Calibrator(f1=True, goals=goals, fallback="estimate").fit(scores, answers)
    cat, dog, owl = np.transpose(calibrator.predict(scores))
    assert y.cat[cat == 1].mean() >= 0.7 and np.mean(cat[y.cat == 1] != 0) >= 0.6
    assert not np.isnan([dog, owl]).any() and owl[y.owl == 1].mean() > 0.9
    row = mlcc.estimate(scores, answers, calibrator=calibrator).per_label["cat"]
    assert (row["predicted"], row["referred"]) == ((cat == 1).sum(), np.isnan(cat).sum())
    assert covers(row["recall_interval"], np.mean(cat[y.cat == 1] != 0))


def test_the_page_tells_the_models_yeses_from_the_answers(survey, answer, tmp_path):
    scores, _ = survey
    mlcc.estimate(scores, answer(mlcc.sample(scores))).to_html(tmp_path / "page.html")
    page = re.sub(r"(?s)<(script|style|svg).*?</\1>", "", (tmp_path / "page.html").read_text("utf-8"))
    texts = [text.strip() for text in re.split("<[^>]+>", page)]
    assert "Predicted" in texts and "Answers" in texts and "Yes" not in texts
    figures = [text for text in texts if re.fullmatch(r"0\.\d+", text)]
    assert figures and all(len(text.lstrip("0.")) <= 3 for text in figures)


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
        ("evaluate checked.csv --population all.csv --group site", "--group is not offered"),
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
    films = real_sets.read_set("chest-xray", by="view")
    views, halves = films.slices == "PA", films.groups % 2 == 0
    assert "Edema" in drift.drifted(films.take(np.flatnonzero(views)), films.take(np.flatnonzero(~views)))
    assert drift.drifted(films.take(np.flatnonzero(halves)), films.take(np.flatnonzero(~halves))) == []


def test_groups_that_only_the_new_scores_show_are_no_drift():
    def season(rng):
        patients = np.repeat(np.arange(40), 50)
        scores = expit(rng.normal(0, 2, (40, 4))[patients] + rng.normal(0, 0.5, (2000, 4)))
        return pd.DataFrame(scores, columns=list("abcd")).assign(patient_id=[f"p{each}" for each in patients])

    rng = np.random.default_rng(0)
    fitted, new = season(rng)[list("abcd")], season(rng)
    calibrator = mlcc.Calibrator().fit(fitted, fitted > rng.random(fitted.shape))
    assert mlcc.estimate(new, calibrator=calibrator).drifted == []
    assert mlcc.estimate(new, calibrator=calibrator, groups=False).drifted


def test_suggest_in_python_gives_the_commands_list(survey, cli, tmp_path):
    scores, y = (frame[:500] for frame in survey)
    scores.to_csv(tmp_path / "s.csv")
    y.to_csv(tmp_path / "y.csv")
    cli("suggest", tmp_path / "s.csv", tmp_path / "y.csv", "--top", 5, "--out", tmp_path / "list.csv")
    assert (
        mlcc.suggest(y, scores, top=5).id.tolist()
        == pd.read_csv(tmp_path / "list.csv", dtype=str).id.tolist()
    )


@pytest.mark.filterwarnings("ignore:No threshold")
def test_a_label_too_rare_for_a_promise_is_not_blamed_on_its_scores():
    scores = np.linspace(0.99, 0.01, 60)[:, None]
    questions = mlcc.sample(scores, per_label=60)
    questions["answer"] = [int(int(key) < 7) for key in questions["id"]]  # a perfect ranking
    (reason,) = mlcc.Calibrator(precision=0.8).fit(scores, questions).no_threshold_.values()
    assert "a yes in 7 of its answers" in reason
