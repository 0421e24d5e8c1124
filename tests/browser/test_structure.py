"""Groups, stacks, chips, regions and functions, in a saved page."""

import re

import networkx as nx
import onnx.parser
import pytest
from playwright.sync_api import expect

import opscope
from opscope import examples

CHIP = "+ 5 ops · 16 params"


def in_place():
    return opscope.show(examples.transformer(), expanded=["layers.0"])


def test_a_group_opens_and_closes_under_the_cursor(saved):
    view = saved(in_place())
    closed, count = view.box("Attention"), view.box_count()
    triangle = closed.x + 12, closed.y + 13
    view.page.mouse.click(*triangle)
    assert view.box_count() > count
    opened = view.box("attention")
    assert (opened.x, opened.y) == pytest.approx((closed.x, closed.y), abs=1)
    assert "query · 64×64" in view.texts()
    view.page.mouse.click(*triangle)
    assert view.box_count() == count
    assert vars(view.box("Attention")) == pytest.approx(vars(closed))


@pytest.mark.parametrize(("motion", "moves"), [("no-preference", True), ("reduce", False)])
def test_opening_is_animated_unless_motion_is_reduced(saved, motion, moves):
    # The page's clock ticks by the frame, so a slow machine drops none.
    clock = "performance.now = () => 40 * (document.querySelector('canvas')?.frames?.length ?? 0)"
    view = saved(in_place(), script=clock, reduced_motion=motion)
    view.double_click("MLP")
    assert "GELU" in view.texts()
    opacities = view.canvas.evaluate(
        "(it) => it.frames.flatMap(({ texts }) => texts.find(({ text }) => text === 'GELU')?.opacity ?? [])"
    )
    assert (min(opacities) < 1) == moves
    assert opacities[-1] == 1


def test_an_empty_graph_says_so(saved):
    view = saved(nx.DiGraph())
    view.press("ArrowDown", "o", "f", "t")
    expect(view.root.get_by_text("This graph has no nodes.")).to_be_visible()


def test_a_stack_tells_its_size_and_opens_into_its_members(saved):
    view = saved(in_place(), height=1200)
    view.hover("Transformer layer × 3")
    expect(view.tooltip).to_contain_text("99")
    view.double_click("Transformer layer × 3")
    assert {f"layers.{number} · Attention + MLP" for number in (1, 2, 3)} <= set(view.texts())


def test_open_all_close_all_and_the_first_screen(saved):
    view = saved(examples.transformer())
    first = view.texts()
    view.choose("View", "Open all")
    assert view.box_count() > 120
    assert view.find("tokens").scale >= 0.75
    view.choose("View", "Close all")
    assert view.box_count() == 6
    view.choose("View", "First screen")
    assert view.texts() == first


def test_folded_operators_are_revealed_by_a_click_the_menu_and_a_search(saved):
    view = saved(opscope.show(examples.compiler_passes()["simplified"], simplify=False))
    count = view.box_count()
    view.hover(CHIP)
    expect(view.tooltip).to_contain_text("1 sqrt")
    view.click(CHIP)
    assert view.texts().count("sqrt") == 1
    view.click("fold")
    assert view.box_count() == count

    view.choose("View", "Show folded operators")
    assert view.box_count() >= count + 24
    view.choose("View", "Show folded operators")
    assert view.box_count() == count

    view.search.fill("op:sqrt")
    view.search.press("Enter")
    assert view.ringed() == ["sqrt"]


@pytest.mark.parametrize("chosen", [["Softmax"], ["ReLU", "Softmax"]], ids=["a node", "several"])
def test_the_panel_shows_the_plumbing_beside_the_selection(saved, chosen):
    text = """<ir_version: 10, opset_import: ["" : 21]> g (float[2, 3, 4] x) => (float[3, 8] y) {
        a = Relu(x)  b = Transpose <perm = [1, 0, 2]> (a)  c = Softmax(b)  d = Flatten(c)  y = Tanh(d) }"""
    view = saved(onnx.parser.parse_model(text))
    plain = view.texts()
    assert not {"Transpose", "Flatten"} & set(plain)
    view.click("x")
    expect(view.button("Upstream")).to_be_visible()
    expect(view.button("Show plumbing")).to_have_count(0)
    view.press("Escape")
    for title in chosen:
        view.shift_click(title)
    view.button("Show plumbing").click()
    assert "Transpose" in view.texts()
    expect(view.button("Show plumbing")).to_have_count(0)
    view.click("fold")
    assert "Transpose" not in view.texts()


def test_the_panel_tells_whether_a_group_was_named_or_found(saved):
    view = saved(opscope.show(examples.transformer(), callouts=["layers.0", "layers.0.attention"]))
    for title, origin in (
        ("Attention", "Named by the file; what it does was found in the graph."),
        ("Scaled dot-product", "Found in the graph; the file does not name it."),
        ("Transformer layer × 4", "Its members: "),
    ):
        view.press("Escape")
        view.click(title)
        expect(view.details).to_contain_text(origin)


def test_regions_are_groups_with_named_branches_and_outer_values(saved):
    view = saved(examples.control_flow())
    assert {"body", "then_branch", "else_branch", "ReLU", "Neg"} <= set(view.texts())
    view.hover_line_below("Loop", -1)
    expect(view.tooltip).to_contain_text("1 Relu")
    expect(view.tooltip).to_contain_text("1 Neg")
    view.double_click("then_branch")
    assert "ReLU" not in view.texts()
    assert "Neg" in view.texts()


def test_a_call_opens_its_function_with_a_way_back(saved):
    view = saved(examples.recursion())
    view.double_click("is_even")
    view.double_click("is_odd")
    crumbs = view.root.get_by_role("navigation")
    expect(crumbs).to_contain_text("main › is_even › is_odd")
    view.press("Backspace")
    expect(crumbs).not_to_contain_text("is_odd")
    view.button("main").click()
    assert "factorial" in view.texts()

    view.button("Functions").click()
    items = view.root.get_by_role("menuitemcheckbox")
    assert set(items.all_inner_texts()) == set(opscope.load(examples.recursion()).functions)
    items.get_by_text("unused").click()
    expect(crumbs).to_contain_text("main › unused")


def test_a_double_click_in_a_call_graph_opens_the_function(saved):
    view = saved(opscope.call_graph(examples.recursion()))
    assert {"recursive", "mutually recursive", "unreachable", "× 2"} <= set(view.texts())
    view.hover("square")
    expect(view.tooltip).to_contain_text("ref_count")
    expect(view.tooltip).not_to_contain_text(re.compile(r"\?|MACs"))
    view.double_click("square")
    assert "Mul" in view.texts()
    view.button("call graph").click()
    assert "unreachable" in view.texts()
