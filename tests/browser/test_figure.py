"""Callouts by pointer and key, the figure in views of other sizes, and what lies over it, in a saved page."""

import pytest
from playwright.sync_api import expect

import opscope
from opscope import examples
from tests.browser.driver import HIT

STACK = "Transformer layer × 4"


def overlaps(box, bounds):
    return all(
        getattr(box, at) < bounds[at] + bounds[length]
        and bounds[at] < getattr(box, at) + getattr(box, length)
        for at, length in (("x", "width"), ("y", "height"))
    )


def test_the_arrows_step_through_a_stack_and_stay_under_the_pointer(saved):
    view = saved(examples.transformer())
    count, counter = view.box_count(), view.find("1 of 4")
    view.page.mouse.move(counter.x + 24 * counter.scale, counter.y)
    for clicks in (1, 2):
        view.page.mouse.down(click_count=clicks)
        view.page.mouse.up(click_count=clicks)
        view.drawn()
    assert (view.find("3 of 4").x, view.find("3 of 4").y) == pytest.approx((counter.x, counter.y), abs=1)
    assert view.box_count() == count
    view.click("GELU")
    expect(view.details).to_contain_text("layers.2.mlp.Gelu")
    view.press(".", ".")
    assert "1 of 4" in view.texts()


def test_a_group_opens_beside_and_in_place_and_closes(saved):
    view = saved(opscope.show(examples.transformer(), callouts=[]))
    count, stack = view.box_count(), view.box(STACK)
    view.page.mouse.click(stack.x + stack.width - 8, stack.y + stack.height / 2)
    assert view.find("Attention").x > view.find(STACK).x
    view.click("MLP")
    view.button("Open beside").click()
    assert (view.texts().count("MLP"), "GELU" in view.texts()) == (2, True)
    view.press("Enter")
    assert {"mlp", "GELU"} <= set(view.texts())
    assert view.box("mlp").x > view.box("Transformer layer").x
    view.press("Escape")
    view.double_click("Transformer layer")
    assert view.box_count() == count


def test_the_keys_enter_a_callout_and_close_it(saved):
    view = saved(opscope.show(examples.transformer(), callouts=[]))
    count = view.box_count()
    view.press("ArrowDown", "ArrowDown", "ArrowDown", "b", "ArrowRight")
    assert view.ringed() == ["LayerNorm"]
    view.press("ArrowDown")
    assert view.ringed() == ["Attention"]
    view.press("Backspace")
    assert view.box_count() == count


def test_a_search_steps_the_callout_to_its_hit(saved):
    view = saved(examples.transformer())
    view.search.fill("op:Gelu scope:layers.2")
    assert view.ringed(HIT) == [STACK]
    view.search.press("Enter")
    assert view.ringed() == ["GELU"]
    view.button("Fit").click()
    assert {STACK, "3 of 4"} <= set(view.texts())


def test_a_trace_runs_through_callouts_and_their_anchors(saved):
    view = saved(opscope.show(examples.transformer(), callouts=["layers.0"]))
    view.click("Attention")
    view.button("Upstream").click()
    lit = {each.text for each in view.drawn().texts if each.opacity == 1}
    assert {"tokens", STACK, "norm1", "Attention"} <= lit
    assert not {"norm2", "MLP", "logits"} & lit


def test_the_figure_follows_the_width_until_the_user_moves(saved):
    view = saved(examples.transformer(), width=1300, height=760)
    assert "Scaled dot-product" in view.texts()
    view.page.set_viewport_size({"width": 620, "height": 760})
    view.expect(lambda: "Scaled dot-product" in view.texts(), False)
    assert {"tokens", "Attention", "logits"} <= set(view.texts())
    count = view.box_count()
    view.drag((20, 300), (30, 0))
    view.page.set_viewport_size({"width": 1300, "height": 760})
    assert view.box_count() == count
    view.press("0")
    assert "Scaled dot-product" in view.texts()


def test_on_a_phone_the_callout_is_below_and_legible(saved):
    view = saved(examples.transformer(), width=380, height=800)
    assert view.find("1 of 4").y > view.find("logits").y
    assert view.find("tokens").scale >= 0.7


def test_the_legend_and_a_tooltip_cover_no_box(saved):
    view = saved(opscope.show(examples.transformer(), color_by="macs", callouts=["layers.0"]))
    boxes = [
        view.box(title) for title in ("tokens", "Embedding", STACK, "Attention", "MLP", "norm1", "logits")
    ]
    view.hover(STACK)
    for part in (view.tooltip, view.part("legend")):
        assert not [box for box in boxes if overlaps(box, part.bounding_box())]


def test_the_minimap_steps_off_the_boxes(saved):
    view = saved(opscope.show(examples.resnet(), expanded="all"))
    bounds, image = view.part("minimap").bounding_box(), view.find("image")
    view.drag((image.x, image.y), (bounds["x"] + bounds["width"] / 2 - image.x, bounds["y"] + 40 - image.y))
    view.page.mouse.move(0, 0)
    view.expect(lambda: overlaps(view.box("image"), view.part("minimap").bounding_box()), False)
