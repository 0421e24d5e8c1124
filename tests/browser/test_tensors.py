"""The tensors of a run: on hover, in the panel and pinned, with a kernel and in a saved page."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import opscope
from tests.browser.hosts import jupyter

SOURCE = '''
import numpy as np, onnx.parser, opscope
text = """<ir_version: 10, opset_import: ["" : 21]>
g (float[2, 3, 4, 4] scores) => (float[2, 3, 4, 4] mixed) {
    p = Softmax(scores)  mixed = MatMul(p, scores) }"""
scores = np.random.default_rng(0).standard_normal((2, 3, 4, 4)) * 2
run = opscope.run(onnx.parser.parse_model(text), scores, tokens=["<b>a</b>", "b", "c", "d"])
'''


@pytest.fixture(scope="module")
def run():
    names = {}
    exec(SOURCE, names)
    return names["run"]


def number_in(locator):
    return float(re.search(r"[=≈] (\S+)", locator.inner_text())[1].replace("−", "-"))


def test_a_saved_page_shows_heads_and_reads_them_roughly(saved, run):
    view = saved(opscope.show(run))
    view.hover("Softmax")
    tiles = view.tooltip.get_by_role("img", name="Attention by head").locator("canvas")
    expect(tiles).to_have_count(3)
    expect(view.tooltip).to_contain_text("<b>a</b> b c d")
    reds = tiles.nth(1).evaluate("(it) => [...it.getContext('2d').getImageData(0, 0, 4, 4).data]")[::4]
    assert np.corrcoef(reds, run["p"][0, 1].ravel())[0, 1] < -0.95
    view.hover_line_below("scores")
    expect(view.tooltip.get_by_role("img", name="Image")).to_be_visible()

    view.click("Softmax")
    view.details.get_by_role("group", name="Attention by head").get_by_role("button").nth(2).click()
    view.details.get_by_label("key").fill("3")
    reading = view.details.get_by_role("status")
    expect(reading).to_contain_text("[0, 2, 0, 3] ≈")
    assert number_in(reading) == pytest.approx(run["p"][0, 2, 0, 3], abs=0.02)
    view.details.get_by_label("batch").fill("1")
    expect(reading).to_contain_text("need a kernel")

    height = view.box("Softmax").height
    view.button("Pin").click()
    view.expect(lambda: view.box("Softmax").height > height + 20, True)


def test_a_kernel_gives_any_element_exactly(new_page, tmp_path, run):
    with jupyter(new_page(1400, 1100), tmp_path, "jupyterlab", "lab/tree") as lab:
        view = lab.run(SOURCE + "view = opscope.show(run, preview=False)\nview")
        view.click("Softmax")
        view.details.get_by_label("batch").fill("1")
        view.details.get_by_label("head", exact=True).fill("2")
        reading = view.details.get_by_role("status")
        expect(reading).to_contain_text("[1, 2, 0, 0] =")
        matrix = view.details.get_by_role("img", name="Matrix")
        side = matrix.bounding_box()["width"]
        matrix.click(position={"x": side * 0.9, "y": side * 0.3})
        expect(reading).to_contain_text("[1, 2, 1, 3] =")
        expect(reading).to_contain_text("b → d")
        assert number_in(reading) == pytest.approx(run["p"][1, 2, 1, 3], rel=1e-5)
        view.button("Pin").click()
        lab.expect("len(view._pinned)", 1)
        lab.execute("view.pin('p', False)")
        expect(view.button("Pin")).to_have_attribute("aria-pressed", "false")
