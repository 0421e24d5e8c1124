"""Search, selection, the details panel, colours and keys, in a saved page."""

import re

import networkx as nx
import pytest
from playwright.sync_api import expect

import opscope
from opscope import examples
from tests.browser.driver import ACCENT, HIT


def diamond():
    return nx.DiGraph([("x", "left"), ("x", "right"), ("left", "join"), ("right", "join"), ("join", "y")])


def test_hovering_an_edge_lights_it_and_names_its_uses(saved):
    view = saved(diamond())
    assert ACCENT not in view.drawn().lines
    view.hover_line_below("x")
    expect(view.tooltip).to_contain_text("1 left, 1 right")
    assert ACCENT in view.drawn().lines


def test_search_counts_hits_in_closed_groups_and_enter_steps_through_them(saved):
    view = saved(examples.transformer())
    view.press("/")
    view.page.keyboard.type("op:Gelu")
    count = view.root.get_by_role("status")
    expect(count).to_have_text("4 hits")
    assert sorted(view.ringed(HIT)) == ["GELU", "MLP", "Transformer layer × 4"]
    for key, layer in (("Enter", 0), ("Enter", 1), ("Shift+Enter", 0), ("Shift+Enter", 3)):
        view.page.keyboard.press(key)
        expect(count).to_have_text(f"{layer + 1} of 4")
        expect(view.details).to_contain_text(f"layers.{layer}.mlp.Gelu")
        assert view.ringed() == ["GELU"]
    view.search.fill("/(/")
    expect(view.search).to_have_attribute("aria-invalid", "true")
    view.search.press("Escape")
    expect(view.search).to_have_value("")
    assert view.ringed(HIT) == []


def test_search_takes_what_is_pasted(saved):
    proto = examples.mlp()
    proto.graph.node[1].output[0] = proto.graph.node[2].input[0] = "/hidden/Act_output_0"
    view = saved(proto)
    for query, titles in (
        ("/hidden/Act_output_0", ["ReLU"]),
        ("64x128", ["Linear"]),
        ("/softmax/i", ["Softmax"]),
    ):
        view.search.fill(query)
        assert view.ringed(HIT) == titles


def test_search_reaches_other_functions(saved):
    view = saved(examples.control_flow())
    view.search.fill("op:Mul name:scale")
    view.button("Functions").click()
    expect(view.root.get_by_role("menuitemcheckbox").filter(has_text="ScaledTanh")).to_contain_text("1 hit")
    view.search.press("Enter")
    expect(view.root.get_by_role("navigation")).to_contain_text("ScaledTanh")
    assert view.ringed() == ["Mul"]


def test_shift_click_selects_several_and_the_background_clears(saved):
    view = saved(diamond())
    view.click("x")
    view.shift_click("left")
    view.shift_click("y")
    assert view.ringed() == ["x", "left", "y"]
    expect(view.details).to_contain_text("3 nodes")
    view.shift_click("left")
    assert view.ringed() == ["x", "y"]
    view.page.mouse.click(50, 300)
    assert view.ringed() == []


def test_tracing_and_what_is_near(saved):
    view = saved(diamond())
    view.click("left")
    for direction, traced in (("Upstream", {"x", "left"}), ("Downstream", {"left", "join", "y"})):
        view.button(direction).click()
        assert {each.text for each in view.drawn().texts if each.opacity == 1} == traced
    view.button("Only nearby").click()
    view.button("Fewer steps").click()
    expect(view.part("strip")).to_contain_text("Within 1 step")
    assert set(view.texts()) == {"x", "left", "join"}
    view.button("Show all").click()
    assert view.box_count() == 5


def test_the_details_panel(saved):
    view = saved(examples.mlp())
    view.click("Linear", 1)
    for text in ("fc2.Gemm", "General Matrix multiplication", "Weight statistics need a running kernel"):
        expect(view.details).to_contain_text(text)
    view.details.get_by_text("transB").dblclick()
    assert view.page.evaluate("String(getSelection())").strip() == "transB"
    view.button("→ Relu").click()
    expect(view.details).to_contain_text("Relu_1")
    view.button("← Gemm").click()
    expect(view.details).to_contain_text("fc2.Gemm")

    view.button("Close details").click()
    expect(view.details).to_be_hidden()
    view.click("fc2 · 64×128")
    expect(view.details).to_contain_text("fc2.Gemm")


def test_nothing_is_said_twice(saved):
    view = saved(examples.mlp())
    view.hover("Softmax")
    tooltip = view.tooltip.inner_text()
    view.click("Softmax")
    expect(view.details).to_be_visible()
    for text in (tooltip, view.details.inner_text()):
        assert text.lower().count("axis") == 1
        assert not re.match(r"\W*Softmax\s+Softmax", text)


@pytest.mark.parametrize("folder", ["/env/lib/python3.12/site-packages/", "C:\\Python\\dist-packages\\"])
def test_a_source_is_shown_from_its_package_on(saved, folder):
    model = opscope.load(diamond())
    opscope.set_span(model["left"], opscope.Span(f"{folder}nets/llama.py", line=12, text="y = self.up(x)"))
    view = saved(model)
    view.hover("left")
    expect(view.tooltip).to_contain_text("llama.py:12")
    view.click("left")
    expect(view.details.get_by_text("nets/llama.py:12", exact=True)).to_be_visible()
    expect(view.details).to_contain_text("y = self.up(x)")


def test_inherited_spans_say_so_and_one_source_lights_up(saved):
    view = saved(opscope.show(examples.compiler_passes()["simplified"], expanded="all"), height=1800)
    view.hover("Mul")
    expect(view.tooltip).to_contain_text("stem/relu (inherited)")
    view.click("Mul")
    expect(view.details).to_contain_text("inherited from a consumer")
    view.button("Select all from here").click()
    assert view.ringed() == ["BatchNorm", "ReLU"]


def test_each_colouring_has_its_legend(saved):
    view = saved(examples.mlp())
    legend = view.part("legend")
    assert view.box("ReLU").fill != view.box("Linear").fill
    view.choose("Colour", "dtype")
    assert view.box("ReLU").fill == view.box("Linear").fill
    expect(legend).to_contain_text("float32")
    for mode, text in (("scope", "fc1"), ("source", "fc2.Gemm"), ("MACs", "100K"), ("operator", "")):
        view.choose("Colour", mode)
        expect(legend).to_have_text(re.compile(text or "^$"))


def test_an_overlay_has_a_legend_and_totals_on_closed_groups(saved):
    shown = opscope.show(examples.transformer(), callouts=["layers.0"])
    shown.overlay(dict.fromkeys(opscope.find(shown.model, "op:Gelu"), 2.5), "Latency")
    view = saved(shown)
    expect(view.part("legend")).to_contain_text("Latency")
    assert any("total 10" in text for text in view.texts())
    assert view.box("MLP").fill != view.box("Attention").fill
    view.hover("MLP")
    expect(view.tooltip).to_contain_text("Latency2.5")


def test_arrows_follow_edges_and_the_live_region_names_the_node(saved):
    view = saved(diamond())
    for key, name in (("Down", "x"), ("Down", "left"), ("Right", "right"), ("Down", "join"), ("Down", "y")):
        view.press(f"Arrow{key}")
        assert view.ringed() == [name]
        expect(view.root.locator("[aria-live]")).to_have_text(re.compile(f"^{name},"))
    view.press("Shift+ArrowUp")
    assert view.ringed() == ["join", "y"]
    view.press("Escape")
    assert view.ringed() == []
    view.press("?")
    expect(view.root.get_by_role("dialog", name="Keys")).to_contain_text("Follow an edge")
    view.press("Escape")
    expect(view.root.get_by_role("dialog")).to_be_hidden()


def test_keys_open_close_zoom_and_work_the_menus(saved):
    view = saved(opscope.show(examples.transformer(), expanded=["layers.0"]))
    count, start = view.box_count(), view.find("tokens")
    view.press("+", "Alt+ArrowUp")
    assert view.find("Embedding").scale == pytest.approx(1.25 * start.scale)
    view.press("f", "ArrowDown", "ArrowDown", "Enter")
    assert "token · 256×64" in view.texts()
    view.press("Backspace")
    assert view.box_count() == count

    view.button("View").press("Enter")
    view.page.keyboard.press("ArrowDown")
    view.page.keyboard.press("Enter")
    assert view.box_count() < count
    expect(view.button("View")).to_be_focused()
