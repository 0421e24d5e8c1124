"""Uniform attributes in Relay and Relax. The defaults are those that Relay's text leaves out."""

import re

from opscope.ir.floats import tidy
from opscope.operators import uniform
from opscope.operators.reading import Reading, require
from opscope.operators.table import Rules, by_name
from opscope.operators.uniform import Padding, axis_in


def _spatial_rank(op: Reading) -> int:
    found = re.search(r"([123])d", op.node.op)
    return int(found[1]) if found else 2


def layout(op: Reading) -> str:
    return op.text(
        "layout" if "pool" in op.node.op else "data_layout", uniform.data_format(_spatial_rank(op))
    )


def _padding(op: Reading) -> Padding:
    """One value for all sides, one for each axis, or all the befores and then all the afters."""
    rank, values = _spatial_rank(op), op.integers("padding", 0)
    # A 1-D convolution's default is [0, 0], which is also one before and one after.
    return uniform.halves(values if len(values) == 2 * rank else uniform.per_axis(values, rank) * 2)


def _is_relax(op: Reading) -> bool:
    return op.node.op.startswith("relax.")


def _slice(op: Reading) -> uniform.Slice:
    if _is_relax(op):
        axes, starts, ends = (op.integers("", slot=slot) for slot in (1, 2, 3))
        return uniform.Slice(op.shape(), axes, starts, ends, op.integers("", [1] * len(axes), slot=4))
    starts, limits = op.integers("begin", slot=1), op.integers("end", slot=2)
    count = max(len(starts), len(limits))
    axes = op.integers("axes", list(range(count)))
    steps = (op.integers("strides", [], slot=3) + [1] * count)[:count]
    stops: list[int | None] = [*limits]
    if op.text("slice_mode", "end") == "size":
        steps = [1] * count
        shape = op.shape()
        for place, (axis, start, extent) in enumerate(zip(axes, starts, limits, strict=False)):
            require(-len(shape) <= axis < len(shape))
            stops[place] = None if extent < 0 or start < 0 <= start + extent else start + extent
    rest: list[None] = [None] * count
    return uniform.Slice(op.shape(), axes, [*starts, *rest][:count], [*stops, *rest][:count], steps)


def _pads(op: Reading) -> Padding:
    return uniform.pairs(op.integers("pad_width", slot=1 if op.node.op.startswith("dyn.") else None))


def _pad_value(op: Reading) -> float:
    require(op.text("pad_mode", "constant") == "constant")
    return tidy(op.number("pad_value", 0, slot=2 if op.node.op.startswith("dyn.") else 1))


def _reduced_axes(op: Reading) -> list[int]:
    if not op.given("axis"):
        return uniform.all_axes(op)
    axes = uniform.operand_axes(op, op.integers("axis"))
    if op.flag("exclude"):
        return [axis for axis in uniform.all_axes(op) if axis not in axes]
    require(bool(axes))
    return axes


def _squeezed_axes(op: Reading) -> list[int]:
    if op.given("axis") or op.has(1):
        return uniform.operand_axes(op, op.integers("axis", slot=1))
    return uniform.unit_axes(op)


def _concatenation_axis(op: Reading) -> int:
    return axis_in(op.integer("axis", None if _is_relax(op) else 0), op.rank())


_SLIDING: Rules = {
    "Strides": lambda op: uniform.per_axis(op.integers("strides", 1), _spatial_rank(op)),
    "Padding": _padding,
}
_POOL: Rules = {
    "Window size": lambda op: uniform.per_axis(op.integers("pool_size"), _spatial_rank(op)),
    **_SLIDING,
}

ATTRS: dict[str, Rules] = by_name(
    {
        "avg_pool1d avg_pool2d avg_pool3d": {**_POOL, "Include pad": lambda op: op.flag("count_include_pad")},
        "max_pool1d max_pool2d max_pool3d": {**_POOL, "Data format": layout},
        "conv1d conv2d conv3d contrib_conv2d_NCHWc contrib_depthwise_conv2d_NCHWc": {
            **_SLIDING,
            "Num groups": lambda op: op.integer("groups", 1),
            "Data format": layout,
        },
        "conv1d_transpose conv2d_transpose conv3d_transpose": {**_SLIDING, "Data format": layout},
        "clip": {"Cap": lambda op: uniform.cap(op.number("a_min", slot=1), op.number("a_max", slot=2))},
        "concatenate concat": {"Axis": _concatenation_axis},
        "softmax fast_softmax": {"Axis": lambda op: axis_in(op.integer("axis", -1), op.rank())},
        "strided_slice": {"Starts": lambda op: _slice(op).starts, "Sizes": lambda op: _slice(op).sizes(op)},
        "squeeze": {"Dims to squeeze": _squeezed_axes},
        "pad": {"Padding": _pads, "Padding value": _pad_value},
        "mirror_pad": {"Padding": _pads},
        "mean": {"Reduction dims": _reduced_axes, "Keep dims": lambda op: op.flag("keepdims")},
        "resize1d resize2d resize3d": {
            "Interpolation mode": lambda op: uniform.interpolation(op.text("method", "linear"))
        },
        "upsampling upsampling3d": {
            "Interpolation mode": lambda op: uniform.interpolation(op.text("method", "nearest"))
        },
        "transpose permute_dims": {
            "Axis order": lambda op: uniform.axis_order(op, op.integers("axes", []) or None)
        },
        "take": {"Axis": lambda op: axis_in(op.integer("axis"), uniform.operand_rank(op))},
        "leaky_relu": {"Alpha": lambda op: tidy(op.number("alpha", 0.25))},
        "leakyrelu": {"Alpha": lambda op: tidy(op.number("alpha"))},
    }
)
