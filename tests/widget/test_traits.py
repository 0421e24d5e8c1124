"""Setting, reading, observing and linking a view's traits."""

import re

import ipywidgets
import networkx as nx
import pytest
import traitlets

import opscope
from opscope import OpscopeError, examples
from tests.support import ROOT
from tests.widget.drawing import Drawing


@pytest.fixture
def view():
    return opscope.show(examples.transformer())


def changes_of(view, name):
    seen = []
    view.observe(lambda change: seen.append(change.new), name)
    return seen


@pytest.mark.parametrize(
    ("trait", "value", "message"),
    [
        ("color_by", "colour", "color_by must be one of 'family', "),
        ("direction", "up", "'top-down', 'left-right', not 'up'"),
        ("detail", None, "'compact', 'full', not None"),
        ("theme", ["dark"], "theme must be one of"),
        ("height", 10, "160 or more"),
        ("height", "50%", "a number of pixels"),
        ("query", 3, "query must be a string"),
        ("preview", "no", "preview must be True or False"),
        ("function", "mian", "no function 'mian'"),
        ("step", 1, "this view has no steps"),
        ("selected", ["tokens", "tokkens"], "no node or group 'tokkens'. Did you mean 'tokens'"),
        ("expanded", ["layers.9"], "no group 'layers.9'. Did you mean"),
        ("expanded", [3], "a group is a path"),
        ("expanded", True, "a group is a path"),
        ("model", "absent.onnx", "absent.onnx"),
    ],
    ids=lambda item: item if isinstance(item, str) else type(item).__name__,
)
def test_a_bad_value_is_refused_and_changes_nothing(view, trait, value, message):
    before = view._state(), view.model
    with pytest.raises(OpscopeError, match=message):
        setattr(view, trait, value)
    assert (view._state(), view.model) == before


def test_a_bad_option_is_a_trait_error_too():
    with pytest.raises(traitlets.TraitError):
        opscope.show(examples.mlp(), direction="up")


def test_an_unknown_keyword_gets_a_hint():
    with pytest.raises(TypeError, match=r"unknown option 'colour_by'\. Did you mean 'color_by'"):
        opscope.show(examples.mlp(), colour_by="dtype")
    with pytest.raises(OpscopeError, match="The options are format, "):
        opscope.show(examples.mlp(), zzz=1)


def test_other_spellings():
    view = opscope.show(examples.mlp(), direction="LR", color_by="op", height="500px")
    assert (view.direction, view.color_by, view.height) == ("left-right", "family", 500)


def test_python_and_the_browser_have_the_same_state(view):
    source = (ROOT / "js" / "src" / "graph" / "state.ts").read_text(encoding="utf-8")
    listed = re.search(r"STATE_KEYS = \[(.*?)\]", source, re.DOTALL)[1]
    assert set(view._state()) == set(re.findall(r'"(\w+)"', listed))


class TestSelected:
    def test_it_takes_nodes_values_ids_and_names(self, view):
        softmax = opscope.find(view.model, "op:Softmax")[0]
        (value,) = softmax.outputs
        for given in (softmax, value, softmax.id, value.name, [softmax, softmax.id], {softmax}):
            view.selected = given
            assert (view.selected, view.selected_nodes) == ([softmax.id], [softmax])
        view.selected = None
        assert view.selected == []

    @pytest.mark.parametrize("group", ["layers.1.mlp", "/layers.1/mlp", "1.mlp", ("layers.1", "mlp")])
    def test_a_group_stands_for_its_nodes(self, view, group):
        view.selected = group
        assert view.selected_nodes == opscope.find(view.model, "scope:layers.1.mlp")

    def test_so_does_a_stack(self, view):
        view.selected = "layers.1-3"
        assert {node.scope[0] for node in view.selected_nodes} == {"layers.1", "layers.2", "layers.3"}

    def test_so_does_a_branch(self):
        assert opscope.show(examples.control_flow(), selected="choose.then_branch").selected == [
            "rectify",
            "kept",
        ]

    def test_a_networkx_node_is_named_by_its_key(self):
        view = opscope.show(nx.DiGraph([(1, (0, 1))]), selected=(0, 1))
        assert view.selected == ["(0, 1)"]
        view.selected = [1]
        assert view.selected == ["1"]

    def test_a_click_in_the_browser_reaches_observers(self, view):
        seen = changes_of(view, "selected")
        view.set_state({"selected": ["tokens"]})
        assert seen == [["tokens"]]

    def test_two_views_can_share_it(self, view):
        other = opscope.show(view.model)
        traitlets.link((view, "selected"), (other, "selected"))
        view.selected = "head"
        assert other.selected_nodes == opscope.find(view.model, "scope:head")


class TestExpanded:
    def test_it_starts_as_the_first_screen_and_none_goes_back_there(self, view):
        first = ([], ["layers.0", "layers.0.attention", "layers.0.mlp"])
        assert (view.expanded, [path for path in view.callouts if "layers" in path]) == first
        view.expanded = []
        assert "layers.0–3" in Drawing(view).names
        assert (view.callouts, Drawing(view).callouts) == ([], {})
        view.expanded = None
        assert (view.expanded, [path for path in view.callouts if "layers" in path]) == first

    def test_expand_opens_a_group_and_its_ancestors(self):
        view = opscope.show(examples.transformer(20))
        view.expand("layers.17.mlp")
        assert view.expanded == ["layers.17", "layers.17.mlp"]
        assert {"layers.0–16", "layers.18–19"} <= set(Drawing(view).names)

    def test_a_path_may_leave_out_its_start(self, shared):
        view = opscope.show(shared / "onnx" / "llama_32.onnx.gz")
        view.expand("layers.17")
        assert view.expanded == ["model.layers.17"]

    def test_all_stays_all(self, view):
        view.expand("all")
        view.expand("layers.1")
        view.focus("tokens")
        assert view.expanded == "all"
        assert "group" not in {box["shape"] for box in Drawing(view).boxes}

    def test_observers_hear_of_changes_from_either_side(self, view):
        seen = changes_of(view, "expanded")
        view.set_state({"_expanded": {f"0/{view.function}": ["head"]}})
        view.expanded = "embedding"
        assert seen == [["head"], ["embedding"]]

    def test_each_function_keeps_its_own(self):
        view = opscope.show(examples.recursion(), expanded=[])
        view.function = "@factorial"
        assert view.expanded
        view.function = view.model.main
        assert (view.function, view.expanded) == ("main", [])


class TestSteps:
    @pytest.fixture
    def view(self):
        return opscope.show(examples.compiler_passes())

    @pytest.mark.parametrize("step", ["fused", 2, -1])
    def test_a_step_is_a_name_or_a_number(self, view, step):
        assert view.step == "imported"
        models = changes_of(view, "model")
        view.step = step
        assert Drawing(view).page["name"] == "fused"
        assert models == [view.model]
        assert opscope.find(view.model, "kind:call")

    def test_an_unknown_step_lists_the_steps(self, view):
        with pytest.raises(OpscopeError, match="'imported', 'simplified', 'fused'"):
            view.step = "fuse"

    def test_the_selection_is_carried_there_and_back(self, view):
        (dense,) = opscope.find(view.model, "op:dense")
        view.selected = dense
        view.step = "fused"
        assert "nn.dense" in {node.op for node in view.selected_nodes}
        view.step = "imported"
        assert view.selected_nodes == [dense]

    def test_an_observer_of_the_browsers_step_finds_its_model(self, view):
        seen = []
        view.observe(lambda _: seen.append(len(view.model.nodes())), "step")
        view.set_state({"step": "fused"})
        assert seen == [len(opscope.load(examples.compiler_passes()["fused"]).nodes())]

    def test_a_dropdown_can_drive_it(self, view):
        dropdown = ipywidgets.Dropdown(options=list(examples.compiler_passes()))
        ipywidgets.link((dropdown, "value"), (view, "step"))
        dropdown.value = "simplified"
        assert view.step == "simplified"
        view.set_state({"step": "fused"})
        assert dropdown.value == "fused"

    def test_a_slider_can_drive_it(self, view):
        slider = ipywidgets.IntSlider(max=2)
        ipywidgets.link((slider, "value"), (view, "step"))
        slider.value = 1
        assert Drawing(view).page["name"] == "simplified"
        view.set_state({"step": 2})
        assert slider.value == 2


def test_a_new_model_keeps_the_style_and_drops_what_was_about_the_old(view):
    view.selected, view.expanded, view.direction = "head", "all", "left-right"
    view.overlay({"tokens": 1})
    view.annotate("tokens", "a note")
    seen = []
    view.observe(lambda change: seen.append((change.new.name, view.selected, view.function)), "model")
    view.model = examples.resnet()
    assert seen == [("ResNet", [], view.model.main.name)]
    assert (view.direction, view.color_by, view._notes) == ("left-right", "family", [])
    fresh = opscope.show(view.model, direction=view.direction)
    assert (view.expanded, view.callouts) == (fresh.expanded, fresh.callouts) != ([], [])


def test_a_text_box_can_drive_the_query(view):
    box = ipywidgets.Text()
    ipywidgets.link((box, "value"), (view, "query"))
    box.value = "op:/(/"
    assert view.query == "op:/(/"


def test_the_repr_is_a_short_summary():
    assert repr(opscope.show(examples.mlp())) == (
        "<GraphView of 'MLP': 14 nodes; pixels float32[batch, 784] → probabilities float32[batch, 10]>"
    )
    graph = nx.DiGraph(name="\x1b[31m" + "n" * 10_000)
    for number in range(100):
        graph.add_node(f"{'i' * 1000}{number}", kind="input", shape=range(100))
        graph.add_node(number, kind="output")
        graph.add_edge(f"{'i' * 1000}{number}", number)
    text = repr(opscope.show(graph))
    assert text.isprintable()
    assert len(text) < 1000


@pytest.mark.parametrize("order", [1, -1])
def test_views_with_a_linked_model_and_linked_parts_take_a_new_model_together(order):
    one, other = (opscope.show(examples.transformer(), expanded=["layers.1"]) for _ in range(2))
    for name in ("model", "expanded", "callouts", "selected", "function", "step")[::order]:
        traitlets.link((one, name), (other, name))
    for view, source in (
        (one, examples.resnet()),
        (other, examples.control_flow()),
        (one, examples.recursion()),
    ):
        view.model = source
        assert one.model is other.model
        assert (one.expanded, one.function) == (other.expanded, other.function)
        view.selected = view.model.nodes()[-1]
        assert one.selected == other.selected
