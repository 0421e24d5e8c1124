import subprocess
import sys

import numpy as np
import pytest

import opscope
from opscope import OpscopeError
from tests.formats.tflite_files import File, control_flow_file, enum, table, while_options

FORMATS = ("tflite", "circle")


def operators(model):
    return [node for node in model.nodes() if node.kind in ("op", "control", "call")]


def only_operator(file, format="tflite"):
    (node,) = operators(opscope.load(file.bytes(format)))
    return node


def constant(*args, **fields):
    file = File()
    file.operator("ABS", [file.tensor("w", *args, **fields)])
    return only_operator(file, "circle").inputs[0]


@pytest.mark.parametrize("format", FORMATS)
def test_convolution(format):
    file = File()
    weights = np.arange(-6, 6, dtype="i1").reshape(2, 1, 2, 3)
    per_channel = table("QuantizationParameters", scale=[0.5, 0.25], zeroPoint=[0, 1], quantizedDimension=0)
    x = file.input("x", (1, 8, 8, 3), "INT8", shapeSignature=[-1, 8, 8, 3])
    file.graph.tensors[x].quantization = table("QuantizationParameters", scale=[2.0], zeroPoint=[-128])
    w = file.tensor("w", weights.shape, "INT8", weights, quantization=per_channel)
    options = table("Conv2DOptions", padding=1, strideW=2, strideH=3, fusedActivationFunction=3)
    file.operator("CONV_2D", [x, w, -1], options=options)

    assert opscope.load(file.bytes(format)).format == format
    node = only_operator(file, format)
    assert node.op == "CONV_2D"
    assert node.attrs == {
        "padding": "VALID",
        "stride_w": 2,
        "stride_h": 3,
        "fused_activation_function": "RELU6",
        "dilation_w_factor": 1,
        "dilation_h_factor": 1,
        "quantized_bias_type": "FLOAT32",
    }
    assert tuple(node.input_names) == ("input", "filter", "bias")
    x, w, bias = node.inputs
    assert bias is None
    assert (x.dtype, x.shape) == ("int8", (None, 8, 8, 3))
    assert x.quantization == opscope.ir.Quantization((2.0,), (-128,), None)
    assert w.quantization == opscope.ir.Quantization((0.5, 0.25), (0, 1), 0)
    assert (w.producer.kind, w.producer.op) == ("constant", "Constant")
    np.testing.assert_array_equal(w.data(), weights)


@pytest.mark.parametrize("format", FORMATS)
def test_every_options_table_gives_every_field(format):
    import tflite

    names = [name for union in ("BuiltinOptions", "BuiltinOptions2") for name in vars(enum(union))]
    tables = [
        table(name)
        for name in names
        if name.endswith("Options") and (format == "circle" or hasattr(tflite, name))
    ]
    file = File()
    for options in tables:
        file.operator("CUSTOM", [], options=options)
    nodes = operators(opscope.load(file.bytes(format)))
    assert len(nodes) > 140
    for node, options in zip(nodes, tables, strict=True):
        expected = [field.lower() for field in vars(options)]
        if format == "tflite" and "adjointlhs" in expected:
            expected[:2] = "adjx", "adjy"
        assert [name.replace("_", "") for name in node.attrs] == expected


@pytest.mark.parametrize(
    ("options", "fields", "expected"),
    [
        ("LeakyReluOptions", {"alpha": 0.1}, {"alpha": 0.1}),
        ("ReshapeOptions", {"newShape": [-1, 2]}, {"new_shape": [-1, 2]}),
        ("MirrorPadOptions", {"mode": 1}, {"mode": "SYMMETRIC"}),
        ("MirrorPadOptions", {"mode": 9}, {"mode": 9}),
        ("CastOptions", {"outDataType": 9}, {"in_data_type": "FLOAT32", "out_data_type": "INT8"}),
        ("VarHandleOptions", {"sharedName": "état"}, {"container": "", "shared_name": "état"}),
        (
            "StablehloCompareOptions",
            {"comparisonDirection": 1},
            {"comparison_direction": "STABLEHLO_COMPARISON_DIRECTION_NE"},
        ),
        ("StablehloConvolutionOptions", {"padding": [0, 1]}, {"padding": [0, 1]}),
    ],
)
def test_option_values(options, fields, expected):
    file = File()
    file.operator("ABS", [file.input()], options=table(options, **fields))
    attrs = only_operator(file).attrs
    assert {name: attrs[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("format", "deprecated", "builtin", "op"),
    [
        ("tflite", 3, 0, "CONV_2D"),
        ("tflite", 0, 3, "CONV_2D"),
        ("tflite", 127, 150, "GELU"),
        ("tflite", 127, 999, "BUILTIN_999"),
        ("circle", -2, 0, "INSTANCE_NORM"),
        ("circle", -6, -6, "RMS_NORM"),
        ("circle", 0, -7, "ROPE"),
        ("circle", -100, 0, "BUILTIN_-100"),
    ],
)
def test_operator_codes_with_no_options(format, deprecated, builtin, op):
    file = File()
    file.operator("ADD", [file.input()])
    file.model.operatorCodes = [table("OperatorCode", deprecatedBuiltinCode=deprecated, builtinCode=builtin)]
    node = only_operator(file, format)
    assert (node.op, node.attrs) == (op, {})


def test_options_newer_than_the_bindings_are_left_out():
    file = File()
    file.operator(999, [file.input()], options=table("SoftmaxOptions"), builtinOptions2Type=200)
    file.graph.operators[0].builtinOptionsType = 220
    assert only_operator(file).attrs == {}


def test_circle_options():
    file = File()
    file.operator("INSTANCE_NORM", [file.input()], options=table("InstanceNormOptions", epsilon=1e-5))
    assert only_operator(file, "circle").attrs == {"epsilon": 1e-5, "fused_activation_function": "NONE"}


@pytest.mark.parametrize("format", FORMATS)
def test_control_flow_signatures_and_custom_operators(format):
    model = opscope.load(control_flow_file().bytes(format))
    assert list(model.functions) == ["main"]
    assert [node.name for node in model.main.nodes] == ["x", "net/loop/while", "y"]
    assert model.attrs["signatures"] == {
        "run": {
            "function": "main",
            "inputs": {"x": "serving_default_x:0"},
            "outputs": {"y": "net/loop/while"},
        }
    }
    loop, less, branch, custom, squeeze = operators(model)
    assert (loop.kind, loop.op, list(loop.regions)) == ("control", "WHILE", ["cond", "body"])
    assert (branch.kind, branch.op, list(branch.regions)) == ("control", "IF", ["then", "else"])
    assert loop.regions["cond"].outputs == less.outputs
    assert branch.regions["else"].inputs == squeeze.inputs
    assert custom.op == "Mine"
    assert custom.attrs == {"rate": 0.5, "sizes": [1, [2, "three"]]}
    assert custom.inputs[1].data().tolist() == ["hi"]
    assert custom.scope == ("net", "loop", "pick")


def test_signatures_and_called_subgraphs_are_functions():
    file = File()
    file.operator("CALL_ONCE", [], options=table("CallOnceOptions", initSubgraphIndex=1))
    for name in ("init", "", "init"):
        file.subgraph(name)
        file.operator("ABS", [file.input()])
    file.model.signatureDefs = [table("SignatureDef", signatureKey="decode", subgraphIndex=2)]
    model = opscope.load(file.bytes())
    assert list(model.functions) == ["main", "init", "decode", "init_3"]
    assert (operators(model)[0].kind, operators(model)[0].callee) == ("call", "init")


def test_a_subgraph_that_two_loops_share_is_in_both():
    file = File()
    file.operator(
        "WHILE", [file.operator("WHILE", [file.input()], "a", while_options(1, 1))], "b", while_options(1, 1)
    )
    file.subgraph("step")
    file.operator("ABS", [file.input()])
    assert [node.op for node in operators(opscope.load(file.bytes()))] == ["WHILE", "ABS", "ABS"] * 2


def test_custom_options_that_are_no_flexbuffer_stay_bytes():
    file = File()
    file.operator("CUSTOM", [file.input()], custom="edgetpu", customOptions=[1, 2, 3, 250, 251])
    assert only_operator(file).attrs == {"custom_options": bytes([1, 2, 3, 250, 251])}


def test_omitted_operands_keep_the_later_roles_and_state_is_a_variable():
    file = File()
    x, state = file.input(), file.tensor("state", isVariable=True)
    file.operator("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *[-1] * 17, state, state])
    node = only_operator(file)
    assert node.inputs[1:18] == [None] * 17
    assert node.input_names[18:] == ("output_state", "cell_state")
    assert node.inputs[18].producer.op == "Variable"
    with pytest.raises(OpscopeError, match="not stored"):
        node.inputs[18].data()


@pytest.mark.parametrize("format", FORMATS)
def test_buffers_and_custom_options_past_the_flatbuffer(format):
    from flatbuffers import flexbuffers

    weights, settings = np.arange(4, dtype="f4"), bytes(flexbuffers.Dumps({"k": 7}))
    file = File()
    file.model.buffers.append(table("Buffer", offset=4096, size=16))
    large = {"largeCustomOptionsOffset": 4112, "largeCustomOptionsSize": len(settings)}
    file.operator("CUSTOM", [file.tensor("w", (4,), buffer=1)], custom="Big", **large)
    data = file.bytes(format).ljust(4096, b"\0") + weights.tobytes() + settings
    (node,) = operators(opscope.load(data))
    np.testing.assert_array_equal(node.inputs[0].data(), weights)
    assert node.attrs == {"k": 7}
    with pytest.raises(OpscopeError, match="cut off"):
        opscope.load(data[:4100])


@pytest.mark.parametrize(
    ("type", "shape", "stored", "expected"),
    [
        ("INT4", (3,), b"\xf7\x08", [7, -1, -8]),
        ("UINT4", (1, 2), b"\xf7", [[7, 15]]),
        ("BFLOAT16", (1,), b"\xc0\x3f", [1.5]),
        ("FLOAT16", (), b"\x00\xbc", -1.0),
        ("INT64", (), b"\xff" * 8, -1),
        ("BOOL", (), b"\0", False),
        ("INT32", (0,), b"", []),
        ("STRING", (2,), np.array([2, 16, 16, 18], "i4").tobytes() + "é".encode(), ["", "é"]),
    ],
)
def test_data(type, shape, stored, expected):
    value = constant(shape, type, stored)
    assert value.dtype == type.lower()
    assert value.data().tolist() == expected
    assert value.data().dtype.name == ("object" if type == "STRING" else value.dtype)


@pytest.mark.parametrize(
    ("shape", "type", "fields", "message"),
    [
        ((2**30, 2**30), "FLOAT32", {}, "damaged"),
        ((2**30,), "STRING", {}, "damaged"),
        ((32,), "GGML_Q4_0", {}, "ggml_q4_0, which has no NumPy form"),
        ((1,), 99, {}, "type_99"),
        ((1,), "FLOAT32", {"sparsity": table("SparsityParameters")}, "sparse"),
        ((1,), "FLOAT32", {"compressionType": 1}, "compressed"),
    ],
)
def test_data_that_cannot_be_given(shape, type, fields, message):
    value = constant(shape, type, b"\1\0\0\0", **fields)
    with pytest.raises(OpscopeError, match=message):
        value.data()


def test_scalars_unknown_ranks_and_handles():
    file = File()
    file.input("scalar", (), hasRank=True)
    file.input("unranked", ())
    file.input("handle", (), "RESOURCE")
    assert [value.type for value in opscope.load(file.bytes()).main.inputs] == [
        "float32[]",
        "float32",
        "resource",
    ]


def test_scopes_and_spans_come_from_result_names():
    fused = "net/block1/relu/Relu;net/block9/conv/BiasAdd;net/block1/conv/BiasAdd;net/block1/conv/Conv2D"
    file = File()
    value = file.operator("CONV_2D", [file.input(), file.tensor("other/w", data=bytes(16))], fused)
    for name in ("tfl.quantize", "StatefulPartitionedCall/net/block1/pool/Max", "Identity", "net/head/Abs"):
        value = file.operator("ABS", [value], name)
    nodes = operators(opscope.load(file.bytes()))
    assert ["/".join(node.scope) for node in nodes] == [
        "net/block1/conv",
        "net/block1",
        "net/block1/pool",
        "",
        "net/head",
    ]
    assert nodes[0].span == opscope.Span("net/block1/conv/BiasAdd", text=fused)
    assert nodes[0].inputs[1].producer.scope == nodes[0].scope


def test_unsorted_operators_and_a_tensor_written_twice():
    file = File()
    file.operator("NEG", [file.operator("ABS", [file.input()], "a")], "b")
    file.graph.operators.reverse()
    file.operator("EXP", [2], 2)
    model = opscope.load(file.bytes())
    first, second, third = operators(model)
    assert (first.op, second.op, third.op) == ("ABS", "NEG", "EXP")
    assert (third.inputs, model.main.outputs) == (second.outputs, third.outputs)


@pytest.mark.parametrize(
    ("format", "absent"),
    [
        ("tflite", ["circle_schema"]),
        ("tflite", ["circle_schema", "ai_edge_litert"]),
        ("circle", ["tflite", "ai_edge_litert"]),
    ],
)
def test_each_format_needs_only_its_own_extra(format, absent, tmp_path):
    for name in FORMATS:
        (tmp_path / name).write_bytes(control_flow_file().bytes(name))
    (lacking,) = set(FORMATS) - {format}
    script = f"import sys, opscope; sys.modules.update(dict.fromkeys({absent}))"
    script += f"; print(opscope.load({format!r})); opscope.load({lacking!r})"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert f"({format})" in run.stdout
    assert f"Install opscope's '{lacking}' extra" in run.stderr


@pytest.mark.parametrize(
    ("name", "count", "op"),
    [
        ("audio_preprocessor_int8.tflite", 22, "SignalWindow"),
        ("kws_ref_model.tflite", 13, "CONV_2D"),
        ("pretrainedResnet_quant.tflite", 16, "CONV_2D"),
        ("trained_lstm_int8.tflite", 4, "UNIDIRECTIONAL_SEQUENCE_LSTM"),
        ("test_onnx.circle", 9, "TRANSPOSE"),
        ("while_000.circle", 4, "WHILE"),
    ],
)
def test_real_files(shared, name, count, op):
    model = opscope.load(shared / "tflite" / name)
    assert (model.name, model.format) == (name, name.rpartition(".")[2])
    assert (len(operators(model)), operators(model)[0].op) == (count, op)
    for node in model.nodes():
        if node.op == "Constant":
            assert node.outputs[0].data().shape == node.outputs[0].shape
