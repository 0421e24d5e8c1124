"""Attributes with their defaults filled in. ONNX tools differ in whether they write a default out."""

from functools import lru_cache
from typing import Any

from opscope.ir import Model, Node


def attrs_with_defaults(model: Model, node: Node) -> dict[str, Any]:
    if model.format != "onnx" or node.kind != "op":
        return node.attrs
    opsets = model.attrs.get("opsets")
    version = opsets.get(node.domain) if isinstance(opsets, dict) else None
    defaults = _onnx_defaults(node.op, node.domain, version if isinstance(version, int) else None)
    return defaults | node.attrs if defaults else node.attrs


@lru_cache(maxsize=1024)
def _onnx_defaults(op: str, domain: str, version: int | None) -> dict[str, Any]:
    from opscope.readers.onnx.attributes import attribute_value
    from opscope.readers.onnx.schemas import find_schema
    from opscope.readers.onnx.weights import Weights

    schema = find_schema(op, domain, version)
    defaults = (
        {} if schema is None else {name: each.default_value for name, each in schema.attributes.items()}
    )
    return {
        name: attribute_value(default, Weights(None)) for name, default in defaults.items() if default.type
    }
