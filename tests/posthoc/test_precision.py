import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from benchmarks import guarantees, precision_power
from benchmarks.score_sets import read_score_set
from mlcc import Calibrator
from mlcc.calibration.thresholds.precision import _one_alarm_of_each
from mlcc.data.pairs import read_scored
from mlcc.data.scored import ScoredLabels

pytestmark = pytest.mark.filterwarnings("ignore:No threshold")


def threshold(scores, y, target=0.9, groups=None):
    scored = ScoredLabels.from_arrays(y[:, None] * 1.0, scores[:, None], logits=True, groups=groups)
    return precision_power.ours(scored, target)[0]


def walked(scores, y, target, risk=0.05):
    """The rows that the last pass selects, one candidate at a time as the docs describe it."""

    def fewest(level):
        return next(m for m in range(1, 999) if target**m <= level)

    later = max(k for k in range(9) if k == 0 or fewest(risk) * 3**k <= len(y) / 2)
    shares = [risk / 2] + [risk / 2 / later] * later if later else [risk]
    waiting = [(fewest(shares[0]) * 3**k, share) for k, share in enumerate(shares)]
    level, selected = 0, 0
    for below in sorted(set(scores), reverse=True):
        chosen = y[scores > below]
        p = binom.sf(chosen.sum() - 1, len(chosen), target)
        level *= p <= level
        while waiting and waiting[0][0] <= len(chosen):
            level += waiting.pop(0)[1]
        if level and p <= level:
            selected = len(chosen)
        else:
            level = 0
    return selected


@given(st.integers(0, 10_000), st.integers(1, 200), st.sampled_from([4, 40]), st.sampled_from([0.3, 0.55]))
def test_precision_follows_its_definition(seed, rows, distinct, target):
    rng = np.random.default_rng(seed)
    scores = rng.integers(distinct, size=rows) / distinct
    y = rng.random(rows) < 0.85 * scores
    assert (scores >= threshold(scores, y, target)).sum() == walked(scores, y, target)


def test_one_wrong_label_at_the_top_does_not_end_the_search(shared):
    folder = shared / "cases/numbers/precision-none"
    scored = read_scored(folder / "s.csv", folder / "y.csv")
    yes = Calibrator(precision=0.9).fit(scored.scores, scored.truth).predict(scored.scores)[:, 0] == 1
    assert yes[np.argsort(-scored.scores[:, 0])[:2000]].all()
    assert scored.truth[yes].mean() > 0.9


def test_nor_do_twenty_wrong_labels_at_the_top():
    scores = np.linspace(1, 0, 5000)
    assert threshold(scores, (scores > 0.7) & (np.arange(5000) >= 20)) <= 0.7


def test_a_group_shows_each_of_its_alarms_as_often():
    """Every group has a true, a false and a false alarm, in that order."""
    n = 30_000
    alarms, hits = _one_alarm_of_each(np.repeat([1, 0, 0], n), np.tile(np.arange(n), 3))
    assert alarms.cumsum()[[n - 1, -1]].tolist() == [n, n]
    assert hits.cumsum()[n - 1 :: n] / n == pytest.approx([1, 1 / 2, 1 / 3], abs=0.01)


def test_every_group_with_an_alarm_is_evidence():
    """60 of 200 patients have one true film among ten. One film from each would find six of those."""
    groups, y = np.arange(200).repeat(10), (np.arange(2000) % 10 == 0) & (np.arange(2000) < 600)
    scores = y + np.random.default_rng(0).random(2000)
    assert (scores[y] >= threshold(scores, y, groups=groups)).all()


def test_one_large_group_of_true_alarms_is_one_piece_of_evidence():
    scores = np.linspace(1, 0, 1000)
    assert np.isnan(threshold(scores, scores > 0.6, groups=np.maximum(np.arange(1000), 399)))


def test_the_precision_that_could_be_promised_is_the_highest_that_gives_a_threshold():
    scores = np.linspace(1, 0, 3000)
    y = np.random.default_rng(0).random(3000) < 0.75 * scores
    reason = Calibrator(precision=0.9).fit(scores, y).no_threshold_["0"]
    lower = precision_power.advised(reason)
    assert 0.6 <= lower <= 0.75
    assert not np.isnan(threshold(scores, y, lower)) and np.isnan(threshold(scores, y, lower + 0.05))
    assert "fit it on other rows" in " ".join(str(Calibrator(precision=0.9).assess(scores, y)).split())


def test_no_precision_is_offered_for_a_label_with_no_positive():
    reason = Calibrator(precision=0.9).fit(np.linspace(0, 1, 300), np.zeros(300)).no_threshold_["0"]
    assert precision_power.advised(reason) is None and reason.startswith("0 of its 36 highest-scored rows")


@pytest.mark.parametrize(("name", "target", "least"), [("voc-scores", 0.9, 0.64), ("chest-xray", 0.3, 0.45)])
def test_the_share_of_positives_that_real_scores_keep(shared, name, target, least):
    world = guarantees.as_rows(read_score_set(name, shared / "data"))
    assert precision_power.mean_kept(world, target) >= least
