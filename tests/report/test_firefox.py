"""The pages' scripts and layout, in a second browser."""

import shutil
import socket

import pytest
from marionette_driver import Wait
from marionette_driver.marionette import Marionette

from tests.report.pages import CELLS_OUT_OF_SIGHT, KINDS, SMALLEST_TEXT


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("firefox")
    driver = Marionette(
        bin=program, headless=True, port=port, workspace=str(folder), gecko_log=str(folder / "log")
    )
    driver.start_session()
    yield driver
    driver.quit(in_app=False, clean=True)
    driver.cleanup()


@pytest.mark.parametrize("kind", KINDS)
def test_search_a_view_and_the_narrow_layout(firefox, pages, kind):
    def find(selector):
        return firefox.find_element("css selector", selector)

    firefox.set_window_rect(width=500, height=800)  # as narrow as it goes
    firefox.navigate((pages / f"{kind}.html").as_uri())
    find("#filter").send_keys("CREME")
    assert find("#count").text == "1 of 14 labels"
    find("#labels tbody tr:not(.unmatched) a").send_keys("\ue007")
    Wait(firefox).until(lambda _: find("dialog").is_displayed())
    assert find("dialog h2").text == "Crème brûlée"
    assert find("dialog output").text.startswith("Measured from")
    assert firefox.execute_script(f"return {SMALLEST_TEXT}") >= 10
    assert firefox.execute_script(f"return {CELLS_OUT_OF_SIGHT}") == []
    assert firefox.execute_script("return window.ran", sandbox=None) is None


def test_the_target_moves(firefox, pages):
    firefox.navigate((pages / "calibration.html").as_uri())
    firefox.find_element("id", "target").send_keys("\ue014")  # the right arrow
    assert firefox.find_element("id", "store").get_property("textContent").endswith("--precision 0.8")
    assert firefox.find_element("css selector", "#labels .verdict").text == "precision ≥ 80%"
