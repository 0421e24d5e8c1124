"""What each operand of a builtin operator is for. The schema does not say; the kernels' sources do."""

_GATES = ("input", "forget", "cell", "output")
_LSTM = " ".join(
    (
        "input",
        *(f"input_to_{gate}_weights" for gate in _GATES),
        *(f"recurrent_to_{gate}_weights" for gate in _GATES),
        *(f"cell_to_{gate}_weights" for gate in _GATES if gate != "cell"),
        *(f"{gate}_gate_bias" for gate in _GATES),
        "projection_weights projection_bias output_state cell_state",
        *(f"{gate}_layer_norm_coefficients" for gate in _GATES),
    )
)
_OPERATORS_BY_ROLES = {
    "input filter bias": "CONV_2D CONV_3D DEPTHWISE_CONV_2D",
    "input weights bias": "FULLY_CONNECTED",
    "output_shape filter input bias": "TRANSPOSE_CONV CONV_3D_TRANSPOSE",
    "lhs rhs": "ADD SUB MUL DIV POW MAXIMUM MINIMUM FLOOR_DIV FLOOR_MOD SQUARED_DIFFERENCE BATCH_MATMUL "
    "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL LOGICAL_AND LOGICAL_OR",
    "input": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D SOFTMAX LOG_SOFTMAX LOGISTIC TANH RELU RELU6 ELU GELU "
    "LEAKY_RELU HARD_SWISH QUANTIZE DEQUANTIZE CAST SQUEEZE SHAPE UNPACK",
    "input axis": "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL ARG_MAX ARG_MIN "
    "EXPAND_DIMS CUMSUM REVERSE_V2",
    "input shape": "RESHAPE BROADCAST_TO",
    "input size": "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    "input paddings constant_value": "PAD PADV2 MIRROR_PAD",
    "input perm": "TRANSPOSE",
    "input alpha": "PRELU",
    "input multiples": "TILE",
    "input k": "TOPK_V2",
    "input begin size": "SLICE",
    "input begin end strides": "STRIDED_SLICE",
    "input block_shape paddings": "SPACE_TO_BATCH_ND",
    "input block_shape crops": "BATCH_TO_SPACE_ND",
    "input size_splits axis": "SPLIT_V",
    "axis input": "SPLIT",
    "params indices": "GATHER GATHER_ND",
    "indices params": "EMBEDDING_LOOKUP",
    "indices updates shape": "SCATTER_ND",
    "indices depth on_value off_value": "ONE_HOT",
    "operand update start_indices": "DYNAMIC_UPDATE_SLICE",
    "condition x y": "SELECT SELECT_V2",
    "start limit delta": "RANGE",
    "dims value": "FILL",
    "resource value": "ASSIGN_VARIABLE READ_VARIABLE",
    "cond": "IF",
    "input weights recurrent_weights bias hidden_state": "RNN UNIDIRECTIONAL_SEQUENCE_RNN",
    "input weights_feature weights_time bias state": "SVDF",
    _LSTM: "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM",
    "input gamma beta": "INSTANCE_NORM RMS_NORM",
    "input sin_table cos_table": "ROPE",
}
_ROLES = {op: tuple(roles.split()) for roles, ops in _OPERATORS_BY_ROLES.items() for op in ops.split()}
_BASIC_LSTM = ("input", "previous_activation", "weights", "bias", "previous_state")


def operand_roles(op: str, count: int) -> tuple[str, ...]:
    """May be shorter or longer than `count`."""
    return _BASIC_LSTM if op == "LSTM" and count == len(_BASIC_LSTM) else _ROLES.get(op, ())
