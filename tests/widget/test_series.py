"""Every number on screen comes from a series: boxes, tooltips and the panel against `cost`, and overlays."""

import math
import random
import re

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import opscope
from opscope import OpscopeError, examples
from opscope.analysis.dims import assumed_dims
from opscope.ir.remarks import Remarks
from opscope.ir.text import attribute_text, short_bytes, short_number
from opscope.pages.page import Page
from opscope.pages.series import GroupReading, Series
from tests.probe import probe
from tests.released.samples import IN_SHARED, OWN
from tests.support import RELAY_PROGRAMS
from tests.widget.drawing import Drawing

FIGURES = {"params": "params", "MACs": "macs", "memory": "activation_bytes"}


def rows(view, ids=None):
    """For each box, or for a selection: the ids that are counted, the tooltip's rows and the panel's."""
    return probe.call("rows", view._state(), ids, document=view._document)


def exact(panel, label):
    text = dict(panel).get(label, "0")
    found = re.match(r"[^(]*\(([\d,]+)\)", text) or re.match(r"(\d+)\b(?! ops? not)", text)
    return int(found[1].replace(",", "")) if found else 0


def assert_agrees_with_cost(model):
    cost = opscope.cost(model, assumed_dims(model))
    for expanded in ([], "all"):
        view = opscope.show(model, expanded=expanded, preview=False)
        whole, *boxes = rows(view)
        for label, figure in FIGURES.items():
            if figure != "params" or all(
                node.outputs[0].consumers for node in opscope.find(model, "kind:constant")
            ):
                assert exact(whole["panel"], label) == getattr(cost, figure), label
        for color_by, label, short in (("macs", "MACs", short_number), ("memory", "memory", short_bytes)):
            view.color_by = color_by
            for box, told in zip(Drawing(view).boxes, boxes, strict=True):
                count = sum(getattr(cost.by_node[id], FIGURES[label]) for id in told["ids"])
                assert exact(told["panel"], label) == count, box["title"]
                if count:
                    assert dict(told["tooltip"])[label].startswith(short(count))
                    assert box["shape"] == "frame" or box["lines"][-1].startswith(short(count))


@pytest.mark.parametrize("name", OWN)
def test_box_tooltip_and_panel_agree_with_cost(name):
    assert_agrees_with_cost(opscope.load(*OWN[name]()))


@pytest.mark.parametrize("path", sorted(RELAY_PROGRAMS.glob("*.relay")), ids=lambda path: path.stem)
def test_they_agree_on_relay_programs(path):
    assert_agrees_with_cost(opscope.load(path))


@pytest.mark.parametrize("name", [name for name in IN_SHARED if "onnx/" not in name])
def test_they_agree_on_deployed_models(shared, name):
    assert_agrees_with_cost(opscope.load(*IN_SHARED[name]()))


def tensor(name, shape=(2, 16), dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def model_of(nodes, inputs, **constants):
    weights = [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "g", inputs, [tensor("y", None)], weights)
    return opscope.load(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]))


def test_a_loop_counts_its_turns_and_an_if_one_branch():
    flag, square = (lambda name: tensor(name, (), TensorProto.BOOL)), np.ones((16, 16), np.float32)
    steps = [helper.make_node("MatMul", ["h", "w"], ["next"]), helper.make_node("Identity", ["c"], ["on"])]
    body = helper.make_graph(
        steps,
        "body",
        [tensor("i", (), TensorProto.INT64), flag("c"), tensor("h")],
        [flag("on"), tensor("next")],
    )
    loop = helper.make_node("Loop", ["n", "", "x"], ["y"], "loop", body=body)
    branches = {
        side: helper.make_graph([helper.make_node("MatMul", ["x", "w"], [side])], side, [], [tensor(side)])
        for side in ("then_branch", "else_branch")
    }
    branch = helper.make_node("If", ["c"], ["y"], "if", **branches)
    for model, id, macs in (
        (model_of([loop], [tensor("x")], w=square, n=np.int64(10)), "loop", 10 * 2 * 16 * 16),
        (model_of([branch], [tensor("x"), flag("c")], w=square), "if", 2 * 16 * 16),
    ):
        view = opscope.show(model, color_by="macs", expanded=[])
        assert Drawing(view).box_of(id)["lines"][-1].startswith(f"{macs} ")
        assert exact(rows(view, [id])[0]["panel"], "MACs") == macs


def test_a_fused_call_selected_with_its_body_counts_once():
    view = opscope.show(RELAY_PROGRAMS / "convnet_fused.relay")
    everything = rows(view, list(view.model))[0]["panel"]
    assert exact(everything, "MACs") == opscope.cost(view.model).macs > 0


def test_both_languages_print_a_count_alike():
    generator = random.Random(0)
    counts = [0, 7, 5120, 9999, 10_000, 12_250, 999_499, 999_500, 6_738_415_616, 10**15 - 1, 1_235 * 10**15]
    counts += [generator.randrange(10 ** generator.randint(1, 15)) for _ in range(3000)]
    assert probe.call("counts", counts) == [[short_number(count), short_bytes(count)] for count in counts]
    assert (short_number(6_738_415_616), short_bytes(1_536_000)) == ("6.74B", "1.54 MB")


class TestSizes:
    def test_dims_set_the_sizes_and_the_legend_says_so(self):
        view = opscope.show(examples.mlp(), dims={"batch": 32}, color_by="macs", expanded="all")
        drawing = Drawing(view)
        assert drawing.box_of("fc1.Gemm")["lines"][-1] == f"{short_number(32 * 784 * 128)} MACs"
        assert ["at batch=32", ""] in drawing.legend["swatches"]

    def test_a_sequence_is_not_taken_as_1(self):
        view = opscope.show(examples.transformer())
        assert dict(rows(view)[0]["tooltip"])["MACs"].endswith("at batch=1, sequence=128")

    def test_an_unknown_symbol_is_refused(self):
        with pytest.raises(OpscopeError, match="no dimension 'length'"):
            opscope.show(examples.transformer(), dims={"length": 8})


@pytest.fixture
def view():
    return opscope.show(examples.transformer(), expanded=[], preview=False)


def stack_of(view):
    return next(box for box in Drawing(view).boxes if box["isStack"])


def per_layer(view, numbers):
    return dict(zip(opscope.find(view.model, "op:Softmax"), numbers, strict=True))


class TestOverlay:
    @pytest.mark.parametrize(
        ("reduce", "text"),
        [
            ("sum", "total 0.6, most in layers.2"),
            ("max", "max 0.29, in layers.2"),
            ("min", "min 0.01, in layers.1"),
            ("mean", "mean 0.15, most in layers.2"),
        ],
    )
    def test_a_stack_reduces_and_names_its_extreme(self, view, reduce, text):
        view.overlay(per_layer(view, [0.1, 0.01, 0.29, 0.2]), reduce=reduce)
        stack = stack_of(view)
        assert stack["lines"][-1] == text
        heights = [bar["height"] for bar in stack["tint"]["chart"]["bars"]]
        assert heights == pytest.approx([0.1 / 0.29, 0.08, 1, 0.2 / 0.29])

    def test_a_path_s_ending_gives_each_group_the_number(self, view):
        view.overlay({"mlp": 2})
        assert stack_of(view)["lines"][-1] == "total 8 · 2 each"

    def test_an_unknown_reduction_is_refused(self, view):
        with pytest.raises(OpscopeError, match="reduce must be one of 'sum', 'max', 'min', 'mean'"):
            view.overlay({"tokens": 1}, reduce="median")

    def test_a_stack_is_not_hot_for_being_many(self, view):
        view.overlay(per_layer(view, [1, 1, 1, 1]) | {"tokens": 1, "logits": 2})
        assert stack_of(view)["tint"]["color"] == Drawing(view).titled("tokens")["tint"]["color"]

    def test_a_group_s_own_number_stands_for_all_inside(self, view):
        view.overlay({"layers.0": 10, "layers.0.mlp": 7, "layers.1.mlp": 2, "layers.1.norm1": 1})
        assert stack_of(view)["lines"][-1] == "total 13, most in layers.0"
        assert [bar and bar["height"] for bar in stack_of(view)["tint"]["chart"]["bars"]] == [
            1,
            0.3,
            None,
            None,
        ]
        view.expand("layers.0")
        drawing = Drawing(view)
        assert drawing.box_of(opscope.find(view.model, "op:Gelu")[0].id)["lines"][-1] == "7"
        assert next(box for box in drawing.boxes if box["key"] == "layers.0")["suffix"] == "10"

    @pytest.mark.parametrize("reduce", ["sum", "max", "min", "mean"])
    @pytest.mark.parametrize(
        ("fault", "name", "text"), [(math.nan, "NaN", "NaN"), (-math.inf, "infinite", "−∞")]
    )
    def test_nan_and_infinity_have_a_colour_of_their_own(self, view, reduce, fault, name, text):
        view.overlay(per_layer(view, [1, 2, fault, 3]) | {"tokens": 7}, reduce=reduce)
        stack, legend = stack_of(view), Drawing(view).legend
        assert stack["lines"][-1] == f"{text} in 1 of 4, first in layers.2"
        assert stack["tint"]["color"] == dict(legend["swatches"])[name]
        assert legend["ramp"]["high"] == "7"

    def test_the_largest_stands_out_most_in_both_themes(self, view):
        def brightness(color):
            return sum(bytes.fromhex(color[1:]))

        view.overlay({"tokens": 1, "logits": 9})
        small, large = (Drawing(view).titled(title)["tint"] for title in ("tokens", "logits"))
        assert brightness(large["color"]) < brightness(small["color"])
        assert brightness(large["inDark"]) > brightness(small["inDark"])


def test_a_page_s_own_series_colours_and_tells_unmeasured_from_zero(view):
    model = view.model
    layer = [node.id for node in opscope.find(model, "scope:layers.3")]
    series = Series(
        "gradient",
        "Gradient",
        values={model["tokens"].outputs[0]: 0.0},
        groups=[GroupReading(layer, 0.002)],
        unit="seconds",
        absent="no gradient",
    )
    view._open([Page(model, series=[series], color_by="gradient")])
    view.expanded = []
    drawing = Drawing(view)
    assert view.color_by == "gradient"
    assert drawing.titled("tokens")["lines"] == ["0 s"]
    assert drawing.box_of(opscope.find(model, "op:Gather")[0].id)["lines"][-1] == "no gradient"
    assert stack_of(view)["lines"][-1].startswith("2 ms")
    view.model = examples.mlp()
    assert view.color_by == "family"
    with pytest.raises(OpscopeError, match="color_by must be one of"):
        view.color_by = "gradient"


class TestCategories:
    def test_a_quantized_group_has_the_type_that_it_multiplies_in(self):
        nodes = [
            helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "s", "z"], "/fc/quantize"),
            helper.make_node("MatMulInteger", ["q", "w", "z"], ["sum"], "/fc/multiply"),
            helper.make_node("Cast", ["sum"], ["real"], "/fc/cast", to=TensorProto.FLOAT),
            helper.make_node("MatMul", ["real", "v"], ["a"], "/head/multiply"),
            helper.make_node("Relu", ["a"], ["y"], "/head/relu"),
        ]
        model = model_of(nodes, [tensor("x")], w=np.ones((16, 16), np.uint8), v=np.ones((16, 2), np.float32))
        drawing = Drawing(opscope.show(model, color_by="dtype", expanded=[]))
        colors = dict(drawing.legend["swatches"])
        assert drawing.box_of("/fc/multiply")["tint"]["color"] == colors["uint8"]
        assert drawing.box_of("/head/multiply")["tint"]["color"] == colors["float32"]

    @pytest.mark.parametrize("color_by", ["dtype", "scope", "overlay"])
    def test_a_category_keeps_its_colour_as_groups_open(self, view, color_by):
        view.overlay(per_layer(view, "abbc") | {"logits": "d"})
        view.color_by = color_by
        seen = {}
        for expanded in ([], ["layers.1"], ["layers.3.attention"], "all"):
            view.expanded = expanded
            for name, color in Drawing(view).legend["swatches"]:
                assert seen.setdefault(name, color) == color
        assert len(seen) > 1


@pytest.mark.parametrize("scale", [1, 1e-7, 1e6])
def test_a_shortened_list_holds_only_its_own_numbers(scale):
    numbers = (np.random.default_rng(0).normal(size=40) * scale).tolist()
    whole = attribute_text(numbers)
    items = set(whole[1:-1].split(", "))
    texts = [attribute_text(numbers, limit) for limit in range(20, 120)]
    cut = probe.call("shortened", [[text, limit] for text in (whole, texts[-1]) for limit in range(26, 100)])
    for text in (*texts, *cut):
        assert "…" in text
        assert set(re.findall(r"[^][,… ]+", text)) <= items, text


def test_a_narrow_range_gets_the_digits_that_tell_its_ends_apart():
    ranges = [[0.9997, 1.0004], [-0.123456, 0.654321], [1000.25, 1000.75], [0.25, 0.25]]
    assert probe.call("ranges", ranges) == ["0.9997 1.0004", "−0.123 0.654", "1000.25 1000.75", "0.25 0.25"]


def test_bars_on_a_log_scale_show_what_vanishes_along_a_stack(view):
    readings = {node.id: norm for node, norm in per_layer(view, [1e-9, 1e-6, 1e-3, 1]).items()}
    series = Series("gradient", "Gradient", readings, reduce="max", scale="log")
    view._open([Page(view.model, series=[series], color_by="gradient")])
    view.expanded = []
    bars = stack_of(view)["tint"]["chart"]["bars"]
    assert [bar["height"] for bar in bars] == pytest.approx([0.08, 1 / 3, 2 / 3, 1])
    assert [bar["isExtreme"] for bar in bars] == [False, False, False, True]


def test_a_model_with_frozen_weights_can_be_coloured_by_what_trains(view):
    view.model._remarks = Remarks(
        frozen=frozenset(node.id for node in opscope.find(view.model, "kind:constant scope:layers"))
    )
    other = opscope.show(view.model, color_by="trainable", expanded=[])
    assert stack_of(other)["lines"][-1].startswith("0 trainable")
