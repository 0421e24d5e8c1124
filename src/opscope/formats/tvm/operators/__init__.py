"""Relay's and Relax's operators. They mostly agree, so one table has both, without their prefixes."""

import sys
from dataclasses import replace

from opscope.formats.tvm import is_named_as_weight
from opscope.formats.tvm.operators.attrs import ATTRS, layout
from opscope.formats.tvm.operators.kernels import kernel_macs, nameless_script
from opscope.formats.tvm.operators.primitives import TvmVocabulary
from opscope.ir import Model, Node
from opscope.ir.polynomial import Polynomial
from opscope.operators import formulas
from opscope.operators.names import family_of_compound_name
from opscope.operators.reading import Reading, members, require, shape_of, size
from opscope.operators.table import Formula, Table, by_name, families, first_sentence, words

_FAMILIES = families(
    convolution="""conv1d conv2d conv3d conv1d_transpose conv2d_transpose conv3d_transpose deformable_conv2d
        contrib_conv2d_NCHWc contrib_depthwise_conv2d_NCHWc contrib_conv2d_gemm_without_weight_transform
        contrib_conv2d_winograd_without_weight_transform contrib_conv3d_winograd_without_weight_transform
        bitserial_conv2d sparse_conv2d conv2d_backward_weight correlation contrib.ethosu.conv2d
        contrib.ethosu.depthwise_conv2d""",
    linear="dense contrib_dense_pack matmul batch_matmul einsum bitserial_dense sparse_dense",
    attention="attention attention_bias attention_var_len",
    normalization="batch_norm layer_norm group_norm instance_norm rms_norm lrn l2_normalize",
    activation="""relu leaky_relu leakyrelu prelu gelu gelu_tanh selu silu softplus sigmoid tanh fast_tanh
        softmax fast_softmax log_softmax clip hardswish""",
    pooling="""max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d global_max_pool2d
        global_avg_pool2d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d
        adaptive_max_pool2d adaptive_max_pool3d roi_align roi_pool dilation2d contrib.ethosu.pooling""",
    reduction="""sum mean max min prod all any variance std median argmax argmin cumsum cumprod topk sort
        argsort unique collapse_sum_like collapse_sum_to nll_loss cross_entropy cross_entropy_with_logits
        non_max_suppression all_class_non_max_suppression get_valid_counts ccl.allreduce""",
    elementwise="""add subtract multiply mul divide floor_divide trunc_divide mod floor_mod trunc_mod power
        negative abs sign exp fast_exp log log2 log10 log_add_exp sqrt rsqrt square erf fast_erf sin cos tan
        sinh cosh asin acos atan atan2 asinh acosh atanh ceil floor round trunc maximum minimum equal
        not_equal less less_equal greater greater_equal logical_and logical_or logical_not logical_xor
        bitwise_and bitwise_or bitwise_not bitwise_xor left_shift right_shift isfinite isinf isnan where
        bias_add dropout ewise_fma outer bucketize searchsorted sequence_mask prim_value fixed_point_multiply
        fixed_point_multiply_per_axis contrib.ethosu.binary_elementwise contrib.ethosu.unary_elementwise""",
    shape="""reshape reshape_like contrib_reverse_reshape flatten batch_flatten squeeze expand_dims transpose
        permute_dims layout_transform concatenate concat stack split strided_slice dynamic_strided_slice
        strided_set slice_like slice_scatter take gather gather_nd gather_elements adv_index index_tensor
        index_put scatter scatter_add scatter_elements scatter_nd pad mirror_pad tile repeat reverse flip
        reverse_sequence broadcast_to broadcast_to_like cast cast_like astype reinterpret copy full
        full_like zeros zeros_like ones ones_like eye eye_like arange meshgrid one_hot tril triu trilu
        nonzero argwhere shape shape_of shape_to_tensor tensor_to_shape ndarray_size size match_cast
        resize1d resize2d resize3d upsampling upsampling3d crop_and_resize grid_sample depth_to_space
        space_to_depth pixel_shuffle space_to_batch_nd batch_to_space_nd dilate matrix_set_diag
        sparse_to_dense unravel_index yolo_reorg on_device device_copy to_vdevice hint_on_device wrap_param
        annotation.stop_fusion annotation.compiler_begin annotation.compiler_end annotation.cast_hint
        annotation.checkpoint builtin.stop_lift_params builtin.alloc_tensor memory.alloc_storage
        memory.alloc_tensor memory.view memory.kill memory.kill_storage memory.kill_tensor vm.alloc_storage
        vm.alloc_tensor vm.kill_object vm.shape_of vm.reshape_tensor ccl.allgather null_value
        ccl.broadcast_from_worker0 ccl.scatter_from_worker0""",
    quantization="quantize dequantize requantize simulated_quantize simulated_dequantize bitpack",
    control="assert_op print make_closure",
    other="""random.uniform random.normal random.multinomial random.threefry_generate random.threefry_split
        multinomial_from_uniform hamming_window multibox_prior multibox_transform_loc""",
)


def _key(node: Node) -> str:
    name = node.op
    for prefix in ("relax.", "dyn.", "qnn.", "nn.", "image.", "vision."):
        name = name.removeprefix(prefix)
    return name


def _describe(model: Model, node: Node) -> str:
    registry = getattr(getattr(sys.modules.get("tvm"), "ir", None), "Op", None)
    # TVM raises on a name that is not valid Unicode, and its own are all ASCII.
    if registry is None or not node.op.isascii() or node.op not in registry.list_op_names():
        return ""
    # Relax registers no descriptions, but its Python functions have them.
    function = sys.modules.get("tvm.relax.op") if node.op.startswith("relax.") else None
    for part in node.op.split(".")[1:]:
        function = getattr(function, part, None)
    doc = function.__doc__ if callable(function) else None
    return first_sentence(str(registry.get(node.op).description) or doc)


def _convolution(op: Reading) -> Polynomial:
    if "transpose" in op.node.op:
        tensor, axes = op.shape(0), layout(op)
    else:
        tensor, axes = op.result(), op.text("out_layout", "") or layout(op)
    # A blocked layout such as NCHW8c has two channel axes.
    letters = [letter for letter in axes if letter.isalpha()]
    require(len(letters) == len(tensor))
    positions = [dim for letter, dim in zip(letters, tensor, strict=True) if letter not in "Cc"]
    return size(*positions, *op.shape(2 if "deformable" in op.node.op else 1, 3))


def _einsum(op: Reading) -> Polynomial:
    equation = op.text("subscripts" if op.given("subscripts") else "equation")
    return formulas.einsum(equation, [shape_of(member) for member in members(op.operand(0))])


_MACS: dict[str, Formula] = by_name(
    {
        """conv1d conv2d conv3d conv1d_transpose conv2d_transpose conv3d_transpose deformable_conv2d
            contrib_conv2d_NCHWc contrib_depthwise_conv2d_NCHWc""": _convolution,
        "dense contrib_dense_pack": formulas.dense,
        "matmul batch_matmul": lambda op: formulas.matmul(
            op, 0, 1, op.flag("transpose_a"), op.flag("transpose_b")
        ),
        "einsum": _einsum,
        "attention attention_bias": lambda op: formulas.attention(
            op.shape(0, 4)[:3], size(op.dim(1, 1)), op.dim(0, 3), op.dim(2, 3)
        ),
        "prim_func": lambda op: kernel_macs(op.node.name, op.text("script")),
    }
)

_FUSED_MARKS = ("Primitive", "Composite", "Compiler", "Codegen", "script")


def _inspects(node: Node) -> bool:
    return _key(node).startswith("inspect.")


def _guess_family(node: Node) -> str | None:
    if _key(node) == "prim_func":
        return family_of_compound_name(node.name)
    return "shape" if _inspects(node) else None


RELAX_TABLE = Table(
    key=_key,
    families=_FAMILIES,
    vocabulary=TvmVocabulary(),
    guess_family=_guess_family,
    is_weight_input=lambda node: is_named_as_weight(node.name),
    reads_types=_inspects,
    is_fused=lambda function: any(mark in function.attrs for mark in _FUSED_MARKS),
    nameless_script=nameless_script,
    attrs=ATTRS,
    macs=_MACS,
    describe=_describe,
    lookups={"take": lambda op: op.integer("axis")},
    branching=words("if match"),
    shape_only=words("shape_of vm.shape_of ndarray_size size zeros_like ones_like eye_like assert_op"),
    sources=words(
        "random.uniform random.normal random.multinomial random.threefry_generate multinomial_from_uniform"
    ),
    shape_only_operands={
        **by_name({"reshape_like cast_like slice_like broadcast_to_like collapse_sum_like": (1,)}),
        "full_like": (0,),
    },
    settings=by_name(
        {
            # Only the qnn forms have operands in these slots, which are scales and zero points.
            "conv2d conv2d_transpose dense batch_matmul contrib_dense_pack add subtract mul": range(2, 8),
            "quantize dequantize requantize concatenate leaky_relu softmax avg_pool2d": range(1, 5),
            "batch_norm": range(3, 5),
            "attention_bias": range(3, 4),
            "where arange": range(3),
            "power take pad reshape_like cast_like slice_like broadcast_to_like": range(1, 2),
        }
    ),
)
RELAY_TABLE = replace(RELAX_TABLE, is_constructor=lambda call: not call.op.startswith("@"))
