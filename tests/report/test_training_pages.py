"""The page of a run."""

import shlex

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import mlcc
from benchmarks.simulated_scores import World
from mlcc.benchmark.datasets.digits import compose
from mlcc.report.thumbnails import attention_over, has_outline
from mlcc.report.training import training_answer
from tests.report.pages import CELLS_OUT_OF_SIGHT, SMALLEST_TEXT, open_view
from tests.training.quick import QUICK


@pytest.mark.parametrize(
    ("settings", "outlined"),
    [
        ({"model": "attention"}, True),
        ({"model": "linear", "method": "nll"}, False),
        (
            {"model": "attention", "method": "nll", "out_of_fold": True, "preset": "frozen", "epochs": 1},
            False,
        ),
    ],
    ids=["attention", "no attention", "out of fold"],
)
def test_a_run_opens_with_its_training_and_shows_its_mistakes(visit, tmp_path, settings, outlined):
    run = mlcc.train(compose(tmp_path, 60, 1)[0], tmp_path / "my run", **QUICK | settings).path
    page = visit(run / "report.html", 360)
    assert "raining" in page.locator("h1").text_content()
    assert page.locator("header h3").first.text_content() == "Training loss"
    assert ("The outline shows" in page.locator("#mistakes").text_content()) == outlined
    truth = pd.read_csv(run / "held_out_labels.csv", index_col=0)
    missed = page.locator("#mistakes ul").last.locator("li").all()
    assert len(missed) == 10
    for item in missed:
        assert truth.loc[item.locator("img").get_attribute("alt"), item.locator("a").text_content()] == 1
    assert open_view(page, missed[0].locator("a").text_content()).locator("img").count()
    assert page.evaluate(SMALLEST_TEXT) >= 10
    assert page.evaluate(CELLS_OUT_OF_SIGHT) == []
    for command in page.locator("header code").all_text_contents():
        assert shlex.split(command)[:3] == ["mlcc", "predict", str(run)]


@pytest.mark.parametrize(
    ("world", "maps", "headline"),
    [
        (World(2000), [0.5, 0.7, 0.8, 0.8], "Training worked"),
        (World(2000), [0.5, 0.9, 0.85, 0.8], "went on too long"),
        (World(2000), [0.5, 0.6, 0.7, 0.8], "stopped while it still helped"),
        (World(100), [0.5, 0.7, 0.83, 0.8], "Training worked"),  # on few rows, such a dip is noise
        (World(2000, slope=0, noise=1), [0.1] * 4, "did not work"),
    ],
)
def test_the_answer_fits_the_history(world, maps, headline):
    history = [{"epoch": at, "loss": 1 / at, "map": value} for at, value in enumerate(maps, 1)]
    assert headline in training_answer(history, world.evaluation(np.random.default_rng(0)), []).headline


@pytest.mark.parametrize(("attended_cells", "is_outlined"), [(3, True), (30, False)])
def test_attention_that_is_spread_over_the_image_gets_no_outline(attended_cells, is_outlined):
    attention = np.random.default_rng(0).permutation(np.where(np.arange(49) < attended_cells, 1.0, 0.1))
    assert has_outline(attention_over(Image.new("RGB", (70, 70)), attention)) == is_outlined
