"""The page of a benchmark."""

import shutil
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pandas as pd
import pytest

from mlcc.benchmark.answer import answer, by_other_measures
from mlcc.benchmark.tables import ALL_COLUMNS, Entry, ResultTable, Row
from tests.report.pages import CELLS_OUT_OF_SIGHT, SMALLEST_TEXT

LINES_OF = "(name, text) => { name.textContent = text; return name.getClientRects().length }"
SAMPLE = Path(__file__).parents[1] / "benchmark/samples/version-1"


def test_it_opens_with_a_ranking_that_links_to_the_runs_and_fits_a_phone(visit, cli, tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "a copy")
    grid, out = folder / "grid.toml", folder / "out"
    text = grid.read_text().replace('["small"]', '["small", "asl", "nll"]')
    grid.write_text(text.replace('test.csv"', 'test.csv"\npaper = "coco"'))
    done = cli("benchmark", grid, "--out", out, "--table", "1", "--only", "model=ssgrl", "--device", "cpu")
    assert done.returncode == 0, done.stderr
    page = visit(out / "tables/1-results/report.html", 360)

    runs = pd.read_csv(out / "results.csv").query("model == 'ssgrl'").sort_values("log_loss")
    rows = page.locator("main section").first.locator("table").first.locator("tbody tr").all()
    assert [row.locator("b").text_content() for row in rows] == list(runs["method"])
    for row, run in zip(rows, runs.itertuples(), strict=True):
        assert row.locator("td").nth(1).text_content() == f"{1000 * run.log_loss:.2f}"
        assert row.locator("td").nth(3).text_content().endswith("†")
        target = Path(url2pathname(urlparse(row.locator("a").evaluate("link => link.href")).path))
        # The sample's own runs were stored without their pages.
        assert target == (out / run.run if run.method == "small" else out / run.run / "report.html")
        assert target.exists()
    said = page.locator("header").text_content()
    assert f"has {len(pd.read_csv(folder / 'data/test.csv'))} rows, and each method ran with 1 seed." in said
    assert "Do not rely on the calibrator" in said
    assert page.locator(".results .n i").all_text_contents() == ["84.0", "3.692", "4.108", "154.069"]
    assert rows[0].locator("b").evaluate(LINES_OF, "penalty") == 1
    assert done.stderr.count("Do not rely on the calibrator") == 1
    assert page.evaluate(SMALLEST_TEXT) >= 10
    assert page.evaluate(CELLS_OUT_OF_SIGHT) == []


BEST, CLOSE, WORSE = Entry(1.0, 1), Entry(1.1, 2, gap=0.1, margin=0.2), Entry(1.3, 2, gap=0.3, margin=0.2)


@pytest.mark.parametrize(
    ("entries", "headline"),
    [
        (
            {"a": [BEST, WORSE], "b": [BEST, WORSE]},
            "The method nll has the lowest log loss, beyond noise, in every setting.",
        ),
        ({"a": [BEST, CLOSE], "b": [CLOSE, BEST]}, "No clear winner"),
        (
            {"a": [WORSE, BEST], "b": [BEST, CLOSE]},
            "No method wins in every setting. By log loss, dclr wins in 1 of 2 settings.",
        ),
        ({"a": [Entry(1.0)]}, "nothing is compared"),
    ],
)
def test_the_headline_follows_the_gaps_and_their_margins(entries, headline):
    rows = {
        model: {
            method: Row(dict.fromkeys(ALL_COLUMNS, entry), {}, dict.fromkeys(range(3), Path()))
            for method, entry in zip(("nll", "dclr"), of_methods, strict=False)
        }
        for model, of_methods in entries.items()
    }
    first = [ResultTable("Results", "digits", 100, ALL_COLUMNS, ["nll", "dclr"], rows)]
    assert headline in answer(first, 0).headline
    assert answer(first, 0).findings == [
        "The test set of digits has 100 rows, and each method ran with 3 seeds."
    ]
    assert ("ECE" in by_other_measures(first)) == (len(rows) > 1)
