"""Panning, zooming and the size of the view, in a saved page."""

import pytest
from playwright.sync_api import expect

import opscope
from opscope import examples


def place(text):
    return text.x, text.y, text.scale


def test_a_drag_pans_and_selects_nothing_and_fit_comes_back(saved):
    view = saved(examples.mlp())
    start = view.find("Softmax")
    view.drag((start.x, start.y), (-120, 70))
    assert place(view.find("Softmax")) == pytest.approx((start.x - 120, start.y + 70, start.scale), abs=0.5)
    expect(view.details).to_be_hidden()
    view.button("Fit").click()
    assert place(view.find("Softmax")) == pytest.approx(place(start))


def test_a_fitted_graph_follows_a_resize_and_keeps_clear_of_the_details(saved):
    view = saved(opscope.show(examples.mlp(), selected=["Softmax"]))
    for width in (1200, 800):
        view.page.set_viewport_size({"width": width, "height": 900})
        assert view.find("Softmax").x == pytest.approx(view.details.bounding_box()["x"] / 2, abs=20)
        view.button("Fit").click()


def test_the_wheel_zooms_to_the_cursor(saved):
    view = saved(examples.mlp())
    before = view.hover("pixels")
    view.page.mouse.wheel(0, -300)
    expect(view.tooltip).to_be_hidden()
    after = view.find("pixels")
    assert after.scale > 1.5 * before.scale
    assert (after.x, after.y) == pytest.approx((before.x, before.y), abs=2)


def test_two_fingers_pinch(saved):
    view = saved(examples.mlp(), has_touch=True)
    before = view.find("Linear", 1)
    session = view.page.context.new_cdp_session(view.page)
    for kind, spread in (("touchStart", 50), ("touchMove", 75), ("touchMove", 100), ("touchEnd", 0)):
        fingers = [{"x": before.x + side * spread, "y": before.y, "id": side + 1} for side in (-1, 1)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers if spread else []})
    after = view.find("Linear", 1)
    assert after.scale == pytest.approx(2 * before.scale, rel=0.02)
    assert (after.x, after.y) == pytest.approx((before.x, before.y), abs=3)


def test_a_dense_screen_gets_all_its_pixels(saved):
    view = saved(examples.mlp(), width=600, height=500, device_scale_factor=2)
    bounds = view.canvas.bounding_box()
    assert view.canvas.evaluate("(it) => [it.width, it.height]") == [1200, 2 * bounds["height"]]
    view.hover("Softmax")
    expect(view.tooltip).to_contain_text("Softmax")


def test_a_tall_model_starts_at_its_inputs_and_the_minimap_leads_to_its_end(saved):
    view = saved(opscope.show(examples.resnet(), expanded="all"))
    assert view.find("image").scale >= 0.75
    assert "logits" not in view.texts()
    minimap = view.part("minimap")
    bounds = minimap.bounding_box()
    view.page.mouse.click(bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] - 6)
    assert "logits" in view.texts()
    view.button("Fit").click()
    expect(minimap).to_be_hidden()


def test_direction_and_detail(saved):
    view = saved(examples.mlp(), width=1600)
    assert view.find("pixels").x == pytest.approx(view.find("probabilities").x, abs=1)
    view.choose("View", "Left to right")
    first, last = view.find("pixels"), view.find("probabilities")
    assert first.y == pytest.approx(last.y, abs=1)
    assert first.x < last.x
    assert not any("transB" in text for text in view.texts())
    view.choose("View", "Full records")
    assert any("transB" in text for text in view.texts())


def test_the_theme_follows_the_system_until_one_is_chosen(saved):
    view = saved(examples.mlp(), color_scheme="dark")
    view.expect_theme("dark")
    view.page.emulate_media(color_scheme="light")
    view.expect_theme("light")
    view.choose("View", "Dark")
    view.expect_theme("dark")


def test_full_screen(saved):
    view = saved(examples.mlp())
    view.choose("View", "Full screen")
    expect(view.page.locator(".opscope:fullscreen")).to_have_count(1)
    view.choose("View", "Full screen")
    expect(view.page.locator(".opscope:fullscreen")).to_have_count(0)


def test_everything_fits_at_600_pixels(saved):
    view = saved(examples.control_flow(), width=600, height=700)

    def expect_inside(part):
        bounds = part.bounding_box()
        assert 0 <= bounds["x"] <= bounds["x"] + bounds["width"] <= 600
        assert 0 <= bounds["y"] <= bounds["y"] + bounds["height"] <= 700

    assert view.search.bounding_box()["width"] > 100
    for name in ("Functions", "Colour", "View", "Export"):
        view.root.get_by_role("button", name=name).click()
        expect_inside(view.root.get_by_role("menu"))
        view.page.keyboard.press("Escape")
    view.hover("Mean")
    expect_inside(view.tooltip)
    view.click("Mean")
    expect(view.details).to_be_visible()
    expect_inside(view.details)
    view.expect(lambda: view.find("Mean").y < view.details.bounding_box()["y"], True)


def test_a_search_hit_is_not_put_under_the_details_panel(saved):
    view = saved(examples.transformer(), width=710)
    view.search.fill("op:LayerNormalization")
    view.search.press("Enter")
    expect(view.details).to_be_visible()
    box = view.box("norm1")
    assert box.x + box.width < view.details.bounding_box()["x"]
