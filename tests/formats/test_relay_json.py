"""`save_json` documents of other shapes and versions than the samples, and damaged ones."""

import base64
import json
import struct

import pytest

import opscope
from opscope.formats.relay.tensors import HEADER, MAGIC
from tests.relay_support import describe, only, ops
from tests.support import RELAY_PROGRAMS


class Document:
    def __init__(self):
        self.nodes = [{"type_key": ""}]
        self.arrays = []

    def raw(self, key, **parts):
        self.nodes.append({"type_key": key, **parts})
        return len(self.nodes) - 1

    def add(self, key, /, **fields):
        return self.raw(key, attrs={name: str(value) for name, value in fields.items()})

    def array(self, *data):
        return self.raw("Array", data=data)

    def var(self, name, type=0):
        return self.add("relay.Var", vid=self.add("relay.Id", name_hint=name), type_annotation=type)

    def call(self, op, *args, **fields):
        return self.add("relay.Call", op=self.raw("Op", repr_str=op), args=self.array(*args), **fields)

    def constant(self, shape, size, data):
        header = HEADER.pack(MAGIC, 0, 1, 0, len(shape), 2, 32, 1)
        sizes = struct.pack(f"<{len(shape) + 1}q", *shape, size)
        self.arrays.append(base64.b64encode(header + sizes + data).decode())
        return self.add("relay.Constant", data=len(self.arrays) - 1)

    def load(self, root):
        text = json.dumps({"root": root, "nodes": self.nodes, "b64ndarrays": self.arrays})
        return opscope.load(text, fill_spans=False)

    def error(self, root):
        with pytest.raises(opscope.OpscopeError) as caught:
            self.load(root)
        return str(caught.value)


@pytest.fixture
def d():
    return Document()


def test_a_bare_expression_takes_its_free_variables(d):
    x, y = d.var("x"), d.var("y")
    model = d.load(d.call("add", d.call("exp", y), x))
    assert [value.name for value in model.main.inputs] == ["y", "x"]
    assert ops(model.main) == ["exp", "add"]


def test_a_function_with_a_free_variable(d):
    x = d.var("x")
    function = d.add("relay.Function", params=d.array(x), body=d.call("add", d.var("w"), x))
    assert [value.name for value in d.load(function).main.inputs] == ["x", "w"]


def test_boxes_sequential_spans_and_unknown_attribute_classes(d):
    boxes = d.array(
        d.raw("runtime.BoxInt", repr_str="3"),
        d.raw("runtime.BoxFloat", repr_str="0.5"),
        d.raw("runtime.BoxBool", repr_str="true"),
    )
    spans = [
        d.add("Span", source_name=d.raw("SourceName", repr_str=s), line=0, column=0) for s in ("a/b", "c")
    ]
    span = d.add("SequentialSpan", spans=d.array(*spans), source_name=0)
    tile = d.call("tile", d.var("x"), attrs=d.add("relay.attrs.TileAttrs", reps=boxes), span=span)
    model = d.load(d.call("vendor.op", tile, attrs=d.add("relay.attrs.VendorAttrs", mode="fast", n=2)))
    tile = only(model, "tile")
    assert (tile.attrs, tile.span.name, tile.scope) == ({"reps": [3, 0.5, True]}, "a/b;c", ("a",))
    assert only(model, "vendor.op").attrs == {"mode": "fast", "n": "2"}


def test_symbolic_dimensions(d):
    n = d.add("tir.Var", name=d.raw("runtime.String", repr_str="n"))
    twice = d.add("tir.Mul", a=n, b=d.add("IntImm", dtype="int32", value=2))
    type = d.add("relay.TensorType", dtype="float16", shape=d.array(n, twice, d.add("tir.Any")))
    assert d.load(d.var("x", type)).main.inputs[0].shape == ("n", "n * 2", None)


@pytest.mark.parametrize("form", ["graph", "let"])
def test_long_chains_need_no_recursion(d, form):
    variables = [d.var("x") for _ in range(10_001 if form == "let" else 1)]
    result = variables[-1]
    for index in range(10_000, 0, -1):
        if form == "let":
            value = d.call("exp", variables[index - 1])
            result = d.add("relay.Let", var=variables[index], value=value, body=result)
        else:
            result = d.call("exp", result)
    assert len(ops(d.load(result).main)) == 10_000


def test_cycles(d):
    assert "is part of itself" in d.error(d.add("relay.RefRead", ref=len(d.nodes)))
    assert "types are nested" in d.error(d.var("x", d.add("relay.RefType", value=len(d.nodes))))
    attrs = d.add("relay.attrs.TileAttrs", reps=d.array(len(d.nodes)))
    assert "values are nested" in d.error(d.call("tile", attrs=attrs))
    x = d.var("x")
    assert "not in scope" in d.error(d.add("relay.Let", var=x, value=d.call("exp", x), body=x))


def test_references_that_lead_nowhere_or_to_the_wrong_kind(d):
    assert "refers to node 99, which does not exist" in d.error(d.call("exp", 99))
    assert "refers to node -1" in d.error(d.call("exp", -1))
    assert "where a Relay expression belongs" in d.error(d.call("exp", d.array()))
    assert "refers to array 4" in d.error(d.add("relay.Constant", data=4))
    assert "'root'" in d.error(10_000)
    assert "this is Relax" in d.error(d.add("relax.expr.Function"))


@pytest.mark.parametrize(("shape", "size"), [((2**40, 2**20), 4), ((2**38,), 2**40), ((-1, -1), 4)])
def test_a_huge_declared_shape_allocates_nothing(d, shape, size):
    assert "does not have that much data" in d.error(d.constant(shape, size, bytes(4)))


def test_exponential_sharing_is_refused(d):
    type = d.add("relay.TensorType", dtype="int8", shape=d.array())
    value = dimension = d.add("IntImm", dtype="int32", value=1)
    pattern = d.add("relay.PatternWildcard")
    for _ in range(45):
        type = d.add("TupleType", fields=d.array(type, type))
        value = d.array(value, value)
        dimension = d.add("tir.Add", a=dimension, b=dimension)
        pattern = d.add("relay.PatternTuple", patterns=d.array(pattern, pattern))
    x = d.var("x")
    for root in (
        d.var("y", type),
        d.var("y", d.add("relay.TensorType", dtype="int8", shape=d.array(dimension))),
        d.call("tile", attrs=d.add("relay.attrs.TileAttrs", reps=value)),
        d.add("relay.Match", data=x, clauses=d.array(d.add("relay.Clause", lhs=pattern, rhs=x))),
    ):
        assert "too large to read" in d.error(root)


def test_json_in_a_markdown_fence():
    text = (RELAY_PROGRAMS / "untyped.json").read_text("utf-8")
    assert describe(opscope.load(f"Saved:\n```json\n{text}\n```\n")) == describe(opscope.load(text))


def test_json_nested_past_the_interpreter():
    with pytest.raises(opscope.OpscopeError, match="nested too deep"):
        opscope.load('{"type_key": ' + "[" * 200_000)
