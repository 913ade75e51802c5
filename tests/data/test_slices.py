"""`--by` and `by=`: several columns, bands of a quantity, and the stored form."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mlcc
from mlcc.data.pairs import read_scored
from mlcc.data.slices import Slicing, slicing_of

N = 400


@pytest.fixture(scope="module")
def frames():
    rng = np.random.default_rng(0)
    scores = pd.DataFrame({"id": [f"r{row}" for row in range(N)], "cat": rng.random(N), "dog": rng.random(N)})
    truth = scores[["id"]].assign(
        view=rng.choice(["AP", "PA"], N),
        age=rng.integers(18, 90, N).astype(float),
        cat=(rng.random(N) < scores["cat"]).astype(int),
        dog=(rng.random(N) < scores["dog"]).astype(int),
    )
    return truth, scores


def expected(truth):
    bands = pd.cut(truth["age"], [0, 40, 60, 200], right=False, labels=["age<40", "40<=age<60", "age>=60"])
    return ("view=" + truth["view"] + ", " + bands.astype(str)).tolist()


def test_files_are_sliced_by_every_column_in_the_order_of_the_scores(frames, tmp_path):
    truth, scores = frames
    truth[::-1].to_csv(tmp_path / "truth.csv", index=False)
    scores.to_csv(tmp_path / "scores.csv", index=False)
    scored = read_scored(tmp_path / "scores.csv", tmp_path / "truth.csv", by=["view", "age:40,60"])
    assert scored.slices.tolist() == expected(truth)
    assert list(scored.rows_of_slices())[:3] == [
        f"view=AP, {age}" for age in ("age<40", "40<=age<60", "age>=60")
    ]


@pytest.mark.parametrize("form", ["names", "dict"])
def test_python_takes_names_or_columns(frames, form):
    truth, scores = frames
    by = ["view", "age:40,60"] if form == "names" else {"view": truth["view"], "age:40,60": truth["age"]}
    labels = None if form == "names" else ["cat", "dog"]
    result = mlcc.evaluate(truth[::-1], scores, by=by, labels=labels)
    assert {name: part.rows for name, part in result.slices.items()} == pd.Series(
        expected(truth)
    ).value_counts().to_dict()


def test_a_stored_slicing_names_the_same_slices_from_any_input(frames):
    truth, _ = frames
    fitted = Slicing.parse(["view", "age"]).fitted(truth)
    assert fitted.edges == ((), tuple(truth["age"].quantile([0.25, 0.5, 0.75]).round(-1)))
    stored = Slicing.from_list(json.loads(json.dumps(fitted.to_list())))
    assert stored == fitted == Slicing.parse(fitted.arguments()).fitted(truth)
    names, columns = fitted.names(truth).tolist(), truth.to_dict("list")
    assert stored.names(columns).tolist() == stored.names(pl.DataFrame(columns)).tolist() == names
    assert stored.fitted(truth[:5]).names(truth.iloc[3].to_dict()).tolist() == [names[3]]


@pytest.mark.parametrize(
    ("by", "values", "count"),
    [
        ("month", np.arange(600) % 12, 12),
        ("site", np.arange(600) % 40, 40),
        ("age", np.arange(600) % 40, 4),
        ("age:each", np.arange(600) % 40, 40),
        ("brightness", np.linspace(0, 0.01, 600), 4),
        ("dose", np.append(np.zeros(580), np.linspace(0.5, 9, 20)), 2),
        ("age", [*range(40), None], 5),
    ],
)
def test_quantities_are_cut_into_bands_and_codes_are_not(by, values, count):
    fitted = Slicing.parse(by).fitted(values)
    assert len(set(fitted.names(values))) == count
    assert Slicing.parse(fitted.arguments()).fitted(values) == fitted


def test_a_short_list_of_texts_holds_values_where_it_names_no_columns():
    assert set(mlcc.evaluate([[1], [0]], [[0.9], [0.2]], by=["north", "south"]).slices) == {"north", "south"}
    stored = Slicing.parse("site:each")
    assert slicing_of(["north"], stored) == (stored, [["north"]])
    assert slicing_of(["site"], stored) == (stored, ["site"])


def test_a_code_has_one_name_as_a_whole_number_and_as_a_float():
    slicing = Slicing.parse("site")
    assert slicing.names([3.0, 12.0]).tolist() == slicing.names(["3", "12"]).tolist() == ["3", "12"]


@pytest.mark.parametrize(
    "call",
    [
        lambda: Slicing.parse("patient").fitted(np.arange(300)),
        lambda: Slicing.parse("age:60,40"),
        lambda: Slicing.parse("age:40").names(["old"]),
        lambda: Slicing.parse(["view", "age"]).names({"view": ["AP"]}),
        lambda: Slicing.parse(["view", "age"]).names(["AP"]),
        lambda: Slicing.from_list([{"column": "age", "edges": [60, 40]}]),
        lambda: Slicing.from_list("age"),
    ],
)
def test_what_names_no_slices_is_refused(call):
    with pytest.raises(mlcc.InputError):
        call()
