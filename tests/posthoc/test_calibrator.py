"""The calibrator as a Python user meets it."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from mlcc import Calibrator, InputError
from mlcc.posthoc import cross_fit
from mlcc.testing.curves import overconfident

NAMES = ["cat", "dog", "car", "<b>bus</b>"]
Z, Y = overconfident(200)
P = expit(Z)
FRAME, TRUTH = pd.DataFrame(P, columns=NAMES), pd.DataFrame(Y, columns=NAMES)


@pytest.fixture(scope="module")
def fitted():
    return Calibrator(recall=0.8).fit(FRAME, TRUTH)


@pytest.mark.parametrize(
    ("scores", "y"),
    [
        (P.tolist(), Y.astype(bool).tolist()),
        (FRAME, TRUTH[NAMES[::-1]]),
        ([np.column_stack([1 - p, p]) for p in P.T], Y.astype(int)),
    ],
    ids=["lists", "frames in two orders", "predict_proba's list"],
)
def test_every_kind_of_input_gives_the_same_fit(fitted, scores, y):
    assert Calibrator().fit(scores, y).predict_proba(scores) == pytest.approx(fitted.predict_proba(P))


def test_names_come_from_the_argument_or_either_frame():
    for fit in (Calibrator().fit(P, Y, labels=NAMES), Calibrator().fit(FRAME, Y), Calibrator().fit(P, TRUTH)):
        assert fit.labels_ == NAMES


def test_new_scores_are_matched_by_name(fitted):
    assert (fitted.predict_proba(FRAME[NAMES[::-1]].assign(extra=0.5)) == fitted.predict_proba(P)).all()
    with pytest.raises(InputError, match="'dog'"):
        fitted.predict(FRAME.drop(columns="dog"))
    with pytest.raises(InputError, match="fitted on 4 labels, but there are 3"):
        fitted.predict(P[:, :3])


def test_a_calibrator_remembers_its_scale(fitted):
    with pytest.raises(InputError, match="fitted on probabilities"):
        fitted.predict_proba(Z)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"curve": "plat"}, "Did you mean 'platt'"),
        ({"recall": 90}, "strictly between 0 and 1"),
        ({"precision": 1.0}, "strictly between 0 and 1"),
        ({"row_recall": float("nan")}, "row recall is nan"),
        ({"recall": 0.9, "confidence": 95}, "confidence is 95"),
        ({"miss_cost": 0}, "above 0"),
        ({"miss_cost": "high"}, "above 0"),
        ({"f1": True, "recall": 0.9}, "Choose one"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(InputError, match=message):
        Calibrator(**parameters).fit(P, Y)


def test_bad_data(fitted):
    for call, message in [
        (lambda: Calibrator().fit(Z, Y), "logits=True"),
        (lambda: Calibrator().fit(Y, P), "true label"),
        (lambda: Calibrator().fit(P, Y * np.nan), "nothing to learn from"),
        (lambda: Calibrator().fit(P, None), "needs the true labels"),
        (lambda: Calibrator().fit(P, Y, groups=[1, 2]), "each of the 200 rows"),
        (lambda: fitted.predict(P, prevalence={"cats": 0.1}), "Did you mean 'cat'"),
        (lambda: fitted.predict(P, prevalence={"cat": 10}), "strictly between 0 and 1"),
        (lambda: fitted.predict(P, prevalence=0.1), "hold 4 fractions"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_clones_and_pickles(fitted):
    copy = clone(fitted)
    assert copy.get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(P)
    assert (
        pickle.loads(pickle.dumps(fitted)).to_dict() == fitted.to_dict() == copy.fit(FRAME, TRUTH).to_dict()
    )


def test_works_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(FunctionTransformer(expit), Calibrator())
    search = GridSearchCV(pipeline, {"calibrator__miss_cost": [1, 20]}, scoring="recall_macro", cv=2).fit(
        Z, Y
    )
    assert search.best_params_ == {"calibrator__miss_cost": 20}
    assert search.predict_proba(Z) == pytest.approx(Calibrator().fit_transform(P, Y))


def test_works_in_cross_val_predict():
    p = cross_val_predict(Calibrator(), P, Y, cv=2, method="predict_proba")
    assert p[:100] == pytest.approx(Calibrator().fit(P[100:], Y[100:]).predict_proba(P[:100]))


@pytest.mark.parametrize(("score", "truth"), [(-1e9, 1), (1e9, 0)])
def test_a_masking_logit_is_refused_where_its_label_contradicts_it(score, truth):
    def fitted(z, y):
        return Calibrator("platt", logits=True).fit(z, y, labels=list("abcd")).predict_proba(Z)[:, 1]

    z, y, expected = Z.copy(), Y.astype(float), fitted(Z[2:], Y[2:])
    z[:2, 1], y[:2, 1] = score, truth
    with pytest.raises(InputError, match=r"contradict 2 logits of ±10,000 or beyond, for 'b'.*unknown"):
        fitted(z, y)
    assert np.corrcoef(fitted(z.clip(-30, 30), y), expected)[0, 1] > 0.9
    y[:2, 1] = np.nan
    assert fitted(z, y) == pytest.approx(expected, abs=1e-6)


def test_huge_margins_are_calibrated_as_ordinary_logits(shared):
    folder = shared / "cases/promises/huge-margins"
    margins, y = (pd.read_csv(folder / name, index_col="id") for name in ("margins.csv", "truth.csv"))
    huge, ordinary = (Calibrator(logits=True).assess(margins / each, y).after.log_loss for each in (1, 1e5))
    assert huge == pytest.approx(ordinary, abs=0.005) and huge == pytest.approx(0.445, abs=0.01)


def test_groups_are_routed_through_a_pipeline():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(Calibrator().set_fit_request(groups=True))
        assert pipeline.fit(P, Y, groups=np.arange(200) // 2)[-1].to_dict()["grouped"]


def test_transform_can_return_a_frame():
    frame = Calibrator().set_output(transform="pandas").fit(FRAME, TRUTH).transform(FRAME[NAMES[::-1]][5:9])
    assert (list(frame.columns), list(frame.index)) == (NAMES, [5, 6, 7, 8])


def test_a_notebook_shows_the_promise_and_the_thresholds_with_names_as_text(fitted):
    page = fitted._repr_mimebundle_()["text/html"]
    assert "at least 80%" in page and f">{fitted.thresholds_[0]}<" in page
    assert "&lt;b&gt;bus" in page and "<b>bus" not in page
    assert "Calibrator" in Calibrator()._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("rows", [1, 2, 3, 7])
def test_cross_fit_copes_with_very_few_rows(rows):
    p = cross_fit(Calibrator(), P[:rows], Y[:rows])
    assert p.shape == (rows, 4) and ((p > 0) & (p < 1)).all()


def test_the_scikit_learn_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/scikit_learn.py"))
    figures = {
        line.split(": ")[0]: float(line.split(": ")[1]) for line in capsys.readouterr().out.splitlines()
    }
    assert figures["ECE after"] < figures["ECE before"] / 2
    assert figures["Recall before"] < 0.9 <= figures["Recall after"]
