import gzip
import subprocess
import sys

import numpy as np
import onnx
import pytest

import opscope
from opscope.ir.polynomial import Polynomial
from tests.formats.onnx_models import LIGHT_NETWORKS, minilm_feeds, parse, read, run, values
from tests.oracle.onnx_operators import operator_cases


def disagreements(value, actual, dims=None):
    """What was inferred may be incomplete, but never wrong."""
    if value.dtype and value.dtype != ("string" if actual.dtype.kind in "OUS" else actual.dtype.name):
        return [(value.name, value.type, actual.dtype)]
    if value.shape is None:
        return []
    sizes = [None if dim is None else Polynomial.of(dim).evaluate(dims or {}) for dim in value.shape]
    fits = len(sizes) == actual.ndim and all(a in (None, b) for a, b in zip(sizes, actual.shape, strict=True))
    return [] if fits else [(value.name, value.type, actual.shape)]


def check_against_runtime(proto, feeds, dims):
    inferred = values(opscope.load(proto))
    names = {name for node in proto.graph.node for name in node.output if not inferred[name]._type}
    proto.graph.output.extend(
        onnx.ValueInfoProto(name=it) for it in names - {o.name for o in proto.graph.output}
    )
    results = run(proto, feeds)
    assert [it for name in names for it in disagreements(inferred[name], results[name], dims)] == []
    assert [name for name in names if inferred[name].shape is None or not inferred[name].dtype] == []
    return inferred


def test_every_generated_operator_model_loads_and_infers_no_wrong_shape():
    wrong, known, total = [], 0, 0
    for case in operator_cases():
        model = opscope.load(case.model)
        operators = [node for node in model.main.nodes if node.kind not in ("input", "output")]
        assert len(operators) == len(case.model.graph.node) + len(case.model.graph.initializer), case.name
        if "expanded" in case.name:
            continue
        proto = onnx.ModelProto.FromString(case.model.SerializeToString())
        inputs, outputs = case.data_sets[0]
        for info, array in zip(proto.graph.input, inputs, strict=False):
            if isinstance(array, np.ndarray | np.generic) and array.size <= 16 and array.dtype.kind in "if":
                proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), info.name))
        for info in proto.graph.output:
            info.ClearField("type")
        for value, actual in zip(opscope.load(proto).main.outputs, outputs, strict=True):
            if isinstance(actual, np.ndarray):
                wrong += [(case.name, *it) for it in disagreements(value, actual)]
                known, total = known + (value.shape == actual.shape), total + 1
    assert wrong == []
    assert total > 1000
    assert known > 0.9 * total


@pytest.mark.parametrize("path", sorted(LIGHT_NETWORKS.glob("*.onnx")), ids=lambda path: path.stem)
def test_light_networks_agree_with_onnx(path):
    ours = values(opscope.load(path))
    assert all(value.shape is not None and None not in value.shape for value in ours.values())
    for info in onnx.shape_inference.infer_shapes(onnx.load(path)).graph.value_info:
        if info.type.tensor_type.HasField("shape"):
            assert ours[info.name].shape == tuple(dim.dim_value for dim in info.type.tensor_type.shape.dim)


def test_minilm(minilm_path):
    inferred = check_against_runtime(
        onnx.load(minilm_path), minilm_feeds(), {"batch_size": 2, "sequence_length": 7}
    )
    products = [value.shape for value in inferred.values() if value.producer.op == "MatMul"]
    assert len(products) == 48
    assert all(it[0] == "batch_size" and it[-2] == "sequence_length" and None not in it for it in products)


def test_piper(piper_path):
    feeds = {
        "input": np.ones((1, 9), np.int64),
        "input_lengths": np.array([9]),
        "scales": np.ones(3, np.float32),
    }
    inferred = check_against_runtime(onnx.load(piper_path), feeds, {"batch_size": 1, "phonemes": 9})
    assert inferred["/enc_p/proj/Conv_output_0"].shape == ("batch_size", 384, "phonemes")


@pytest.mark.parametrize("name", ["gpt2_12", "llama_32"])
def test_partly_typed_exports(shared, name):
    proto = onnx.ModelProto.FromString(gzip.decompress((shared / "onnx" / f"{name}.onnx.gz").read_bytes()))
    feeds = {proto.graph.input[0].name: np.ones((1, 5), np.int64)}
    inferred = check_against_runtime(proto, feeds, {"seq": 5})
    assert all(None not in (value.shape or ()) for value in inferred.values())


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Concat <axis = 1> (x, x)", "float32[n, 2*h, 6]"),
        ("y = Flatten <axis = 2> (x)", "float32[h*n, 6]"),
        ("s = Constant <value_ints = [0, -1, 3]> () y = Reshape (x, s)", "float32[n, 2*h, 3]"),
        ("p = Constant <value_ints = [0, 1, 0, 0, 2, 0]> () y = Pad (x, p)", "float32[n, h + 3, 6]"),
        (
            "t = Transpose <perm = [0, 2, 1]> (x) y = MaxPool <kernel_shape = [2], strides = [2]> (t)",
            "float32[n, 6, floor(h/2)]",
        ),
        ('c = Concat <axis = 1> (x, x) y = Einsum <equation = "abc,adc->abd"> (c, x)', "float32[n, 2*h, h]"),
        ("y = com.microsoft.FastGelu (x)", "float32[n, h, 6]"),
        ("y = Det (x)", "float32[n]"),
        ("y = NonZero (x)", "int64[3, ?]"),
        ("y = SequenceConstruct (x, x)", "sequence<float32[n, h, 6]>"),
        ("u = a.Mystery (x) y = Cast <to = 7> (u)", "int64"),
        ("u = Transpose <perm = [7]> (x) y = Relu (x)", "float32[n, h, 6]"),
    ],
)
def test_symbolic_shapes(body, expected):
    assert (
        values(read(f"g (float[n, h, 6] x) => (float z) {{ {body} z = a.Sink (y) }}"))["y"].type == expected
    )


def test_placeholder_dimensions_are_unknown_and_a_stored_name_fills_a_gap():
    model = read("g (float[unk__12, 3] x) => (float[rows, unk__4] y) { y = Relu (x) }")
    assert (model.main.inputs[0].shape, model.main.outputs[0].shape) == ((None, 3), ("rows", 3))


def test_a_loop_whose_state_grows():
    model = read("""g (float[2, 3] x, int64 n) => (float z) {
        grown, each = Loop (n, "", x) <body = b (i, c, state) => (go, next, row) {
            go = Identity (c) next = Concat <axis = 0> (state, x) row = Relu (x) }>
        z = a.Sink (grown, each) }""")
    found = values(model)
    assert [found[name].shape for name in ("state", "grown", "each")] == [(None, 3), (None, 3), (None, 2, 3)]


def test_a_function_has_the_types_that_hold_for_all_calls():
    found = values(
        read("""g (float[2, 3] x, float[5, 3] w) => (float z) { p = a.F (x) q = a.F (w) z = a.Sink (p, q) }
        <domain: "a", opset_import: ["" : 21]> F (in) => (out) { out = Relu (in) }""")
    )
    assert [found[name].shape for name in ("p", "q", "out")] == [(2, 3), (5, 3), (None, 3)]


def test_hostile_sizes_cost_nothing():
    proto = parse("""g (float[n, 4] x, int64[1000000000000] long) => (float z) {
        s = Constant <value_ints = [1000000000000]> ()
        ones = ConstantOfShape <value = int64[1] {1}> (s)
        r = Reshape (x, long) c = CenterCropPad (x, long)
        e = Einsum <equation = "ab->ba"> (x) d = Concat <axis = 0> (x, x)
        z = a.Sink (ones, r, c, e, d) }""")
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "9**9**9**9"
    found = values(opscope.load(proto))
    assert (found["ones"].shape, found["r"].shape, found["e"].shape) == ((10**12,), None, (4, "9**9**9**9"))


def test_common_operators_need_no_heavy_import():
    code = (
        "import sys, opscope; opscope.load(opscope.examples.transformer()); assert 'sympy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
