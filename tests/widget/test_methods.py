"""`focus`, `overlay`, `annotate` and `tour`, and the colours of `color_by`."""

import numpy as np
import pytest

import opscope
from opscope import OpscopeError, examples
from tests.widget.drawing import Drawing, assert_sound


@pytest.fixture
def view():
    return opscope.show(examples.transformer())


def only(view, query):
    (node,) = opscope.find(view.model, query)
    return node


def notes(view):
    return {box["title"]: " ".join(box["note"]["lines"]) for box in assert_sound(view).boxes if box["note"]}


class TestFocus:
    def test_it_opens_what_hides_a_node(self, view):
        softmax = only(view, "op:Softmax scope:layers.2")
        assert not Drawing(view).shows(softmax.id)
        view.focus(softmax)
        assert Drawing(view).shows(softmax.id)
        assert view._focus["nodes"] == [softmax.id]

    def test_a_group_is_uncovered_and_stays_closed(self, view):
        view.focus("layers.2.mlp")
        assert (view.expanded, "layers.2" in view.callouts) == ([], True)
        view.expanded = []
        view.focus("layers.1.mlp")
        assert (view.expanded, view.callouts) == (["layers.1"], [])

    def test_a_member_of_a_stack_is_uncovered(self, view):
        view.focus("layers.2")
        assert "layers.2" in Drawing(view).names

    def test_it_goes_to_the_nodes_function(self):
        view = opscope.show(examples.control_flow())
        view.focus("tanh")
        assert Drawing(view).shows("tanh")

    def test_asking_again_is_a_new_request(self, view):
        view.focus("tokens")
        first = view._focus
        view.focus("tokens")
        assert view._focus != first

    def test_it_takes_what_find_gives(self, view):
        softmaxes = opscope.find(view.model, "op:Softmax")
        view.focus(softmaxes)
        assert Drawing(view).titles.count("Softmax") == len(softmaxes)

    @pytest.mark.parametrize("subject", ["nowhere", "", None, []])
    def test_an_unknown_node(self, view, subject):
        with pytest.raises(OpscopeError, match=r"has no node or group|nothing to focus on"):
            view.focus(subject)


class TestOverlay:
    def test_closed_groups_show_totals(self, view):
        view.overlay({node: np.float32(1.5) for node in opscope.find(view.model, "op:Softmax")}, title="ms")
        drawing = Drawing(view)
        assert view.color_by == "overlay"
        assert drawing.keyed("layers.0.attention")["lines"][-1] == "1.5"
        assert drawing.keyed("layers.0–3")["lines"][-1] == "total 6 · 1.5 each"
        assert drawing.keyed("layers.0.mlp")["tint"] is None
        assert (drawing.legend["title"], drawing.legend["ramp"]["high"]) == ("ms", "1.5")

    def test_negative_numbers_get_a_scale_centred_on_zero(self, view):
        view.overlay({"tokens": -2, "logits": 1})
        ramp = Drawing(view).legend["ramp"]
        assert (ramp["low"], ramp["high"]) == ("−2", "2")

    def test_the_largest_floats_get_the_ends_of_the_scale(self, view):
        view.overlay({"tokens": -1.7e308, "logits": 1.7e308})
        drawing = Drawing(view)
        low, *_, high = drawing.legend["ramp"]["colors"]
        assert [drawing.titled(title)["tint"]["color"] for title in ("tokens", "logits")] == [low, high]

    def test_a_module_of_one_operator_names_it(self, view):
        view.overlay({"layers.0.norm1": 3})
        assert view._overlay["ids"] == [only(view, "scope:layers.0.norm1 kind:op").id]

    def test_labels_get_swatches_and_tallies(self, view):
        softmaxes = opscope.find(view.model, "op:Softmax")
        view.overlay(dict(zip([node.id for node in softmaxes], ["cpu", "npu", "npu", "npu"], strict=True)))
        drawing = Drawing(view)
        assert [label for label, _ in drawing.legend["swatches"]] == ["cpu", "npu"]
        assert drawing.keyed("layers.0–3")["lines"][-1] == "3 npu · 1 cpu"

    def test_unknown_keys_are_reported(self, view):
        with pytest.warns(UserWarning, match="the overlay leaves out") as caught:
            view.overlay({"tokens": 1, "typo": 2})
        assert [str(warning.message) for warning in caught] == [
            "the overlay leaves out keys that name no node or group (1): 'typo'"
        ]
        assert {warning.filename for warning in caught} == {__file__}
        assert Drawing(view).titled("tokens")["lines"] == ["1"]

    @pytest.mark.parametrize(
        ("data", "message"),
        [
            ({"typo": 1}, "no key of the overlay"),
            ({"tokens": [1, 2]}, "neither a number nor a label"),
            ([1], "a dict"),
        ],
    )
    def test_bad_data(self, view, data, message):
        with pytest.raises(OpscopeError, match=message):
            view.overlay(data)

    def test_none_takes_it_away(self, view):
        view.overlay({"tokens": 1})
        view.overlay(None)
        assert (view.color_by, Drawing(view).legend) == ("family", None)


class TestColors:
    @pytest.mark.parametrize(
        ("color_by", "title", "figure"),
        [
            ("macs", "MACs", "442K MACs"),
            ("params", "Parameters", "464 params"),
            ("memory", "Activation bytes", "197 KB"),
        ],
    )
    def test_heat_maps(self, color_by, title, figure):
        drawing = Drawing(opscope.show(examples.resnet(), color_by=color_by))
        # The stem has a 3×3 convolution from 3 channels to 16×32×32, and three results of that shape.
        assert drawing.keyed("stem")["lines"][-1].startswith(figure)
        assert drawing.legend["title"].startswith(title)
        levels = [box["tint"]["color"] for box in drawing.boxes if box["tint"]]
        assert drawing.legend["ramp"]["colors"][-1] in levels

    def test_the_legend_says_which_sizes_count(self):
        drawing = Drawing(opscope.show(examples.mlp(), color_by="macs"))
        assert drawing.box_of("fc1.Gemm")["lines"][-1] == "100K MACs"
        assert drawing.legend["swatches"] == [["at batch=1", ""]]

    def test_dtypes(self, view):
        view.color_by = "dtype"
        drawing = Drawing(view)
        swatches = dict(drawing.legend["swatches"])
        assert swatches["int64"] == drawing.titled("tokens")["tint"]["color"] != swatches["float32"]

    def test_colours_and_direction_leave_the_same_groups_open(self, view):
        other = opscope.show(view.model, color_by="macs", direction="left-right", detail="full")
        assert other.expanded == view.expanded


class TestNotes:
    def test_a_note_is_pinned_replaced_and_taken_away(self, view):
        view.annotate("tokens", "first")
        view.annotate("embedding", "a group")
        view.annotate(view.model["tokens"], "second")
        assert notes(view) == {"tokens": "second", "Embedding": "a group"}
        view.annotate(("embedding",), None)
        assert notes(view) == {"tokens": "second"}

    def test_a_group_has_one_note_however_it_is_spelled(self, view):
        view.annotate("layers.0.mlp", "first")
        view.annotate("/layers.0/mlp", "second")
        assert notes(view) == {"MLP": "second"}
        view.annotate("0.mlp", None)
        assert notes(view) == {}

    def test_a_hidden_subject_is_named_on_the_box_that_hides_it(self, view):
        view.annotate(only(view, "op:Softmax scope:layers.2"), "weights")
        assert notes(view) == {"Transformer layer × 4": "Softmax: weights"}
        view.expanded = "all"
        assert notes(view) == {"Softmax": "weights"}

    def test_a_list_is_refused(self, view):
        with pytest.raises(OpscopeError, match="one node or group"):
            view.annotate(["tokens", "logits"], "ends")

    def test_a_stack_takes_a_note(self, view):
        view.annotate("layers.1-3", "the rest")
        assert notes(view) == {"Transformer layer × 4": "layers.1-3: the rest"}
        view.expanded = ["layers.0"]
        assert notes(view) == {"Transformer layer × 3": "the rest"}


class TestTour:
    def test_steps_are_resolved(self, view):
        softmaxes = [node.id for node in opscope.find(view.model, "op:Softmax")]
        view.tour(
            [
                "Hello",
                {"text": "In", "nodes": "tokens"},
                {"text": "Mix", "query": "op:Softmax", "expand": "layers.1"},
            ]
        )
        assert view._tour_step == 0
        assert [(step["text"], step["nodes"], step["expand"]) for step in view._tour] == [
            ("Hello", [], None),
            ("In", ["tokens"], None),
            ("Mix", softmaxes, ["layers.1"]),
        ]

    def test_one_step_needs_no_list(self, view):
        view.tour({"text": "Hello"})
        assert [step["text"] for step in view._tour] == ["Hello"]
        with pytest.raises(OpscopeError, match="a step is a text"):
            view.tour(3)

    def test_no_steps_start_the_built_in_tour_and_an_empty_list_ends_it(self, view):
        view.tour()
        assert (view._tour, view._tour_step) == ([], 0)
        view.tour([])
        assert view._tour_step == -1

    @pytest.mark.parametrize(
        ("step", "message"),
        [
            ({"nodes": "tokens"}, "a step is a text"),
            ({"text": "", "node": "tokens"}, "Did you mean 'nodes'"),
            ({"text": "", "nodes": "typo"}, "no node or group 'typo'"),
            ({"text": "", "query": "op:Conv"}, "nothing matches"),
            ({"text": "", "expand": "typo"}, "no group 'typo'"),
        ],
    )
    def test_a_bad_step_is_named_by_its_number(self, view, step, message):
        with pytest.raises(OpscopeError, match=f"step 2 of the tour: .*{message}"):
            view.tour(["fine", step])
        assert view._tour_step == -1


def test_functions_that_take_a_model_take_a_view():
    view = opscope.show(examples.mlp())
    assert opscope.load(view) is opscope.show(view).model is view.model
    for function in (opscope.cost, opscope.call_graph, opscope.to_dot, opscope.to_relayviz, opscope.layout):
        assert str(function(view)) == str(function(view.model))
    assert opscope.find(view, "op:Relu") == opscope.find(view.model, "op:Relu")
    assert len(opscope.to_networkx(view)) == len(opscope.fill_spans(view).nodes()) == len(view.model.nodes())
    assert len(opscope.split(view, stages=2).stages) == 2
    assert not opscope.diff(view, view.model).changed
