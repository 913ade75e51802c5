import pytest
from playwright.sync_api import expect

from tests.report.conftest import browser  # noqa: F401
from tests.web.tabs import DESKTOP, ready

expect.set_options(timeout=30_000)


@pytest.fixture
def open_tab(browser):  # noqa: F811
    """Open an address. Afterwards, check that no tab had an error, ran a planted script or is too wide."""
    pages, errors = [], []

    def opened(address, **device):
        page = browser.new_page(**device or DESKTOP)
        pages.append(page)
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        ready(page)
        return page

    yield opened
    assert errors == []
    for page in pages:
        assert page.evaluate("window.ran") is None
        assert page.evaluate("document.querySelector('main').scrollWidth <= innerWidth")
        page.close()
