"""What a view publishes in a real kernel, and how long it lives there and in a script."""

import ast
import gc
import subprocess
import sys
import time
import weakref

import ipywidgets
import pytest
from ipywidgets.embed import embed_data
from jupyter_client.manager import start_new_kernel

import opscope
from opscope import examples

WIDGET = "application/vnd.jupyter.widget-view+json"
SETUP = """
import weakref, ipywidgets
from IPython.display import clear_output
alive = weakref.WeakValueDictionary()
def show(preview=False):
    view = opscope.show(opscope.examples.mlp(), preview=preview)
    alive[view.model_id] = view.model
    return view
"""


class Kernel:
    def __init__(self, client):
        self.client = client

    def run(self, code, **metadata):
        """The messages that the code causes."""
        request = self.client.session.msg(
            "execute_request", {"code": code, "silent": False}, metadata=metadata
        )
        self.client.shell_channel.send(request)
        messages = []
        while True:
            message = self.client.get_iopub_msg(timeout=60)
            assert message["msg_type"] != "error", message["content"]["evalue"]
            if message["parent_header"].get("msg_id") == request["msg_id"]:
                if message["content"].get("execution_state") == "idle":
                    return messages
                messages.append(message)

    def outputs(self, code, **metadata):
        kinds = ("display_data", "update_display_data", "execute_result")
        return [each["content"]["data"] for each in self.run(code, **metadata) if each["msg_type"] in kinds]

    def value(self, expression):
        printed = [it["content"].get("text", "") for it in self.run(f"print(repr({expression}))")]
        return ast.literal_eval("".join(printed))

    def count_views(self, output, count):
        """Says what a browser would."""
        data = {"method": "update", "state": {"_view_count": count}, "buffer_paths": []}
        content = {"comm_id": output[WIDGET]["model_id"], "data": data}
        self.client.shell_channel.send(self.client.session.msg("comm_msg", content))


@pytest.fixture(scope="module")
def started():
    manager, client = start_new_kernel()
    kernel = Kernel(client)
    kernel.run("import sys, opscope\nat_import = set(sys.modules)")
    yield kernel
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def kernel(started):
    started.run(SETUP)
    return started


def test_the_kernel_imports_between_cells_what_the_first_show_needs(started):
    needed = "{'anywidget', 'onnx', 'opscope.widget.view'}"
    assert not started.value(f"list({needed} & at_import)")
    deadline = time.monotonic() + 60
    while not started.value(f"{needed} <= set(sys.modules)"):
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize("code", ["show(True)", "display(show(True))"])
def test_the_widget_is_published_before_its_picture(kernel, code):
    widget, picture = kernel.outputs(code)
    assert (set(widget), set(picture)) == ({WIDGET, "text/plain"}, {"text/html", "image/png"})


def test_the_browser_gets_the_code_before_the_model_is_read_and_then_all_the_state_at_once(kernel):
    code = """
class Slow:
    def __fspath__(self):
        display("reading")
        return path
import onnx, tempfile
with tempfile.TemporaryDirectory() as folder:
    onnx.save(opscope.examples.mlp(), path := folder + "/mlp.onnx")
    opscope.show(Slow(), selected="Softmax", query="op:Relu", preview=False)
"""
    *_, opened, reading, update = (
        it for it in kernel.run(code) if it["msg_type"] in ("comm_open", "display_data", "comm_msg")
    )
    assert "opscopeBundle" in opened["content"]["data"]["state"]["_esm"]
    assert reading["msg_type"] == "display_data"
    sent = update["content"]["data"]
    assert sent["buffer_paths"] == [["_document"]]
    assert (sent["state"]["selected"], sent["state"]["query"]) == (["Softmax"], "op:Relu")


def test_a_show_that_fails_leaves_no_widget(kernel):
    messages = kernel.run(
        "try:\n    opscope.show('missing.onnx')\nexcept Exception as error:\n    kept = error"
    )
    opened = [it["content"]["comm_id"] for it in messages if it["msg_type"] == "comm_open"]
    assert opened[-1] in [it["content"]["comm_id"] for it in messages if it["msg_type"] == "comm_close"]


def test_a_display_that_can_be_updated_stays_one_output(kernel):
    first, update = kernel.outputs("display(show(True), display_id=True).update(show(True))")
    assert set(first) == set(update) == {WIDGET, "text/plain", "image/png"}
    assert not kernel.outputs("out = ipywidgets.Output()\nout.append_display_data(show())")
    assert WIDGET in kernel.value("out.outputs[0]['data']")


@pytest.mark.parametrize("code", ["show()", "display(show())", "view = show()\nview"])
@pytest.mark.parametrize("metadata", [{"cellId": "again"}, {}], ids=["by id", "by text"])
def test_a_cell_that_runs_again_holds_one_model(kernel, code, metadata):
    for _ in range(4):
        kernel.run(code, **metadata)
    assert kernel.value("len(alive)") == 1


def test_each_cell_holds_its_view_until_it_is_deleted(kernel):
    for cell in "abc":
        kernel.run("display(show())", cellId=cell)
    kernel.run("import gc; gc.collect()")
    assert kernel.value("len(alive)") == 3
    kernel.run("pass", cellId="d", deletedCells=["a", "c"])
    assert kernel.value("len(alive)") == 1


def test_a_variable_and_a_result_on_screen_keep_their_view(kernel):
    kernel.run("kept = show()\nkept", cellId="kept")
    kernel.run("show()", cellId="kept")
    assert kernel.value("[len(alive), kept.comm is None, _.comm is None, _ is kept]") == [
        2,
        False,
        False,
        False,
    ]


def test_a_view_that_the_browser_drops_ends_only_if_it_was_cleared(kernel):
    [moved] = kernel.outputs("display(show())", cellId="moved")
    cleared, _ = kernel.outputs("for turn in 'ab':\n    clear_output()\n    display(show())", cellId="loop")
    for output in (moved, cleared):
        kernel.count_views(output, 1)
        kernel.count_views(output, 0)
    kernel.run("pass")
    assert kernel.value("len(alive)") == 2


def test_a_dropped_view_frees_its_model_and_closes():
    view = opscope.show(examples.mlp())
    view.expand("all")
    view._repr_mimebundle_()
    model, id = weakref.ref(view.model), view.model_id
    assert id in ipywidgets.Widget.get_manager_state()["state"]
    del view
    gc.collect()
    assert model() is None
    assert id not in ipywidgets.Widget.get_manager_state()["state"]


def test_a_container_keeps_its_view():
    box = ipywidgets.HBox([opscope.show(examples.mlp())])
    gc.collect()
    assert box.children[0].model_id in embed_data(box)["manager_state"]["state"]


def test_a_script_that_ends_with_views_says_nothing():
    script = "import opscope, onnx; onnx.kept = [opscope.show(opscope.examples.mlp()) for _ in range(3)]"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""
