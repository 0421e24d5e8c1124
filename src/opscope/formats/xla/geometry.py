"""The axes of XLA's products, convolutions and windows. Both readers give their attributes these names."""

from dataclasses import dataclass
from string import ascii_letters

from opscope.ir import Dim, Shape
from opscope.operators import uniform
from opscope.operators.reading import Reading, UnknownError, fixed, require


def sizes_at(shape: Shape, axes: list[int]) -> list[Dim]:
    require(all(0 <= axis < len(shape) for axis in axes))
    return [shape[axis] for axis in axes]


@dataclass(frozen=True)
class Side:
    """One operand of a `dot_general`."""

    shape: Shape
    batch: list[int]
    summed: list[int]

    @property
    def free(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in self.batch + self.summed]


def side(op: Reading, slot: int) -> Side:
    name, shape = ("lhs", "rhs")[slot], op.shape(slot)
    if op.node.op.endswith(".dot"):
        return Side(shape, [], [0 if slot else len(shape) - 1])
    return Side(
        shape, op.integers(f"{name}_batching_dimensions", []), op.integers(f"{name}_contracting_dimensions")
    )


def equation(op: Reading) -> str:
    left, right = side(op, 0), side(op, 1)
    require(len(left.shape) + len(right.shape) <= len(ascii_letters))
    first = ascii_letters[: len(left.shape)]
    second = list(ascii_letters[len(first) : len(first) + len(right.shape)])
    for mine, theirs in zip(left.batch + left.summed, right.batch + right.summed, strict=False):
        require(0 <= mine < len(first) and 0 <= theirs < len(second))
        second[theirs] = first[mine]
    result = [first[axis] for axis in left.batch + left.free] + [second[axis] for axis in right.free]
    return f"{first},{''.join(second)}->{''.join(result)}"


def spec(op: Reading, name: str) -> list[int]:
    """The axes of a convolution's `lhs`, `rhs` or `out`: batch or outputs, then channels, then space."""
    axes = op.integers(f"{name}_spec")
    require(len(axes) >= 2)
    return axes


def per_axis(op: Reading, name: str) -> list[int]:
    """Of a convolution's spatial axes."""
    return op.integers(name, [1] * (len(spec(op, "lhs")) - 2))


def kernel(op: Reading) -> list[int]:
    return fixed(sizes_at(op.shape(1), spec(op, "rhs")[2:]))


def is_transposed(op: Reading) -> bool:
    return any(step > 1 for step in per_axis(op, "lhs_dilation"))


def convolution_strides(op: Reading) -> list[int]:
    return per_axis(op, "lhs_dilation" if is_transposed(op) else "window_strides")


def convolution_padding(op: Reading) -> uniform.Padding:
    """That of a transposed convolution is the padding of the convolution that it undoes."""
    before, after = uniform.pairs(op.integers("padding", [0, 0] * len(kernel(op))))
    if not is_transposed(op):
        return before, after
    reach = [(size - 1) * step for size, step in zip(kernel(op), per_axis(op, "rhs_dilation"), strict=False)]
    before, after = ([most - pad for most, pad in zip(reach, pads, strict=False)] for pads in (before, after))
    return before, after


def convolution_layout(op: Reading) -> str:
    batch, channels, *space = spec(op, "lhs")
    require(batch == 0 and channels in (1, len(space) + 1))
    return uniform.data_format(len(space), channels_last=channels != 1)


def pooled_axes(op: Reading) -> slice:
    window = op.integers("window_dimensions")
    moves = [
        max(pair) > 1 for pair in zip(window, op.integers("window_strides", [1] * len(window)), strict=False)
    ]
    if len(moves) > 2 and not moves[0] and not moves[-1]:
        return slice(1, -1)
    if len(moves) > 2 and not any(moves[:2]):
        return slice(2, None)
    if len(moves) > 1 and moves.count(False) == 1 and not (moves[0] and moves[-1]):
        # One example with no batch, as Equinox has it.
        return slice(0, -1) if moves[0] else slice(1, None)
    raise UnknownError("it slides along no usual axes")


def pool_setting(op: Reading, name: str) -> list[int]:
    return op.integers(name, [1] * len(op.integers("window_dimensions")))[pooled_axes(op)]


def pool_padding(op: Reading) -> uniform.Padding:
    before, after = uniform.pairs(op.integers("padding", [0, 0] * len(op.integers("window_dimensions"))))
    return before[pooled_axes(op)], after[pooled_axes(op)]


def pool_layout(op: Reading) -> str:
    axes = pooled_axes(op)
    require(axes in (slice(1, -1), slice(2, None)))
    return uniform.data_format(len(op.shape()) - 2, channels_last=axes.start == 1)


def gathered_axis(op: Reading) -> int:
    """Of a `gather` that takes whole slices along one axis."""
    axes = op.integers("start_index_map")
    if len(axes) > 1:
        # A `dynamic_slice` under `vmap` gives a start for every axis.
        pairs = enumerate(zip(op.integers("slice_sizes"), op.shape(), strict=False))
        cut = {axis: taken for axis, (taken, size) in pairs if taken != size}
        require(list(cut.values()) == [1])
        return next(iter(cut))
    require(len(axes) == 1 and axes == op.integers("collapsed_slice_dims", []))
    return axes[0]
