import json
import random

import onnx
import pytest

import opscope
from opscope.ir import Graph, Node, build_model
from tests.support import RELAY_PROGRAMS

CASES = sorted(path.name.removesuffix(".answers.json") for path in RELAY_PROGRAMS.glob("*.answers.json"))


@pytest.fixture(scope="module")
def graph():
    return opscope.call_graph(RELAY_PROGRAMS / "calls.relay")


def module_of(calls):
    graphs = [Graph(name) for name in calls]
    for function in graphs:
        function.nodes = [Node("call", callee=callee) for callee in calls[function.name]]
    return build_model("m", "relay", graphs)


@pytest.mark.parametrize("suffix", ["relay", "print.txt", "json"])
@pytest.mark.parametrize("case", CASES)
def test_agrees_with_tvm(case, suffix):
    graph = opscope.call_graph(RELAY_PROGRAMS / f"{case}.{suffix}")
    answers = json.loads((RELAY_PROGRAMS / f"{case}.answers.json").read_text())["functions"]
    assert set(graph) == set(answers)
    for name, answer in answers.items():
        for question in ("ref_count", "global_call_count", "is_recursive"):
            assert getattr(graph, question)(name) == answer[question], (name, question)


def test_queries(graph):
    assert (graph.callers("a"), graph.callees("main")) == (["main", "b"], ["b", "a", "c"])
    assert [node.kind for node in graph.call_sites("a")] == ["call"] * 4
    assert sorted(node.kind for node in graph.call_sites("c")) == ["call", "function"]
    assert graph.unreachable() == ["lost1", "lost2"]
    assert [name for name in graph if graph.is_recursive(name, mutual=True)] == [
        "c",
        "even",
        "odd",
        "lost1",
        "lost2",
    ]
    assert graph.to_networkx().edges["main", "a"] == {"calls": 3}
    assert repr(graph) == "<CallGraph of 'calls.relay': 8 functions, 12 calls, 5 recursive, 2 unreachable>"


def test_printing(graph):
    assert graph.describe("c") == "@c: ref_count 2, recursive\n  calls @c × 1"
    order = ["main", "b", "a", "c", "even", "odd", "lost1", "lost2"]
    assert str(graph) == "\n".join(map(graph.describe, order))
    assert "\x1b" not in str(opscope.call_graph(module_of({"\x1b[2J": ["\x1b[2J"]})))


def test_ways_to_name_a_function(graph):
    assert graph.ref_count("a") == graph.ref_count("@a") == graph.ref_count(graph.module.functions["a"]) == 2
    with pytest.raises(opscope.OpscopeError, match="Did you mean 'even'"):
        graph.callers("@evn")
    with pytest.raises(TypeError, match="not int"):
        graph.ref_count(0)


def test_changing_the_networkx_graph_changes_no_answer(graph):
    graph.to_networkx().edges["main", "a"]["calls"] = 0
    assert "@a × 3" in graph.describe("main")


@pytest.mark.parametrize("seed", range(20))
def test_the_order_is_topological_and_stable_with_cycles_together(seed):
    rng = random.Random(seed)
    names = ["main", *"abcdefghijk"]
    calls = {name: rng.sample(names, rng.randint(0, 2)) for name in names}
    order = list(opscope.call_graph(module_of(calls)))
    shuffled = {name: calls[name][::-1] for name in rng.sample(names, len(names))}
    assert list(opscope.call_graph(module_of(shuffled))) == order

    reach = {name: {name, *calls[name]} for name in names}
    for _ in names:
        reach = {name: set().union(*(reach[other] for other in reach[name])) for name in names}
    for caller in names:
        for callee in calls[caller]:
            stretch = order[order.index(callee) : order.index(caller)]
            assert all(caller in reach[name] and name in reach[caller] for name in stretch)


def test_a_long_cycle():
    calls = {f"f{index}": [f"f{(index + 1) % 5000}"] for index in range(5000)}
    assert list(opscope.call_graph(module_of({"main": ["f0"]} | calls))) == ["main", *calls]


def test_onnx_local_functions():
    graph = opscope.call_graph(
        onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21, "a": 1, "b": 1]>
        main (float[2] x, bool c) => (float[2] y) {
            y = If (c) <then_branch = t () => (u) { u = a.Outer (x) },
                        else_branch = e () => (v) { v = Neg (x) }>
        }
        <domain: "b", opset_import: ["": 21]>
        Inner (p) => (q) { q = Relu (p) }
        <domain: "a", opset_import: ["b": 1]>
        Outer (p) => (q) { r = b.Inner (p)  q = b.Inner (r) }
        """)
    )
    main, outer, inner = graph
    assert (main, outer[-5:], inner[-5:]) == (graph.module.main.name, "Outer", "Inner")
    assert (graph.ref_count(inner), len(graph.call_sites(inner)), graph.unreachable()) == (1, 2, [])
