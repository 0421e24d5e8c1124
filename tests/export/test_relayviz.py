import gzip
import json
import random
from typing import get_args

import jsonschema
import networkx as nx
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import opscope
from opscope.ir import Graph, Kind, Value, add_constant, add_input, add_output, build_model
from tests.relayviz_support import (
    SAMPLE,
    SCHEMA,
    append,
    assert_round_trip,
    contents,
    everything,
    region,
    tensor,
    validator,
)
from tests.support import RELAY_PROGRAMS, ROOT

PLAIN_RELAY = """
def @main(%x: Tensor[(4, 2), float32], %y: Tensor[(2, 2), float32]) -> Tensor[(2, 2), float32] {
  %0 = split(%x, indices_or_sections=2);
  %1 = %0.1;
  %2 = add(%1, %y);
  add(%2, %2) /* ty=Tensor[(2, 2), float32] */
}
"""


def model_with(build):
    graph = Graph("main")
    add_input(graph, tensor("x"))
    add_output(graph, build(graph))
    return build_model("test", "onnx", [graph])


def test_a_plain_relay_function_comes_out_in_the_original_form():
    document = opscope.to_relayviz(PLAIN_RELAY)
    expected = [
        {"node_kind": "Var", "name": "x", "dtype": "float32", "shape": [4, 2]},
        {"node_kind": "Var", "name": "y", "dtype": "float32", "shape": [2, 2]},
        {"node_kind": "Op", "name": "split", "attrs": {}, "type": ""},
        {"node_kind": "Call", "op": 2, "args": [0]},
        {"node_kind": "TupleGetItem", "tuple_value": 3, "index": 1},
        {"node_kind": "Op", "name": "add", "attrs": {}},
        {"node_kind": "Call", "op": 5, "args": [4, 1]},
        {"node_kind": "Call", "op": 5, "args": [6, 6], "type": "Tensor[(2, 2), float32]"},
        {"node_kind": "Function", "body": 7, "params": [0, 1]},
    ]
    pairs = zip(document["nodes"], expected, strict=True)
    assert [{key: entry[key] for key in wanted} for entry, wanted in pairs] == expected
    assert document["nodes"][3]["attrs"]["indices_or_sections"] == 2
    assert document["nodes"][-1]["ret_type"].items() >= {"dtype": "float32", "shape": [2, 2]}.items()
    assert (document["format"], document["version"]) == ("relayviz", [1, 1])


def test_entries_are_in_post_order_whatever_the_order_of_the_nodes():
    def build(graph):
        right, left = (append(graph, "op", op, graph.inputs) for op in ("Right", "Left"))
        return append(graph, "op", "Join", [left, right])

    entries = opscope.to_relayviz(model_with(build))["nodes"]
    assert [entry["name"] for entry in entries if entry["node_kind"] == "Op"] == ["Left", "Right", "Join"]
    assert_round_trip(model_with(build))


def test_every_field_survives():
    copy = assert_round_trip(everything())
    assert copy.main.name == "start"
    assert np.isnan(copy["small"].outputs[0].data()[0])
    with pytest.raises(opscope.OpscopeError, match="'large' was not stored"):
        copy["large"].outputs[0].data()


def test_the_stored_sample_of_version_1_1_still_reads_the_same():
    validator().validate(json.loads(SAMPLE.read_text()))
    assert contents(opscope.load(SAMPLE, fill_spans=False)) == contents(everything())


def test_loading_again_inherits_the_same_spans_and_scopes():
    filled = opscope.fill_spans(everything())
    assert contents(opscope.load(opscope.to_relayviz(filled))) == contents(filled)


def test_the_schema_and_the_docs_cover_every_field_and_kind():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    document = opscope.to_relayviz(everything())
    definitions, docs = SCHEMA["$defs"], (ROOT / "docs" / "relayviz.md").read_text()
    kinds = definitions["entry"]["properties"]["node_kind"]["enum"]
    assert {entry["node_kind"] for entry in document["nodes"]} == set(kinds)
    assert set(document) == set(SCHEMA["properties"])
    for entry in document["nodes"]:
        parts = (entry["node_kind"], "entry", "node", "value")
        assert set(entry) <= {key for part in parts for key in definitions[part]["properties"]}
        assert [key for key in (entry["node_kind"], *entry, *document) if f"`{key}`" not in docs] == []


@pytest.mark.parametrize(
    "entry",
    [
        {"node_kind": "Call", "op": 0},
        {"node_kind": "Let"},
        {"node_kind": "Var", "name": "x", "shape": [1.5]},
        {"node_kind": "Op", "name": "add", "attrs": {"a": [{"$set": 1}]}},
    ],
)
def test_the_schema_refuses_malformed_entries(entry):
    assert not validator().is_valid({"format": "relayviz", "version": [1, 1], "nodes": [entry]})


@pytest.mark.parametrize("path", sorted(RELAY_PROGRAMS.glob("*.relay")), ids=lambda path: path.stem)
def test_relay(path):
    assert_round_trip(path)


def test_onnx():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21, "local": 1]>
        graph (float[batch, 4] x, bool c) => (float[batch, 2] y, float[batch, 4] x)
        <float[1] top = {6}, string[2] words = {"a", "é"}> {
            a, b = Split <axis = 1, num_outputs = 2> (x)
            clipped = Clip (a, , top)
            y = If (c) <then_branch = t () => (u) { u = local.Twice (clipped) },
                        else_branch = e () => (v) { v = Add (b, b) }>
        }
        <domain: "local", opset_import: ["": 21]>
        Twice (p) => (q) { q = Add (p, p) }
    """)
    copy = assert_round_trip(model)
    assert (copy.format, copy.attrs["opsets"]) == ("onnx", {"": 21, "local": 1})
    assert copy["words"].outputs[0].data().tolist() == ["a", "é"]


def test_pytorch():
    torch = pytest.importorskip("torch")
    layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.LayerNorm(4), torch.nn.ReLU())
    copy = assert_round_trip(opscope.load(layers, torch.ones(2, 4)))
    assert "Linear" in copy.scope_classes.values()


def test_networkx_with_a_cycle():
    assert_round_trip(nx.MultiDiGraph([(0, 1), (1, 2), (2, 1), (2, 2), (2, 3), (2, 3)]))


@pytest.mark.parametrize("seed", range(5))
def test_networkx_nodes_of_any_kind_with_any_edges(seed):
    rng = random.Random(seed)
    for attempt in range(20):
        graph = nx.MultiDiGraph()
        for key in range(8):
            extras = rng.choice([{}, {}, {"index": 1}, {"outputs": [{}, {}]}, {"function": "other"}])
            graph.add_node(key, kind=rng.choice([*get_args(Kind), "input", "output"]), **extras)
        graph.add_edges_from((rng.randrange(8), rng.randrange(8)) for _ in range(8))
        assert_round_trip(graph, validate=attempt == 0)


@pytest.mark.parametrize("name", ["trained_lstm_int8.tflite", "while_000.circle"])
def test_tflite_and_circle(shared, name):
    pytest.importorskip("tflite" if name.endswith("tflite") else "circle_schema")
    assert_round_trip(shared / "tflite" / name)


def test_a_real_transformer(shared):
    assert_round_trip(shared / "onnx" / "gpt2_12.onnx.gz", validate=False)


def test_a_gzipped_file_is_read_and_named_after_the_file(tmp_path):
    path = tmp_path / "saved.json.gz"
    path.write_bytes(gzip.compress(json.dumps(opscope.to_relayviz(everything())).encode()))
    assert opscope.load(path).name == "saved.json.gz"
    assert opscope.load(opscope.to_relayviz(everything())).name == "everything"


@pytest.mark.parametrize("shape", [(1025,), ("n",), None])
def test_a_weight_that_may_be_large_is_never_opened(shape):
    def build(graph):
        return add_constant(graph, tensor("w", shape, data=lambda: pytest.fail("opened"))).outputs[0]

    assert all("data" not in entry for entry in opscope.to_relayviz(model_with(build))["nodes"])


def test_a_small_external_weight_is_not_opened(tmp_path):
    weights = [numpy_helper.from_array(np.ones(size, np.float32), f"w{size}") for size in (1, 100)]
    output = helper.make_empty_tensor_value_info("y")
    graph = helper.make_graph([helper.make_node("Add", ["w1", "w100"], ["y"])], "g", [], [output], weights)
    onnx.save(helper.make_model(graph), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=100)
    model = opscope.load(tmp_path / "m.onnx")
    assert model["w100"].outputs[0].data().sum() == 100
    assert [entry["id"] for entry in opscope.to_relayviz(model)["nodes"] if "data" in entry] == ["w1"]


def test_other_objects_in_attributes_become_plain():
    attrs = {"scalar": np.float32(0.5), "count": np.int64(3), "range": range(2), "big": np.ones(1, ">i4")}
    model = model_with(lambda graph: append(graph, "op", "A", attrs=attrs))
    stored = opscope.load(opscope.to_relayviz(model))["A"].attrs
    assert stored.pop("big").tolist() == [1]
    assert stored == {"scalar": 0.5, "count": 3, "range": "range(0, 2)"}


def test_an_attribute_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(opscope.OpscopeError, match="nested more than"):
        opscope.to_relayviz(model_with(lambda graph: append(graph, "op", "A", attrs={"a": endless})))


def test_regions_and_attributes_as_deep_as_the_limit():
    deep = 1
    for _ in range(99):
        deep = {"$": deep}

    def nest(graph, depth=100):
        if depth == 0:
            return append(graph, "op", "A", attrs={"deep": deep})
        return append(graph, "control", "if", regions={"then": region("then", lambda g: nest(g, depth - 1))})

    assert opscope.load(json.dumps(opscope.to_relayviz(model_with(nest))))["A"].attrs == {"deep": deep}


def test_a_long_chain_and_a_node_with_many_outputs():
    def build(graph):
        value = graph.inputs[0]
        for _ in range(20_000):
            value = append(graph, "op", "Relu", [value])
        parts = append(graph, "op", "Split", [value], [Value() for _ in range(10_000)])
        return append(graph, "op", "Concat", parts)

    copy = opscope.load(opscope.to_relayviz(model_with(build)))
    assert len(copy.nodes()) == 20_004
    assert list(copy["Concat"].inputs) == list(copy["Split"].outputs)
