"""The author's edits by hand, in a saved page."""

from playwright.sync_api import expect

import opscope
from opscope import examples
from tests.browser.test_exploring import diamond
from tests.browser.test_files import export
from tests.widget.drawing import Drawing


def choose(view, title, item, name=None):
    view.click(title, button="right")
    view.root.get_by_role("menuitem", name=item).click()
    if name:
        view.page.keyboard.type(name)
        view.page.keyboard.press("Enter")
    view.drawn()


def test_edits_are_undone_kept_in_a_saved_page_and_copied_as_python(saved, tmp_path):
    view = saved(diamond())
    view.click("left")
    view.shift_click("right")
    choose(view, "left", "Group", "Both")
    choose(view, "x", "Rename", 'The "input"')
    choose(view, "join", "Hide")
    titles = ['The "input"', "Both", "y"]
    assert [text for text in view.texts() if "ops" not in text] == titles
    assert saved(export(view, "HTML", tmp_path)).texts() == view.texts()

    view.choose("View", "Copy edits as Python")
    expect(view.root.get_by_role("alert")).to_have_text("Copied")
    again = opscope.show(diamond(), expanded=[])
    exec(view.page.evaluate("navigator.clipboard.readText()"), {"view": again})
    assert Drawing(again).titles == titles

    view.press("z", "Control+z", "z")
    assert set(view.texts()) == {"x", "left", "right", "join", "y"}


def test_a_group_that_would_make_a_cycle_is_refused_with_its_path(saved):
    view = saved(diamond())
    view.click("x")
    view.shift_click("y")
    choose(view, "x", "Group", "Ends")
    expect(view.root.get_by_role("alert")).to_contain_text("Ends → left → join → Ends")
    assert view.box_count() == 5


def test_only_one_block_and_back_by_the_keys(saved):
    view = saved(opscope.show(examples.transformer(), callouts=["layers.0"]))
    choose(view, "MLP", "Show only this")
    assert {"GELU", "norm2"} <= set(view.texts())
    assert "tokens" not in view.texts()
    view.press("z", "ArrowDown", "h")
    assert ("logits" in view.texts(), "tokens" in view.texts()) == (True, False)
