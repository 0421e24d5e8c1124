"""The author's edits: `hide`, `rename`, `group` and `only`."""

import random

import networkx as nx
import pytest

import opscope
from opscope import OpscopeError, examples
from tests.widget.drawing import Drawing, assert_tidy
from tests.widget.test_scene_rules import random_scoped_graph


@pytest.fixture(scope="module")
def model():
    return opscope.load(examples.transformer())


@pytest.fixture
def diamond():
    return opscope.show(
        nx.DiGraph([("x", "left"), ("x", "right"), ("left", "join"), ("right", "join"), ("join", "y")])
    )


class TestHide:
    def test_lines_pass_through_from_every_input(self, diamond):
        diamond.hide("join")
        assert set(assert_tidy(diamond).titled_lines()) == {
            ("x", "left"),
            ("x", "right"),
            ("left", "y"),
            ("right", "y"),
        }
        diamond.hide(["left", "right"])
        assert assert_tidy(diamond).titled_lines() == [("x", "y")]
        diamond.hide(None)
        assert len(Drawing(diamond).boxes) == 5

    def test_a_group_still_counts_what_is_hidden_in_it_and_no_neighbour_does(self, model):
        view = opscope.show(model, color_by="macs", callouts=["layers.0"])
        before = Drawing(view)
        view.hide("layers.0.mlp")
        after = assert_tidy(view)
        assert "MLP" not in after.callouts["layers.0"]
        for key in ("layers.0–3", "layers.0.attention"):
            assert after.keyed(key)["lines"] == before.keyed(key)["lines"]
        assert not [box for box in after.boxes if box["title"] == "LayerNorm" and "MACs" in str(box["lines"])]

    @pytest.mark.parametrize(("targets", "message"), [("typo", "no node or group"), ([], "given no node")])
    def test_bad_targets_change_nothing(self, diamond, targets, message):
        with pytest.raises(OpscopeError, match=message):
            diamond.hide(targets)
        assert diamond._edits == []


class TestRename:
    def test_a_node_a_group_a_module_of_one_operator_and_a_stack(self, model):
        view = opscope.show(model, callouts=["layers.0"])
        names = {
            "tokens": "Text",
            "layers.0.mlp": "Feed forward",
            "layers.0.norm1": "Norm",
            "layers.0-3": "Block",
        }
        for target, text in names.items():
            view.rename(target, text)
        assert {"Text", "Feed forward", "Norm", "Block × 4"} <= set(assert_tidy(view).titles)
        view.rename(model["tokens"], None)
        assert Drawing(view).titles[0] == "tokens"


class TestGroup:
    def test_it_is_a_group_like_any_other(self, diamond):
        diamond.expanded = []
        diamond.group(["left", "right"], "Branches")
        assert assert_tidy(diamond).titles == ["x", "Branches", "join", "y"]
        diamond.annotate("Branches", "Two ways")
        diamond.callouts, diamond.selected = ["Branches"], "Branches"
        drawing = assert_tidy(diamond)
        assert (drawing.callouts, diamond.selected) == ({"Branches": ["left", "right"]}, ["left", "right"])
        assert drawing.keyed("Branches")["note"]["lines"] == ["Two ways"]
        diamond.group(None, "Branches")
        assert len(Drawing(diamond).boxes) == 5

    def test_a_cycle_is_refused_with_its_path(self, diamond):
        with pytest.raises(OpscopeError, match="cycle: Ends → left → join → Ends"):
            diamond.group(["x", "y"], "Ends")
        assert diamond._edits == []

    def test_a_stack_is_cut_round_it(self):
        view = opscope.show(examples.transformer(6), expanded=[])
        view.group(["layers.2", "layers.3"], "Middle")
        assert assert_tidy(view).names[2:5] == ["layers.0–1", "Middle", "layers.4–5"]

    def test_it_may_take_nodes_from_several_modules(self, model):
        view = opscope.show(model, expanded=["layers.0"])
        view.group(["layers.0.norm2", "layers.0.mlp.up"], "Widen")
        drawing = assert_tidy(view)
        assert ("Widen", "MLP") in drawing.titled_lines()

    def test_a_name_that_is_taken_and_a_part_of_a_loop_are_refused(self, model):
        with pytest.raises(OpscopeError, match="another group has that name"):
            opscope.show(model).group(["layers.0", "layers.1"], "embedding")
        view = opscope.show(examples.control_flow())
        with pytest.raises(OpscopeError, match="take a part out of"):
            view.group(["x", *opscope.find(view.model, "op:MatMul")], "Mixed")


class TestOnly:
    def test_a_block_with_stubs_for_what_enters_and_leaves(self, model):
        view = opscope.show(model)
        view.only("layers.2")
        drawing = assert_tidy(view)
        stubs = [box["title"] for box in drawing.boxes if box["shape"] == "small"]
        assert stubs == ["layers.1", "layers.3"]
        assert {"Attention", "MLP"} <= set(drawing.titles)
        assert "tokens" not in drawing.titles
        view.only(None)
        assert Drawing(view).titles == Drawing(opscope.show(model)).titles

    def test_one_operator_does_not_take_the_title_of_the_block_round_it(self, model):
        view = opscope.show(model)
        view.only(opscope.find(model, "op:Softmax scope:layers.1"))
        assert assert_tidy(view).titles[1] == "Softmax"


def test_a_new_model_drops_them(diamond):
    diamond.hide("left")
    diamond.model = examples.mlp()
    assert diamond._edits == []


@pytest.mark.parametrize("seed", range(8))
def test_any_edits_leave_a_tidy_drawing_with_no_cycle(seed):
    rng, view = random.Random(seed), opscope.show(random_scoped_graph(seed))
    ids = [node.id for node in view.model.nodes() if node.kind == "op"]
    view.hide(rng.sample(ids, 2))
    for number in range(6):
        start = rng.randrange(len(ids))
        try:
            view.group(ids[start : start + rng.randint(2, 6)], f"made {number}")
        except OpscopeError as error:
            assert "cycle" in str(error) or "is drawn" in str(error)  # noqa: PT017
    for view.expanded in ([], "all"):
        assert nx.is_directed_acyclic_graph(nx.DiGraph(assert_tidy(view).lines()))
    view.only(ids[2:9])
    assert_tidy(view)
