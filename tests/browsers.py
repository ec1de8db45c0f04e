"""A real headless browser: Chromium, or Firefox where FAROUT_BROWSER says so."""

import os
import shutil

import pytest

# Without these, Chromium calls its maker's servers at every start.
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}


@pytest.fixture(scope="module")
def browser():
    """One for each module: Playwright's event loop must have ended before a test runs a Prefect flow."""
    name = os.environ.get("FAROUT_BROWSER", "chromium")
    path = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if path is None:
        pytest.skip(f"there is no {name} on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if name == "firefox":  # this channel drives a stock Firefox, over WebDriver BiDi
            yield playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(executable_path=path, args=QUIET.split())


class Tab:
    """A page, with the messages, errors and dialogs (`faults`) and the requests since it was last reset."""

    def __init__(self, page):
        self.page, self.faults, self.requests = page, [], []
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))

    def reset(self, width, height):
        self.page.goto("about:blank")
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.emulate_media(media="null")
        self.faults, self.requests = [], []
        return self.page


@pytest.fixture(scope="module")
def tab(browser):
    """One for all of a module's tests, since a new page takes longer than most of them."""
    return Tab(browser.new_page())
