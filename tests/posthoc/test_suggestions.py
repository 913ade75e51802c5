import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.suggest import flip, ours
from mlcc.calibration.suggestions import NoiseModel, Suggestions
from mlcc.data.scored import ScoredLabels
from mlcc.report.suggestions import describe_suggestions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def world():
    """Miscalibrated logits, the real labels, and a uniform draw for each entry."""
    rng, shape = np.random.default_rng(0), (4000, 10)
    true = np.where(rng.random(shape) < 0.1, rng.normal(3, 2.5, shape), rng.normal(-6, 1.7, shape))
    return 1.4 * true + 0.3, (rng.random(shape) < expit(true)).astype(float), rng.random(shape)


def assert_expects_what_it_finds(z, given, real, count):
    first = Suggestions.find(ScoredLabels.from_arrays(given, z, logits=True)).first(count)
    found = (real != np.nan_to_num(given))[first.rows, first.labels].sum()
    assert (np.diff(first.probability) <= 0).all()
    assert found > 0.3 * count
    assert first.probability.sum() == pytest.approx(found, rel=0.2)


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
    assert Suggestions.find(ScoredLabels.from_arrays(real, z, logits=True)).probability.sum() < 40


def test_unknown_entries_get_their_probability_of_being_true(world):
    z, real, draw = world
    assert_expects_what_it_finds(z, np.where(draw < 0.5, np.nan, real), real, 3000)


def test_labels_that_list_only_some_positives(world):
    z, real, draw = world
    assert_expects_what_it_finds(z, np.where((real == 1) & (draw < 0.5), 1, np.nan), real, 2000)


def test_beats_the_plain_order_of_disagreement_on_voc(voc):
    scores, y = (table.values for table in voc)
    given = flip(y, seed=0)
    found, expected = ours(scores, given, y)
    plain = (
        (given != y).flat[np.argsort(-np.abs(scores - given), axis=None)[:500]].sum()
    )  # cleanlab's default
    assert found > plain + 50
    assert expected == pytest.approx(found, rel=0.05)


def said_of(scored, count):
    every = Suggestions.find(scored)
    return " ".join(describe_suggestions(every, every.first(count), scored, scored).split())


def test_a_count_that_the_rows_pin_down_is_not_called_a_floor(world):
    z, real, draw = world
    scored = ScoredLabels.from_arrays(np.where(draw < 0.2, 0, real), z, logits=True)
    assert "Take that count" not in said_of(scored, 500)


def test_a_weak_models_count_is_called_a_floor(shared):
    scores, given, read_again = (
        pd.read_csv(shared / "data/chest-xray" / name, index_col=0)
        for name in ("preds.csv", "labels.csv", "radiologist_labels.csv")
    )
    given, real = (table.loc[read_again.index, ["Pneumothorax"]].values for table in (given, read_again))
    scored = ScoredLabels.from_arrays(given, scores.loc[read_again.index, ["prob_Pneumothorax"]].values)
    first = Suggestions.find(scored).first(100)
    fewest, most = first.expected_range(scored)
    assert fewest < 5 * first.probability.sum() < (given != real)[first.rows].sum() < most
    assert "only as a floor" in said_of(scored, 100)
