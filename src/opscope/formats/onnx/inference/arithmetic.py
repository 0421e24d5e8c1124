"""Rules for operators that compute: elementwise, matrix, window and reducing ones."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from opscope.formats.onnx.inference import dims
from opscope.formats.onnx.inference.facts import Facts, NotKnownError, Operation, Rule, is_small, tensor
from opscope.formats.onnx.types import dtype_name
from opscope.ir import Dim, Shape


def broadcast(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(reduce(_broadcast_dim, column) for column in columns)


def _broadcast_dim(left: Dim, right: Dim) -> Dim:
    if left == 1 or right == 1:
        return right if left == 1 else left
    return right if left is None or (isinstance(right, int) and not isinstance(left, int)) else left


def _equal(left: Dim, right: Dim) -> int | None:
    if left is None or right is None:
        return None
    if left == right or (isinstance(left, int) and isinstance(right, int)):
        return int(left == right)
    # Exporters compare sizes with -1.
    return 0 if -1 in (left, right) and dims.is_negative(left) != dims.is_negative(right) else None


def _truncated_quotient(left: Dim, right: Dim) -> Dim:
    return None if dims.is_negative(left) or dims.is_negative(right) else dims.divide(left, right)


def _extreme(choose: Callable[[int, int], int]) -> Callable[[Dim, Dim], Dim]:
    def fold(left: Dim, right: Dim) -> Dim:
        if isinstance(left, int) and isinstance(right, int):
            return choose(left, right)
        return left if left == right else None

    return fold


_FOLDS: dict[str, Callable[..., Dim]] = {
    "Add": dims.add,
    "Sub": dims.subtract,
    "Mul": dims.multiply,
    "Div": _truncated_quotient,
    "Pow": lambda base, power: dims.product([base] * int(power)) if power in (0, 1, 2, 3) else None,
    "Neg": lambda dim: dims.multiply(dim, -1),
    "Abs": lambda dim: dims.multiply(dim, {True: -1, False: 1, None: None}[dims.is_negative(dim)]),
    "Max": _extreme(max),
    "Min": _extreme(min),
    "Equal": _equal,
    "Where": lambda condition, yes, no: {1: yes, 0: no}.get(condition),
}
_COMPARISONS = "Equal Less LessOrEqual Greater GreaterOrEqual And Or Xor Not IsNaN IsInf"


def _elementwise(node: Operation) -> Facts:
    operands = node.operands()
    typed = {"Where": operands[1:], "Pow": operands[:1]}.get(node.op, operands)
    dtype = "bool" if node.op in _COMPARISONS.split() else next((it.dtype for it in typed if it.dtype), "")
    if any(facts.shape is None for facts in operands):
        return Facts(dtype)
    # Before opset 7, the second operand was aligned with an axis of the first.
    shape = operands[0].dims if "broadcast" in node.attrs else broadcast([facts.dims for facts in operands])
    integers = all(facts.dtype.startswith(("int", "bool")) for facts in typed)
    foldable = node.op in _FOLDS and len(operands) == {"Where": 3, "Neg": 1, "Abs": 1}.get(node.op, 2)
    if not (foldable and integers and is_small(shape)) or any(it.contents is None for it in operands):
        return tensor(dtype, shape)
    columns = (array.ravel().tolist() for array in np.broadcast_arrays(*(it.array() for it in operands)))
    return tensor(dtype, shape, map(_FOLDS[node.op], *columns))


def _same(node: Operation) -> Facts:
    return Facts(node[0].dtype, node[0].shape)


def _normalization(node: Operation) -> list[Facts]:
    """The statistics that some also give are left to the library."""
    if node.output_count > 1:
        raise NotImplementedError
    return [_same(node)]


def _cast(node: Operation) -> Facts:
    to = node.attrs.get("to")
    dtype = node[1].dtype if node.op == "CastLike" else dtype_name(to) if isinstance(to, int) else ""
    contents = node[0].contents
    if contents is None or not dtype.startswith(("int32", "int64", "float32", "float64")):
        return Facts(dtype, node[0].shape)
    if dtype.startswith("int"):
        contents = tuple(_to_integer(element) for element in contents)
    return Facts(dtype, node[0].shape, "", contents)


def _to_integer(element: Any) -> Any:
    if isinstance(element, float):
        return int(element) if math.isfinite(element) else None
    return element


def _random_like(node: Operation) -> Facts:
    return Facts(dtype_name(node.integer("dtype", 0)) or node[0].dtype, node[0].shape)


def _matmul(node: Operation) -> Facts:
    left, right = node[0].dims, node[1].dims
    columns = right[-1:] if len(right) > 1 else ()
    dtype = "int32" if node.op == "MatMulInteger" else node[0].dtype or node[1].dtype
    return tensor(dtype, (*broadcast([left[:-2], right[:-2]]), *left[-2:-1], *columns))


def _gemm(node: Operation) -> Facts:
    left, right = node[0].shape or (None, None), node[1].shape or (None, None)
    transposed = node.integer("transA", 0)
    if transposed and len(left) != 2:
        raise NotKnownError
    rows = left[1:] if transposed else left[:-1]
    return tensor(node[0].dtype or node[1].dtype, (*rows, right[1 - node.integer("transB", 0)]))


def _window_sizes(node: Operation, sizes: Shape, kernel: Sequence[Dim]) -> list[Dim]:
    rank = len(sizes)
    strides, dilations = node.integers("strides", [1] * rank), node.integers("dilations", [1] * rank)
    pads, extra = node.integers("pads", [0] * 2 * rank), node.integers("output_padding", [0] * rank)
    same = node.attrs.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER")
    results = []
    for axis, size in enumerate(sizes):
        stride, padding = strides[axis], pads[axis] + pads[axis + rank]
        reach = dims.add(dims.multiply(dims.subtract(kernel[axis], 1), dilations[axis]), 1)
        room = dims.subtract(dims.add(size, padding), reach)
        if node.op == "ConvTranspose":
            spread = dims.add(dims.multiply(dims.subtract(size, 1), stride), reach)
            result = dims.multiply(size, stride) if same else dims.add(spread, extra[axis] - padding)
        elif same:
            result = dims.divide_up(size, stride)
        elif node.attrs.get("ceil_mode"):
            result = dims.add(dims.divide_up(room, stride), 1)
            # A window may not start in the padding.
            if (
                isinstance(result, int)
                and isinstance(size, int)
                and (result - 1) * stride >= size + pads[axis]
            ):
                result -= 1
        else:
            result = dims.divide(dims.add(room, stride), stride)
        results.append(result)
    return results


def _conv(node: Operation) -> Facts:
    weight = node[1].dims
    data = node[0].shape or (None,) * len(weight)
    channels = dims.multiply(weight[1], node.integer("group", 1)) if node.op == "ConvTranspose" else weight[0]
    sizes = node.integers("output_shape", [])[2 - len(data) :] or _window_sizes(node, data[2:], weight[2:])
    return tensor(node[0].dtype or node[1].dtype, (data[0], channels, *sizes))


def _pool(node: Operation) -> list[Facts]:
    data = node[0].dims
    kernel = node.integers("kernel_shape", [])
    sizes = [1] * len(data[2:]) if node.op.startswith("Global") else _window_sizes(node, data[2:], kernel)
    return [tensor(dtype, (*data[:2], *sizes)) for dtype in (node[0].dtype, "int64")]


def _reduce(node: Operation) -> Facts:
    data = node[0].dims
    is_index = node.op.startswith("Arg")
    dtype, keep = "int64" if is_index else node[0].dtype, node.integer("keepdims", 1)
    axes = [node.integer("axis", 0)] if is_index else node.vector(1, "axes")
    if not axes and node.attrs.get("noop_with_empty_axes"):
        return _same(node)
    if axes and None in axes:
        return tensor(dtype, [None] * (len(data) - (0 if keep else len(axes))))
    reduced = {range(len(data))[axis] for axis in axes or range(len(data))}
    shape = [1 if axis in reduced else dim for axis, dim in enumerate(data) if keep or axis not in reduced]
    if node.op == "ReduceProd" and len(data) == 1 and node[0].contents is not None and "int" in dtype:
        return tensor(dtype, shape, [dims.product(node[0].contents)])
    return tensor(dtype, shape)


def _range(node: Operation) -> Facts:
    start, limit, step = (node.scalar(slot) for slot in range(3))
    if not isinstance(step, int) or step == 0 or isinstance(start, float) or isinstance(limit, float):
        if not all(isinstance(number, int | float) for number in (start, limit, step)):
            return tensor(node[0].dtype, [None])
        return tensor(node[0].dtype, [max(math.ceil((limit - start) / step), 0)])
    distance = dims.subtract(limit, start) if step > 0 else dims.subtract(start, limit)
    count = dims.divide_up(distance, abs(step))
    if isinstance(start, int) and isinstance(limit, int) and isinstance(count, int):
        return tensor(node[0].dtype, [max(count, 0)], range(start, limit, step))
    return tensor(node[0].dtype, [count])


def _resize(node: Operation) -> Facts:
    shape = list(node[0].dims)
    axes = node.integers("axes", list(range(len(shape))))
    old = [shape[axis] for axis in axes]
    sizes, policy = node.vector(3), node.attrs.get("keep_aspect_ratio_policy", "stretch")
    if not sizes:
        scales = node.vector(1 if len(node.inputs) == 2 else 2) or []
        sizes = [_scaled(dim, scale) for dim, scale in zip(old, scales, strict=True)]
    elif policy != "stretch" and all(isinstance(dim, int) for dim in (*old, *sizes)):
        pairs: list[tuple[Any, Any]] = list(zip(old, sizes, strict=True))
        scale = (min if policy == "not_larger" else max)(new / dim for dim, new in pairs)
        sizes = [int(dim * scale + 0.5) for dim, _ in pairs]
    elif policy != "stretch":
        sizes = [None] * len(axes)
    for axis, size in zip(axes, sizes, strict=True):
        shape[axis] = size
    return tensor(node[0].dtype, shape)


def _scaled(dim: Dim, scale: Any) -> Dim:
    if not isinstance(scale, int | float):
        return None
    if isinstance(dim, int):
        return math.floor(dim * scale)
    return dims.multiply(dim, int(scale)) if scale == int(scale) else None


def _unique(node: Operation) -> list[Facts]:
    shape: list[Dim] = list(node[0].dims) if "axis" in node.attrs else [None]
    shape[node.integer("axis", 0)] = None
    return [tensor(node[0].dtype, shape), *[tensor("int64", [None])] * 3]


def _mel_weight_matrix(node: Operation) -> Facts:
    bins, length = node.scalar(0), node.scalar(1)
    return tensor(dtype_name(node.integer("output_datatype", 1)), [dims.add(dims.divide(length, 2), 1), bins])


_RULES_BY_NAMES: dict[str, Rule] = {
    f"Add Sub Mul Div Pow Mod Neg Abs Max Min Sum Mean Where {_COMPARISONS}": _elementwise,
    "Relu LeakyRelu PRelu Elu Selu Gelu Mish Sigmoid HardSigmoid HardSwish Softplus Tanh Erf Exp Log Sqrt "
    "Reciprocal Sin Cos Ceil Floor Round Sign Clip Softmax LogSoftmax LRN InstanceNormalization CumSum Trilu "
    "ScatterND ScatterElements": _same,
    "BatchNormalization LayerNormalization": _normalization,
    # The mask's dtype depends on the opset.
    "Dropout": lambda node: [
        _same(node),
        Facts("bool" if node.opset >= 10 else node[0].dtype, node[0].shape),
    ],
    "Cast CastLike": _cast,
    "RandomNormalLike RandomUniformLike": _random_like,
    "MatMul MatMulInteger": _matmul,
    "Gemm": _gemm,
    "Conv ConvTranspose": _conv,
    "MaxPool AveragePool GlobalAveragePool GlobalMaxPool": _pool,
    "ReduceMean ReduceSum ReduceMax ReduceMin ReduceProd ReduceL2 ArgMax ArgMin": _reduce,
    "Range": _range,
    "Resize": _resize,
    # These are rare, but the library gets them wrong.
    "Unique": _unique,
    "MelWeightMatrix": _mel_weight_matrix,
    "CausalConvWithState": lambda node: [_same(node), tensor(node[0].dtype, (*node[0].dims[:2], None))],
}
RULES = {name: rule for names, rule in _RULES_BY_NAMES.items() for name in names.split()}
