"""Frames of every library give what the same arrays give, in whatever order their rows are."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import average_precision_score

import mlcc

NAMES = ["cat", "dog"]
RNG = np.random.default_rng(0)
P = RNG.random((120, 2))
Y = (RNG.random(P.shape) < P**2).astype(int)
IDS = np.array([f"{row}.jpg" for row in range(120)])
PATIENTS = np.arange(120) // 3 + 100
SHUFFLED = RNG.permutation(120)
IN_ORDER = slice(None)

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "lazy": pl.LazyFrame, "arrow": pa.table}


@pytest.fixture(params=LIBRARIES)
def frame(request):
    def make(values, rows=IN_ORDER, **others):
        columns = others | dict(zip(NAMES, values.T, strict=True))
        return LIBRARIES[request.param]({name: cells[rows].tolist() for name, cells in columns.items()})

    return make


def column(frame, name):
    return (frame.collect() if isinstance(frame, pl.LazyFrame) else frame)[name]


def as_pandas(frame):
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


def accumulated(y, p, *, labels=None, groups=None):
    accumulator = mlcc.Accumulator(labels=labels)
    accumulator.update(y, p, groups=groups)
    return accumulator.compute()


def figures(result):
    return result.map, result.brier, result.n_groups, result.intervals["brier"]


def fitted(y, p, **given):
    """Without the name of the groups' column, which an array does not have."""
    return mlcc.Calibrator("platt", recall=0.7).fit(p, y, **given).to_dict() | {"grouped_by": None}


ENTRIES = {
    "evaluate": lambda y, p, **given: figures(mlcc.evaluate(y, p, **given)),
    "compare": lambda y, p, **given: figures(mlcc.compare(y, {"a": p, "b": p}, **given).models["b"]),
    "Accumulator": lambda y, p, **given: figures(accumulated(y, p, **given)),
    "fit": fitted,
}


@pytest.mark.parametrize("entry", ENTRIES)
def test_rows_meet_by_an_id_column_and_groups_follow(frame, entry):
    run = ENTRIES[entry]
    truth, scores = frame(Y, SHUFFLED, id=IDS, patient=PATIENTS), frame(P, id=IDS)
    expected = run(Y, P, labels=NAMES, groups=PATIENTS)
    assert run(truth, scores, groups="patient") == expected
    assert run(truth, scores, labels=NAMES, groups=PATIENTS[SHUFFLED]) == expected
    assert run(truth, scores, labels=NAMES, groups=PATIENTS) == expected
    assert run(truth, scores, labels=NAMES, groups=column(truth, "patient")) == expected


@pytest.mark.parametrize(
    "ids",
    [
        {"id": np.arange(120)},
        {"track_id": np.arange(120) + 7},
        {"accession": IDS},
        {"file": IDS[np.arange(120) // 4], "start": np.arange(120) % 4 * 1.5},
    ],
    ids=lambda ids: "+".join(ids),
)
def test_any_shared_columns_that_tell_the_rows_apart_are_the_ids(frame, ids):
    truth = frame(Y, SHUFFLED, **ids, written=RNG.random(120))
    scores, again = frame(P, **ids, written=RNG.random(120)), frame(P, slice(None, None, -1), **ids)
    result = mlcc.compare(truth, {"a": scores, "b": again}, labels=NAMES)
    for model in result.models.values():
        assert model.map == pytest.approx(average_precision_score(Y, P))


def test_a_shared_column_that_cannot_match_the_rows_still_refuses_another_order(frame):
    truth, scores = frame(Y, SHUFFLED, patient=PATIENTS), frame(P, patient=PATIENTS)
    with pytest.raises(mlcc.InputError, match="'patient'"):
        mlcc.evaluate(truth, scores, labels=NAMES)
    with pytest.raises(mlcc.InputError, match="'patient'"):
        mlcc.compare(Y, {"a": scores, "b": frame(P, SHUFFLED, patient=PATIENTS)}, labels=NAMES)


def test_ids_that_repeat_never_meet_by_position_in_another_order(frame):
    assert mlcc.evaluate(frame(Y, id=PATIENTS), frame(P, id=PATIENTS)).map == mlcc.evaluate(Y, P).map
    with pytest.raises(mlcc.InputError, match="'id'"):
        mlcc.evaluate(frame(Y, SHUFFLED, id=PATIENTS), frame(P, id=PATIENTS))


def test_libraries_and_files_can_be_mixed(frame, tmp_path):
    indexed = pd.DataFrame(P, IDS, NAMES)
    indexed.to_csv(tmp_path / "s.csv", index_label="image")
    for scores in (indexed, pl.read_csv(tmp_path / "s.csv"), mlcc.read_scores(tmp_path / "s.csv")):
        result = mlcc.evaluate(frame(Y, SHUFFLED, id=IDS), scores)
        assert result.map == pytest.approx(average_precision_score(Y, P))


def test_pandas_frames_still_meet_by_index_where_one_has_an_id_column():
    whole = pd.DataFrame(Y, columns=NAMES).assign(id=IDS, site=np.where(np.arange(120) < 30, "a", "b"))
    rows = SHUFFLED[:80]
    truth, expected = whole.iloc[rows][["id", *NAMES]], np.mean((P - Y)[rows[rows < 30]] ** 2)
    for scores in (
        pd.DataFrame(P[rows], rows, NAMES)[::-1],
        pd.DataFrame(P[rows], columns=NAMES),
        pd.DataFrame(P[rows], columns=NAMES).assign(id=IDS[rows]).sort_values("id", ignore_index=True),
    ):
        assert mlcc.evaluate(truth, scores, by=whole["site"]).slices["a"].brier == pytest.approx(expected)


def test_a_series_goes_by_an_index_of_texts_whatever_else_the_frames_share():
    scores, truth = (pd.DataFrame(values, IDS, NAMES).assign(serial=np.arange(120)) for values in (P, Y))
    sites = pd.Series(np.where(np.arange(120) < 30, "a", "b"), IDS)
    result = mlcc.evaluate(truth[::-1], scores, labels=NAMES, by=sites[::-1])
    assert result.slices["a"].brier == pytest.approx(np.mean((P - Y)[:30] ** 2))


def test_a_series_made_from_a_column_follows_that_frame():
    for make in (pd.DataFrame, pl.DataFrame):
        truth = make({"id": IDS[SHUFFLED], "patient": PATIENTS[SHUFFLED], "cat": Y[SHUFFLED, 0]})
        result = mlcc.evaluate(truth, make({"id": IDS, "cat": P[:, 0]}), by=truth["patient"] // 110)
        assert result.slices["0"].brier == pytest.approx(np.mean((P - Y)[:30, 0] ** 2))


def test_slices_by_a_true_label_follow_the_true_labels(frame):
    truth = frame(Y, SHUFFLED, id=IDS)
    result = mlcc.evaluate(truth, frame(P, id=IDS), by=column(truth, "cat"))
    assert result.slices["1"].brier == pytest.approx(np.mean((P - Y)[Y[:, 0] == 1] ** 2))


def test_labels_that_are_left_out_do_not_match_the_rows(frame):
    truth, decisions = frame(np.array([[1, 0], [0, 1]])), frame(np.array([[1, 1], [0, 0]]))
    assert mlcc.evaluate(truth, decisions, labels=["cat"]).brier == 0


def test_weights_follow_their_frame(frame):
    weights = np.arange(120) % 3
    truth = frame(Y, SHUFFLED, id=IDS, weight=weights)
    fitted = mlcc.Calibrator("platt").fit(frame(P, id=IDS), truth, sample_weight="weight")
    repeated = mlcc.Calibrator("platt").fit(P.repeat(weights, 0), Y.repeat(weights, 0))
    assert fitted.predict_proba(frame(P, scan=IDS)) == pytest.approx(repeated.predict_proba(P), abs=1e-6)


def test_a_label_may_be_called_like_an_id(frame):
    result = mlcc.evaluate(frame(Y, photo=Y[:, 0]), frame(P, photo=P[:, 0]))
    assert result.labels == ["photo", *NAMES]


def test_a_column_of_groups_that_is_not_there(frame):
    with pytest.raises(mlcc.InputError, match=r"names no column.*Did you mean 'patient'"):
        mlcc.evaluate(frame(Y, patient=PATIENTS), frame(P), labels=NAMES, groups="patients")


def test_lists_come_back_as_frames_of_the_same_library_with_the_ids(frame):
    scores, indexed = frame(P, id=IDS), pd.DataFrame(P, IDS, NAMES)
    kind = pl.DataFrame if isinstance(scores, pl.LazyFrame) else type(scores)
    for found, expected in [
        (mlcc.sample(scores, per_label=20), mlcc.sample(indexed, per_label=20)),
        (mlcc.suggest(frame(Y, SHUFFLED, id=IDS), scores), mlcc.suggest(Y, indexed)),
    ]:
        assert isinstance(found, kind) and len(expected)
        assert as_pandas(found).to_dict("list") == expected.to_dict("list")


@pytest.mark.parametrize("library", LIBRARIES)
def test_top_k_scores_in_a_long_frame(library):
    make = LIBRARIES[library]
    rows, labels = np.nonzero(P > 0.3)
    scores = make(
        {"doc": IDS[rows].tolist(), "label": [NAMES[at] for at in labels], "score": P[rows, labels]}
    )
    truth = make({"id": IDS[SHUFFLED].tolist(), "cat": Y[SHUFFLED, 0], "dog": Y[SHUFFLED, 1]})
    lists = [{name: p for name, p in zip(NAMES, row, strict=True) if p > 0.3} for row in P]
    true_lists = [[name for name, y in zip(NAMES, row, strict=True) if y] for row in Y]
    calibrator = mlcc.Calibrator(sparse=True).fit(lists, true_lists)
    expected = mlcc.evaluate(true_lists, lists, sparse=True).log_loss
    assert mlcc.evaluate(truth, scores, sparse=True).log_loss == pytest.approx(expected)
    found = as_pandas(calibrator.predict_proba(scores))
    assert found["doc"].tolist() == IDS[rows].tolist()
    assert found["probability"].tolist() == pytest.approx(
        [row[name] for row in calibrator.predict_proba(lists) for name in NAMES if name in row]
    )
