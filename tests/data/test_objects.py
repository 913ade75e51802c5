import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from mlcc import InputError
from mlcc.data.objects import as_labels, as_scores

VALUES = [[0.25, 0.5], [1.0, 0.0], [0.75, 0.5]]


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        np.array,
        np.float16,
        sparse.csr_matrix,
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).astype(pd.SparseDtype(float, 0)),
        lambda rows: pd.DataFrame(rows).convert_dtypes(dtype_backend="pyarrow"),
        lambda rows: pl.DataFrame(rows, orient="row"),
        lambda rows: pl.LazyFrame(rows, orient="row"),
        lambda rows: pa.record_batch(dict(zip("ab", np.array(rows).T, strict=True))),
        lambda rows: list(np.array(rows)),
        lambda rows: pa.table(dict(zip("ab", np.array(rows).T, strict=True))),
        lambda rows: [np.stack([1 - column, column], axis=1) for column in np.array(rows).T],
    ],
)
def test_every_container_gives_the_same_scores(wrap):
    assert as_scores(wrap(VALUES)).values.tolist() == VALUES


@pytest.mark.slow
def test_tensors_with_gradients_and_in_bfloat16():
    import torch

    tensor = torch.tensor(VALUES, dtype=torch.bfloat16, requires_grad=True)
    assert as_scores(tensor).values.tolist() == as_scores(list(tensor)).values.tolist() == VALUES


def test_float32_scores_are_not_copied():
    scores = np.float32(VALUES)
    assert as_scores(scores).values is scores


def test_names():
    assert (as_scores(VALUES).labels, as_scores(VALUES).named) == (["0", "1"], False)
    assert as_scores(VALUES, ["cat", "dog"]).named
    assert as_scores(VALUES, ["1", "0"]).values.tolist() == VALUES
    frame = pd.DataFrame(VALUES, columns=["cat", "dog"], index=list("abc"))
    table = as_scores(frame, ["dog", "cat"])
    assert (table.ids, table.values[0].tolist()) == (["a", "b", "c"], [0.5, 0.25])


@pytest.mark.parametrize(
    "truth",
    [
        [[1, None], [0, 1]],
        [[1, np.nan], [-1, 1]],
        np.ma.array([[1, 0], [0, 1]], mask=[[0, 1], [0, 0]]),
        pd.DataFrame([[True, pd.NA], [False, True]], dtype="boolean"),
        pd.DataFrame([[True, pd.NA], [False, True]], dtype=object),
        pl.DataFrame([[True, None], [False, True]], orient="row"),
        pa.table({"cat": [1, 0], "dog": [None, True]}),
    ],
)
def test_unknown_labels(truth):
    table = as_labels(truth)
    np.testing.assert_equal(table.values, [[1, np.nan], [0, 1]])
    assert table.values.dtype == np.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: as_scores([]), "empty"),
        (lambda: as_scores(None), "shape"),
        (lambda: as_scores([[0.1], [0.1, 0.2]]), "array of numbers"),
        (lambda: as_scores([[0.1, np.nan]]), "row 1, column '1' is empty or NaN"),
        (lambda: as_scores([[2.0, -1.5]]), "logits=True"),
        (lambda: as_scores([np.array(VALUES)] * 2), "concatenate"),
        (lambda: as_scores([np.ones((3, 1))]), "only one class"),
        (lambda: as_scores(VALUES, ["cat"]), "2 columns"),
        (lambda: as_scores(VALUES, ["cat", "cat"]), "more than once"),
        (lambda: as_scores(pd.DataFrame({"remark": ["a"], "cat": [0.1]})), "column 'remark'.*labels="),
        (lambda: as_scores(pd.DataFrame([[0.1, 0.2]], columns=["cat", "cat"])), "more than once.*'cat'"),
        (lambda: as_scores(pa.table({"scores": [[0.1], [0.2, 0.3]]})), "2 values where the first"),
        (lambda: as_labels(VALUES), "0.25, but a true label"),
    ],
)
def test_bad_objects(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_reading_a_plain_table_imports_nothing_heavy(write):
    code = (
        "import sys, mlcc.data.pairs as pairs; pairs.read_scored(sys.argv[1], sys.argv[1]); "
        "print({'torch', 'pandas', 'sklearn', 'scipy', 'matplotlib', 'narwhals'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, write("id,cat,p_cat\na,1,0.9\nb,0,0.1")], capture_output=True, text=True
    )
    assert done.stdout.strip() == "set()"
