"""Keras's layers and operations in the shared vocabulary."""

import math
from typing import ClassVar

from opscope.formats.keras import names, shapes
from opscope.formats.keras.names import in_each_rank, ops
from opscope.operators.reading import Reading
from opscope.operators.vocabulary import ACTIVATIONS, Heads, Operand, Vocabulary, Word, spelled

_FUNCTIONS = {word: word for word in (*ACTIVATIONS, "softmax", "log_softmax", "glu")} | {
    "linear": "identity",
    "swish": "silu",
    "hard_sigmoid": "hardsigmoid",
    "hard_silu": "hardswish",
    "hard_swish": "hardswish",
    "exponential": "exp",
}
_CELLS = {"LSTM": "lstm", "GRU": "gru", "SimpleRNN": "rnn"}


def _relu(op: Reading) -> str:
    if op.number("threshold", 0):
        return ""
    cap = op.number("max_value", math.inf)
    if op.number("negative_slope", 0):
        return "leaky_relu" if cap == math.inf else ""
    return {math.inf: "relu", 6: "relu6"}.get(cap, "clip")


_SPELLED = spelled(
    identity="Identity ActivityRegularization" + names.COPIES,
    dropout=names.DROPOUTS,
    cast=ops("Cast"),
    reshape="Flatten Reshape" + ops("Reshape ExpandDims Squeeze"),
    transpose="Permute" + ops("Transpose Swapaxes Moveaxis"),
    expand=ops("BroadcastTo"),
    concat="Concatenate" + ops("Concatenate Stack"),
    split=ops("Split Unstack"),
    slice=in_each_rank("Cropping#") + ops("GetItem Slice"),
    gather=ops("Take TakeAlongAxis"),
    pad=in_each_rank("ZeroPadding#") + ops("Pad"),
    resize=in_each_rank("UpSampling#") + "Resizing" + ops("Resize"),
    repeat="RepeatVector" + ops("Repeat Tile"),
    add="Add CustomScaleLayer" + ops("Add"),
    sub="Subtract" + ops("Subtract"),
    mul="Multiply LayerScale" + ops("Multiply"),
    div=ops("Divide TrueDivide"),
    maximum="Maximum" + ops("Maximum"),
    minimum="Minimum" + ops("Minimum"),
    neg=ops("Negative"),
    pow=ops("Power"),
    abs=ops("Abs Absolute"),
    compare=ops("NotEqual"),
    less_equal=ops("LessEqual"),
    greater_equal=ops("GreaterEqual"),
    and_=ops("LogicalAnd"),
    or_=ops("LogicalOr"),
    not_=ops("LogicalNot"),
    variance=ops("Var"),
    leaky_relu="LeakyReLU" + ops("LeakyRelu"),
    prelu="PReLU",
    elu="ELU" + ops("Elu"),
    hardsigmoid=ops("HardSigmoid"),
    hardswish=ops("HardSilu"),
    softmax="Softmax" + ops("Softmax"),
    log_softmax=ops("LogSoftmax"),
    linear="Dense",
    conv=names.CONVOLUTIONS + names.TRANSPOSED,
    pool=names.POOLS + names.GLOBAL_POOLS + names.ADAPTIVE_POOLS,
    embedding="Embedding",
    batchnorm="BatchNormalization",
    layernorm="LayerNormalization",
    groupnorm="GroupNormalization",
    rmsnorm="RMSNormalization",
    l2norm="UnitNormalization",
    attention=names.ATTENTION + "Attention AdditiveAttention",
)
_SAME_WORD = """Square Sqrt Rsqrt Exp Log Erf Sin Cos Clip Where Equal Less Greater Mean Sum Max Argmax
    Cumsum Roll Flip Relu Relu6 Selu Gelu Silu Sigmoid Tanh Softplus Mish Matmul Einsum"""


def _wrapped(op: Reading) -> str:
    inner = names.wrapped_class(op.node)
    return _CELLS.get(inner) or str(_SPELLED.get(inner, ""))


class KerasVocabulary(Vocabulary):
    words: ClassVar[dict[str, Word]] = {
        **_SPELLED,
        **_CELLS,
        **{f"ops.{name}": name.lower() for name in _SAME_WORD.split()},
        **dict.fromkeys(names.WRAPPERS.split(), _wrapped),
        "ReLU": _relu,
        "ops.ReLU": _relu,
        "Activation": lambda op: _FUNCTIONS.get(op.text("activation"), ""),
    }

    def operands(self, op: Reading, word: str) -> list[Operand]:
        return [op.find("embeddings"), op.find(0)] if word == "embedding" else [*op.node.inputs]

    def activation(self, op: Reading) -> str:
        op = shapes.unwrapped(op)
        is_fused = op.node.op == "Dense" or (op.given("kernel_size") and "LSTM" not in op.node.op)
        name = op.text("activation", "linear") if is_fused else "linear"
        return "" if name == "linear" else _FUNCTIONS.get(name, name)

    def axes(self, op: Reading) -> list[int]:
        return op.integers("axis", list(range(len(op.shape()))))

    def bounds(self, op: Reading) -> tuple[float, float]:
        if op.node.op == "ReLU":
            return 0, op.number("max_value")
        return op.number("x_min", -math.inf), op.number("x_max", math.inf)

    def window(self, op: Reading) -> list[int]:
        return shapes.window(shapes.unwrapped(op))

    def dilations(self, op: Reading) -> list[int]:
        return shapes.dilations(shapes.unwrapped(op))

    def pooling(self, op: Reading) -> str:
        return shapes.unwrapped(op).node.op

    def is_separable(self, op: Reading) -> bool:
        return op.node.op.startswith("Separable")

    def heads(self, op: Reading) -> Heads:
        is_causal = op.flag("use_causal_mask")
        if op.given("num_query_heads"):
            counts = op.integer("num_query_heads"), op.integer("num_key_value_heads")
            return Heads(*counts, op.integer("head_dim"), is_causal)
        if op.given("num_heads"):
            return Heads(op.integer("num_heads"), None, op.integer("key_dim"), is_causal)
        return Heads(is_causal=is_causal)

    def equation(self, op: Reading) -> str:
        return op.text("subscripts")
