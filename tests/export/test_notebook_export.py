"""Real nbconvert, with the commands and the tag of docs/teaching.md, and its pages in Chromium, offline."""

import base64
import re
import shlex
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect, sync_playwright

from tests.support import ROOT

PAGE = (ROOT / "docs" / "teaching.md").read_text(encoding="utf-8")
TO_HTML, TO_LATEX = re.findall(r"^jupyter (nbconvert .*)", PAGE, re.MULTILINE)
[IFRAME] = re.findall(r"^<iframe.*", PAGE, re.MULTILINE)
PATIENCE_MILLISECONDS = 60_000
CELLS = (
    "import opscope\nview = opscope.show(opscope.examples.resnet())\nview",
    "view.tour(['First step', 'Second step'])\nview.save('resnet.html')",
    f"%%html\n{IFRAME}",
)


def new_lecture():
    slide = {"slideshow": {"slide_type": "slide"}}
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell, metadata=slide) for cell in CELLS])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder with a lecture that was run, and saved with its widget state."""
    folder = tmp_path_factory.mktemp("lecture")
    notebook = NotebookClient(new_lecture(), resources={"metadata": {"path": folder}}).execute()
    assert notebook.metadata.widgets
    nbformat.write(notebook, folder / "lecture.ipynb")
    return folder


@pytest.fixture(scope="module")
def picture(saved):
    return nbformat.read(saved / "lecture.ipynb", as_version=4).cells[0].outputs[1].data["image/png"]


@pytest.fixture(scope="module")
def open_offline():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND"],
        )

        def open_offline(path):
            page = browser.new_page(offline=True)
            page.set_default_timeout(PATIENCE_MILLISECONDS)
            page.route(re.compile("^(?!file:|blob:)"), lambda route: route.abort())
            page.goto(path.as_uri())
            return page

        yield open_offline
        browser.close()


def convert(command, folder):
    subprocess.run([sys.executable, "-m", *shlex.split(command)], cwd=folder, check=True)


def assert_shows_picture_and_live_view(page, picture):
    image = page.locator(".jp-OutputArea img")
    assert image.is_visible()
    expect(page.get_by_text("<GraphView")).to_be_hidden()
    assert image.evaluate("image => image.naturalHeight") > 300
    assert image.get_attribute("src") == f"data:image/png;base64,{picture}"

    # Chromium paints no frame that is off the screen.
    page.locator("iframe").scroll_into_view_if_needed()
    view = page.frame_locator("iframe").locator(".opscope[data-state=ready]")
    view.get_by_role("button", name="Next", exact=True).click()
    expect(view.get_by_role("region", name="Tour")).to_contain_text(
        "Second step", timeout=PATIENCE_MILLISECONDS
    )
    assert int(view.get_attribute("data-boxes")) > 5


def test_a_notebook_saved_with_widget_state(saved, picture, open_offline):
    convert(TO_HTML, saved)
    assert_shows_picture_and_live_view(open_offline(saved / "lecture.html"), picture)


def test_a_notebook_saved_without_widget_state(saved, picture, open_offline):
    notebook = nbformat.read(saved / "lecture.ipynb", as_version=4)
    del notebook.metadata["widgets"]
    nbformat.write(notebook, saved / "stateless.ipynb")
    convert(TO_HTML.replace("lecture", "stateless"), saved)
    assert_shows_picture_and_live_view(open_offline(saved / "stateless.html"), picture)


def test_a_notebook_that_nbconvert_executes(tmp_path, picture, open_offline):
    nbformat.write(new_lecture(), tmp_path / "lecture.ipynb")
    convert(f"{TO_HTML} --execute", tmp_path)
    assert_shows_picture_and_live_view(open_offline(tmp_path / "lecture.html"), picture)


def test_slides(saved, picture, open_offline):
    convert(TO_HTML.replace("--to html", "--to slides"), saved)
    page = open_offline(saved / "lecture.slides.html")
    assert page.locator(".slides > section").count() == len(CELLS)
    assert_shows_picture_and_live_view(page, picture)


def test_latex_includes_the_picture(saved, picture):
    convert(TO_LATEX, saved)
    [included] = re.findall(r"\\adjustimage.*\{(.*\.png)\}", (saved / "lecture.tex").read_text())
    assert (saved / included).read_bytes() == base64.b64decode(picture)
