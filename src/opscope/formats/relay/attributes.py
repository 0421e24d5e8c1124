"""What Relay's operators leave unsaid: operands' roles, default attributes, and how JSON stores attributes.

The two tables beside this file hold for TVM 0.14. An operator that they lack is shown as it stands.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any

_QUANTIZED = "input_zero_point kernel_zero_point input_scale kernel_scale"
_RESCALED = "input_scale input_zero_point output_scale output_zero_point"
_OPERATORS_BY_ROLES = {
    "data weight": (
        "nn.conv1d nn.conv2d nn.conv3d nn.conv1d_transpose nn.conv2d_transpose nn.conv3d_transpose "
        "nn.dense nn.contrib_dense_pack nn.contrib_conv2d_NCHWc nn.contrib_depthwise_conv2d_NCHWc "
        "nn.contrib_conv2d_winograd_without_weight_transform nn.contrib_conv2d_gemm_without_weight_transform "
        "nn.bitserial_conv2d nn.bitserial_dense image.dilation2d"
    ),
    "data offset weight": "nn.deformable_conv2d",
    "data bias": "nn.bias_add",
    "data alpha": "nn.prelu",
    "data gamma beta moving_mean moving_var": "nn.batch_norm",
    "data gamma beta": "nn.layer_norm nn.instance_norm nn.group_norm",
    "tensor_a tensor_b": "nn.matmul nn.batch_matmul",
    "lhs rhs": (
        "add subtract multiply divide floor_divide trunc_divide power mod floor_mod trunc_mod maximum "
        "minimum equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor "
        "bitwise_and bitwise_or bitwise_xor left_shift right_shift"
    ),
    "data": (
        "nn.relu nn.leaky_relu nn.softmax nn.log_softmax nn.dropout nn.lrn nn.batch_flatten nn.upsampling "
        "nn.max_pool1d nn.max_pool2d nn.max_pool3d nn.avg_pool1d nn.avg_pool2d nn.avg_pool3d "
        "nn.global_avg_pool2d nn.global_max_pool2d nn.adaptive_avg_pool2d nn.adaptive_max_pool2d "
        "image.resize2d abs negative exp log sqrt rsqrt erf tanh sigmoid clip cast reshape transpose squeeze "
        "expand_dims split concatenate stack strided_slice layout_transform sum mean max min prod argmax "
        "argmin topk shape_of"
    ),
    "data pad_value": "nn.pad",
    "data pad_width pad_value": "dyn.nn.pad",
    "data mean": "variance",
    "data indices": "take gather gather_nd",
    "data indices updates": "scatter scatter_add scatter_elements scatter_nd",
    "data shape_like": "reshape_like slice_like broadcast_to_like collapse_sum_like",
    "data newshape": "dyn.reshape",
    "data shape": "dyn.broadcast_to",
    "data begin end strides": "dyn.strided_slice",
    "data size roi": "dyn.image.resize2d",
    "data rois": "vision.roi_align vision.roi_pool",
    "fill_value shape": "full dyn.full",
    "indices on_value off_value depth": "one_hot dyn.one_hot",
    "start stop step": "arange",
    "condition x y": "where",
    "function arguments": "call_lowered",
    "data output_scale output_zero_point": "qnn.quantize",
    "data input_scale input_zero_point": "qnn.dequantize",
    f"data {_RESCALED}": "qnn.requantize qnn.concatenate qnn.avg_pool2d qnn.leaky_relu qnn.softmax",
    f"data weight {_QUANTIZED}": "qnn.conv2d qnn.conv2d_transpose qnn.dense qnn.contrib_dense_pack",
    "x y x_zero_point y_zero_point x_scale y_scale": "qnn.batch_matmul",
    "lhs rhs lhs_scale lhs_zero_point rhs_scale rhs_zero_point output_scale output_zero_point": (
        "qnn.add qnn.subtract qnn.mul"
    ),
    "condition": "if",
    "subject": "match",
    "value": "ref",
    "ref value": "ref_read ref_write",
}
OPERAND_ROLES = {op: tuple(roles.split()) for roles, ops in _OPERATORS_BY_ROLES.items() for op in ops.split()}
# These repeat their operands as attributes, which would only say the same thing less clearly.
MIRRORS_OPERANDS = {"arange"}
ATTRS_PREFIX = "relay.attrs."


@cache
def _table(name: str) -> dict[str, dict[str, Any]]:
    table: dict[str, dict[str, Any]] = json.loads(files(__package__).joinpath(name).read_text("utf-8"))
    return table


def default_attrs(op: str) -> dict[str, Any]:
    """The attributes that the printer leaves out. Not to be changed."""
    return _table("attr_defaults.json").get(op, {})


def field_kinds(attrs_class: str) -> dict[str, str]:
    """For each field of the class: ref, str, int, float, bool or dtype."""
    return _table("attr_fields.json").get(attrs_class.removeprefix(ATTRS_PREFIX), {})


def complete_attrs(op: str, given: dict[str, Any]) -> dict[str, Any]:
    """All of a call's attributes, in one order and one spelling for text and JSON."""
    attrs = {**default_attrs(op), **given}
    if op in MIRRORS_OPERANDS:
        attrs = {key: value for key, value in attrs.items() if key not in OPERAND_ROLES[op]}
    return {key: _own_copy(key, attrs[key]) for key in sorted(attrs)}


def _own_copy(key: str, value: Any) -> Any:
    if isinstance(value, list | dict):
        return value.copy()
    # Versions differ in how they write "no type".
    return "" if value == "void" and key.endswith("type") else value
