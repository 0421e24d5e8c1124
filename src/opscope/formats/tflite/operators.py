"""TFLite's operators and Circle's. Tensors have their channels last."""

from opscope.formats.tflite.primitives import TfliteVocabulary
from opscope.ir import Node
from opscope.ir.floats import tidy
from opscope.ir.polynomial import Polynomial
from opscope.operators import formulas, uniform
from opscope.operators.reading import Reading, UnknownError, fixed, require, size
from opscope.operators.table import Formula, Rules, Table, by_name, families, words
from opscope.operators.uniform import Padding, axis_in

# StableHLO's operators are here without their prefix.
_FAMILIES = families(
    convolution="""CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV CONV_3D CONV_3D_TRANSPOSE CONVOLUTION
        Convolution2DTransposeBias""",
    linear="FULLY_CONNECTED BATCH_MATMUL BCQ_FULLY_CONNECTED DOT_GENERAL LSH_PROJECTION",
    attention="ATTENTION",
    recurrent="""LSTM RNN GRU SVDF UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN
        BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN""",
    embedding="EMBEDDING_LOOKUP EMBEDDING_LOOKUP_SPARSE CONCAT_EMBEDDINGS BCQ_GATHER",
    normalization="L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION INSTANCE_NORM RMS_NORM",
    activation="""RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU PRELU ELU GELU HARD_SWISH LOGISTIC TANH
        SOFTMAX LOG_SOFTMAX CLAMP""",
    pooling="AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D REDUCE_WINDOW",
    reduction="""MEAN SUM REDUCE REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL ARG_MAX ARG_MIN
        CUMSUM TOPK_V2 SORT UNIQUE SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX
        UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_MIN NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5""",
    elementwise="""ADD ADD_N SUB MUL DIV FLOOR CEIL ROUND EXP LOG SQRT RSQRT SQUARE POW NEG ABS SIN COS ATAN2
        SIGN MAXIMUM MINIMUM LESS LESS_EQUAL GREATER GREATER_EQUAL EQUAL NOT_EQUAL LOGICAL_OR LOGICAL_AND
        LOGICAL_NOT SELECT SELECT_V2 FLOOR_DIV FLOOR_MOD SQUARED_DIFFERENCE IMAG REAL COMPLEX_ABS BUCKETIZE
        BITWISE_XOR RIGHT_SHIFT ROPE DIVIDE MULTIPLY SUBTRACT NEGATE AND OR COSINE EXPONENTIAL POWER
        REMAINDER COMPARE SHIFT_LEFT CBRT""",
    shape="""CONCATENATION CONCATENATE RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE SLICE STRIDED_SLICE SPLIT
        SPLIT_V PACK UNPACK PAD PADV2 MIRROR_PAD GATHER GATHER_ND SCATTER SCATTER_ND TILE CAST BITCAST
        CONVERT DEPTH_TO_SPACE SPACE_TO_DEPTH BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND RESIZE_BILINEAR
        RESIZE_NEAREST_NEIGHBOR SHAPE RANK FILL ZEROS_LIKE RANGE IOTA ONE_HOT WHERE REVERSE_V2
        REVERSE_SEQUENCE MATRIX_DIAG MATRIX_SET_DIAG SPARSE_TO_DENSE DENSIFY BROADCAST_TO BROADCAST_ARGS
        BROADCAST_IN_DIM DYNAMIC_SLICE DYNAMIC_UPDATE_SLICE DILATE""",
    quantization="QUANTIZE DEQUANTIZE FAKE_QUANT",
    control="IF WHILE CASE CALL CALL_ONCE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE",
    other="""RANDOM_STANDARD_NORMAL RANDOM_UNIFORM MULTINOMIAL RNG_BIT_GENERATOR HASHTABLE HASHTABLE_FIND
        HASHTABLE_IMPORT HASHTABLE_SIZE HASHTABLE_LOOKUP SKIP_GRAM TFLite_Detection_PostProcess""",
)


def _axes(op: Reading) -> str:
    return "dhw" if op.node.op.startswith("CONV_3D") else "hw"


def _strides(op: Reading) -> list[int]:
    return [op.integer(f"stride_{axis}") for axis in _axes(op)]


def _window(op: Reading) -> list[int]:
    if op.node.op.endswith("POOL_2D"):
        return [op.integer("filter_height"), op.integer("filter_width")]
    return fixed(op.shape(1)[:3] if _axes(op) == "dhw" else op.shape(1)[1:3])


def _padding(op: Reading) -> Padding:
    mode = op.text("padding")
    if mode == "VALID":
        return uniform.halves([0, 0] * len(_axes(op)))
    require(mode == "SAME")
    if "TRANSPOSE" not in op.node.op:
        sizes = op.shape()
    else:
        # It undoes a convolution of its own output, whose shape is also its first operand.
        sizes = tuple(op.integers("", slot=0)) if op.operand(0).producer.kind == "constant" else op.result()
    dilations = [op.integer(f"dilation_{axis}_factor", 1) for axis in _axes(op)]
    return uniform.same_padding(sizes[1:-1], _window(op), _strides(op), dilations)


def _groups(op: Reading) -> int:
    [channels] = fixed([op.dim(0, -1)])
    if op.node.op == "DEPTHWISE_CONV_2D":
        return channels
    [each] = fixed([op.dim(1, 3)])
    require(each > 0 and channels % each == 0)
    return channels // each


def _slice(op: Reading) -> uniform.Slice:
    starts, extents = op.integers("", slot=1), op.integers("", slot=2)
    require(len(starts) == len(extents))
    ends = [None if extent < 0 else start + extent for start, extent in zip(starts, extents, strict=True)]
    return uniform.Slice(op.shape(), range(len(starts)), starts, ends, [1] * len(starts))


def _strided_slice(op: Reading) -> uniform.Slice:
    require(not any(op.integer(name, 0) for name in ("ellipsis_mask", "new_axis_mask", "offset")))
    starts: list[int | None] = [*op.integers("", slot=1)]
    ends: list[int | None] = [*op.integers("", slot=2)]
    require(len(starts) == len(ends))
    for axis, start in enumerate(op.integers("", slot=1)):
        if op.integer("begin_mask", 0) >> axis & 1:
            starts[axis], start = None, 0
        if op.integer("shrink_axis_mask", 0) >> axis & 1:
            ends[axis] = start + 1 or None
        elif op.integer("end_mask", 0) >> axis & 1:
            ends[axis] = None
    return uniform.Slice(op.shape(), range(len(starts)), starts, ends, op.integers("", slot=3))


def _pad_value(op: Reading) -> float:
    stored = op.number("", 0, slot=2)
    quantization = op.operand(2).quantization if op.has(2) else None
    if quantization is None:
        return tidy(stored)
    require(len(quantization.scale) == len(quantization.zero_point) == 1)
    return tidy(quantization.scale[0]) * (stored - quantization.zero_point[0])


def _squeezed_axes(op: Reading) -> list[int]:
    axes = op.integers("squeeze_dims", [])
    return uniform.operand_axes(op, axes) if axes else uniform.unit_axes(op)


def _data_format(op: Reading) -> str:
    return uniform.data_format(len(_axes(op)), channels_last=True)


_SLIDING: Rules = {"Strides": _strides, "Padding": _padding}
_PADS: Rules = {"Padding": lambda op: uniform.pairs(op.integers("", slot=1))}

_ATTRS: dict[str, Rules] = by_name(
    {
        "AVERAGE_POOL_2D": {"Window size": _window, **_SLIDING, "Include pad": lambda op: False},
        "MAX_POOL_2D": {"Window size": _window, **_SLIDING, "Data format": _data_format},
        "CONV_2D DEPTHWISE_CONV_2D CONV_3D": {**_SLIDING, "Num groups": _groups, "Data format": _data_format},
        "TRANSPOSE_CONV CONV_3D_TRANSPOSE": {**_SLIDING, "Data format": _data_format},
        "RELU6": {"Cap": lambda op: 6.0},
        "RELU_0_TO_1": {"Cap": lambda op: 1.0},
        "CONCATENATION": {"Axis": lambda op: axis_in(op.integer("axis", 0), op.rank())},
        "SOFTMAX": {"Axis": lambda op: axis_in(-1, op.rank())},
        "SLICE": {"Starts": lambda op: _slice(op).starts, "Sizes": lambda op: _slice(op).sizes(op)},
        "STRIDED_SLICE": {
            "Starts": lambda op: _strided_slice(op).starts,
            "Sizes": lambda op: _strided_slice(op).sizes(op),
        },
        "ELU": {"Alpha": lambda op: 1.0},
        "SQUEEZE": {"Dims to squeeze": _squeezed_axes},
        "PAD PADV2": {**_PADS, "Padding value": _pad_value},
        "MIRROR_PAD": _PADS,
        "MEAN": {
            "Reduction dims": lambda op: uniform.operand_axes(op, op.integers("", slot=1)),
            "Keep dims": lambda op: op.flag("keep_dims"),
        },
        "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": {
            "Interpolation mode": lambda op: uniform.interpolation(op.node.op)
        },
        "TRANSPOSE": {"Axis order": lambda op: uniform.axis_order(op, op.integers("", slot=1))},
        "GATHER": {"Axis": lambda op: axis_in(op.integer("axis", 0), uniform.operand_rank(op))},
        "LEAKY_RELU": {"Alpha": lambda op: tidy(op.number("alpha"))},
    }
)


def _fully_connected(op: Reading) -> Polynomial:
    # The input is flattened to rows as wide as the weights, whatever its own shape.
    return size(*op.shape(0), op.dim(1, 0))


def _lstm(op: Reading) -> Polynomial:
    if op.text("kernel_type", "FULL") == "BASIC":
        return formulas.dense(op, (2,))
    # Four gates' input weights, their recurrent weights, and the projection.
    forward = (*range(1, 9), 16)
    if op.node.op.startswith("BIDIRECTIONAL"):
        return formulas.dense(op, (*forward, *(slot + 17 for slot in forward), *range(40, 48)))
    return formulas.dense(op, forward)


_MACS: dict[str, Formula] = by_name(
    {
        "CONV_2D DEPTHWISE_CONV_2D CONV_3D": lambda op: formulas.convolution(op, -1),
        "TRANSPOSE_CONV CONV_3D_TRANSPOSE": lambda op: formulas.transposed_convolution(op, -1, data=2),
        # MediaPipe's own.
        "Convolution2DTransposeBias": lambda op: formulas.transposed_convolution(op, -1),
        "FULLY_CONNECTED": _fully_connected,
        "BATCH_MATMUL": lambda op: formulas.matmul(
            op, 0, 1, op.flag("adj_x") or op.flag("adjoint_lhs"), op.flag("adj_y") or op.flag("adjoint_rhs")
        ),
        "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
        "RNN UNIDIRECTIONAL_SEQUENCE_RNN SVDF": lambda op: formulas.dense(op, (1, 2)),
        "BIDIRECTIONAL_SEQUENCE_RNN": lambda op: formulas.dense(op, (1, 2, 5, 6, 10, 11)),
        "GRU": lambda op: formulas.dense(op, (1, 3)),
    }
)


def _compiled_weights(op: Reading) -> Polynomial:
    raise UnknownError("a compiler has compressed them")


def _family_of_stablehlo(node: Node) -> str | None:
    """Their operands and options differ from those of the builtin of the same name."""
    return _FAMILIES.get(node.op.removeprefix("STABLEHLO_"))


TABLE = Table(
    key=lambda node: node.op,
    families=_FAMILIES,
    vocabulary=TfliteVocabulary(),
    guess_family=_family_of_stablehlo,
    attrs=_ATTRS,
    macs=_MACS,
    lookups={"GATHER": lambda op: op.integer("axis", 0)},
    branching=words("IF STABLEHLO_CASE"),
    shape_only=words("SHAPE RANK ZEROS_LIKE"),
    sources=words(
        """RANDOM_STANDARD_NORMAL RANDOM_UNIFORM MULTINOMIAL STABLEHLO_RNG_BIT_GENERATOR READ_VARIABLE
        HASHTABLE_FIND HASHTABLE_SIZE"""
    ),
    settings=by_name(
        {
            "TRANSPOSE_CONV CONV_3D_TRANSPOSE": (0,),
            "SELECT SELECT_V2 RANGE ROPE PADV2 TFLite_Detection_PostProcess": (0, 1, 2),
            "POW GATHER": (1,),
            "GRU": (5,),
            # Its commands.
            "ethos-u": (0,),
        }
    ),
    packed={"ethos-u": {1: _compiled_weights}},
)
