"""PyTorch's operators: `aten.max_pool2d.default` from export, and from plain fx `nn.MaxPool2d`,
`torch.nn.functional.max_pool2d` or `Tensor.add_`. All have one key, in lower case with no underscores.
"""

import inspect
import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeVar

from opscope.formats.pytorch.operators.attrs import ATTRS
from opscope.formats.pytorch.operators.costs import MACS, TRIPS
from opscope.formats.pytorch.operators.primitives import TorchVocabulary
from opscope.ir import Model, Node
from opscope.operators.table import Table, by_name, families, first_sentence, words

T = TypeVar("T")

_OVERLOADED = words("aten prims quantized quantized_decomposed transformers")
_PLAIN = words("torch nn Tensor operator math")
# Python has another function under each of these names of aten's.
_NAMESAKES = words("index unfold")

_FAMILIES = families(
    convolution="""conv1d conv2d conv3d convolution conv_transpose1d conv_transpose2d conv_transpose3d
        conv_tbc conv1d_relu conv2d_relu conv3d_relu convolution_backward""",
    linear="""linear bilinear matmul linalg_matmul imatmul mm bmm mv dot vdot inner addmm addmv addbmm baddbmm
        einsum tensordot int_mm scaled_mm grouped_mm weight_int8pack_mm weight_int4pack_mm linear_relu
        linear_dynamic linear_dynamic_fp16 linalg_vecdot linalg_multi_dot grouped_mm_fallback
        NonDynamicallyQuantizableLinear""",
    attention="""scaled_dot_product_attention scaled_dot_product_flash_attention flex_attention
        scaled_dot_product_flash_attention_for_cpu scaled_dot_product_efficient_attention
        scaled_dot_product_cudnn_attention scaled_dot_product_attention_math native_multi_head_attention
        multi_head_attention_forward MultiheadAttention transformer_encoder_layer_fwd Transformer
        TransformerEncoder TransformerDecoder TransformerEncoderLayer TransformerDecoderLayer""",
    recurrent="""lstm gru rnn rnn_tanh rnn_relu lstm_cell gru_cell rnn_cell rnn_tanh_cell rnn_relu_cell
        mkldnn_rnn_layer cudnn_rnn quantized_lstm quantized_gru quantized_lstm_cell_dynamic
        quantized_gru_cell_dynamic quantized_rnn_tanh_cell_dynamic quantized_rnn_relu_cell_dynamic""",
    embedding="embedding embedding_bag embedding_bag_forward_only embedding_byte embedding_4bit",
    normalization="""batch_norm batch_norm1d batch_norm2d batch_norm3d native_batch_norm cudnn_batch_norm
        native_batch_norm_legit native_batch_norm_legit_no_training native_batch_norm_legit_functional
        batch_norm_no_update batch_norm_with_update SyncBatchNorm layer_norm native_layer_norm group_norm
        native_group_norm instance_norm instance_norm1d instance_norm2d instance_norm3d rms_norm
        fused_rms_norm local_response_norm normalize weight_norm weight_norm_interface""",
    activation="""relu relu6 leaky_relu prelu prelu_kernel rrelu elu celu selu gelu glu silu mish sigmoid
        log_sigmoid log_sigmoid_forward tanh hardtanh hardsigmoid hardswish hardshrink softshrink tanhshrink
        softplus softsign threshold softmax safe_softmax softmin log_softmax clamp clamp_min clamp_max
        clip""",
    pooling=" ".join(
        f"{kind}{rank}d{suffix}"
        for kind in (
            "avg_pool",
            "max_pool",
            "lp_pool",
            "adaptive_avg_pool",
            "adaptive_max_pool",
            "max_unpool",
        )
        for rank in (1, 2, 3)
        for suffix in ("", "_with_indices")
    ),
    reduction="""sum nansum mean nanmean prod max min amax amin aminmax argmax argmin all any var std var_mean
        std_mean median mode norm linalg_norm linalg_vector_norm frobenius_norm logsumexp cumsum cumprod
        cummax cummin logcumsumexp topk kthvalue sort argsort unique unique2 unique_consecutive count_nonzero
        bincount histc trace nll_loss nll_loss_forward cross_entropy cross_entropy_loss mse_loss l1_loss
        smooth_l1_loss binary_cross_entropy binary_cross_entropy_with_logits kl_div cosine_similarity""",
    elementwise="""add sub rsub subtract mul multiply div divide true_divide truediv floor_divide floordiv mod
        fmod remainder pow float_power neg negative pos abs sign sgn exp exp2 expm1 log log2 log10 log1p
        logit logaddexp xlogy sqrt rsqrt square reciprocal erf erfc erfinv sin cos tan asin acos atan atan2
        sinh cosh asinh acosh atanh ceil floor round trunc frac maximum minimum fmax fmin eq ne lt le gt ge
        less greater less_equal greater_equal not_equal and or xor not invert iadd isub imul itruediv iand
        ior lshift rshift logical_and logical_or logical_not logical_xor bitwise_and bitwise_or bitwise_not
        bitwise_xor bitwise_left_shift bitwise_right_shift isnan isinf isfinite isin isclose nan_to_num where
        masked_fill lerp addcmul addcdiv outer diff polar angle conj real imag complex bucketize searchsorted
        dropout dropout1d dropout2d dropout3d native_dropout feature_dropout alpha_dropout sym_max sym_min
        sym_sum sym_float sym_int sym_not sym_ite""",
    shape="""view view_as unsafe_view reshape reshape_as reshape_alias flatten unflatten ravel squeeze
        unsqueeze permute transpose t numpy_T mT swapaxes swapdims movedim moveaxis expand expand_as
        broadcast_to broadcast_tensors broadcast_in_dim repeat repeat_interleave tile cat concat concatenate
        stack hstack vstack split split_with_sizes unsafe_split tensor_split chunk unsafe_chunk unbind slice
        narrow select index unsafe_index index_select index_put index_add index_fill index_copy gather take
        take_along_dim masked_select masked_scatter scatter scatter_add scatter_reduce slice_scatter
        select_scatter diagonal_scatter as_strided as_strided_scatter diagonal diag diag_embed tril triu flip
        roll rot90 pad constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d
        replication_pad2d replication_pad3d zero_pad1d zero_pad2d constant_pad1d constant_pad2d unfold fold
        im2col col2im pixel_shuffle pixel_unshuffle channel_shuffle interpolate upsample upsample_nearest1d
        upsample_nearest2d upsample_nearest3d upsample_nearest_exact1d upsample_nearest_exact2d
        upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_bilinear2d_aa
        upsample_bicubic2d upsample_bicubic2d_aa upsample_trilinear3d grid_sample grid_sampler
        grid_sampler_2d to to_copy type type_as float half bfloat16 double int long bool cpu cuda
        convert_element_type contiguous clone copy alias detach lift_fresh identity view_as_real
        view_as_complex zeros ones empty empty_strided empty_permuted full fill zero zeros_like ones_like
        empty_like full_like new_zeros new_ones new_empty new_full scalar_tensor tensor arange linspace eye
        meshgrid one_hot nonzero item is_nonzero numpy tolist
        local_scalar_dense size dim numel len sym_size sym_numel sym_stride
        sym_storage_offset getitem setitem getattr write_back pack_padded_sequence pad_packed_sequence""",
    quantization="""quantize_per_tensor quantize_per_channel quantize_per_token quantize_per_channel_group
        dequantize dequantize_per_tensor dequantize_per_channel dequantize_per_token choose_qparams
        dequantize_per_channel_group fake_quantize_per_tensor_affine fake_quantize_per_channel_affine""",
    control="""cond while_loop scan associative_scan map_impl assert assert_scalar assert_async
        assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size check check_is_size""",
    other="""rand randn randint randperm rand_like randn_like randint_like bernoulli multinomial normal
        uniform exponential poisson hann_window hamming_window""",
)


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


def _rows(rows: Mapping[str, T]) -> dict[str, T]:
    return {_folded(name): row for name, row in rows.items()}


def _names(names: str) -> frozenset[str]:
    return words(_folded(names))


@lru_cache(maxsize=4096)
def _key_of(op: str) -> str:
    package, *rest = op.split(".")
    if not rest:
        return _folded(package)
    if package in _OVERLOADED:
        # Functionalization turns `view` into `view_copy`.
        name = _folded(rest[0])
        return name if name in _FOLDED_FAMILIES else name.removesuffix("copy")
    return _folded(rest[-1]) if package in _PLAIN else ""


def _overload(op: str) -> Any:
    """The operator itself, if torch is loaded and has it."""
    parts = op.split(".")
    found = getattr(sys.modules.get("torch"), "ops", None)
    if len(parts) != 3 or not all(part.isascii() and part.isidentifier() for part in parts):
        return None
    for part in parts:
        found = getattr(found, part, None)
    return found if hasattr(found, "_schema") else None


def _family_from_tags(node: Node) -> str | None:
    overload = _overload(node.op)
    return "elementwise" if overload is not None and "pointwise" in str(overload.tags) else None


def _describe(model: Model, node: Node) -> str:
    torch = sys.modules.get("torch")
    package, *rest = node.op.split(".")
    if torch is None or not rest or package not in ("aten", "torch", "nn", "Tensor"):
        return ""
    name = rest[0].strip("_") if package == "aten" else rest[-1]
    if name in _NAMESAKES:
        return ""
    for home in [torch.nn] if package == "nn" else [torch.nn.functional, torch, torch.Tensor]:
        # `getattr` on torch would import a submodule of that name.
        found = getattr(home, name) if name in dir(home) and not name.startswith("_") else None
        paragraphs = (inspect.getdoc(found) or "").split("\n\n") if callable(found) else []
        # A function written in C++ opens with its signature. Notes are indented.
        for paragraph in paragraphs:
            if paragraph and not paragraph.startswith((f"{name}(", "..", " ", "See ", "Args:", "Example")):
                return first_sentence(paragraph)
    return ""


_FOLDED_FAMILIES = _rows(_FAMILIES)


def _reads_types(node: Node) -> bool:
    return _key_of(node.op) == "getattr" and str(node.attrs.get("arg1")) in (
        "shape",
        "dtype",
        "device",
        "ndim",
    )


TABLE = Table(
    key=lambda node: _key_of(node.op),
    families=_FOLDED_FAMILIES,
    vocabulary=TorchVocabulary(),
    guess_family=_family_from_tags,
    is_parameter=lambda constant: constant.op == "parameter",
    reads_types=_reads_types,
    attrs=_rows(ATTRS),
    macs=_rows(MACS),
    describe=_describe,
    lookups={"indexselect": lambda op: op.integer("dim")},
    shape_only=_names(
        """size dim numel len sym_size sym_numel sym_stride sym_storage_offset zeros_like ones_like empty_like
        full_like new_zeros new_ones new_empty new_full assert assert_scalar assert_async check check_is_size
        assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size"""
    ),
    sources=_names(
        """rand randn randint randperm rand_like randn_like randint_like bernoulli multinomial normal uniform
        exponential poisson"""
    ),
    shape_only_operands=_rows(by_name({"expand_as type_as view_as reshape_as": (1,)})),
    trips=_rows(TRIPS),
    loop_state=_rows(
        {"scan": lambda op: slice(op.node.input_names.count("init")), "map_impl": lambda op: slice(0)}
    ),
    branching=_names("cond"),
)
