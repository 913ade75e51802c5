"""The calibration page shows for each goal what its command then stores."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import mlcc
from tests.report.pages import NAMES, frames, shown, table
from tests.sparse.simulated import as_dicts, as_names, world


def choose(page, goal, step):
    page.select_option("#kind", label=goal)
    page.locator("#target").fill(str(step))
    return page.locator("#store").text_content()


def thresholds(page, heading):
    words = {"–": None, "never": 2.0}
    return {
        name: words[text] if (text := row[heading]) in words else float(text)
        for name, row in table(page).items()
    }


@pytest.mark.parametrize(
    ("goal", "step", "flags"),
    [
        ("A promised precision", 1, "--precision 0.5"),
        ("A promised recall", 3, "--recall 0.9"),
        ("A promised specificity", 2, "--specificity 0.95"),
        ("The cost of a miss", 3, "--miss-cost 5"),
    ],
)
def test_a_moved_target_shows_what_its_command_stores(
    visit, pages, cli, monkeypatch, tmp_path, goal, step, flags
):
    page = visit(pages / "calibration.html")
    command = choose(page, goal, step)
    assert command == f"mlcc calibrate scores.csv 'true labels.csv' --out c.json {flags}"
    assert "does not hold this goal yet" in page.locator("#state").text_content()
    monkeypatch.chdir(pages)
    stored = json.loads(cli(*shlex.split(command)[1:], "--json").stdout)["per_label"]
    cuts, rows, (scores, truth) = thresholds(page, "Score ≥"), table(page), frames(pages)
    assert cuts == {name: row["threshold"] for name, row in stored.items()}
    for name, cut in thresholds(page, "Calibrated p ≥").items():
        assert cut is cuts[name] or cut == pytest.approx(stored[name]["calibrated_threshold"], rel=1e-5)
    for name in NAMES[:-1]:
        if cuts[name] is None:
            assert rows[name]["verdict"] == "no threshold"
            assert stored[name]["no_threshold"] in page.locator("#labels tr", has_text=name).text_content()
            continue
        assert ("≥" in rows[name]["verdict"]) == goal.startswith("A promised")
        yes, true = scores[name] >= 0.5, truth[name] == 1
        assert rows[name]["Precision before"] == f"{true[yes].mean():.0%}"
        assert rows[name]["Recall before"] == f"{yes[true].mean():.0%}"
        assert rows[name]["Measured recall"] == f"{stored[name]['recall']:.0%}"
        assert rows[name]["Measured precision"] == f"{stored[name]['precision']:.0%}"
    marked = page.locator("#labels tbody tr").evaluate_all("rows => rows.map(row => row.dataset.cut)")
    expected = [row["calibrated_threshold"] for row in stored.values() if row["threshold"] is not None]
    assert sorted(float(cut) for cut in marked if cut) == pytest.approx(sorted(expected), rel=1e-5)
    printed = " ".join(cli(*shlex.split(command)[1:]).stdout.split())
    assert page.locator("#summary").text_content().partition(". ")[2] in printed


def test_it_opens_on_the_stored_goal_and_can_return_to_it(visit, pages):
    page = visit(pages / "calibration.html")
    first, order = table(page), shown(page)
    step = page.input_value("#target")
    assert page.locator("#target-text").text_content() == "75%"
    has_none = [row["verdict"] == "no threshold" for row in first.values()]
    assert has_none == sorted(has_none) and any(has_none) and not all(has_none)
    choose(page, "A promised recall", 0)
    assert table(page) != first
    choose(page, "A promised precision", step)
    assert (table(page), shown(page)) == (first, order)
    assert page.locator("#labels tr[data-other-goal]").count() == 0


def test_sorting_and_searching_last_through_a_move(visit, pages):
    page = visit(pages / "calibration.html")
    page.locator("#labels thead button", has_text="Score").click()
    page.fill("#filter", "a")
    choose(page, "A promised recall", 2)
    cuts = thresholds(page, "Score ≥")
    listed = [cuts[name] for name in shown(page) if cuts[name] is not None]
    assert len(listed) > 3 and listed == sorted(listed)


def calibrators():
    rng = np.random.default_rng(0)
    z = rng.normal(-1, 2.5, (400, 3))
    y = pd.DataFrame(rng.logistic(size=z.shape) < z, columns=["cat", "dog", "owl"]).astype(int)
    logits, (true, listed) = pd.DataFrame(2 * z, columns=y.columns), world(500, 12, 4)
    hierarchy = {"cat": "pet", "dog": "pet", "s0": "s1"}
    return {
        "logits": ({"logits": True, "f1": True}, logits, y),
        "joint": ({"logits": True, "curve": "joint"}, logits, y),
        "hierarchy": ({"logits": True, "hierarchy": hierarchy}, logits, y),
        "top-k": ({"sparse": True, "curve": "ranked"}, as_dicts(listed), as_names(true)),
    }


@pytest.mark.parametrize("kind", calibrators())
def test_from_python_it_offers_python_and_says_which_scale_decides(visit, tmp_path, kind):
    settings, y_score, y_true = calibrators()[kind]
    mlcc.Calibrator(**settings).assess(y_score, y_true).to_html(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    for goal, step in (("A promised precision", 0), ("The cost of a miss", 2)):
        names = {"mlcc": mlcc, "y_score": y_score, "y_true": y_true, "hierarchy": settings.get("hierarchy")}
        exec(choose(page, goal, step), names)
        fitted = names["calibrator"]
        on_calibrated = "the calibrated probability reaches" in page.locator(".wording").text_content()
        assert on_calibrated == (kind != "logits" and goal == "The cost of a miss")
        cuts = thresholds(
            page, "Calibrated p ≥" if on_calibrated else "Score ≥" if kind == "top-k" else "Logit ≥"
        )
        expected = [None if np.isnan(value) else value for value in fitted.thresholds_]
        assert any(expected)
        assert cuts == dict(zip(fitted.labels_, expected, strict=True))


def test_weighted_rows_show_only_their_own_goal(visit, tmp_path):
    settings, scores, y = calibrators()["logits"]
    weights = np.arange(len(y)) % 3 + 1
    mlcc.Calibrator(**settings).assess(scores, y, sample_weight=weights).to_html(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.locator("#kind option").all_text_contents() == ["The best F1 for each label"]
    assert not page.locator("#target").is_visible()


@pytest.mark.parametrize("goal", [{"precision": 0.7, "recall": 0.8}, {"goals": {"cat": {"recall": 0.8}}}])
def test_goals_that_no_slider_can_move_are_shown_as_stored(visit, tmp_path, goal):
    _, scores, y = calibrators()["logits"]
    assessment = mlcc.Calibrator(logits=True, **goal).assess(scores, y)
    assessment.to_html(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.locator("#kind option").count() == 1
    assert "recall ≥ 80%" in table(page)["cat"]["verdict"]
    lowest_yes_or_referral = thresholds(page, "No below" if "recall" in goal else "Logit ≥")
    assert lowest_yes_or_referral == dict(zip(y.columns, assessment.calibrator.no_below_, strict=True))


def test_slices_show_each_threshold(visit, tmp_path):
    _, scores, y = calibrators()["logits"]
    assessment = mlcc.Calibrator(logits=True, recall=0.8).assess(scores, y, by=np.arange(len(y)) % 2)
    assessment.to_html(tmp_path / "page.html")
    text = visit(tmp_path / "page.html").locator("#thresholds").text_content()
    for name in assessment.calibrator.slices_:
        assert all(f"{value:.10g}" in text for value in assessment.calibrator.for_slice(name).thresholds_)


def test_in_the_terminal_the_labels_with_a_threshold_come_first(pages, caplog):
    scores, truth = frames(pages)
    assessment = mlcc.Calibrator(precision=0.75).assess(scores, truth[NAMES])
    caplog.set_level("DEBUG", "mlcc")
    rows = str(assessment).split("Yes if")[1].split("\n\n")[0].splitlines()[2:]
    has_none = [row.endswith("–") for row in rows if not row.startswith("…")]
    assert has_none == sorted(has_none) and any(has_none)
