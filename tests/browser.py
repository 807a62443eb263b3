"""Debian's chromium, or any other on the PATH, driven by Playwright. `make test` installs one."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium")
    assert path, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*FLAGS.split(), "--disable-sync"])


@contextmanager
def watched(browser, origin, **settings):
    """A page that must raise no error, open no dialog and break no policy, and that reaches only one origin.

    What it asks of any other is noted in page.elsewhere, and is not sent.
    """
    with browser.new_context(**settings) as context:
        page, faults = context.new_page(), []
        page.elsewhere = []
        page.set_default_timeout(30_000)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        context.route(
            lambda url: urlsplit(url)[:2] != urlsplit(origin)[:2],
            lambda route: (page.elsewhere.append(route.request.url), route.abort()),
        )
        yield page
        assert faults == []


def check_look(page, name):
    """Nothing sticks out sideways. With SCREENSHOTS set to a folder, a picture of the page goes there."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
