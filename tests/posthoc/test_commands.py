"""`mlcc calibrate`, `mlcc apply` and `mlcc suggest`, on real files."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from mlcc import Calibrator
from mlcc.calibration.applying_files import AppliedFile, Request
from mlcc.calibration.curves import CURVES
from mlcc.calibration.file import load_calibration
from mlcc.data.options import ReadOptions
from mlcc.posthoc import cross_fit
from mlcc.testing.curves import log_loss, overconfident

NAMES = ["cat", "dog", "car"]
Z, Y = overconfident(600, 3)
P = expit(Z)
TOO_LOW = Z - 3  # calibrating these gains in F1 too, by far more than chance


def write(path, values, names=NAMES, **columns):
    ids = pd.Index([f"img{row}.jpg" for row in range(len(values))], name="image")
    pd.DataFrame(values, ids, names).assign(**columns).to_csv(path)


def read(path):
    return pd.read_csv(path, index_col=0)


def words(text):
    return " ".join(text.split())


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("scores.csv", P)
    write("truth.csv", Y)


@pytest.fixture
def calibrate(cli):
    def run(*flags):
        result = cli("calibrate", "scores.csv", "truth.csv", "--out", "c.json", *flags)
        assert result.returncode == 0, result.stderr
        return (
            json.loads(result.stdout, parse_constant=pytest.fail)
            if "--json" in flags
            else words(result.stdout)
        )

    return run


@pytest.mark.slow
def test_calibrate_then_apply_in_real_processes(mlcc_process):
    write("scores.csv", p := expit(TOO_LOW))
    fit = mlcc_process("calibrate", "scores.csv", "truth.csv", "--out", "c.json")
    assert fit.stdout.startswith("Calibrating helps."), fit.stderr
    read("scores.csv")[NAMES[::-1]].iloc[::-1].assign(width=640).to_csv("new.csv")
    applied = mlcc_process("apply", "c.json", "new.csv", "--out", "out.csv")
    assert (applied.returncode, applied.stdout) == (0, "")
    assert "'width'" in applied.stderr
    out = read("out.csv")
    assert (out.index.name, out.index[0], list(out.columns)) == ("image", "img599.jpg", NAMES)
    assert out.to_numpy()[::-1] == pytest.approx(Calibrator().fit(p, Y).predict_proba(p), abs=1e-12)


@pytest.mark.parametrize("logits", [False, True])
def test_the_figures_are_cross_fitted(calibrate, logits):
    raw = expit(TOO_LOW)
    write("scores.csv", TOO_LOW if logits else raw)
    result, p = calibrate("--json", *["--logits"] * logits), cross_fit(Calibrator(), raw, Y)
    assert result["helps"] and result["labels"] == NAMES
    assert result["before"]["log_loss"] == pytest.approx(log_loss(raw, Y))
    assert result["after"]["log_loss"] == pytest.approx(log_loss(p, Y))
    assert result["after"]["map"] == result["before"]["map"]
    assert result["per_label"]["dog"]["recall"] == pytest.approx(np.mean(p[Y[:, 1] == 1, 1] >= 0.5))


def test_says_so_where_calibrating_does_not_help(calibrate):
    write("scores.csv", expit(Z / 2))
    assert calibrate().startswith("Calibrating does not help")
    assert calibrate("--json")["helps"] is False
    text = calibrate("--curve", "isotonic")
    assert text.startswith("Calibrating does not help here: it makes") and "mAP stays" not in text


def test_copied_rows_stay_in_one_fold_and_do_not_narrow_the_interval(calibrate):
    def change(copies, *flags):
        write("scores.csv", P[:100].repeat(copies, axis=0))
        write(
            "truth.csv",
            Y[:100].repeat(copies, axis=0),
            patient=[f"p{row // copies}" for row in range(100 * copies)],
        )
        return calibrate("--json", "--curve", "isotonic", *flags)["changes"]["log_loss"]

    grouped, leaky = change(10, "--group", "patient"), change(10, "--no-group")
    assert grouped["high"] - grouped["low"] > 1.4 * (leaky["high"] - leaky["low"])
    assert grouped["value"] > leaky["value"] + 0.05


@pytest.mark.parametrize(
    ("flags", "goal", "said"),
    [
        ([], {}, "more likely true than not"),
        (["--f1"], {"f1": True}, "best F1"),
        (
            ["--miss-cost", 4],
            {"miss_cost": 4},
            "costs 4 times a false alarm, so say yes from a calibrated probability of 0.2.",
        ),
        (
            ["--recall", 0.9, "--confidence", 0.99],
            {"recall": 0.9, "confidence": 0.99},
            "99% confidence: recall",
        ),
        (["--precision", 0.3], {"precision": 0.3}, "is at least 30%"),
        (["--specificity", 0.9], {"specificity": 0.9}, "Recall Specificity"),
        (["--row-recall", 0.9], {"row_recall": 0.9}, "Measured recall per row: 90%"),
    ],
)
def test_each_goal_is_stated_and_applied(cli, calibrate, flags, goal, said):
    text = calibrate(*flags)
    assert said in text and "Not promised:" in text
    assert cli("apply", "c.json", "scores.csv", "--out", "d.parquet", "--decisions").returncode == 0
    assert (pd.read_parquet("d.parquet")[NAMES].to_numpy() == Calibrator(**goal).fit(P, Y).predict(P)).all()


def test_a_label_with_no_threshold_is_named_and_left_empty(cli, calibrate):
    rare = Y.copy()
    rare[np.flatnonzero(Y[:, 2])[5:], 2] = 0
    write("truth.csv", rare)
    assert "car: needs 29 positives, and has 5." in calibrate("--recall", 0.9)
    assert "'car'" in cli("apply", "c.json", "scores.csv", "--out", "d.csv", "--decisions").stderr
    assert read("d.csv").isna().mean().tolist() == [0, 0, 1]


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("flags", [["--f1"], ["--recall", 0.9], ["--row-recall", 0.5, "--curve", "joint"]])
def test_very_few_rows(calibrate, rows, flags):
    write("scores.csv", P[:rows])
    text = calibrate(*flags, "--report", "r.html") if "--f1" in flags else calibrate(*flags)
    assert ("cannot be told" in text) == (rows == 1)
    assert "nan" not in text and calibrate(*flags, "--json")["rows"] == rows


def test_names_stay_text(cli, calibrate, tmp_path):
    names = ["<script>alert(1)</script>", "=1+1", "a\x1b[2Jb $x^$ {0}"]
    write("scores.csv", P, names)
    write("truth.csv", Y, names)
    assert "\x1b" not in calibrate("--precision", 0.999, "--report", "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert" in page and "<script>alert" not in page


def test_the_help_names_every_curve(cli):
    text = cli("calibrate", "--help").stdout.replace("-\n", "-\0").replace("\n", " ")
    named = words(text).replace("\0 ", "").replace(",", " ").replace(";", " ").split()
    assert set(CURVES) <= set(named)


@pytest.mark.parametrize(
    "table",
    [
        "label,prevalence\ndog,0.25\ncat,0.5\n",
        "class,share\ndog,0.25\ncat,0.5\n",
        "dog,cat\n0.25,0.5\n",
        "image,dog,cat\na,1,1\nb,0,1\nc,0,0\nd,0,0\n",
    ],
)
def test_prevalence_in_any_layout(cli, calibrate, tmp_path, table):
    calibrate()
    (tmp_path / "p.csv").write_text(table)
    result = cli("apply", "c.json", "scores.csv", "--out", "out.csv", "--prevalence", "p.csv", "--no-check")
    assert "leaves out 'car'" in result.stderr
    expected = Calibrator.load("c.json").predict_proba(P, prevalence={"dog": 0.25, "cat": 0.5}, check=False)
    assert read("out.csv").to_numpy() == pytest.approx(expected)


def test_apply_refuses_probabilities_given_for_logits(cli, tmp_path):
    fitted = Calibrator(logits=True).fit(Z, Y)
    fitted.save("c.json")
    refused = cli("apply", "c.json", "scores.csv", "--out", "out.csv")
    assert refused.returncode == 2 and "Give the model's logits" in refused.stderr
    assert not (tmp_path / "out.csv").exists()
    write("scores.csv", Z)
    assert "by position" in cli("apply", "c.json", "scores.csv", "--out", "out.csv").stderr
    assert list(read("out.csv").columns) == NAMES
    assert read("out.csv").to_numpy() == pytest.approx(fitted.predict_proba(Z))


def test_apply_streams_and_a_bad_last_row_leaves_no_output(cli, tmp_path):
    Calibrator().fit(P, Y, labels=NAMES).save("c.json")
    big = tmp_path / "big.csv"
    big.write_text("cat,dog,car\n" + "0.1234567890123456,0.2234567890123456,0.5\n" * 200_000 + "0.1,7,0.1\n")
    assert len(next(iter(AppliedFile(load_calibration("c.json"), big, ReadOptions(), Request())))) < 200_000
    assert "row 200,001, column 'dog' is 7" in cli("apply", "c.json", big, "--out", "out.csv").stderr
    assert not list(tmp_path.glob("*out.csv*"))


CALIBRATE = ["calibrate", "scores.csv", "truth.csv", "--out"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*CALIBRATE, "out.json", "--recall", 90], "between 0 and 1"),
        ([*CALIBRATE, "out.json", "--f1", "--row-recall", 0.9], "f1 and row recall"),
        ([*CALIBRATE, "out.json", "--confidence", 0.9], "belongs to --recall"),
        ([*CALIBRATE, "out.json", "--curve", "betta"], "Did you mean 'beta'"),
        ([*CALIBRATE, "out.json", "--group", "site"], "'site'"),
        ([*CALIBRATE, "out.json", "--report", "truth.csv"], "is an input too"),
        ([*CALIBRATE, "out.json", "--report", "out.json"], "name of its own"),
        ([*CALIBRATE, "out.csv"], "must end in .json"),
        (["calibrate", "logits.csv", "truth.csv", "--out", "out.json"], "--logits"),
        (["apply", "c.json", "logits.csv", "--out", "out.csv"], "fitted on probabilities"),
        (["apply", "c.json", "short.csv", "--out", "out.csv"], "no label 'car'"),
        (["apply", "c.json", "scores.csv", "--out", "scores.csv"], "is an input too"),
        (["apply", "c.json", "scores.csv", "--out", "out.csv", "--ignore", "nope"], "'nope'"),
        (["apply", "scores.csv", "c.json", "--out", "out.csv"], "scores.csv is not a calibrator"),
        (["apply", "absent.json", "scores.csv", "--out", "out.csv"], "absent.json"),
        (
            ["apply", "c.json", "scores.csv", "--out", "out.csv", "--prevalence", "logits.csv"],
            "a prevalence of",
        ),
        (
            ["apply", "c.json", "scores.csv", "--out", "out.csv", "--prevalence", "short.csv", "--decisions"],
            "survive",
        ),
        (["suggest", "scores.csv", "truth.csv", "--out", "truth.csv"], "is an input too"),
        (["suggest", "scores.csv", "zeros.csv", "--out", "out.csv"], "have no positive"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, tmp_path, arguments, message):
    Calibrator("platt", precision=0.3).fit(P, Y, labels=NAMES).save("c.json")
    write("logits.csv", Z)
    write("short.csv", P[:9, :2], NAMES[:2])
    write("zeros.csv", 0 * Y)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
