"""The arithmetic behind the uniform attributes, shared by every format.

Windows, strides and their padding have one entry per spatial axis. Slices and pads have one per axis.
An axis counts from the front wherever the rank is known.
"""

from collections.abc import Sequence

from opscope.ir import Dim, Shape
from opscope.ir.floats import FLOAT32_MAX, tidy
from opscope.operators.reading import Reading, UnknownError, fixed, require

Padding = tuple[list[int], list[int]]

_CHANNELS_FIRST = {1: "NCW", 2: "NCHW", 3: "NCDHW"}
# Frameworks write "to the end" as the largest int32 or int64.
_TO_THE_END = 2**31 - 1


def data_format(spatial_rank: int, channels_last: bool = False) -> str:
    require(spatial_rank in _CHANNELS_FIRST)
    layout = _CHANNELS_FIRST[spatial_rank]
    return f"N{layout[2:]}C" if channels_last else layout


def per_axis(values: list[int], rank: int) -> list[int]:
    require(len(values) in (1, rank))
    return values * rank if len(values) == 1 else values


def halves(values: list[int]) -> Padding:
    """All the befores, then all the afters."""
    require(len(values) % 2 == 0)
    return values[: len(values) // 2], values[len(values) // 2 :]


def pairs(values: list[int]) -> Padding:
    """Before and after for one axis, then for the next."""
    require(len(values) % 2 == 0)
    return values[::2], values[1::2]


def shared_out(totals: Sequence[int], smaller_first: bool = True) -> Padding:
    smaller, larger = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return (smaller, larger) if smaller_first else (larger, smaller)


def same_padding(
    sizes: Sequence[Dim],
    window: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    smaller_first: bool = True,
) -> Padding:
    """The padding that gives ceil(size / stride) outputs. With a stride of 1 the size may be unknown."""
    require(len(sizes) == len(window) == len(strides) == len(dilations) and all(s > 0 for s in strides))
    totals = []
    for dim, kernel, stride, dilation in zip(sizes, window, strides, dilations, strict=True):
        [length] = [1] if 1 in (stride, kernel) else fixed([dim])
        totals.append(max(0, (-(-length // stride) - 1) * stride + (kernel - 1) * dilation + 1 - length))
    return shared_out(totals, smaller_first)


def axis_in(axis: int, rank: int | None) -> int:
    if rank is None:
        return axis
    require(-max(rank, 1) <= axis < max(rank, 1))
    return axis % max(rank, 1)


def operand_rank(op: Reading) -> int | None:
    value = op.find(0)
    return None if value is None or value.shape is None else len(value.shape)


def operand_axes(op: Reading, axes: list[int]) -> list[int]:
    return sorted({axis_in(axis, operand_rank(op)) for axis in axes})


def all_axes(op: Reading) -> list[int]:
    return list(range(len(op.shape())))


def unit_axes(op: Reading) -> list[int]:
    """What a squeeze with no axes drops. A symbolic dimension may turn out to be 1, so it is not told."""
    return [axis for axis, length in enumerate(fixed(op.shape())) if length == 1]


def axis_order(op: Reading, axes: list[int] | None) -> list[int]:
    """With no axes, a transpose reverses them."""
    if axes is None:
        return all_axes(op)[::-1]
    order = [axis_in(axis, len(axes)) for axis in axes]
    require(len(set(order)) == len(order))
    return order


def cap(low: float, high: float) -> float:
    if low != 0 or not 0 < high < FLOAT32_MAX:
        raise UnknownError("it is no capped ReLU")
    return tidy(high)


def interpolation(mode: str) -> str:
    for plain in ("nearest", "linear", "cubic", "area"):
        if plain in mode.lower():
            return plain
    raise UnknownError("its mode is unknown")


class Slice:
    """Python's slicing on some axes of `shape`. An end of None takes the rest."""

    def __init__(
        self,
        shape: Shape,
        axes: Sequence[int],
        starts: Sequence[int | None],
        ends: Sequence[int | None],
        steps: Sequence[int],
    ) -> None:
        require(len(axes) == len(starts) == len(ends) == len(steps) and all(steps))
        self.starts: list[int] = [0] * len(shape)
        self._sizes: list[Dim] = list(shape)
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
            require(-len(shape) <= axis < len(shape))
            length = shape[axis]
            if isinstance(length, int) and 0 <= length < 2**63:
                taken = range(length)[start:end:step]
                self.starts[axis], self._sizes[axis] = taken.start, len(taken)
                continue
            self.starts[axis] = (0 if step > 0 else -1) if start is None else start
            if start or step != 1 or (end is not None and end < _TO_THE_END):
                self._sizes[axis] = None

    def sizes(self, op: Reading) -> list[Dim]:
        """Where a symbolic axis is cut, only the result's shape can tell."""
        if None not in self._sizes:
            return self._sizes
        result = op.result()
        require(len(result) == len(self._sizes))
        sizes = [told if own is None else own for own, told in zip(self._sizes, result, strict=True)]
        require(None not in sizes)
        return sizes
