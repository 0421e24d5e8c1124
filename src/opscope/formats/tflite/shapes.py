"""The results of TFLite's operators at fixed sizes, as LiteRT's kernels work them out.

A tensor is an array: of its contents if it is small enough to be a shape, else a `blank`. So NumPy itself
does the slicing and reshaping, and carries computed sizes along. A rule raises if it cannot tell.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.operators.table import by_name

Array = NDArray[Any]
MOST_CONTENTS = 64


class MisfitError(ValueError):
    """The operands have sizes that the runtime would refuse."""


def blank(shape: Iterable[int]) -> Array:
    """An array that takes no memory, as its elements have no bytes."""
    return np.empty(tuple(shape), np.dtype([]))


def has_contents(*arrays: Array) -> bool:
    return all(array.itemsize for array in arrays)


class Operation:
    def __init__(
        self, op: str, operands: Sequence[Array | None], options: dict[str, Any], results: int
    ) -> None:
        self.op, self.options, self.result_count = op, options, results
        self._operands = operands

    def __getitem__(self, slot: int) -> Array:
        operand = self._operands[slot]
        if operand is None:
            raise LookupError(slot)
        return operand

    def has(self, slot: int) -> bool:
        return slot < len(self._operands) and self._operands[slot] is not None

    def operands(self) -> list[Array]:
        return [self[slot] for slot in range(len(self._operands))]

    def numbers(self, slot: int) -> list[Any]:
        if not has_contents(self[slot]):
            raise LookupError(slot)
        return list(self[slot].ravel().tolist())


Rule = Callable[[Operation], Array | list[Array]]

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "NEG": np.negative,
    "ABS": np.abs,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "ROUND": np.rint,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "SELECT_V2": np.where,
}
_REDUCERS: dict[str, Callable[..., Any]] = {
    "REDUCE_PROD": np.prod,
    "SUM": np.sum,
    "REDUCE_MAX": np.max,
    "REDUCE_MIN": np.min,
}


def _broadcast(*shapes: Sequence[int]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise MisfitError(f"its operands' shapes are {' and '.join(map(str, shapes[:3]))}") from None


def same(node: Operation) -> Array:
    return blank(node[0].shape)


def elementwise(node: Operation) -> Array:
    operands = node.operands()
    shape = _broadcast(*(operand.shape for operand in operands))
    is_plain = node.options.get("fused_activation_function", "NONE") == "NONE"
    if node.op in _ARITHMETIC and is_plain and has_contents(*operands):
        return np.asarray(_ARITHMETIC[node.op](*operands))
    return blank(shape)


def _slid(node: Operation, window: Sequence[int], axes: str) -> list[int]:
    sizes = []
    for axis, size, length in zip(axes, node[0].shape[1:-1], window, strict=True):
        stride, reach = (
            node.options[f"stride_{axis}"],
            (length - 1) * node.options.get(f"dilation_{axis}_factor", 1),
        )
        sizes.append(math.ceil((size - (0 if node.options["padding"] == "SAME" else reach)) / stride))
        if sizes[-1] < 0:
            raise MisfitError(f"a window of {reach + 1} does not fit a size of {size}")
    return sizes


def _convolution(node: Operation) -> Array:
    weight = node[1].shape
    sizes = _slid(node, weight[:3], "dhw") if node.op == "CONV_3D" else _slid(node, weight[1:3], "hw")
    return blank((node[0].shape[0], *sizes, weight[0 if node.op == "CONV_2D" else -1]))


def _pool(node: Operation) -> Array:
    window = node.options["filter_height"], node.options["filter_width"]
    return blank((node[0].shape[0], *_slid(node, window, "hw"), node[0].shape[-1]))


def _fully_connected(node: Operation) -> Array:
    units, width = node[1].shape
    rows, left_over = divmod(node[0].size, width)
    if left_over:
        raise MisfitError(f"{node[0].size} elements make no rows of {width}")
    return blank((*(node[0].shape[:-1] if node.options.get("keep_num_dims") else [rows]), units))


def _batch_matmul(node: Operation) -> Array:
    flags = ("adj_x", "adjoint_lhs"), ("adj_y", "adjoint_rhs")
    left, right = (
        (node[slot].swapaxes(-1, -2) if any(map(node.options.get, names)) else node[slot]).shape
        for slot, names in enumerate(flags)
    )
    if left[-1] != right[-2]:
        raise MisfitError(f"its operands' inner sizes are {left[-1]} and {right[-2]}")
    return blank((*_broadcast(left[:-2], right[:-2]), left[-2], right[-1]))


def _reduction(node: Operation) -> Array:
    data, keeps = node[0], bool(node.options.get("keep_dims"))
    axes = tuple({range(data.ndim)[axis] for axis in node.numbers(1)})
    if node.op in _REDUCERS and has_contents(data):
        return np.asarray(_REDUCERS[node.op](data, axes, keepdims=keeps))
    return blank(
        1 if axis in axes else size for axis, size in enumerate(data.shape) if keeps or axis not in axes
    )


def _joined(parts: list[Array], axis: int) -> Array:
    axis = range(parts[0].ndim)[axis]
    if len({part.shape[:axis] + part.shape[axis + 1 :] for part in parts}) > 1:
        raise MisfitError("its operands differ along another axis")
    if has_contents(*parts):
        return np.concatenate(parts, axis)
    return _resized(parts[0], {axis: sum(part.shape[axis] for part in parts)})


def _resized(array: Array, sizes: dict[int, int]) -> Array:
    return blank(sizes.get(axis, size) for axis, size in enumerate(array.shape))


def _reshape(node: Operation) -> Array:
    target = node.numbers(1) if node.has(1) and node[1].ndim == 1 else node.options["new_shape"]
    try:
        return node[0].reshape(target)
    except ValueError:
        raise MisfitError(f"{node[0].size} elements do not fill its shape") from None


def _slice(node: Operation) -> Array:
    bounds = zip(node.numbers(1), node.numbers(2), strict=True)
    return node[0][tuple(slice(start, None if size < 0 else start + size) for start, size in bounds)]


def _strided_slice(node: Operation) -> Array:
    index: list[Any] = []
    for axis, (start, end, step) in enumerate(zip(*map(node.numbers, (1, 2, 3)), strict=True)):
        flags = {name for name, mask in node.options.items() if name.endswith("_mask") and mask >> axis & 1}
        end += start if node.options.get("offset") else 0
        if "ellipsis_mask" in flags:
            index.append(...)
        elif "new_axis_mask" in flags:
            index.append(None)
        elif "shrink_axis_mask" in flags:
            index.append(0 if "begin_mask" in flags else start)
        else:
            index.append(
                slice(None if "begin_mask" in flags else start, None if "end_mask" in flags else end, step)
            )
    return np.asarray(node[0][tuple(index)])


def _split_by_sizes(node: Operation) -> list[Array]:
    sizes, [axis] = node.numbers(1), node.numbers(2)
    rest = node[0].shape[axis] - sum(size for size in sizes if size >= 0)
    return list(
        np.split(node[0], np.cumsum([rest if size < 0 else size for size in sizes[:-1]], dtype=int), axis)
    )


def _pad(node: Operation) -> Array:
    pads = node.numbers(1)
    return blank(map(sum, zip(node[0].shape, pads[::2], pads[1::2], strict=True)))


def _gather(node: Operation) -> Array:
    data, indices = node[0], node[1]
    axis, batch_axes = range(data.ndim)[node.options.get("axis", 0)], node.options.get("batch_dims", 0)
    if has_contents(data, indices) and not batch_axes:
        return np.asarray(data.take(indices, axis))
    return blank((*data.shape[:axis], *indices.shape[batch_axes:], *data.shape[axis + 1 :]))


def _depth_to_space(node: Operation) -> Array:
    (batch, height, width, channels), block = node[0].shape, node.options["block_size"]
    if node.op == "DEPTH_TO_SPACE":
        return blank((batch, height * block, width * block, channels // block**2))
    return blank((batch, height // block, width // block, channels * block**2))


def _batch_to_space(node: Operation) -> Array:
    (batch, *sides), blocks, margins = node[0].shape, node.numbers(1), node.numbers(2)
    spatial = zip(sides, blocks, map(sum, zip(margins[::2], margins[1::2], strict=True)), strict=False)
    if node.op == "BATCH_TO_SPACE_ND":
        sizes = [batch // math.prod(blocks), *(side * block - crop for side, block, crop in spatial)]
    else:
        sizes = [batch * math.prod(blocks), *((side + pad) // block for side, block, pad in spatial)]
    return blank((*sizes, *sides[len(blocks) :]))


def _range(node: Operation) -> Array:
    [start], [limit], [step] = map(node.numbers, range(3))
    count = math.ceil((limit - start) / step)
    return np.arange(start, limit, step) if 0 <= count <= MOST_CONTENTS else blank([count])


def _one_hot(node: Operation) -> Array:
    shape, axis = node[0].shape, range(node[0].ndim + 1)[node.options.get("axis", 0)]
    return blank((*shape[:axis], *node.numbers(1), *shape[axis:]))


def _sequence_layer(node: Operation) -> Array:
    width = node[8].shape[1] if "LSTM" in node.op else node[1].shape[0]
    return blank((*node[0].shape[:-1], width))


RULES: dict[str, Rule] = by_name(
    {
        "CONV_2D DEPTHWISE_CONV_2D CONV_3D": _convolution,
        "TRANSPOSE_CONV CONV_3D_TRANSPOSE FILL": lambda node: blank(node.numbers(0)),
        "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": _pool,
        "FULLY_CONNECTED": _fully_connected,
        "BATCH_MATMUL": _batch_matmul,
        "UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN RNN": _sequence_layer,
        "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL ARG_MAX ARG_MIN": _reduction,
        "TOPK_V2": lambda node: [blank((*node[0].shape[:-1], *node.numbers(1)))] * 2,
        "CUMSUM REVERSE_V2 REVERSE_SEQUENCE ZEROS_LIKE DENSIFY DYNAMIC_UPDATE_SLICE ROPE": same,
        "CAST": lambda node: node[0],
        "SELECT": lambda node: blank(node[1].shape or node[0].shape),
        "CONCATENATION": lambda node: _joined(node.operands(), node.options.get("axis", 0)),
        "PACK": lambda node: _joined(
            [np.expand_dims(it, node.options.get("axis", 0)) for it in node.operands()],
            node.options.get("axis", 0),
        ),
        "UNPACK": lambda node: [
            np.moveaxis(node[0], node.options.get("axis", 0), 0)[index, ...]
            for index in range(node.result_count)
        ],
        "SPLIT": lambda node: list(np.split(node[1], node.result_count, node.numbers(0)[0])),
        "SPLIT_V": _split_by_sizes,
        "RESHAPE": _reshape,
        "SQUEEZE": lambda node: node[0].squeeze(tuple(node.options.get("squeeze_dims", ())) or None),
        "EXPAND_DIMS": lambda node: np.expand_dims(node[0], node.numbers(1)[0]),
        "TRANSPOSE": lambda node: node[0].transpose(node.numbers(1)),
        "SLICE": _slice,
        "STRIDED_SLICE": _strided_slice,
        "PAD PADV2 MIRROR_PAD": _pad,
        "GATHER": _gather,
        "GATHER_ND": lambda node: blank(node[1].shape[:-1] + node[0].shape[node[1].shape[-1] :]),
        "EMBEDDING_LOOKUP": lambda node: blank(node[0].shape + node[1].shape[1:]),
        "SCATTER_ND": lambda node: blank(node.numbers(2)),
        "TILE": lambda node: blank(map(math.prod, zip(node[0].shape, node.numbers(1), strict=True))),
        "BROADCAST_TO": lambda node: blank(node.numbers(1)),
        "BROADCAST_ARGS": lambda node: np.array(_broadcast(node.numbers(0), node.numbers(1)), int),
        "DEPTH_TO_SPACE SPACE_TO_DEPTH": _depth_to_space,
        "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND": _batch_to_space,
        "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": lambda node: _resized(
            node[0], dict(enumerate(node.numbers(1), 1))
        ),
        "SHAPE": lambda node: np.array(node[0].shape, int),
        "RANK": lambda node: np.array(node[0].ndim),
        "RANGE": _range,
        "ONE_HOT": _one_hot,
    }
)
