import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import binom

from benchmarks import guarantees
from mlcc import Calibrator, InputError
from mlcc.calibration.thresholds.goals import Goal
from mlcc.calibration.thresholds.labelled_rows import guaranteed
from mlcc.calibration.thresholds.rules import GUARANTEES, PER_LABEL_GUARANTEES
from mlcc.data.scored import ScoredLabels
from mlcc.testing.curves import log_loss, overconfident

pytestmark = pytest.mark.filterwarnings("ignore:No threshold")


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize(("goal", "cut"), [({}, 0.5), ({"miss_cost": 9}, 0.1), ({"miss_cost": 0.25}, 0.8)])
def test_a_threshold_is_the_score_whose_calibrated_probability_is_the_cut(goal, cut, logits):
    z, y = overconfident()
    fit = Calibrator(logits=logits, **goal).fit(z if logits else expit(z), y)
    at, below = fit.thresholds_[None], np.nextafter(fit.thresholds_, -np.inf)[None]
    assert fit.predict_proba(at) == pytest.approx(np.full((1, 4), cut))
    assert fit.predict(at).all() and not fit.predict(below).any()


def test_a_label_that_never_reaches_the_cut_is_never_predicted():
    fit = Calibrator("isotonic").fit(np.linspace(0, 1, 50), np.arange(50) % 10 == 3)
    assert fit.predict([[1.0]])[0, 0] == 0
    assert not fit.no_threshold_


def test_f1_thresholds_maximise_expected_f1():
    z, y = overconfident(200)
    fit = Calibrator(logits=True, f1=True).fit(z, y)
    for p, yes in zip(fit.predict_proba(z).T, fit.predict(z).T, strict=True):
        best = max(2 * p[p >= cut].sum() / ((p >= cut).sum() + p.sum()) for cut in p)
        assert 2 * (p @ yes) / (yes.sum() + p.sum()) == pytest.approx(best)


def test_joint_cuts_are_on_the_calibrated_scale_and_its_guarantees_on_the_scores():
    z, y = overconfident(300)
    fit = Calibrator("joint", logits=True, miss_cost=3).fit(z, y)
    assert fit.threshold_scale_ == "calibrated"
    assert (fit.predict(z) == (fit.predict_proba(z) >= 0.25)).all()
    joint, plain = (Calibrator(curve, logits=True, recall=0.9).fit(z, y) for curve in ("joint", "platt"))
    assert joint.threshold_scale_ == "scores"
    assert (joint.predict(z) == plain.predict(z)).all()


entries = st.lists(
    st.tuples(st.integers(0, 12), st.sampled_from([0, 1, 1, 1, np.nan])), min_size=1, max_size=60
)
targets = st.sampled_from([0.3, 0.55, 0.7])


def threshold(name, target, scores, y):
    goal = Goal.from_parameters(confidence=0.8, **{name: target})
    found = guaranteed(
        goal, ScoredLabels.from_arrays(y.reshape(len(y), -1), scores.reshape(len(scores), -1), logits=True)
    ).values[0]
    return None if np.isnan(found) else found


def divide_alike(found, expected, scores):
    if found is None or expected is None:
        return found is expected
    return ((scores >= found) == (scores >= expected)).all()


@given(entries, targets)
def test_recall_follows_its_definition(pairs, target):
    scores, y = np.array(pairs, dtype=float).T
    positives = sorted(scores[y == 1])
    passing = [t for k, t in enumerate(positives, 1) if binom.cdf(k - 1, len(positives), 1 - target) <= 0.2]
    found = threshold("recall", target, scores, y)
    assert divide_alike(found, max(passing, default=None), scores)
    assert found is None or found <= max(passing)


@given(entries, targets)
def test_specificity_follows_its_definition(pairs, target):
    scores, y = np.array(pairs, dtype=float).T
    negatives = scores[y == 1]
    passing = [t for t in set(scores) if binom.cdf((negatives >= t).sum(), len(negatives), 1 - target) <= 0.2]
    assert divide_alike(threshold("specificity", target, scores, 1 - y), min(passing, default=None), scores)


@given(entries, targets)
def test_row_recall_follows_its_definition(pairs, target):
    scores, y = np.array(pairs * 3, dtype=float).T.reshape(2, -1, 3)
    rows = [row[truth == 1] for row, truth in zip(scores, y, strict=True) if (truth == 1).any()]
    risks = {t: (sum(np.mean(row < t) for row in rows) + 1) / (len(rows) + 1) for t in scores.ravel()}
    expected = max((t for t, risk in risks.items() if risk <= 1 - target + 1e-12), default=None)
    assert divide_alike(threshold("row_recall", target, scores, y), expected, scores)


@pytest.mark.parametrize(("target", "expected"), [(0.8, 0.2), (0.9, 0.1)])
def test_nine_rows_with_one_true_label_each(target, expected):
    assert Calibrator(row_recall=target).fit(np.arange(1, 10) / 10, np.ones(9)).thresholds_ == [expected]


@pytest.mark.parametrize(
    ("goal", "enough", "reason"),
    [
        ({"recall": 0.9}, 29, "needs 29 positives, and has 28"),
        (
            {"precision": 0.9},
            30,
            "needs 29 rows that score above its lowest score; a precision of 0.85 could be promised",
        ),
        ({"row_recall": 0.9}, 9, "needs 9 rows with a true label, and has 8"),
    ],
)
def test_too_few_rows_give_no_threshold_and_say_how_many_it_takes(goal, enough, reason):
    scores, y = np.linspace(0.1, 0.9, enough), np.ones(enough)
    assert not Calibrator(**goal).fit(scores, y).no_threshold_
    with pytest.warns(UserWarning, match="No threshold for 'cat'"):
        short = Calibrator(**goal).fit(scores[1:], y[1:], labels=["cat"])
    assert short.no_threshold_ == {"cat": reason}
    assert np.isnan(short.predict(scores)).all()


@pytest.mark.parametrize("goal", GUARANTEES)
def test_copies_of_a_row_in_one_group_add_no_evidence(goal):
    z, y = overconfident(300)
    once = Calibrator("platt", logits=True, **{goal: 0.6}).fit(z, y)
    copied = Calibrator("platt", logits=True, **{goal: 0.6})
    copied.fit(z.repeat(10, axis=0), y.repeat(10, axis=0), groups=np.arange(300).repeat(10))
    assert copied.thresholds_ == pytest.approx(once.thresholds_, nan_ok=True)


def test_known_thresholds_on_voc(voc):
    bottle = voc[0].labels.index("bottle")
    assert Calibrator(recall=0.9).fit(*voc).thresholds_[bottle] == pytest.approx(0.00792248, abs=5e-9)


def test_recall_per_row_on_voc_is_an_average_that_hides_a_hard_label(voc):
    scores, y = (table.values for table in voc)
    rng, (rows, labels) = np.random.default_rng(0), np.nonzero(y)
    draws = [rng.choice(len(y), 100) for _ in range(500)]
    found = scores[rows, labels] >= [[threshold("row_recall", 0.9, scores[some], y[some])] for some in draws]
    per_row = found @ (1 / y.sum(axis=1))[rows] / len(y)
    assert per_row.mean() >= 0.9
    assert np.mean(per_row < 0.9) == pytest.approx(0.38, abs=0.05)
    assert found[:, labels == voc[0].labels.index("bottle")].mean() == pytest.approx(0.68, abs=0.015)


@pytest.mark.parametrize("goal", PER_LABEL_GUARANTEES)
@pytest.mark.parametrize("condition", guarantees.CONDITIONS)
def test_a_guarantee_fails_in_at_most_5_percent_of_trials(goal, condition):
    world = guarantees.CONDITIONS[condition](guarantees.simulated(6000))
    trials = guarantees.trials(world, goal, 600, 100, target=0.8)
    assert trials.answered > 0.9
    assert trials.short <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / trials.rates.size)


@pytest.mark.parametrize("goal", PER_LABEL_GUARANTEES)
def test_the_simulation_notices_groups_that_are_not_declared(goal):
    world = guarantees.simulated(16000, group_size=8)
    told, untold = (guarantees.trials(world, goal, 250, 50, told=told).short for told in (True, False))
    assert told < 0.08 < untold


@pytest.mark.parametrize("group_size", [1, 8])
def test_recall_per_row_holds_on_average(group_size):
    trials = guarantees.trials(guarantees.simulated(6000, group_size), "row_recall", 40, 300)
    assert 0.9 <= trials.rates.mean() < 0.94


def test_specificity_gives_no_threshold_where_negatives_share_the_highest_score():
    scores, y = np.repeat([1.0, 0.2], 100), np.tile([0, 1], 100)
    assert "never be predicted" in Calibrator(specificity=0.9).fit(scores, y).no_threshold_["0"]


def test_a_shift_in_prevalence_adds_to_the_logit_and_moves_the_cuts():
    z, y = overconfident()
    fit = Calibrator(logits=True, miss_cost=4).fit(z, y, labels=list("abcd"))
    shifted = fit.predict_proba(z, prevalence={"b": 0.02}, check=False)
    expected = np.array([0, logit(0.02) - logit(y[:, 1].mean()), 0, 0])
    assert logit(shifted) - logit(fit.predict_proba(z)) == pytest.approx(
        np.tile(expected, (400, 1)), abs=1e-8
    )
    assert (fit.predict(z, prevalence={"b": 0.02}, check=False) == (shifted >= 0.2)).all()


def test_a_shift_in_prevalence_restores_calibration():
    fit, (z, y) = Calibrator(logits=True).fit(*overconfident(3000, 1)), overconfident(20000, 1, seed=1)
    kept = (y[:, 0] == 0) | (np.arange(len(y)) % 8 == 0)
    z, y = z[kept], y[kept]
    p = fit.predict_proba(z, prevalence=y.mean(axis=0))
    assert p.mean() == pytest.approx(y.mean(), rel=0.08)
    assert log_loss(p, y) < 0.7 * log_loss(fit.predict_proba(z), y)


@pytest.mark.parametrize("survivor", ["recall", "specificity"])
def test_recall_and_specificity_survive_a_shift_and_precision_does_not(survivor):
    z, y = overconfident()
    recall, precision = (Calibrator(logits=True, **{goal: 0.7}).fit(z, y) for goal in (survivor, "precision"))
    rarer = {"prevalence": [0.1] * 4, "check": False}  # these rows have not changed
    assert (recall.predict(z, **rarer) == recall.predict(z)).all()
    assert (precision.predict_proba(z, **rarer) < precision.predict_proba(z)).all()
    with pytest.raises(InputError, match="does not survive a change in prevalence"):
        precision.predict(z, **rarer)
