"""The Export menu's frames and PDF, and an SVG on a machine without our font."""

import io
import re
import struct
from xml.etree import ElementTree

import networkx as nx
import pypdf
import pytest
from playwright.sync_api import expect

import opscope
from opscope import examples


def download(view, kind, folder):
    with view.page.expect_download() as started:
        view.root.get_by_role("menu").get_by_text(kind).click()
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def test_a_slide_from_a_saved_page_is_the_one_that_python_saves(saved, tmp_path):
    model = opscope.load(examples.transformer())
    model.name = "llama-3.2.v1"
    opscope.show(model).save(tmp_path / "python.svg", size=(1920, 1080))
    view = saved(model)
    view.choose("Export", "For a slide")
    svg = download(view, "SVG", tmp_path)
    assert svg.name == "llama-3.2.v1.svg"
    assert svg.read_bytes() == (tmp_path / "python.svg").read_bytes()
    view.choose("Export", "For a column")
    assert struct.unpack(">II", download(view, "PNG", tmp_path).read_bytes()[16:24]) == (4 * 336, 4 * 576)


def test_pdf_prints_the_figure_alone_on_one_page_of_its_size(saved):
    view = saved(examples.resnet())
    view.choose("Export", "For a page")
    view.root.get_by_role("menu").get_by_text("PDF").click()
    printed = view.page.context.new_page()
    printed.set_content(view.page.locator("iframe.opscope-print").get_attribute("srcdoc"))
    printed.evaluate("document.fonts.ready")
    (page,) = pypdf.PdfReader(io.BytesIO(printed.pdf(prefer_css_page_size=True))).pages
    assert (page.mediabox.width, page.mediabox.height) == pytest.approx((7 * 72, 4.5 * 72), abs=1)
    assert "Conv" in page.extract_text()
    assert all("Inter" in font.get_object()["/BaseFont"] for font in page["/Resources"]["/Font"].values())
    view.page.wait_for_timeout(1500)
    expect(view.root.get_by_text("may not print")).to_have_count(0)


def test_an_svg_is_set_only_in_the_font_that_it_carries(saved, tmp_path):
    opscope.show(nx.DiGraph([("Größe × ⌈h/2⌉", "Слой → x")])).save(path := tmp_path / "a.svg")
    page = saved(examples.mlp()).page.context.new_page()
    page.goto(path.as_uri())
    page.evaluate("document.fonts.ready")
    tools = page.context.new_cdp_session(page)
    for domain in ("DOM", "CSS"):
        tools.send(f"{domain}.enable")
    root = tools.send("DOM.getDocument")["root"]["nodeId"]
    texts = tools.send("DOM.querySelectorAll", {"nodeId": root, "selector": "text"})["nodeIds"]
    fonts = [
        font
        for text in texts
        for font in tools.send("CSS.getPlatformFontsForNode", {"nodeId": text})["fonts"]
    ]
    assert len(texts) == len(ElementTree.parse(path).findall(".//{*}text")) > 0
    assert {(font["isCustomFont"], re.sub(r"\W.*", "", font["familyName"])) for font in fonts} == {
        (True, "Inter"),
        (True, "opscope"),
    }
