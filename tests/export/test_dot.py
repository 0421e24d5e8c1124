"""DOT as real Graphviz reads and draws it."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import networkx as nx
import pytest

import opscope
from opscope.ir import Graph, Node, Value, add_input, add_output, build_model
from tests.operators.builders import onnx_model, zeros
from tests.support import RELAY_PROGRAMS

HOSTILE = [
    '{ } | < > " \\',
    "<port> a|{b}",
    "ends in \\",
    "\\N \\G \\l \\n \\\\ \\{",
    '"]; evil [label="x',
    "&lt; &#65; &amp;",
    "  spaces   kept",
    "<<b>html</b>>",
    "größe 卷积",
    "卷 积 … é x",
]


def graphviz(model, format):
    if shutil.which("dot") is None:
        pytest.skip("Graphviz is not installed")
    done = subprocess.run(["dot", f"-T{format}"], input=opscope.to_dot(model).encode(), capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout


def drawn_text(model):
    texts = ElementTree.fromstring(graphviz(model, "svg")).iter("{http://www.w3.org/2000/svg}text")
    return [text.text.replace("\xa0", " ") for text in texts]


def structure(model):
    """Each cluster's label with the number of nodes in it, and the edges."""
    drawing = json.loads(graphviz(model, "dot_json"))
    clusters = [(item["label"], len(item["nodes"])) for item in drawing["objects"] if "nodes" in item]
    return clusters, drawing.get("edges", [])


def model_named(text, operands=1):
    graph = Graph(text)
    [value] = add_input(graph, Value("x", "float32", (text,))).outputs
    result = Value("y")
    attrs = {"key": text, text: [1, 2]}
    graph.nodes.append(Node("op", text, text, [value] * operands, [result], attrs, scope=(text,)))
    add_output(graph, result)
    return build_model(text, "onnx", [graph])


def test_a_record_has_the_operator_then_shapes_then_attributes():
    model = onnx_model("Conv", (1, 3, 8, 8), zeros(4, 3, 3, 3), results=[(1, 4, 6, 6)], dilations=[1, 1])
    assert (
        '"{Conv | {{in0: [1, 3, 8, 8] | in1: [4, 3, 3, 3] | out0: [1, 4, 6, 6]} | '
        "{Strides: [1, 1] | Padding before: [0, 0] | Padding after: [0, 0] | Num groups: 1"
        ' | Data format: NCHW} | {name: it | dilations: [1, 1]}}}"'
    ) in opscope.to_dot(model)
    assert '"{input | {{out0: [1, 3, 8, 8]} | {name: in0}}}"' in opscope.to_dot(model)
    assert "Strides: [1, 1]" in drawn_text(model)


def test_each_operand_is_an_edge():
    _, edges = structure(model_named("Add", operands=2))
    assert [edge.get("headlabel", "") for edge in edges] == ["0", "1", ""]


def test_an_omitted_operand_keeps_the_later_slots():
    text = opscope.to_dot(onnx_model("Clip", (2,), None, zeros()))
    assert "in0: [2] | in2: []" in text
    assert "{name: in2 | value: 0.0}" in text


@pytest.mark.parametrize("text", HOSTILE)
def test_any_name_stays_text(text):
    drawn = drawn_text(model_named(text))
    assert drawn.count(text) == 3  # The function, the scope and the operator.
    assert {f"name: {text}", f"key: {text}", f"{text}: [1, 2]", f"in0: [{text}]"} <= set(drawn)


def test_control_characters_are_spelled_out():
    assert "a\\nb\\x00\\x1b\\ud800" in drawn_text(model_named("a\nb\0\x1b\ud800"))


@pytest.mark.parametrize("letter", ["x", "&", "\\", "𝕏", "\x00"])
def test_long_labels_are_shortened(letter):
    drawn = drawn_text(model_named(letter * 100_000, operands=40))
    assert max(map(len, drawn)) <= 200 * len(repr(letter))
    assert "and 8 more" in drawn


def test_scopes_regions_and_functions_are_clusters():
    graph = nx.DiGraph([("a", "b"), ("b", "c"), ("c", "a")])
    nx.set_node_attributes(graph, {"a": "net/left", "b": "net/right", "c": "net/left"}, "scope")
    assert structure(graph)[0][1:] == [("net", 3), ("left", 2), ("right", 1)]

    model = opscope.load(RELAY_PROGRAMS / "control_flow.relay")
    labels = [label for label, _ in structure(model)[0]]
    assert set(model.functions) <= set(labels)
    assert len(labels) == len(model.functions) + sum(len(node.regions) for node in model.nodes())


def test_scopes_of_any_depth_are_read():
    graph = nx.DiGraph([("a", "b")])
    graph.nodes["a"]["scope"] = "s/" * 5000
    assert len(structure(graph)[1]) == 1


@pytest.mark.parametrize("path", sorted(RELAY_PROGRAMS.glob("*.relay")), ids=lambda path: path.stem)
def test_every_construct_is_drawn(path):
    model = opscope.load(path)
    operands = sum(value is not None for node in model.nodes() for value in node.inputs)
    assert graphviz(model, "svg").count(b'class="edge"') == operands
