"""Blanks: a question that was skipped is unsure, and one that was not reached is left out."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlcc
from mlcc.data.design import asking_order
from mlcc.data.options import ReadOptions
from mlcc.data.questions import Questions
from mlcc.data.streams import scores_of_file
from mlcc.sampling.answered import AnsweredSample

SAMPLES = Path(__file__).parent / "samples"


def tally(scores, questions):
    """For each label, how many answers count and how many of those are unsure."""
    rows = mlcc.estimate(scores, questions).per_label
    return {name: (row["answers"], row["unsure"]) for name, row in rows.items()}


def blanked(questions, rows):
    return questions.assign(answer=questions.answer.astype(str).mask(questions.index.isin(rows), ""))


def test_stopping_early_leaves_a_fair_sample_of_every_label_and_every_stratum(survey, answer):
    questions = blanked(answer(mlcc.sample(survey[0], per_label=60)), range(48, 180))
    result = mlcc.estimate(survey[0], questions.sample(frac=1, random_state=0))
    for name, row in result.per_label.items():
        assert (row["answers"], row["unsure"], row["unchecked"]) == (16, 0, [])
        assert row["count_interval"][0] <= survey[1][name].sum() <= row["count_interval"][1]


def test_a_gap_is_unsure_however_the_table_is_sorted_and_if_its_row_is_deleted(survey, answer):
    questions = answer(mlcc.sample(survey[0], per_label=30))
    cats = questions.index[questions.label == "cat"]
    gaps = cats[[1, 12, 13]]
    questions = blanked(questions, [*gaps, *cats[20:]])
    marked = questions.assign(answer=questions.answer.mask(questions.index.isin(gaps), "?"))
    expected = mlcc.estimate(survey[0], marked).per_label["cat"]
    assert (expected["answers"], expected["unsure"]) == (20, 3)
    for table in (questions, questions.sort_values("answer"), questions[questions.answer != ""]):
        found = mlcc.estimate(survey[0], table).per_label["cat"]
        assert (found["answers"], found["unsure"]) == (20, 3)
        assert found["count_limits"] == expected["count_limits"]


def test_two_people_with_grids_leave_unsure_only_a_grid_that_one_of_them_abandoned(survey, answer):
    drawn = answer(mlcc.sample(survey[0], per_label=64))
    table = drawn.sort_values("id")
    in_order = table.iloc[asking_order(table.label.tolist(), table.design.tolist())]
    grids = {name: np.split(rows.index.to_numpy(), 4) for name, rows in in_order.groupby("label")}
    assert np.concatenate(grids["cat"]).tolist() == drawn.index[drawn.label == "cat"].tolist()
    confirmed = np.concatenate([grids["cat"][0], grids["cat"][2], *grids["owl"][:2]])
    found = tally(survey[0], blanked(table, table.index.difference(confirmed)))
    assert found == {"cat": (48, 16), "owl": (32, 0), "=dog": (0, 0)}


def test_skipping_the_noes_brings_no_false_promise(shared, cli, tmp_path):
    case, out = shared / "cases/promises/skipped", tmp_path / "c.json"
    done = cli("calibrate", case / "scores.csv", case / "q.csv", "--precision", 0.9, "--out", out, "--json")
    assert [row["threshold"] for row in json.loads(done.stdout)["per_label"].values()] == [None] * 20


@pytest.fixture
def version_1():
    """Two labels of 100 rows, as that version wrote them: label by label, each in a random order."""
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(0.5, range(100), ["cat", "dog"])
    rows = [
        f"{row},{name},{rng.integers(2) if place < 25 else ''},v1 round 1 cells 0-2000 of 100"
        for name in scores
        for place, row in enumerate(rng.permutation(100)[:40])
    ]
    text = "\n".join(["id,label,answer,design", *rows])
    return scores, pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def test_an_old_table_in_its_own_order_tells_gaps_from_stopping(version_1):
    scores, questions = version_1
    assert tally(scores, blanked(questions, [3, 4])) == {"cat": (25, 2), "dog": (25, 0)}


@pytest.mark.parametrize(
    "reorder",
    [
        lambda table: table.sort_values(["label", "answer"], ascending=False),
        lambda table: table.sort_values("answer", ascending=False),
        lambda table: table.sort_values(["label", "id"]).assign(answer=table.answer.to_numpy()),
    ],
)
def test_in_an_old_table_that_was_sorted_every_blank_is_unsure(version_1, reorder):
    scores, questions = version_1
    assert tally(scores, reorder(questions)) == {"cat": (40, 15), "dog": (40, 15)}


def test_an_old_table_takes_a_further_round():
    scores = mlcc.read_scores(SAMPLES / "scores.csv")
    both = mlcc.sample(scores, after=SAMPLES / "v1-questions.csv", per_label=10)
    before = tally(scores, SAMPLES / "v1-questions.csv")
    after = tally(scores, both | {"answer": [cell or "0" for cell in both["answer"]]})
    assert all(after[name][0] > before[name][0] for name in before)


def test_the_saved_questions_of_version_2_still_open():
    """They have taught rows with groups, known answers, slices, two rounds, a gap and a deleted row."""
    questions = Questions.read(SAMPLES / "v2-questions.csv")
    scores = scores_of_file(SAMPLES / "v2-scores.csv", ReadOptions(), False, False, questions=questions)
    checked = AnsweredSample.from_questions(scores, questions)
    assert (checked.population.rows, checked.left_out, checked.skipped, checked.unanswered) == (232, 8, 2, 1)
    assert {name: part.answers for name, part in checked.slices.items()} == {"age<50": 10, "age>=50": 11}
    (young,) = checked.slices["age<50"].samples
    assert {young.ids[at] for at in np.flatnonzero(~young.sure)} == {"r124", "r172"}
