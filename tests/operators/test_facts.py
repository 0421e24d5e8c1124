"""Families, descriptions, flow and parameters, and that no node makes any of them raise."""

import random
import subprocess
import sys

import networkx as nx
import numpy as np
import onnx
import pytest

import opscope
from opscope import operators
from opscope.ir import Graph, Node, Value, add_constant, add_input, build_model
from opscope.operators.tables import table_of
from tests.operators.builders import (
    ints,
    onnx_model,
    operator,
    relax_model,
    relax_module,
    torch_model,
    zeros,
)
from tests.support import RELAY_PROGRAMS


def ask(question, model):
    return question(model, operator(model))


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("Conv2D", "convolution"),
        ("conv 3×3, 64 + ReLU", "convolution"),
        ("FC1", "linear"),
        ("MAXPOOL", "pooling"),
        ("max_pool_2", "pooling"),
        ("BatchNorm2d", "normalization"),
        ("Add & Norm", "normalization"),
        ("Multi-Head Attention", "attention"),
        ("LeakyReLU", "activation"),
        ("bi-LSTM", "recurrent"),
        ("+", "elementwise"),
        ("Flatten", "shape"),
        ("address", "other"),
    ],
)
def test_a_drawn_graphs_families_are_guessed(name, family):
    graph = nx.DiGraph([("x", "it"), ("it", "y")])
    graph.nodes["it"]["op"] = name
    model = opscope.load(graph)
    assert opscope.operator_facts(model, "it").family == family
    assert operators.flow(model, model["it"]) == "source"


def test_picking_rows_of_a_weight_is_an_embedding():
    assert ask(operators.family, onnx_model("Gather", zeros(10, 4), ints(1, 2))) == "embedding"
    assert ask(operators.family, onnx_model("Gather", zeros(10, 4), ints(1, 2), axis=1)) == "shape"
    assert ask(operators.family, onnx_model("Gather", (10, 4), ints(1, 2))) == "shape"


def test_a_fused_function_has_the_family_of_its_most_important_operator():
    model = opscope.load(RELAY_PROGRAMS / "convnet_fused.relay")
    calls = [node for node in model.main.nodes if node.kind == "call"]
    fused = [node for node in calls if any(inner.op == "nn.conv2d" for inner in node.regions["body"].nodes)]
    assert {operators.family(model, node) for node in fused} == {"convolution"}


def test_a_kernel_has_the_family_of_its_name():
    relax = pytest.importorskip("tvm.relax")
    module = relax_module(lambda op, x, w: op.nn.softmax(op.nn.conv2d(x, w)), (1, 2, 5, 5), (3, 2, 3, 3))
    model = opscope.load(relax.transform.LegalizeOps()(module))
    calls = [node for node in model.main.nodes if node.kind == "call"]
    assert [operators.family(model, node) for node in calls] == ["convolution", "activation"]


def test_nearly_every_standard_operator_is_known():
    names = {schema.name for schema in onnx.defs.get_all_schemas() if schema.domain == ""}
    known = table_of(onnx_model("Relu", (1,))).families
    assert len(names - known.keys()) < len(names) // 20


def test_descriptions_come_from_the_frameworks():
    assert ask(operators.description, onnx_model("Identity", (1,))) == "Identity operator"
    assert ask(operators.description, onnx_model("NoSuchOperator", (1,))) == ""
    assert ask(operators.description, onnx_model("Softmax", (1,))).endswith("for the given input.")
    assert ask(operators.description, onnx_model("Gemm", (1, 1), (1, 1))) == "General Matrix multiplication."
    assert "linear transformation" in ask(
        operators.description, torch_model(lambda t, x: t.nn.functional.linear(x, x), (2, 2))
    )
    assert "2D convolution" in ask(
        operators.description, relax_model(lambda op, x: op.nn.conv2d(x, x), (1, 1, 3, 3))
    )


def test_no_framework_is_imported():
    script = f"""
import sys, opscope
model = opscope.load({str(RELAY_PROGRAMS / "convnet.relay")!r})
[opscope.operator_facts(model, node) for node in model.nodes()], opscope.cost(model), opscope.to_dot(model)
print(sorted({{"onnx", "torch", "tvm", "tflite"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_flow():
    assert ask(operators.flow, onnx_model("Shape", (2,))) == "shape"
    assert ask(operators.flow, onnx_model("RandomNormalLike", (2,))) == "source"
    assert ask(operators.flow, onnx_model("CastLike", (2,), (2,))) == "data"
    assert ask(operators.shape_only_operands, onnx_model("CastLike", (2,), (2,))) == (1,)
    assert ask(operators.flow, torch_model(lambda t, x: x.new_ones(3), (2,))) == "shape"
    assert ask(operators.shape_only_operands, torch_model(lambda t, x, y: x.expand_as(y), (1,), (2,))) == (1,)


def parameter_counts(model):
    return [operators.parameter_count(model, value.producer) for value in operator(model).inputs if value]


def test_only_what_was_learned_is_a_parameter():
    statistics = [zeros(4)] * 4
    assert parameter_counts(onnx_model("BatchNormalization", (1, 4), *statistics)) == [0, 4, 4, 0, 0]
    assert parameter_counts(onnx_model("Reshape", (4,), ints(2, 2))) == [0, 0]
    assert parameter_counts(onnx_model("Mul", (4,), zeros())) == [0, 0]
    assert parameter_counts(onnx_model("Add", (1, 2, 8, 8), zeros(1, 1, 8, 8))) == [0, 0]
    assert parameter_counts(onnx_model("Resize", (1, 4), None, zeros(2) + 1)) == [0, 0]
    quantized = zeros(4, 3, dtype=np.int8), zeros(4), zeros(4, dtype=np.int8)
    assert parameter_counts(onnx_model("DequantizeLinear", *quantized, axis=0)) == [12, 0, 0]


def test_a_node_is_given_as_itself_or_by_id():
    model = onnx_model("Relu", (1,))
    assert opscope.operator_facts(model, "it") == opscope.operator_facts(model, model["it"])
    with pytest.raises(opscope.OpscopeError, match="has no node 'ti'"):
        opscope.operator_facts(model, "ti")
    with pytest.raises(TypeError, match="Node or an id"):
        opscope.operator_facts(model, 3)


ROUNDS = 12
ODD_VALUES = (
    *(None, True, -1, 0, 1, 2, 3, 2**70, 10**400, 0.5, float("nan"), float("inf"), b"\xff", {"a": 1}),
    *("", "SAME", "SAME_UPPER", "same", "size", "NCHW8c", "ij,jk->ik", "...,", np.zeros(3)),
    *([], [0], [1], [-1], [0, 0], [1, 1], [2, 2], [1, 2, 3, 4], [[1, 2], [3]], ["n"], [None], [-(2**70)]),
)
ATTRIBUTE_NAMES = """strides stride kernel_shape kernel_size pool_size pads pad padding pad_width auto_pad
    dilations dilation group groups axis axes dim dims dim0 dim1 perm starts ends begin end start step length
    slice_mode output_shape output_padding equation subscripts K N Nq Nkv k bits num_heads kv_num_heads
    q_num_heads alpha padding_mode transposed exclude keepdims hidden_size expert_weight_bits
    min max value mode method data_layout out_layout stride_h stride_w filter_height filter_width begin_mask
    shrink_axis_mask squeeze_dims qkv_hidden_sizes transA transB script dims_self num_scan_inputs"""


def odd_operand(graph, dice):
    dims = (None, "n", "n + m", 0, 1, 2, 3, 4, 4, -1, 2**70)
    if dice.random() < 0.3:
        array = np.array(dice.choices((-2, 0, 1, 2, 2**62), k=dice.randrange(5)), dice.choice(("i8", "f4")))
        value = Value("", array.dtype.name, array.shape, data=dice.choice((array.copy, array.copy, None)))
        return add_constant(graph, value).outputs[0]
    shape = tuple(dice.choices(dims, k=dice.randrange(6))) if dice.random() < 0.9 else None
    return add_input(graph, Value("", dice.choice(("float32", "uint8", "")), shape)).outputs[0]


@pytest.mark.parametrize("format", ["onnx", "relay", "relax", "pytorch", "tflite"])
def test_no_malformed_node_raises(format):
    dice, graph = random.Random(0), Graph("main")
    table = table_of(build_model("empty", format, [Graph("main")]))
    for key in sorted({*table.attrs, *table.macs, *table.lookups, *table.packed, *table.trips}) * ROUNDS:
        operands = [
            odd_operand(graph, dice) if dice.random() < 0.9 else None for _ in range(dice.randrange(7))
        ]
        results = [Value("", "float32", v.shape) for v in operands[: dice.randrange(3)] if v is not None]
        names = dice.sample(ATTRIBUTE_NAMES.split(), dice.choice((0, 5, 20, 50)))
        attrs = {name: dice.choice(ODD_VALUES) for name in names}
        op = f"relax.{key}" if format == "relax" else key
        domain = dice.choice(("", "com.microsoft"))
        graph.nodes.append(Node("op", op, "", operands, results, attrs, domain=domain))
    model = build_model("odd", format, [graph])
    for node in model.nodes():
        assert operators.family(model, node) in operators.FAMILIES
        assert operators.parameter_count(model, node) >= 0
        for question in (operators.description, operators.flow, operators.macs, operators.output_bytes):
            str(question(model, node))
    assert opscope.to_dot(model).count(" -> ") == sum(v is not None for n in model.nodes() for v in n.inputs)
    assert "Not fully counted" in str(opscope.cost(model, {"n": 2, "m": 3}))
