"""One table of cases, for `find` and for the search box."""

import json
import random
from functools import cache

import networkx as nx
import pytest

import opscope
from opscope import Span, examples
from tests.probe import probe
from tests.support import RELAY_PROGRAMS, ROOT

HITS = json.loads((ROOT / "tests" / "data" / "queries.json").read_text(encoding="utf-8"))
ERRORS = HITS.pop("errors")


def network():
    stem = {"scope": "stem", "shape": (1, 16, 8, 8), "dtype": "float32"}
    nodes = {
        "image": {"kind": "input", "shape": (1, 3, 8, 8), "dtype": "float32"},
        "conv1": {"op": "Conv", "group": 1, "strides": [1, 1], "span": Span("src/net.py", 1), **stem},
        "norm1": {
            "op": "BatchNormalization",
            "epsilon": 9.999999747378752e-06,
            "span": Span("src/net.py", 12, text="x = self.norm(x)"),
            **stem,
        },
        "act1": {"op": "Relu", **stem},
        "conv2": {
            "op": "nn.conv2d",
            "group": 4,
            "strides": [2, 2],
            "scope": "body.layers.1.mix",
            "shape": (1, 8, 4, 4),
        },
        "pool": {
            "op": "MaxPool",
            "strides": [1, 2],
            "mode": "half pixel",
            "ceil": True,
            "scope": "body.layers.10",
        },
        "ids": {"kind": "input", "shape": ("batch_size", "sequence_length"), "dtype": "int64"},
        "embed": {"op": "Gather", "shape": ("batch_size", "sequence_length", 64), "dtype": "bfloat16"},
        "fc": {"op": "aten.linear.default", "scope": "head", "shape": (1, 10), "span": "classifier"},
        "scale": {"op": "Mul", "scope": "head", "shape": (1, 10), "dtype": "float16"},
        "卷积 層": {"op": "Custom", "shape": ("max_len",)},
        "sum": {"op": "ReduceSum", "axis": -1, "shape": ()},
        "long": {"op": "a" * 200, "shape": ("a" * 200,)},
        "logits": {"kind": "output"},
    }
    graph = nx.DiGraph()
    graph.add_nodes_from(nodes.items())
    nx.add_path(graph, ["image", "conv1", "norm1", "act1", "conv2", "pool", "fc", "scale", "logits"])
    nx.add_path(graph, ["ids", "embed", "卷积 層", "sum", "long", "fc"])
    return graph


@cache
def view_of(name):
    sources = {"network": network, "convnet": lambda: RELAY_PROGRAMS / "convnet.relay"}
    return opscope.show((sources.get(name) or getattr(examples, name))(), fill_spans=False)


def in_python(view, query):
    return sorted(node.id for node in opscope.find(view.model, query))


def in_the_search_box(view, query):
    found = probe.call("search", view._state() | {"query": query}, document=view._document)
    if isinstance(found, str):
        raise opscope.OpscopeError(found)
    return sorted(found)


both = pytest.mark.parametrize("search", [in_python, in_the_search_box])


@both
@pytest.mark.parametrize("model", HITS)
def test_hits(search, model):
    found = {query: search(view_of(model), query) for query in HITS[model]}
    assert found == {query: sorted(hits) for query, hits in HITS[model].items()}


@both
@pytest.mark.parametrize("query", ERRORS)
def test_errors(search, query):
    with pytest.raises(opscope.OpscopeError, match=ERRORS[query]):
        search(view_of("network"), query)


@both
def test_a_huge_query_is_refused(search):
    assert search(view_of("network"), "a*" * 1000) == []
    with pytest.raises(opscope.OpscopeError, match="at most 2,000 characters"):
        search(view_of("network"), "a" * 2001)


def test_both_agree_on_whatever_is_half_typed():
    rng = random.Random(0)
    pieces = [
        *'-*?"[](),.=<>!:x× 1a2\\',
        " ",
        "op:",
        "shape:",
        "scope:",
        "name:",
        "strides",
        "conv",
        "layers",
    ]
    typed = [query[:end] for query in HITS["network"] for end in range(0, len(query), 3)]
    mashed = ["".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(300)]
    view = view_of("network")
    for query in dict.fromkeys(typed + mashed):
        assert in_python(view, query) == in_the_search_box(view, query), query


@pytest.mark.parametrize("pattern", ["a{99999999999}", "(" * 900 + ")" * 900])
def test_a_regex_that_python_cannot_compile_is_bad_input(pattern):
    with pytest.raises(opscope.OpscopeError, match="not a regular expression"):
        opscope.find(network(), f"/{pattern}/")


def test_find_gives_the_models_own_nodes_in_its_order():
    model = opscope.load(examples.resnet())
    assert opscope.find(model, "op:Conv") == [node for node in model.nodes() if node.op == "Conv"]
    with pytest.raises(opscope.OpscopeError, match="a query is a string"):
        opscope.find(model, None)
