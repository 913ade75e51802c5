"""Slope, intercept, O/E, AUROC and the two curves, against statsmodels and direct counts."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import mlcc

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:mlcc")


def draw(seed=0, rows=900, centre=-1.5, slope=0.7, shift=0.3):
    """True labels, scores and groups of uneven size whose errors go together."""
    rng = np.random.default_rng(seed)
    groups, z = rng.integers(rows // 6, size=rows), rng.normal(centre, 2, rows)
    y = rng.random(rows) < expit(slope * z + shift + rng.normal(size=rows)[groups])
    return y.astype(float), expit(z), groups


def by_statsmodels(y, p, groups, weights=None):
    def fit(features, family, **offset):
        model = sm.GLM(y, features, family=family, var_weights=weights, **offset)
        found = model.fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True, tol=1e-12)
        return np.append(found.params[-1], found.conf_int()[-1])

    ones, binomial = np.ones(len(y)), sm.families.Binomial()
    return {
        "slope": fit(sm.add_constant(logit(p)), binomial),
        "intercept": fit(ones, binomial, offset=logit(p)),
        "observed_over_expected": np.exp(fit(ones, sm.families.Poisson(), offset=np.log(p))),
    }


def assert_same(figures, expected):
    for name, values in expected.items():
        assert [figures[name], *figures[f"{name}_interval"]] == approx(values, abs=1e-5, rel=1e-5), name


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("seed", range(12))
def test_figures_and_clustered_intervals_equal_those_of_statsmodels(seed):
    rng = np.random.default_rng(seed)
    y, p, groups = draw(seed, slope=rng.choice([-0.5, 0.2, 1, 3]), shift=rng.uniform(-1, 3))
    p = expit(logit(p) + rng.choice([-8, 0, 4]))
    grouped, weights = seed % 2, rng.uniform(0.2, 3, len(y)) if seed % 3 == 0 else None
    result = mlcc.evaluate(y, p, groups=groups if grouped else None, sample_weight=weights)
    expected = by_statsmodels(y, p, groups if grouped else np.arange(len(y)), weights)
    assert_same(result.clinical_figures(0), expected)
    assert {name: result.per_label["0"][name] for name in expected} == approx(
        {name: values[0] for name, values in expected.items()}, abs=1e-5, rel=1e-5
    )


def test_the_auroc_interval_is_delongs_summed_by_group():
    y, p, groups = draw()
    p, true = p.round(2), y == 1
    wins = (p[true, None] > p[~true]) + (p[true, None] == p[~true]) / 2
    auroc, influence = wins.mean(), np.zeros(len(y))
    influence[true], influence[~true] = ((wins.mean(1 - axis) - auroc) / wins.shape[axis] for axis in (0, 1))
    sums = pd.Series(influence).groupby(groups).sum()
    margin = stats.t.ppf(0.975, len(sums) - 1) * sums.std() * len(sums) ** 0.5 / (auroc * (1 - auroc))
    expected = [roc_auc_score(y, p), *expit(logit(auroc) + np.array([-margin, margin]))]
    assert_same(mlcc.evaluate(y, p, groups=groups).clinical_figures(0), {"auroc": expected})


def test_unknown_labels_and_scores_with_no_logit_are_left_out_of_the_regressions():
    y, p, groups = draw()
    y[:50], p[50:80], p[80:90] = np.nan, 0, 1
    figures = mlcc.evaluate(y, p, groups=groups).clinical_figures(0)
    expected = by_statsmodels(y[90:], p[90:], groups[90:])
    assert_same(figures, {name: expected[name] for name in ("slope", "intercept")})
    assert (figures["without_logit"], figures["observed_over_expected"]) == (
        40,
        approx(y[50:].sum() / p[50:].sum()),
    )


@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_the_slope_follows_the_scale_of_logits(scale):
    y, p, _ = draw()
    slope = mlcc.evaluate(y, scale * logit(p), logits=True).per_label["0"]["slope"]
    assert scale * slope == approx(mlcc.evaluate(y, p).per_label["0"]["slope"], rel=1e-5)


@pytest.mark.parametrize(
    ("y", "p"),
    [
        ([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.9]),
        ([0, 1, 0, 1], [0.3] * 4),
        ([0] * 4, [0.1, 0.2, 0.3, 0.4]),
        ([0, 1, 1, 0], [0, 1, 0, 1]),
    ],
    ids=["separated", "constant", "no positive", "decisions"],
)
def test_a_slope_that_does_not_exist_is_undefined(y, p):
    result = mlcc.evaluate(np.tile(y, 20), np.tile(p, 20))
    assert result.clinical_figures(0)["slope_interval"] == [None, None]
    assert result.per_label["0"]["slope"] is None and not len(result.calibration_curve(0).claimed)


def test_positives_from_a_few_patients_give_no_interval():
    y, p, groups = draw()
    y[groups > 5] = 0
    figures = mlcc.evaluate(y, p, groups=groups).clinical_figures(0)
    assert y.sum() > 10 and figures["slope"] is not None
    assert [value for name, value in figures.items() if name.endswith("interval")] == [[None, None]] * 4


def test_the_smooth_curve_follows_a_bend_of_a_rare_label():
    def truth(z):
        return expit(np.logaddexp(z, -6))  # the rate never falls below 0.25%

    rng = np.random.default_rng(0)
    z = rng.normal(-6, 1.7, 60_000)
    curve = mlcc.evaluate(rng.random(len(z)) < truth(z), z, logits=True).calibration_curve(0)
    true = truth(logit(curve.claimed))
    assert np.mean((curve.low < true) & (true < curve.high)) > 0.8
    assert np.mean(curve.claimed < 1 / 15) > 0.5 and curve.low[0] > 5 * curve.claimed[0]
    assert curve.positives.sum() + curve.negatives.sum() == len(z)


def test_copies_of_a_patients_films_do_not_narrow_the_band():
    y, p, _ = draw()
    rows = np.arange(len(y)).repeat(4)
    once, copied = mlcc.evaluate(y, p), mlcc.evaluate(y[rows], p[rows], groups=rows)
    widths = [
        np.median(each.high - each.low) for each in (once.calibration_curve(0), copied.calibration_curve(0))
    ]
    assert widths[1] == approx(widths[0], rel=0.1)


@pytest.mark.parametrize("thresholds", [None, [0, 0.05, 0.5, 0.99]])
def test_the_decision_curve_equals_a_direct_count(thresholds):
    y, p, _ = draw()
    y[:30], p = np.nan, p.round(2)
    curve = mlcc.evaluate(y, p).decision_curve(0, thresholds)
    y, p = y[30:], p[30:]
    for t, benefit, of_all in zip(curve.thresholds, curve.net_benefit, curve.treat_all, strict=True):
        assert benefit == approx((y[p >= t].sum() - (1 - y[p >= t]).sum() * t / (1 - t)) / len(y))
        assert of_all == approx(y.mean() - (1 - y.mean()) * t / (1 - t))


def test_the_table_has_each_label_and_slice_of_real_films(cli, shared, tmp_path):
    folder, out = shared / "data/chest-xray", tmp_path / "figures.csv"
    flags = "--group", "patient", "--by", "view", "--table", out
    assert cli("evaluate", folder / "preds.csv", folder / "labels.csv", *flags).returncode == 0
    table = pd.read_csv(out, index_col=["slice", "label"])
    films = pd.read_csv(folder / "labels.csv", index_col=0).join(
        pd.read_csv(folder / "preds.csv", index_col=0)
    )
    assert len(table) == 3 * 14
    for name, rows in (("(all)", films), ("AP", films[films["view"] == "AP"])):
        expected = by_statsmodels(
            *(rows[each].to_numpy() for each in ("Fibrosis", "prob_Fibrosis", "patient"))
        )
        for figure, values in expected.items():
            found = table.loc[(name, "Fibrosis"), [figure, f"{figure}_low", f"{figure}_high"]]
            assert found.tolist() == approx(values, abs=1e-5)


def test_plots_and_the_table_keep_odd_names_and_replace_no_other_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y, p, _ = draw(rows=200)
    names, ids = ["=a/$b$", "=A:$B$"], pd.Index([f"r{row}" for row in range(200)], name="id")
    pd.DataFrame(np.c_[y, 0 * y], ids, names).to_csv("y.csv")
    pd.DataFrame(np.c_[p, p], ids, names).to_csv("s.csv")
    command = "evaluate", "s.csv", "y.csv", "--plots", "plots", "--table", "t.csv"
    assert cli(*command).returncode == 0
    assert pd.read_csv("t.csv")["label"].tolist() == [f"'{name}" for name in names]
    for stem, name in (("decision-a-b", names[0]), ("calibration-A-B-2", names[1])):
        assert name in "".join(ElementTree.parse(f"plots/{stem}.svg").getroot().itertext())

    edited = tmp_path / "plots/decision-a-b.svg"
    edited.write_text("touched up by hand")
    assert (cli(*command).returncode, edited.read_text()) == (2, "touched up by hand")
    written = mlcc.evaluate(y, p).save_plots("pdf", format="pdf")
    assert {path.read_bytes()[:4] for path in written} == {b"%PDF"}
