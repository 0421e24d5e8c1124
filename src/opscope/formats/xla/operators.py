"""The one table of JAX's primitives and StableHLO's operators, by the former's names."""

from opscope.formats.xla import geometry
from opscope.formats.xla.arguments import PARAMETER
from opscope.formats.xla.finishing import WEIGHT_INPUT
from opscope.formats.xla.keys import key
from opscope.formats.xla.layers import is_over_layers
from opscope.formats.xla.primitives import XlaVocabulary, is_relu
from opscope.ir import Node
from opscope.ir.floats import tidy
from opscope.ir.polynomial import Polynomial
from opscope.operators import formulas, uniform
from opscope.operators.reading import Reading, UnknownError, require, size
from opscope.operators.table import Rules, Table, by_name, families, words

_FAMILIES = families(
    convolution="conv_general_dilated",
    linear="dot_general ragged_dot ragged_dot_general scaled_dot einsum triangular_solve",
    attention="dot_product_attention_fwd_wrapper dot_product_attention_bwd_wrapper",
    normalization="batch_norm_inference batch_norm_training batch_norm_grad",
    activation="logistic tanh clamp",
    pooling="""reduce_window reduce_window_max reduce_window_min reduce_window_sum select_and_scatter
        select_and_scatter_add select_and_gather_add""",
    reduction="""reduce reduce_sum reduce_max reduce_min reduce_prod reduce_and reduce_or reduce_xor argmax
        argmin cumsum cumprod cummax cummin cumlogsumexp sort top_k approx_top_k psum psum_invariant pmax
        pmin all_reduce reduce_scatter reduce_window_prod reduce_window_and reduce_window_or""",
    elementwise="""add add_any sub mul div rem neg sign abs pow integer_pow square sqrt rsqrt cbrt exp exp2
        expm1 log log1p sin cos tan asin acos atan atan2 sinh cosh asinh acosh atanh erf erfc erf_inv lgamma
        digamma polygamma igamma igammac zeta bessel_i0e bessel_i1e floor ceil round nextafter next_after
        is_finite min eq ne lt le gt ge eq_to lt_to le_to compare select select_n and or xor not
        shift_left shift_right_logical shift_right_arithmetic population_count popcnt clz
        count_leading_zeros real imag complex conj reduce_precision map""",
    shape="""reshape squeeze expand_dims transpose broadcast broadcast_in_dim concatenate stack unstack split
        slice dynamic_slice dynamic_update_slice gather scatter scatter-add scatter-mul scatter-min
        scatter-max scatter_add pad dynamic_pad rev tile iota convert_element_type bitcast_convert_type copy
        copy_p stop_gradient name device_put sharding_constraint Sharding sdy.sharding_constraint reshard
        pvary optimization_barrier get_dimension_size dim_as_value all_gather all_to_all ppermute
        collective_permute empty tuple get_tuple_element""",
    quantization="uniform_quantize uniform_dequantize",
    control="cond while scan",
    other="""random_seed random_wrap random_unwrap random_bits random_split random_fold_in random_clone
        threefry2x32 rng rng_bit_generator rng_uniform shape_assertion debug_callback debug_print
        axis_index partition_id replica_id after_all create_token""",
)
# Dialects of MLIR that only hold arithmetic on single elements.
_ELEMENTWISE_DIALECTS = ("arith.", "math.")


def _slice(op: Reading) -> uniform.Slice:
    starts, ends = op.integers("start_indices"), op.integers("limit_indices")
    steps = op.integers("strides", [1] * len(starts))
    return uniform.Slice(op.shape(), range(len(starts)), starts, ends, steps)


def _pads(op: Reading) -> uniform.Padding:
    require(not any(op.integers("interior_padding")))
    return op.integers("edge_padding_low"), op.integers("edge_padding_high")


_POOL: Rules = {
    "Window size": lambda op: geometry.pool_setting(op, "window_dimensions"),
    "Strides": lambda op: geometry.pool_setting(op, "window_strides"),
    "Padding": geometry.pool_padding,
    "Data format": geometry.pool_layout,
}
_ATTRS: dict[str, Rules] = by_name(
    {
        "conv_general_dilated": {
            "Strides": geometry.convolution_strides,
            "Padding": geometry.convolution_padding,
            "Num groups": lambda op: op.integer("feature_group_count", 1),
            "Data format": geometry.convolution_layout,
        },
        "reduce_window_max reduce_window_min reduce_window_sum": _POOL,
        "concatenate": {"Axis": lambda op: op.integer("dimension")},
        "slice": {"Starts": lambda op: _slice(op).starts, "Sizes": lambda op: _slice(op).sizes(op)},
        "squeeze": {"Dims to squeeze": lambda op: op.integers("dimensions")},
        "pad": {"Padding": _pads, "Padding value": lambda op: tidy(op.number("", slot=1))},
        "reduce_sum reduce_max reduce_min reduce_prod": {
            "Reduction dims": lambda op: sorted(XlaVocabulary().axes(op)),
            "Keep dims": lambda op: False,
        },
        "transpose": {"Axis order": lambda op: op.integers("permutation")},
        "gather": {"Axis": geometry.gathered_axis},
    }
)


def _dot(op: Reading) -> Polynomial:
    left, right = geometry.side(op, 0), geometry.side(op, 1)
    if not left.summed:
        return Polynomial()
    depth = geometry.sizes_at(left.shape, left.summed)
    return size(*op.result(), *(geometry.sizes_at(right.shape, right.summed) if None in depth else depth))


def _convolution(op: Reading) -> Polynomial:
    """The zeros that a dilation puts between the elements of the input are not multiplied."""
    if not geometry.is_transposed(op):
        return formulas.convolution(op, geometry.spec(op, "out")[1])
    require(op.integer("batch_group_count", 1) == 1)
    return formulas.transposed_convolution(op, geometry.spec(op, "lhs")[1])


def _turns(op: Reading) -> Polynomial:
    turns = op.node.attrs.get("length", op.node.attrs.get("trip_count"))
    if not isinstance(turns, int | str):
        raise UnknownError("its number of turns depends on the data")
    return size(turns)


def _other_family(node: Node) -> str | None:
    if key(node) == "max":
        return "activation" if is_relu(node) else "elementwise"
    return "elementwise" if node.op.startswith(_ELEMENTWISE_DIALECTS) else None


TABLE = Table(
    key=key,
    families=_FAMILIES,
    guess_family=_other_family,
    vocabulary=XlaVocabulary(),
    attrs=_ATTRS,
    macs={"dot_general": _dot, "conv_general_dilated": _convolution},
    lookups={"gather": geometry.gathered_axis},
    trips={"scan": _turns, "while": _turns},
    is_over_layers=is_over_layers,
    loop_state={"scan": lambda op: slice(op.integer("num_carry"))},
    pairs_as=lambda node: key(node) if node.kind in ("op", "control") else "",
    branching=words("cond scf.if"),
    shape_only=words("get_dimension_size"),
    sources=words("rng rng_uniform infeed recv"),
    is_parameter=lambda node: node.op == PARAMETER,
    is_weight_input=lambda node: node.op == WEIGHT_INPUT,
)
