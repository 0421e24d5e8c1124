"""Multiply-accumulates of the operators that have them, shared by every format.

Only products that are summed count: no bias, scaling or softmax. Padding and masked positions count.
"""

from collections.abc import Iterable, Sequence
from string import ascii_letters

from opscope.ir import Dim, Shape
from opscope.ir.polynomial import Polynomial
from opscope.operators.reading import Reading, Slot, UnknownError, require, size


def weights_at_each_position(tensor: Shape, channel_axis: int, weights: Iterable[Shape]) -> Polynomial:
    """Every weight is used once at each position of `tensor`.

    That is a dense layer or a recurrent one over its input, a convolution over its output, and a
    transposed convolution over its input, whatever the groups and the weights' layout.
    """
    require(-len(tensor) <= channel_axis < len(tensor))
    positions = list(tensor)
    del positions[channel_axis]
    return sum((size(*positions, *weight) for weight in weights), Polynomial())


def convolution(op: Reading, channel_axis: int = 1, weight: Slot = 1) -> Polynomial:
    return weights_at_each_position(op.result(), channel_axis, [op.shape(weight, 3)])


def transposed_convolution(op: Reading, channel_axis: int = 1, data: Slot = 0) -> Polynomial:
    return weights_at_each_position(op.shape(data), channel_axis, [op.shape(1, 3)])


def dense(op: Reading, weights: Iterable[Slot] = (1,)) -> Polynomial:
    """The first operand's last axis against each of the `weights` that is there."""
    shapes = [op.shape(slot) for slot in weights if op.has(slot)]
    require(bool(shapes))
    return weights_at_each_position(op.shape(0), -1, shapes)


def matmul(
    op: Reading, left: Slot = 0, right: Slot = 1, transpose_left: bool = False, transpose_right: bool = False
) -> Polynomial:
    """NumPy's matmul. The result's shape stands in for operands that are not fully known."""
    first, second = op.operand(left).shape, op.operand(right).shape
    require(first != () and second != ())
    depths: list[Dim] = []
    if first is not None:
        depths.append(first[-2] if transpose_left and len(first) > 1 else first[-1])
    if second is not None:
        depths.append(second[-1] if transpose_right or len(second) == 1 else second[-2])
    if not depths:
        raise UnknownError("a shape is unknown")
    depth = _best(depths)
    result = op.node.outputs[0].shape if op.node.outputs else None
    if (result is None or None in result) and first is not None and second is not None:
        rows = first[-1 if transpose_left else -2] if len(first) > 1 else 1
        columns = second[-2 if transpose_right else -1] if len(second) > 1 else 1
        return size(*_broadcast(first[:-2], second[:-2]), rows, columns, depth)
    return size(*op.result(), depth)


def attention(queries: Sequence[Dim], keys: Polynomial, key_width: Dim, value_width: Dim) -> Polynomial:
    """Scores, then their weighted sum. Heads are part of either `queries` or the widths."""
    return size(*queries) * keys * (size(key_width) + size(value_width))


def einsum(equation: str, shapes: Sequence[Shape]) -> Polynomial:
    """Operands are contracted in pairs from the left. A pair that sums over no shared index is free."""
    written, arrow, output = equation.replace(" ", "").partition("->")
    terms = written.split(",")
    require(len(terms) == len(shapes) <= len(ascii_letters))
    lengths: dict[str, Dim] = {}
    operands: list[set[str]] = []
    for term, shape in zip(terms, shapes, strict=True):
        before, dots, after = term.partition("...")
        spare = len(shape) - len(before + after)
        require(spare == 0 or (spare > 0 and bool(dots)))
        # The axes under an ellipsis are named by their distance from its end, as they broadcast.
        indices = [*before, *(f".{spare - place}" for place in range(spare)), *after]
        for index, dim in zip(indices, shape, strict=True):
            [lengths[index]] = _broadcast([lengths.get(index, 1)], [dim])
        operands.append(set(indices))
    kept = set(output) if arrow else {index for index in lengths if written.count(index) == 1}
    if "..." in output or not arrow:
        kept |= {index for index in lengths if index.startswith(".")}

    total, held = Polynomial(), operands[0]
    for place, operand in enumerate(operands[1:], start=2):
        needed = kept.union(*operands[place:])
        summed = (held & operand) - needed
        held = (held | operand) & needed
        if summed:
            total += size(*(lengths[index] for index in held | summed))
    return total


def _best(dims: Sequence[Dim]) -> Dim:
    """The most telling of several names for one size."""
    return min(dims, key=lambda dim: (dim is None, isinstance(dim, str)), default=None)


def _broadcast(first: Sequence[Dim], second: Sequence[Dim]) -> list[Dim]:
    rank = max(len(first), len(second))
    padded = ((1,) * (rank - len(shape)) + tuple(shape) for shape in (first, second))
    return [b if a == 1 else a if b == 1 else _best([a, b]) for a, b in zip(*padded, strict=True)]
