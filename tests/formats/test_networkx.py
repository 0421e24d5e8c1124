import networkx as nx
import numpy as np
import pytest

import opscope
from opscope import OpscopeError, examples
from tests.formats.onnx_models import outline, read


def operands(node):
    return [value and value.producer.id for value in node.inputs]


def back_edges(model):
    position = {node: index for index, node in enumerate(model.main.nodes)}
    edges = ((value.producer, node) for node in model.nodes() for value in node.inputs)
    return [(tail.id, head.id) for tail, head in edges if position[tail] >= position[head]]


def test_operands_are_in_the_order_of_their_edges():
    graph = nx.DiGraph()
    graph.add_nodes_from(["sub", "a", "b"])
    graph.add_edges_from([("b", "sub"), ("a", "sub")])
    model = opscope.load(graph)
    assert operands(model["sub"]) == ["b", "a"]
    assert [(node.kind, node.op, node.scope) for node in model.nodes()] == [
        ("op", it, ()) for it in ("a", "b", "sub")
    ]


def test_parallel_edges():
    assert operands(opscope.load(nx.MultiDiGraph([("b", "c"), ("b", "c"), ("a", "c")]))["c"]) == [
        "b",
        "b",
        "a",
    ]
    numbered = nx.MultiDiGraph([(tail, "c", {"operand": slot}) for slot, tail in enumerate("bab")])
    assert operands(opscope.load(numbered)["c"]) == ["b", "a", "b"]


def test_attributes():
    graph = nx.DiGraph(name="lesson")
    graph.add_node("x", kind="input", shape=["batch", np.int64(3), None], dtype=np.float32, scope=("a/b", 0))
    graph.add_node(
        1, op="Conv", scope="net/layers.0", shape="(1, n)", width=80, height=np.float32(2), pads=(1, 2)
    )
    graph.add_node("1", label="Relu", scope="net.layers.0.act", shape="box", kind="gentle", tags={"b", "a"})
    graph.add_edges_from([("x", 1), (1, "1")])
    model = opscope.load(graph)
    x, conv, relu = model.nodes()
    assert (model.name, model.format, list(model)) == ("lesson", "networkx", ["x", "1 (int)", "1"])
    assert (model.main.inputs[0].type, x.scope) == ("float32[batch, 3, ?]", ("a/b", "0"))
    assert (conv.op, conv.scope, conv.outputs[0].shape) == ("Conv", ("net", "layers.0"), (1, "n"))
    assert (conv.attrs, type(conv.attrs["height"])) == ({"width": 80, "height": 2, "pads": [1, 2]}, float)
    assert (relu.op, relu.scope, relu.outputs[0].shape) == ("Relu", ("net", "layers.0", "act"), None)
    assert relu.attrs == {"kind": "gentle", "tags": ["a", "b"]}


@pytest.mark.parametrize(
    ("edges", "expected"),
    [("ab bc ca", "ca"), ("ia ab bc ca co", "ca"), ("co ca bc ab ia", "ca"), ("ia aa ao", "aa")],
)
def test_the_back_edge_returns_to_where_the_cycle_began(edges, expected):
    model = opscope.load(nx.DiGraph(map(tuple, edges.split())))
    assert back_edges(model) == back_edges(opscope.fill_spans(model)) == [tuple(expected)]


def test_empty_and_long_graphs():
    assert opscope.load(nx.DiGraph()).nodes() == []
    assert back_edges(opscope.load(nx.cycle_graph(5000, nx.DiGraph))) == [("4999", "0")]


def test_bad_graphs():
    with pytest.raises(OpscopeError, match="undirected"):
        opscope.load(nx.path_graph(3))
    with pytest.raises(OpscopeError, match="no such output"):
        opscope.load(nx.DiGraph([("a", "b", {"output": 1})]))
    with pytest.raises(OpscopeError, match="far beyond"):
        opscope.load(nx.DiGraph([("a", "b", {"operand": 10**12})]))


def test_round_trip():
    tricky = read("""g (float[4] x, float top) => (float[6] y, float[4] x) {
        d = Add (x, x) c = Clip (d, "", top) p, q = Split <num_outputs = 2> (c) n = Neg (p)
        y = Concat <axis = 0> (q, n, p) }""")
    for model in (tricky, opscope.load(examples.transformer(1))):
        graph = opscope.to_networkx(model)
        assert len(graph.edges) == sum(value is not None for node in model.nodes() for value in node.inputs)
        again = opscope.load(graph)
        assert outline(again) == outline(model)
        assert again.scope_classes == model.scope_classes
        assert [value.name for value in again.main.outputs] == [value.name for value in model.main.outputs]


def test_regions_and_functions_are_in_the_one_graph():
    graph = opscope.to_networkx(examples.control_flow())
    assert (graph.nodes["mix"]["owner"], graph.nodes["mix"]["region"]) == ("refine", "body")
    assert graph.nodes["activate"]["callee"] == graph.nodes["tanh"]["function"] == "ScaledTanh"
    assert nx.has_path(graph, "weight", "y")
    assert [value.name for value in opscope.load(graph).main.inputs] == ["x", "steps"]
