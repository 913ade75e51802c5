"""Seeded simulations. benchmarks/intervals.py runs larger ones."""

import numpy as np
import pytest
from pytest import approx

import mlcc
from benchmarks.intervals import WORLDS, simulated, simulated_pairs, summary
from benchmarks.simulated_scores import World
from mlcc.metrics.intervals import resampled


def coverage(outcomes):
    return {name: share for name, (share, _) in summary(outcomes).items()}


@pytest.mark.parametrize(
    "world",
    [
        World(600, 4, rarest=-4),
        World(600, 4, slope=1.6, rarest=-4),
        World(800, 4, 1.6, group_size=5, rarest=-4),
    ],
    ids=["calibrated", "overconfident", "grouped"],
)
@pytest.mark.slow
def test_intervals_cover_about_95_percent_of_the_time(world):
    covered = coverage(simulated(world, 150))
    assert min(covered.values()) >= 0.9, covered  # three standard errors under 95%
    assert 0.93 <= np.mean(list(covered.values())) <= 0.98, covered


@pytest.mark.parametrize("world", ["One of 101 groups has 40%", "0.6% positive"])
@pytest.mark.slow
def test_intervals_hold_with_one_large_group_and_with_rare_labels(world):
    covered = coverage(simulated(WORLDS[world], 100, entries=500_000))
    assert min(covered.values()) >= 0.88, covered


def test_uneven_groups_are_pointed_out():
    y, logits, groups = WORLDS["One of 101 groups has 40%"].draw(np.random.default_rng(0))
    said = " ".join(str(mlcc.evaluate(y, logits, logits=True, groups=groups)).split())
    assert "so uneven that all 101 count as about 6. So the intervals are rough" in said


@pytest.mark.parametrize("seed", range(25))
def test_an_interval_holds_its_estimate_and_keeps_to_its_metrics_range(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(3, 40), rng.integers(1, 4)
    y, groups = rng.random(shape) < rng.random(), rng.integers(rng.integers(2, 30), size=shape[0])
    y[0], y[1] = True, False
    models = {"sharp": np.abs(y - 0.01 * rng.random(shape)), "wrong": rng.random(shape).round(1) * ~y}
    result = mlcc.compare(y, models, groups=groups)
    figures = [
        (name, 0, getattr(model, name), *ends)
        for model in result.models.values()
        for name, ends in model.intervals.items()
    ] + [(name, -1, d.value, d.low, d.high) for name, d in result.differences["wrong"].items()]
    for name, least, value, low, high in figures:
        most = np.inf if name in ("log_loss", "row_brier") else 1
        assert np.isnan(low) or (least and -most) <= low <= value <= high <= most, name


def test_a_third_model_does_not_move_the_difference_of_two():
    world, rng = World(300, 3, noise=0.5), np.random.default_rng(0)
    y, logits, _ = world.draw(rng)
    a, b, c = (world.scores(logits, rng) for _ in range(3))
    alone = mlcc.compare(y, {"a": a, "b": b}).differences["b"]
    assert mlcc.compare(y, {"a": a, "c": c, "b": b}).differences["b"] == alone
    assert mlcc.compare(y, {"c": c, "b": b, "a": a}).between("b", "a") == alone


@pytest.mark.slow
def test_paired_intervals_cover_the_true_difference():
    covered = coverage(simulated_pairs(World(500, 3, rarest=-4), 120))
    assert min(covered.values()) >= 0.89, covered


def test_pairing_finds_a_difference_that_separate_intervals_hide():
    world, rng = World(1000, 5, noise=0.6), np.random.default_rng(0)
    y, logits, _ = world.draw(rng)
    result = mlcc.compare(y, {"clean": World().scores(logits, rng), "noisy": world.scores(logits, rng)})
    clean, noisy = (model.intervals["log_loss"] for model in result.models.values())
    assert noisy[0] < clean[1]
    assert result.differences["noisy"]["log_loss"].verdict == "worse"
    assert result.between("clean", "noisy")["log_loss"].verdict == "better"


def test_weights_give_what_resampling_the_rows_gives():
    rng = np.random.default_rng(0)
    p = rng.random((120, 1)).round(1)
    y = np.where(rng.random(p.shape) < 0.1, np.nan, rng.random(p.shape) < p)
    result = mlcc.evaluate(y, p, groups=np.arange(120) // 3)
    scored, bootstrap = result.scored, result.uncertainty.bootstrap
    rankings = resampled._label_rankings(next(scored.columns()), scored.row_weights(), bootstrap)
    weighted = dict(zip(("map", "map_voc", "auroc"), rankings, strict=True))
    for draw in range(5):
        rows = np.repeat(np.arange(120), bootstrap.weights[bootstrap.unit, draw].astype(int))
        again = mlcc.evaluate(y[rows], p[rows])
        assert all(
            values[draw] == approx(getattr(again, name), abs=1e-6) for name, values in weighted.items()
        )
        # An error is the resamples' mean less the resample.
        for name, errors in resampled.losses(result.statistics, bootstrap).items():
            centre = getattr(result, name) + errors.draws[1, 0] - errors.draws[0, 0]
            assert centre - errors.draws[0, draw] == approx(getattr(again, name))


def test_bands_cover_the_true_rate_in_grouped_rows():
    rng, world = np.random.default_rng(0), World(2000, 4, group_size=5, within=0.9, rarest=-3)
    diagrams = [world.evaluation(rng).reliability for _ in range(30)]
    assert (
        0.92
        <= np.mean([(bins.low <= bins.claimed) & (bins.claimed <= bins.high) for bins in diagrams])
        <= 0.98
    )


def test_one_group_gives_no_intervals():
    result = mlcc.evaluate([0, 1, 1], [0.2, 0.7, 0.4], groups=["a"] * 3)
    assert result.to_dict()["intervals"]["ece"] == [None, None]
    assert "One group gives no intervals." in str(result)
