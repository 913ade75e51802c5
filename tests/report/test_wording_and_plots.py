import numpy as np
import pytest
from matplotlib.figure import Figure

import mlcc
from benchmarks.simulated_scores import World
from mlcc import report
from mlcc.report import terminal
from mlcc.report.answer import answer


@pytest.mark.parametrize(
    ("world", "headline", "finding"),
    [
        (World(3000), "no fault was found.", "chance alone would give calibrated scores"),
        (World(2000, rarest=-12), " of 10 labels.", "too few positives to tell"),
        (World(20), "too few positives to tell", "Over all labels"),
        (World(100, 200, shift=0.5), "taken together the scores are off", "times what chance alone"),
        (World(3000, shift=-12), "for 10 of 10 labels", "in its scores from "),
    ],
)
def test_the_answer_fits_the_scores(world, headline, finding):
    said = answer(world.evaluation(np.random.default_rng(1)))
    assert headline in said.headline
    assert finding in " ".join(said.findings)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("y", "scores"),
    [([[0] * 6], [[0.0] * 6]), ([[1, 0] * 3, [0, np.nan] * 3], [[1.0, 1.0] * 3, [0.0, 0.5] * 3])],
    ids=["one row of nothing", "hard decisions"],
)
def test_degenerate_data_gives_a_page_without_nan(tmp_path, y, scores):
    for result in (mlcc.evaluate(y, scores, by=range(len(y))), mlcc.compare(y, {"a": scores, "b": scores})):
        result.to_html(tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert not {"nan", "nan%", "None"} & set(
            (page + str(result)).replace("<", " ").replace(">", " ").split()
        )


def test_every_plot_draws_its_figures_on_the_given_axes():
    y, logits, _ = World(500, 4).draw(np.random.default_rng(0))
    comparison = mlcc.compare(y, {"a": logits, "b": 2 * logits}, logits=True)
    result, ece = comparison.models["b"], comparison.differences["b"]["ece"]
    bins, worst = result.reliability, next(iter(result.per_label.values()))
    reliability, claims, rarity, differences = Figure().subplots(4)
    assert report.plot_reliability(bins, ax=reliability) is reliability
    assert np.allclose(reliability.lines[-1].get_xydata().T, [bins.claimed, bins.observed])
    assert list(report.plot_claims(result, ax=claims).lines[0].get_xdata()) == [
        worst["claimed"],
        worst["observed"],
    ]
    assert sum(len(dots.get_offsets()) for dots in report.plot_rarity(result, ax=rarity).collections) == 4
    assert list(report.plot_differences(comparison, "ece", ax=differences).lines[1].get_xdata()) == [
        ece.low,
        ece.high,
    ]


def test_terminal_columns_line_up_around_wide_characters_and_line_breaks():
    lines = terminal.table([["Label", "AP"], ["猫猫猫", "0.5"], ["a\nb", "10.25"]]).splitlines()
    assert lines == ["Label      AP", "------  -----", "猫猫猫    0.5", "a b     10.25"]
