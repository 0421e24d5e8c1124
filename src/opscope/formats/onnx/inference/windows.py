"""Rules for operators that slide over or resample spatial axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opscope.formats.onnx.inference.facts import Facts, MisfitError, Operation, Rule, agreed, tensor
from opscope.formats.onnx.inference.folding import exact_fraction
from opscope.ir import Dim, Shape, dims
from opscope.operators.table import by_name


def _window_sizes(node: Operation, sizes: Shape, kernel: Sequence[Dim]) -> list[Dim]:
    rank = len(sizes)
    strides, dilations = node.integers("strides", [1] * rank), node.integers("dilations", [1] * rank)
    mode = node.attrs.get("auto_pad")
    pads = [0] * 2 * rank if mode == "VALID" else node.integers("pads", [0] * 2 * rank)
    extra, same = node.integers("output_padding", [0] * rank), mode in ("SAME_UPPER", "SAME_LOWER")
    results = []
    for axis, size in enumerate(sizes):
        stride, padding = strides[axis], pads[axis] + pads[axis + rank]
        reach = dims.add(dims.multiply(dims.subtract(kernel[axis], 1), dilations[axis]), 1)
        room = dims.subtract(dims.add(size, padding), reach)
        if node.op == "ConvTranspose":
            spread = dims.add(dims.add(dims.multiply(dims.subtract(size, 1), stride), reach), extra[axis])
            # SAME only ever trims, so a kernel below its stride leaves the result short.
            result = dims.minimum(dims.multiply(size, stride), spread) if same else dims.add(spread, -padding)
        elif "Pool" in node.op and not same:
            result = _pooled(node, room, stride, dims.add(size, pads[axis]))
        elif "Pool" in node.op and reach != kernel[axis]:
            # onnxruntime pads for the kernel as it is before dilation, and the standard does not.
            result = None
        else:
            result = dims.divide_up(size, stride) if same else dims.divide(dims.add(room, stride), stride)
        if isinstance(result, int) and result < (0 if "Pool" in node.op else 1):
            raise MisfitError(f"a window of {reach} does not fit a size of {size}")
        results.append(result)
    return results


def _pooled(node: Operation, room: Dim, stride: int, data_end: Dim) -> Dim:
    """`room` is how far the window can slide. It may not start at or past `data_end`, in the padding."""
    if node.attrs.get("ceil_mode"):
        count = dims.add(dims.divide_up(room, stride), 1)
        return dims.minimum(count, dims.divide_up(data_end, stride))
    # The runtime lets a window be a little larger than its input. A symbolic size is taken to fit.
    return dims.add((dims.divide_toward_zero if isinstance(room, int) else dims.divide)(room, stride), 1)


def convolution(node: Operation) -> Facts:
    weight, groups = node[1].dims, node.integer("group", 1)
    data = node[0].shape or (None,) * len(weight)
    grouped = dims.multiply(weight[1], groups)
    taken, given = (weight[0], grouped) if node.op == "ConvTranspose" else (grouped, weight[0])
    # onnxruntime pads the channels of its blocked layout.
    if not node.is_blocked:
        agreed([data[1], taken], "channels")
    sizes = node.integers("output_shape", [])[2 - len(data) :] or _window_sizes(node, data[2:], weight[2:])
    return tensor(node[0].dtype or node[1].dtype, (data[0], given, *sizes))


def pool(node: Operation) -> list[Facts]:
    data = node[0].dims
    kernel = node.integers("kernel_shape", [])
    sizes = [1] * len(data[2:]) if "Global" in node.op else _window_sizes(node, data[2:], kernel)
    return [tensor(dtype, (*data[:2], *sizes)) for dtype in (node[0].dtype, "int64")]


def resize(node: Operation) -> Facts:
    shape = list(node[0].dims)
    axes = node.integers("axes", list(range(len(shape))))
    old = [shape[axis] for axis in axes]
    sizes, policy = node.vector(3), node.attrs.get("keep_aspect_ratio_policy", "stretch")
    if not sizes:
        scales = node.attrs.get("scales") or node.vector(1 if len(node.inputs) == 2 else 2) or []
        sizes = [_scaled(dim, scale) for dim, scale in zip(old, scales, strict=True)]
    elif policy != "stretch" and all(isinstance(dim, int) and dim > 0 for dim in (*old, *sizes)):
        pairs: list[tuple[Any, Any]] = list(zip(np.float32(old), np.float32(sizes), strict=True))  # type: ignore
        scale = (min if policy == "not_larger" else max)(new / dim for dim, new in pairs)
        sizes = [int(float(dim * scale) + 0.5) for dim, _ in pairs]
    elif policy != "stretch":
        sizes = [None] * len(axes)
    for axis, size in zip(axes, sizes, strict=True):
        shape[axis] = size
    return tensor(node[0].dtype, shape)


def _scaled(dim: Dim, scale: Any) -> Dim:
    if not isinstance(scale, int | float) or not 0 < scale < 2**24:
        return None
    if isinstance(dim, int) and scale != 1:
        # The runtime multiplies in float32, where 640 × 0.9 is 576 and not just below it.
        return int(np.float32(dim) * np.float32(scale))
    fraction = exact_fraction(scale)
    return (
        None
        if fraction is None
        else dims.divide(dims.multiply(dim, fraction.numerator), fraction.denominator)
    )


def _depth_to_space(node: Operation) -> Facts:
    batch, channels, *sides = node[0].dims
    block = node.integer("blocksize", 0)
    grow, shrink = (dims.multiply, dims.divide) if node.op == "DepthToSpace" else (dims.divide, dims.multiply)
    return tensor(node[0].dtype, (batch, shrink(channels, block**2), *(grow(side, block) for side in sides)))


def _fourier_frames(node: Operation) -> Facts:
    batch, samples, _ = node[0].dims
    length = node.scalar(3) if node.has(3) else node[2].dims[0]
    frames = dims.add(dims.divide(dims.subtract(samples, length), node.scalar(1)), 1)
    bins = dims.add(dims.divide(length, 2), 1) if node.integer("onesided", 1) else length
    return tensor(node[0].dtype, (batch, frames, bins, 2))


RULES: dict[str, Rule] = by_name(
    {
        "Conv ConvTranspose": convolution,
        "ConvInteger": lambda node: convolution(node)._replace(dtype="int32"),
        "QLinearConv": lambda node: convolution(node.taking(0, 3))._replace(dtype=node[7].dtype),
        "MaxPool AveragePool LpPool GlobalAveragePool GlobalMaxPool GlobalLpPool": pool,
        "Resize Upsample": resize,
        "DepthToSpace SpaceToDepth": _depth_to_space,
        "GridSample": lambda node: tensor(node[0].dtype, (*node[0].dims[:2], *node[1].dims[1:-1])),
        "STFT": _fourier_frames,
    }
)
