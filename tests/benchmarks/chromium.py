"""A headless Chromium that reaches nothing but the loopback address.

It has none of the browser tests' probes, which slow the canvas down.
"""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import ROOT

VIEWPORT = {"width": 1280, "height": 800}
PATIENCE_SECONDS = 120
_NOT_LOCAL = re.compile(r"^(?!file:|blob:|data:|(http|ws)://127\.0\.0\.1:)")


@contextmanager
def new_page(*scripts):
    """A page in a browser of its own. `scripts`, from js/bench, run before each document."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
            # The route below sees neither preconnects nor the browser's own requests.
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
        )
        try:
            context = browser.new_context(viewport=VIEWPORT, service_workers="block")
            context.set_default_timeout(PATIENCE_SECONDS * 1000)
            context.route(_NOT_LOCAL, lambda route: route.abort())
            for script in ("clock.js", *scripts):
                context.add_init_script(path=ROOT / "js" / "bench" / script)
            yield context.new_page()
        finally:
            browser.close()


def open_saved(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector(".opscope[data-state=ready]")
