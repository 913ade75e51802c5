"""Every Python entry checks and matches its input in the same way."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from pytest import approx
from scipy.special import expit, logit
from sklearn.model_selection import GroupKFold, cross_validate

import mlcc
from mlcc.posthoc import cross_fit

NAMES = ["cat", "dog"]
RNG = np.random.default_rng(0)
P = RNG.random((120, 2))
Y = (RNG.random(P.shape) < P**2).astype(float)
IDS = [f"{row}.jpg" for row in range(120)]
SCORES, TRUTH = pd.DataFrame(P, IDS, NAMES), pd.DataFrame(Y, IDS, NAMES)
GROUPS = pd.Series(np.arange(120) // 3, IDS)


def accumulated(y, p, *, labels=None, logits=False, groups=None):
    accumulator = mlcc.Accumulator(labels=labels, logits=logits)
    accumulator.update(y, p, groups=groups)
    return accumulator.compute()


def calibrator(logits):
    return mlcc.Calibrator("platt", logits=logits, recall=0.7)


ENTRIES = {
    "evaluate": lambda y, p, **given: mlcc.evaluate(y, p, **given).to_dict(),
    "compare": lambda y, p, **given: mlcc.compare(y, {"a": p, "b": p}, **given).to_dict(),
    "Accumulator": lambda y, p, **given: accumulated(y, p, **given).to_dict(),
    "fit": lambda y, p, logits=False, **given: calibrator(logits).fit(p, y, **given).to_dict(),
    "assess": lambda y, p, logits=False, **given: calibrator(logits).assess(p, y, **given).to_dict(),
    "cross_fit": lambda y, p, logits=False, **given: cross_fit(calibrator(logits), p, y, **given).tolist(),
}


@pytest.fixture(params=ENTRIES)
def entry(request):
    return ENTRIES[request.param]


def test_a_series_of_groups_goes_by_its_index(entry):
    expected, shuffled = entry(TRUTH, SCORES, groups=GROUPS.to_numpy()), GROUPS.sample(frac=1, random_state=0)
    assert entry(TRUTH, SCORES, groups=shuffled.to_numpy()) != expected
    assert entry(TRUTH, SCORES, groups=shuffled) == expected
    assert entry(TRUTH, SCORES, groups=pd.concat([pd.Series({"other.jpg": 0}), shuffled])) == expected
    assert entry(TRUTH, P, groups=shuffled.rename("photos/{}".format)) == expected


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (GROUPS.rename({"7.jpg": "seven"}), "lacks 1 id of the 120 rows: '7.jpg'"),
        (GROUPS[1:], "lacks 1 id"),
        (pd.concat([GROUPS, GROUPS[:1] + 1]), "'0.jpg' more than once"),
    ],
)
def test_an_index_that_fits_only_partly_is_refused(entry, groups, message):
    with pytest.raises(mlcc.InputError, match=message):
        entry(TRUTH, SCORES, groups=groups)


def test_a_default_index_gives_way_to_the_ids_of_the_true_labels():
    """As after train_test_split: the scores are in a new frame, and the sites in the whole table."""
    rows = np.arange(119, 59, -1)
    sites = pd.Series(["north"] * 60 + ["south"] * 60)
    result = mlcc.evaluate(pd.DataFrame(Y).iloc[rows], pd.DataFrame(P[rows]), by=sites)
    assert list(result.slices) == ["south"]


def test_where_a_default_index_and_position_disagree_it_stops(capsys):
    sites, scores = pd.Series(["north"] * 20 + ["south"] * 100), pd.DataFrame(P)
    expected = mlcc.evaluate(Y[:20], P[:20]).brier
    with pytest.raises(mlcc.InputError, match=r"by\.loc\[INDEX\].*by\.to_numpy\(\)"):
        mlcc.evaluate(Y, scores, by=sites[::-1])
    assert mlcc.evaluate(Y, scores, by=sites[::-1].loc[scores.index]).slices["north"].brier == expected
    by_position = mlcc.evaluate(Y, scores, by=sites[::-1].to_numpy())
    assert by_position.slices["north"].brier == approx(np.mean((P - Y)[100:] ** 2))
    assert mlcc.evaluate(TRUTH, SCORES, by=sites).slices["north"].brier == expected
    assert "by is matched by position" in capsys.readouterr().err


@pytest.mark.parametrize("groups", [GROUPS, GROUPS.reset_index(drop=True)], ids=["ids", "default index"])
def test_cross_validation_routes_each_folds_groups(groups):
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = calibrator(False).set_fit_request(groups=True)
        done = cross_validate(
            estimator,
            SCORES,
            TRUTH,
            cv=GroupKFold(3),
            params={"groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    rows = done["indices"]["train"][0]
    expected = calibrator(False).fit(P[rows], Y[rows], labels=NAMES, groups=rows // 3)
    assert done["estimator"][0].to_dict() == expected.to_dict()


def test_missing_groups_of_every_spelling_are_one_group(capsys):
    groups = [None, np.nan, "", *map(str, range(117))]
    assert mlcc.evaluate(Y, P, groups=groups).n_groups == 118
    assert "3 rows have no group" in capsys.readouterr().err
    assert list(mlcc.evaluate(Y, P, by=pd.Series([pd.NA] * 60 + ["a"] * 60, dtype="string")).slices) == [
        "",
        "a",
    ]


@pytest.mark.parametrize("name", [name for name in ENTRIES if name != "cross_fit"])
def test_labels_picks_the_columns_of_both_frames(name):
    found = ENTRIES[name](TRUTH.assign(site="north"), SCORES.assign(age=40), labels=["dog"])
    assert found == ENTRIES[name](Y[:, 1], P[:, 1], labels=["dog"])


def test_models_meet_by_id_where_the_true_labels_have_none():
    result = mlcc.compare(Y, {"a": SCORES, "b": SCORES[::-1][NAMES[::-1]]})
    assert result.models["b"].per_label == result.models["a"].per_label


@pytest.mark.parametrize("name", [name for name in ENTRIES if name != "compare"])
def test_swapped_arguments(name):
    with pytest.raises(mlcc.InputError, match="look swapped"):
        ENTRIES[name](P, Y)


def test_suspect_logits_are_refused_and_sound_scores_get_no_warning(entry, capsys):
    masked = logit(P)
    masked[Y[:, 0].argmax(), 0] = -1e9
    for scores, message in [(P * 1.00001, "leave out logits=True"), (masked, "contradict 1 logit")]:
        with pytest.raises(mlcc.InputError, match=message):
            entry(Y, scores, logits=True)
    entry(Y, Y)
    assert "and the true labels are equal" in capsys.readouterr().err
    entry(Y, logit(P), logits=True)
    entry(Y, P)
    assert capsys.readouterr().err == ""


def test_logits_between_0_and_1_are_evaluated_through_their_sigmoid():
    with pytest.raises(mlcc.InputError, match="give their sigmoid"):
        mlcc.evaluate(Y, P, logits=True)
    assert mlcc.evaluate(Y, expit(P)).log_loss == approx(np.log1p(np.exp((1 - 2 * Y) * P)).mean())


def test_one_batch_of_logits_may_lie_between_0_and_1(capsys):
    accumulator = mlcc.Accumulator(logits=True)
    for y, z in ((1, -1.0), (0, 0.0), (1, 1.0)):
        accumulator.update([[y]], [[z]])
    assert accumulator.compute().log_loss == approx(np.log1p(np.exp([1, 0, -1])).mean())
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("order", [1, -1])
def test_the_accumulator_refuses_minus_one_beside_zero_in_another_batch(order):
    accumulator = mlcc.Accumulator()
    for y, p in [([1, -1, 1], [0.9, 0.9, 0.8]), ([0, 1, 0], [0.1, 0.9, 0.2])][::order]:
        accumulator.update([y], [p])
    with pytest.raises(mlcc.InputError, match="is -1, and there are 0s too"):
        accumulator.compute()


def test_the_accumulator_reads_minus_one_as_absent_with_one_note(capsys):
    accumulator = mlcc.Accumulator()
    for rows in (slice(0, 60), slice(60, 120)):
        accumulator.update(2 * Y[rows] - 1, P[rows])
    assert accumulator.compute().brier == approx(np.mean((P - Y) ** 2))
    assert capsys.readouterr().err.count("-1 is read as absent") == 1


def test_pairs_of_probabilities_are_read_by_their_second():
    p = np.array([[0.9, 0.2], [0.1, 0.8], [0.7, 0.6]])
    assert mlcc.evaluate([[1, 0], [0, 1], [1, 1]], np.stack([1 - p, p], -1)).map == 1
    pairs, fitted = np.stack([1 - P, P], -1), mlcc.Calibrator().fit(P, Y)
    assert (fitted.predict_proba(pairs) == fitted.predict_proba(P)).all()
    for y, scores, message in [
        (Y[:2], pairs[:2], "rows or labels come first"),
        (Y, pairs.transpose(1, 0, 2), "shapes differ"),
        (Y, logit(pairs), "have shape"),
    ]:
        with pytest.raises(mlcc.InputError, match=message):
            mlcc.evaluate(y, scores)


def test_a_score_just_over_one_is_rounding(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    p = [[1.00001, 0.8, 0.1], [0.2, 0.9, 0.2], [0.8, 0.1, 0.7], [0.1, 0.2, 0.9]]
    for name, values in {"s.csv": p, "y.csv": [[1, 1, 0], [0, 1, 0], [1, 0, 1], [0, 0, 1]]}.items():
        pd.DataFrame(values, list("wxyz"), list("abc")).to_csv(name, index_label="id")
    done = cli("evaluate", "s.csv", "y.csv", "--fail-if", "ece>0.1500001", "--fail-if", "ece<0.1499999")
    assert done.returncode == 0 and done.stderr.count("rounding error") == 1
    assert cli("calibrate", "s.csv", "y.csv", "--out", "c.json").returncode == 0
    assert cli("apply", "c.json", "s.csv", "--out", "p.csv").stderr.count("rounding error") == 1
    expected = mlcc.Calibrator.load("c.json").predict_proba(np.minimum(p, 1))
    assert pd.read_csv("p.csv", index_col=0).to_numpy() == approx(expected)


def test_a_score_just_under_zero_is_rounding_and_the_callers_array_stays(entry, capsys):
    exact, rounded = P.copy(), P.copy()
    exact[0, 0], rounded[0, 0] = 0, -1e-7
    assert entry(Y, rounded) == entry(Y, exact)
    assert "rounding error" in capsys.readouterr().err
    assert rounded[0, 0] == -1e-7


@pytest.mark.parametrize(
    ("scores", "advice"),
    [
        (100 * P, "divide them"),
        (1.04 * P - 0.02, "clip them"),
        (np.where(P < 0.3, -1, P), "not scored"),
        (np.where(P.max() == P, -7, P), "a slip"),
    ],
)
def test_logits_are_not_advised_for_scores_that_are_none(scores, advice):
    for call in (lambda: mlcc.evaluate(Y, scores), lambda: mlcc.Calibrator().fit(P, Y).predict(scores)):
        with pytest.raises(mlcc.InputError, match=advice) as error:
            call()
        assert "logits" not in str(error.value)


def test_a_model_with_no_ids_is_refused_where_the_others_differ_in_order():
    assert mlcc.compare(TRUTH, {"a": SCORES, "b": P}).differences["b"]["brier"].value == 0
    with pytest.raises(mlcc.InputError, match="Give it the same ids"):
        mlcc.compare(TRUTH[::-1], {"a": SCORES, "b": P[::-1]})
    result = mlcc.compare(TRUTH[::-1], {"a": SCORES, "b": pd.DataFrame(P[::-1], IDS[::-1])})
    assert result.differences["b"]["brier"].value == 0
