"""ONNX's uniform attributes. What moved from an attribute to an operand is looked for in both places."""

from opscope.ir import Model
from opscope.ir.floats import tidy
from opscope.operators import uniform
from opscope.operators.reading import Reading, fixed, require
from opscope.operators.table import Rules, by_name
from opscope.operators.uniform import Padding, axis_in

_NEWEST_OPSET = 2**31 - 1
_CHANNELS_LAST = ("NhwcConv", "NhwcFusedConv", "NhwcMaxPool")


def opset(model: Model, domain: str = "") -> int:
    opsets = model.attrs.get("opsets")
    version = opsets.get(domain) if isinstance(opsets, dict) else None
    return version if isinstance(version, int) and 0 < version < _NEWEST_OPSET else _NEWEST_OPSET


def channels_last(op: Reading) -> bool:
    node = op.node
    return node.op in _CHANNELS_LAST or node.domain == "com.ms.internal.nhwc" or op.flag("channels_last")


def weight_slot(op: Reading) -> int:
    return 3 if op.node.op.startswith("QLinear") else 1


def _window(op: Reading) -> list[int]:
    if op.given("kernel_shape") or "Pool" in op.node.op:
        return op.integers("kernel_shape")
    weight = op.shape(weight_slot(op), 3)
    return fixed(weight[1:-1] if op.node.op == "NhwcConv" else weight[2:])


def _spatial_rank(op: Reading) -> int:
    for name in ("kernel_shape", "strides", "dilations"):
        if op.given(name):
            return len(op.integers(name))
    rank = op.rank()
    require(rank is None or rank > 2)
    return len(_window(op)) if rank is None else rank - 2


def _per_axis(op: Reading, name: str, default: int = 1) -> list[int]:
    return op.integers(name) if op.given(name) else [default] * _spatial_rank(op)


def _spatial_sizes(op: Reading) -> tuple[int | str | None, ...]:
    shape = op.operand(0).shape
    if shape is None:
        return (None,) * _spatial_rank(op)
    return shape[1:-1] if channels_last(op) else shape[2:]


def _padding(op: Reading) -> Padding:
    mode = op.text("auto_pad", "NOTSET")
    if mode in ("SAME_UPPER", "SAME_LOWER"):
        steps = _per_axis(op, "strides"), _per_axis(op, "dilations")
        return uniform.same_padding(_spatial_sizes(op), _window(op), *steps, mode == "SAME_UPPER")
    require(mode in ("NOTSET", "VALID", ""))
    explicit = mode != "VALID" and op.given("pads")
    return uniform.halves(op.integers("pads") if explicit else [0, 0] * _spatial_rank(op))


def _transposed_padding(op: Reading) -> Padding:
    mode = op.text("auto_pad", "NOTSET")
    if not mode.startswith("SAME") and not op.given("output_shape"):
        return _padding(op)
    window, strides = _window(op), _per_axis(op, "strides")
    if op.given("output_shape"):
        inputs, outputs = fixed(_spatial_sizes(op)), op.integers("output_shape")[-len(window) :]
    else:
        # SAME multiplies each size by its stride, and the size itself cancels out.
        inputs, outputs = [1] * len(window), strides
    columns = window, strides, _per_axis(op, "dilations"), _per_axis(op, "output_padding", 0), inputs, outputs
    require(len({len(column) for column in columns}) == 1)
    totals = [
        max(0, stride * (before - 1) + extra + (kernel - 1) * dilation + 1 - after)
        for kernel, stride, dilation, extra, before, after in zip(*columns, strict=True)
    ]
    return uniform.shared_out(totals, mode == "SAME_UPPER")


def _slice(op: Reading) -> uniform.Slice:
    starts = op.integers("starts", slot=1)
    axes = op.integers("axes", list(range(len(starts))), slot=3)
    steps = op.integers("steps", [1] * len(starts), slot=4)
    shape = op.shape()
    if len(axes) == len(starts) == len(steps):
        # Going backwards from before the front, ONNX takes the first element where Python takes none.
        for place, axis in enumerate(axes):
            length = op.dim(0, axis)
            if steps[place] < 0 and isinstance(length, int):
                starts[place] = max(starts[place], -length)
    return uniform.Slice(shape, axes, starts, op.integers("ends", slot=2), steps)


def _pads(op: Reading) -> Padding:
    before, after = uniform.halves(op.integers("paddings" if op.given("paddings") else "pads", slot=1))
    if not op.has(3):
        return before, after
    rank = len(op.shape())
    axes = [axis_in(axis, rank) for axis in op.integers("axes", slot=3)]
    require(len(axes) == len(before))
    first, last = (
        [dict(zip(axes, side, strict=True)).get(axis, 0) for axis in range(rank)] for side in (before, after)
    )
    return first, last


def _pad_value(op: Reading) -> float:
    require(op.text("mode", "constant") == "constant")
    return tidy(op.number("value", 0, slot=2))


def _reduced_axes(op: Reading) -> list[int]:
    axes = op.integers("axes", [], slot=1)
    return uniform.operand_axes(op, axes) if axes or op.flag("noop_with_empty_axes") else uniform.all_axes(op)


def _squeezed_axes(op: Reading) -> list[int]:
    axes = op.integers("axes", [], slot=1)
    return uniform.operand_axes(op, axes) if axes else uniform.unit_axes(op)


def _data_format(op: Reading) -> str:
    return uniform.data_format(_spatial_rank(op), channels_last(op))


_SLIDING: Rules = {"Strides": lambda op: _per_axis(op, "strides"), "Padding": _padding}

ATTRS: dict[str, Rules] = by_name(
    {
        "AveragePool QLinearAveragePool": {
            "Window size": _window,
            **_SLIDING,
            "Include pad": lambda op: op.flag("count_include_pad"),
        },
        "MaxPool NhwcMaxPool": {"Window size": _window, **_SLIDING, "Data format": _data_format},
        "Conv ConvInteger QLinearConv FusedConv NhwcConv NhwcFusedConv": {
            **_SLIDING,
            "Num groups": lambda op: op.integer("group", 1),
            "Data format": _data_format,
        },
        "ConvTranspose": {**_SLIDING, "Padding": _transposed_padding, "Data format": _data_format},
        "Clip": {"Cap": lambda op: uniform.cap(op.number("min", slot=1), op.number("max", slot=2))},
        "Concat": {
            "Axis": lambda op: axis_in(op.integer("axis", 1 if opset(op.model) < 4 else None), op.rank())
        },
        "Softmax": {
            "Axis": lambda op: axis_in(op.integer("axis", 1 if opset(op.model) < 13 else -1), op.rank())
        },
        "Slice": {"Starts": lambda op: _slice(op).starts, "Sizes": lambda op: _slice(op).sizes(op)},
        "Elu": {"Alpha": lambda op: tidy(op.number("alpha", 1))},
        "Squeeze": {"Dims to squeeze": _squeezed_axes},
        "Pad": {"Padding": _pads, "Padding value": _pad_value},
        "ReduceMean": {"Reduction dims": _reduced_axes, "Keep dims": lambda op: op.flag("keepdims", True)},
        "Resize Upsample": {
            "Interpolation mode": lambda op: uniform.interpolation(op.text("mode", "nearest"))
        },
        "Transpose": {
            "Axis order": lambda op: uniform.axis_order(op, op.integers("perm") if op.given("perm") else None)
        },
        "Gather": {"Axis": lambda op: axis_in(op.integer("axis", 0), uniform.operand_rank(op))},
        "LeakyRelu QLinearLeakyRelu": {"Alpha": lambda op: tidy(op.number("alpha", 0.01))},
    }
)
