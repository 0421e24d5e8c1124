"""The shapes of results. A file states few of them, and none states those at other sizes of the inputs."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from opscope.formats.keras import names
from opscope.formats.keras.names import in_each_rank, key_of, ops
from opscope.formats.keras.network import is_shape
from opscope.ir import Dim, Model, Node, Shape, Value
from opscope.operators.reading import Reading, UnknownError, fixed, require, shape_of
from opscope.operators.table import by_name
from opscope.operators.uniform import axis_in, per_axis


def infer(model: Model, hints: Mapping[Value, Shape] | None = None) -> None:
    """Fills in what is not known. Sizes that are stated stay. `hints` serve where no rule does."""
    batches = {value.shape[0] for value in model.main.inputs if value.shape}
    batch = batches.pop() if len(batches) == 1 else None
    for node in model.main.nodes:
        if node.kind != "op" or not node.inputs:
            continue
        shapes = _by_rule(model, node)
        for value, shape in zip_longest(node.outputs, shapes[: len(node.outputs)]):
            if shape is None:
                known = value.shape if value.shape is not None else (hints or {}).get(value)
                # Of what has no rule, only the batch is taken to be kept.
                is_hint = value.shape is None
                value.shape = (batch, *known[1:]) if known and (is_hint or known[0] is None) else known
            elif value.shape is None:
                value.shape = shape
            elif len(value.shape) == len(shape):
                value.shape = tuple(b if a is None else a for a, b in zip(value.shape, shape, strict=True))
            value.dtype = value.dtype or (_dtype(node) if key_of(node) in _RULES else "")


def infer_again(model: Model) -> dict[Node, str]:
    infer(model)
    return {}


def _by_rule(model: Model, node: Node) -> list[Shape]:
    with suppress(UnknownError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        op = Reading(model, node)
        first = tuple(_RULES[key_of(node)](op))
        shapes = [first] * len(node.outputs) if key_of(node) == "ops.Split" else [first, *_states(op)]
        if all(map(is_shape, shapes)):
            return shapes
    return []


def _dtype(node: Node) -> str:
    if key_of(node) in names.COMPARISONS.split():
        return "bool"
    if node.op in (*names.INDEXING.split(), "TextVectorization"):
        # How wide its integers are depends on the backend.
        return ""
    policy = node.attrs.get("dtype")
    if isinstance(policy, str):
        # As in `mixed_float16` and `int8_from_float32`.
        return policy.rpartition("_")[2]
    # A number takes the type of the tensor beside it.
    operands = sorted(filter(None, node.inputs), key=lambda value: value.producer.kind == "constant")
    return operands[0].dtype if operands else ""


def data_operands(op: Reading) -> list[Value]:
    return [
        value
        for value, role in zip(op.node.inputs, op.node.input_names, strict=True)
        if value and role in ("", "x", "y", "x1", "x2")
    ]


def is_channels_first(op: Reading) -> bool:
    return op.node.attrs.get("data_format") == "channels_first"


def spatial(op: Reading) -> Shape:
    return op.shape(0, 3)[2:] if is_channels_first(op) else op.shape(0, 3)[1:-1]


def channels(op: Reading) -> Dim:
    return op.dim(0, 1 if is_channels_first(op) else -1)


def rank_of(op: Reading) -> int:
    """How many spatial axes its class has."""
    return next((int(letter) for letter in op.node.op if letter in "123"), 2)


def along_axes(op: Reading, name: str, default: Any = None) -> list[int]:
    return per_axis(op.integers(name, default), rank_of(op))


def window(op: Reading) -> list[int]:
    return along_axes(op, "pool_size" if op.given("pool_size") else "kernel_size")


def strides(op: Reading) -> list[int]:
    return along_axes(op, "strides", window(op) if op.given("pool_size") else 1)


def dilations(op: Reading) -> list[int]:
    return along_axes(op, "dilation_rate", 1)


def margins(op: Reading, name: str) -> list[int]:
    """Before and after, for each spatial axis."""
    found = op.integers(name)
    return (
        found if len(found) == 2 * rank_of(op) else [it for it in per_axis(found, rank_of(op)) for _ in "ab"]
    )


def _image(op: Reading, sizes: list[Dim], width: Dim) -> Shape:
    return (op.dim(0, 0), width, *sizes) if is_channels_first(op) else (op.dim(0, 0), *sizes, width)


def _each(sizes: Shape, change: Callable[..., int], *settings: list[int]) -> list[Dim]:
    return [change(*row) if isinstance(row[0], int) else None for row in zip(sizes, *settings, strict=True)]


def _slid(op: Reading, sizes: Shape) -> list[Dim]:
    is_valid = op.text("padding").lower() == "valid"

    def length(size: int, kernel: int, stride: int, dilation: int) -> int:
        return (size - (kernel - 1) * dilation * is_valid - 1) // stride + 1

    return _each(sizes, length, window(op), strides(op), dilations(op))


def _convolution(op: Reading) -> Shape:
    width = (
        op.integer("filters")
        if op.given("filters")
        else fixed([channels(op)])[0] * op.integer("depth_multiplier")
    )
    return _image(op, _slid(op, spatial(op)), width)


def _transposed(op: Reading) -> Shape:
    is_valid, is_padded = op.text("padding") == "valid", op.given("output_padding")

    def length(size: int, kernel: int, stride: int, dilation: int, extra: int) -> int:
        reach = (kernel - 1) * dilation + 1
        if is_padded:
            return (size - 1) * stride + reach + extra - (0 if is_valid else reach // 2 * 2)
        return size * stride + (max(reach - stride, 0) if is_valid else 0)

    sizes = _each(
        spatial(op), length, window(op), strides(op), dilations(op), along_axes(op, "output_padding", 0)
    )
    return _image(op, sizes, op.integer("filters"))


def _bordered(op: Reading, name: str, sign: int) -> Shape:
    found = margins(op, name)
    return _image(
        op, _each(spatial(op), lambda n, a, b: n + sign * (a + b), found[::2], found[1::2]), channels(op)
    )


def _global_pool(op: Reading) -> Shape:
    return _image(op, [1] * rank_of(op) if op.flag("keepdims") else [], channels(op))


def _product(sizes: Shape) -> int | None:
    return None if None in sizes else math.prod(fixed(sizes))


def _reshaped(given: Shape, target: list[Any]) -> Shape:
    require(sum(size in (-1, None) for size in target) <= 1)
    whole, rest = _product(given), math.prod(size for size in target if size not in (-1, None))
    return tuple((whole and whole // rest) if size in (-1, None) else size for size in target)


def _broadcast(shapes: list[Shape]) -> Shape:
    columns = zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    sizes = [
        next((it for it in column if it not in (1, None)), None if None in column else 1)
        for column in columns
    ]
    return tuple(sizes[::-1])


def _concatenated(op: Reading) -> Shape:
    shapes = [shape_of(value) for value in data_operands(op)]
    axis = axis_in(op.integer("axis"), len(shapes[0]))
    sizes = [next((it for it in column if it is not None), None) for column in zip(*shapes, strict=True)]
    joined = [shape[axis] for shape in shapes]
    sizes[axis] = None if None in joined else sum(fixed(joined))
    return tuple(sizes)


def _reduced(op: Reading) -> Shape:
    shape = op.shape()
    axes = {axis_in(axis, len(shape)) for axis in op.integers("axis", list(range(len(shape))))}
    return tuple(
        1 if at in axes else size for at, size in enumerate(shape) if at not in axes or op.flag("keepdims")
    )


def held(op: Reading, name: str = "layer", shape: Shape | None = None) -> Reading:
    """The layer that the attribute `name` holds, called on a tensor of that shape."""
    attrs = {
        key.removeprefix(f"{name}."): item
        for key, item in op.node.attrs.items()
        if key.startswith(f"{name}.")
    }
    inner = Node("op", op.text(name), inputs=[Value(shape=shape)], attrs=attrs, input_names=[""])
    return Reading(op.model, inner)


def unwrapped(op: Reading) -> Reading:
    return held(op) if names.wrapped_class(op.node) else op


def _wrapped(op: Reading, name: str, shape: Shape) -> Shape:
    inner = held(op, name, shape)
    return _RULES[inner.node.op](inner)


def _recurrent(op: Reading) -> Shape:
    units = op.integer("cell.units" if op.given("cell") else "units")
    return (*op.shape(0, 3)[: 2 if op.flag("return_sequences") else 1], units)


def _bidirectional(op: Reading) -> Shape:
    *sizes, width = _wrapped(op, "layer", op.shape())
    if op.node.attrs.get("merge_mode") != "concat":
        return (*sizes, width)
    other = _wrapped(op, "backward_layer", op.shape())[-1] if op.given("backward_layer") else width
    return (*sizes, sum(fixed([width, other])))


def _states(op: Reading) -> list[Shape]:
    inner = "layer." if op.node.op == "Bidirectional" else ""
    has_states = op.flag(f"{inner}return_state") and op.given(f"{inner}units")
    return [(op.dim(0, 0), op.integer(f"{inner}units"))] * 4 if has_states else []


def _dot(op: Reading) -> Shape:
    left, right = list(op.shape(0)), list(op.shape(1))
    first, second = per_axis(op.integers("axes"), 2)
    del left[first], right[second]
    return (*left, *right[1:]) if len(left) + len(right) > 2 else (left[0], 1)


def _einsum_dense(op: Reading) -> Shape:
    operands, _, result = op.text("equation").partition("->")
    sizes = op.node.attrs["output_shape"]
    if result.startswith("..."):
        return (*op.shape()[: 3 - len(operands.partition(",")[0])], *sizes)
    known = dict(zip(operands.partition(",")[0], op.shape(), strict=True))
    return tuple(known.get(letter, size) for letter, size in zip(result, [None, *sizes], strict=True))


def _time_distributed(op: Reading) -> Shape:
    batch, steps, *rest = op.shape()
    return (batch, steps, *_wrapped(op, "layer", (batch, *rest))[1:])


def _split(op: Reading) -> Shape:
    """Into equal parts."""
    count = op.node.attrs.get("indices_or_sections") or op.node.attrs["num_or_size_splits"]
    shape, axis = op.shape(), axis_in(op.integer("axis", 0), op.rank())
    return (*shape[:axis], *_each(shape[axis : axis + 1], int.__floordiv__, [count]), *shape[axis + 1 :])


def _stacked(op: Reading) -> Shape:
    at = axis_in(op.integer("axis", 0), len(op.shape()) + 1)
    return (*op.shape()[:at], len(data_operands(op)), *op.shape()[at:])


def _encoded(op: Reading) -> Shape:
    shape = op.shape(0, 2)
    is_kept = op.text("output_mode") == "one_hot" and shape[-1] != 1
    return (*(shape if is_kept else shape[:-1]), op.integer("num_tokens"))


def _indexed(op: Reading) -> Shape:
    require(op.text("output_mode") == "int")
    return op.shape()


def _item(op: Reading) -> Shape:
    key = op.node.attrs["key"]
    key, shape = key if isinstance(key, list) else [key], list(op.shape())
    spare = len(shape) - sum(part not in (None, "...") for part in key)
    sizes: list[Dim] = []
    for part in (each for it in key for each in ([":"] * spare if it == "..." else [it])):
        size = 1 if part is None else shape.pop(0)
        require(isinstance(part, str | int | None))
        if part in (None, ":"):
            sizes.append(size)
        elif isinstance(part, str):
            cut = slice(*(int(end) if end else None for end in part.split(":")))
            sizes.append(len(range(size)[cut]) if isinstance(size, int) else None)
    return (*sizes, *shape)


def _matmul(op: Reading) -> Shape:
    left, right = op.shape(0, 2), op.shape(1, 2)
    rows, columns = left[-1 if op.flag("transpose_a") else -2], right[-2 if op.flag("transpose_b") else -1]
    return (*_broadcast([left[:-2], right[:-2]]), rows, columns)


def _expanded(op: Reading) -> Shape:
    at = axis_in(op.integer("axis"), len(op.shape()) + 1)
    return (*op.shape()[:at], 1, *op.shape()[at:])


def _convolutional_lstm(op: Reading) -> Shape:
    require(not is_channels_first(op))
    batch, steps, *sizes, _ = op.shape()
    return (batch, *[steps] * op.flag("return_sequences"), *_slid(op, tuple(sizes)), op.integer("filters"))


_KEEPING = names.NORMS + names.ACTIVATIONS + names.DROPOUTS + names.AUGMENTATIONS + names.POINTWISE
_RULES: dict[str, Callable[[Reading], Shape]] = by_name(
    {
        _KEEPING + "Identity ActivityRegularization" + ops("Cast") + names.COPIES: lambda op: op.shape(),
        names.MERGES + names.COMPARISONS + ops("Where"): lambda op: _broadcast(
            [*map(shape_of, data_operands(op))]
        ),
        names.CONVOLUTIONS: _convolution,
        names.TRANSPOSED: _transposed,
        names.POOLS: lambda op: _image(op, _slid(op, spatial(op)), channels(op)),
        names.GLOBAL_POOLS: _global_pool,
        names.ADAPTIVE_POOLS: lambda op: _image(op, [*along_axes(op, "output_size")], channels(op)),
        "LSTM GRU SimpleRNN RNN": _recurrent,
        "Bidirectional": _bidirectional,
        "SpectralNormalization": lambda op: _wrapped(op, "layer", op.shape()),
        "Lambda": lambda op: (op.dim(0, 0), *op.integers("output_shape")),
        "CategoryEncoding": _encoded,
        names.INDEXING: _indexed,
        "TextVectorization": lambda op: (_indexed(op)[0], op.node.attrs.get("output_sequence_length")),
        ops("Split"): _split,
        ops("Stack"): _stacked,
        names.ATTENTION: lambda op: (
            *op.shape("query")[:-1],
            *op.integers("output_shape", op.dim("query", -1)),
        ),
        names.REDUCTIONS: _reduced,
        in_each_rank("ConvLSTM#"): _convolutional_lstm,
        in_each_rank("ZeroPadding#"): lambda op: _bordered(op, "padding", 1),
        in_each_rank("Cropping#"): lambda op: _bordered(op, "cropping", -1),
        in_each_rank("UpSampling#"): lambda op: _image(
            op, _each(spatial(op), int.__mul__, along_axes(op, "size")), channels(op)
        ),
        "Resizing CenterCrop RandomCrop": lambda op: _image(
            op, [op.integer("height"), op.integer("width")], channels(op)
        ),
        "Dense": lambda op: (*op.shape()[:-1], op.integer("units")),
        "EinsumDense": _einsum_dense,
        "Embedding ReversibleEmbedding": lambda op: (
            (*op.shape(), op.integer("output_dim"))
            if not op.flag("reverse")
            else (*op.shape()[:-1], op.integer("input_dim"))
        ),
        "Attention AdditiveAttention": lambda op: (*op.shape(0)[:-1], op.dim(1, -1)),
        "Flatten": lambda op: (op.dim(0, 0), _product(op.shape()[1:])),
        "Reshape": lambda op: (op.dim(0, 0), *_reshaped(op.shape()[1:], op.integers("target_shape"))),
        "Permute": lambda op: tuple(op.dim(0, axis) for axis in (0, *op.integers("dims"))),
        "RepeatVector": lambda op: (op.dim(0, 0), op.integer("n"), op.dim(0, 1)),
        "Concatenate" + ops("Concatenate"): _concatenated,
        "Dot": _dot,
        "TimeDistributed": _time_distributed,
        ops("Reshape"): lambda op: _reshaped(op.shape(), op.node.attrs["newshape"]),
        ops("Transpose"): lambda op: tuple(
            op.dim(0, it) for it in op.integers("axes", [*range(len(op.shape()))][::-1])
        ),
        ops("ExpandDims"): _expanded,
        ops("Squeeze"): lambda op: (
            _reduced(op) if op.given("axis") else tuple(it for it in op.shape() if it != 1)
        ),
        ops("GetItem"): _item,
        ops("Matmul"): _matmul,
    }
)
