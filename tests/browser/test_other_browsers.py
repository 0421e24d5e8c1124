"""The core of the view in Firefox and in WebKit, Safari's engine: a page opened from disk, and JupyterLab."""

import base64
import io
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

import opscope
from opscope import examples
from tests.browser import webdriver
from tests.browser.driver import UNTIL_STILL, eventually
from tests.browser.hosts import Notebook, jupyter_server, open_notebook

PROBE = Path(__file__).with_name("probe.js").read_text()
# WebDriver has no downloads, so this takes the file that the view hands to the browser.
CATCH_FILE = """() => {
    const create = URL.createObjectURL;
    const blobs = new Map();
    URL.createObjectURL = (blob) => { const url = create(blob); blobs.set(url, blob); return url; };
    document.addEventListener("click", (event) => {
        if (!event.target.download) return;
        event.preventDefault();
        window.file = { name: event.target.download, blob: blobs.get(event.target.href) };
    });
}"""
READ_FILE = """() => new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve([file.name, reader.result.split(",").pop()]);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file.blob);
})"""


class View:
    def __init__(self, page):
        self.page = page
        page.wait_for_function("document.querySelector('.opscope:not([data-state=loading])')")
        # There is no running a script before the page's own, so the view is made to paint once more.
        page.evaluate(f"() => {{ if (!window.probe) {PROBE}; dispatchEvent(new Event('resize')); }}")

    def texts(self):
        frame = self.page.evaluate(f"({UNTIL_STILL})(document.querySelector('.opscope'))")
        x, y = frame["canvas"]["x"], frame["canvas"]["y"]
        return {each["text"]: (x + each["x"], y + each["y"]) for each in reversed(frame["texts"])}

    def point_at(self, text, clicks=0):
        self.page.point_at(*self.texts()[text], clicks)

    def click(self, selector, text=""):
        bounds = self.page.evaluate(
            """([selector, text]) => [...document.querySelectorAll(`.opscope ${selector}`)]
                .find((it) => it.textContent.startsWith(text)).getBoundingClientRect()""",
            [selector, text],
        )
        self.page.point_at(bounds["x"] + min(10, bounds["width"] / 2), bounds["y"] + bounds["height"] / 2, 1)

    def expect(self, part, text):
        found = f"document.querySelector('.opscope-{part}:not([hidden])')?.textContent.includes({text!r})"
        self.page.wait_for_function(found)

    def export(self, kind):
        self.page.evaluate("window.file = null")
        self.click("button", "Export")
        self.click("[role=menuitem]", kind)
        self.page.wait_for_function("window.file")
        name, content = self.page.evaluate(READ_FILE)
        return name, base64.b64decode(content)


@pytest.fixture(scope="module", params=["firefox", "webkit"])
def page(request, tmp_path_factory):
    with getattr(webdriver, request.param)(tmp_path_factory.mktemp(request.param)) as page:
        yield page


@pytest.fixture
def lab(tmp_path):
    """A server for each browser, which so meets neither the other's notebook nor its kernel."""
    with jupyter_server(tmp_path, "jupyterlab", "lab/tree") as address:
        yield address


@pytest.fixture
def from_disk(page, tmp_path):
    def from_disk(view):
        view.save(tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri())
        return View(page)

    return from_disk


def test_a_page_from_disk_draws_and_answers_the_pointer_and_the_keys(page, from_disk):
    view = from_disk(opscope.show(examples.mlp(), expanded="all"))
    assert {"pixels", "Softmax", "probabilities"} <= set(view.texts())
    view.point_at("Linear")
    view.expect("tooltip", "128×784")
    view.point_at("Softmax", clicks=1)
    view.expect("details", "axis")
    page.press("ArrowDown")
    view.expect("details", "probabilities")
    page.press("/", *"op:Gemm", "Enter")
    view.expect("count", "1 of 3")


def test_a_double_click_opens_a_group(from_disk):
    view = from_disk(opscope.show(examples.control_flow(), expanded=[]))
    assert "then_branch" not in view.texts()
    view.point_at("If", clicks=2)
    eventually(view.page, lambda: "then_branch" in view.texts(), True)


def test_a_page_from_disk_exports(page, from_disk, tmp_path):
    view = from_disk(opscope.show(examples.mlp(), expanded="all"))
    page.evaluate(CATCH_FILE)
    name, svg = view.export("SVG")
    root = ElementTree.fromstring(svg)
    assert name == "MLP.svg"
    assert "Softmax" in [each.text for each in root.findall(".//{*}text")]
    picture = Image.open(io.BytesIO(view.export("PNG")[1]))
    assert picture.width == 2 * int(root.get("width"))
    assert picture.convert("L").getextrema()[0] < 80
    (tmp_path / "again.html").write_bytes(view.export("HTML")[1])
    page.goto((tmp_path / "again.html").as_uri())
    assert "Softmax" in View(page).texts()


def test_a_live_jupyterlab(page, lab):
    open_notebook(page, lab)
    notebook = Notebook(page)
    source = "import opscope\nview = opscope.show(opscope.examples.mlp(), height=560, expanded='all')\nview"
    notebook.run_cells(source, "pass")
    view = View(page)
    view.point_at("Linear")
    view.expect("tooltip", "128×784")
    view.point_at("Linear", clicks=1)
    notebook.expect("view.selected", ["fc1.Gemm"])
    page.wait_for_function("document.querySelector('.opscope-histogram')")
    view.click("button", "Upstream")
    page.press("d", "d")
    view.click("h3")
    page.press("d", "d")
    notebook.execute("view.selected = ['Softmax']")
    view.expect("details", "axis")
    assert [cell["source"] for cell in notebook.cells()] == [source, "pass"]
    assert page.evaluate("document.querySelector('.opscope-picture').offsetHeight") == 0
    notebook.command("docmanager:save")
