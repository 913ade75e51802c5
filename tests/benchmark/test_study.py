import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import mlcc
from benchmarks.study.design import SETTINGS
from benchmarks.study.differences import MEASURES, Scores, difference

ECE, LOG_LOSS, REMOVED, _ = MEASURES


def test_the_measures_are_the_usual_ones():
    rng = np.random.default_rng(0)
    calibrated = rng.normal(-1, 2, (300, 4))
    y, raw = (rng.random(calibrated.shape) < expit(calibrated)).astype(float), 2 * calibrated
    figure = {each: each.of_mean(each.of_rows(y, raw, calibrated).mean(0)) for each in MEASURES}
    before, after = (log_loss(y.ravel(), expit(logits).ravel()) for logits in (raw, calibrated))
    assert figure[ECE] == pytest.approx(mlcc.evaluate(y, raw, logits=True).ece)
    assert figure[LOG_LOSS] == pytest.approx(before)
    assert figure[REMOVED] == pytest.approx(before - after)


def simulated_difference(rng, true, spread_of_training):
    """Three rounds that share 60 test rows, and have 20 rows of their own each."""
    of_round = true + rng.normal(0, spread_of_training, (3, 1, 1))
    test = of_round + rng.normal(0, 1, (60, 1)) + rng.normal(0, 0.5, (3, 60, 1))
    unseen = (of_round + rng.normal(0, 1, (3, 20, 1))).reshape(-1, 1)
    return difference(LOG_LOSS, Scores(unseen, test), Scores(0 * unseen, 0 * test))


@pytest.mark.parametrize("spread_of_training", [0, 0.15])
def test_margins_cover_the_truth_and_the_detectable_gain_is_found(spread_of_training):
    rng = np.random.default_rng(0)
    found = [simulated_difference(rng, 0.3, spread_of_training) for _ in range(150)]
    # Over 1,500 draws the coverage is 0.93 to 0.96 and the power 0.76 to 0.81; the margin is about 2.3
    # standard deviations. Each bound is four standard errors of 150 draws away.
    assert np.mean([abs(each.estimate - 0.3) <= each.margin for each in found]) >= 0.85
    assert np.mean([each.margin for each in found]) < 3.2 * np.std([each.estimate for each in found])
    gain = np.mean([each.detectable for each in found])  # three rounds estimate it only roughly
    found = [simulated_difference(rng, gain, spread_of_training) for _ in range(150)]
    assert 0.6 <= np.mean([each.estimate > each.margin for each in found]) <= 0.95


def test_no_row_is_judged_by_a_model_that_saw_it_or_takes_part_in_developing(shared):
    design = SETTINGS["ucmerced"].design(shared / "data")
    development, test = set(design.development.sources), set(design.test.sources)
    unseen = [source for each in design.rounds for source in each.unseen.sources]
    assert len(set(unseen) | development | test) == len(unseen) + len(development) + len(test) == 2100
    for each in design.rounds:
        assert set(each.train.sources) == set(unseen) - set(each.unseen.sources)
