"""Keras's layers, and the operations of `keras.ops`."""

import sys
from collections.abc import Callable
from typing import Any

from opscope.formats.keras import names, shapes
from opscope.formats.keras.names import in_each_rank, key_of, ops
from opscope.formats.keras.primitives import KerasVocabulary
from opscope.ir import Model, Node, Shape
from opscope.ir.floats import tidy
from opscope.ir.polynomial import Polynomial
from opscope.operators import formulas, uniform
from opscope.operators.reading import Reading, UnknownError, fixed, require, shape_of, size
from opscope.operators.table import CONTRACTIONS, Formula, Rules, Table, by_name, families, first_sentence
from opscope.operators.uniform import Padding, axis_in

FAMILIES = families(
    convolution=names.CONVOLUTIONS + names.TRANSPOSED + ops("Conv DepthwiseConv SeparableConv ConvTranspose"),
    linear="Dense EinsumDense Dot" + ops("Matmul Einsum Dot Tensordot"),
    attention=names.ATTENTION + "Attention AdditiveAttention" + ops("DotProductAttention"),
    recurrent=names.RECURRENT + in_each_rank("ConvLSTM#"),
    embedding="Embedding",
    normalization=names.NORMS + ops("Normalize"),
    activation=names.ACTIVATIONS,
    pooling=names.POOLS + names.GLOBAL_POOLS + names.ADAPTIVE_POOLS + ops("MaxPool AveragePool"),
    reduction=names.REDUCTIONS + ops("Argmax Argmin Cumsum TopK Sort"),
    elementwise=names.MERGES + names.COMPARISONS + names.POINTWISE + ops("Where"),
    shape=names.COPIES
    + in_each_rank("ZeroPadding# Cropping# UpSampling#")
    + "Flatten Reshape Permute RepeatVector Concatenate Identity Resizing CenterCrop RandomCrop"
    + ops(
        """Cast Reshape ExpandDims Squeeze Transpose Swapaxes Moveaxis BroadcastTo Concatenate Stack
        Split Unstack GetItem Slice Take TakeAlongAxis Pad Resize Repeat Tile Roll Flip OneHot
        ExtractPatches ZerosLike OnesLike"""
    ),
    other=names.DROPOUTS
    + names.AUGMENTATIONS
    + names.INDEXING
    + "ActivityRegularization CategoryEncoding HashedCrossing TextVectorization",
)


def _padding(op: Reading) -> Padding:
    mode, window, dilations = op.text("padding").lower(), shapes.window(op), shapes.dilations(op)
    if mode == "same":
        return uniform.same_padding(shapes.spatial(op), window, shapes.strides(op), dilations)
    require(mode in ("valid", "causal"))
    before = [
        (kernel - 1) * step * (mode == "causal") for kernel, step in zip(window, dilations, strict=True)
    ]
    return before, [0] * len(window)


def _transposed_padding(op: Reading) -> Padding:
    """It undoes a convolution of its own result."""
    if op.text("padding") != "same":
        return _padding(op)
    sizes = op.result()[2:] if shapes.is_channels_first(op) else op.result()[1:-1]
    return uniform.same_padding(sizes, shapes.window(op), shapes.strides(op), shapes.dilations(op))


def _zero_padding(op: Reading) -> Padding:
    margins = shapes.margins(op, "padding")
    return uniform.pairs([0, 0, 0, 0, *margins] if shapes.is_channels_first(op) else [0, 0, *margins, 0, 0])


def _data_format(op: Reading) -> str:
    return uniform.data_format(shapes.rank_of(op), channels_last=not shapes.is_channels_first(op))


def _axis(op: Reading) -> int:
    return axis_in(op.integer("axis"), op.rank())


def _of_wrapped(name: str) -> Callable[[Reading], Any]:
    def rule(op: Reading) -> Any:
        rules = _ATTRS.get(names.wrapped_class(op.node), {})
        require(name in rules)
        return rules[name](shapes.held(op))

    return rule


_SLIDING: Rules = {"Strides": shapes.strides, "Padding": _padding, "Data format": _data_format}
_ATTRS: dict[str, Rules] = by_name(
    {
        in_each_rank("Conv# SeparableConv#"): {**_SLIDING, "Num groups": lambda op: op.integer("groups", 1)},
        in_each_rank("DepthwiseConv#"): {
            **_SLIDING,
            "Num groups": lambda op: fixed([shapes.channels(op)])[0],
        },
        names.TRANSPOSED: {**_SLIDING, "Padding": _transposed_padding},
        in_each_rank("MaxPooling#"): {"Window size": shapes.window, **_SLIDING},
        in_each_rank("AveragePooling#"): {
            "Window size": shapes.window,
            **_SLIDING,
            "Include pad": lambda op: False,
        },
        names.WRAPPERS: {name: _of_wrapped(name) for name in ("Window size", "Strides", "Num groups")},
        in_each_rank("ZeroPadding#"): {"Padding": _zero_padding, "Padding value": lambda op: 0.0},
        in_each_rank("UpSampling#") + "Resizing": {
            "Interpolation mode": lambda op: uniform.interpolation(op.text("interpolation", "nearest"))
        },
        "Concatenate Softmax" + ops("Concatenate Softmax"): {"Axis": _axis},
        "ReLU": {"Cap": lambda op: uniform.cap(op.number("threshold", 0), op.number("max_value"))},
        ops("Relu6"): {"Cap": lambda op: 6.0},
        "LeakyReLU": {
            "Alpha": lambda op: tidy(op.number("alpha" if op.given("alpha") else "negative_slope"))
        },
        "ELU": {"Alpha": lambda op: tidy(op.number("alpha"))},
        "Permute": {"Axis order": lambda op: uniform.axis_order(op, [0, *op.integers("dims")])},
        ops("Transpose"): {
            "Axis order": lambda op: uniform.axis_order(op, op.integers("axes") if op.given("axes") else None)
        },
        ops("Squeeze"): {"Dims to squeeze": lambda op: uniform.operand_axes(op, op.integers("axis"))},
        ops("Mean"): {
            "Reduction dims": lambda op: uniform.operand_axes(op, op.integers("axis", uniform.all_axes(op))),
            "Keep dims": lambda op: op.flag("keepdims"),
        },
    }
)


def _kernels(op: Reading) -> list[Shape]:
    operands = zip(op.node.input_names, op.node.inputs, strict=True)
    found = [shape_of(value) for role, value in operands if value and role.endswith("kernel")]
    if not found:
        raise UnknownError("its weights are not stored")
    return found


def _channel_axis(op: Reading) -> int:
    return 1 if shapes.is_channels_first(op) else -1


def _attention(op: Reading) -> Polynomial:
    """The four projections, the scores and their weighted sum."""
    query, value = op.shape("query", 3), op.shape("value", 3)
    key = op.shape("key") if op.has("key") else value
    is_grouped = op.given("num_query_heads")
    heads, width = (
        op.integer(name)
        for name in (("num_query_heads", "head_dim") if is_grouped else ("num_heads", "key_dim"))
    )
    shared, value_width = op.integer("num_key_value_heads", heads), op.integer("value_dim", width)
    axes = [
        axis_in(axis, len(query)) for axis in op.integers("attention_axes", list(range(1, len(query) - 1)))
    ]
    require(len(key) == len(query))
    gate = size(*query, heads, value_width) if op.flag("use_gate") else Polynomial()
    projections = size(*query, heads, width) + size(*key, shared, width) + size(*value, shared, value_width)
    products = formulas.attention(
        [*query[:-1], heads], size(*(key[axis] for axis in axes)), width, value_width
    )
    return projections + gate + products + size(*op.result(), heads, value_width)


def _wrapper(op: Reading) -> Polynomial:
    """What the layer inside costs, at every step."""
    inner = op.text("layer")
    require(op.node.attrs.get("layer.data_format") != "channels_first")
    if inner == "Dense" or inner in names.CONVOLUTIONS.split():
        return formulas.weights_at_each_position(op.result(), -1, _kernels(op))
    if inner in (names.TRANSPOSED + "LSTM GRU SimpleRNN RNN").split():
        return formulas.weights_at_each_position(op.shape(), -1, _kernels(op))
    if inner in in_each_rank("ConvLSTM#").split() and op.node.op == "Bidirectional":
        positions = (*op.shape(0, 4)[:2], *op.result()[2 - len(op.shape()) :])
        return formulas.weights_at_each_position(positions, -1, _kernels(op))
    if FAMILIES.get(inner, "linear") in CONTRACTIONS:
        raise UnknownError("opscope has no formula for the layer that it wraps")
    return Polynomial()


def _matmul(op: Reading) -> Polynomial:
    if not op.flag("transpose_a") and not op.flag("transpose_b"):
        return formulas.matmul(op)
    return size(*op.result(), op.dim(0, -2 if op.flag("transpose_a") else -1))


def _convolutional_lstm(op: Reading) -> Polynomial:
    require(not shapes.is_channels_first(op))
    positions = (*op.shape(0, 4)[:2], *op.result()[-1 - shapes.rank_of(op) :])
    return formulas.weights_at_each_position(positions, -1, _kernels(op))


_MACS: dict[str, Formula] = by_name(
    {
        names.CONVOLUTIONS: lambda op: formulas.weights_at_each_position(
            op.result(), _channel_axis(op), _kernels(op)
        ),
        names.TRANSPOSED: lambda op: formulas.weights_at_each_position(
            op.shape(), _channel_axis(op), _kernels(op)
        ),
        "LSTM GRU SimpleRNN RNN": lambda op: formulas.weights_at_each_position(op.shape(), -1, _kernels(op)),
        names.ATTENTION: _attention,
        in_each_rank("ConvLSTM#"): _convolutional_lstm,
        "Dense": lambda op: size(*op.shape(), op.integer("units")),
        "EinsumDense": lambda op: formulas.einsum(op.text("equation"), [op.shape(), op.shape("kernel")]),
        "Attention": lambda op: formulas.attention(
            op.shape(0)[:-1], size(op.dim(1, -2)), op.dim(0, -1), op.dim(1, -1)
        ),
        "Dot": lambda op: size(*op.result(), op.dim(0, uniform.per_axis(op.integers("axes"), 2)[0])),
        names.WRAPPERS: _wrapper,
        ops("Matmul"): _matmul,
        ops("Einsum"): lambda op: formulas.einsum(
            op.text("subscripts"), [*map(shape_of, shapes.data_operands(op))]
        ),
    }
)


def _describe(model: Model, node: Node) -> str:
    layers = getattr(sys.modules.get("keras"), "layers", None)
    found = None if node.domain else getattr(layers, node.op, None)
    return first_sentence(found.__doc__) if isinstance(found, type) else ""


TABLE = Table(
    key=key_of,
    families=FAMILIES,
    guess_family=lambda node: (
        FAMILIES.get(str(node.attrs.get("layer")))
        if node.op in ("TimeDistributed", "SpectralNormalization")
        else None
    ),
    vocabulary=KerasVocabulary(),
    attrs=_ATTRS,
    macs=_MACS,
    # Quantized to four bits, they keep two weights in a byte.
    packed={
        "Dense": {1: lambda op: size(op.dim(0, -1), op.integer("units"))},
        "Embedding": {1: lambda op: size(op.integer("input_dim"), op.integer("output_dim"))},
    },
    describe=_describe,
    layer_name=names.given_name,
    is_parameter=lambda node: node.op == "Weight",
)
