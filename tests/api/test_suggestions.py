import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mlcc
from benchmarks.score_sets import read_score_set
from benchmarks.suggest import flip, ours
from mlcc.calibration.suggestions import NoiseModel
from mlcc.data.scored import ScoredLabels

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def world():
    """Miscalibrated logits, the real labels, and a uniform draw for each entry."""
    rng, shape = np.random.default_rng(0), (4000, 10)
    true = np.where(rng.random(shape) < 0.1, rng.normal(3, 2.5, shape), rng.normal(-6, 1.7, shape))
    return 1.4 * true + 0.3, (rng.random(shape) < expit(true)).astype(float), rng.random(shape)


def suggest_and_check(given, scores, real, **options):
    """The table, and how many of its suggestions are right."""
    table = pd.DataFrame(mlcc.suggest(given, scores, **options))
    return table, (real[table["id"].astype(int), table["label"].astype(int)] == table["suggested"]).sum()


def assert_expects_what_it_finds(z, given, real, count):
    table, found = suggest_and_check(given, z, real, top=count, logits=True)
    assert table["probability"].is_monotonic_decreasing
    assert found > 0.3 * count
    assert table["probability"].sum() == pytest.approx(found, rel=0.2)
    assert found <= 1.05 * table["real_at_most"].iloc[-1]


@pytest.mark.parametrize(("missed", "spurious"), [(0.1, 0), (0.3, 0.005), (0, 0.05), (0.2, 0.2), (0.6, 0)])
def test_finds_the_rates_of_wrong_labels_and_expects_what_it_finds(world, missed, spurious):
    z, real, draw = world
    given = np.where(draw < np.where(real, missed, spurious), 1 - real, real)
    model = NoiseModel.fit(ScoredLabels.from_arrays(given, z, logits=True))
    # Where most positives are missed, few are left to tell the rate by.
    assert model.missed.mean() == pytest.approx(missed, abs=0.04, rel=0.2)
    assert model.spurious.mean() == pytest.approx(spurious, abs=0.005)
    assert_expects_what_it_finds(z, given, real, int((given != real).sum()))


def test_a_models_own_mistakes_are_not_blamed_on_clean_labels(world):
    z, real, _ = world
    assert ((z > 0) != real).sum() > 500
    assert sum(mlcc.suggest(real, z, logits=True, top=z.size)["probability"]) < 40


def test_unknown_entries_get_their_probability_of_being_true(world):
    z, real, draw = world
    assert_expects_what_it_finds(z, np.where(draw < 0.5, np.nan, real), real, 3000)


def test_labels_that_list_only_some_positives(world):
    z, real, draw = world
    assert_expects_what_it_finds(z, np.where((real == 1) & (draw < 0.5), 1, np.nan), real, 2000)


def test_beats_the_plain_order_of_disagreement_on_voc(shared):
    voc = read_score_set("voc-scores", shared / "data")
    scores, y = voc.scores, voc.truth.astype(float)
    given = flip(y, seed=0)
    found, at_most = ours(scores, given, y)
    plain = (
        (given != y).flat[np.argsort(-np.abs(scores - given), axis=None)[:500]].sum()
    )  # cleanlab's default
    assert found > plain + 50
    assert found <= at_most <= 1.1 * found


def test_clean_labels_get_a_bound_and_no_count(cli, shared, tmp_path):
    case = shared / "cases/promises/clean-labels"
    done = cli("suggest", case / "scores.csv", case / "labels.csv", "--out", tmp_path / "r.csv")
    table = pd.read_csv(tmp_path / "r.csv")
    assert f"At most about {table['real_at_most'].iloc[-1]} " in " ".join(done.stdout.split())
    assert "expect" not in done.stdout.lower() and "expected_real" not in table
    assert len(done.stdout.splitlines()) <= 30


def test_the_bound_holds_for_a_weak_model_on_films_that_were_read_again(shared):
    scores, given, read_again = (
        pd.read_csv(shared / "data/chest-xray" / name, index_col=0)
        for name in ("preds.csv", "labels.csv", "radiologist_labels.csv")
    )
    given, real = (table.loc[read_again.index, ["Pneumothorax"]].values for table in (given, read_again))
    scores = scores.loc[read_again.index, ["prob_Pneumothorax"]].values
    table, found = suggest_and_check(given, scores, real, top=100)
    assert 5 * table["probability"].sum() < found <= table["real_at_most"].iloc[-1] < 100


@pytest.mark.parametrize("out", ["s.csv", "s.parquet"])
def test_the_command_lists_wrong_and_missing_labels_first(cli, world, tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    y = world[1][:1000, :2].copy()
    z = np.where(y, 8.0, -8) + world[0][:1000, :2] / 8
    (zero, gap), one = np.flatnonzero(y[:, 0])[:2], np.flatnonzero(y[:, 1] == 0)[0]
    y[zero, 0], y[gap, 0], y[one, 1] = 0, np.nan, 1
    ids = pd.Index([f"{row}.jpg" for row in range(len(y))], name="id")
    for name, values in (("scores.csv", z), ("truth.csv", y)):
        pd.DataFrame(values, ids, ["cat", "dog"]).to_csv(name)
    command = "suggest", "scores.csv", "truth.csv", "--logits", "--blank", "unknown", "--out", out
    next_step = cli(*command, "--top", 3).stdout.splitlines()[-1].split()
    table = (pd.read_csv if out == "s.csv" else pd.read_parquet)(out).fillna(-1)
    assert set(table[["id", "label", "given", "suggested"]].itertuples(index=False, name=None)) == {
        (f"{zero}.jpg", "cat", 0, 1),
        (f"{gap}.jpg", "cat", -1, 1),
        (f"{one}.jpg", "dog", 1, 0),
    }
    assert table["real_at_most"].tolist() == [1, 2, 3]
    assert "leaves out 2 likely" in " ".join(cli(*command, "--top", 1).stdout.split())
    if out == "s.csv":
        assert cli(*next_step[1:], "--settle", "last").returncode == 0
        assert pd.read_csv("truth-corrected.csv").equals(pd.read_csv("truth.csv"))


def test_labels_that_agree_with_sure_scores_give_an_empty_table(world):
    y = world[1][:500]
    assert mlcc.suggest(y, np.where(y, 1 - 1e-9, 1e-9))["id"] == []
