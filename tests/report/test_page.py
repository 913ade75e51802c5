"""What all pages share, in a real Chromium."""

import io
import shlex

import numpy as np
import pypdfium2
import pytest
from matplotlib.figure import Figure
from PIL import Image

import mlcc
from benchmarks.simulated_scores import World
from mlcc.report.answer import Answer
from mlcc.report.page import Opening, Section
from mlcc.report.report import Report
from tests.report.pages import (
    ARABIC,
    CELLS_OUT_OF_SIGHT,
    HEBREW,
    KINDS,
    NAMES,
    SCRIPT,
    SMALLEST_TEXT,
    frames,
    open_view,
    shown,
)


@pytest.fixture(scope="module")
def result(pages):
    scores, truth = frames(pages)
    return mlcc.evaluate(truth[NAMES], scores, by=truth.site)


@pytest.fixture(scope="module")
def thousand(tmp_path_factory):
    y, logits, _ = World(200, 1000, slope=2).draw(np.random.default_rng(0))
    path = tmp_path_factory.mktemp("thousand") / "report.html"
    mlcc.evaluate(y, logits, logits=True).to_html(path)
    return path


@pytest.mark.parametrize("width", [1100, 360])
def test_the_answer_comes_first_and_names_stay_text(visit, pages, result, width):
    page = visit(pages / "evaluation.html", width)
    assert page.locator("h1").text_content() == str(result).splitlines()[0]
    assert page.locator("h1").bounding_box()["y"] < 150
    assert shown(page) == list(result.per_label)
    assert page.locator("#slices td").first.text_content() == SCRIPT


def test_sorting_is_by_value_with_undefined_figures_last(visit, pages, result):
    page, rows = visit(pages / "evaluation.html"), result.per_label
    by_ap = sorted(NAMES[:-1], key=lambda name: rows[name]["ap"])
    for heading, expected in [
        ("AP", [*by_ap, NAMES[-1]]),
        ("AP", [*by_ap[::-1], NAMES[-1]]),
        ("Positives", sorted(rows, key=lambda name: rows[name]["positives"])),
        ("Verdict", list(rows)),
    ]:
        page.locator("#labels thead button", has_text=heading).click()
        assert shown(page) == expected
    page.locator("#labels thead button", has_text="Label").click()
    assert [name for name in shown(page) if name.startswith("label")] == ["label 9", "label 10"]


@pytest.mark.parametrize("kind", KINDS)
def test_search_ignores_accents_and_case_and_counts(visit, pages, kind):
    page = visit(pages / f"{kind}.html")
    for typed, found in [
        ("CREME BRU", ["Crème brûlée"]),
        ("strasse", ["Straße 50%"]),
        ("<SCRIPT", [SCRIPT]),
        ("zz", []),
    ]:
        page.fill("#filter", typed)
        assert shown(page) == found
        assert page.locator("#count").text_content() == f"{len(found)} of 14 labels"


@pytest.mark.parametrize("kind", KINDS)
def test_on_a_phone_figures_can_be_read_and_no_column_is_out_of_sight(visit, pages, kind):
    page = visit(pages / f"{kind}.html", 360)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    cells = page.locator("#labels tbody tr").first.locator("[data-heading]")
    assert cells.count() == page.locator("#labels thead .n").count()
    assert all(cell.is_visible() for cell in cells.all())
    open_view(page, SCRIPT)
    assert page.evaluate(SMALLEST_TEXT) >= 10
    assert page.evaluate(CELLS_OUT_OF_SIGHT) == []


@pytest.mark.parametrize("kind", KINDS)
def test_links_lead_to_every_section(visit, pages, kind):
    page = visit(pages / f"{kind}.html")
    links = page.locator("nav a")
    assert links.count() == page.locator("main > section").count()
    for link, section in zip(links.all(), page.locator("main > section").all(), strict=True):
        link.click()
        assert -1 < section.bounding_box()["y"] < 400


def test_the_dark_theme_reaches_the_figures_and_not_the_printer(visit, pages):
    page = visit(pages / "evaluation.html")

    def shades():
        picture = Image.open(io.BytesIO(page.locator("header .chart").screenshot())).convert("L")
        return np.percentile(picture, [0, 50, 100])

    page.emulate_media(color_scheme="dark")
    _, paper, ink = shades()
    assert paper < 40 < 200 < ink
    page.emulate_media(media="print")
    ink, paper, _ = shades()
    assert ink < 70 < 250 < paper


def test_right_to_left_names_leave_the_sentence_in_its_order(visit, tmp_path):
    y, logits, _ = World(2000, 5, commonest=-1, rarest=-2).draw(np.random.default_rng(0))
    names = [f"{word} {number}" for number, word in enumerate([HEBREW, ARABIC] * 2 + [HEBREW])]
    mlcc.evaluate(y, logits + 3, logits=True, labels=names).to_html(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    sentence = page.locator(".finding").first
    lefts = sentence.evaluate(
        """sentence => {
            sentence.style.whiteSpace = "nowrap";
            const range = new Range();
            const leftOf = node => (range.selectNode(node), range.getBoundingClientRect().left);
            const lefts = [...sentence.childNodes].map(leftOf);
            sentence.style.whiteSpace = "";
            return lefts;
        }"""
    )
    assert sentence.locator("bdi").count() == 4
    assert lefts == sorted(set(lefts))


def test_the_next_command_can_be_copied_and_runs(visit, pages, cli, monkeypatch):
    page = visit(pages / "evaluation.html")
    page.locator(".next .copy").click()
    page.wait_for_selector(".copy:text('Copied')")
    page.locator("#filter").press("Control+V")
    _, *arguments = shlex.split(page.input_value("#filter"))
    monkeypatch.chdir(pages)
    assert arguments[:3] == ["calibrate", "scores.csv", "true labels.csv"]
    assert cli(*arguments).returncode == 0
    assert mlcc.Calibrator.load(arguments[arguments.index("--out") + 1]).labels_ == NAMES


def test_a_thousand_labels_stay_light_and_short(visit, thousand):
    page = visit(thousand)
    assert thousand.stat().st_size < 3_000_000
    assert len(shown(page)) == page.locator("#labels tbody tr").count() == 25
    page.fill("#filter", "999")
    assert shown(page) == ["999"]
    page.fill("#filter", "")
    page.click("#all")
    assert len(shown(page)) == 1000
    assert page.evaluate("document.documentElement.scrollHeight") < 8000


def test_the_keyboard_passes_the_table_in_a_few_stops_and_arrows_move_in_it(visit, thousand):
    page = visit(thousand)
    page.click("#all")
    page.locator("#filter").focus()
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("Boolean(document.activeElement.closest('tbody'))"):
            break
    second = shown(page)[1]
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.locator("dialog[open] h2").text_content() == second
    page.keyboard.press("Escape")
    page.wait_for_function("() => !location.hash")
    assert page.evaluate("document.activeElement.textContent") == second
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('#labels')") is None


@pytest.mark.parametrize(("kind", "paper"), [(kind, paper) for kind in KINDS for paper in ("A4", "Letter")])
def test_print_keeps_every_column_at_its_size(visit, pages, kind, paper):
    page = visit(pages / f"{kind}.html")
    document = pypdfium2.PdfDocument(page.pdf(format=paper))
    printed = "".join("".join(sheet.get_textpage().get_text_range() for sheet in document).split())
    for row in page.locator("#labels tbody tr").all():
        assert "".join("".join(row.locator(".n").all_text_contents()).split()) in printed
    # Chromium shrinks a page that is too wide, which would hide an overflow.
    page.emulate_media(media="print")
    page.set_viewport_size({"width": int(document[0].get_width() / 72 * 96 - 24 / 25.4 * 96), "height": 800})
    assert page.evaluate(CELLS_OUT_OF_SIGHT) == []


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_print_has_all_rows_and_the_headings_on_each_sheet(visit, tmp_path, paper):
    world = World(100, 90)
    y, logits, _ = world.draw(np.random.default_rng(0))
    mlcc.evaluate(y, logits, logits=True, labels=world.names).to_html(tmp_path / "page.html")
    document = pypdfium2.PdfDocument(visit(tmp_path / "page.html").pdf(format=paper))
    sheets = [" ".join(sheet.get_textpage().get_text_range().split()) for sheet in document]
    of_table = [text for text in sheets if text.count("too few positives to tell") > 3]
    assert len(of_table) >= 3
    assert all("Claims Delivers Positives AP AUROC" in text for text in of_table)
    verdicts = mlcc.evaluate(y, logits, logits=True, labels=world.names).label_results
    assert all(f"{name} {row['verdict']}" in " ".join(sheets) for name, row in verdicts.items())


def test_without_scripts_every_row_shows(browser, thousand):
    page = browser.new_page(java_script_enabled=False)
    page.goto(thousand.as_uri())
    assert page.locator(".labels tbody tr:visible").count() == 1000
    assert not page.locator("#filter").is_visible()
    page.close()


def test_a_page_of_sections(visit, tmp_path):
    figure = Figure(figsize=(12, 3))
    figure.add_subplot().set_title(SCRIPT)
    sections = [Section(SCRIPT, f"One\n\n{SCRIPT}", figure, [["a", "b"], [SCRIPT, 1.5]]), Section('"><b>')]
    Report(Opening(Answer("fine", SCRIPT, [], "")), sections).write_page(tmp_path / "page.html", SCRIPT)
    page = visit(tmp_path / "page.html", 360)
    assert page.title() == SCRIPT
    assert page.locator("section p").all_text_contents() == ["One", SCRIPT]
    assert page.locator("td").all_text_contents() == [SCRIPT, "1.5"]
    assert page.locator("nav a").all_text_contents() == [SCRIPT, '"><b>']
    assert page.evaluate(SMALLEST_TEXT) >= 10
