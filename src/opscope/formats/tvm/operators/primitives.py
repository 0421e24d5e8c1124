"""Relay's and Relax's operators in the shared vocabulary."""

from contextlib import suppress
from typing import ClassVar

from opscope.formats.tvm.operators.attrs import ATTRS
from opscope.operators.reading import Reading, UnknownError, fixed, members, require
from opscope.operators.vocabulary import Heads, Operand, Vocabulary, Word, spelled

_SPELLED = spelled(
    identity="""copy dropout match_cast on_device device_copy to_vdevice hint_on_device wrap_param
        annotation.stop_fusion annotation.compiler_begin annotation.compiler_end annotation.cast_hint
        annotation.checkpoint builtin.stop_lift_params""",
    cast="cast cast_like astype",
    reshape="reshape reshape_like contrib_reverse_reshape flatten batch_flatten squeeze expand_dims",
    transpose="transpose permute_dims layout_transform",
    expand="broadcast_to broadcast_to_like",
    quantize="quantize requantize simulated_quantize",
    dequantize="dequantize simulated_dequantize",
    concat="concatenate concat stack",
    split="split",
    slice="strided_slice dynamic_strided_slice slice_like",
    gather="take gather gather_nd gather_elements adv_index index_tensor",
    scatter="scatter scatter_add scatter_elements scatter_nd index_put slice_scatter strided_set",
    pad="pad mirror_pad",
    resize="resize1d resize2d resize3d upsampling upsampling3d",
    repeat="tile repeat",
    flip="flip reverse",
    triangle="tril triu trilu",
    one_hot="one_hot",
    nonzero="nonzero argwhere",
    fill="full full_like zeros zeros_like ones ones_like",
    range="arange",
    shape="shape_of vm.shape_of ndarray_size size",
    assert_="assert_op",
    add="add bias_add",
    sub="subtract",
    mul="multiply mul",
    div="divide",
    neg="negative",
    pow="power",
    square="square",
    sqrt="sqrt",
    rsqrt="rsqrt",
    exp="exp fast_exp",
    log="log",
    erf="erf fast_erf",
    sin="sin",
    cos="cos",
    abs="abs",
    maximum="maximum",
    minimum="minimum",
    where="where",
    equal="equal",
    less="less",
    less_equal="less_equal",
    greater="greater",
    greater_equal="greater_equal",
    compare="not_equal isnan isinf isfinite",
    and_="logical_and bitwise_and",
    or_="logical_or bitwise_or",
    not_="logical_not bitwise_not",
    relu="relu",
    relu6="relu6",
    leaky_relu="leaky_relu leakyrelu",
    prelu="prelu",
    selu="selu",
    gelu="gelu gelu_tanh",
    silu="silu",
    sigmoid="sigmoid",
    tanh="tanh fast_tanh",
    hardswish="hardswish",
    softplus="softplus",
    softmax="softmax fast_softmax",
    log_softmax="log_softmax",
    mean="mean",
    sum="sum",
    max="max",
    variance="variance",
    topk="topk",
    argmax="argmax",
    sort="sort argsort",
    cumsum="cumsum",
    matmul="matmul batch_matmul",
    linear="dense contrib_dense_pack",
    einsum="einsum",
    conv="""conv1d conv2d conv3d conv1d_transpose conv2d_transpose conv3d_transpose contrib_conv2d_NCHWc
        contrib_depthwise_conv2d_NCHWc contrib_conv2d_gemm_without_weight_transform
        contrib_conv2d_winograd_without_weight_transform""",
    pool="""max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d global_max_pool2d
        global_avg_pool2d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d
        adaptive_max_pool2d adaptive_max_pool3d""",
    layernorm="layer_norm",
    l2norm="l2_normalize",
    rmsnorm="rms_norm",
    batchnorm="batch_norm",
    groupnorm="group_norm",
    instancenorm="instance_norm",
    dot_product="attention attention_bias attention_var_len",
)
_INTEGER_RANGES = {"int8": (-128, 127), "uint8": (0, 255), "int16": (-32768, 32767)}


def _bounds(op: Reading) -> tuple[float, float]:
    return op.number("a_min", slot=1), op.number("a_max", slot=2)


def _clip(op: Reading) -> str:
    with suppress(UnknownError):
        if _bounds(op) == _INTEGER_RANGES.get(op.operand(0).dtype):
            return "identity"
        return "relu6" if ATTRS["clip"]["Cap"](op) == 6 else "clip"
    return "clip"


class TvmVocabulary(Vocabulary):
    words: ClassVar[dict[str, Word]] = {**_SPELLED, "clip": _clip}

    def short_name(self, name: str) -> str:
        return name.removeprefix("relax.")

    def operands(self, op: Reading, word: str) -> list[Operand]:
        if word in ("concat", "einsum") and op.operand(0).producer.kind == "tuple":
            return [*members(op.operand(0))]
        # Scales and zero points follow the two operands.
        return [*op.node.inputs[:2]] if op.node.op.startswith("qnn.") else [*op.node.inputs]

    def axes(self, op: Reading) -> list[int]:
        return list(ATTRS["mean"]["Reduction dims"](op)) if op.flag("exclude") else op.integers("axis")

    def bounds(self, op: Reading) -> tuple[float, float]:
        return _bounds(op)

    def is_weight_transposed(self, op: Reading) -> bool:
        return "dense" in op.node.op or op.flag("transpose_b")

    def window(self, op: Reading) -> list[int]:
        if op.given("kernel_size"):
            return op.integers("kernel_size")
        weight = op.shape(1, 3)
        layout = op.text("kernel_layout", "OI" + "DHW"[5 - len(weight) :])
        require(len(layout) == len(weight))
        return fixed(size for letter, size in zip(layout, weight, strict=True) if letter in "DHW")

    def heads(self, op: Reading) -> Heads:
        window = op.integer("window_size") if op.given("window_size") else None
        return Heads(op.dim(0, 2), op.dim(1, 2), op.dim(0, 3), op.given("causal_mask"), window)

    def equation(self, op: Reading) -> str:
        return op.text("subscripts" if op.given("subscripts") else "equation")
