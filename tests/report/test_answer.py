"""Calibrated is not the same as useful: skill, slices, and numbers that are no probabilities."""

import re

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, log_softmax, softmax
from sklearn.metrics import average_precision_score

import mlcc
from benchmarks.score_sets import SCORE_SETS, read_score_set
from benchmarks.simulated_scores import World
from mlcc.metrics.evaluation import Evaluation

NAMES = ["cat", "dog", "bird", "fish"]
Y, LOGITS, _ = World(2000, 4, rarest=-3).draw(np.random.default_rng(0))
P = expit(LOGITS)
CONSTANT = np.tile(Y.mean(0), (len(Y), 1))
pytestmark = pytest.mark.filterwarnings("ignore:.*read as logits")


def numbers_in(sentence):
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", sentence)]


def said(y, scores, **options):
    """The JSON, once the text and the notebook's cell are seen to open with its answer."""
    result = mlcc.evaluate(y, scores, labels=NAMES, **options)
    printed = result.to_dict()
    headline = printed["answer"]["headline"]
    assert " ".join(str(result).split()).startswith(headline)
    assert headline.split("'")[0] in result._repr_html_()
    assert ("Use them" in printed["answer"]["next_step"]) == (printed["answer"]["mood"] == "fine")
    return printed | printed["answer"]


def test_skill_stands_beside_chance():
    printed = said(Y, P)
    assert (printed["mood"], printed["skill"], printed["mixup"]) == ("fine", "clear", None)
    assert printed["map_chance"] == approx(average_precision_score(Y, CONSTANT))
    assert numbers_in(printed["findings"][-1])[-2:] == approx([0.5, Y.mean()], abs=5e-4)


@pytest.mark.parametrize(
    ("scores", "logits", "key", "value", "words"),
    [
        (CONSTANT, False, "skill", "none", "no better than guessing"),
        (P[::-1], False, "skill", "none", "no better than guessing"),
        (np.full(Y.shape, 0.25), False, "skill", "none", "no better than guessing"),  # rows sum to 1
        (0 * P, False, "skill", "none", "no better than guessing"),
        (1 - P, False, "skill", "inverted", "look inverted"),
        (-LOGITS, True, "skill", "inverted", "look inverted"),
        (softmax(LOGITS, 1).round(2), False, "mixup", "softmax", "softmax"),
        (log_softmax(LOGITS, 1), True, "mixup", "softmax", "softmax"),
        (expit(P), False, "mixup", "sigmoid twice", "through a sigmoid again"),
        (P > 0.5, False, "mixup", "decisions", "decisions, not probabilities"),
        (1.05 * P, True, "mixup", "probabilities as logits", "look like probabilities"),
    ],
)
def test_what_no_calibrator_mends_is_named_first(scores, logits, key, value, words):
    printed = said(Y, scores, logits=logits)
    assert (printed["mood"], printed[key]) == ("fault", value)
    assert words in printed["headline"]


def test_calibrated_scores_with_a_trace_of_skill_are_not_recommended():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.25, 0.35, (5000, 4))
    printed = said(rng.random(p.shape) < p, p)
    assert (printed["mood"], printed["skill"], printed["flagged"]) == ("fault", "slight", [])


def test_a_calibrator_does_not_hide_a_lack_of_skill():
    calibrator = mlcc.Calibrator().fit(P[:1000][::-1], Y[:1000], labels=NAMES)
    printed = said(Y[1000:], P[1000:][::-1], calibrator=calibrator)
    assert (printed["mood"], printed["skill"]) == ("fault", "none")


@pytest.mark.parametrize(
    ("scores", "opening"),
    [
        (P, "Calibrating"),
        (P[::-1], "Do not use these scores"),
        (1 - P, "These scores look inverted"),
        (np.column_stack([1 - P[:, 0], P[:, 1:]]), "cat looks inverted"),
    ],
)
def test_calibrating_opens_with_what_it_cannot_mend(scores, opening):
    assert str(mlcc.Calibrator().assess(scores, Y, labels=NAMES)).startswith(opening)


def test_one_dead_or_inverted_label_is_named():
    dead = said(Y, np.column_stack([P[:, :3], CONSTANT[:, 3]]))
    assert (dead["mood"], dead["labels_without_skill"], dead["inverted_labels"]) == ("unsure", ["fish"], [])
    assert "fish" in dead["next_step"]
    turned = said(Y, np.column_stack([1 - P[:, 0], P[:, 1:]]))
    assert (turned["mood"], turned["inverted_labels"]) == ("fault", ["cat"])
    assert turned["findings"][0].split()[0] == "cat"


def test_a_mean_near_chance_does_not_hide_the_labels_that_are_far_from_it():
    half = said(Y, np.column_stack([1 - P[:, :2], P[:, 2:]]))
    assert (half["skill"], sorted(half["inverted_labels"])) == ("uneven", ["cat", "dog"])
    assert (half["mood"], numbers_in(half["headline"])) == ("fault", [2, 4])
    assert "swapped" in half["next_step"]
    y, logits, _ = World(2000, 8, rarest=-3).draw(np.random.default_rng(0))
    one = mlcc.evaluate(y, np.where(np.arange(8) == 0, expit(logits), y.mean(0))).to_dict()
    assert (one["skill"], len(one["labels_without_skill"])) == ("uneven", 7)
    assert "for some labels only" in one["answer"]["headline"]


def test_a_label_in_doubt_is_left_out_of_the_advice():
    y, p = Y.copy(), P.copy()
    p[:, 3] = np.minimum(p[:, 3], 0.4)
    y[:, 3] = np.random.default_rng(0).random(len(y)) < p[:, 3]
    p[:10, 3], y[:10, 3] = 0.58, np.arange(10) < 2
    printed = said(y, p)
    assert (printed["mood"], printed["per_label"]["fish"]["verdict"]) == ("fine", "possible fault")
    assert numbers_in(printed["findings"][0])[-3:] == [58, 20, 10] and "fish" in printed["next_step"]


def test_a_rounded_softmax_over_many_labels_is_recognised():
    y, logits, _ = World(500, 80).draw(np.random.default_rng(0))
    assert mlcc.evaluate(y, softmax(logits, 1).round(2)).mixup == "softmax"


def test_honest_scores_from_a_half_to_0_73_are_no_mixup():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.5, 0.73, P.shape)
    assert said(rng.random(p.shape) < p, p)["mixup"] is None


def test_a_softmax_is_right_for_single_label_data():
    rng, p = np.random.default_rng(0), softmax(LOGITS, 1)
    y = rng.multinomial(1, p).astype(float)
    y[:20], y[20:400, 0] = 0, np.nan  # a few slips, and unknown labels
    printed = said(y, p)
    assert (printed["mood"], printed["mixup"]) == ("fine", None)


def test_a_faulty_slice_opens_the_answer_though_all_rows_pass():
    night = np.arange(len(Y)) < 100
    rng = np.random.default_rng(0)
    p = np.where(night[:, None], rng.uniform(0.05, 0.15, P.shape), P)
    y = np.where(night[:, None], p > 0.115, Y)
    printed = said(y, p, by=np.where(night, "night", "day"))
    assert (printed["flagged"], len(printed["slices"]["night"]["flagged"])) == ([], 4)
    assert (printed["worst_slice"], printed["slices_at_fault"]) == ("night", ["night"])
    assert (printed["mood"], numbers_in(printed["headline"])) == ("fault", [1, 2])
    assert "night" in printed["headline"] and numbers_in(printed["findings"][0])[:3] == [100, 4, 4]


def test_a_calibrated_slice_without_skill_is_at_fault():
    night = np.arange(len(Y)) < 400
    printed = said(Y, np.where(night[:, None], CONSTANT, P), by=np.where(night, "night", "day"))
    assert (printed["mood"], printed["slices_at_fault"]) == ("fault", ["night"])


def test_an_inverted_slice_opens_the_answer_though_all_rows_are_flagged():
    night = np.arange(len(Y)) < 400
    printed = said(Y, np.where(night[:, None], 1 - P, P), by=np.where(night, "night", "day"))
    assert len(printed["flagged"]) == 4
    assert printed["slices"]["night"]["skill"] == "inverted" and "night" in printed["headline"]
    assert "swapped" in printed["next_step"]


def test_the_worst_slice_is_not_just_the_largest(shared):
    result = Evaluation(read_score_set("chest-xray", shared / "data", by="view"))
    assert len(result.slices["PA"].flagged) > len(result.slices["AP"].flagged)
    assert result.slices["PA"].classwise_ece < result.slices["AP"].classwise_ece
    assert result.worst_slice == "AP"


def test_a_chance_flag_among_many_slices_is_not_a_fault():
    rng = np.random.default_rng(1)  # a seed with such a flag
    p = rng.choice([0.05, 0.8], (4000, 4))
    printed = said(rng.random(p.shape) < p, p, by=np.arange(len(p)) % 40)
    assert any(part["flagged"] for part in printed["slices"].values())
    assert (printed["mood"], printed["slices_at_fault"]) == ("fine", [])
    assert numbers_in(printed["findings"][-1])[-1] == 40


@pytest.mark.parametrize("name", SCORE_SETS)
def test_real_scores_raise_no_false_alarm(shared, name):
    result = Evaluation(read_score_set(name, shared / "data"))
    assert (result.mixup, result.inverted_labels) == (None, [])
    assert result.skill == ("none" if name == "proteins" else "clear")  # whose AUROC is 0.52
