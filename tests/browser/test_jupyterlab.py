"""The widget in a real JupyterLab, with a real kernel."""

import onnx
import pytest
from playwright.sync_api import expect

from opscope import examples
from tests.browser.driver import eventually
from tests.browser.hosts import jupyter

IMPORTS = "import ipywidgets, opscope\nfrom opscope import examples"
MLP = "view = opscope.show('mlp.onnx', height=520)\nview"
TRANSFORMER = "view = opscope.show(examples.transformer(), expanded=['layers.0'], preview=False)\nview"


@pytest.fixture(scope="module")
def lab(new_page, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    onnx.save(examples.mlp(), folder / "mlp.onnx")
    with jupyter(new_page(1400, 1100), folder, "jupyterlab", "lab/tree") as notebook:
        notebook.execute(IMPORTS)
        yield notebook


def expect_workers(lab, count):
    eventually(lab.page, lambda: lab.page.evaluate("probe.workers.size"), count)


def test_an_onnx_file_draws_with_tooltips_on_nodes_and_edges(lab):
    view = lab.run(MLP)
    assert view.box_count() == 9
    view.hover("Linear")
    for fact in ("fc1.Gemm", "batch×784", "128×784", "batch×128", "transB", "source"):
        expect(view.tooltip).to_contain_text(fact)
    view.hover_line_below("ReLU")
    expect(view.tooltip).to_contain_text("float32 batch×128")
    expect(view.tooltip).to_contain_text("1 Gemm")
    lab.page.mouse.move(0, 0)
    expect(view.tooltip).to_be_hidden()


def test_the_wheel_scrolls_the_notebook_unless_it_is_meant_for_the_graph(lab):
    view = lab.run(MLP, "print('line\\n' * 60)")
    view.canvas.scroll_into_view_if_needed()
    mouse, before = lab.page.mouse, view.hover("Softmax")
    lab.page.keyboard.down("Control")
    mouse.wheel(0, -100)
    lab.page.keyboard.up("Control")
    eventually(lab.page, lambda: view.find("Softmax").scale > before.scale, True)
    zoomed = view.find("Softmax")
    assert (zoomed.x, zoomed.y) == pytest.approx((before.x, before.y), abs=2)

    top = view.canvas.bounding_box()["y"]
    mouse.wheel(0, 60)
    eventually(lab.page, lambda: round(top - view.canvas.bounding_box()["y"]), 60)
    assert view.hover("Softmax").scale == zoomed.scale

    mouse.down()
    mouse.up()
    top = view.canvas.bounding_box()["y"]
    mouse.wheel(0, 60)
    eventually(lab.page, lambda: view.find("Softmax").scale < zoomed.scale, True)
    assert view.canvas.bounding_box()["y"] == top


def test_the_selection_goes_both_ways_and_is_observed(lab):
    view = lab.run(MLP)
    lab.execute("seen = []\nview.observe(lambda change: seen.append(change.new), 'selected')")
    view.click("Softmax")
    lab.expect("[node.op for node in view.selected_nodes]", ["Softmax"])
    view.shift_click("ReLU")
    lab.expect("seen", [["Softmax"], ["Softmax", "Relu"]])
    lab.execute("view.selected = ['fc2.Gemm']")
    expect(view.details).to_contain_text("fc2.Gemm")
    assert view.ringed() == ["Linear"]


def test_the_kernel_gives_a_weights_statistics(lab):
    view = lab.run(MLP)
    view.click("Linear", 2)
    expect(view.details.get_by_role("img", name="Histogram")).to_have_count(2)
    expect(view.details).to_contain_text("0 of 640")
    largest = lab.value("float(view.model['fc3.Gemm'].inputs[1].data().max())")
    expect(view.details).to_contain_text(f"… {largest:.3g}")


def test_linked_widgets_share_an_hbox(lab):
    left = lab.run("""
left, right = (opscope.show('mlp.onnx', preview=False) for _ in range(2))
text = ipywidgets.Text(placeholder='linked')
ipywidgets.link((left, 'selected'), (right, 'selected'))
ipywidgets.link((text, 'value'), (left, 'query'))
ipywidgets.VBox([text, ipywidgets.HBox([left, right])])""")
    right = lab.view(1)
    left.click("Linear")
    expect(right.details).to_contain_text("fc1.Gemm")
    one, other = left.root.bounding_box(), right.root.bounding_box()
    assert one["y"] == other["y"]
    assert one["width"] == pytest.approx(other["width"], abs=1)
    assert one["width"] > 400
    lab.page.get_by_placeholder("linked").fill("op:Relu")
    expect(left.part("count")).to_have_text("2 hits")


def test_a_hidden_tab_is_framed_when_it_is_shown(lab):
    first = lab.run("""
views = [opscope.show('mlp.onnx', preview=False) for _ in range(2)]
ipywidgets.Tab(views, titles=['first', 'second'])""")
    expected = first.find("Softmax")
    lab.page.get_by_role("tab", name="second").click()
    found = lab.view(1).find("Softmax")
    assert (found.x, found.y, found.scale) == pytest.approx((expected.x, expected.y, expected.scale), abs=1)


def test_a_new_model_redraws_in_place(lab):
    view = lab.run(MLP)
    view.click("Softmax")
    lab.expect("view.selected", ["Softmax"])
    view.root.evaluate("(root) => (root.dataset.same = 'yes')")
    lab.execute("view.model = examples.resnet()")
    expect(view.part("crumbs")).to_contain_text("ResNet")
    assert "image" in view.texts()
    expect(view.root).to_have_attribute("data-same", "yes")
    expect(view.details).to_be_hidden()
    expect_workers(lab, 1)


def test_two_views_share_a_widget_and_closing_frees_their_workers(lab):
    first = lab.run("view = opscope.show('mlp.onnx', height=400)\nview", "view")
    second = lab.view(1)
    second.click("Linear")
    expect(first.details).to_contain_text("fc1.Gemm")
    lab.command("notebook:clear-cell-output")
    expect(lab.views).to_have_count(1)
    lab.execute("view.selected = ['Softmax']")
    expect(first.details).to_contain_text("Softmax")
    lab.execute("view.close()")
    expect_workers(lab, 0)


def test_views_take_turns_with_one_worker_and_each_keeps_its_own_model(lab):
    first = lab.run("opscope.show(examples.control_flow(), expanded=[], height=400, preview=False)", "pass")
    first.drawn()
    started = lab.page.evaluate("probe.workersStarted")
    lab.page.evaluate(
        "(source) => jupyterapp.shell.currentWidget.content.activeCell.model.sharedModel.setSource(source)",
        "opscope.show('mlp.onnx', height=400, preview=False)",
    )
    lab.command("notebook:run-cell")
    assert "pixels" in lab.view(1).texts()
    first.press("o")
    assert "then_branch" in first.texts()
    assert lab.page.evaluate("probe.workersStarted") == started


def test_focus_centres_a_hidden_node_and_expand_opens_a_group(lab):
    view = lab.run(TRANSFORMER)
    assert "GELU" not in view.texts()
    lab.execute("view.focus('layers.2.mlp.Gelu')")
    eventually(lab.page, lambda: "GELU" in view.texts(), True)
    found = view.find("GELU")
    assert (found.x, found.y) == pytest.approx(view.centre(), abs=3)
    lab.execute("view.expand('layers.3.attention')")
    eventually(lab.page, lambda: any(text.startswith("query") for text in view.texts()), True)


def test_changes_by_hand_reach_python(lab):
    view = lab.run(TRANSFORMER)
    view.double_click("MLP")
    lab.expect("'layers.0.mlp' in view.expanded", True)
    view.search.click()
    lab.page.keyboard.type("op:Gelu")
    lab.expect("view.query", "op:Gelu")
    view.choose("Colour", "dtype")
    lab.expect("view.color_by", "dtype")
    grip = view.part("resizer").bounding_box()
    view.drag((grip["x"] + 200, grip["y"] + 3), (0, -200))
    lab.expect("abs(view.height - 500) < 4", True)

    view = lab.run("view = opscope.show(examples.recursion(), preview=False)\nview")
    view.double_click("factorial")
    lab.expect("view.function", "factorial")
    lab.execute("view.function = 'is_odd'")
    expect(view.part("crumbs")).to_contain_text("is_odd")

    view = lab.run("view = opscope.show(examples.compiler_passes(), preview=False)\nview")
    view.root.get_by_role("tab", name="simplified").click()
    lab.expect("view.step", "simplified")
    lab.execute("view.step = 'fused'")
    expect(view.root.get_by_role("tab", selected=True)).to_have_text("fused")


def test_callouts_and_edits_by_hand_reach_python_and_not_the_notebook(lab):
    source = "view = opscope.show(examples.transformer(), callouts=['layers.0'], preview=False)\nview"
    view = lab.run(source, "pass")
    keyboard = lab.page.keyboard
    view.click("Attention")
    keyboard.press(".")
    lab.expect("view.callouts", ["layers.1"])
    view.click("Embedding", button="right")
    expect(lab.page.locator(".lm-Menu")).to_have_count(0)
    view.root.get_by_role("menuitem", name="Rename").click()
    # In a notebook these add and delete cells, and the keys of undo bring cells back.
    keyboard.type("add\n")
    view.expect(lambda: "add" in view.texts(), True)
    view.click("tokens")
    keyboard.press("h")
    lab.expect("[edit['kind'] for edit in view._edits]", ["rename", "hide"])
    for key in ("ControlOrMeta+z", "z", "ControlOrMeta+z", "z"):
        keyboard.press(key)
    view.expect(lambda: {"tokens", "Embedding"} <= set(view.texts()), True)
    assert [cell["source"] for cell in lab.cells()] == [source, "pass"]


def test_views_with_a_linked_model_and_linked_groups_take_a_new_model_together(lab):
    left = lab.run("""
left = opscope.show(examples.transformer(2), expanded=['layers.0'], preview=False)
right = opscope.show(left.model, preview=False)
for name in ('model', 'expanded'):
    ipywidgets.link((left, name), (right, name))
ipywidgets.HBox([left, right])""")
    left.drawn()
    lab.execute("left.model = examples.resnet()")
    for view in (left, lab.view(1)):
        expect(view.part("crumbs")).to_contain_text("ResNet")
        assert "image" in view.texts()
    assert lab.value("right.model is left.model and right.expanded == left.expanded")


def test_the_theme_follows_the_host(lab):
    view = lab.run(MLP)
    view.expect_theme("light")
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    view.expect_theme("dark")
    lab.command("apputils:change-theme", theme="JupyterLab Light")
    view.expect_theme("light")
    expect(lab.page.locator("#jupyterlab-splash")).to_be_hidden()


def test_keys_stay_in_the_view_except_to_save_and_to_run(lab):
    view = lab.run(MLP, "pass")
    view.click("ReLU")
    # In a notebook these move to, delete, add, cut and convert cells.
    for key in ("ArrowDown", "d", "d", "a", "x", "m"):
        lab.page.keyboard.press(key)
    lab.expect("view.selected", ["fc2.Gemm"])
    assert [(cell["cell_type"], cell["source"]) for cell in lab.cells()] == [("code", MLP), ("code", "pass")]

    view.button("View").press("Enter")
    expect(view.root.get_by_role("menu")).to_be_visible()
    lab.page.keyboard.press("Escape")

    view.click("ReLU")
    lab.page.keyboard.press("ControlOrMeta+s")
    lab.page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")
    lab.page.keyboard.press("Shift+Enter")
    lab.page.wait_for_function("jupyterapp.shell.currentWidget.content.activeCellIndex === 1")


@pytest.mark.parametrize("is_full_screen", [False, True])
def test_the_whole_view_holds_the_focus_until_escape_returns_to_the_cell(lab, is_full_screen):
    source = "view = opscope.show(examples.resnet(), expanded='all', height=500, preview=False)\nview"
    view = lab.run(source, "pass")
    keyboard = lab.page.keyboard
    view.click("image")
    if is_full_screen:
        view.choose("View", "Full screen")
    for part in (view.details.get_by_role("heading").first, view.part("minimap"), view.part("crumbs")):
        part.click()
        for is_on in ("true", "false"):
            keyboard.press("d")
            expect(view.button("Downstream")).to_have_attribute("aria-pressed", is_on)
    for key in ("0", "0", "Escape", "Escape", *["Escape"] * is_full_screen):
        keyboard.press(key)
        view.drawn()
        if is_full_screen and key == "Escape" and not lab.value("view.selected"):
            lab.page.evaluate("document.fullscreenElement && document.exitFullscreen()")
    expect(lab.page.get_by_role("dialog")).to_have_count(0)
    expect(lab.page.locator(".jp-mod-commandMode .jp-Cell").first).to_be_focused()
    keyboard.press("b")
    lab.page.wait_for_function("jupyterapp.shell.currentWidget.model.cells.length === 3")
    assert [cell["source"] for cell in lab.cells()] == [source, "", "pass"]


def test_the_wheel_goes_on_to_the_notebook_over_the_details(lab):
    view = lab.run(MLP, "print('line\\n' * 60)")
    view.canvas.scroll_into_view_if_needed()
    view.click("pixels")
    view.details.hover()
    top = view.canvas.bounding_box()["y"]
    lab.page.mouse.wheel(0, 60)
    eventually(lab.page, lambda: round(top - view.canvas.bounding_box()["y"]), 60)


def test_slow_work_shows_progress(lab):
    lab.page.evaluate("probe.holdsWorkers = true")
    try:
        view = lab.run(MLP)
        expect(view.root).to_have_attribute("data-state", "loading")
        expect(view.part("progress")).to_be_visible()
    finally:
        lab.page.evaluate("probe.holdsWorkers = false; for (const send of probe.held.splice(0)) send()")
    assert view.box_count() == 9
    expect(view.part("progress")).to_be_hidden()


def test_a_failure_shows_a_message_until_the_next_model(lab):
    view = lab.run(MLP)
    view.click("Softmax")
    lab.execute("view._document = view._document[:100]")
    expect(view.root).to_have_attribute("data-state", "error")
    expect(view.root.get_by_role("alert")).to_contain_text("could not draw this model")
    expect(view.canvas).to_be_hidden()
    expect(view.details).to_be_hidden()
    lab.execute("view.model = examples.resnet()")
    expect(view.root.get_by_role("alert")).to_be_hidden()
    assert "image" in view.texts()


def test_thirty_views_all_draw(lab):
    lab.run(*["opscope.show('mlp.onnx', height=300, preview=False)"] * 30)
    expect(lab.views).to_have_count(30)
    for index in range(30):
        view = lab.view(index)
        view.root.evaluate("(root) => root.scrollIntoView()")
        assert "pixels" in view.texts()


def test_a_cell_that_runs_again_and_again_leaves_nothing_behind(lab):
    session = lab.page.context.new_cdp_session(lab.page)

    def leftovers():
        lab.page.request_gc()
        counts = """({
            canvases: probe.canvases.filter((canvas) => canvas.deref()).length,
            listeners: ["resize", "keydown"].map((name) => getEventListeners(window)[name].length),
        })"""
        options = {"expression": counts, "includeCommandLineAPI": True, "returnByValue": True}
        return session.send("Runtime.evaluate", options)["result"]["value"]

    lab.run("opscope.show('mlp.onnx', preview=False)").drawn()
    before, started = leftovers(), lab.page.evaluate("probe.models")
    for run in range(1, 21):
        lab.command("notebook:run-cell")
        # Most views are closed while they still lay out, and some after they have drawn.
        lab.page.wait_for_function("(count) => probe.models >= count", arg=started + run)
        if run % 10 == 0:
            lab.view(0).drawn()
    expect_workers(lab, 1)
    after = leftovers()
    assert after["listeners"] == before["listeners"]
    # The browser itself holds on to the last few elements that it focused or hit.
    assert after["canvases"] <= before["canvases"] + 2


def test_a_cell_that_runs_again_frees_its_model_and_the_view_that_it_shows_works(lab):
    lab.execute("import weakref\nmodels = weakref.WeakValueDictionary()")
    lab.execute("def noted(view):\n    models[view.model_id] = view.model\n    return view")
    lab.run("noted(opscope.show('mlp.onnx', preview=False))").drawn()
    for _ in range(4):
        lab.command("notebook:run-cell")
    assert lab.value("len(models)") == 1
    view = lab.view(0)
    view.click("Linear", 2)
    expect(view.details.get_by_role("img", name="Histogram")).to_have_count(2)
    lab.command("notebook:delete-cell")
    lab.run("pass")
    assert lab.value("len(models)") == 0


def test_the_picture_shows_exactly_when_the_view_is_gone(lab):
    session = "jupyterapp.shell.currentWidget.sessionContext"

    def expect_shown(views, pictures):
        expect(lab.views).to_have_count(views)
        expect(lab.page.locator(".jp-OutputArea img:visible")).to_have_count(pictures)
        expect(lab.page.locator(".jp-OutputArea-child:visible")).to_have_count(2)

    def reload():
        lab.command("docmanager:save")
        lab.page.reload()
        lab.page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.isReady")

    lab.run("opscope.show('mlp.onnx', height=300)", "display(opscope.show('mlp.onnx', height=200))").drawn()
    expect(lab.page.locator(".jp-OutputArea img")).to_have_count(2)
    expect_shown(views=2, pictures=0)
    reload()
    expect_shown(views=2, pictures=0)
    lab.page.evaluate(f"{session}.restartKernel()")
    reload()
    expect(lab.page.get_by_text("model not found")).to_have_count(2)
    expect_shown(views=0, pictures=2)
    assert lab.page.locator(".jp-OutputArea img").first.evaluate("(image) => image.naturalWidth") > 100

    lab.page.evaluate(f"{session}.shutdown()")
    lab.command("application:close-all")
    lab.command("docmanager:open", path="test.ipynb", kernelPreference={"shouldStart": False})
    expect(lab.page.get_by_text("No Kernel").first).to_be_visible()
    expect_shown(views=0, pictures=2)
    lab.page.evaluate(f"{session}.changeKernel({{ name: 'python3' }}).then(() => {{}})")
    lab.execute(IMPORTS)
