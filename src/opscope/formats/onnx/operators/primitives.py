"""ONNX's operators and onnxruntime's in the shared vocabulary."""

from contextlib import suppress
from typing import ClassVar

from opscope.formats.onnx.operators.attrs import ATTRS, weight_slot
from opscope.ir import Dim, Value
from opscope.operators.reading import Reading, UnknownError, fixed, require
from opscope.operators.table import by_name
from opscope.operators.vocabulary import Experts, Heads, Operand, Vocabulary, Word, spelled

_SPELLED = spelled(
    identity="Identity MemcpyFromHost MemcpyToHost",
    cast="Cast CastLike",
    reshape="Reshape Flatten Squeeze Unsqueeze ExpandDims",
    transpose="Transpose",
    expand="Expand",
    quantize="QuantizeLinear DynamicQuantizeLinear QuantizeWithOrder QuantizeBFP",
    dequantize="DequantizeLinear DequantizeWithOrder DequantizeBFP DequantizePacked",
    concat="Concat QLinearConcat ConcatFromSequence",
    split="Split SplitToSequence",
    slice="Slice SequenceAt",
    gather="Gather GatherElements GatherND",
    scatter="Scatter ScatterElements ScatterND TensorScatter",
    pad="Pad",
    resize="Resize Upsample",
    repeat="Tile",
    triangle="Trilu",
    one_hot="OneHot",
    nonzero="NonZero",
    fill="ConstantOfShape",
    range="Range",
    shape="Shape Size",
    add="Add Sum QLinearAdd",
    sub="Sub",
    mul="Mul QLinearMul",
    div="Div",
    neg="Neg",
    pow="Pow",
    sqrt="Sqrt",
    reciprocal="Reciprocal",
    exp="Exp",
    log="Log",
    erf="Erf",
    sin="Sin",
    cos="Cos",
    abs="Abs",
    maximum="Max",
    minimum="Min",
    where="Where QLinearWhere",
    equal="Equal",
    less="Less",
    less_equal="LessOrEqual",
    greater="Greater",
    greater_equal="GreaterOrEqual",
    compare="IsNaN IsInf",
    and_="And",
    or_="Or",
    not_="Not",
    relu="Relu",
    leaky_relu="LeakyRelu QLinearLeakyRelu",
    prelu="PRelu",
    elu="Elu",
    selu="Selu",
    gelu="Gelu BiasGelu FastGelu QOrderedGelu",
    mish="Mish",
    sigmoid="Sigmoid QLinearSigmoid",
    tanh="Tanh",
    hardsigmoid="HardSigmoid",
    hardswish="HardSwish",
    softplus="Softplus",
    glu="GeGLU SwiGLU BiasSplitGelu",
    softmax="Softmax QLinearSoftmax BiasSoftmax",
    log_softmax="LogSoftmax",
    mean="ReduceMean QLinearReduceMean",
    sum="ReduceSum",
    max="ReduceMax",
    length="ReduceL2",
    topk="TopK",
    argmax="ArgMax",
    cumsum="CumSum",
    matmul="""MatMul MatMulInteger MatMulInteger16 QLinearMatMul FusedMatMul TransposeMatMul
        MatMulIntegerToFloat""",
    linear="Gemm FusedGemm QGemm GemmFastGelu MatMulNBits MatMulBnb4 DynamicQuantizeMatMul",
    einsum="Einsum",
    conv="""Conv ConvInteger QLinearConv FusedConv NhwcConv NhwcFusedConv ConvTranspose QLinearConvTranspose
        ConvTransposeWithDynamicPads""",
    pool="""AveragePool MaxPool LpPool GlobalAveragePool GlobalMaxPool GlobalLpPool NhwcMaxPool
        QLinearAveragePool QLinearGlobalAveragePool""",
    embedding="TorchEmbedding GatherBlockQuantized",
    layernorm="LayerNormalization QOrderedLayerNormalization",
    rmsnorm="RMSNormalization SimplifiedLayerNormalization",
    batchnorm="BatchNormalization",
    groupnorm="GroupNormalization GroupNorm",
    instancenorm="InstanceNormalization",
    add_layernorm="SkipLayerNormalization",
    add_rmsnorm="SkipSimplifiedLayerNormalization",
    embedding_layernorm="EmbedLayerNormalization QEmbedLayerNormalization",
    lstm="LSTM DynamicQuantizeLSTM",
    gru="GRU",
    rnn="RNN",
    dot_product="""MultiHeadAttention GroupQueryAttention DecoderMaskedMultiHeadAttention PagedAttention
        PackedMultiHeadAttention SparseAttention""",
    attention="QAttention PackedAttention DecoderMaskedSelfAttention LongformerAttention DecoderAttention",
    rotary="RotaryEmbedding MRotaryEmbedding GemmaRotaryEmbedding",
    moe="MoE QMoE",
    grouped_matmul="GroupedMatMul",
)
_SLOTS: dict[str, tuple[int, ...]] = by_name(
    {
        "QLinearMatMul": (0, 3),
        "QLinearSigmoid QLinearLeakyRelu QLinearSoftmax QLinearReduceMean": (0,),
        "QLinearConv QLinearConvTranspose": (0, 3, 8),
        "QGemm": (0, 3, 6),
        "QLinearWhere": (0, 1, 4),
        "MatMulInteger ConvInteger MatMulBnb4 GatherBlockQuantized": (0, 1),
        "MatMulIntegerToFloat": (0, 1, 6),
        "DynamicQuantizeMatMul": (0, 1, 4),
        "MatMulNBits": (0, 1, 5),
        "MultiHeadAttention": (0, 1, 2, 5),
        "GroupQueryAttention PagedAttention SparseAttention": (0, 1, 2),
    }
)
# x · sigmoid(alpha · x) is SiLU with an alpha of 1, and approximates GELU with this one.
_GELU_ALPHA = 1.702


def _dropout(op: Reading) -> str:
    return "dropout" if op.has(2) and op.integer("", slot=2) else "identity"


def _clip(op: Reading) -> str:
    with suppress(UnknownError):
        return "relu6" if ATTRS["Clip"]["Cap"](op) == 6 else "clip"
    return "clip"


def _swish(alpha: float) -> str:
    return "silu" if alpha == 1 else "gelu" if abs(alpha - _GELU_ALPHA) < 1e-3 else ""


def _has_projections(op: Reading) -> bool:
    return op.node.domain == "com.microsoft" and _SPELLED.get(op.node.op) != "dot_product"


def _dequantized(op: Reading, slot: int) -> Operand:
    """A single stored number is given as the real one. Its scale and zero point follow it."""
    value = op.find(slot)
    if value is not None and value.shape in ((), (1,)):
        with suppress(UnknownError):
            return (op.number("", slot=slot) - op.number("", 0, slot=slot + 2)) * op.number("", slot=slot + 1)
    return value


def _share(width: Dim, parts: Dim) -> Dim:
    return width // parts if isinstance(width, int) and isinstance(parts, int) and parts > 0 else None


class OnnxVocabulary(Vocabulary):
    words: ClassVar[dict[str, Word]] = {
        **_SPELLED,
        "Dropout": _dropout,
        "Clip": _clip,
        "LpNormalization": lambda op: "l2norm" if op.integer("p", 2) == 2 else "",
        "QuickGelu": lambda op: _swish(op.number("alpha", _GELU_ALPHA)),
        "Swish": lambda op: _swish(op.number("alpha", 1)),
        "Attention": lambda op: "attention" if _has_projections(op) else "dot_product",
    }

    def operands(self, op: Reading, word: str) -> list[Operand]:
        slots = _SLOTS.get(op.node.op)
        if op.node.op in ("QLinearAdd", "QLinearMul"):
            return [_dequantized(op, 0), _dequantized(op, 3)]
        return [*op.node.inputs] if slots is None else [op.find(slot) for slot in slots]

    def activation(self, op: Reading) -> str:
        if op.node.op == "GemmFastGelu":
            return "gelu"
        if "Fused" not in op.node.op:
            return ""
        name = op.text("activation", "")
        if name == "Clip":
            return "relu6" if op.numbers("activation_params", []) == [0, 6] else "clip"
        return str(_SPELLED.get(name, ""))

    def axes(self, op: Reading) -> list[int]:
        return op.integers("axes", slot=1)

    def slope(self, op: Reading) -> float:
        require(op.number("beta", 0.5) == 0.5)
        return op.number("alpha", 0.2)

    def is_weight_transposed(self, op: Reading) -> bool:
        return op.flag("transB")

    def features(self, op: Reading, weight: Value) -> tuple[int, int]:
        return (op.integer("K"), op.integer("N")) if op.given("K") else super().features(op, weight)

    def window(self, op: Reading) -> list[int]:
        if op.given("kernel_shape"):
            return op.integers("kernel_shape")
        weight = op.shape(weight_slot(op), 3)
        return fixed(weight[1:-1] if op.node.op == "NhwcConv" else weight[2:])

    def heads(self, op: Reading) -> Heads:
        query, key = (value.shape or () if (value := op.find(slot)) else () for slot in (0, 1))
        is_causal = op.flag("is_causal") or op.flag("unidirectional")
        is_causal |= op.flag("causal", op.node.op in ("GroupQueryAttention", "PagedAttention"))
        window = max(0, op.integer("local_window_size", 0)) or None
        if not op.given("num_heads") and len(query) == len(key) == 4:
            return Heads(query[1], key[1], query[3], is_causal, window)
        count = op.integer("num_heads" if op.given("num_heads") else "q_num_heads")
        for_keys = op.integer("kv_num_heads", count)
        if _has_projections(op):
            widths = op.integers("qkv_hidden_sizes", [])
            size = _share(widths[0], count) if widths else _share(key[-1], 3 * count) if key else None
        else:
            # With no key, the first operand holds all three.
            size = (
                _share(query[-1], count if op.has(1) else count + 2 * for_keys) if len(query) == 3 else None
            )
        return Heads(count, for_keys, size, is_causal, window)

    def projects_result(self, op: Reading) -> bool:
        return False

    def experts(self, op: Reading) -> Experts:
        [count] = fixed([op.dim(2, 0)])
        require(count > 0)
        weights = tuple(value for value in op.node.inputs[2:] if value is not None)
        return Experts(count, op.integer("k", 1), weights)
