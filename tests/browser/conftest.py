"""A real Chromium that reaches nothing but this machine's loopback address."""

import functools
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import opscope
from tests.browser.driver import View
from tests.chromium import chromium

PATIENCE_MILLISECONDS = 60_000
_NOT_LOCAL = re.compile(r"^(?!file:|blob:|data:|(http|ws)://127\.0\.0\.1:)")

expect.set_options(timeout=PATIENCE_MILLISECONDS / 2)


# Not for the session: while Playwright's event loop runs, other tests could start none of their own.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def new_page(browser):
    """Pages with the same options share a context, as Chromium opens a whole window for each."""

    @functools.cache
    def context_with(**options):
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        context.route(_NOT_LOCAL, lambda route: route.abort())
        context.add_init_script(path=Path(__file__).with_name("probe.js"))
        # The window would close with its last page.
        context.new_page()
        return context

    def new_page(width=1200, height=900, reduced_motion="reduce", color_scheme="light", **options):
        page = context_with(**options).new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(reduced_motion=reduced_motion, color_scheme=color_scheme)
        return page

    return new_page


@pytest.fixture
def saved(new_page, tmp_path):
    """Opens a view, a model or an HTML file as a saved page, offline. Any error or request is a failure."""
    pages, faults = [], []

    def saved(source, script=None, **options):
        path = source
        if not isinstance(source, Path):
            path = tmp_path / f"{len(pages)}.html"
            (source if isinstance(source, opscope.GraphView) else opscope.show(source)).save(path)
        page = new_page(offline=True, **options)
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda it: it.url.startswith((path.as_uri(), "blob:")) or faults.append(it.url))
        if script:
            page.add_init_script(script)
        page.goto(path.as_uri())
        view = View(page.locator(".opscope"))
        view.drawn()
        return view

    yield saved
    for page in pages:
        page.close()
    assert not faults
