"""PyTorch's operators in the shared vocabulary. Like the table's keys, their names have no underscores."""

import re
from contextlib import suppress
from typing import ClassVar

from opscope.formats.pytorch.operators.attrs import weight_slot
from opscope.operators.reading import Reading, UnknownError, fixed
from opscope.operators.vocabulary import Heads, Operand, Vocabulary, Word, spelled


def _ranks(*patterns: str) -> str:
    return " ".join(pattern.format(rank) for pattern in patterns for rank in (1, 2, 3))


_SPELLED = spelled(
    identity="identity alias detach clone contiguous lift_fresh cpu cuda",
    cast="to to_copy type type_as float half bfloat16 double int long bool convert_element_type",
    reshape="""view view_as unsafe_view reshape reshape_as reshape_alias flatten unflatten ravel squeeze
        unsqueeze""",
    transpose="permute transpose t numpy_T mT swapaxes swapdims movedim moveaxis",
    expand="expand expand_as broadcast_to broadcast_in_dim",
    quantize="""quantize_per_tensor quantize_per_channel quantize_per_token quantize_per_channel_group
        fake_quantize_per_tensor_affine fake_quantize_per_channel_affine""",
    dequantize="""dequantize dequantize_per_tensor dequantize_per_channel dequantize_per_token
        dequantize_per_channel_group""",
    concat="cat concat concatenate stack hstack vstack",
    split="split split_with_sizes unsafe_split tensor_split chunk unsafe_chunk unbind",
    slice="slice narrow select getitem",
    gather="index unsafe_index index_select gather take take_along_dim",
    scatter="""index_put index_add index_copy scatter scatter_add scatter_reduce slice_scatter select_scatter
        masked_scatter setitem""",
    pad="pad constant_pad_nd "
    + _ranks("reflection_pad{}d", "replication_pad{}d", "zero_pad{}d", "constant_pad{}d"),
    resize="""interpolate upsample upsample_linear1d upsample_bilinear2d upsample_bilinear2d_aa
        upsample_bicubic2d upsample_bicubic2d_aa upsample_trilinear3d """
    + _ranks("upsample_nearest{}d", "upsample_nearest_exact{}d"),
    repeat="repeat repeat_interleave tile",
    roll="roll",
    flip="flip",
    triangle="tril triu",
    one_hot="one_hot",
    nonzero="nonzero nonzero_numpy",
    fill="""zeros ones empty full fill zeros_like ones_like empty_like full_like new_zeros new_ones new_empty
        new_full scalar_tensor""",
    range="arange",
    shape="size dim numel len sym_size sym_numel",
    assert_="""assert assert_scalar assert_async assert_tensor_metadata sym_constrain_range check
        sym_constrain_range_for_size check_is_size""",
    add="add iadd",
    sub="sub subtract isub rsub",
    mul="mul multiply imul",
    div="div divide true_divide truediv itruediv",
    neg="neg negative",
    pow="pow",
    square="square",
    sqrt="sqrt",
    rsqrt="rsqrt",
    reciprocal="reciprocal",
    exp="exp",
    log="log",
    erf="erf",
    sin="sin",
    cos="cos",
    abs="abs",
    maximum="maximum",
    minimum="minimum",
    where="masked_fill",
    equal="eq",
    less="lt less",
    less_equal="le less_equal",
    greater="gt greater",
    greater_equal="ge greater_equal",
    compare="ne not_equal isnan isinf",
    and_="and iand logical_and bitwise_and",
    or_="or ior logical_or bitwise_or",
    not_="not invert logical_not bitwise_not",
    erfc="erfc",
    to_complex="view_as_complex",
    to_real="view_as_real",
    relu="relu",
    relu6="relu6",
    leaky_relu="leaky_relu",
    prelu="prelu prelu_kernel",
    elu="elu",
    selu="selu",
    gelu="gelu",
    silu="silu",
    mish="mish",
    sigmoid="sigmoid",
    tanh="tanh",
    hardsigmoid="hardsigmoid",
    hardswish="hardswish",
    softplus="softplus",
    glu="glu",
    softmax="softmax safe_softmax",
    log_softmax="log_softmax",
    mean="mean",
    sum="sum",
    max="amax",
    variance="var",
    topk="topk",
    argmax="argmax",
    sort="sort argsort",
    cumsum="cumsum",
    matmul="matmul linalg_matmul imatmul mm bmm baddbmm int_mm",
    linear="linear addmm linear_relu linear_dynamic weight_int8pack_mm NonDynamicallyQuantizableLinear",
    einsum="einsum",
    grouped_matmul="grouped_mm grouped_mm_fallback",
    conv="convolution " + _ranks("conv{}d", "conv_transpose{}d", "conv{}d_relu"),
    pool=_ranks("avg_pool{}d", "max_pool{}d", "max_pool{}d_with_indices", "lp_pool{}d")
    + " "
    + _ranks("adaptive_avg_pool{}d", "adaptive_max_pool{}d"),
    embedding="embedding embedding_bag embedding_bag_forward_only embedding_byte embedding_4bit",
    layernorm="layer_norm native_layer_norm",
    rmsnorm="rms_norm fused_rms_norm",
    batchnorm="""batch_norm native_batch_norm cudnn_batch_norm native_batch_norm_legit SyncBatchNorm
        native_batch_norm_legit_no_training native_batch_norm_legit_functional batch_norm_no_update
        batch_norm_with_update """
    + _ranks("batch_norm{}d"),
    groupnorm="group_norm native_group_norm",
    instancenorm="instance_norm " + _ranks("instance_norm{}d"),
    lstm="lstm lstm_cell",
    gru="gru gru_cell",
    rnn="rnn rnn_tanh rnn_relu rnn_cell rnn_tanh_cell rnn_relu_cell",
    dot_product="""scaled_dot_product_attention scaled_dot_product_flash_attention
        scaled_dot_product_flash_attention_for_cpu scaled_dot_product_efficient_attention
        scaled_dot_product_cudnn_attention scaled_dot_product_attention_math""",
    attention="native_multi_head_attention multi_head_attention_forward MultiheadAttention",
)
_DROPOUTS = "dropout native_dropout feature_dropout alpha_dropout " + _ranks("dropout{}d")
_BINARY = (
    "add",
    "sub",
    "mul",
    "div",
    "pow",
    "maximum",
    "minimum",
    "less",
    "less_equal",
    "greater",
    "greater_equal",
)
_PREFIXED = re.compile(r"(?:torch\.ops\.)?(?:aten|prims)\.(\w+)(?:\.\w+)?")


def _dropout(op: Reading) -> str:
    # A module of plain fx does not tell its mode.
    is_on = op.flag("train" if op.given("train") else "training", True) and op.number("p", 0.5) > 0
    return "dropout" if is_on else "identity"


def _bounds(op: Reading) -> tuple[float, float]:
    if op.given("min_val"):
        return op.number("min_val"), op.number("max_val")
    return op.number("min", float("-inf")), op.number("max", float("inf"))


def _clip(op: Reading) -> str:
    with suppress(UnknownError):
        return "relu6" if _bounds(op) == (0, 6) else "clip"
    return "clip"


def _copy(op: Reading) -> str:
    """It gives its second operand in the shape and type of its first."""
    target, source = op.operand(0), op.operand(1)
    return "identity" if (target.shape, target.dtype) == (source.shape, source.dtype) else ""


def _number(op: Reading, *names: str) -> float | None:
    found = (op.node.attrs.get(name) for name in names)
    return next((float(it) for it in found if isinstance(it, int | float) and abs(it) < 2**1000), None)


_WORDS: dict[str, Word] = {
    **_SPELLED,
    **dict.fromkeys(_DROPOUTS.split(), _dropout),
    **dict.fromkeys(("hardtanh", "clamp", "clip", "clamp_min", "clamp_max"), _clip),
    "copy": _copy,
    "linalg_vector_norm": lambda op: "length" if op.number("ord", 2) == 2 else "",
    "normalize": lambda op: "l2norm" if op.number("p", 2) == 2 else "",
    "where": lambda op: "nonzero" if len(op.node.inputs) == 1 and not op.node.attrs else "where",
    "max": lambda op: "maximum" if op.has(1) else "max",
    "min": lambda op: "minimum" if op.has(1) else "",
}


class TorchVocabulary(Vocabulary):
    words: ClassVar[dict[str, Word]] = {name.replace("_", "").lower(): word for name, word in _WORDS.items()}

    def short_name(self, name: str) -> str:
        found = _PREFIXED.fullmatch(name)
        return found[1] if found else name

    def operands(self, op: Reading, word: str) -> list[Operand]:
        name = op.node.op
        found: list[Operand] = [*op.node.inputs]
        if word in _BINARY:
            if len(found) == 1:
                first = _number(op, "self", "a", "arg0")
                second = _number(op, "other", "exponent", "b", "arg1")
                found = [*found, second] if first is None else [first, *found]
            return found[::-1] if "rsub" in name else found
        if "addmm" in name or "baddbmm" in name:
            return [*found[1:], *found[:1]]
        if "masked_fill" in name:
            return [op.find(1), op.find(2) or _number(op, "value"), op.find(0)]
        if word == "where" and len(found) < 3:
            return [op.find(0), *(op.find(slot) or _number(op, slot) for slot in ("self", "other"))]
        if word == "identity" and op.has("src"):
            return [op.find("src")]
        if word == "embedding" and name.startswith(("nn.", "torch.nn.")):
            return found[1::-1]
        return found

    def activation(self, op: Reading) -> str:
        return "relu" if re.search(r"(conv\dd|linear)_relu", op.node.op) else ""

    def axes(self, op: Reading) -> list[int]:
        return op.integers("dim")

    def bounds(self, op: Reading) -> tuple[float, float]:
        return _bounds(op)

    def is_weight_transposed(self, op: Reading) -> bool:
        return "linear" in op.node.op.lower() or "int8pack" in op.node.op

    def window(self, op: Reading) -> list[int]:
        return fixed(op.shape(weight_slot(op), 3)[2:])

    def is_transposed(self, op: Reading) -> bool:
        return op.flag("transposed") or super().is_transposed(op)

    def heads(self, op: Reading) -> Heads:
        if name := next((name for name in ("num_heads", "num_head") if op.given(name)), None):
            count, width = op.integer(name), op.dim(0, -1)
            size = width // count if isinstance(width, int) and count > 0 else None
            return Heads(count, count, size, op.flag("is_causal"))
        counts = (op.dim(0, 1), op.dim(1, 1)) if len(op.shape()) == 4 else (None, None)
        return Heads(*counts, op.dim(0, -1), op.flag("is_causal"))
