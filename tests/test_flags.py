"""Advice names flags on the command line, and keywords in Python."""

import pickle

import pytest

import mlcc
from mlcc.errors import listed


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("Pass --blank absent.", "Pass blank='absent'."),
        ("Pass --no-header, or --sparse.", "Pass header=False, or sparse=True."),
        ("Pass --unknown -1 or --list-separator '|'.", "Pass unknown=-1 or list_separator='|'."),
        ("Name it with --id COLUMN.", "Name it with id=COLUMN."),
        ("The file's cell '--id x' needs --ignore.", "The file's cell '--id x' needs ignore=."),
        (
            "Run mlcc sample s.csv --sparse, or pass --sparse.",
            "Run mlcc sample s.csv --sparse, or pass sparse=True.",
        ),
    ],
)
def test_flags_become_keywords(written, said):
    error = mlcc.InputError(written)
    assert str(error) == str(pickle.loads(pickle.dumps(error))) == said


def test_one_file_gives_each_caller_its_own_advice(cli, tmp_path):
    (path := tmp_path / "t.csv").write_text("cat,dog,the title,author\n1,0,p,q\n0,1,r,s")
    assert "--id 'the title' or --id author" in cli("labels", path).stderr
    with pytest.raises(mlcc.InputError, match="id='the title' or id='author'"):
        mlcc.read_labels(path)


def test_a_long_text_is_cut_short_and_keeps_both_ends():
    shown = listed(["start " + "word " * 1000 + "end"])
    assert len(shown) < 120 and shown.startswith("'start") and shown.endswith("end'")
