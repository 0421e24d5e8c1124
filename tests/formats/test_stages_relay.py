"""Relay stages, read back by our reader and checked against the rules of TVM 0.14's parser."""

import json
import re
import warnings

import numpy as np
import pytest

import opscope
from opscope.formats.relay.stages import write_stage
from tests.relay_support import CASES, NETWORKS, forms, only
from tests.support import RELAY_PROGRAMS

KEYWORDS = {"let", "fn", "def", "if", "else", "type", "match", "extern", "free_var", "ref", "True", "False"}

pytestmark = pytest.mark.filterwarnings("ignore:.*InferType")


def check_parser_rules(text):
    code, _, metadata = text.partition("#[metadata]")
    assert code.startswith('#[version = "0.0.5"]\n')
    code = re.sub(r'/\* (?:(?!/\*|\*/).)* \*/|"[^"]*"', "", code)
    assert "/*" not in code
    assert "*/" not in code
    for name in re.findall(r"[%@]([^\s,;:()\[.]+)", code):
        assert re.fullmatch(r"\d+|[A-Za-z]\w*", name, re.ASCII)
        assert name not in KEYWORDS
    assert not re.search(r"nanf|(: |-> )ref\(|=\?|= match|VirtualDevice\(", code)
    for node in json.loads(metadata)["nodes"] if metadata else []:
        assert all(isinstance(field, str) for field in node.get("attrs", {}).values())
        if node["type_key"] == "relay.Constant":
            assert node["attrs"].keys() == {"data", "span", "virtual_device_", "_checked_type_"}


def fingerprints(model, values):
    """One number for all that each value depends on, whatever the names and the order of nodes."""
    known = {}

    def graph_print(graph, depth):
        for index, value in enumerate(graph.inputs):
            known[value] = hash((depth, index, value.type, str(value.producer.attrs)))
        for node in graph.nodes:
            if node.kind not in ("input", "output"):
                value = node.outputs[0]
                known[value] = 0
                span = node.span if node.span and not node.span.inherited else None
                data = value.data().tobytes() if node.kind == "constant" else None
                regions = tuple(graph_print(region, depth + 1) for region in node.regions.values())
                operands = tuple(known[operand] for operand in node.inputs)
                op = "" if node.kind == "constant" else node.op
                attrs = json.dumps(node.attrs, sort_keys=True)
                known[value] = hash((node.kind, op, attrs, value.type, span, data, regions, operands))
        return tuple(known[value] for value in graph.outputs)

    functions = {name: graph_print(graph, 0) for name, graph in model.functions.items()}
    del functions[model.main.name]
    return [known[value] for value in values], functions


def check_stage(stage, text):
    check_parser_rules(text)
    back = opscope.load(text, fill_spans=False)
    result = back.main.outputs[0]
    results = [result] if len(stage.main.outputs) == 1 else result.producer.inputs
    assert fingerprints(back, results) == fingerprints(stage, stage.main.outputs)
    assert [value.type for value in back.main.inputs] == [value.type for value in stage.main.inputs]
    return back


def check_cuts(model, most):
    check_stage(model, write_stage(model))
    nodes = [node for node in model.main.nodes if node.kind in ("op", "call") and node.outputs[0].consumers]
    for node in nodes[: -1 : 1 + len(nodes) // most]:
        split = opscope.split(model, [node])
        for stage, text in zip(split.stages, split.runnable(), strict=True):
            check_stage(stage, text)


@pytest.mark.parametrize("case", [case for case in CASES if case != "refs"])
@pytest.mark.parametrize("suffix", ["relay", "json"])
def test_stages_of_programs_read_back_the_same(case, suffix):
    check_cuts(opscope.load(RELAY_PROGRAMS / f"{case}.{suffix}"), most=8)


@pytest.mark.parametrize("case", NETWORKS)
def test_stages_of_networks_read_back_the_same(shared, case):
    check_cuts(opscope.load(forms(shared / "relay" / "networks", case)[0]), most=2)


def test_effects_stay_in_order():
    model = opscope.load(RELAY_PROGRAMS / "refs.json")
    text = write_stage(model)
    check_stage(model, text)
    assert re.findall(r"let %\w+ = (\w+)\(", text) == ["ref", "ref_read", "ref_write", "ref_read"]


def test_a_stage_has_only_the_data_types_that_it_needs():
    model = opscope.load(RELAY_PROGRAMS / "adt.relay")
    first, second = opscope.split(model, [model["sigmoid"]]).runnable()
    assert "type Tree" not in first
    assert opscope.load(second).attrs == model.attrs


def test_params_become_constants():
    weight = np.arange(32, dtype="float32").reshape(8, 4).T
    back = opscope.load(write_stage(opscope.load(RELAY_PROGRAMS / "dynamic.print.txt", {"w": weight})))
    np.testing.assert_array_equal(only(back, "nn.dense").inputs[1].data(), weight)


def test_what_the_parser_would_refuse_is_written_another_way():
    model = opscope.load(
        "fn (%type: Tensor[(n, 2), float32], %if: bfloat16, %inff: int8, %a.b: int8, %a_b: int8) {\n"
        "%0 = clip(%type, a_min=nanf, a_max=1e+300f) /* span=a/*b*/c:0:0 */;\n"
        '%1 = arange(1f, 5f, %if, start=meta[relay.Constant][0], dtype="float32");\n(%0, %1, nanf) }'
    )
    text = write_stage(model)
    check_parser_rules(text)
    assert "%vtype: Tensor[(?, 2), float32]" in text
    assert "%vif: Tensor[(), bfloat16]" in text
    assert "a_max=1e+300f64" in text
    assert "start=meta[relay.Constant][0]" in text
    back = opscope.load(text)
    assert [value.name for value in back.main.inputs] == ["vtype", "vif", "vinff", "a_b", "a_b_1"]
    assert np.isnan(only(back, "clip").attrs["a_min"])
    assert back.main.inputs[0].shape == ("n", 2)


def test_attributes_of_a_foreign_class_stay_in_the_metadata():
    nodes = [
        {"type_key": ""},
        {"type_key": "Map", "keys": ["relay.attrs.TriluAttrs"], "data": [2]},
        {"type_key": "Array", "data": [3]},
        {"type_key": "relay.attrs.TriluAttrs", "attrs": {"upper": "1"}},
    ]
    metadata = json.dumps({"root": 1, "nodes": nodes})
    model = opscope.load(f"trilu(%x, meta[relay.attrs.TriluAttrs][0])\n#[metadata]\n{metadata}")
    text = write_stage(model)
    assert "trilu(%x, meta[relay.attrs.TriluAttrs][0])" in text
    assert only(check_stage(model, text), "trilu").attrs == {"upper": True}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (RELAY_PROGRAMS / "convnet.print.txt", r"without its constants.*show_meta_data=True"),
        ("fn (%x) { @elsewhere(%x) }", "@elsewhere, which is not defined"),
        ("fn (%x) { Cons(%x, Nil) }", "which is not defined"),
        ("fn (%r: ref(int8)) { ref_read(%r) }", "is a reference"),
        ("f(%x, map=meta[tir.IndexMap][0])", "'map' is meta"),
    ],
)
def test_what_cannot_run_says_why(source, message):
    with pytest.raises(opscope.OpscopeError, match=message):
        write_stage(opscope.load(source))


def test_a_stage_of_an_untyped_module_asks_for_infer_type():
    text = "def @main(%x: Tensor[(4), float32]) { %0 = exp(%x)TYPE; tanh(%0) }"
    with pytest.warns(UserWarning, match="of 'Relay module stage 1' has no type.*InferType"):
        opscope.split(text.replace("TYPE", ""), stages=2).runnable()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        opscope.split(text.replace("TYPE", " /* ty=Tensor[(4), float32] */"), stages=2).runnable()
