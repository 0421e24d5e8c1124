"""Series in a saved page, with no kernel: the menu, the legend, a box, its tooltip and the panel."""

import re

from playwright.sync_api import expect

import opscope
from opscope import examples
from opscope.ir.text import short_number


def test_a_box_its_tooltip_and_the_panel_give_what_cost_counts(saved):
    shown = opscope.show(examples.transformer(), dims={"sequence": 512}, expanded=[])
    macs = opscope.cost(shown.model, {"batch": 1, "sequence": 512}).by_scope["head"].macs
    view = saved(shown)
    view.choose("Colour", "MACs")
    expect(view.part("legend")).to_contain_text(re.compile("at .*sequence=512"))
    figure = f"{short_number(macs)} MACs"
    view.hover(figure)
    expect(view.tooltip).to_contain_text(f"MACs{short_number(macs)} at")
    view.click(figure)
    expect(view.part("details")).to_contain_text(f"MACs{short_number(macs)} ({macs:,}) at")


def test_nan_and_a_group_s_own_number_reach_the_page(saved):
    shown = opscope.show(examples.transformer(), expanded=[])
    shown.overlay({"embedding": 0.123456789, "layers.0": 1, "layers.2": float("nan")}, "Error", reduce="max")
    view = saved(shown)
    expect(view.part("legend")).to_contain_text("NaN")
    view.hover("NaN in 1 of 2, first in layers.2")
    expect(view.tooltip).to_contain_text("ErrorNaN in 1 of 2")
    view.click("0.123")
    expect(view.part("details")).to_contain_text("Error0.123457")
