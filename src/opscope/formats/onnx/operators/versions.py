"""What a node's attributes mean at its opset, so that nodes of two opsets can be compared."""

from functools import lru_cache
from typing import Any

from onnx import helper

from opscope.formats.onnx.schemas import find_schema
from opscope.ir import Node
from opscope.ir.floats import tidy

# A new attribute's default keeps an operator as it was, except for these: the opset that brought the
# attributes, and what the operator did until then.
_FORMER_BEHAVIOUR: dict[str, tuple[int, dict[str, Any]]] = {
    "Resize": (11, {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}),
    "RoiAlign": (16, {"coordinate_transformation_mode": "output_half_pixel"}),
}
# Before this opset these flattened their operand at `axis`, and so worked across all the later axes too.
_ONE_AXIS_SINCE = 13
_FLATTENING = ("Softmax", "LogSoftmax", "Hardmax")


def implied_attrs(node: Node, version: int) -> dict[str, Any]:
    """The attributes that the node may leave out, or that its opset had no word for."""
    implied = _defaults(node.op, version, node.domain)
    if node.op not in _FLATTENING or node.domain not in ("", "ai.onnx"):
        return implied
    is_wider = version < _ONE_AXIS_SINCE and _has_later_axes(
        node, node.attrs.get("axis", implied.get("axis"))
    )
    return implied | {
        "across": "the axis and all after it, as before opset 13" if is_wider else "the axis alone"
    }


def _has_later_axes(node: Node, axis: Any) -> bool:
    shape = node.inputs[0].shape if node.inputs and node.inputs[0] else None
    if not shape or not isinstance(axis, int):
        return bool(axis != -1)
    return any(dim != 1 for dim in shape[axis % len(shape) + 1 :])


@lru_cache(maxsize=1024)
def _defaults(op: str, version: int, domain: str) -> dict[str, Any]:
    own, latest = find_schema(op, domain, version), find_schema(op, domain, None)
    if own is None or latest is None:
        return {}
    attributes = latest.attributes | own.attributes
    stored = {name: it.default_value for name, it in attributes.items() if it.default_value.type}
    defaults = {name: _plain(helper.get_attribute_value(default)) for name, default in stored.items()}
    since, former = _FORMER_BEHAVIOUR.get(op, (0, {}))
    return defaults | former if own.since_version < since else defaults


def _plain(default: Any) -> Any:
    if isinstance(default, list):
        return [_plain(item) for item in default]
    if isinstance(default, bytes):
        return default.decode()
    return tidy(default) if isinstance(default, float) else default
