"""Rules for operators that make, move or pick elements. They carry contents along: shapes are built so."""

from collections import Counter
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np

from opscope.formats.onnx.inference.arithmetic import broadcast
from opscope.formats.onnx.inference.facts import (
    Facts,
    MisfitError,
    NotKnownError,
    Operation,
    Rule,
    agreed,
    from_array,
    is_small,
    tensor,
)
from opscope.formats.onnx.inference.folding import INTEGERS, cast
from opscope.ir import Dim, dims

# Exporters write a huge index, of no fixed size, for "to the end".
_FAR = 10**9
_LARGEST_INDICES = (2**31 - 1, 2**63 - 1)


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
    if not isinstance(element, int) or node.attrs["dtype"] not in INTEGERS or not is_small(tuple(shape)):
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
    counts = [dims.product(shape) for shape in (data.shape or [None], target) if -1 not in shape]
    if len(counts) == 2 and all(isinstance(count, int) for count in counts) and counts[0] != counts[1]:
        raise MisfitError(f"{counts[0]} elements do not fill its shape")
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
    if any(isinstance(shape[axis], int) and shape[axis] != 1 for axis in dropped):
        raise MisfitError("it drops an axis whose size is not 1")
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


def concat(node: Operation) -> Facts:
    parts, axis = node.operands(), node.integer("axis", 1)
    dtype = next((part.dtype for part in parts if part.dtype), "")
    ranked = [part.dims for part in parts if part.shape is not None]
    axis = range(len(ranked[0]))[axis]
    # The runtime lets an empty operand have any shape.
    columns = enumerate(zip(*([shape for shape in ranked if 0 not in shape] or ranked[:1]), strict=True))
    shape = [None if at == axis else agreed(column, "sizes") for at, column in columns]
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
    if all(isinstance(size, int) for size in sizes):
        agreed([shape[axis], sum(sizes)], "size and the sum of its parts")
    if node[0].contents is not None and all(isinstance(size, int) for size in sizes):
        return [
            from_array(node[0].dtype, it)
            for it in np.split(node[0].array(), np.cumsum(sizes[:-1], dtype=int), axis)
        ]
    return [tensor(node[0].dtype, [*shape[:axis], size, *shape[axis + 1 :]]) for size in sizes]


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


def _scatter_nd(node: Operation) -> Facts:
    """An exporter sets one size of a shape so."""
    data, indices, updates = node[0], node[1], node[2]
    if None in (data.contents, indices.contents, updates.contents) or len(data.dims) != 1 or node.attrs:
        return Facts(data.dtype, data.shape)
    contents = list(data.contents or ())
    for index, update in zip(indices.contents or (), updates.contents or (), strict=True):
        if not isinstance(index, int):
            return Facts(data.dtype, data.shape)
        contents[index] = update
    return tensor(data.dtype, data.dims, contents)


def _slice(node: Operation) -> Facts:
    data, shape = node[0], list(node[0].dims)
    starts, ends = _required(node.vector(1, "starts")), _required(node.vector(2, "ends"))
    axes = node.vector(3, "axes") or list(range(len(starts)))
    steps = node.vector(4) or [1] * len(starts)
    if None in axes:
        return tensor(data.dtype, [None] * len(shape))
    contents = None if data.contents is None else data.array()
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = shape[axis]
        if isinstance(size, int) and all(isinstance(it, int) for it in (start, end, step)):
            taken = _sliced_range(size, start, end, step)
            shape[axis] = len(taken)
            contents = None if contents is None else contents.take(np.array(taken, int), axis)
        else:
            shape[axis], contents = _slice_length(size, start, end, step), None
    return tensor(data.dtype, shape) if contents is None else from_array(data.dtype, contents)


def _sliced_range(size: int, start: int, end: int, step: int) -> range:
    """As in Python, but for how the runtime takes the bounds of a backward slice."""
    if step > 0:
        return range(size)[start:end:step]
    return range(size)[max(start, -size) : None if end in _LARGEST_INDICES else end : step]


def _slice_length(size: Dim, start: Dim, end: Dim, step: Dim) -> Dim:
    if not isinstance(step, int) or step == 0:
        return None
    # Each bound is the nearest of a few places, so the length is the least of their distances.
    if step > 0:
        lows, highs = _places(size, start, 0, None), _places(size, end, None, size)
    else:
        last = dims.subtract(size, 1)
        lows = [-1] if end in _LARGEST_INDICES else _places(size, end, -1, None)
        highs = [dims.maximum(place, 0) for place in _places(size, start, None, last)]
        if isinstance(start, int) and start <= -_FAR:
            return None
    distances = [dims.subtract(high, low) for high in highs for low in lows]
    lengths = [distance if distance == size else dims.maximum(distance, 0) for distance in distances]
    return dims.divide_up(reduce(dims.minimum, lengths), abs(step)) if lengths else 0


def _places(size: Dim, index: Dim, first: Dim, last: Dim) -> list[Dim]:
    """Where an index points, and the end of the axis that may stop it. Empty if it is past the other end."""
    from_end = dims.is_negative(index)
    if from_end is None:
        return [None]
    stop = first if from_end else last
    is_stopped = (first is not None) == from_end
    if isinstance(index, int) and abs(index) >= _FAR:
        return [stop] if is_stopped else []
    return [dims.add(size, index) if from_end else index, *[stop] * is_stopped]


def _expand(node: Operation) -> Facts:
    shape = broadcast([node[0].dims, tensor("", _required(node.vector(1))).dims])
    if node[0].contents is not None and is_small(shape):
        return from_array(node[0].dtype, np.broadcast_to(node[0].array(), shape))  # type: ignore[arg-type]
    return tensor(node[0].dtype, shape)


def _tile(node: Operation) -> Facts:
    repeats = zip(node[0].dims, _required(node.vector(1)), strict=True)
    shape = tuple(dims.multiply(dim, times) for dim, times in repeats)
    if node[0].contents is not None and is_small(shape):
        return from_array(node[0].dtype, np.tile(node[0].array(), _required(node.vector(1))))
    return tensor(node[0].dtype, shape)


def _pad(node: Operation) -> Facts:
    shape = list(node[0].dims)
    axes = node.vector(3) or list(range(len(shape)))
    if None in axes or (node.has(1) and not is_small(node[1].shape)):
        return tensor(node[0].dtype, [None] * len(shape))
    pads = _required(node.vector(1, "paddings" if node.opset == 1 else "pads"))
    for index, axis in enumerate(axes):
        shape[axis] = dims.add(shape[axis], dims.add(pads[index], pads[index + len(axes)]))
    return tensor(node[0].dtype, shape)


def _one_hot(node: Operation) -> Facts:
    shape = node[0].dims
    axis = range(len(shape) + 1)[node.integer("axis", -1)]
    return tensor(node[2].dtype, (*shape[:axis], cast(node.scalar(1), "int64"), *shape[axis:]))


RULES: dict[str, Rule] = {
    "Concat": concat,
    "ConstantOfShape": _constant_of_shape,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "GatherElements": lambda node: Facts(node[0].dtype, node[1].shape),
    "GatherND": _gather_nd,
    "Identity": lambda node: node[0],
    "NonZero": lambda node: tensor("int64", [None if node[0].shape is None else len(node[0].dims), None]),
    "OneHot": _one_hot,
    "Pad": _pad,
    "Reshape": _reshape,
    "ScatterND": _scatter_nd,
    "Shape": _shape,
    "Size": _size,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
