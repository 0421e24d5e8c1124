"""Modules printed and saved by a real TVM, against TVM's own answers."""

import json
import sys

import numpy as np
import pytest

import opscope
from tests.relay_support import CASES, NETWORKS, describe, forms, only
from tests.support import RELAY_PROGRAMS


def load(name, *args):
    return opscope.load(RELAY_PROGRAMS / name, *args, fill_spans=False)


def calls_as_tvm_visits_them(graph):
    """A call's function comes before its arguments. A `let` is in the node order, which is TVM's."""
    seen, calls = set(), []

    def visit(node):
        if node in seen:
            return
        seen.add(node)
        if node.kind == "call":
            for region in node.regions.values():
                visit_all(region)
        for value in node.inputs:
            visit(value.producer)
        for region in node.regions.values():
            visit_all(region)
        if node.kind == "op":
            calls.append(node)

    def visit_all(region):
        has_fused_calls = any(node.kind == "call" and node.regions for node in region.nodes)
        for node in region.nodes:
            if not has_fused_calls or not node.outputs or node.outputs[0].name != node.id:
                visit(node)

    visit_all(graph)
    return calls


def check_case(folder, case):
    answers = json.loads((folder / f"{case}.answers.json").read_text("utf-8"))["functions"]
    models = [opscope.load(path, fill_spans=False) for path in forms(folder, case)]
    assert len(models) >= 2
    for model in models:
        calls = opscope.call_graph(model)
        found = {
            name: {
                "params": len(graph.inputs),
                "ref_count": calls.ref_count(name),
                "global_call_count": calls.global_call_count(name),
                "is_recursive": calls.is_recursive(name),
                "calls": [
                    {
                        "op": node.op,
                        "shape": None if node.outputs[0].shape is None else list(node.outputs[0].shape),
                        "from": [v.producer.op if v.producer.kind == "op" else None for v in node.inputs],
                        "span": node.span and node.span.name,
                    }
                    for node in calls_as_tvm_visits_them(graph)
                ],
            }
            for name, graph in model.functions.items()
        }
        assert found == answers
    # Only the metadata knows the type of a constant in an untyped module.
    for model in models[1 : -1 if case == "untyped" else None]:
        assert describe(model) == describe(models[0])


@pytest.mark.parametrize("case", CASES)
def test_every_form_of_a_program_agrees_with_tvm_and_with_the_others(case):
    check_case(RELAY_PROGRAMS, case)


@pytest.mark.parametrize("case", NETWORKS)
def test_every_form_of_a_network_agrees_with_tvm_and_with_the_others(shared, case):
    check_case(shared / "relay" / "networks", case)


@pytest.mark.parametrize("case", CASES)
def test_constants_have_the_same_data_in_text_and_json(case):
    text, saved = load(f"{case}.relay"), load(f"{case}.json")
    for node in text.nodes():
        if node.kind == "constant":
            value = node.outputs[0]
            assert (value.data().dtype.name, value.data().shape) == (value.dtype, value.shape)
            np.testing.assert_allclose(value.data(), saved[node.id].outputs[0].data(), rtol=1e-6)


def test_scalars_keep_their_types_and_values():
    constants = [node.outputs[0] for node in load("scalars.relay").nodes() if node.kind == "constant"]
    found = {f"{value.dtype} {value.data()}" for value in constants}
    assert found >= {"bool False", "float32 inf", "float32 -inf", "float32 nan", "int64 -1", "float16 2.0"}


def test_a_constant_printed_without_metadata_says_so():
    with pytest.raises(opscope.OpscopeError, match="not stored"):
        load("convnet.print.txt")["nn.conv2d"].inputs[1].data()


@pytest.mark.parametrize("suffix", ["print.txt", "json"])
def test_defaults_and_roles(suffix):
    conv = load(f"convnet.{suffix}")["nn.conv2d"]
    assert conv.input_names == ("data", "weight")
    assert (conv.attrs["strides"], conv.attrs["padding"], conv.attrs["out_dtype"]) == ([1, 1], [1] * 4, "")
    conv.attrs["strides"].append(9)
    assert load(f"convnet.{suffix}")["nn.conv2d"].attrs["strides"] == [1, 1]


def test_a_fused_function_is_one_named_call_in_its_layer():
    model = load("convnet_fused.relay")
    assert not [node for node in model.nodes() if node.kind == "function"]
    stem = model["conv2d + bias_add + … + relu"]
    assert (stem.kind, stem.attrs, stem.scope, stem.span.name) == (
        "call",
        {"Primitive": 1},
        ("stem",),
        "stem/conv",
    )
    assert [value.type for value in stem.regions["body"].inputs] == [value.type for value in stem.inputs]
    assert model["softmax"].scope == ("head",)


def test_regions_are_named():
    assert list(only(load("control_flow.json"), "if").regions) == ["then", "else"]
    regions = only(load("adt.json"), "match").regions
    assert {name: [value.name for value in region.inputs] for name, region in regions.items()} == {
        "Leaf(%v)": ["v"],
        "Fork(%l, %r)": ["l", "r"],
        "_": [],
    }


def test_devices_are_plain_data():
    device = only(load("on_devices.print.txt"), "on_device").attrs["virtual_device"]
    assert (device["device_type"], device["target"]["kind"]) == (2, "cuda")
    assert device["target"]["attrs"]["arch"] == "sm_80"


def test_json_has_the_true_names_and_text_the_printed_ones():
    assert [value.name for value in load("names.json").main.inputs][1:4] == [
        "input.1",
        "serving_default:0",
        "0",
    ]
    assert load("names.relay").main.inputs[3].name == "v0"


def test_bare_forms():
    assert [value.name for value in load("bare_expression.print.txt").main.inputs] == ["x", "y"]
    assert load("bare_function.print.txt").main.outputs[0].shape == (1, 4)


@pytest.mark.parametrize("suffix", ["print.txt", "json"])
def test_params_are_weights_and_not_inputs(suffix):
    weight = np.arange(32, dtype="float32").reshape(4, 8)
    model = load(f"dynamic.{suffix}", {"w": weight, "bound_already": weight})
    assert [value.name for value in model.main.inputs] == ["tokens"]
    assert (model["w"].kind, model["w"].op) == ("constant", "param")
    np.testing.assert_array_equal(model["nn.dense"].inputs[1].data(), weight)
    assert len(load(f"dynamic.{suffix}").main.inputs) == 2


def test_params_are_for_the_function_that_nothing_calls():
    model = opscope.load("def @inner(%w) { exp(%w) }\ndef @outer(%w) { @inner(%w) }", {"w": np.ones(2)})
    assert [len(graph.inputs) for graph in model.functions.values()] == [1, 0]


def test_params_are_found_under_the_name_that_the_printer_changed():
    assert load("names.relay", {"0": np.zeros(2, "float32")})["v0"].kind == "constant"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"w": np.zeros((8, 4), "float32")}, r"'w' is Tensor\[\(8, 4\), float32\], but the function takes"),
        ({"w": np.zeros((4, 8))}, "float64"),
        ({"w": "weights.bin"}, "is a str, not an array"),
        ([np.zeros(2)], "a dict of name to array, not a list"),
    ],
)
def test_params_that_do_not_fit(params, message):
    with pytest.raises(opscope.OpscopeError, match=message):
        load("dynamic.relay", params)


def test_an_object_that_is_not_relay_never_reaches_save_json():
    tvm = pytest.importorskip("tvm")
    assert "tvm.relay" not in sys.modules
    for source in (tvm.IRModule(), (tvm.IRModule(), {}), 3):
        with pytest.raises(opscope.OpscopeError, match="is not a Relay module"):
            opscope.load(source, format="relay")
