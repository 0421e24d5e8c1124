"""`opscope.layout`. The layout's own invariants are tested in js/test/layout."""

import json
import runpy

import networkx as nx
import numpy as np
import pytest

import opscope
from opscope import examples

# By graph: the fewest crossings of any peer, and the width of ELK's drawing.
PEERS = {"minilm": (0, 880), "inception_v2": (10, 7020), "gpt2_12": (350, 10342), "piper": (916, 12057)}


@pytest.mark.parametrize("name", [*PEERS, "llama_32"])
def test_real_graphs_have_no_defects(shared, name):
    scoring = runpy.run_path(shared / "layout" / "score.py")
    bare = json.loads((shared / "layout" / "graphs" / f"{name}.json").read_text())
    graph = nx.MultiDiGraph()
    graph.add_nodes_from((id, {"width": box[2], "height": box[3]}) for id, box in bare["boxes"].items())
    graph.add_edges_from((*edge, {"operand": 0}) for edge in bare["edges"])
    score = scoring["score"](bare, opscope.layout(graph))
    assert {defect: score[defect] for defect in scoring["DEFECTS"] if score[defect]} == {}
    if name in PEERS:
        crossings, width = PEERS[name]
        assert score["crossings"] <= 1.25 * crossings + 10
    assert score["width"] <= (1.5 * width if name in PEERS else 10_000)


def test_networkx_nodes_keep_their_sizes_and_are_named_by_their_keys():
    graph = nx.DiGraph([(2, (0, 1)), ((0, 1), "__proto__"), (2, 1)])
    graph.nodes[2].update(width=np.int64(200), height=np.float32(10.5))
    result = opscope.layout(graph)
    assert set(result["boxes"]) == {"2", "(0, 1)", "__proto__", "1"}
    assert result["boxes"]["2"][2:] == [200, 10.5]
    assert sorted(edge[:2] for edge in result["edges"]) == [
        ["(0, 1)", "__proto__"],
        ["2", "(0, 1)"],
        ["2", "1"],
    ]


@pytest.mark.parametrize(
    "width", [0, -1, "wide", float("nan"), float("inf"), pytest.param(10**400, id="huge")]
)
def test_a_size_must_be_a_positive_number(width):
    graph = nx.DiGraph()
    graph.add_node("a", width=width)
    with pytest.raises(opscope.OpscopeError, match="the width of node 'a' must be a positive number"):
        opscope.layout(graph)


def test_operands_arrive_in_order_each_at_its_own_port():
    result = opscope.layout(nx.MultiDiGraph([("b", "c"), ("b", "c"), ("a", "c")]))
    ports = {points[-1][0]: source for source, _, points in result["edges"]}
    assert [ports[x] for x in sorted(ports)] == ["b", "b", "a"]


def test_only_the_edge_that_closes_a_cycle_goes_up():
    result = opscope.layout(nx.DiGraph([("a", "b"), ("b", "c"), ("c", "d"), ("d", "b"), ("c", "c")]))
    top = {id: box[1] for id, box in result["boxes"].items()}
    assert len(result["edges"]) == 5
    assert {(tail, head) for tail, head, _ in result["edges"] if top[head] <= top[tail]} == {
        ("d", "b"),
        ("c", "c"),
    }


def test_the_nodes_of_regions_are_laid_out_too():
    result = opscope.layout(examples.control_flow())
    edges = {(tail, head) for tail, head, _ in result["edges"]}
    assert {("refine", "rectify"), ("kept", "choose"), ("weight", "mix")} <= edges
    assert "tanh" not in result["boxes"]


def test_an_empty_graph():
    assert opscope.layout(nx.DiGraph()) == {"boxes": {}, "edges": []}


def test_the_same_input_gives_the_same_result():
    first = opscope.layout(examples.transformer())
    opscope.layout(examples.resnet())
    assert opscope.layout(examples.transformer()) == first
