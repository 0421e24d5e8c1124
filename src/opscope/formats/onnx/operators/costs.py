"""Multiply-accumulates of ONNX's and onnxruntime's operators, and the weights that they pack."""

from opscope.formats.onnx.operators.attrs import channels_last, opset, weight_slot
from opscope.ir.polynomial import Polynomial
from opscope.operators import formulas
from opscope.operators.reading import Reading, UnknownError, fixed, require, size
from opscope.operators.table import Formula, by_name


def _convolution(op: Reading) -> Polynomial:
    return formulas.convolution(op, -1 if channels_last(op) else 1, weight_slot(op))


def _matmul(op: Reading, right: int = 1) -> Polynomial:
    if op.flag("transBatchA") or op.flag("transBatchB"):
        raise UnknownError("its batch axes are transposed")
    return formulas.matmul(op, 0, right, op.flag("transA"), op.flag("transB"))


def _matrix(op: Reading, columns: str = "N") -> Polynomial:
    return size(op.integer("K"), op.integer(columns))


def _rows(op: Reading) -> Polynomial:
    return size(*op.shape(0, 1)[:-1])


def _past(op: Reading, slot: int) -> Polynomial:
    return size(op.dim(slot, -2)) if op.has(slot) else Polynomial()


def _keys(op: Reading, new: int | str | None, past_slot: int) -> Polynomial:
    """A cache that is updated in place has one length before and after, and all of it is counted."""
    present = op.node.outputs[1].shape if len(op.node.outputs) > 1 else None
    if op.has(past_slot) and present is not None and present == op.shape(past_slot):
        return _past(op, past_slot)
    return size(new) + _past(op, past_slot)


def _standard_attention(op: Reading) -> Polynomial:
    query, keys = op.shape(0, 3), size(op.dim(1, -2)) + _past(op, 4)
    if len(query) == 4:
        return formulas.attention(query[:-1], keys, query[-1], op.dim(2, -1))
    [values] = fixed([op.dim(2, -1)])
    heads, shared_heads = op.integer("q_num_heads"), op.integer("kv_num_heads")
    require(shared_heads > 0)
    return formulas.attention(query[:-1], keys, query[-1], values // shared_heads * heads)


def _projecting_attention(op: Reading, past_slot: int) -> Polynomial:
    """onnxruntime's Attention, which also makes its queries, keys and values."""
    [width] = fixed([op.dim(1, 1)])
    widths = op.integers("qkv_hidden_sizes", [width // 3] * 3)
    require(len(widths) == 3)
    keys = _keys(op, op.dim(0, 1), past_slot)
    return formulas.dense(op) + formulas.attention(op.shape(0, 3)[:-1], keys, widths[0], widths[2])


def _attention(op: Reading) -> Polynomial:
    return _projecting_attention(op, 4) if op.node.domain == "com.microsoft" else _standard_attention(op)


def _multi_head_attention(op: Reading) -> Polynomial:
    query = op.shape(0, 3)
    if len(query) == 5:
        # Packed as (batch, sequence, heads, 3, width).
        return formulas.attention(query[:3], _keys(op, query[1], 6), query[4], query[4])
    keys = _keys(op, op.dim(1, 2 if len(op.shape(1)) == 4 else 1), 6)
    if not op.has(2):
        return formulas.attention(query[:2], keys, query[2], query[2])
    value = op.shape(2, 3)
    [heads, width] = fixed([value[1] if len(value) == 4 else 1, value[-1]])
    return formulas.attention(query[:2], keys, query[2], heads * width)


def _group_query_attention(op: Reading) -> Polynomial:
    query = op.shape(0, 3)
    width = query[2]
    if not op.has(1):
        # Queries, keys and values are packed side by side.
        heads, shared_heads = op.integer("num_heads"), op.integer("kv_num_heads")
        require(heads > 0 and shared_heads > 0)
        width = fixed([width])[0] * heads // (heads + 2 * shared_heads)
    keys = _keys(op, op.dim(1 if op.has(1) else 0, 1), 3)
    return formulas.attention(query[:2], keys, width, width)


def _expert_weights(op: Reading, slot: int) -> Polynomial:
    """All the experts' weights in one slot of MoE or QMoE."""
    stored = size(*op.shape(slot, 3))
    if op.node.op == "MoE":
        return stored
    bits = op.integer(f"fc{slot // 3 + 1}_expert_weight_bits", op.integer("expert_weight_bits", 4))
    require(bits > 0)
    return (stored * 8).divided_up(bits)


def _experts(op: Reading) -> Polynomial:
    slots = (2, 4, 6) if op.node.op == "MoE" else (2, 5, 8)
    [experts] = fixed([op.dim(2, 0)])
    require(experts > 0)
    weights = sum((_expert_weights(op, slot) for slot in slots if op.has(slot)), Polynomial())
    return _rows(op) * weights.divided_up(experts) * size(op.integer("k", 1))


def _gathered_weights(op: Reading) -> Polynomial:
    bits = op.integer("bits", 4) if op.operand(0).dtype == "uint8" else 8
    require(bits > 0)
    return (size(*op.shape(0)) * 8).divided_up(bits)


def _listed(op: Reading, name: str) -> list[float]:
    items = op.node.attrs.get(name)
    require(isinstance(items, list) and bool(items))
    return list(items or ())


def _scan_length(op: Reading) -> Polynomial:
    first = len(op.node.inputs) - op.integer("num_scan_inputs")
    axes = op.integers("scan_input_axes", [0])
    # Opset 8 also scans over a batch, with a length for each member.
    require(first >= 0 and bool(axes) and opset(op.model) > 8)
    return size(op.dim(first, axes[0]))


def _loop_length(op: Reading) -> Polynomial:
    if op.has(1):
        require(bool(op.integer("", slot=1)) and _keeps_going(op))
    return size(op.integer("", slot=0))


def _keeps_going(op: Reading) -> bool:
    """Whether the body hands on the condition that the loop began with, as an exported `for` does."""
    body = op.node.regions.get("body")
    if body is None or len(body.inputs) < 2 or not body.outputs:
        return False
    condition = body.outputs[0]
    if condition.producer.op == "Identity":
        condition = Reading(op.model, condition.producer).operand(0)
    return condition in (body.inputs[1], op.operand(1))


MACS: dict[str, Formula] = by_name(
    {
        "Conv ConvInteger QLinearConv DeformConv FusedConv NhwcConv NhwcFusedConv": _convolution,
        "CausalConvWithState": _convolution,
        "ConvTranspose ConvTransposeWithDynamicPads": lambda op: formulas.transposed_convolution(
            op, -1 if channels_last(op) else 1
        ),
        """MatMul Gemm MatMulInteger MatMulInteger16 MatMulIntegerToFloat DynamicQuantizeMatMul FusedGemm
            FusedMatMul FusedMatMulActivation TransposeMatMul GemmFastGelu GemmFloat8""": _matmul,
        "QLinearMatMul QGemm": lambda op: _matmul(op, right=3),
        "MatMulNBits MatMulBnb4": lambda op: _rows(op) * _matrix(op),
        "MatMulNBitsMlp": lambda op: _rows(op) * _matrix(op) * 2,
        "MatMulNBitsQkv": lambda op: _rows(op) * (_matrix(op, "Nq") + _matrix(op, "Nkv") * 2),
        "MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight": lambda op: size(
            *op.shape(0), op.dim(1, 0)
        ),
        "GroupedMatMul": lambda op: size(*op.shape(2), *op.shape(1, 3)[1:]),
        "MoE QMoE": _experts,
        "Einsum": lambda op: formulas.einsum(
            op.text("equation"), [op.shape(slot) for slot in range(len(op.node.inputs))]
        ),
        "RNN GRU LSTM DynamicQuantizeLSTM": lambda op: formulas.dense(op, (1, 2)),
        "LinearClassifier": lambda op: size(*op.shape(0), len(_listed(op, "intercepts"))),
        "LinearRegressor": lambda op: size(*op.shape(0), op.integer("targets", 1)),
        "Attention": _attention,
        "FlexAttention": lambda op: formulas.attention(
            op.shape(0, 4)[:3], size(op.dim(1, 2)), op.dim(0, 3), op.dim(2, 3)
        ),
        "QAttention": lambda op: _projecting_attention(op, 8),
        "MultiHeadAttention": _multi_head_attention,
        "GroupQueryAttention": _group_query_attention,
    }
)

PACKED: dict[str, dict[int, Formula]] = {
    "MatMulNBits": {1: _matrix},
    "MatMulBnb4": {1: _matrix},
    "MatMulNBitsMlp": {3: _matrix, 6: _matrix},
    "MatMulNBitsQkv": {
        3: lambda op: _matrix(op, "Nq"),
        **dict.fromkeys((6, 9), lambda op: _matrix(op, "Nkv")),
    },
    "MatMulBlockQuantizedFp4Weight": {1: lambda op: size(*op.shape(1), 2)},
    "GatherBlockQuantized": {0: _gathered_weights},
    "QMoE": {
        2: lambda op: _expert_weights(op, 2),
        5: lambda op: _expert_weights(op, 5),
        8: lambda op: _expert_weights(op, 8),
    },
}

_TREE_WEIGHTS = ("nodes_values", "class_weights", "target_weights", "base_values")
# A list of floats holds float32. The forms that are tensors are there to hold float64.
WEIGHT_ATTRIBUTES: dict[str, dict[str, int]] = by_name(
    {
        "LinearClassifier LinearRegressor": {"coefficients": 4, "intercepts": 4},
        "SVMClassifier SVMRegressor": dict.fromkeys(
            ("support_vectors", "coefficients", "rho", "prob_a", "prob_b"), 4
        ),
        "TreeEnsembleClassifier TreeEnsembleRegressor": {
            **dict.fromkeys(_TREE_WEIGHTS, 4),
            **{f"{name}_as_tensor": 8 for name in _TREE_WEIGHTS},
        },
        "TreeEnsemble": {"nodes_splits": 0, "leaf_weights": 0},
    }
)

TRIPS: dict[str, Formula] = {"Scan": _scan_length, "Loop": _loop_length}
