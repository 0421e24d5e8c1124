"""PyTorch's uniform attributes, from the arguments' names in the schemas and the modules' settings."""

import re
from collections.abc import Callable
from typing import Any

from opscope.ir.floats import tidy
from opscope.operators import uniform
from opscope.operators.reading import Reading, Slot, fixed, require
from opscope.operators.table import Rules, by_name
from opscope.operators.uniform import Padding, axis_in


def weight_slot(op: Reading) -> Slot:
    return "weight" if op.has("weight") else 1


def _spatial_rank(op: Reading) -> int:
    found = re.search(r"([123])d", op.node.op)
    return int(found[1]) if found else len(op.shape(weight_slot(op), 3)) - 2


def _per_axis(op: Reading, name: str, default: int | None = None) -> list[int]:
    return uniform.per_axis(op.integers(name, default), _spatial_rank(op))


def _pool_strides(op: Reading) -> list[int]:
    return _per_axis(op, "stride" if op.integers("stride", []) else "kernel_size")


def _padding(op: Reading) -> Padding:
    mode = op.node.attrs.get("padding")
    if not isinstance(mode, str):
        return uniform.halves(_per_axis(op, "padding", 0) * 2)
    require(mode in ("same", "valid"))
    if mode == "valid":
        return uniform.halves([0, 0] * _spatial_rank(op))
    window = fixed(op.shape(weight_slot(op))[2:])
    return uniform.same_padding(window, window, [1] * len(window), _per_axis(op, "dilation", 1))


def _data_format(op: Reading) -> str:
    return uniform.data_format(_spatial_rank(op))


def _groups(op: Reading) -> int:
    require(not op.flag("transposed"))
    return op.integer("groups", 1)


def _slice(op: Reading) -> uniform.Slice:
    start = op.integer("start", 0)
    end = op.integer("end") if op.given("end") else None
    if op.given("length"):
        end = start + op.integer("length")
        end = None if start < 0 <= end else end
    return uniform.Slice(op.shape(), [op.integer("dim", 0)], [start], [end], [op.integer("step", 1)])


def _squeezed_axes(op: Reading) -> list[int]:
    if not op.given("dim"):
        return uniform.unit_axes(op)
    axes, shape = uniform.operand_axes(op, op.integers("dim")), op.operand(0).shape
    # An axis that is not of length 1 is left as it is.
    return [axis for axis in axes if not shape or not isinstance(shape[axis], int) or shape[axis] == 1]


def _pads(op: Reading) -> Padding:
    """PyTorch's pairs start at the last axis."""
    before, after = uniform.pairs(op.integers("pad" if op.given("pad") else "padding"))
    untouched = [0] * (len(op.shape(0, len(before))) - len(before))
    return untouched + before[::-1], untouched + after[::-1]


def _pad_value(op: Reading) -> float:
    require(op.text("mode", "constant") == "constant")
    return tidy(op.number("value", 0))


def _reduced_axes(op: Reading) -> list[int]:
    axes = op.integers("dim", [])
    return uniform.operand_axes(op, axes) if axes else uniform.all_axes(op)


def _swapped_axes(op: Reading) -> list[int]:
    order = uniform.all_axes(op)
    first, second = (axis_in(op.integer(name), len(order)) for name in ("dim0", "dim1"))
    return [{first: second, second: first}.get(axis, axis) for axis in order]


def _by_name_only(rule: Callable[[Reading], Any]) -> Callable[[Reading], Any]:
    """Plain fx cannot name a C++ function's positional arguments, so a default might hide one of them."""

    def checked(op: Reading) -> Any:
        require(not any(re.fullmatch(r"arg\d+", str(name)) for name in op.node.attrs))
        return rule(op)

    return checked


def _ranks(*patterns: str) -> str:
    return " ".join(pattern.format(rank) for pattern in patterns for rank in (1, 2, 3))


_POOL: Rules = {
    "Window size": lambda op: _per_axis(op, "kernel_size"),
    "Strides": _pool_strides,
    "Padding": _padding,
}
_SLIDING: Rules = {"Strides": lambda op: _per_axis(op, "stride", 1), "Padding": _padding}

_ATTRS: dict[str, Rules] = by_name(
    {
        _ranks("avg_pool{}d"): {**_POOL, "Include pad": lambda op: op.flag("count_include_pad", True)},
        _ranks("max_pool{}d", "max_pool{}d_with_indices"): {**_POOL, "Data format": _data_format},
        _ranks("conv{}d", "convolution"): {**_SLIDING, "Num groups": _groups, "Data format": _data_format},
        _ranks("conv_transpose{}d"): {**_SLIDING, "Data format": _data_format},
        "relu6": {"Cap": lambda op: 6.0},
        "hardtanh": {"Cap": lambda op: uniform.cap(op.number("min_val", -1), op.number("max_val", 1))},
        "clamp clip": {"Cap": lambda op: uniform.cap(op.number("min"), op.number("max"))},
        "cat concat concatenate": {
            "Axis": lambda op: axis_in(op.integer("axis" if op.given("axis") else "dim", 0), len(op.result()))
        },
        "softmax safe_softmax": {"Axis": lambda op: axis_in(op.integer("dim"), op.rank())},
        "slice narrow": {"Starts": lambda op: _slice(op).starts, "Sizes": lambda op: _slice(op).sizes(op)},
        "elu": {"Alpha": lambda op: tidy(op.number("alpha", 1))},
        "squeeze": {"Dims to squeeze": _squeezed_axes},
        "pad constant_pad_nd": {"Padding": _pads, "Padding value": _pad_value},
        _ranks("zero_pad{}d", "constant_pad{}d"): {"Padding": _pads, "Padding value": _pad_value},
        _ranks("reflection_pad{}d", "replication_pad{}d"): {"Padding": _pads},
        "mean": {"Reduction dims": _reduced_axes, "Keep dims": lambda op: op.flag("keepdim")},
        "interpolate upsample": {
            "Interpolation mode": lambda op: uniform.interpolation(op.text("mode", "nearest"))
        },
        _ranks("upsample_nearest{}d", "upsample_nearest_exact{}d")
        + """ upsample_linear1d upsample_bilinear2d upsample_bilinear2d_aa upsample_trilinear3d
            upsample_bicubic2d upsample_bicubic2d_aa""": {
            "Interpolation mode": lambda op: uniform.interpolation(op.node.op)
        },
        "permute": {"Axis order": lambda op: uniform.axis_order(op, op.integers("dims"))},
        "transpose swapdims": {"Axis order": _swapped_axes},
        "t numpy_T": {"Axis order": lambda op: uniform.axis_order(op, None)},
        "index_select gather": {"Axis": lambda op: axis_in(op.integer("dim"), uniform.operand_rank(op))},
        "leaky_relu": {"Alpha": lambda op: tidy(op.number("negative_slope", 0.01))},
    }
)

ATTRS: dict[str, Rules] = {
    key: {name: _by_name_only(rule) for name, rule in rules.items()} for key, rules in _ATTRS.items()
}
