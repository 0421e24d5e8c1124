"""What the reader was looking at stays in view, in a saved page. See also widget/test_camera_rule.py."""

import networkx as nx
import pytest
from playwright.sync_api import expect

import opscope
from opscope import examples
from tests.browser.driver import HIT
from tests.browser.test_files import export


def tower(blocks=6, length=14):
    """Unlike blocks of a chain, whose operators are named `Op2x7` and so on."""
    graph = nx.DiGraph(name="tower")
    names = [f"Op{block}x{at}" for block in range(blocks) for at in range(length)]
    for name in names:
        graph.add_node(name, op=name, scope=(f"block{name[2]}",))
    nx.add_path(graph, names)
    return graph


def clear_area(view):
    area = view.canvas.bounding_box()
    if view.details.is_visible():
        panel = view.details.bounding_box()
        at, length = ("x", "width") if panel["x"] > area["x"] else ("y", "height")
        area[length] = panel[at] - area[at]
    return area


def assert_in_view(view, text):
    found, area = view.find(text), clear_area(view)
    assert area["x"] < found.x < area["x"] + area["width"]
    assert area["y"] < found.y < area["y"] + area["height"]
    return found


def go_to(view, query):
    view.search.fill(query)
    view.search.press("Enter")
    expect(view.details).to_be_visible()


def test_a_hit_stays_in_view_through_every_change(saved, tmp_path):
    view = saved(opscope.show(tower(), expanded=["block0", "block1", "block2"]), height=600)
    go_to(view, "op:Op4x12")
    for menu, item in (
        ("Colour", "dtype"),
        ("View", "Full records"),
        ("View", "Open all"),
        ("View", "Left to right"),
    ):
        view.choose(menu, item)
        assert_in_view(view, "Op4x12")
    for name in ("Only nearby", *["More steps"] * 3, "Show all"):
        view.button(name).click()
        assert_in_view(view, "Op4x12")
    for width in (800, 420):
        view.page.set_viewport_size({"width": width, "height": 600})
        assert_in_view(view, "Op4x12")
    assert_in_view(saved(export(view, "HTML", tmp_path)), "Op4x12")


def test_a_page_opens_where_the_reader_or_the_selection_was(saved, tmp_path):
    view = saved(opscope.show(tower(), expanded="all", selected=["Op4x12"]), height=600)
    assert_in_view(view, "Op4x12")
    view.press("Escape", *["Alt+ArrowUp"] * 12, "+")
    middle = min(
        view.drawn().texts, key=lambda it: abs(it.y - view.centre()[1]) + 999 * ("Op" not in it.text)
    )
    again = assert_in_view(saved(export(view, "HTML", tmp_path), height=600), middle.text)
    assert again.scale == pytest.approx(middle.scale)


def test_a_group_that_is_closed_from_far_inside_is_in_view(saved):
    view = saved(opscope.show(tower(length=40), expanded="all"), height=500)
    go_to(view, "op:Op5x38")
    view.press("Backspace")
    assert_in_view(view, "block5")


def test_a_group_that_opens_at_the_edge_comes_into_view(saved):
    view = saved(opscope.show(tower(length=4), expanded=[]), height=600)
    box = view.find("block2")
    view.drag((box.x, box.y), (1000 - box.x, 570 - box.y))
    view.double_click("block2")
    for text in ("Op2x0", "Op2x3"):
        assert_in_view(view, text)


def test_a_slow_double_click_opens_the_group_that_the_panel_has_covered(saved):
    view = saved(opscope.show(tower(length=4), expanded=[]), height=600)
    box = view.find("block1")
    view.drag((box.x, box.y), (1050 - box.x, 0))
    mouse = view.page.mouse
    mouse.click(1050, box.y)
    expect(view.details).to_be_visible()
    view.expect(lambda: view.find("block1").x < 900, True)
    mouse.down(click_count=2)
    mouse.up(click_count=2)
    assert_in_view(view, "Op1x0")
    assert view.page.evaluate("String(getSelection())") == ""


def relay_calls():
    body = "".join(f"%{at + 1} = {('exp', 'tanh', 'cos')[at * at % 7 % 3]}(%{at});" for at in range(80))
    chain = "".join(f"def @f{at}(%x: float32) {{ @f{at + 1}(%x) }}\n" for at in range(1, 4))
    return f"""#[version = "0.0.5"]
        def @f4(%x: float32) {{ sqrt(%x) }}
        {chain}
        def @other(%x: float32) {{ log(%x) }}
        def @main(%x: float32) {{ %0 = @other(%x); {body} @f1(%80) }}"""


def test_the_breadcrumb_tells_calls_and_leads_back_to_the_call(saved):
    view = saved(opscope.show(relay_calls(), expanded="all"), height=500)
    crumbs = view.root.get_by_role("navigation")
    view.choose("Functions", "other")
    view.choose("Functions", "f2")
    expect(crumbs).to_contain_text("main › f1 › f2")
    expect(crumbs).not_to_contain_text("other")
    view.double_click("f3")
    view.double_click("f4")
    expect(crumbs).to_contain_text("main › … › f3 › f4")
    view.button("main").click()
    assert_in_view(view, "f1")
    assert view.ringed() == ["f1"]


def test_a_recursive_call_opens_its_function_one_level_deeper(saved):
    view = saved(opscope.show(examples.recursion(), function="factorial", expanded="all"))
    crumbs = view.root.get_by_role("navigation")
    view.hover("factorial")
    expect(view.tooltip).to_contain_text("Double-click to open the function")
    view.double_click("factorial")
    expect(crumbs).to_contain_text("main › factorial › factorial")
    view.press("Backspace")
    expect(crumbs).not_to_contain_text("factorial › factorial")
    assert view.ringed() == ["factorial"]


def picture_of(view):
    return [(each.text, round(each.x), round(each.y), each.scale) for each in view.drawn().texts]


def test_a_tours_step_looks_the_same_however_one_reaches_it(saved, tmp_path):
    shown = opscope.show(tower(), expanded=[])
    steps = [
        "One.",
        {"text": "Two.", "nodes": "Op3x7"},
        {"text": "Three.", "expand": ["block1", "block5"]},
        "Four.",
    ]
    shown.tour(steps)
    view = saved(shown, height=600)
    forwards = [picture_of(view)]
    for _ in steps[1:]:
        view.press("ArrowRight")
        forwards.append(picture_of(view))
    assert picture_of(saved(export(view, "HTML", tmp_path), height=600)) == forwards[0]
    view.press("o", "+", "u")
    for picture in forwards[-2::-1]:
        view.press("ArrowLeft")
        assert picture_of(view) == picture

    shown._tour_step = 2
    expect(saved(shown).tour).to_contain_text("1 of 4")


@pytest.mark.parametrize("width", [390, 1200])
def test_a_step_is_legible_with_its_text_and_its_note_whole(saved, width):
    shown = opscope.show(examples.transformer(8), expanded="all")
    note = "Each row of the scores becomes weights that add up to one, over the tokens so far"
    shown.annotate(opscope.find(shown.model, "op:Softmax")[0], note)
    shown.tour([{"text": "Attention mixes the tokens. " * 12, "query": "op:Softmax"}])
    view = saved(shown, width=width, height=760)
    card = view.tour.bounding_box()
    assert view.tour.evaluate("(card) => card.scrollHeight <= card.clientHeight")
    assert view.find("Softmax").scale >= 0.7
    first_line = next(each.text for each in view.drawn().texts if each.text.startswith("Each row"))
    for box in (view.box("Softmax"), view.box(first_line)):
        assert 0 <= box.x < box.x + box.width <= width
        assert view.canvas.bounding_box()["y"] <= box.y < box.y + box.height <= card["y"]


def test_a_hit_inside_a_chip_is_revealed_while_the_search_lasts(saved):
    view = saved(opscope.show(examples.compiler_passes()["simplified"], expanded="all"))
    count = view.box_count()
    view.search.fill("op:sqrt")
    assert {title.lower() for title in view.ringed(HIT)} == {"sqrt"}
    view.search.press("Escape")
    assert view.box_count() == count
