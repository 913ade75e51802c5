"""Using the page as a person would."""

DESKTOP = {"viewport": {"width": 1280, "height": 760}}
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}


def ready(page):
    """Wait until the page takes answers, or has no question."""
    page.wait_for_selector("body:is([data-status=ready], [data-status=idle])")


def press(page, key):
    page.keyboard.press(key)
    ready(page)


def shown_label(page):
    return page.locator("h1 bdi").text_content()


def shown_ids(page):
    return page.locator("#stage img").evaluate_all("images => images.map(image => image.alt)")
