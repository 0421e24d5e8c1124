"""One name for an operator in both spellings: that of JAX's primitive."""

from opscope.ir import Node

_DIALECTS = ("stablehlo", "mhlo", "chlo")
_PRIMITIVES = {
    **{"subtract": "sub", "multiply": "mul", "divide": "div", "negate": "neg", "power": "pow"},
    **{"maximum": "max", "minimum": "min", "remainder": "rem", "exponential": "exp", "sine": "sin"},
    **{"cosine": "cos", "exponential_minus_one": "expm1", "log_plus_one": "log1p", "reverse": "rev"},
    **{"convert": "convert_element_type", "bitcast_convert": "bitcast_convert_type", "dot": "dot_general"},
    **{"convolution": "conv_general_dilated", "dynamic_conv": "conv_general_dilated", "case": "cond"},
    **{"dynamic_broadcast_in_dim": "broadcast_in_dim", "dynamic_reshape": "reshape", "if": "cond"},
    **{"dynamic_iota": "iota", "dynamic_gather": "gather", "real_dynamic_slice": "dynamic_slice"},
    **{"round_nearest_even": "round", "round_nearest_afz": "round"},
}
_REDUCTIONS = {"add": "sum", "maximum": "max", "minimum": "min", "multiply": "prod", "and": "and", "or": "or"}
# An attribute tells which primitive these are.
CHOSEN_BY_ATTRIBUTE = frozenset(
    {"reduce", "reduce_window", "compare", "custom_call", "eq", "ne", "lt", "le", "gt", "ge"}
    | {f"{kind}_{how}" for kind in ("reduce", "reduce_window") for how in _REDUCTIONS.values()}
    | {"shape_assertion", "Sharding"}
)


def key(node: Node) -> str:
    dialect, dot, name = node.op.partition(".")
    if not dot or dialect not in _DIALECTS:
        return node.op
    if name in ("reduce", "reduce_window"):
        how = _REDUCTIONS.get(str(node.attrs.get("applies")).partition(".")[2])
        return f"{name}_{how}" if how else name
    if name == "compare":
        direction = str(node.attrs.get("comparison_direction")).lower()
        return direction if direction in CHOSEN_BY_ATTRIBUTE else name
    if name == "custom_call" and node.attrs.get("call_target_name") in ("shape_assertion", "Sharding"):
        return str(node.attrs["call_target_name"])
    return _PRIMITIVES.get(name, name)
