"""What is known of each operator: its family, its attributes under plain names, and its cost."""

from typing import Any, Literal

from opscope.ir import Model, Node
from opscope.operators.polynomial import Polynomial
from opscope.operators.sizes import size_of, total_bytes, value_bytes

__all__ = [
    "FAMILIES", "Polynomial", "description", "family", "flow", "is_parameter", "macs", "output_bytes",
    "parameter_count", "shape_only_operands", "uniform_attrs", "value_bytes",
]  # fmt: skip

FAMILIES = (
    "convolution", "linear", "attention", "recurrent", "embedding", "normalization", "activation",
    "pooling", "reduction", "elementwise", "shape", "quantization", "control", "other",
)  # fmt: skip


def family(model: Model, node: Node) -> str:
    return "control" if node.kind == "control" else "other"


def uniform_attrs(model: Model, node: Node) -> dict[str, Any]:
    return {}


def description(model: Model, node: Node) -> str:
    return ""


def flow(model: Model, node: Node) -> Literal["data", "shape", "source"]:
    return "source" if model.format == "networkx" else "data"


def shape_only_operands(model: Model, node: Node) -> tuple[int, ...]:
    return ()


def is_parameter(model: Model, node: Node) -> bool:
    return node.kind == "constant" and "float" in node.outputs[0].dtype and bool(node.outputs[0].shape)


def parameter_count(model: Model, node: Node) -> int:
    size = size_of(node.outputs[0].shape) if is_parameter(model, node) else None
    return (size and size.evaluate()) or 0


def macs(model: Model, node: Node) -> Polynomial | None:
    return None


def output_bytes(model: Model, node: Node) -> Polynomial | None:
    return total_bytes(node.outputs)
