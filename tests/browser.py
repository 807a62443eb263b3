"""Debian's Chromium and Firefox, or any others on the PATH, driven by Playwright. make installs them."""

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
def firefox():
    from playwright.sync_api import sync_playwright

    path = shutil.which("firefox-esr") or shutil.which("firefox")
    assert path, "these tests need firefox on the PATH"
    with sync_playwright() as playwright:
        yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)


@contextmanager
def watched(browser, origin, **settings):
    """A page that must raise no error, open no dialog and break no policy, and that reaches only one origin.

    What it asks of any other is noted in page.elsewhere, and is not sent.
    """
    if browser.browser_type.name == "firefox":  # which emulates no device
        settings = {name: settings[name] for name in settings.keys() & {"viewport"}}
        settings |= dict.fromkeys(["color_scheme", "reduced_motion", "forced_colors", "contrast"], "null")
    with browser.new_context(**settings) as context:
        page, faults = context.new_page(), []
        page.elsewhere = []
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: faults.append(error))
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
