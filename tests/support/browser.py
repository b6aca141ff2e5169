"""Fixtures that drive the system's Chromium. A console error fails the test."""

import os
import shutil
from pathlib import Path

import pytest
from django.conf import settings
from playwright.sync_api import expect, sync_playwright

HOW_TO_GET = "install Chromium or Chrome (on Debian: apt-get install chromium), or set CHROMIUM to its path"

# The headless shell is the same engine without windows, which cost CPU to make for every test.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "chrome")
_PLACES = (
    "C:/Program Files/Google/Chrome/Application/chrome.exe",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# Nothing but loopback resolves, so no test can reach Discord or its CDN.
_OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"

# Presses that follow faster than this at one spot count as a double click.
A_MOMENT_MS = 650


def find_chromium():
    found = [os.environ.get("CHROMIUM"), *map(shutil.which, _NAMES), *_PLACES]
    return next((path for path in found if path and Path(path).exists()), None)


@pytest.fixture(scope="session")
def chromium():
    if not find_chromium():
        pytest.skip(f"Chromium is missing: {HOW_TO_GET}")
    expect.set_options(timeout=15_000)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop running in this thread, which Django takes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=[_OFFLINE])
        yield browser
        browser.close()


@pytest.fixture
def new_page(chromium, db):
    """Takes Playwright's context options, such as `java_script_enabled` or `viewport`."""
    contexts, errors = [], []

    def on_console(message):
        # Chromium and htmx report each failed request, and tests ask for those on purpose.
        expected = (
            "Failed to load resource",
            "Response Status Error Code",
            "htmx:sendError",
            "htmx:afterRequest",
        )
        if message.type == "error" and not message.text.startswith(expected):
            errors.append(message.text)

    def make(**options):
        contexts.append(chromium.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", on_console)
        page.on("pageerror", lambda error: errors.append(str(error)))
        return page

    yield make
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def page_for(new_page, client_for, live_server):
    """A page that is signed in as one of the cast. Its `goto` takes a path."""

    def make(who, **options):
        page = new_page(base_url=live_server.url, **options)
        if session := client_for(who).cookies.get(settings.SESSION_COOKIE_NAME):
            page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
        return page

    return make
