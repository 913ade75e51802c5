"""What a reader of a page must be able to do: tell names apart, find any label, scroll, tab and print."""

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from scipy import sparse

import mlcc
from benchmarks.simulated_scores import World
from mlcc.report.names import label_url
from tests.report.pages import NAMES, SMALLEST_TEXT, shown

FRACTURES = [
    f"Fracture of shaft of {side} femur, initial encounter for closed fracture" for side in ("left", "right")
]


@pytest.fixture(scope="module")
def fractures(tmp_path_factory):
    y, logits, _ = World(2000, 2, commonest=-1, rarest=-2).draw(np.random.default_rng(0))
    path = tmp_path_factory.mktemp("fractures") / "page.html"
    mlcc.evaluate(y, logits + 3, logits=True, labels=FRACTURES).to_html(path)
    return path


def printed(page):
    sheets = pypdfium2.PdfDocument(page.pdf())
    return " ".join(" ".join(sheet.get_textpage().get_text_range().split()) for sheet in sheets)


@pytest.mark.parametrize("width", [1100, 360])
def test_long_names_are_whole_in_sentence_and_chart_and_lead_to_their_views(visit, fractures, width):
    page = visit(fractures, width)
    for name in FRACTURES:
        lines = page.locator(f'header .chart a[href="{label_url(name)}"]').all_text_contents()
        assert " ".join(lines).startswith(name)
    assert page.evaluate(SMALLEST_TEXT) >= 10
    in_sentence = page.locator(".finding a")
    assert set(in_sentence.all_text_contents()) == set(FRACTURES)
    name = in_sentence.first.text_content()
    in_sentence.first.click()
    assert page.locator("dialog[open] h2").text_content() == name


def test_search_takes_words_in_any_order(visit, fractures):
    page = visit(fractures)
    page.fill("#filter", "closed  LEFT femur")
    assert shown(page) == FRACTURES[:1]


def test_every_label_of_top_k_scores_can_be_found(visit, tmp_path):
    rng, n_labels = np.random.default_rng(0), 1500
    scores = sparse.random(400, n_labels, density=0.01, format="csr", random_state=0)
    y = (scores.toarray() > rng.random(scores.shape)).astype(int)
    names = [f"subject {label:04} x" for label in range(n_labels)]
    mlcc.evaluate(sparse.csr_matrix(y), scores, labels=names, sparse=True).to_html(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    page.fill("#filter", "subject x")
    assert page.locator("#count").text_content() == "1,500 of 1,500 labels"
    name = page.locator("#others .name").first.text_content()
    page.fill("#filter", name)
    label = names.index(name)
    yes = scores[:, label].toarray().ravel() >= 0.5
    figures = pd.Series([page.locator("#others span").text_content()]).str.findall(r"\d+")[0]
    assert list(map(int, figures)) == [y[:, label].sum(), yes.sum(), y[yes, label].sum()]
    for mistaken in set(page.locator("#mistakes a").all_text_contents()):
        page.fill("#filter", mistaken)
        assert page.locator("#every-label a:visible").all_text_contents() == [mistaken]


def test_print_has_folded_tables_and_the_rows_that_a_search_hid(visit, pages):
    page = visit(pages / "evaluation.html")
    before = printed(page)
    page.fill("#filter", "brûlée")
    assert printed(page) == before
    of_slice = page.locator("#slices details").last.locator("tbody tr", has_text="Crème brûlée")
    assert " ".join(" ".join(of_slice.locator(".n").all_text_contents()).split()) in before
    assert page.locator("details[open]").count() == 0


@pytest.mark.parametrize("kind", ["evaluation", "calibration"])
def test_column_headings_stay_in_sight(visit, pages, kind):
    page = visit(pages / f"{kind}.html")
    page.locator("#labels tbody tr").nth(len(NAMES) // 2).evaluate("row => row.scrollIntoView()")
    assert page.locator("#labels thead th").first.evaluate(
        """heading => {
            const { left, top } = heading.getBoundingClientRect();
            return top >= 0 && heading.contains(document.elementFromPoint(left + 5, top + 5));
        }"""
    )


def test_a_card_on_a_phone_keeps_its_first_heading(visit, pages):
    first = visit(pages / "evaluation.html", 360).locator("#slices .wide td").first
    assert first.evaluate("cell => getComputedStyle(cell, '::before').content") == '"Slice"'


def test_the_keyboard_reaches_the_links_under_mistakes(visit, pages):
    page = visit(pages / "evaluation.html")
    links = page.locator("#mistakes a")
    links.first.focus()
    page.keyboard.press("Tab")
    assert links.nth(1).evaluate("link => link === document.activeElement")
