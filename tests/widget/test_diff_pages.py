from itertools import product
from random import Random

import pytest

import opscope
from opscope import OpscopeError, diff
from opscope.pages.diff_page import diff_page
from opscope.pages.step_pages import step_pages
from tests import synthetic
from tests.analysis.edits import Draft
from tests.support import RELAY_PROGRAMS
from tests.widget.drawing import Drawing


def relay(name):
    return opscope.load(RELAY_PROGRAMS / f"{name}.relay")


def test_a_removed_node_is_drawn_between_its_neighbours_in_its_renamed_scope():
    model = opscope.load(synthetic.transformer(60))
    draft = Draft(model, Random(0))
    draft.edit("remove", model["/layers.1/mlp/Relu"])
    changed = draft.edit("attribute", model["/layers.0/attention/Softmax"])
    after = draft.disguise().build()
    page = diff_page(diff(model, after))

    ghost = page.model["/layers.1/mlp/Relu"]
    (user,) = ghost.outputs[0].consumers
    assert ghost.scope == ("layers.1'", "mlp'")
    assert user.inputs[0] is ghost.inputs[0]
    assert page.edge_marks == {(ghost.id, 0): "removed", (user.id, 0): "added", (user.id, 2): "removed"}
    assert {id: mark.status for id, mark in page.marks.items()} == {
        ghost.id: "removed",
        changed.id: "changed",
    }
    assert page.marks[changed.id].changes[0][2] == "7"
    assert page.summary == "1 removed, 1 changed"
    assert len(after[user.id].inputs) == 2


def test_any_two_programs_merge_with_every_difference_marked():
    names = ("adt", "calls", "control_flow", "convnet", "convnet_fused", "refs", "tuples", "scalars")
    for before, after in product(map(relay, names), repeat=2):
        found = diff(before, after)
        page = diff_page(found)
        assert all(page.model[node.id].op == node.op for node in after.nodes())
        statuses = [mark.status for mark in page.marks.values()]
        assert (statuses.count("added"), statuses.count("removed")) == (len(found.added), len(found.removed))
        assert all(page.model[id].inputs[slot] is not None for id, slot in page.edge_marks)
        assert {node.callee for node in page.model.nodes()} <= {None, *page.model.functions}


def test_what_was_rewritten_inside_a_fused_function_is_drawn_there():
    page = diff_page(diff(relay("convnet"), relay("convnet_fused")))
    assert not any(node.op == "nn.batch_norm" for node in page.model.main.nodes)
    norms = [node for node in page.model.nodes() if node.op == "nn.batch_norm"]
    assert [node.inputs[0].producer.op for node in norms] == ["nn.bias_add"] * 3
    assert all(page.marks[node.id].changes[0][0].startswith("fused into") for node in norms)


def test_steps_show_their_own_models_and_carry_a_node_into_its_fusion():
    models = {name: relay(f"convnet{name}") for name in ("", "_simplified", "_fused")}
    pages = step_pages(models)
    assert [(page.name, page.model) for page in pages] == list(models.items())
    assert not pages[0].marks
    assert "removed" in pages[1].summary
    dense = next(node for node in pages[1].model.nodes() if node.op == "nn.dense")
    inner, call = (pages[2].model[new] for old, new in pages[2].carried if old == dense.id)
    assert inner.op == "nn.dense"
    assert inner in call.regions["body"].nodes
    assert pages[2].marks[call.id].changes == (("fused from nn.dense", "", ""),)


def test_a_step_that_only_removes_shows_what_went():
    live = "def @main(%x: float32) {{ {} exp(%x) }}"
    dead = live.format("let %unused = tanh(sqrt(%x));") + " def @spare(%y: float32) { log(%y) }"
    view = opscope.show({"before": dead, "after": live.format(""), "again": live.format("")}, step="after")
    drawn = {id: Drawing(view).box_of(id)["status"] for id in ("sqrt", "tanh", "exp")}
    assert (drawn["sqrt"], drawn["tanh"], drawn["exp"]) == ("removed", "removed", None)
    assert view._pages[1].notices == ("Function removed: spare",)
    assert [node.op for node in opscope.find(view.model, "kind:op")] == ["exp"]
    assert view._pages[2].summary == "no differences"


def test_a_step_that_also_adds_marks_the_place_and_names_what_went():
    text = "def @main(%x: float32, %y: float32) {{ add(exp({}), {}) }}"
    page = step_pages({"a": text.format("copy(%x)", "%y"), "b": text.format("%x", "log(%y)")})[1]
    assert {page.model[id].op: mark.status for id, mark in page.marks.items()} == {
        "exp": "changed",
        "log": "added",
    }
    assert page.notices == ("Removed: copy",)


def test_a_change_inside_a_function_marks_the_calls_that_lead_to_it():
    text = """
    def @inner(%x: float32) { nn.leaky_relu(%x, alpha=ALPHA) }
    def @outer(%x: float32) { exp(@inner(%x)) }
    def @other(%x: float32) { log(%x) }
    def @main(%x: float32) { @other(@outer(%x)) }
    """
    before, after = text.replace("ALPHA", "0.1f"), text.replace("ALPHA", "0.2f")
    for page in (diff_page(diff(before, after)), step_pages({"a": before, "b": after})[1]):
        remarks = {page.model[id].callee: mark.changes[0][0] for id, mark in page.marks.items()}
        assert remarks == {
            None: "alpha",
            "inner": "1 change inside inner",
            "outer": "a function that outer calls has changed",
        }


def test_an_error_names_its_step():
    with pytest.raises(OpscopeError, match=r"step 'fused'.*no such file"):
        step_pages({"imported": relay("convnet"), "fused": "missing.relay"})
    with pytest.raises(OpscopeError, match="no steps"):
        step_pages({})
