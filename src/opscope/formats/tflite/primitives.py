"""TFLite's operators and Circle's in the shared vocabulary."""

from typing import ClassVar

from opscope.operators.reading import Reading, fixed
from opscope.operators.vocabulary import Operand, Vocabulary, Word, spelled

_SPELLED = spelled(
    identity="DENSIFY",
    cast="CAST STABLEHLO_CONVERT",
    reshape="RESHAPE SQUEEZE EXPAND_DIMS STABLEHLO_RESHAPE",
    transpose="TRANSPOSE STABLEHLO_TRANSPOSE",
    expand="BROADCAST_TO STABLEHLO_BROADCAST_IN_DIM",
    quantize="QUANTIZE FAKE_QUANT",
    dequantize="DEQUANTIZE",
    concat="CONCATENATION PACK STABLEHLO_CONCATENATE",
    split="SPLIT SPLIT_V UNPACK",
    slice="SLICE STRIDED_SLICE STABLEHLO_SLICE",
    gather="GATHER GATHER_ND",
    scatter="SCATTER_ND DYNAMIC_UPDATE_SLICE",
    pad="PAD PADV2 MIRROR_PAD",
    resize="RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    repeat="TILE",
    flip="REVERSE_V2",
    one_hot="ONE_HOT",
    nonzero="WHERE",
    fill="FILL ZEROS_LIKE",
    range="RANGE",
    shape="SHAPE RANK",
    add="ADD ADD_N STABLEHLO_ADD",
    sub="SUB STABLEHLO_SUBTRACT",
    mul="MUL STABLEHLO_MULTIPLY",
    div="DIV STABLEHLO_DIVIDE",
    neg="NEG",
    pow="POW",
    square="SQUARE",
    sqrt="SQRT",
    rsqrt="RSQRT",
    exp="EXP",
    log="LOG",
    sin="SIN",
    cos="COS",
    abs="ABS",
    maximum="MAXIMUM",
    minimum="MINIMUM",
    clip="RELU_N1_TO_1 RELU_0_TO_1",
    squared_difference="SQUARED_DIFFERENCE",
    where="SELECT SELECT_V2",
    equal="EQUAL",
    less="LESS",
    less_equal="LESS_EQUAL",
    greater="GREATER",
    greater_equal="GREATER_EQUAL",
    compare="NOT_EQUAL",
    and_="LOGICAL_AND",
    or_="LOGICAL_OR",
    not_="LOGICAL_NOT",
    relu="RELU",
    relu6="RELU6",
    leaky_relu="LEAKY_RELU",
    prelu="PRELU",
    elu="ELU",
    gelu="GELU",
    sigmoid="LOGISTIC",
    tanh="TANH",
    hardswish="HARD_SWISH",
    softmax="SOFTMAX",
    log_softmax="LOG_SOFTMAX",
    mean="MEAN",
    sum="SUM",
    max="REDUCE_MAX",
    topk="TOPK_V2",
    argmax="ARG_MAX",
    cumsum="CUMSUM",
    matmul="BATCH_MATMUL",
    linear="FULLY_CONNECTED",
    conv="CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV CONV_3D CONV_3D_TRANSPOSE",
    pool="AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    embedding="EMBEDDING_LOOKUP",
    l2norm="L2_NORMALIZATION",
    rmsnorm="RMS_NORM",
    instancenorm="INSTANCE_NORM",
    lstm="LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM",
    gru="GRU",
    rnn="RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN",
    attention="ATTENTION",
    rotary="ROPE",
)
_SLOTS = {
    "TRANSPOSE_CONV": (2, 1, 3),
    "CONV_3D_TRANSPOSE": (2, 1, 3),
    "EMBEDDING_LOOKUP": (1, 0),
    "SPLIT": (1,),
}


class TfliteVocabulary(Vocabulary):
    words: ClassVar[dict[str, Word]] = _SPELLED

    def operands(self, op: Reading, word: str) -> list[Operand]:
        slots = _SLOTS.get(op.node.op)
        return [*op.node.inputs] if slots is None else [op.find(slot) for slot in slots]

    def activation(self, op: Reading) -> str:
        name = op.text("fused_activation_function", "NONE")
        return "" if name == "NONE" else str(_SPELLED.get(name, name))

    def axes(self, op: Reading) -> list[int]:
        return op.integers("", slot=1)

    def bounds(self, op: Reading) -> tuple[float, float]:
        return (0, 1) if op.node.op == "RELU_0_TO_1" else (-1, 1)

    def is_weight_transposed(self, op: Reading) -> bool:
        return op.node.op == "FULLY_CONNECTED" or op.flag("adj_y") or op.flag("adjoint_rhs")

    def window(self, op: Reading) -> list[int]:
        return fixed(op.shape(1)[:3] if "3D" in op.node.op else op.shape(1)[1:3])

    def dilations(self, op: Reading) -> list[int]:
        return [op.integer(f"dilation_{axis}_factor", 1) for axis in ("dhw" if "3D" in op.node.op else "hw")]
