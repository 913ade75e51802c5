import csv

import numpy as np
import pandas as pd
import pytest

from mlcc import InputError, read_scores
from mlcc.data import Table, write_table
from mlcc.data.objects import as_labels, as_scores
from mlcc.data.pairs import read_scored
from mlcc.data.writing import check_table_path, write_tables

both = pytest.mark.parametrize("name", ["out.csv", "out.parquet"])


def test_a_plain_table_is_written_plainly(tmp_path):
    write_table(
        tmp_path / "t.csv",
        Table(["a"], ["cat", "dog", "hen"], np.array([[1, np.nan, 0.25]]), id_column="image"),
    )
    assert (tmp_path / "t.csv").read_bytes() == b"image,cat,dog,hen\na,1,,0.25\n"


def test_formulas_stay_text_in_a_spreadsheet_and_match_when_read(tmp_path):
    table = Table(["=1+1", "@a", "'=b", "-1"], ["+cat"], np.zeros((4, 1)))
    write_table(tmp_path / "t.csv", table)
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert [rows[0][1], *(row[0] for row in rows[1:])] == ["'+cat", "'=1+1", "'@a", "''=b", "-1"]
    assert read_scores(tmp_path / "t.csv").ids == table.ids


@both
def test_chunks_of_float32_read_back_exactly(tmp_path, name):
    values = np.random.default_rng(0).random((30, 2), np.float32)
    write_tables(tmp_path / name, (Table(None, ["a", "b"], part) for part in np.split(values, 3)))
    assert (read_scores(tmp_path / name).values == values).all()
    frame = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(tmp_path / name)
    assert frame["row"].astype(int).tolist() == list(range(30))


def test_rows_written_without_ids_still_match_by_position(tmp_path, write):
    write_table(tmp_path / "s.csv", Table(None, ["cat"], np.array([[0.9], [0.1]])))
    assert read_scored(tmp_path / "s.csv", write("image,cat\nb,1\na,0")).truth.tolist() == [[1], [0]]


@both
def test_a_failure_midway_leaves_the_old_file(tmp_path, write, name):
    def chunks():
        yield Table(["a"], ["cat"], np.zeros((1, 1)))
        raise KeyboardInterrupt

    path = write("old", name)
    with pytest.raises(KeyboardInterrupt):
        write_tables(path, chunks())
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_other_extensions_are_refused():
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        check_table_path("out.xlsx")


@pytest.mark.parametrize("n_labels", [1, 2, 3])
def test_tables_with_neither_ids_nor_names_read_back(tmp_path, n_labels):
    scores = np.random.default_rng(0).random((30, n_labels))
    for name, table in (("s.csv", as_scores(scores)), ("y.csv", as_labels(scores > 0.5))):
        write_table(tmp_path / name, table)
    scored = read_scored(tmp_path / "s.csv", tmp_path / "y.csv")
    assert (scored.scores.tolist(), scored.truth.tolist()) == (scores.tolist(), (scores > 0.5).tolist())
