"""`mlcc evaluate` and `mlcc compare`."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import mlcc
from benchmarks.simulated_scores import World

SAMPLES = Path(__file__).parent / "samples"
NAMES = ["cat", "dog", "[red]\x1b[2J"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Writes labels.csv, good.csv and sharp.csv into the working directory."""
    monkeypatch.chdir(tmp_path)
    world, rng = World(1500, 3, group_size=3, rarest=-3), np.random.default_rng(0)
    y, logits, groups = world.draw(rng)
    sharp = World(slope=2.5).scores(logits, rng)
    ids = pd.Index([f"{row}.jpg" for row in range(len(y))], name="image")
    pd.DataFrame(y, ids, NAMES).assign(patient=groups, site=np.where(groups < 200, "north", "south")).to_csv(
        "labels.csv"
    )
    pd.DataFrame(world.scores(logits, rng), ids, NAMES).to_csv("good.csv")
    pd.DataFrame(sharp, ids, NAMES)[::-1].to_csv("sharp.csv")
    return y, sharp, groups


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_text_answers_first_and_holds_no_control_code(cli, data):
    for name, mood, n_flagged in (("good.csv", "fine", 0), ("sharp.csv", "fault", 3)):
        done = cli("evaluate", name, "labels.csv")
        printed = strict(cli("evaluate", name, "labels.csv", "--json").stdout)
        assert (printed["answer"]["mood"], len(printed["flagged"])) == (mood, n_flagged)
        assert done.stdout.startswith(printed["answer"]["headline"])
    assert "[red]\\x1b[2J" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


def test_json_holds_what_python_gives(mlcc_process, data):
    y, p, groups = data
    flags = "--group", "patient", "--by", "site", "--bins", 10, "--json", "--report", "out/report.html"
    printed = strict(mlcc_process("evaluate", "sharp.csv", "labels.csv", *flags).stdout)
    expected = mlcc.evaluate(y, p, labels=NAMES, groups=groups, bins=10)
    assert (printed["format_version"], printed["rows"], printed["groups"]) == (1, 1500, 500)
    # The file has the rows in reverse, and the last digit of a sum depends on the order of its terms.
    in_file_order = mlcc.evaluate(y[::-1], p[::-1], labels=NAMES, groups=groups[::-1], bins=10)
    assert printed["per_label"] == in_file_order.per_label
    assert printed["intervals"]["ece"] == approx(expected.intervals["ece"])
    assert printed["slices"]["north"]["ece"] == approx(mlcc.evaluate(y[:600], p[:600], bins=10).ece)
    assert printed["slices"]["north"]["groups"] == 200
    assert "south" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", ["evaluate", "compare"])
def test_the_json_keeps_all_that_version_1_had(cli, command):
    def check(saved, printed):
        if isinstance(saved, dict):
            for key, value in saved.items():
                # The ends of an interval depend on numpy's random streams, which may change.
                if key in ("intervals", "low", "high"):
                    assert type(printed[key]) is type(value)
                else:
                    check(value, printed[key])
        else:
            assert printed == approx(saved)

    old, new, truth = (SAMPLES / f"{name}.csv" for name in ("old", "new", "truth"))
    arguments = (old, truth) if command == "evaluate" else (old, new, "--truth", truth)
    check(
        strict((SAMPLES / f"{command}-1.json").read_text()), strict(cli(command, *arguments, "--json").stdout)
    )


def test_a_gate_exits_3_and_still_writes_its_output(cli, data):
    gates = "--fail-if", "flagged>0", "--fail-if", "mAP < 0.2", "--json"
    failed, passed = (cli("evaluate", name, "labels.csv", *gates) for name in ("sharp.csv", "good.csv"))
    assert (failed.returncode, passed.returncode) == (3, 0)
    assert "Failed: flagged is 3, which is > 0: " in failed.stderr
    assert "Failed: map" not in failed.stderr
    assert len(strict(failed.stdout)["flagged"]) == 3


def test_a_gate_on_an_undefined_metric_does_not_pass(cli, tmp_path):
    (tmp_path / "s.csv").write_text("id,cat\na,0.2\nb,0.4\n")
    (tmp_path / "y.csv").write_text("id,cat\na,0\nb,0\n")
    done = cli("evaluate", tmp_path / "s.csv", tmp_path / "y.csv", "--fail-if", "map<0.5")
    assert (done.returncode, done.stdout) == (2, "")
    assert "undefined" in done.stderr


def test_a_calibrator_remembers_logits_and_may_lack_a_threshold(cli, data):
    y, p, _ = data
    z = np.log(p) - np.log1p(-p)
    pd.DataFrame(z, pd.Index([f"{row}.jpg" for row in range(1500)], name="image"), NAMES).to_csv("z.csv")
    fitted_on = y[:700].copy()
    fitted_on[10:, 1] = np.nan
    with pytest.warns(UserWarning, match="No threshold"):
        mlcc.Calibrator(logits=True, recall=0.9).fit(z[:700], fitted_on, labels=NAMES).save("c.json")
    printed = strict(cli("evaluate", "z.csv", "labels.csv", "--calibrator", "c.json", "--json").stdout)
    assert printed["uncalibrated"]["ece"] == approx(mlcc.evaluate(y, p).ece)
    assert printed["ece"] < printed["uncalibrated"]["ece"] / 2
    assert (printed["labels_without_decisions"], printed["per_label"]["dog"]["recall"]) == (["dog"], None)
    assert {check["label"]: check["missed"] for check in printed["goal_checks"]} == {
        "cat": False,
        NAMES[2]: False,
    }
    with pytest.warns(UserWarning, match="No threshold"):
        mlcc.Calibrator(logits=True, recall=0.9).fit(z[:10], y[:10], labels=NAMES).save("few.json")
    text = " ".join(cli("evaluate", "z.csv", "labels.csv", "--calibrator", "few.json").stdout.split())
    assert "no threshold for any label" in text and "0 of 0" not in text and "0% precision" not in text


def test_compare_names_the_winner(cli, data):
    arguments = "compare", "sharp.csv", "good.csv", "--truth", "labels.csv", "--group", "patient"
    assert cli(*arguments).stdout.split()[0] == "good.csv"
    printed = strict(cli(*arguments, "--json", "--report", "compare.html").stdout)
    verdicts = {name: found["verdict"] for name, found in printed["differences"]["good"].items()}
    assert (verdicts["ece"], verdicts["log_loss"], verdicts["map"]) == ("better", "better", "within noise")
    assert "<h1>good.csv " in Path("compare.html").read_text(encoding="utf-8")
    assert cli("compare", "good.csv", "good.csv", "--truth", "labels.csv").stdout.startswith(
        "No clear winner"
    )


def test_a_gain_that_calibrating_gives_any_model_is_gone_in_the_calibrated_view(cli, data):
    arguments = "compare", "sharp.csv", "good.csv", "--truth", "labels.csv", "--group", "patient"
    printed = strict(cli(*arguments, "--json").stdout)
    assert (len(printed["better_labels"]["good"]), printed["calibrated"]["better_labels"]["good"]) == (3, [])
    assert abs(printed["calibrated"]["differences"]["good"]["log_loss"]["value"]) < 0.002
    assert cli(*arguments, "--fail-if", "better_labels>0").returncode == 3
    assert cli(*arguments, "--fail-if", "calibrated.better_labels>0").returncode == 0


def test_the_better_ranker_of_music_loses_as_given_and_wins_once_calibrated(cli, shared):
    old, new, truth = (shared / f"data/music/{name}.csv" for name in ("scores", "scores_new", "labels"))
    gates = "--fail-if", "calibrated.worse_labels>0", "--fail-if", "calibrated.log_loss>0.12"
    done = cli("compare", old, new, "--truth", truth, "--group", "artist", *gates)
    headline = " ".join(done.stdout.split())
    assert (done.returncode, headline.split()[0]) == (0, "scores.csv")
    assert f"mlcc calibrate {new} " in headline


@pytest.mark.slow
def test_the_output_fits_a_screen_and_its_next_step_runs(cli, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = (shared / "data/chest-xray" / name for name in ("preds.csv", "labels.csv"))
    lines = cli("evaluate", *files, "--group", "patient", "--by", "view", "--by", "age").stdout.splitlines()
    assert len(lines) <= 31
    assert cli(*shlex.split(lines[-1])[1:]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate good.csv labels.csv --fail-if ece", "in quotes"),
        ("evaluate good.csv labels.csv --fail-if eec>0.1", "Did you mean 'ece'"),
        ("evaluate good.csv labels.csv --fail-if map<80", "plain fractions"),
        ("evaluate good.csv labels.csv --bins 0", "whole number"),
        ("evaluate good.csv labels.csv --group patiant", "patient"),
        ("evaluate good.csv labels.csv --by patient", "--group"),
        ("evaluate good.csv labels.csv --calibrator good.csv", "not a calibrator"),
        ("evaluate good.csv labels.csv --report labels.csv", "would be lost"),
        ("evaluate absent.csv labels.csv", "absent.csv"),
        ("compare good.csv --truth labels.csv", "two scores files"),
        ("compare good.csv sharp.csv --truth labels.csv --report sharp.csv", "would be lost"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, data, arguments, message):
    done = cli(*arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("Error:")) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize("scores", ["scores-excel-de.csv", "scores-pandas.csv"])
def test_the_same_data_in_another_file_gives_the_same_result(cli, shared, scores):
    expected, found = (
        strict(cli("evaluate", shared / "cases" / name, shared / "cases/labels.csv", "--json").stdout)
        for name in ("scores.csv", scores)
    )
    pd.testing.assert_frame_equal(pd.DataFrame(found["per_label"]), pd.DataFrame(expected["per_label"]))
    assert all(found["intervals"][name] == approx(ends) for name, ends in expected["intervals"].items())
