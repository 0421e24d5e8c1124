"""Starts the machine's Chromium, or Playwright's own if it has none."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

# The shell is the same engine without a browser's window round each page, and so takes far less time.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")


@contextmanager
def chromium():
    """It looks up no name, so it reaches only the loopback address."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=next(filter(None, map(shutil.which, _PROGRAMS)), None),
            args=["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield browser
        browser.close()
