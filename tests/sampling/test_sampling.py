"""Drawing questions, and the table that holds them."""

import json
import shlex
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mlcc
from mlcc.calibration.thresholds.goals import Goal
from mlcc.data import Table
from mlcc.data.answers.table import AnswerTable
from mlcc.data.population import Scores, grid
from mlcc.data.questions import Questions
from mlcc.sampling.drawing import draw

SAMPLES = Path(__file__).parent / "samples"


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@given(
    st.lists(st.sampled_from([0, 1e-30, 0.1, 0.5, 0.50001, 0.9, 1]), min_size=1, max_size=60),
    st.integers(1, 70),
    st.sampled_from([None, 0.8]),
)
def test_any_scores_give_distinct_questions_inside_their_bands(scores, per_label, precision):
    questions = Questions.of_object(
        mlcc.sample(np.array(scores)[:, None], per_label=per_label, precision=precision)
    )
    assert len(set(questions.pairs)) == len(questions) == min(per_label, len(scores))
    bins = grid(False).searchsorted(scores, "right") - 1
    for (key, _), design in zip(questions.pairs, questions.designs, strict=True):
        each = design.draws[0].stratum
        assert each.low <= bins[int(key)] < each.high
        assert each.entries == np.count_nonzero((bins >= each.low) & (bins < each.high))


def test_within_a_band_every_row_is_as_likely_and_chunks_change_nothing():
    table = Table(None, ["a", "b"], np.random.default_rng(0).choice([0.2, 0.21, 0.25], (24, 2)))
    whole, parts = (
        Scores(lambda: [table], False),
        Scores(lambda: map(table.take, np.split(np.arange(24), [5, 6, 20])), False),
    )
    asked = Counter(
        pair for seed in range(150) for pair in draw(parts, 4, Goal(), seed, None).questions.pairs
    )
    assert stats.chisquare([asked[str(row), name] for row in range(24) for name in "ab"]).pvalue > 1e-4
    assert (
        draw(whole, 9, Goal(), 1, None).questions.columns == draw(parts, 9, Goal(), 1, None).questions.columns
    )


def test_the_command_says_what_the_answers_will_show_and_loses_no_answer(
    survey, answer, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    survey[0].to_csv("scores.csv")
    assert "will be known to within" in " ".join(cli("sample", "scores.csv", "--out", "q.csv").stdout.split())
    assert "Too few to promise" in cli("sample", "scores.csv", "--out", "q.csv", "--precision", 0.99).stdout
    cli("sample", "scores.csv", "--out", "q.csv", "--per-label", 40)
    first = read("q.csv")
    assert first.label.value_counts().to_dict() == {"cat": 40, "'=dog": 40, "owl": 40}
    assert set(first.answer) == {""}
    answer(first).assign(remark="mine").to_csv("q.csv", index=False)
    for out, cause in (
        ("q.csv", "holds answers"),
        ("scores.csv", "would be lost"),
        ("q.xlsx", "must end in .csv"),
    ):
        assert cause in cli("sample", "scores.csv", "--out", out).stderr
    assert (
        cli("sample", "scores.csv", "--after", "q.csv", "--out", "q.csv", "--per-label", 40).returncode == 0
    )
    both = read("q.csv")
    assert both[:120].answer.tolist() == answer(first).answer.astype(str).tolist()
    assert set(both[:120].remark) == {"mine"}
    assert 200 < len(both) < 260 and not both.duplicated(["id", "label"]).any()
    assert set(both[120:].answer) == {""}


@pytest.mark.parametrize("goal", [[], ["--precision", 0.5]])
def test_the_recorded_next_command_runs(survey, answer, cli, tmp_path, monkeypatch, goal):
    monkeypatch.chdir(tmp_path)
    np.log(survey[0][:500]).assign(spare=0).to_csv("my scores.csv")
    cli(
        "sample", "my scores.csv", "--logits", "--ignore", "spare", "--per-label", 20, "--out", "q.csv", *goal
    )
    answer(read("q.csv")).to_csv("q.csv", index=False)
    assert cli(*shlex.split(AnswerTable(Path("q.csv")).next_command)[1:]).returncode == 0


def test_a_second_round_finds_the_positives_that_the_scores_hid():
    """The scores are far too low, so a draw that goes by them alone looks only at the very top."""
    rng = np.random.default_rng(0)
    z = rng.normal(-1, 4, (10_000, 4))
    y, scores = rng.logistic(size=z.shape) < z, z - 12

    def answered(**how):
        questions = mlcc.sample(scores, logits=True, **how)
        pairs = zip(questions["id"], questions["label"], strict=True)
        return questions | {"answer": [int(y[int(row), int(label)]) for row, label in pairs]}

    def accepted(questions):
        return mlcc.Calibrator(logits=True, precision=0.8).fit(scores, questions).predict(scores) == 1

    informed = accepted(answered(precision=0.8, after=answered()))
    assert accepted(answered(precision=0.8))[y].mean() < 0.1
    assert informed[y].mean() > 0.6 and y[informed].mean() >= 0.8


def test_a_spreadsheets_copy_gives_the_same_estimates(survey, answer, tmp_path):
    answers = answer(mlcc.sample(survey[0], per_label=30))
    expected = mlcc.estimate(survey[0], answers).per_label["cat"]["count"]
    saved = answers.sample(frac=1, random_state=0).rename(columns=str.title)
    saved.Answer = saved.Answer.map({1: "Yes", 0: " no"})
    saved.Label = saved.Label.replace("=dog", "'=dog")
    saved.to_csv(tmp_path / "q.csv", sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    saved.to_excel(tmp_path / "q.xlsx", index=False)
    for name in ("q.csv", "q.xlsx"):
        assert mlcc.estimate(survey[0], tmp_path / name).per_label["cat"]["count"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("form", "retype"),
    [
        ("Möwe {}", lambda text: unicodedata.normalize("NFD", text)),
        ("Möwe {}", lambda text: text.encode().decode("cp1252")),
        ("{:05d}", lambda text: str(int(text))),
    ],
)
def test_what_a_spreadsheet_does_to_ids_and_labels_is_undone(form, retype):
    names = [form.format(row) for row in range(200)]
    scores = pd.DataFrame(np.random.default_rng(0).random((200, 2)), names, names[:2])
    answers = mlcc.sample(scores, per_label=40).assign(answer=["1", "0"] * 40)
    saved = answers.assign(id=answers.id.map(retype), label=answers.label.map(retype))
    assert mlcc.estimate(scores, saved).per_label == mlcc.estimate(scores, answers).per_label
    assert mlcc.sample(scores, after=saved).equals(mlcc.sample(scores, after=answers))


@pytest.mark.parametrize(
    "short", ["{site}/{day}.wav | {start}", "{day}.wav | {start}", "{site} | {start} | {end}"]
)
def test_the_shorter_clip_ids_of_earlier_tables_are_completed(short):
    """Each clip ends where the next one starts, and no two sites have a recording of one name."""
    clips = [
        {"site": f"site{day}", "day": day, "start": start, "end": start + 3}
        for day in range(4)
        for start in range(0, 90, 3)
    ]
    ids = {"{site}/{day}.wav | {start} | {end}".format(**clip): short.format(**clip) for clip in clips}
    scores = pd.DataFrame(np.random.default_rng(0).random((len(ids), 2)), list(ids), ["wren", "owl"])
    answers = mlcc.sample(scores, per_label=40).assign(answer=["1", "0"] * 40)
    earlier = answers.assign(id=answers.id.map(ids))
    assert mlcc.estimate(scores, earlier).per_label == mlcc.estimate(scores, answers).per_label
    with pytest.raises(mlcc.InputError, match="which could be"):
        mlcc.estimate(
            pd.concat([scores, scores.add_prefix("copy/", axis=0)]).add_prefix("all/", axis=0), earlier
        )


def test_an_earlier_tables_questions_about_nocall_are_left_out(survey, answer):
    answers = answer(mlcc.sample(survey[0], per_label=10))
    earlier = pd.concat([answers[:3].assign(label="nocall"), answers])
    assert mlcc.estimate(survey[0], earlier).per_label == mlcc.estimate(survey[0], answers).per_label


def test_ids_that_a_spreadsheet_would_confuse_are_not_guessed(cli, tmp_path):
    scores = pd.DataFrame({"cat": [0.9, 0.2, 0.5]}, pd.Index(["01", "001", "2024-05-01"], name="id"))
    scores.to_csv(tmp_path / "scores.csv")
    assert "spoil '2024-05-01'" in cli("sample", tmp_path / "scores.csv", "--out", tmp_path / "q.csv").stderr
    with pytest.raises(mlcc.InputError, match="asks about id '1'"):
        mlcc.estimate(scores, read(tmp_path / "q.csv").replace("001", "1").assign(answer=[1, 0, 0]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda scores, q: (scores, q.assign(id="1.23457E+18" + q.id)), "import that column as text"),
        (lambda scores, q: (scores, q.replace("owl", "owls")), "the label 'owls'.*Did you mean 'owl'"),
        (lambda scores, q: (scores**2, q), "are not those that the questions came from"),
        (lambda scores, q: (pd.concat([scores, scores.add_prefix("x", axis=0)]), q), "are not those"),
        (lambda scores, q: (scores, q.assign(answer="maybe")), "Write 1 for yes"),
        (lambda scores, q: (scores, q.assign(answer="")), "No question has a yes or a no"),
        (lambda scores, q: (scores, q.replace({"answer": {0: ""}})), "Does an empty cell mean no"),
        (lambda scores, q: (scores, q.assign(design="")), "added by hand"),
        (lambda scores, q: (scores, q.assign(design="v9 x")), "Upgrade mlcc"),
        (lambda scores, q: (scores, q.drop(columns="design")), "pass --population"),
        (lambda scores, q: (scores, pd.concat([q, q[:1]])), "asks twice"),
    ],
)
def test_answers_that_do_not_fit_the_scores_are_refused(survey, answer, change, cause):
    with pytest.raises(mlcc.InputError, match=cause):
        mlcc.estimate(*change(survey[0], answer(mlcc.sample(survey[0], per_label=10))))


def test_as_labels_a_pair_that_was_not_asked_is_unknown_even_where_all_are_yes(survey, cli, tmp_path):
    mlcc.sample(survey[0], per_label=5).assign(answer=["1", "?", ""] * 4 + ["1", "Unsure", ""]).to_csv(
        tmp_path / "q.csv", index=False
    )
    values = mlcc.read_labels(tmp_path / "q.csv").values
    assert (np.count_nonzero(values == 1), np.count_nonzero(values == 0)) == (5, 0)
    assert "--blank absent" not in cli("labels", tmp_path / "q.csv").stderr


def test_the_saved_questions_of_version_1_still_open():
    found = mlcc.estimate(mlcc.read_scores(SAMPLES / "scores.csv"), SAMPLES / "v1-questions.csv").per_label
    expected = json.loads((SAMPLES / "v1-limits.json").read_text())
    assert {name: pytest.approx(row["count_limits"]) for name, row in found.items()} == expected
