"""What a saved page exports, what it may do, and what it does with hostile text."""

import struct
from xml.etree import ElementTree

import networkx as nx
import onnx
import pytest
from playwright.sync_api import expect

import opscope
from opscope import examples
from tests import synthetic

IMAGE, SCRIPT = "<img src=x onerror=ran=1>", "</script><script>ran=1</script>"


def export(view, kind, folder):
    with view.page.expect_download() as download:
        view.choose("Export", kind)
    path = folder / download.value.suggested_filename
    download.value.save_as(path)
    return path


def svg_texts(path):
    return [each.text for each in ElementTree.parse(path).findall(".//{*}text")]


def test_exported_pictures_show_what_the_view_shows(saved, tmp_path):
    view = saved(examples.transformer())
    view.double_click("Attention", 1)
    view.choose("Colour", "dtype")
    svg = export(view, "SVG", tmp_path)
    assert svg.name == "GPT.svg"
    assert {*view.texts(), "GELU", "float32"} <= set(svg_texts(svg))
    png = export(view, "PNG", tmp_path).read_bytes()
    root = ElementTree.parse(svg).getroot()
    assert png.startswith(b"\x89PNG")
    assert struct.unpack(">II", png[16:24]) == (2 * int(root.get("width")), 2 * int(root.get("height")))


def test_a_picture_too_large_for_png_is_refused_with_advice(saved):
    view = saved(opscope.show(synthetic.chain(3000), expanded="all"))
    view.choose("Export", "PNG")
    expect(view.root.get_by_role("alert")).to_contain_text("too large for PNG. Close some groups")


def test_exported_html_keeps_what_was_done_by_hand(saved, tmp_path):
    view = saved(examples.control_flow())
    view.double_click("body")
    view.double_click("ScaledTanh")
    view.click("Tanh")
    view.search.fill("op:Mul")
    again = saved(export(view, "HTML", tmp_path))
    expect(again.root.get_by_role("navigation")).to_contain_text("ScaledTanh")
    expect(again.search).to_have_value("op:Mul")
    assert again.ringed() == ["Tanh"]
    again.button("main").click()
    assert "body" in again.texts()
    assert "Linear" not in again.texts()


@pytest.mark.parametrize(
    "script",
    [
        "window.Worker = function () { throw new DOMException('forbidden', 'SecurityError'); }",
        "window.Worker = class { postMessage() { setTimeout(this.onerror); } terminate() {} }",
    ],
    ids=["at once", "later"],
)
def test_the_main_thread_lays_out_where_workers_are_refused(saved, script):
    view = saved(opscope.show(examples.transformer(), callouts=["layers.0"]), script=script)
    view.double_click("MLP")
    assert "GELU" in view.texts()


def expect_no_markup(view):
    assert view.page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 1]


@pytest.mark.parametrize("name", [IMAGE, SCRIPT, "__proto__"])
def test_a_hostile_name_stays_text(saved, tmp_path, name):
    graph = nx.DiGraph([("x", name), (name, "other"), ("other", "y")], name=name)
    graph.add_node(name, op="Evil", scope=(name,), span=name, dtype=name, attrs={name: name})
    graph.add_node("other", op=name, scope=(name,))
    shown = opscope.show({name: graph, "next": graph}, expanded="all", query=name)
    shown.annotate("x", name)
    shown.overlay({"other": name}, name)
    shown.tour([name])
    view = saved(shown)
    assert view.page.title() == name
    for part in (view.tour, view.part("crumbs"), view.part("legend"), view.part("strip")):
        expect(part).to_contain_text(name[:12])
    view.button("End the tour").click()
    view.hover("Evil")
    expect(view.tooltip).to_contain_text(name)
    expect_no_markup(view)
    view.click("Evil")
    expect(view.details).to_contain_text(name)
    expect_no_markup(view)
    assert name in svg_texts(export(view, "SVG", tmp_path))
    again = saved(export(view, "HTML", tmp_path))
    expect(again.search).to_have_value(name)
    assert again.ringed() == ["Evil"]
    expect_no_markup(again)


def test_hostile_function_names_stay_text(saved):
    names = (IMAGE, "__proto__")
    opsets = [onnx.helper.make_opsetid("", 20), onnx.helper.make_opsetid("local", 1)]
    model = onnx.parser.parse_model("<ir_version: 10> main (float[1] x) => (float[1] y) { y = Relu(x) }")
    model.opset_import.extend(opsets)
    model.functions.extend(
        onnx.helper.make_function("local", name, ["x"], ["y"], model.graph.node, opsets) for name in names
    )
    view = saved(model)
    for name in names:
        view.choose("Functions", name)
        expect(view.root.get_by_role("navigation")).to_contain_text(name)
        assert "ReLU" in view.texts()
        expect_no_markup(view)
