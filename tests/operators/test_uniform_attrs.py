"""The same operator has the same uniform attributes in every format that has it.

TFLite and Circle get their tensors with channels last. PyTorch pads a window equally on both sides, so the
shared cases do; the uneven ones follow.
"""

from functools import partial

import numpy as np
import pytest

import opscope
from tests.operators.builders import (
    flatbuffer_model,
    ints,
    onnx_model,
    operator,
    relax_model,
    relay_model,
    torch_model,
    zeros,
)

X, NHWC = (1, 4, 9, 10), (1, 9, 10, 4)
SAME, VALID = 0, 1
i32 = partial(ints, dtype=np.int32)


def relay(expression, **shapes):
    return lambda: relay_model(expression, **{"x": X, **shapes})


def relax(build, *shapes):
    return lambda: relax_model(build, *(shapes or [X]))


def onnx(*arguments, **options):
    return lambda: onnx_model(*arguments, **options)


def pytorch(function, *shapes):
    return lambda: torch_model(function, *(shapes or [X]))


def flatbuffers(*arguments, **options):
    return {name: partial(flatbuffer_model, name, *arguments, **options) for name in ("tflite", "circle")}


def padded(before, after):
    return {"Padding before": before, "Padding after": after}


SLIDING = {"Strides": [2, 1], **padded([1, 2], [1, 2])}
WINDOW = {"padding": SAME, "strideH": 2, "strideW": 1}
POOL = {"options": "Pool2DOptions", "filterHeight": 3, "filterWidth": 5, **WINDOW}
ONNX_WINDOW = {"strides": [2, 1], "pads": [1, 2, 1, 2]}

CASES = {
    "average pool": (
        "pooling",
        {"Window size": [3, 5], **SLIDING, "Include pad": False},
        {
            "relay": relay("nn.avg_pool2d(%x, pool_size=[3, 5], strides=[2, 1], padding=[1, 2])"),
            "relax": relax(lambda op, x: op.nn.avg_pool2d(x, (3, 5), (2, 1), (1, 2))),
            "onnx": onnx("AveragePool", X, kernel_shape=[3, 5], **ONNX_WINDOW),
            "pytorch": pytorch(
                lambda t, x: t.nn.functional.avg_pool2d(x, (3, 5), (2, 1), (1, 2), count_include_pad=False)
            ),
            **flatbuffers("AVERAGE_POOL_2D", NHWC, **POOL),
        },
    ),
    "max pool": (
        "pooling",
        {"Window size": [3, 5], **SLIDING, "Data format": "NCHW"},
        {
            "relay": relay("nn.max_pool2d(%x, pool_size=[3, 5], strides=[2, 1], padding=[1, 2, 1, 2])"),
            "relax": relax(lambda op, x: op.nn.max_pool2d(x, (3, 5), (2, 1), (1, 2))),
            "onnx": onnx("MaxPool", X, kernel_shape=[3, 5], strides=[2, 1], auto_pad="SAME_UPPER"),
            "pytorch": pytorch(lambda t, x: t.nn.functional.max_pool2d(x, (3, 5), (2, 1), (1, 2))),
            **flatbuffers("MAX_POOL_2D", NHWC, **POOL),
        },
    ),
    "convolution": (
        "convolution",
        {**SLIDING, "Num groups": 2, "Data format": "NCHW"},
        {
            "relay": relay("nn.conv2d(%x, %w, strides=[2, 1], padding=[1, 2], groups=2)", w=(6, 2, 3, 5)),
            "relax": relax(lambda op, x, w: op.nn.conv2d(x, w, (2, 1), (1, 2), groups=2), X, (6, 2, 3, 5)),
            "onnx": onnx("Conv", X, zeros(6, 2, 3, 5), group=2, **ONNX_WINDOW),
            "pytorch": pytorch(lambda t, x, w: t.conv2d(x, w, None, (2, 1), (1, 2), 1, 2), X, (6, 2, 3, 5)),
            **flatbuffers("CONV_2D", NHWC, zeros(6, 3, 5, 2), None, options="Conv2DOptions", **WINDOW),
        },
    ),
    "depthwise convolution": (
        "convolution",
        {**SLIDING, "Num groups": 4, "Data format": "NCHW"},
        {
            "relay": relay("nn.conv2d(%x, %w, strides=[2, 1], padding=[1, 2], groups=4)", w=(8, 1, 3, 5)),
            "relax": relax(lambda op, x, w: op.nn.conv2d(x, w, (2, 1), (1, 2), groups=4), X, (8, 1, 3, 5)),
            "onnx": onnx("Conv", X, zeros(8, 1, 3, 5), group=4, strides=[2, 1], auto_pad="SAME_LOWER"),
            "pytorch": pytorch(lambda t, x, w: t.conv2d(x, w, None, (2, 1), (1, 2), 1, 4), X, (8, 1, 3, 5)),
            **flatbuffers(
                "DEPTHWISE_CONV_2D", NHWC, zeros(1, 3, 5, 8), options="DepthwiseConv2DOptions", **WINDOW
            ),
        },
    ),
    "transposed convolution": (
        "convolution",
        {**SLIDING, "Data format": "NCHW"},
        {
            "relay": relay("nn.conv2d_transpose(%x, %w, strides=[2, 1], padding=[1, 2])", w=(4, 6, 4, 5)),
            "relax": relax(lambda op, x, w: op.nn.conv2d_transpose(x, w, (2, 1), (1, 2)), X, (4, 6, 4, 5)),
            "onnx": onnx("ConvTranspose", X, zeros(4, 6, 4, 5), strides=[2, 1], auto_pad="SAME_UPPER"),
            "pytorch": pytorch(
                lambda t, x, w: t.conv_transpose2d(x, w, None, (2, 1), (1, 2)), X, (4, 6, 4, 5)
            ),
            **flatbuffers(
                "TRANSPOSE_CONV",
                *(i32(1, 18, 10, 6), zeros(6, 4, 5, 4), NHWC),
                options="TransposeConvOptions",
                **WINDOW,
            ),
        },
    ),
    "capped ReLU": (
        "activation",
        {"Cap": 6.0},
        {
            "relay": relay("clip(%x, a_min=0f, a_max=6f)"),
            "relax": relax(lambda op, x: op.clip(x, 0, 6)),
            "onnx": onnx("Clip", X, zeros(), np.array(6, np.float32)),
            "onnx 6": onnx("Clip", X, min=0.0, max=6.0, opset=6),
            "pytorch": pytorch(lambda t, x: t.nn.functional.relu6(x)),
            "pytorch hardtanh": pytorch(lambda t, x: t.nn.functional.hardtanh(x, 0, 6)),
            "pytorch clamp": pytorch(lambda t, x: x.clamp(0, 6)),
            **flatbuffers("RELU6", X),
        },
    ),
    "concatenation": (
        "shape",
        {"Axis": 2},
        {
            "relay": relay(
                "%0 = (%x, %x);\n concatenate(%0, axis=-2) /* ty=Tensor[(1, 4, 18, 10), float32] */"
            ),
            "relax": relax(lambda op, x: op.concat([x, x], 2)),
            "onnx": onnx("Concat", X, X, axis=-2),
            "pytorch": pytorch(lambda t, x: t.cat([x, x], -2)),
            **flatbuffers("CONCATENATION", X, X, options="ConcatenationOptions", axis=2),
        },
    ),
    "softmax": (
        "activation",
        {"Axis": 3},
        {
            "relay": relay("nn.softmax(%x)"),
            "relax": relax(lambda op, x: op.nn.softmax(x)),
            "onnx": onnx("Softmax", X),
            "pytorch": pytorch(lambda t, x: x.softmax(-1)),
            **flatbuffers("SOFTMAX", X),
        },
    ),
    "slice": (
        "shape",
        {"Starts": [0, 0, 2, 0], "Sizes": [1, 4, 6, 10]},
        {
            "relay": relay("strided_slice(%x, begin=[0, 0, 2], end=[1, 4, -1], strides=[1], axes=None)"),
            "relay by size": relay('strided_slice(%x, begin=[2], end=[6], axes=[2], slice_mode="size")'),
            "relax": relax(lambda op, x: op.strided_slice(x, [2], [2], [8])),
            "onnx": onnx("Slice", X, ints(-7, 0), ints(8, 2**63 - 1), ints(-2, 3)),
            "onnx 9": onnx("Slice", X, starts=[2], ends=[-1], axes=[2], opset=9),
            "pytorch": pytorch(lambda t, x: x[:, :, 2:-1]),
            "pytorch narrow": pytorch(lambda t, x: x.narrow(2, 2, 6)),
            **flatbuffers("SLICE", X, i32(0, 0, 2, 0), i32(1, -1, 6, 10)),
        },
    ),
    "ELU": (
        "activation",
        {"Alpha": 1.0},
        {
            "onnx": onnx("Elu", X),
            "pytorch": pytorch(lambda t, x: t.nn.functional.elu(x)),
            **flatbuffers("ELU", X),
        },
    ),
    "squeeze": (
        "shape",
        {"Dims to squeeze": [0, 2]},
        {
            "relay": relay("squeeze(%x)", x=(1, 4, 1)),
            "relax": relax(lambda op, x: op.squeeze(x, [0, -1]), (1, 4, 1)),
            "onnx": onnx("Squeeze", (1, 4, 1), ints(-1, 0)),
            "onnx 11": onnx("Squeeze", (1, 4, 1), axes=[0, 2], opset=11),
            "pytorch": pytorch(lambda t, x: x.squeeze((0, 1, 2)), (1, 4, 1)),
            **flatbuffers("SQUEEZE", (1, 4, 1), options="SqueezeOptions", squeezeDims=[0, 2]),
        },
    ),
    "pad": (
        "shape",
        {**padded([0, 0, 1, 3], [0, 0, 2, 4]), "Padding value": 0.1},
        {
            "relay": relay("nn.pad(%x, 0.1f, pad_width=[[0, 0], [0, 0], [1, 2], [3, 4]])"),
            "relax": relax(lambda op, x: op.nn.pad(x, [0, 0, 0, 0, 1, 2, 3, 4], pad_value=0.1)),
            "onnx": onnx("Pad", X, ints(3, 1, 4, 2), np.array(0.1, np.float32), ints(-1, 2)),
            "onnx 10": onnx("Pad", X, pads=[0, 0, 1, 3, 0, 0, 2, 4], value=0.1, opset=10),
            "pytorch": pytorch(lambda t, x: t.nn.functional.pad(x, (3, 4, 1, 2), value=0.1)),
            **flatbuffers("PADV2", X, i32([0, 0], [0, 0], [1, 2], [3, 4]), np.array([0.1], np.float32)),
        },
    ),
    "mean": (
        "reduction",
        {"Reduction dims": [2, 3], "Keep dims": True},
        {
            "relay": relay("mean(%x, axis=[0, 1], keepdims=True, exclude=True)"),
            "relax": relax(lambda op, x: op.mean(x, [2, 3], True)),
            "onnx": onnx("ReduceMean", X, ints(-1, -2)),
            "onnx 13": onnx("ReduceMean", X, axes=[2, 3], opset=13),
            "pytorch": pytorch(lambda t, x: x.mean((-2, -1), keepdim=True)),
            **flatbuffers("MEAN", X, i32(2, 3), options="ReducerOptions", keepDims=True),
        },
    ),
    "resize": (
        "shape",
        {"Interpolation mode": "linear"},
        {
            "relay": relay("image.resize2d(%x, size=[18, 20])"),
            "relax": relax(lambda op, x: op.image.resize2d(x, (18, 20))),
            "onnx": onnx("Resize", X, None, None, ints(1, 4, 18, 20), mode="linear"),
            "pytorch": pytorch(lambda t, x: t.nn.functional.interpolate(x, (18, 20), mode="bilinear")),
            **flatbuffers("RESIZE_BILINEAR", NHWC, i32(18, 20)),
        },
    ),
    "transpose": (
        "shape",
        {"Axis order": [0, 3, 2, 1]},
        {
            "relay": relay("transpose(%x, axes=[0, -1, 2, 1])"),
            "relax": relax(lambda op, x: op.permute_dims(x, [0, 3, 2, 1])),
            "onnx": onnx("Transpose", X, perm=[0, 3, 2, 1]),
            "pytorch": pytorch(lambda t, x: x.permute(0, 3, 2, 1)),
            "pytorch transpose": pytorch(lambda t, x: x.transpose(1, -1)),
            **flatbuffers("TRANSPOSE", X, i32(0, 3, 2, 1)),
        },
    ),
    "gather": (
        "shape",
        {"Axis": 1},
        {
            "relay": relay("take(%x, 2, axis=-3)"),
            "relax": relax(lambda op, x, i: op.take(x, op.astype(i, "int64"), 1), X, (2,)),
            "onnx": onnx("Gather", X, ints(0, 2), axis=1),
            "pytorch": pytorch(lambda t, x, i: x.index_select(1, i.long()), X, (2,)),
            **flatbuffers("GATHER", X, i32(0, 2), options="GatherOptions", axis=1),
        },
    ),
    "leaky ReLU": (
        "activation",
        {"Alpha": 0.2},
        {
            "relay": relay("nn.leaky_relu(%x, alpha=0.2f)"),
            "relax": relax(lambda op, x: op.nn.leakyrelu(x, 0.2)),
            "onnx": onnx("LeakyRelu", X, alpha=0.2),
            "pytorch": pytorch(lambda t, x: t.nn.functional.leaky_relu(x, 0.2)),
            **flatbuffers("LEAKY_RELU", X, options="LeakyReluOptions", alpha=0.2),
        },
    ),
}


def facts(model):
    return opscope.operator_facts(model, operator(model))


@pytest.mark.parametrize(("name", "format"), [(name, format) for name in CASES for format in CASES[name][2]])
def test_every_format_agrees(name, format):
    family, expected, builders = CASES[name]
    if format in ("tflite", "circle") and "Data format" in expected:
        expected = {**expected, "Data format": "NHWC"}
    found = facts(builders[format]())
    # By their text, which also tells the order, True from 1, and 6.0 from 6.
    assert (found.family, str(found.attrs)) == (family, str(expected))


EVEN, KERNEL = (1, 4, 8, 8), zeros(4, 4, 3, 3)
STRIDE_2 = {"padding": SAME, "strideH": 2, "strideW": 2}


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (onnx("Conv", EVEN, KERNEL), {"Strides": [1, 1], **padded([0, 0], [0, 0]), "Num groups": 1}),
        (onnx("Conv", EVEN, KERNEL, strides=[2, 2], auto_pad="SAME_UPPER"), padded([0, 0], [1, 1])),
        (onnx("Conv", EVEN, KERNEL, strides=[2, 2], auto_pad="SAME_LOWER"), padded([1, 1], [0, 0])),
        (
            onnx("Conv", (1, 4, "h", "w"), KERNEL, dilations=[2, 1], auto_pad="SAME_UPPER"),
            padded([2, 1], [2, 1]),
        ),
        (onnx("Conv", (1, 4, 8), zeros(4, 4, 3), pads=[1, 2]), {**padded([1], [2]), "Data format": "NCW"}),
        (onnx("ConvTranspose", EVEN, KERNEL, strides=[2, 2], output_shape=[16, 16]), padded([1, 1], [0, 0])),
        (onnx("Softmax", X, opset=11), {"Axis": 1}),
        (onnx("Transpose", X), {"Axis order": [3, 2, 1, 0]}),
        (onnx("ReduceMean", X, keepdims=0), {"Reduction dims": [0, 1, 2, 3], "Keep dims": False}),
        (onnx("ReduceMean", X, noop_with_empty_axes=1), {"Reduction dims": []}),
        (onnx("Resize", X, None, None, ints(1, 4, 18, 20)), {"Interpolation mode": "nearest"}),
        (onnx("LeakyRelu", X), {"Alpha": 0.01}),
        (onnx("Slice", (9,), ints(-1), ints(-(2**63)), ints(0), ints(-2)), {"Starts": [8], "Sizes": [5]}),
        (onnx("Slice", ("n", 9), ints(1), ints(4), ints(1)), {"Starts": [0, 1], "Sizes": ["n", 3]}),
        (relay("nn.leaky_relu(%x)"), {"Alpha": 0.25}),
        (relay("nn.conv2d(%x, %x, padding=[1, 2, 3, 4])"), padded([1, 2], [3, 4])),
        (relay("nn.conv2d(%x, %x, padding=[3])"), padded([3, 3], [3, 3])),
        (relay('nn.conv2d(%x, %x, data_layout="NHWC")'), {"Data format": "NHWC", "Num groups": 1}),
        (pytorch(lambda t, x, w: t.conv2d(x, w, padding="same"), X, (4, 4, 2, 3)), padded([0, 1], [1, 1])),
        (pytorch(lambda t, x: t.nn.functional.avg_pool2d(x, 2)), {"Strides": [2, 2], "Include pad": True}),
        (
            flatbuffers("CONV_2D", (1, 8, 8, 4), zeros(4, 3, 3, 4), options="Conv2DOptions", **STRIDE_2)[
                "circle"
            ],
            padded([0, 0], [1, 1]),
        ),
        (flatbuffers("MAX_POOL_2D", NHWC, **{**POOL, "padding": VALID})["tflite"], padded([0, 0], [0, 0])),
        (flatbuffers("PAD", (2, 2), i32([0, 1], [2, 3]))["tflite"], {"Padding value": 0.0}),
        (
            flatbuffers(
                "STRIDED_SLICE",
                *((5, 6), i32(3, -1), i32(0, 0), i32(2, 1)),
                options="StridedSliceOptions",
                beginMask=1,
                endMask=1,
                shrinkAxisMask=2,
            )["tflite"],
            {"Starts": [0, 5], "Sizes": [3, 1]},
        ),
    ],
)
def test_defaults_and_uneven_padding(build, expected):
    attrs = facts(build()).attrs
    assert {name: attrs.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("build", "told"),
    [
        (onnx("Clip", X, np.array(-1, np.float32), np.array(6, np.float32)), []),
        (onnx("Clip", X, zeros()), []),
        (onnx("Clip", X, zeros(), ()), []),
        (onnx("Pad", X, ints(0, 0, 1, 1, 0, 0, 1, 1), mode="reflect"), ["Padding before", "Padding after"]),
        (onnx("ReduceMean", X, (1,)), ["Keep dims"]),
        (onnx("Squeeze", ("n", 1)), []),
        (
            onnx("Conv", (1, 4, "h", "w"), KERNEL, strides=[2, 2], auto_pad="SAME_UPPER"),
            ["Strides", "Num groups", "Data format"],
        ),
        (onnx("Conv", X, KERNEL, strides="two", pads=[1.5], group=[1, 2]), []),
        (onnx("Conv", X, KERNEL, domain="my.domain"), []),
    ],
)
def test_what_cannot_be_told_is_left_out(build, told):
    assert list(facts(build()).attrs) == told


def test_plain_fx_modules_have_uniform_attributes():
    torch = pytest.importorskip("torch")
    layers = torch.nn.Sequential(torch.nn.Conv2d(4, 6, (3, 5), (2, 1), (1, 2), groups=2))
    assert facts(opscope.load(torch.fx.symbolic_trace(layers))).attrs == CASES["convolution"][1]


def test_plain_fx_functions_have_uniform_attributes():
    torch = pytest.importorskip("torch")
    found = facts(opscope.load(torch.fx.symbolic_trace(lambda x, w: torch.conv2d(x, w, None, 2))))
    assert (found.family, found.attrs["Strides"]) == ("convolution", [2, 2])
