"""Rules for operators that compute: elementwise, matrix, recurrent and reducing ones."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate

import numpy as np

from opscope.formats.onnx.inference.facts import (
    Facts,
    MisfitError,
    NotKnownError,
    Operation,
    Rule,
    agreed,
    is_small,
    tensor,
)
from opscope.formats.onnx.inference.folding import FLOATS, FOLDED, INTEGERS, cast, folded
from opscope.formats.onnx.types import dtype_name
from opscope.ir import Dim, Shape, dims
from opscope.operators.table import by_name

COMPARISONS = "Equal Less LessOrEqual Greater GreaterOrEqual And Or Xor Not IsNaN IsInf"
_REDUCED_WITH = {"ReduceProd": "Mul", "ReduceSum": "Add", "ReduceMax": "Max", "ReduceMin": "Min"}


def broadcast(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(map(_broadcast_dim, columns))


def _broadcast_dim(column: Shape) -> Dim:
    sizes = list(dict.fromkeys(dim for dim in column if dim != 1))
    if any(isinstance(dim, int) for dim in sizes):
        return agreed(sizes, "sizes")
    # Any of them may turn out to be 1.
    return reduce(dims.maximum, sizes) if sizes else 1


def elementwise(node: Operation) -> Facts:
    operands = node.operands()
    typed = {"Where": operands[1:], "Pow": operands[:1]}.get(node.op, operands)
    taken = next((it.dtype for it in typed if it.dtype), "")
    dtype = "bool" if node.op in COMPARISONS.split() else taken
    if any(facts.shape is None for facts in operands):
        return Facts(dtype)
    # Before opset 7, the second operand was aligned with an axis of the first.
    shape = operands[0].dims if "broadcast" in node.attrs else broadcast([facts.dims for facts in operands])
    if node.op not in FOLDED or not is_small(shape) or any(it.contents is None for it in operands):
        return tensor(dtype, shape)
    columns = (array.ravel().tolist() for array in np.broadcast_arrays(*(it.array() for it in operands)))
    op = "FMod" if node.op == "Mod" and node.attrs.get("fmod") else node.op
    return tensor(dtype, shape, map(partial(folded, op, taken), *columns))


def same(node: Operation) -> Facts:
    return Facts(node[0].dtype, node[0].shape)


def _clip(node: Operation) -> Facts:
    data = node[0]
    if data.contents is None or node.attrs:
        return same(node)
    contents = data.contents
    for slot, op in ((1, "Max"), (2, "Min")):
        if node.has(slot):
            contents = tuple(folded(op, data.dtype, element, node.scalar(slot)) for element in contents)
    return data._replace(contents=contents)


def _cumulative_sum(node: Operation) -> Facts:
    data = node[0]
    if data.contents is None or len(data.dims) != 1 or any(node.attrs.values()):
        return same(node)
    return data._replace(contents=tuple(accumulate(data.contents, partial(folded, "Add", data.dtype))))


def _batch_normalization(node: Operation) -> list[Facts]:
    return [same(node), *[Facts(node[3].dtype, node[3].shape)] * 4]


def _layer_normalization(node: Operation) -> list[Facts]:
    result = Facts(node[1].dtype if node.op != "LayerNormalization" else node[0].dtype, node[0].shape)
    if node.output_count == 1:
        return [result]
    shape = node[0].dims
    axis = range(len(shape))[node.integer("axis", -1)]
    statistics = tensor(dtype_name(node.integer("stash_type", 1)), shape[:axis] + (1,) * len(shape[axis:]))
    return [result, statistics, statistics]


def _cast(node: Operation) -> Facts:
    to = node.attrs.get("to")
    dtype = node[1].dtype if node.op == "CastLike" else dtype_name(to) if isinstance(to, int) else ""
    if node[0].contents is None or dtype not in FLOATS + INTEGERS:
        return Facts(dtype, node[0].shape)
    return Facts(dtype, node[0].shape, "", tuple(cast(element, dtype) for element in node[0].contents))


def _random_like(node: Operation) -> Facts:
    return Facts(dtype_name(node.integer("dtype", 0)) or node[0].dtype, node[0].shape)


def quantize(node: Operation) -> Facts:
    dtype = node[2].dtype if node.has(2) else dtype_name(node.integer("output_dtype", 0)) or "uint8"
    return Facts(dtype, node[0].shape)


def dequantize(node: Operation) -> Facts:
    return Facts(dtype_name(node.integer("output_dtype", 0)) or node[1].dtype, node[0].shape)


def matmul(node: Operation) -> Facts:
    left, right = node[0].dims, node[1].dims
    agreed([left[-1], right[-2:][0]], "inner sizes")
    columns = right[-1:] if len(right) > 1 else ()
    dtype = "int32" if node.op == "MatMulInteger" else node[0].dtype or node[1].dtype
    return tensor(dtype, (*broadcast([left[:-2], right[:-2]]), *left[-2:-1], *columns))


def gemm(node: Operation) -> Facts:
    left, right = node[0].shape or (None, None), node[1].shape or (None, None)
    transposed = node.integer("transA", 0)
    if transposed and len(left) != 2:
        raise NotKnownError
    if len(left) == 2:
        agreed([left[1 - transposed], right[node.integer("transB", 0)]], "inner sizes")
    rows = left[1:] if transposed else left[:-1]
    return tensor(node[0].dtype or node[1].dtype, (*rows, right[1 - node.integer("transB", 0)]))


def _einsum(node: Operation) -> Facts:
    written, arrow, output = str(node.attrs["equation"]).replace(" ", "").partition("->")
    lengths: dict[str, list[Dim]] = {}
    spanned: list[Shape] = [()]
    for term, operand in zip(written.split(","), node.operands(), strict=True):
        before, _, after = term.partition("...")
        end = len(operand.dims) - len(after)
        spanned.append(operand.dims[len(before) : end])
        for index, dim in zip(before + after, operand.dims[: len(before)] + operand.dims[end:], strict=True):
            lengths.setdefault(index, []).append(dim)
    if not arrow:
        output = "..." + "".join(sorted(index for index in lengths if written.count(index) == 1))
    before, dots, after = output.partition("...")
    first, last = ([_broadcast_dim(tuple(lengths[index])) for index in part] for part in (before, after))
    return tensor(node[0].dtype, (*first, *(broadcast(spanned) if dots else ()), *last))


def recurrent(node: Operation) -> list[Facts]:
    first, second, _ = node[0].shape or (None,) * 3
    width = node.attrs.get("hidden_size") or node[2].dims[-1]
    directions = 2 if node.attrs.get("direction") == "bidirectional" else 1
    steps: Shape
    state: Shape
    if node.attrs.get("layout"):
        steps, state = (first, second, directions, width), (first, directions, width)
    else:
        steps, state = (first, directions, second, width), (directions, second, width)
    return [tensor(node[0].dtype, shape) for shape in (steps, state, state)]


def reduction(node: Operation) -> Facts:
    data = node[0].dims
    is_index = node.op.startswith("Arg")
    dtype, keep = "int64" if is_index else node[0].dtype, node.integer("keepdims", 1)
    axes = [node.integer("axis", 0)] if is_index else node.vector(1, "axes")
    if not axes and node.attrs.get("noop_with_empty_axes"):
        return same(node)
    if axes and not all(isinstance(axis, int) for axis in axes):
        return tensor(dtype, [None] * (len(data) - (0 if keep else len(axes))))
    reduced = {range(len(data))[axis] for axis in axes or range(len(data))}
    shape = [1 if axis in reduced else dim for axis, dim in enumerate(data) if keep or axis not in reduced]
    if node.op in _REDUCED_WITH and len(reduced) == len(data) and node[0].contents:
        return tensor(
            dtype, shape, [reduce(partial(folded, _REDUCED_WITH[node.op], dtype), node[0].contents)]
        )
    return tensor(dtype, shape)


def _top_k(node: Operation) -> list[Facts]:
    shape, axis = list(node[0].dims), node.integer("axis", -1)
    count = node.attrs["k"] if "k" in node.attrs else node.scalar(1)
    if isinstance(count, int) and isinstance(size := shape[axis], int) and count > size:
        raise MisfitError(f"it takes the top {count} of {size}")
    shape[axis] = count
    return [tensor(dtype, shape) for dtype in (node[0].dtype, "int64")]


def _range(node: Operation) -> Facts:
    dtype, bounds = node[0].dtype, [node.scalar(slot) for slot in range(3)]
    if dtype in FLOATS and all(isinstance(number, float) for number in bounds):
        start, limit, step = bounds
        return tensor(dtype, [max(math.ceil(folded("Sub", dtype, limit, start) / step), 0)])
    if dtype in FLOATS:
        # Whole bounds, such as a size that was cast, count as they do for integers.
        floors, ceilings = (
            [cast(folded(op, dtype, it), "int64") for it in bounds] for op in ("Floor", "Ceil")
        )
        bounds = floors if floors == ceilings else [None] * 3
    start, limit, step = bounds
    if not isinstance(step, int) or step == 0:
        return tensor(dtype, [None])
    count = dims.maximum(dims.divide_up(dims.subtract(limit, start), step), 0)
    if isinstance(count, int) and is_small((count,)) and dtype in INTEGERS:
        return tensor(dtype, [count], (dims.add(start, turn * step) for turn in range(count)))
    return tensor(dtype, [count])


def _unique(node: Operation) -> list[Facts]:
    shape: list[Dim] = list(node[0].dims) if "axis" in node.attrs else [None]
    shape[node.integer("axis", 0)] = None
    return [tensor(node[0].dtype, shape), *[tensor("int64", [None])] * 3]


def _mel_weight_matrix(node: Operation) -> Facts:
    bins, length = node.scalar(0), node.scalar(1)
    return tensor(dtype_name(node.integer("output_datatype", 1)), [dims.add(dims.divide(length, 2), 1), bins])


RULES: dict[str, Rule] = by_name(
    {
        f"""Add Sub Mul Div Pow Mod Neg Abs Max Min Sum Mean Where Floor Ceil Round Sqrt Reciprocal Relu
            BitwiseAnd BitwiseOr BitwiseXor BitShift {COMPARISONS}""": elementwise,
        """LeakyRelu PRelu Elu Selu Celu Gelu Mish Swish Sigmoid HardSigmoid HardSwish Softplus Softsign Tanh
            Erf Exp Log Sin Cos Tan Atan Sign Softmax LogSoftmax LRN InstanceNormalization GroupNormalization
            LpNormalization Trilu ScatterElements RotaryEmbedding BitwiseNot MemcpyFromHost MemcpyToHost
            Affine ImageScaler ParametricSoftplus Scale ScaledTanh""": same,
        "Clip": _clip,
        "CumSum": _cumulative_sum,
        "BatchNormalization": _batch_normalization,
        "LayerNormalization SimplifiedLayerNormalization RMSNormalization": _layer_normalization,
        # The mask's dtype depends on the opset.
        "Dropout": lambda node: [
            same(node),
            Facts("bool" if node.opset >= 10 else node[0].dtype, node[0].shape),
        ],
        "Cast CastLike": _cast,
        "RandomNormalLike RandomUniformLike": _random_like,
        "QuantizeLinear": quantize,
        "DequantizeLinear": dequantize,
        "DynamicQuantizeLinear": lambda node: [
            Facts("uint8", node[0].shape),
            tensor("float32", ()),
            tensor("uint8", ()),
        ],
        "MatMul MatMulInteger": matmul,
        "QLinearMatMul": lambda node: matmul(node.taking(0, 3))._replace(dtype=node[7].dtype),
        "Gemm": gemm,
        "Einsum": _einsum,
        "RNN GRU LSTM": recurrent,
        """ReduceMean ReduceSum ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum
            ReduceLogSumExp ArgMax ArgMin""": reduction,
        "TopK": _top_k,
        "Range": _range,
        # These are rare, but the library gets them wrong.
        "Unique": _unique,
        "MelWeightMatrix": _mel_weight_matrix,
        "CausalConvWithState": lambda node: [same(node), tensor(node[0].dtype, (*node[0].dims[:2], None))],
    }
)
