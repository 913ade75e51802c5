"""Seeded simulations. benchmarks/verdicts.py runs larger ones."""

from collections import Counter
from functools import partial

import numpy as np
import pytest

import mlcc
from benchmarks.score_sets import read_score_set
from benchmarks.simulated_scores import World
from benchmarks.verdicts import CALIBRATED, PLANTED, planted_verdicts, redrawn, share_flagged
from mlcc.data.pairs import read_scored
from mlcc.metrics.evaluation import Evaluation


def label_of(bands):
    """True labels and scores, from (rows, score, positives) for each band."""
    y = np.concatenate([np.arange(rows) < positives for rows, _, positives in bands])
    return y, np.repeat([score for _, score, _ in bands], [rows for rows, _, _ in bands])


def judged(*bands):
    return mlcc.evaluate(*label_of(bands), labels=["cat"]).per_label["cat"]


@pytest.mark.parametrize(
    "name",
    [
        "1,000 rows, 1 label",
        "1,000 rows, 40 labels, many rare",
        "Ties: 0.05, 0.45, 0.55 and 0.95",
        "100 groups of 10 copies",
        "10 groups of 100",
        "101 groups, one with 40% of the rows",
    ],
)
def test_calibrated_scores_are_flagged_in_at_most_5_percent_of_data_sets(name):
    assert share_flagged(CALIBRATED[name], 150) <= 0.05


def test_real_scores_with_redrawn_true_labels_are_seldom_flagged(shared):
    assert share_flagged(partial(redrawn, scored=read_score_set("tox21", shared / "data")), 100) <= 0.05


def test_grouped_rows_get_false_flags_unless_the_groups_are_named():
    assert share_flagged(partial(World(group_size=10, within=1).evaluation, use_groups=False), 20) > 0.5


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ({"slope": 2}, "overconfident"),
        ({"shift": 1}, "overconfident"),
        ({"slope": 2, "group_size": 5}, "overconfident"),
        ({"slope": 0.5}, "underconfident"),
        ({"shift": -1}, "underconfident"),
        ({"shift": -12}, "underconfident"),  # no score reaches 0.5
    ],
)
def test_real_faults_are_found_and_named(fault, verdict):
    rng = np.random.default_rng(0)
    results = [World(3000, **fault).evaluation(rng) for _ in range(5)]
    rows = [row for result in results for row in result.per_label.values()]
    assert Counter(row["verdict"] for row in rows)[verdict] >= 42
    # A rare label's few high scores may show no gap. Its low scores, which err the other way, then name it.
    assert all(row["fault"] in (None, "low") for row in rows if row["verdict"] != verdict)


def test_verdicts_need_size_and_evidence_and_come_worst_first():
    rates = {"slightly off": 0.88, "off": 0.7, "far off": 0.3, "rare": 0.0001}
    y = np.arange(50_000)[:, None] < 50_000 * np.array(list(rates.values()))
    result = mlcc.evaluate(y, np.broadcast_to([0.9, 0.9, 0.9, 0.0001], y.shape), labels=rates)
    assert [(name, row["verdict"]) for name, row in result.per_label.items()] == [
        ("far off", "overconfident"),
        ("off", "overconfident"),
        ("slightly off", "no fault found"),
        ("rare", "too few positives to tell"),
    ]


@pytest.mark.parametrize("fault", list(PLANTED)[:-1])
def test_one_gross_fault_among_sound_labels_is_found(fault):
    bands, right = PLANTED[fault]
    assert set(planted_verdicts(bands, 3)) <= ({right} if right else {"overconfident", "underconfident"})


@pytest.mark.parametrize(
    ("bands", "verdict", "evidence"),
    [
        ([(200, 0.95, 110), (200, 0.55, 190)], "overconfident", (0.95, 0.95, 200, 0.95, 0.55)),
        ([(100, 0.49, 90)], "underconfident", (0.49, 0.49, 100, 0.49, 0.9)),
        # A gap from 0.5 up that may be chance does not name the fault, nor does one that is dwarfed.
        ([(3000, 0.1, 30), (20, 0.7, 16)], "overconfident", (0.1, 0.1, 3000, 0.1, 0.01)),
        ([(3000, 0.1, 900), (20, 0.7, 12)], "underconfident", (0.1, 0.1, 3000, 0.1, 0.3)),
        ([(3000, 0.3, 15), (100, 0.9, 100)], "overconfident", (0.3, 0.3, 3000, 0.3, 0.005)),
        # Too extreme on both sides
        ([(3000, 0.01, 150), (200, 0.95, 160)], "overconfident", (0.95, 0.95, 200, 0.95, 0.8)),
        # Far off, on too few rows
        ([(3000, 0.1, 300), (10, 0.58, 3)], "possible fault", (0.58, 0.58, 10, 0.58, 0.3)),
    ],
)
def test_a_verdict_shows_the_scores_that_it_rests_on(bands, verdict, evidence):
    row = judged(*bands)
    assert row["verdict"] == verdict
    assert list(row["evidence"][0].values()) == pytest.approx(evidence)


def test_only_a_label_with_few_positives_is_said_to_have_too_few():
    far_off = (10, 0.58, 3)
    assert judged((100, 0.1, 10), far_off)["verdict"] == "too few positives to tell"
    assert judged((170, 0.1, 17), far_off)["verdict"] == "possible fault"


def test_one_surprise_at_a_score_of_0_or_1_is_no_fault():
    assert judged((168, 0.0, 1))["verdict"] == "too few positives to tell"
    assert judged((1, 1.0, 0), (200, 0.7, 140))["verdict"] == "no fault found"


def test_a_gap_between_tiny_rates_is_not_the_worst():
    tiny, gross = label_of([(20_000, 0.0002, 30)]), label_of([(19_000, 0.0, 0), (1000, 0.9, 650)])
    result = mlcc.evaluate(*map(np.column_stack, zip(tiny, gross, strict=True)), labels=["tiny", "gross"])
    assert result.flagged == ["gross", "tiny"]


@pytest.mark.parametrize(
    ("case", "flagged"), [("verdict-miss", ["cancels", "low_side"]), ("verdict-direction", ["cat"])]
)
def test_the_hard_cases_are_overconfident(shared, case, flagged):
    folder = shared / "cases/numbers" / case
    result = Evaluation(read_scored(folder / "s.csv", folder / "y.csv"))
    assert result.flagged == flagged
    assert {result.per_label[name]["verdict"] for name in flagged} == {"overconfident"}


def test_a_few_patients_cannot_clear_a_label(shared):
    edema = Evaluation(read_score_set("chest-xray", shared / "data")).per_label["Edema"]
    assert (round(edema["claimed"], 2), round(edema["observed"], 2)) == (0.58, 0.2)
    assert edema["verdict"] == "possible fault"
