"""A model that uses every field, a model's whole contents as comparable data, and the checked round trip."""

import json
from functools import cache
from importlib.resources import files

import jsonschema
import ml_dtypes
import numpy as np

import opscope
from opscope.ir import (
    Graph,
    Node,
    Quantization,
    Span,
    Value,
    add_constant,
    add_input,
    add_output,
    build_model,
)
from tests.support import ROOT

SAMPLE = ROOT / "tests" / "data" / "relayviz" / "version_1_1.json"
SCHEMA = json.loads(files("opscope").joinpath("relayviz.schema.json").read_text())

AWKWARD_ATTRS = {
    "floats": [float("nan"), float("inf"), float("-inf"), -0.0, 1.0, 1e-320],
    "ints": [1, -(2**63), 2**53 + 1, 2**3000, True, None],
    "bytes": b"\x00\xff",
    "text": 'é "\n\ud800',
    "tuple": (1, (2, [3])),
    "complex": complex(1, float("nan")),
    "escape": {"$float": "nan"},
    "escapes": {"$dict": [["$int", "1"]], "other": {"$bytes": 3}},
    "keys": {1: "int", (2, "x"): "tuple", None: {}},
    "array": np.arange(6, dtype=np.int16).reshape(2, 3).T,
    "strings": np.array([["a", "bc"]]),
    "objects": np.array(["a", b"\xff"], object),
    "empty": np.zeros((0, 3), np.float32),
}


def tensor(name="", shape=(2,), **fields):
    return Value(name, "float32", shape, **fields)


def append(graph, kind, op, inputs=(), outputs=None, **fields):
    outputs = [tensor()] if outputs is None else outputs
    graph.nodes.append(Node(kind, op, inputs=list(inputs), outputs=outputs, **fields))
    return outputs[0] if len(outputs) == 1 else outputs


def region(name, build, inputs=0):
    graph = Graph(name)
    for index in range(inputs):
        add_input(graph, tensor(f"{name}{index}"), scope=None)
    add_output(graph, build(graph), scope=None)
    return graph


def everything():
    """tests/data/relayviz holds this as it was saved, so it must never change. Add a model instead."""
    main = Graph("start", {"pure": False})
    x = tensor("x", ("batch", None, 3), quantization=Quantization((0.5, float("inf")), (0, -128), 1))
    add_input(main, x, span=Span("model.py", 3, 0, "y = f(x)"))
    add_output(main, x, id="passes through")
    add_input(main, Value("unused"), name="other name")
    halves = np.array([np.nan, -np.inf], ml_dtypes.bfloat16)
    small = Value("small", "bfloat16", (2,), data=lambda: halves)
    add_constant(main, small, "Initializer", scope=("block", "norm"))
    large = tensor("large", (2000,))
    add_constant(main, large)
    parts = [tensor("left"), tensor("dropped"), tensor("right")]
    append(main, "op", "Split", [x, None, small], parts, input_names="XBW", output_names="abc")
    append(main, "op", "Assert", [parts[0]], [], scope=())
    append(main, "op", "Split", [large], domain="vendor", attrs=dict(AWKWARD_ATTRS), id="__proto__")
    pair_type = Value(type="(a, (b,))", fields=[tensor(), Value(type="(b,)", fields=[Value("", "int4")])])
    pair = append(main, "tuple", "tuple", [parts[2], parts[2]], [pair_type])
    item = append(main, "item", "item", [pair], attrs={"index": 1, "note": "kept"})
    closure = Value("loop", type="fn")
    body = region("body", lambda g: append(g, "call", "", [closure, g.inputs[0], item]), inputs=1)
    append(main, "function", "fn", [], [closure], regions={"body": body})
    branches = {"then": region("then", lambda g: item), "else": Graph("nothing")}
    chosen = append(main, "control", "if", [x], regions=branches, scope=("block",), span=Span("block/if"))
    fused = region("body", lambda g: append(g, "op", "Split", g.inputs), inputs=1)
    result = append(main, "call", "", [chosen], regions={"body": fused}, name="conv + relu")
    cell = append(main, "ref", "ref", [append(main, "function", "@main", callee="main")])
    add_output(main, append(main, "call", "@main", [result, cell], callee="main", domain="local"))
    add_output(main, parts[2], name="third")

    cycle = Graph("main")
    ahead, again = tensor("ahead"), tensor("again")
    first = append(cycle, "op", "A", [ahead])
    append(cycle, "output", "", [first, first], [])
    append(cycle, "op", "B", [first, again], [ahead, again])
    model = build_model(
        "everything",
        "networkx",
        [main, cycle, Graph("empty", {"script": "def f(): ..."})],
        attrs={"opsets": {"": 21}, "$ref": 1},
        scope_classes={("block",): "Block"},
        keep_order=True,
    )
    model._entry = "start"
    model["item"].scope, model["item"].span = ("block",), Span("block/if", inherited=True)
    return model


def contents(model):
    return {
        "format": model.format,
        "attrs": _exact(model.attrs),
        "main": model.main.name,
        "scope_classes": model.scope_classes,
        "ids": list(model),
        "functions": [(name, _graph(graph)) for name, graph in model.functions.items()],
    }


def _graph(graph):
    ends = [[_place(value) for value in values] for values in (graph.inputs, graph.outputs)]
    return graph.name, _exact(graph.attrs), ends, [_node(node) for node in graph.nodes]


def _node(node):
    same = {"_unscoped", "callee", "domain", "id", "kind", "name", "op", "scope", "span"}
    fields = {name: getattr(node, name) for name in same} | {
        "attrs": _exact(node.attrs),
        "inputs": [value and _place(value) for value in node.inputs],
        "outputs": [_value(value) for value in node.outputs],
        "input_names": tuple(node.input_names),
        "output_names": tuple(node.output_names),
        "regions": [(name, _graph(graph)) for name, graph in node.regions.items()],
    }
    assert {*fields, "_origin", "_model"} == set(Node.__slots__), "RelayViz must store each new field of Node"
    return fields


def _place(value):
    return value.producer.id, list(value.producer.outputs).index(value)


def _value(value):
    data = None
    is_small = value.shape is not None and None not in value.shape and value._data is not None
    if is_small and np.prod(value.shape) <= 1024:
        try:
            data = _exact(value.data())
        except opscope.OpscopeError:
            data = None
    users = [node.id for node in value.consumers]
    members = [_value(member) for member in value._fields]
    return value.name, value.type, value.dtype, value.shape, value.quantization, users, members, data


def _exact(item):
    """Tells 1 from 1.0 and True, and 0.0 from -0.0, and finds NaN equal to itself."""
    if isinstance(item, np.ndarray):
        return item.dtype.name, item.shape, item.tolist() if item.dtype == object else item.tobytes()
    if isinstance(item, dict):
        return {key: _exact(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return type(item), [_exact(value) for value in item]
    return repr(item)


@cache
def validator():
    return jsonschema.Draft202012Validator(SCHEMA)


def assert_round_trip(source, validate=True):
    model = opscope.load(source)
    document = opscope.to_relayviz(model)
    text = json.dumps(document, allow_nan=False, sort_keys=True)
    assert json.loads(text) == document
    assert all(isinstance(entry["type"], str) for entry in document["nodes"])
    if validate:
        validator().validate(document)
    copy = opscope.load(text, format="relayviz", fill_spans=False)
    assert contents(copy) == contents(model)
    assert opscope.to_relayviz(copy) == document
    return copy
