"""Answers that serve a second model, and rows that may not check the model that learned from them."""

import zlib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlcc
from mlcc.data import Table
from mlcc.data.training_rows import write_trained_ids
from mlcc.sampling.check_sample import CheckSample
from mlcc.sampling.permanent_numbers import numbers_of


@pytest.fixture(scope="module")
def second(survey):
    """A like model's scores for the same rows."""
    noise = np.random.default_rng(1).normal(0, 0.7, survey[0].shape)
    return 1 / (1 + (1 / survey[0] - 1) * np.exp(noise))


def drawn(questions):
    return questions[questions.design.str.contains("round")]


def pairs(questions):
    return set(zip(questions.id, questions.label, strict=True))


def test_the_numbers_are_uniform_independent_between_keys_and_never_change():
    ids = [f"photo{row}.jpg" for row in range(20_000)]
    first, other = numbers_of(ids, 1), numbers_of(ids, 2)
    assert stats.kstest(first, "uniform").pvalue > 1e-3
    assert np.abs(np.corrcoef([first[1:], other[1:], first[:-1]])[0, 1:]).max() < 0.03
    state = (7 << 32 | zlib.crc32("Möwe".encode())) * 0x9E3779B97F4A7C15 % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ state >> shift) * factor % 2**64
    assert numbers_of(["Möwe"], 7)[0] == (state >> 11) / 2**53


def test_a_second_model_asks_only_what_is_missing_and_loses_no_answer(survey, second, answer):
    old = answer(mlcc.sample(survey[0]))
    new = mlcc.sample(second, after=old, seen=False)
    assert len(drawn(new)) == 300 and (drawn(new).answer != "").mean() > 0.6
    assert pairs(new[new.answer != ""]) == pairs(old)
    assert (new.answer == answer(new).answer.astype(str))[new.answer != ""].all()
    for name, row in mlcc.estimate(second, answer(new)).per_label.items():
        assert row["answers"] == 100
        assert row["count_interval"][0] <= survey[1][name].sum() <= row["count_interval"][1]
    # A sample with no --after, and a further round, take numbers of their own.
    assert len(pairs(mlcc.sample(second)) & pairs(old)) < 90
    further = mlcc.sample(second, after=answer(new))
    assert (further.answer == "").sum() > 240


def test_answers_that_were_there_already_count_only_as_far_as_the_asking_has_reached(survey, second, answer):
    new = mlcc.sample(second, after=answer(mlcc.sample(survey[0])), seen=False)
    with pytest.raises(mlcc.InputError, match="filled in beforehand"):
        mlcc.estimate(second, new)
    cats = new[new.label == "cat"]
    blanks = np.flatnonzero(cats.answer == "")
    new.loc[cats.index[blanks[:5]], "answer"] = "0"
    found = mlcc.estimate(second, new).per_label
    assert (found["cat"]["answers"], found["cat"]["unsure"], found["owl"]["answers"]) == (blanks[5], 0, 0)


def test_other_scores_need_a_word_on_whether_the_model_has_seen_the_answers(
    survey, second, answer, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    second.to_csv("new.csv")
    answer(mlcc.sample(survey[0], per_label=20)).to_csv("old.csv", index=False)
    before = (tmp_path / "old.csv").read_bytes()
    stop = cli("sample", "new.csv", "--after", "old.csv", "--out", "q.csv")
    assert stop.returncode == 2 and "--seen" in stop.stderr and "--unseen" in stop.stderr
    assert cli("sample", "new.csv", "--after", "old.csv", "--unseen", "--out", "old.csv").returncode == 2
    assert (tmp_path / "old.csv").read_bytes() == before
    assert cli("sample", "new.csv", "--after", "old.csv", "--unseen", "--out", "q.csv").returncode == 0


def test_rows_that_taught_are_left_out_with_their_groups_for_every_later_model(survey, second, answer):
    patients = pd.Series([f"P{row // 4}" for row in range(len(second))], second.index)
    old = answer(mlcc.sample(survey[0], per_label=50))
    outside = ~patients.isin(patients[old.id])
    scores = second.assign(patient_id=patients)
    new = answer(mlcc.sample(scores, after=old, seen=True))
    third = answer(mlcc.sample(survey[0].assign(patient_id=patients), after=new, seen=False))
    assert outside[drawn(new).id].all() and outside[drawn(third).id].all()
    assert mlcc.estimate(scores, new).rows == outside.sum()
    ungrouped = answer(mlcc.sample(scores, after=old, seen=True, groups=False))
    assert mlcc.estimate(scores, ungrouped).rows == len(scores) - old.id.nunique()


def test_a_run_knows_its_training_rows(survey, second, answer, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (old := answer(mlcc.sample(survey[0], per_label=30))).to_csv("old.csv", index=False)
    run, never_asked = tmp_path / "run", second.index.difference(old.id)[:500].tolist()
    run.mkdir()
    second.to_csv(run / "scores.csv")

    def sampled(name, trained, *flags):
        write_trained_ids(run, [f"photos/{key}.jpg" for key in trained])
        assert cli("sample", run / "scores.csv", "--per-label", 30, "--out", name, *flags).returncode == 0
        questions = pd.read_csv(name, dtype=str, keep_default_na=False)
        assert not set(drawn(questions).id) & set(trained)
        answer(questions).to_csv(name, index=False)
        assert mlcc.estimate(second, name).rows == len(second) - len(set(trained))
        return (drawn(questions).answer != "").mean()

    assert sampled("fresh.csv", never_asked) == 0
    assert sampled("unseen.csv", never_asked, "--after", "old.csv") > 0.4
    assert sampled("seen.csv", old.id.unique(), "--after", "old.csv") == 0


def test_answers_are_not_given_to_other_rows_that_only_share_their_numbers():
    rng = np.random.default_rng(0)
    old = mlcc.sample(rng.random((500, 2)), per_label=20) | {"answer": [1, 0] * 20}
    with pytest.raises(mlcc.InputError, match="ids of their own"):
        mlcc.sample(rng.random((600, 2)), after=old, seen=False)


def test_one_sample_serves_counts_and_a_precision(survey, answer):
    scores, truth = survey
    both = answer(mlcc.sample(scores, precision=0.6, counts=True))
    assert len(both) < 600
    accepted = mlcc.Calibrator(precision=0.6).fit(scores, both).predict(scores)[:, 0] == 1
    assert accepted.sum() > 100 and truth.cat[accepted].mean() >= 0.6
    for name, row in mlcc.estimate(scores, both).per_label.items():
        assert not row["unchecked"]
        assert row["count_interval"][0] <= truth[name].sum() <= row["count_interval"][1]


def test_check_questions_are_topped_up_and_each_attempt_spends_less_risk(survey, second):
    def check(scores, known, **how):
        table = Table(scores.index.tolist(), scores.columns.tolist(), scores.to_numpy())
        return CheckSample.draw(table, known, logits=False, precision=0.6, for_precision=60, **how)

    first = check(survey[0], {})
    known = {(key, name): bool(survey[1].at[key, name]) for name, ids in first.open.items() for key in ids}
    done = check(survey[0], known)
    assert not any(done.open.values()) and done.answered.answers == len(known)
    del known[first.open["cat"][5], "cat"]
    assert len(check(survey[0], known).answered.samples[0].y) == 5
    again = check(second, known, attempt=2)
    assert 0 < sum(map(len, again.open.values())) < 0.6 * len(known)
    known |= {(key, name): True for name, ids in again.open.items() for key in ids}
    shares = [each.answered.samples[0].rounds[0].share for each in (done, check(second, known, attempt=2))]
    assert shares == pytest.approx([0.8, 0.16])
