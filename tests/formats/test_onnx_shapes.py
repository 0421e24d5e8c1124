"""Shapes and counts that are easy to get wrong. The runtime gives each right answer."""

import numpy as np
import onnx
import pytest
from onnx import helper

import opscope
from opscope.operators import value_bytes
from tests.formats.onnx_models import parse, read, values

pytest.importorskip("onnxruntime")

from tests.oracle.onnx_runtime import Oracle
from tests.oracle.tally import Tally
from tests.widget.drawing import Drawing

ROW = "float[1, 1, n] x"
ONES = "float[1, 1, 1] w = {1}"


@pytest.mark.parametrize(
    ("opset", "inputs", "constants", "body", "shapes"),
    [
        (21, ROW, "float[3] s = {1, 1, 0.9}", 'y = Resize (x, "", s)', [(1, 1, 640)]),
        (21, ROW, "float[3] s = {1, 1, 0.7}", 'y = Resize (x, "", s)', [(1, 1, 90)]),
        (7, "float[1, 1, n, 2] x", ONES, "y = Upsample <scales = [1.0, 1.0, 1.5, 2.0]> (x)", [(1, 1, 7, 2)]),
        (9, ROW, ONES, "y, i = TopK <k = 3> (x)", [(1, 1, 7)]),
        (21, "float[A] x, float[B] z", ONES, "y = Add (x, z)", [(1,), (16,)]),
        (
            21,
            ROW,
            ONES,
            "y = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x)",
            [(1, 1, 7)],
        ),
        (21, ROW, ONES, 'y = ConvTranspose <auto_pad = "SAME_UPPER", strides = [3]> (x, w)', [(1, 1, 7)]),
        (
            21,
            ROW,
            "int64[1] nine = {9}, int64[1] two = {2}",
            """s = Shape <start = 2> (x) d = Sub (s, nine) q = Div (d, two) p = Add (q, nine)
            y = ConstantOfShape (p)""",
            [(1, 1, 2)],
        ),
        (21, ROW, ONES, "y, s = SimplifiedLayerNormalization (x, x)", [(1, 1, 7)]),
    ],
)
def test_against_the_runtime(opset, inputs, constants, body, shapes):
    proto = parse(f"g ({inputs}) => (y) <{constants}> {{ {body} }}")
    proto.opset_import[0].version = opset
    feeds = {info.name: np.ones(shape, "f") for info, shape in zip(proto.graph.input, shapes, strict=True)}
    Oracle("it", proto).check(feeds, tally := Tally())
    assert tally.compared["sized"] > 0
    assert tally.wrong == tally.unknown["sized"] == []


def sliced(end):
    return read(f"""g (float[1, seq, 2] x) => (y)
        <int64[1] start = {{0}}, int64[1] end = {{{end}}}, int64[1] axis = {{1}},
         float[2, 2] w = {{1, 2, 3, 4}}>
        {{ cut = Slice (x, start, end, axis) y = MatMul (cut, w) }}""")


def test_a_slice_may_be_shorter_than_its_bound():
    assert sliced(512).main.outputs[0].shape == (1, "min(seq, 512)", 2)
    assert [opscope.cost(sliced(512), {"seq": seq}).macs for seq in (7, 600)] == [7 * 4, 512 * 4]
    assert sliced(10**9).main.outputs[0].shape == (1, "seq", 2)


@pytest.mark.parametrize(
    "name", ["p2o.DynamicDimension.1", "batch size", "batch-size", "batch:0", "in", "it's", "ℓ"]
)
def test_any_string_is_a_symbol_in_an_expression_too(name):
    proto = parse("g (float[n] x) => (y) { y = Concat <axis = 0> (x, x) }")
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    assert opscope.cost(proto, {name: 3}).activation_bytes == 24
    assert value_bytes(opscope.load(proto).main.outputs[0]).evaluate({name: 3}) == 24


def test_an_inferred_size_beats_a_placeholder_and_a_stale_one():
    model = read("""g (float[n, 3] x) => (float[Conv4_dim_0, Conv4_dim_1] y) <float[1, 3] stale>
        { stale = Relu (x) y = Concat <axis = 0> (stale, x) }""")
    assert [values(model)[name].shape for name in ("stale", "y")] == [("n", 3), ("2*n", 3)]
    # Programs had to give the placeholders a size.
    assert opscope.cost(model, {"n": 2, "Conv4_dim_0": 4}).activation_bytes == (6 + 12) * 4


def test_a_placeholder_names_only_an_inputs_size():
    model = read("""g (float[Relu1_dim_0] x) => (int64[1, Pad7_dim_2] y, float[Pad7_dim_2] z)
        { y = NonZero (x) z = Relu (x) }""")
    assert [value.shape for value in model.main.outputs] == [(1, None), ("Relu1_dim_0",)]
    assert opscope.cost(model, {"Relu1_dim_0": 2, "Pad7_dim_2": 4}).by_node["Relu"].activation_bytes == 8


def test_a_stale_shape_is_not_trusted_for_a_rare_operator():
    model = read("g (float[8, 3, 3] x) => (float[1] y) <float[1, 3, 3] r> { r = Relu (x) y = Det (r) }")
    assert model.main.outputs[0].shape == (8,)


def test_what_follows_pytorchs_truncated_size():
    proto = parse(
        "g (float[s] x) => (y) <float[half] cut> { cut = a.Halve (x) y = Concat <axis = 0> (cut, cut) }"
    )
    proto.graph.value_info[0].type.tensor_type.shape.dim[0].dim_param = "TruncToInt(0.5*ToFloat(s))"
    assert opscope.cost(proto, {"s": 7}).by_node["Concat"].activation_bytes == 6 * 4


def test_a_failure_of_the_library_is_told(monkeypatch):
    from opscope.formats.onnx.inference import library

    monkeypatch.setattr(library, "infer_symbolic_shapes", lambda model: None)
    with pytest.warns(RuntimeWarning, match="'Det' are left out, as onnx-shape-inference failed: TypeError"):
        assert read("g (float[3, 3] x) => (y) { y = Det (x) }").main.outputs[0].shape is None


def test_a_sparse_input_stays_sparse():
    proto = parse("g (float[n, 3] x) => (y) { y = Identity (x) }")
    proto.graph.input[0].type.CopyFrom(helper.make_sparse_tensor_type_proto(onnx.TensorProto.FLOAT, ["n", 3]))
    [value] = opscope.load(proto).main.inputs
    assert (value.type, value.dtype, value.shape) == ("sparse<float32[n, 3]>", "float32", ("n", 3))
    [stage] = opscope.split(proto, stages=1).runnable()
    assert stage.graph.input[0] == proto.graph.input[0]


def test_a_sparse_weight_has_the_bytes_that_are_stored():
    proto = parse("g (float[1, 4] x) => (y) { y = MatMul (x, w) }")
    parts = (onnx.numpy_helper.from_array(array, "w") for array in (np.ones(2, "f"), np.array([1, 7])))
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [4, 5]))
    assert (opscope.cost(proto).params, opscope.cost(proto).weight_bytes) == (20, 8)


def test_weights_in_attributes(shared):
    model = opscope.load(shared / "real" / "logreg_iris.onnx.gz")
    cost = opscope.cost(model)
    assert (cost.params, cost.weight_bytes, cost.by_node["LinearClassifier"].params) == (15, 60, 15)
    assert [value.type for value in model["LinearClassifier"].outputs] == ["int64[3]", "float32[3, 3]"]
    assert "15 params" in str(opscope.split(model, stages=2))


@pytest.mark.parametrize(("dtype", "op"), [("float", "MatMul"), ("int8", "MatMulInteger")])
def test_a_weight_behind_a_transpose_has_its_row(dtype, op):
    model = read(f"""g ({dtype}[1, 2] x) => (y) <{dtype}[3, 2] w = {{1, 2, 3, 4, 5, 6}}>
        {{ turned = Transpose (w) y = {op} (x, turned) }}""")
    rows = {label: cells for label, *cells in map(str.split, str(opscope.cost(model)).splitlines())}
    assert (rows[op][0], rows["Transpose"][0]) == ("6", "0")
    assert any("2×3" in line or "3×2" in line for line in Drawing(opscope.show(model)).box_of(op)["lines"])


def fused(op, operands, results, **attrs):
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in operands.items()
        if array.dtype.kind == "f"
    ]
    fixed = [
        onnx.numpy_helper.from_array(array, name)
        for name, array in operands.items()
        if array.dtype.kind == "i"
    ]
    proto = parse("g () => (y) { y = Identity (out0) }")
    proto.graph.node.insert(
        0,
        helper.make_node(
            op, list(operands), [f"out{at}" for at in range(results)], domain="com.microsoft", **attrs
        ),
    )
    proto.graph.input.extend(inputs)
    proto.graph.initializer.extend(fixed)
    return proto


def ones(*shape):
    return np.ones(shape, "f")


QKV = {"q": ones(1, 3, 32), "k": ones(1, 3, 16), "v": ones(1, 3, 16)}
LENGTHS = {"last": np.array([7], "i"), "total": np.array(8, "i")}


@pytest.mark.parametrize(
    ("op", "operands", "results", "attrs"),
    [
        ("Attention", {"x": ones(2, 3, 8), "w": ones(8, 24), "b": ones(24)}, 1, {"num_heads": 2}),
        (
            "MultiHeadAttention",
            {"q": ones(2, 3, 8), "k": ones(2, 5, 8), "v": ones(2, 5, 8)},
            3,
            {"num_heads": 2},
        ),
        *(
            (
                "GroupQueryAttention",
                {**QKV, "past_k": ones(1, 2, past, 8), "past_v": ones(1, 2, past, 8), **LENGTHS},
                3,
                {"num_heads": 4, "kv_num_heads": 2},
            )
            for past in (5, 16)
        ),
        ("SkipLayerNormalization", {"x": ones(2, 3, 8), "skip": ones(2, 3, 8), "gain": ones(8)}, 4, {}),
        ("FusedMatMul", {"a": ones(3, 2, 4), "b": ones(2, 5, 4)}, 1, {"transBatchA": 1, "transB": 1}),
    ],
)
def test_fused_operators_against_the_runtime(op, operands, results, attrs):
    Oracle(op, fused(op, operands, results, **attrs)).check(operands, tally := Tally())
    assert tally.compared["sized"] > results
    assert tally.wrong == tally.unknown["sized"] == []
