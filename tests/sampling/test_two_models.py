"""Two models compared on their answers."""

import json

import numpy as np
import pytest
from sklearn.metrics import log_loss

import mlcc


def compared(questions, old, new):
    return mlcc.compare(questions, {"old": old, "new": new})


@pytest.fixture(scope="module")
def noisy(survey):
    """The same scores with noise in those of `cat`."""
    noise = np.random.default_rng(1).normal(0, 5, len(survey[0]))
    return survey[0].assign(cat=1 / (1 + (1 / survey[0].cat - 1) * np.exp(noise)))


def test_with_every_entry_answered_the_differences_are_exact(survey, noisy, answer):
    old, new, y = survey[0][:150], noisy[:150], survey[1].cat[:150]
    result = compared(answer(mlcc.sample(new, per_label=150)), old, new)
    k, found = result.top_rows["cat"], result.per_label["cat"]
    top = [y[each.cat.nlargest(k).index].mean() for each in (old, new)]
    expected = {"top_precision": top[1] - top[0], "log_loss": log_loss(y, new.cat) - log_loss(y, old.cat)}
    for measure, value in expected.items():
        assert (found[measure].low, found[measure].high) == pytest.approx((value, value), abs=1e-6)


def test_the_label_that_got_worse_is_named_and_unsure_answers_widen_the_interval(survey, noisy, answer):
    first = answer(mlcc.sample(survey[0]))
    second = answer(mlcc.sample(noisy, after=first, seen=False))
    result = compared([first, second], survey[0], noisy)
    assert (result.worse_labels, result.better_labels) == ({"new": ["cat"]}, {"new": []})
    sure = result.per_label["cat"]["log_loss"]
    assert (
        sure.low <= log_loss(survey[1].cat, noisy.cat) - log_loss(survey[1].cat, survey[0].cat) <= sure.high
    )
    doubts = second.assign(answer=second.answer.astype(str).mask(second.index % 4 == 0, "?"))
    unsure = compared([first, doubts], survey[0], noisy).per_label["cat"]["log_loss"]
    assert unsure.high - unsure.low > 1.2 * (sure.high - sure.low)


def test_answers_that_the_new_model_may_have_learned_from_do_not_judge_it(survey, noisy, answer):
    first = answer(mlcc.sample(survey[0], per_label=30))
    for second in (
        mlcc.sample(noisy, after=first, seen=True, per_label=30),
        mlcc.sample(noisy, per_label=30),
    ):
        both, alone = (
            compared(tables, survey[0], noisy) for tables in ([first, answer(second)], answer(second))
        )
        assert both.to_dict() == alone.to_dict()


def test_scores_that_calibration_would_mend_are_worse_only_as_they_are(survey, answer):
    shifted = survey[0] ** 0.05
    result = compared(answer(mlcc.sample(shifted)), survey[0], shifted)
    assert (result.worse_labels["new"], result.calibrated.worse_labels["new"]) == (list(shifted), [])


def test_a_sample_of_the_top_scores_gives_no_log_loss(survey, noisy, answer):
    result = compared(answer(mlcc.sample(noisy, precision=0.6)), survey[0], noisy)
    assert list(result.differences["new"]) == ["top_precision"]


def test_the_command_is_a_gate(survey, noisy, answer, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    survey[0].to_csv("old.csv")
    noisy.to_csv("new.csv")
    (first := answer(mlcc.sample(survey[0]))).to_csv("q1.csv", index=False)
    answer(mlcc.sample(noisy, after=first, seen=False)).to_csv("q2.csv", index=False)
    command = ["compare", "old.csv", "new.csv", "--truth", "q1.csv", "--truth", "q2.csv", "--fail-if"]
    done = cli(*command, "worse_labels>0", "--json")
    assert (done.returncode, json.loads(done.stdout)["worse_labels"]) == (3, {"new": ["cat"]})
    assert cli(*command, "worse_labels[owl]>0").returncode == 0
    assert cli(*command, "calibrated.worse_labels>0").returncode == 3
    assert cli(*command, "flagged>0").returncode == 2


def test_arrays_of_other_lengths_are_not_matched_by_position():
    scores = np.random.default_rng(0).random((300, 1))
    questions = mlcc.sample(scores, per_label=20) | {"answer": [0, 1] * 10}
    with pytest.raises(mlcc.InputError, match="by position"):
        compared(questions, scores[1:], scores)


def test_top_k_scores_are_not_compared_on_answers():
    scores = np.random.default_rng(0).random((300, 1))
    questions = mlcc.sample(scores, per_label=20) | {"answer": [0, 1] * 10}
    with pytest.raises(mlcc.InputError, match="top-k"):
        mlcc.compare(questions, {"old": scores, "new": scores}, sparse=True)
