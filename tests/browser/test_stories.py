"""Splits, diffs, steps, notes and tours, in a saved page."""

import json

import pytest
from playwright.sync_api import expect

import opscope
from opscope import examples


def test_split_here_shows_the_cut_and_a_config_that_works(saved):
    view = saved(examples.mlp())
    view.click("ReLU", 1)
    view.button("Split here").click()
    assert (view.find("Linear", 1).opacity, view.find("Linear", 2).opacity < 1) == (1, True)
    view.button("Copy").click()
    expect(view.root.get_by_role("alert")).to_have_text("Copied")
    config = json.loads(view.page.evaluate("navigator.clipboard.readText()"))
    last = opscope.split(examples.mlp(), config).stages[1]
    assert [node.op for node in last.nodes() if node.kind == "op"] == ["Gemm", "Softmax"]
    view.click("Softmax")
    expect(view.button("Split here")).to_have_count(0)


def test_a_diff_goes_from_change_to_change_and_tells_old_and_new(saved):
    after = examples.mlp()
    after.graph.node[1].op_type = "Tanh"
    after.graph.node[-1].attribute[0].i = 0
    view = saved(opscope.diff(examples.mlp(), after))
    assert view.texts().count("Δ") == 2
    view.hover("Softmax")
    expect(view.tooltip).to_contain_text("1 → 0")
    for button, title in (("Next", "Tanh"), ("Next", "Softmax"), ("Previous", "Tanh")):
        view.button(f"{button} change").click()
        expect(view.details.get_by_role("heading").first).to_have_text(title)
    expect(view.details).to_contain_text("Relu → Tanh")
    view.press("j")
    expect(view.details.get_by_role("heading").first).to_have_text("Softmax")


def test_steps_keep_the_camera_and_carry_the_selection(saved):
    view = saved(examples.compiler_passes(), height=1800)
    view.press("-")
    before = view.click("ReLU")
    view.button("Next step").click()
    expect(view.root.get_by_role("tab", selected=True)).to_have_text("simplified")
    assert view.ringed() == ["ReLU"]
    assert (before.x, before.y, before.scale) in [
        pytest.approx((each.x, each.y, each.scale), abs=0.5)
        for each in view.drawn().texts
        if each.text == "ReLU"
    ]
    view.press("]")
    expect(view.root.get_by_role("tab", selected=True)).to_have_text("fused")
    expect(view.details).to_contain_text("relu")
    view.root.get_by_role("tab", name="imported").click()
    # The fused function was made of the whole stem.
    assert view.ringed() == ["stem"]


def test_a_step_shows_what_went_and_marks_the_call_of_a_changed_function(saved):
    text = "def @f(%y: float32) {{ {}(%y) }} def @main(%x: float32) {{ {} @f(%x) }}"
    steps = {
        "input": text.format("exp", "let %unused = tanh(%x);"),
        "pruned": text.format("exp", ""),
        "rewritten": text.format("log", ""),
    }
    view = saved(opscope.show(steps, step="pruned"))
    assert {"Tanh", "−"} <= set(view.texts())
    view.button("Next step").click()
    assert "Tanh" not in view.texts()
    view.hover("f")
    expect(view.tooltip).to_contain_text("inside f")


def test_notes_and_a_tour_by_buttons_and_keys(saved):
    shown = opscope.show(examples.transformer())
    shown.annotate("embedding", "A lookup")
    shown.tour(
        [
            {"text": "Tokens go in.", "nodes": ["tokens"]},
            {"text": "The nonlinearity.", "query": "op:Gelu scope:layers.0"},
            {"text": "Attention, opened.", "expand": ["layers.0.attention"], "nodes": ["layers.0.attention"]},
        ]
    )
    view = saved(shown)
    assert "A lookup" in view.texts()
    expect(view.tour).to_contain_text("Tokens go in.")
    expect(view.button("Back")).to_be_disabled()
    assert view.ringed() == ["tokens"]
    view.button("Next").click()
    expect(view.tour).to_contain_text("2 of 3")
    assert view.ringed() == ["GELU"]
    view.page.keyboard.press("ArrowRight")
    expect(view.tour).to_contain_text("Attention, opened.")
    assert "query · 64×64" in view.texts()
    view.page.keyboard.press("ArrowLeft")
    expect(view.tour).to_contain_text("The nonlinearity.")
    view.button("End the tour").click()
    assert view.ringed() == []
    view.button("Start the tour").click()
    expect(view.tour).to_contain_text("1 of 3")


def test_keys_work_in_a_saved_page_before_any_click(saved):
    shown = opscope.show(examples.mlp())
    shown.tour(["One.", "Two."])
    view = saved(shown)
    view.page.keyboard.press("ArrowRight")
    expect(view.tour).to_contain_text("Two.")


def test_the_built_in_tour_follows_execution_order_and_tells_shapes(saved):
    view = saved(examples.mlp())
    view.choose("View", "Tour in execution order")
    expect(view.tour).to_contain_text("1 of 8")
    view.page.keyboard.press("ArrowRight")
    expect(view.tour).to_contain_text("Gemm: float32 batch×784 → float32 batch×128")
    view.page.keyboard.press("ArrowRight")
    expect(view.tour).to_contain_text("Relu: keeps float32 batch×128")
    assert view.ringed() == ["ReLU"]
    view.page.keyboard.press("Escape")
    expect(view.tour).to_be_hidden()
