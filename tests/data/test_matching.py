import numpy as np
import pandas as pd
import pytest

from mlcc import InputError
from mlcc.data import Table
from mlcc.data.ids import match_ids
from mlcc.data.matching import align, select_labels
from mlcc.data.objects import as_labels, as_scores
from mlcc.data.options import ReadOptions
from mlcc.data.pairs import read_scored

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
