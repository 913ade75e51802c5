import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

import mlcc
from mlcc import InputError
from mlcc.data import Table
from mlcc.data.ids import match_ids
from mlcc.data.matching import match, select_labels
from mlcc.data.object_pairs import as_models, as_scored
from mlcc.data.objects import as_labels, as_scores
from mlcc.data.options import ReadOptions
from mlcc.data.pairs import read_scored
from mlcc.data.tables.blanks import look_unlabelled


def align(scores, truth):
    return match(scores, truth)[1]


SCORES = "image,cat,dog\na.jpg,0.9,0.2\nb.jpg,0.1,0.8\n"


@pytest.fixture
def pair(write):
    return lambda scores, truth, by=None, **options: read_scored(
        write(scores, "scores.csv"), write(truth, "truth.csv"), ReadOptions(**options), by=by
    )


@pytest.mark.parametrize(
    ("wanted", "offered", "expected"),
    [
        (["C:\\photos\\a.jpg"], ["b.jpg", "a.jpg"], [1]),
        (["a"], ["x/a.JPG"], [0]),
        (["./x/a.jpg", "y\\a"], ["data/y/a.jpg", "data/x/a.jpg"], [1, 0]),
        (["/data/x/a.jpg"], ["a.jpg", "x/a.jpg"], [1]),
        (["cafe\u0301.jpg"], ["caf\u00e9.jpg"], [0]),
        (["scan.1"], ["scan.1.png", "scan.2.png"], [0]),
        (["val/a.jpg"], ["train/a.jpg"], [None]),
        (["a.png"], ["a.jpg"], [None]),
        (["7"], ["007"], [None]),
    ],
)
def test_ids_fit_where_one_ends_the_other(wanted, offered, expected):
    assert match_ids(wanted, offered, "scores", "truth") == expected


@pytest.mark.parametrize(
    ("wanted", "offered"), [(["a.jpg"], ["x/a.jpg", "y/a.jpg"]), (["x/a.jpg", "y/a.jpg"], ["a.jpg"])]
)
def test_two_files_of_one_name_are_both_named(wanted, offered):
    with pytest.raises(InputError, match=r"x/a\.jpg.*y/a\.jpg"):
        match_ids(wanted, offered, "scores", "truth")


def test_rows_and_labels_meet_by_name(pair, capsys):
    scored = pair(SCORES, "id,DOG,site,cat\nc,1,p,1\nb,1,q,0\na,0,r,1", by="site")
    assert scored.truth.tolist() == [[1, 0], [0, 1]]
    assert (scored.ids, scored.labels, scored.slices.tolist()) == (
        ["a.jpg", "b.jpg"],
        ["cat", "dog"],
        ["r", "q"],
    )
    assert "left out 1 row" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ("image,cat,dogs\na.jpg,1,0\nb.jpg,0,1", "no label 'dog'. Did you mean 'dogs'"),
        ("image,cat\na.jpg,1\nb.jpg,0", "no label 'dog'.*ignore="),
        ("image,cat,dog,cow\na.jpg,1,0,0\nb.jpg,0,1,1", "no scores for 'cow'.*ignore="),
        ("image,cat,dog\na.jpg,1,big\nb.jpg,0,small", "'dog' was left out: it holds 'big'"),
        ("image,labels\na.jpg,cat\nb.jpg,dgo", "no label 'dog'. Did you mean 'dgo'"),
        ("image,cat,dog\na.jpg,1,0\nb.png,0,1", "'b.jpg'. Did you mean 'b.png'"),
        ("image,cat,dog\np,1,0\nq,0,1", "id="),
        ("cat,dog\n1,0", "matched by position"),
    ],
)
def test_slips_between_two_files(pair, truth, message):
    with pytest.raises(InputError, match=message):
        pair(SCORES, truth)


@pytest.mark.parametrize(
    "truth", ["image,cat,dog\na.jpg,1,0\nb.jpg,0,1", "image,labels\na.jpg,cat\nb.jpg,dog"]
)
def test_swapped_files(pair, truth):
    with pytest.raises(InputError, match="swapped"):
        pair(truth, SCORES)


def test_a_label_that_a_list_never_names_is_absent(pair, capsys):
    scored = pair(SCORES, "image,labels\na.jpg,cat\nb.jpg,")
    assert scored.truth.tolist() == [[1, 0], [0, 0]]
    assert "never lists 'dog'" in capsys.readouterr().err


def test_an_option_need_fit_only_one_file_but_must_fit_one(pair):
    truth = "image,cat,dog,cow\na.jpg,1,0,0\nb.jpg,0,1,1"
    assert pair(SCORES, truth, ignore=("cow",)).labels == ["cat", "dog"]
    with pytest.raises(InputError, match=r"no column 'cwo'.*Did you mean 'cow'"):
        pair(SCORES, truth, ignore=("cwo",))


def test_without_ids_or_names_position_decides_and_a_note_says_so(pair, capsys):
    scored = pair("0.9,0.2\n0.1,0.8", "image,cat,dog\na,1,0\nb,0,1")
    assert (scored.ids, scored.labels, scored.truth.tolist()) == (
        ["a", "b"],
        ["cat", "dog"],
        [[1, 0], [0, 1]],
    )
    assert capsys.readouterr().err.count("matched by position") == 2


def test_unnamed_scores_meet_a_list_only_by_number(pair):
    assert pair("0.9,0.2,0.1\n0.1,0.8,0.1", "id,labels\na,2\nb,0 2").truth.tolist() == [
        [0, 0, 1],
        [1, 0, 1],
    ]
    with pytest.raises(InputError, match="in no order"):
        pair("0.9,0.2\n0.1,0.8", "id,labels\na,cat\nb,dog")


def test_a_default_index_is_no_id_beside_a_real_one():
    scores = as_scores(pd.DataFrame({"cat": [0.9, 0.1]}))
    assert align(scores, as_labels(pd.DataFrame({"cat": [1, 0]}, index=[7, 0]))).values.tolist() == [[1], [0]]
    with pytest.raises(InputError, match="by number or by position"):
        align(scores, as_labels(pd.DataFrame({"cat": [1, 0]}, index=[1, 0])))
    subset = as_scores(pd.DataFrame({"cat": [0.9, 0.1]}, index=[2, 0]))
    assert align(subset, as_labels(pd.DataFrame({"cat": [0, 0, 1]}))).values.tolist() == [[1], [0]]


def test_select_labels():
    table = Table(None, ["cat", "Dog", "cow"], np.array([[0.1, 0.2, 0.3]]))
    assert select_labels(table, ["dog", "cat"]).values.tolist() == [[0.2, 0.1]]
    with pytest.raises(InputError, match="no label 'hen'"):
        select_labels(table, ["cat", "hen"])


@pytest.fixture
def skilled():
    """Frames of true labels and of scores that fit them, with an id each."""
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(rng.beta(0.4, 0.6, (300, 3)), columns=["cat", "dog", "cow"])
    return (rng.random(scores.shape) < scores).astype(int), scores


@pytest.mark.parametrize("sparse", [False, True])
def test_overlap_keeps_the_rows_and_labels_that_both_have(skilled, sparse):
    truth, scores = (each.rename(index="r{}".format) for each in skilled)
    some = truth.iloc[250:100:-1][["dog", "cat"]].assign(hen=1)
    some.loc["unscored"] = 1
    with pytest.raises(InputError):
        as_scored(some, scores, sparse=sparse)
    scored = as_scored(some, scores, sparse=sparse, overlap=True)
    assert (scored.labels, scored.ids) == (["cat", "dog"], list(truth.index[101:251]))
    assert scored.truth.ravel().tolist() == truth.iloc[101:251, :2].to_numpy().ravel().tolist()


def test_with_overlap_further_models_and_groups_follow_their_rows(skilled):
    truth, scores = (each.rename(index="r{}".format) for each in skilled)
    some, models = truth.iloc[250:100:-1, :2], {"a": scores, "b": scores[::-1] / 2}
    for groups in (np.arange(300) // 10, np.arange(250, 100, -1) // 10):
        first, second = as_models(some, models, None, logits=False, sparse=False, groups=groups, overlap=True)
        assert second.scores == pytest.approx(first.scores / 2)
        assert first.groups.tolist() == (np.arange(101, 251) // 10 - 10).tolist()


def test_labels_for_some_films_and_findings_need_one_flag(shared, advised):
    folder = shared / "data/chest-xray"
    line = f"evaluate {folder / 'preds.csv'} {folder / 'radiologist_labels.csv'} --json"
    found = json.loads(advised(line, "--overlap").stdout)
    both = pd.read_csv(folder / "radiologist_labels.csv").merge(
        pd.read_csv(folder / "preds.csv"), left_on="image", right_on="Image Index"
    )
    assert found["rows"] == len(both)
    assert found["map"] == pytest.approx(
        average_precision_score(both["Pneumothorax"], both["prob_Pneumothorax"])
    )


@pytest.mark.parametrize("scores_are_shuffled_too", [False, True])
def test_a_shuffled_index_beside_bare_scores_is_matched_as_the_scores_show(
    skilled, tmp_path, scores_are_shuffled_too
):
    truth, scores = skilled
    shuffled = truth.sample(frac=1, random_state=0)
    bare = (scores.loc[shuffled.index] if scores_are_shuffled_too else scores).to_numpy()
    expected = mlcc.evaluate(truth, scores).map
    assert mlcc.evaluate(shuffled, bare).map == pytest.approx(expected)
    shuffled.to_csv(tmp_path / "truth.csv")
    np.savez(tmp_path / "truth.npz", y=shuffled.to_numpy(), indices=shuffled.index.to_numpy())
    np.save(tmp_path / "scores.npy", bare)
    for name in ("truth.csv", "truth.npz"):
        scored = read_scored(tmp_path / "scores.npy", tmp_path / name)
        assert mlcc.evaluate(scored.truth, scored.scores).map == pytest.approx(expected)


@pytest.mark.parametrize("scores_are_shuffled_too", [False, True])
def test_a_shuffled_index_counts_beside_a_column_of_ids_too(skilled, scores_are_shuffled_too):
    truth, scores = skilled
    shuffled = truth.assign(id=[f"x{row}" for row in truth.index]).sample(frac=1, random_state=0)
    bare = (scores.loc[shuffled.index] if scores_are_shuffled_too else scores).to_numpy()
    assert mlcc.evaluate(shuffled, bare).map == pytest.approx(mlcc.evaluate(truth, scores).map)


def test_a_shuffled_index_beside_a_weak_model_stops():
    rng = np.random.default_rng(1)
    truth = pd.DataFrame(rng.random((100, 3)) < 0.3)
    logits = 0.5 * truth.to_numpy() + rng.normal(size=truth.shape)
    with pytest.raises(InputError, match="shuffled"):
        mlcc.evaluate(truth.sample(frac=1, random_state=0), logits, logits=True)


def test_a_further_model_with_a_shuffled_index_finds_its_rows(skilled):
    truth, scores = skilled
    models = {"first": scores.to_numpy(), "second": scores.sample(frac=1, random_state=0)}
    found = mlcc.compare(truth.to_numpy(), models).models
    assert found["second"].map == pytest.approx(found["first"].map)


def test_shuffled_scores_find_their_rows_and_too_few_rows_stop(skilled):
    truth, scores = skilled
    shuffled = scores.sample(frac=1, random_state=0)
    assert mlcc.evaluate(truth.to_numpy(), shuffled).map == pytest.approx(mlcc.evaluate(truth, scores).map)
    with pytest.raises(InputError, match="shuffled"):
        mlcc.evaluate(truth[:6].iloc[[3, 0, 5, 1, 2, 4]], truth[:6].to_numpy() * 0.8 + 0.1)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("as_cell", [list, ", ".join])
def test_a_frame_may_list_its_labels_as_a_file_may(skilled, library, as_cell):
    truth, scores = skilled
    ids, lists = (
        [f"r{row}" for row in range(300)],
        [as_cell(truth.columns[row == 1]) for row in truth.to_numpy()],
    )
    listing = library({"id": ids[::-1], "labels": lists[::-1], "site": ["a", "b", "c"] * 100})
    found = mlcc.evaluate(listing, library(scores.assign(id=ids).to_dict("list")), by="site")
    assert found.map == pytest.approx(mlcc.evaluate(truth, scores).map)
    assert found.slices["c"].map == pytest.approx(mlcc.evaluate(truth[::3], scores[::3]).map)


@pytest.mark.parametrize("scores", ["id,кот\na,0.9\nb,0.1", "0.9\n0.1"])
def test_names_in_an_assumed_encoding_are_not_to_be_stored(pair, scores):
    files = scores.encode("cp1251"), "id,кот\na,1\nb,0".encode("cp1251")
    with pytest.raises(InputError, match="cp1251"):
        pair(*files).check_encoding()
    stated = pair(*files, encoding="cp1251")
    stated.check_encoding()
    assert stated.labels == ["кот"]


@pytest.mark.parametrize(
    ("rate", "unlabelled", "expected"),
    [(0.4, 0, False), (0.7, 0.01, False), (0.7, 0.15, True), (None, 0.1, True)],
)
def test_scattered_rows_with_no_label_are_in_doubt_where_chance_does_not_explain_them(
    rate, unlabelled, expected
):
    rng = np.random.default_rng(0)
    values = np.eye(4)[rng.integers(4, size=2000)] if rate is None else (rng.random((2000, 4)) < rate) * 1.0
    values[rng.random(2000) < unlabelled] = 0
    assert look_unlabelled(values, ~values.any(axis=1)) is expected
