"""The widget in a real JupyterLab, with a real kernel."""

import onnx
import pytest
from playwright.sync_api import expect

from opscope import examples
from tests.browser.driver import eventually
from tests.browser.hosts import jupyter


@pytest.fixture(scope="module")
def lab(new_page, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    onnx.save(examples.mlp(), folder / "mlp.onnx")
    with jupyter(new_page(1400, 1000), folder, "jupyterlab", "lab/tree") as notebook:
        notebook.execute("import ipywidgets, opscope\nfrom opscope import examples")
        yield notebook


def test_draw_hover_click_and_read_the_selection(lab):
    view = lab.run("view = opscope.show('mlp.onnx')\nview")
    view.hover("Softmax")
    expect(view.tooltip).to_contain_text("batch×10")
    view.click("Softmax")
    eventually(lab.page, lambda: lab.value("[node.op for node in view.selected_nodes]"), ["Softmax"])
