"""Rules for onnxruntime's own operators, which its optimizer and its quantizers put into a model."""

from dataclasses import replace

from opscope.formats.onnx.inference import arithmetic, movement, windows
from opscope.formats.onnx.inference.arithmetic import same
from opscope.formats.onnx.inference.facts import NOTHING, Facts, NotKnownError, Operation, Rule, tensor
from opscope.ir import Dim, Shape, dims
from opscope.operators.table import by_name


def _as(op: str, rule: Rule, *slots: int, dtype_slot: int | None = None) -> Rule:
    """The standard operator `op` on the operands in `slots`, in either layout."""

    def apply(node: Operation) -> Facts:
        plain = replace(node.taking(*slots), op=op)
        is_last = node.op.startswith("Nhwc") or node.attrs.get("channels_last")
        if is_last:
            plain.inputs = (_channels_first(plain[0]), *plain.inputs[1:])
        found = rule(plain)
        result = found[0] if isinstance(found, list) else found
        shape = (result.dims[0], *result.dims[2:], result.dims[1]) if is_last else result.shape
        return Facts(result.dtype if dtype_slot is None else node[dtype_slot].dtype, shape)

    return apply


def _channels_first(facts: Facts) -> Facts:
    return Facts(facts.dtype, (facts.dims[0], facts.dims[-1], *facts.dims[1:-1]))


def _fused_matmul(node: Operation) -> Facts:
    operands = []
    for slot, side in enumerate("AB"):
        shape = node[slot].dims
        if node.attrs.get(f"transBatch{side}"):
            shape = (*shape[1:-1], shape[0], shape[-1])
        if node.attrs.get(f"trans{side}") and len(shape) > 1:
            shape = (*shape[:-2], shape[-1], shape[-2])
        operands.append(Facts(node[slot].dtype, shape))
    return arithmetic.matmul(replace(node, inputs=tuple(operands)))


def _quantized_gemm(node: Operation) -> Facts:
    dtype = node[8].dtype if node.has(8) else "float32"
    return arithmetic.gemm(node.taking(0, 3))._replace(dtype=dtype)


def _packed_matmul(node: Operation, columns: str = "N") -> Facts:
    return tensor(node[0].dtype, (*node[0].dims[:-1], node.integer(columns, -1)))


def _gather_blocks(node: Operation) -> Facts:
    data = list(node[0].dims)
    if node[0].dtype == "uint8":
        data[-1] = dims.multiply(data[-1], 8 // node.integer("bits", 4))
    axis = range(len(data))[node.integer("gather_axis", 0)]
    return tensor(node[2].dtype, (*data[:axis], *node[1].dims, *data[axis + 1 :]))


def _skip_normalization(node: Operation) -> list[Facts]:
    statistics = tensor("float32", (*node[0].dims[:-1], 1))
    return [same(node), statistics, statistics, same(node)]


def _embedding(node: Operation) -> list[Facts]:
    dtype = "float32" if node.op.startswith("Q") else node[2].dtype
    result = tensor(dtype, (*node[0].dims, node[2].dims[1]))
    return [result, tensor("int32", node[0].dims[:1]), result]


def _cache_length(node: Operation, past: Shape | None, new: Dim) -> Dim:
    if past is None:
        return new
    return past[-2] if node.attrs.get("past_present_share_buffer") else dims.add(past[-2], new)


def _projecting_attention(node: Operation) -> list[Facts]:
    batch, length, _ = node[0].dims
    dtype, past_slot = (node[2].dtype, 8) if node.op == "QAttention" else (node[0].dtype, 4)
    widths = node.integers("qkv_hidden_sizes", [])
    width, heads = widths[2] if widths else dims.divide(node[1].dims[1], 3), node.integer("num_heads", 0)
    total = _cache_length(node, node[past_slot].dims if node.has(past_slot) else None, length)
    present = tensor(dtype, (2, batch, heads, total, dims.divide(width, heads)))
    return [tensor(dtype, (batch, length, width)), present]


def _multi_head_attention(node: Operation) -> list[Facts]:
    query, heads, dtype = node[0].dims, node.integer("num_heads", 0), node[0].dtype
    width = dims.multiply(heads, query[4]) if len(query) == 5 else query[2]
    value_width, new = width, query[1]
    if node.has(2):
        value = node[2].dims
        value_width = dims.multiply(value[1], value[3]) if len(value) == 4 else value[2]
        new = value[-2]
    elif node.has(1):
        new = node[1].dims[1]
    # With a length of the past as an operand, the cache is updated in place.
    total = (
        node[6].dims[-2] if node.has(8) else _cache_length(node, node[6].dims if node.has(6) else None, new)
    )
    caches = [tensor(dtype, (query[0], heads, total, dims.divide(it, heads))) for it in (width, value_width)]
    return [tensor(dtype, (*query[:2], value_width)), *caches]


def _group_query_attention(node: Operation) -> list[Facts]:
    batch, length, width = node[0].dims
    heads, shared = node.integer("num_heads", 0), node.integer("kv_num_heads", 0)
    head_width = dims.divide(width, heads if node.has(1) else heads + 2 * shared)
    past = node[3].shape if node.has(3) else (batch, shared, 0, head_width)
    # A cache that is longer than all the tokens is updated in place.
    total = None if past is None else dims.maximum(past[2], node.scalar(6))
    cache = NOTHING if past is None else tensor(node[3].dtype or node[0].dtype, (*past[:2], total, past[3]))
    return [tensor(node[0].dtype, (batch, length, dims.multiply(head_width, heads))), cache, cache]


def _quantized_lstm(node: Operation) -> list[Facts]:
    return arithmetic.recurrent(node.taking(0))


def _reordered_input(node: Operation) -> Facts:
    data = (_channels_first(node[0]) if node.attrs.get("channels_last") else node[0]).dims
    # The channels are padded to a block of 4, 8 or 16, as suits the processor.
    is_whole = isinstance(data[1], int) and data[1] % 16 == 0
    return tensor(node[0].dtype, (data[0], data[1] if is_whole else None, *data[2:]))


def _reordered_output(node: Operation) -> Facts:
    batch, _, *sides = node[0].dims
    channels = node.integer("channels", -1)
    shape = (batch, *sides, channels) if node.attrs.get("channels_last") else (batch, channels, *sides)
    return tensor(node[0].dtype, shape)


def _quantized_concat(node: Operation) -> Facts:
    if len(node.inputs) < 5:
        raise NotKnownError
    return movement.concat(node.taking(*range(2, len(node.inputs), 3)))._replace(dtype=node[1].dtype)


RULES: dict[str, Rule] = by_name(
    {
        """Gelu FastGelu QuickGelu BiasGelu BiasSoftmax BiasAdd RotaryEmbedding GroupNorm MoE QMoE Trilu
            QLinearSigmoid QLinearLeakyRelu QLinearSoftmax""": same,
        "QuantizeLinear": arithmetic.quantize,
        "DequantizeLinear": arithmetic.dequantize,
        "FusedConv": _as("Conv", windows.convolution, 0, 1),
        "QLinearConv": _as("Conv", windows.convolution, 0, 3, dtype_slot=7),
        "NhwcMaxPool": _as("MaxPool", windows.pool, 0),
        "QLinearAveragePool": _as("AveragePool", windows.pool, 0),
        "QLinearGlobalAveragePool": _as("GlobalAveragePool", windows.pool, 0),
        "QLinearAdd QLinearMul": _as("Add", arithmetic.elementwise, 0, 3),
        "QLinearWhere": _as("Where", arithmetic.elementwise, 0, 1, 4),
        "QLinearReduceMean": _as("ReduceMean", arithmetic.reduction, 0),
        "QLinearConcat": _quantized_concat,
        "FusedGemm": arithmetic.gemm,
        "QGemm": _quantized_gemm,
        "FusedMatMul FusedMatMulActivation TransposeMatMul GemmFastGelu DynamicQuantizeMatMul": _fused_matmul,
        "MatMulIntegerToFloat": _as("MatMul", arithmetic.matmul, 0, 1, dtype_slot=2),
        "MatMulNBits MatMulBnb4": _packed_matmul,
        "MatMulNBitsMlp": lambda node: [_packed_matmul(node), same(node)],
        "MatMulNBitsQkv": lambda node: [
            *(_packed_matmul(node, it) for it in ("Nq", "Nkv", "Nkv")),
            same(node),
        ],
        "GatherBlockQuantized": _gather_blocks,
        "SkipLayerNormalization SkipSimplifiedLayerNormalization": _skip_normalization,
        "EmbedLayerNormalization QEmbedLayerNormalization": _embedding,
        "Attention QAttention": _projecting_attention,
        "MultiHeadAttention": _multi_head_attention,
        "GroupQueryAttention": _group_query_attention,
        "DynamicQuantizeLSTM": _quantized_lstm,
    }
)

# The layout in which channels come in blocks.
BLOCKED_DOMAIN = "com.microsoft.nchwc"
BLOCKED_RULES: dict[str, Rule] = by_name(
    {
        "Conv": windows.convolution,
        "MaxPool AveragePool GlobalMaxPool GlobalAveragePool": windows.pool,
        "Upsample": windows.resize,
        "ReorderInput": _reordered_input,
        "ReorderOutput": _reordered_output,
    }
)
