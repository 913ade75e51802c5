"""One suite for every format: what is saved reads back equal, and damage gives our error and no other."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mlcc import InputError, read_labels, read_scores
from mlcc.data import Table, write_table
from tests.data import samples
from tests.data.samples import ANNOTATIONS, PRESENCE_LAYOUTS, SHEETS, VALUE_LAYOUTS, as_cells, cells

few = settings(max_examples=8)
words = st.text("abcdeéßя猫_-&<'", min_size=1, max_size=5).map(lambda text: f"q{text}")
truths = st.sampled_from([0.0, 1.0, np.nan])


@st.composite
def tables(draw, elements, names=words, suffix=".jpg"):
    ids, labels = (draw(st.lists(names, min_size=1, max_size=5, unique_by=str.casefold)) for _ in range(2))
    values = draw(arrays(float, (len(ids), len(labels)), elements=elements))
    return [key + suffix for key in ids], labels, values


@st.composite
def presence(draw):
    """Every label is present somewhere, or a list could not name it."""
    ids, labels, values = draw(tables(st.sampled_from([0.0, 1.0])))
    values[0] = 1
    return ids, labels, values


@pytest.mark.parametrize("layout", VALUE_LAYOUTS)
@pytest.mark.parametrize("sheet", SHEETS)
@few
@given(truth=tables(truths), scores=tables(st.floats(0, 1).map(lambda score: round(score, 12))))
def test_values_read_back_equal(tmp_path_factory, sheet, layout, truth, scores):
    truth[2][0, 0] = 0
    for data, read in ((truth, read_labels), (scores, read_scores)):
        path = SHEETS[sheet](tmp_path_factory.mktemp("t"), VALUE_LAYOUTS[layout](*data))
        assert cells(read(path)) == as_cells(*data)


@pytest.mark.parametrize("layout", PRESENCE_LAYOUTS)
@pytest.mark.parametrize("sheet", SHEETS)
@few
@given(data=presence())
def test_lists_read_back_equal(tmp_path_factory, sheet, layout, data):
    path = SHEETS[sheet](tmp_path_factory.mktemp("t"), PRESENCE_LAYOUTS[layout](*data))
    assert cells(read_labels(path)) == as_cells(*data)


@pytest.mark.parametrize("save", [*ANNOTATIONS.values(), samples.npz], ids=[*ANNOTATIONS, "npz"])
@few
@given(data=presence())
def test_annotations_read_back_equal(tmp_path_factory, save, data):
    assert cells(read_labels(save(tmp_path_factory.mktemp("t"), *data))) == as_cells(*data)


awkward = st.one_of(
    st.text("a1=+-@'\",;|#. \t\né$", min_size=1, max_size=6).map(str.strip).filter(bool),
    st.sampled_from(["007", "NA", "yes", "1e3", "id", "image", "labels", "value", "width", "row", "0", "1"]),
)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@settings(max_examples=60)
@given(truth=tables(truths, awkward, ""), scores=tables(st.floats(0, 1), awkward, ""))
def test_our_own_output_reads_back_exactly(tmp_path_factory, name, truth, scores):
    path = tmp_path_factory.mktemp("t") / name
    write_table(path, Table(*truth))
    assert cells(read_labels(path)) == as_cells(*truth)
    write_table(path, Table(*scores))
    assert cells(read_scores(path)) == as_cells(*scores)


def _npy(folder, ids, labels, values):
    np.save(folder / "t.npy", values)
    return folder / "t.npy"


def _in_sheet(sheet, layout):
    return lambda folder, *data: sheet(folder, layout(*data))


EVERY_FILE = (
    {name: _in_sheet(sheet, VALUE_LAYOUTS["wide"]) for name, sheet in SHEETS.items()}
    | {name: _in_sheet(SHEETS["csv"], layout) for name, layout in (VALUE_LAYOUTS | PRESENCE_LAYOUTS).items()}
    | ANNOTATIONS
    | samples.LOSSY_ANNOTATIONS
    | {"npz": samples.npz, "npy": _npy}
)
edits = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.sampled_from([0, 1, 3, 10_000]),
        st.binary(max_size=3) | st.sampled_from([b'"', b",", b"\n", b"[", b"-", b"9", b" ", b"null"]),
    ),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("kind", EVERY_FILE)
def test_damaged_bytes_give_our_error_and_no_other(tmp_path, kind):
    path = EVERY_FILE[kind](tmp_path, samples.IDS, samples.LABELS, samples.TRUTH)
    assert read_labels(path, blank="absent").values.sum() == samples.TRUTH.sum()
    files = {file: file.read_bytes() for file in sorted(tmp_path.rglob("*.*")) if file.stat().st_size}

    @settings(max_examples=30)
    @given(st.sampled_from(list(files)), edits)
    def damage(file, changes):
        content = bytearray(files[file])
        for share, length, new in changes:
            at = int(share * len(content))
            content[at : at + length] = new
        file.write_bytes(content)
        with suppress(InputError):
            table = read_labels(path)
            assert np.isin(np.nan_to_num(table.values), (0, 1)).all()
        with suppress(InputError):
            assert np.isfinite(read_scores(path).values).all()
        file.write_bytes(files[file])

    damage()
