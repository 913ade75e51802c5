"""fastText, ARFF and libsvm."""

import gzip

import numpy as np
import pytest
from hypothesis import given, settings

from mlcc import InputError, read_labels
from mlcc.data.pairs import read_scored
from tests.data import samples
from tests.data.samples import as_cells, cells
from tests.data.test_formats import presence


@settings(max_examples=8)
@given(data=presence())
def test_what_is_saved_reads_back_equal(tmp_path_factory, data):
    path = samples.fasttext(tmp_path_factory.mktemp("t"), *data)
    assert cells(read_labels(path, id="text", blank="absent")) == as_cells(*data)
    assert read_labels(samples.libsvm(path.parent, *data)).values.tolist() == data[2].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "__label__a , so it is __label__b\n\nagain\t__label__b\n",
        "% made today\n@RELATION r\n@ATTRIBUTE x REAL\n"
        "@ATTRIBUTE a {0,1}\n@ATTRIBUTE b{0, 1}\n@DATA\n2,1,1\n3,0,1",
        "0,1 1:0.5 2:1e-3\n1 3:1 # a remark\n",
    ],
)
@pytest.mark.parametrize("name", ["train", "cooking.valid", "set.data", "train.txt.gz"])
def test_the_content_says_which_format_it_is(write, text, name):
    table = read_labels(write(gzip.compress(text.encode()) if name.endswith("gz") else text, name))
    assert (table.ids, table.values.tolist()) == (None, [[1, 1], [0, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__label__a 0.9 __label__b 0.1\n__label__b 1.00001\n", "predict-prob"),
        ("__label__a,__label__b words\n", "as one label"),
        ("+1 1:0.5\n-1 2:0.5\n", "libsvm.*two classes"),
        ("0.37 1:0.5\n", "libsvm.*regression"),
        ("2 5\n0:1 3:1\n4:1\n", "sparse matrix"),
        ("3 9 2\n0 1:1\n1 1:1\n", "2 rows, and its first line says 3"),
        ("1 9 2\n2 1:1\n", "label '2'"),
        ("@relation 'r: -C 1'\n@attribute a {0,1}\n@attribute x real\n@data\n1,2\n0", "line 6 does not fit"),
        ("@relation 'r: -C 1'\n@attribute a {0,1}\n@data\n{1 1}", "line 4 does not fit"),
        ("@relation 'r: -C 1'\n@attribute a {low,high}\n@data\nlow", "holds 'low'"),
    ],
)
def test_what_is_no_truth_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_labels(write(text, "t.txt"))


def test_a_table_of_fasttext_labels_stays_a_table(write):
    assert read_labels(write("id\tlabels\nx\t__label__a\ny\t__label__b", "t.txt")).ids == ["x", "y"]


def test_extreme_classification_has_the_labels_that_its_first_line_counts(write, tmp_path):
    np.save(tmp_path / "s.npy", np.full((3, 4), 0.5))
    truth = read_scored(tmp_path / "s.npy", write("3 100 4\n0,2 5:1\n 7:1\n2\n", "test.txt")).truth
    assert truth.tolist() == [[1, 0, 1, 0], [0, 0, 0, 0], [0, 0, 1, 0]]


WORDS = """@relation {relation}
@attribute word {{0,1}}
@attribute tag_a {{0,1}}
@attribute 'tag_b, c' {{1,0}}
@data
{{0 1, 1 1, 2 0}}
{{1 ?}}, {{5}}
{{}}
"""


def test_arff_needs_to_be_told_labels_from_binary_features(write):
    def check(path, **keywords):
        table = read_labels(path, **keywords)
        assert table.labels == ["tag_a", "tag_b, c"]
        np.testing.assert_array_equal(table.values, [[1, 0], [np.nan, 1], [0, 1]])

    path = write(WORDS.format(relation="words"), "words-train.arff")
    with pytest.raises(InputError, match=r"truth_column=.*truth_prefix="):
        read_labels(path)
    check(path, truth_prefix="tag_")
    check(path, truth_column=["tag_a", "tag_b, c"])
    check(write(WORDS.format(relation="'words: -C -2'"), "meka.arff"))
    labels = '<label name="tag_a"><label name="tag_b, c"/></label>'
    write(f'<labels xmlns="http://mulan.sourceforge.net/labels">{labels}</labels>', "words.xml")
    check(path)


@pytest.mark.parametrize(
    "features", ["@attribute f {0,1}\n@attribute x real", "@attribute f {a,b}\n@attribute x real"]
)
def test_arff_with_nominal_features_is_not_guessed_at(write, features):
    with pytest.raises(InputError, match="does not say which"):
        read_labels(write(f"@relation r\n{features}\n@attribute y {{0,1}}\n@data\n0,1,1", "t.arff"))


def test_arff_with_nominal_features_offers_the_flags_for_its_last_attributes(write):
    attributes = ["x {0,1}", "time {am,pm}", "a {0,1}", "b {0,1}"]
    header = "@relation r\n" + "".join(f"@attribute {each}\n" for each in attributes)
    path = write(header + "@data\n1,am,0,1\n0,pm,1,1\n", "t.arff")
    with pytest.raises(InputError, match=r"For the last 2, pass truth_column=\['a', 'b'\]"):
        read_labels(path)
    assert read_labels(path, truth_column=("a", "b")).values.tolist() == [[0, 1], [1, 1]]
