"""Rules for operators that make, move or pick elements. They carry contents along: shapes are built so."""

from collections import Counter
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np

from opscope.formats.onnx.inference import dims
from opscope.formats.onnx.inference.arithmetic import broadcast
from opscope.formats.onnx.inference.facts import (
    Facts,
    NotKnownError,
    Operation,
    Rule,
    common,
    from_array,
    is_small,
    tensor,
)
from opscope.formats.onnx.types import element_fields, spell
from opscope.ir import Dim

# Exporters write a huge index, of no fixed size, for "to the end".
_FAR = 2**31 - 2


def _required(vector: list[Any] | None) -> list[Any]:
    if vector is None:
        raise NotKnownError
    return vector


def _shape(node: Operation) -> Facts:
    if node[0].shape is None:
        return tensor("int64", [None])
    part = node[0].dims[node.integer("start", 0) : node.attrs.get("end")]
    return tensor("int64", [len(part)], part)


def _size(node: Operation) -> Facts:
    return tensor("int64", (), [None if node[0].shape is None else dims.product(node[0].dims)])


def _constant_of_shape(node: Operation) -> Facts:
    """`dtype` is added by the caller, as the attribute's plain value does not tell it."""
    shape, value = _required(node.vector(0)), node.attrs.get("value")
    element = value[0] if isinstance(value, list) and value else value
    if not isinstance(element, int) or not is_small(tuple(shape)):
        return tensor(node.attrs["dtype"], shape)
    return tensor(node.attrs["dtype"], shape, repeat(int(element), int(np.prod(shape))))


def _reshape(node: Operation) -> Facts:
    data, target = node[0], _required(node.vector(1, "shape"))
    if not node.attrs.get("allowzero"):
        kept = (*(data.shape or ()), *[None] * len(target))
        target = [kept[axis] if dim == 0 else dim for axis, dim in enumerate(target)]
    missing = [axis for axis, dim in enumerate(target) if dim is None or dim == -1]
    if len(missing) == 1 and data.shape is not None:
        # Equal factors cancel first, as a quotient of sums is beyond `divide`.
        above, below = list(data.dims), []
        for dim in target[: missing[0]] + target[missing[0] + 1 :]:
            above.remove(dim) if dim in above else below.append(dim)
        target[missing[0]] = dims.divide(dims.product(above), dims.product(below))
    return tensor(data.dtype, target, data.contents)


def _flatten(node: Operation) -> Facts:
    data, axis = node[0], node.integer("axis", 1)
    if data.shape is None:
        return tensor(data.dtype, [None, None])
    return tensor(data.dtype, [dims.product(data.dims[:axis]), dims.product(data.dims[axis:])], data.contents)


def _squeeze(node: Operation) -> Facts:
    shape, axes = node[0].dims, node.vector(1, "axes")
    if axes is None and not all(isinstance(dim, int) for dim in shape):
        raise NotKnownError
    dropped = [axis for axis, dim in enumerate(shape) if dim == 1] if axes is None else axes
    dropped = [range(len(shape))[axis] for axis in dropped]
    return tensor(
        node[0].dtype, [dim for axis, dim in enumerate(shape) if axis not in dropped], node[0].contents
    )


def _unsqueeze(node: Operation) -> Facts:
    shape, axes = list(node[0].dims), _required(node.vector(1, "axes"))
    positions = range(len(shape) + len(axes))
    if None in axes:
        return tensor(node[0].dtype, [None] * len(positions))
    for axis in sorted(positions[axis] for axis in axes):
        shape.insert(axis, 1)
    return tensor(node[0].dtype, shape, node[0].contents)


def _transpose(node: Operation) -> Facts:
    data = node[0]
    order = node.integers("perm", []) or list(reversed(range(len(data.dims))))
    if data.contents is not None:
        return from_array(data.dtype, data.array().transpose(order))
    return tensor(data.dtype, [None if data.shape is None else data.shape[axis] for axis in order])


def _concat(node: Operation) -> Facts:
    parts, axis = node.operands(), node.integer("axis", 1)
    dtype = next((part.dtype for part in parts if part.dtype), "")
    ranked = [part.dims for part in parts if part.shape is not None]
    shape = [next((dim for dim in column if dim is not None), None) for column in zip(*ranked, strict=True)]
    lengths = Counter(None if part.shape is None else part.shape[axis] for part in parts)
    shape[axis] = reduce(dims.add, (dims.multiply(length, count) for length, count in lengths.items()))
    if not all(is_small(it) for it in (tuple(shape), *ranked)) or all(
        part.contents is None for part in parts
    ):
        return tensor(dtype, shape)
    return from_array(dtype, np.concatenate([part.array() for part in parts], axis))


def _split(node: Operation) -> list[Facts]:
    shape, count = list(node[0].dims), node.output_count
    axis = range(len(shape))[node.integer("axis", 0)]
    sizes = node.vector(1, "split")
    if not sizes:
        # Only `num_outputs` allows a shorter last part.
        size = (
            dims.divide_up(shape[axis], count)
            if "num_outputs" in node.attrs
            else dims.divide(shape[axis], count)
        )
        last = (
            dims.subtract(shape[axis], dims.multiply(size, count - 1))
            if "num_outputs" in node.attrs
            else size
        )
        sizes = [*[size] * (count - 1), last]
    if node[0].contents is not None and all(isinstance(size, int) for size in sizes):
        return [
            from_array(node[0].dtype, it)
            for it in np.split(node[0].array(), np.cumsum(sizes[:-1], dtype=int), axis)
        ]
    return [tensor(node[0].dtype, [*shape[:axis], size, *shape[axis + 1 :]]) for size in sizes]


def _split_to_sequence(node: Operation) -> Facts:
    shape, axis = list(node[0].dims), node.integer("axis", 0)
    sizes = set(_required(node.vector(1))) if node.has(1) else {1}
    size = sizes.pop() if len(sizes) == 1 else None
    # A scalar size leaves a shorter last part, unless it divides the axis.
    uneven = (
        node.has(1)
        and not node[1].dims
        and dims.multiply(dims.divide(shape[axis], size), size) != shape[axis]
    )
    shape[axis] = None if uneven else size
    if not node.has(1) and not node.integer("keepdims", 1):
        del shape[axis]
    return Facts(type=f"sequence<{spell((node[0].dtype, tensor('', shape).shape, ''))}>")


def _sequence_construct(node: Operation) -> Facts:
    return Facts(type=f"sequence<{spell(reduce(common, node.operands())[:3])}>")


def _gather(node: Operation) -> Facts:
    data, indices = node[0], node[1]
    axis = range(len(data.dims))[node.integer("axis", 0)]
    if data.contents is not None and indices.contents and all(isinstance(it, int) for it in indices.contents):
        return from_array(data.dtype, data.array().take(indices.array().astype(np.int64), axis))
    return tensor(data.dtype, (*data.dims[:axis], *indices.dims, *data.dims[axis + 1 :]))


def _gather_nd(node: Operation) -> Facts:
    *outer, depth = node[1].dims
    if not isinstance(depth, int):
        raise NotKnownError
    return tensor(node[0].dtype, (*outer, *node[0].dims[node.integer("batch_dims", 0) + depth :]))


def _slice(node: Operation) -> Facts:
    data, shape = node[0], list(node[0].dims)
    starts, ends = _required(node.vector(1, "starts")), _required(node.vector(2, "ends"))
    axes = node.vector(3, "axes") or list(range(len(starts)))
    steps = node.vector(4) or [1] * len(starts)
    if None in axes:
        return tensor(data.dtype, [None] * len(shape))
    picks = [slice(None)] * len(shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        shape[axis], picks[axis] = _slice_length(shape[axis], start, end, step), slice(start, end, step)
    if data.contents is not None and all(isinstance(it, int) for it in (*starts, *ends, *steps)):
        return from_array(data.dtype, data.array()[tuple(picks)])
    return tensor(data.dtype, shape)


def _slice_length(size: Dim, start: Dim, end: Dim, step: Dim) -> Dim:
    """Where a size or a bound is symbolic, the bounds are taken to lie within the axis."""
    if not isinstance(step, int):
        return None
    if isinstance(size, int) and isinstance(start, int) and isinstance(end, int):
        return len(range(size)[start:end:step])

    def position(index: Dim) -> Dim:
        if isinstance(index, int) and abs(index) >= _FAR:
            return dims.subtract(size if index > 0 else 0, int(step < 0))
        from_end = dims.is_negative(index)
        return None if from_end is None else dims.add(size, index) if from_end else index

    low, high = (start, end) if step > 0 else (end, start)
    return dims.divide_up(dims.subtract(position(high), position(low)), abs(step))


def _expand(node: Operation) -> Facts:
    shape = broadcast([node[0].dims, tuple(_required(node.vector(1)))])
    if node[0].contents is not None and is_small(shape):
        return from_array(node[0].dtype, np.broadcast_to(node[0].array(), shape))  # type: ignore[arg-type]
    return tensor(node[0].dtype, shape)


def _tile(node: Operation) -> Facts:
    repeats = zip(node[0].dims, _required(node.vector(1)), strict=True)
    return tensor(node[0].dtype, [dims.multiply(dim, times) for dim, times in repeats])


def _pad(node: Operation) -> Facts:
    shape = list(node[0].dims)
    axes = node.vector(3) or list(range(len(shape)))
    if None in axes or (node.has(1) and not is_small(node[1].shape)):
        return tensor(node[0].dtype, [None] * len(shape))
    pads = _required(node.vector(1, "pads"))
    for index, axis in enumerate(axes):
        shape[axis] = dims.add(shape[axis], dims.add(pads[index], pads[index + len(axes)]))
    return tensor(node[0].dtype, shape)


RULES: dict[str, Rule] = {
    "Concat": _concat,
    "ConstantOfShape": _constant_of_shape,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "GatherElements": lambda node: Facts(node[0].dtype, node[1].shape),
    "GatherND": _gather_nd,
    "Identity": lambda node: node[0],
    "NonZero": lambda node: tensor("int64", [None if node[0].shape is None else len(node[0].dims), None]),
    "Pad": _pad,
    "Reshape": _reshape,
    "SequenceAt": lambda node: Facts(*element_fields(node[0].type)),
    "SequenceConstruct": _sequence_construct,
    "Shape": _shape,
    "Size": _size,
    "Slice": _slice,
    "Split": _split,
    "SplitToSequence": _split_to_sequence,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
