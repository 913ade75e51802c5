"""Groups are found with no flag, from what a column is called and from what it holds."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

import mlcc
from mlcc.data.groups import groups_of, intraclass_correlation
from mlcc.data.options import ReadOptions
from mlcc.data.pairs import read_scored

LABELS = ["a", "b", "c", "d"]


def simulated(n_groups=40, size=30, effect=1.5):
    """True labels, scores, and each row's group. The model does not know of the groups' effect."""
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat(np.arange(n_groups), size))
    logits = rng.normal(size=(len(group), 4))
    y = rng.random(logits.shape) < expit(logits + effect * rng.normal(size=(n_groups, 4))[group])
    ids = {"id": [f"r{row}" for row in range(len(group))]}
    truth, scores = (
        pd.DataFrame(ids | dict(zip(LABELS, each.T, strict=True))) for each in (y * 1, expit(logits))
    )
    return truth, scores, group


@pytest.fixture
def read(tmp_path):
    def read(truth, scores, options=None, **how):
        truth.to_csv(tmp_path / "truth.csv", index=False)
        scores.to_csv(tmp_path / "scores.csv", index=False)
        return read_scored(tmp_path / "scores.csv", tmp_path / "truth.csv", options or ReadOptions(), **how)

    return read


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:03}")


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize(
    ("name", "cell", "shape", "expected"),
    [
        ("patient_id", "P{}".format, {}, "used"),
        ("Patient ID", int, {"effect": 0}, "used"),
        ("artist", word, {}, "used"),
        ("site", word, {}, "used"),
        ("origin", "{}.wav".format, {}, "used"),
        ("xyz", "K{:03}".format, {}, "used"),
        ("xyz", "K{:03}".format, {"effect": 0}, None),
        ("xyz", word, {}, "asked"),
        ("xyz", lambda number: number + 2, {}, "asked"),
        ("xyz", word, {"effect": 0}, None),
        ("patient", "P{}".format, {"n_groups": 8}, "asked"),
        ("patient", "P{}".format, {"n_groups": 8, "effect": 0}, None),
        ("speaker", word, {"n_groups": 8}, "asked"),
        ("subject", word, {"n_groups": 8}, None),
        ("visit", lambda number: number + 2, {"n_groups": 3}, None),
        ("site", word, {"n_groups": 25, "size": 80}, "asked"),
        ("site_id", "S{}".format, {"n_groups": 5}, None),
        ("scene", word, {"n_groups": 21, "size": 100}, None),
        ("language", "lang{}".format, {}, None),
        ("category_id", lambda number: number + 2, {}, None),
        ("age", lambda number: number + 20, {}, None),
        ("seen", lambda number: f"2024-{1 + number // 20:02}-{1 + number % 20:02}", {}, None),
    ],
)
def test_a_column_is_judged_by_its_name_and_its_values(read, name, cell, shape, expected):
    truth, scores, group = simulated(**shape)
    truth = truth.assign(**{name: list(map(cell, group))})[::-1]
    if expected == "asked":
        with pytest.raises(mlcc.InputError, match=f"group='{name}'.*group=False"):
            read(truth, scores)
    scored = read(truth, scores, group=name if expected == "asked" else None)
    assert scored.grouped_by == (expected and name)
    assert same_partition(scored.groups, group) if expected else scored.groups is None
    assert read(truth, scores, ReadOptions(no_group=True)).groups is None


def test_an_amount_that_predicts_the_labels_is_no_group(read):
    truth, scores, group = simulated(effect=0)
    truth["a"] = (np.random.default_rng(1).random(len(group)) < group / 40) * 1
    assert read(truth.assign(altitude=group * 10), scores).groups is None


def test_of_nested_columns_the_outer_one_is_used_and_crossed_ones_are_a_choice(read):
    truth, scores, group = simulated()
    truth = truth.assign(study_id=2 * group + np.arange(len(group)) % 2 + 2, patient=group + 2)
    assert read(truth, scores).grouped_by == "patient"
    other = np.arange(len(group)) % 50
    assert read(truth.assign(author=other + 2), scores).grouped_by == "patient"
    with pytest.raises(mlcc.InputError, match=r"group='patient'.*group='author'"):
        read(truth.assign(author=other + 2, a=other % 2), scores)


def test_a_column_of_slices_or_an_ignored_one_gives_no_groups(read):
    truth, scores, group = simulated()
    truth = truth.assign(site=group + 2)
    assert read(truth, scores, by="site").groups is None
    assert read(truth, scores, ReadOptions(ignore=("site",))).groups is None


def test_rows_with_no_identifier_stand_alone(read):
    truth, scores, group = simulated()
    scored = read(truth.assign(patient=[f"P{each}" if each else "" for each in group]), scores)
    assert scored.n_independent == 39 + 30


def test_clips_of_a_file_are_a_group_and_what_differs_between_detections_is_not(read):
    truth, scores, group = simulated()
    clips = {"file": [f"rec{each}.wav" for each in group], "start": np.arange(len(group)) * 3}
    truth, scores = (each.drop(columns="id").assign(**clips) for each in (truth, scores))
    assert same_partition(read(truth, scores).groups, group)
    truth, scores = (each.melt(list(clips), var_name="label") for each in (truth, scores))
    scores = scores.rename(columns={"value": "score"}).assign(box_id=np.arange(len(scores)) // 7 % 30 + 2)
    assert read(truth, scores, sparse=True).grouped_by == "file"


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_frames_are_grouped_as_files_are(library):
    truth, scores, group = simulated()
    with_patients = library(truth.assign(patient=[f"P{each}" for each in group])[::-1].to_dict("list"))
    scores = library(scores.to_dict("list"))
    found, given = (mlcc.evaluate(with_patients, scores, groups=each) for each in (None, "patient"))
    assert found.n_groups == given.n_groups == 40
    assert found.per_label == given.per_label
    assert mlcc.evaluate(with_patients, scores, groups=False).n_groups is None


def test_scores_alone_show_their_groups(tmp_path):
    _, scores, group = simulated()
    scores.assign(speaker=group + 2).to_csv(tmp_path / "scores.csv", index=False)
    table = mlcc.read_scores(tmp_path / "scores.csv")
    groups = groups_of(table, ReadOptions())
    assert same_partition(groups.cells, group)
    assert groups.of(table.take(np.arange(5))) == groups.cells[:5]


def test_the_intraclass_correlation_is_the_share_of_variance_between_groups():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(2000), rng.integers(1, 9, 2000)))
    noise = rng.normal(size=(len(groups), 3))
    assert intraclass_correlation(noise + rng.normal(0, 0.5, (2000, 3))[groups], groups) == pytest.approx(
        0.2, abs=0.02
    )
    assert intraclass_correlation(noise, groups) == 0


@pytest.mark.parametrize(
    ("scores", "truth", "column"),
    [
        ("cases/promises/groups/scores.csv", "labels.csv", "patient_id"),
        ("cases/promises/groups/clip_scores.csv", "clip_labels.csv", "file"),
        ("data/chest-xray/preds.csv", "labels.csv", "patient"),
        ("data/music/scores.csv", "labels.csv", "artist"),
        ("data/toxicity/scores.csv", "labels.csv", None),
        ("data/ecg/scores.csv", "labels.csv", None),
    ],
)
def test_real_sets(shared, scores, truth, column):
    assert read_scored(shared / scores, (shared / scores).with_name(truth)).grouped_by == column
