"""A node's family, uniform attributes and description, and how data flows through it."""

import re
from contextlib import suppress
from typing import Any, Literal

from opscope.ir import Graph, Model, Node, Value
from opscope.operators.names import family_of_compound_name, most_important
from opscope.operators.reading import Reading, UnknownError
from opscope.operators.tables import table_of

# A larger function is no one operator, and looking through it at every call would be quadratic.
_MOST_FUSED_NODES = 200
_CONVERTING = re.compile(r"dequantize|convert(_element_type)?$", re.I)
_FAMILY_BY_KIND = {
    "tuple": "shape",
    "item": "shape",
    "function": "control",
    "ref": "control",
}


def family(model: Model, node: Node) -> str:
    """One of FAMILIES. A fused function or a kernel has the family of its most important operator."""
    if node.kind == "op":
        return known_family(model, node) or "other"
    if node.kind == "control":
        # An operator such as flex_attention has regions and is no control flow.
        return "attention" if known_family(model, node) == "attention" else "control"
    if node.kind == "call":
        return _family_of_call(model, node)
    return _FAMILY_BY_KIND.get(node.kind, "other")


def known_family(model: Model, node: Node) -> str | None:
    """None for an operator that no table knows."""
    table = table_of(model)
    key = table.key(node)
    if key in table.lookups:
        with suppress(UnknownError):
            op = Reading(model, node)
            if _is_matrix_of_weights(model, op.operand(0)) and table.lookups[key](op) in (0, -2):
                return "embedding"
    return table.families.get(key) or table.guess_family(node)


def _is_matrix_of_weights(model: Model, value: Value) -> bool:
    producer = value.producer
    if _CONVERTING.search(producer.op) and producer.inputs and producer.inputs[0] is not None:
        producer = producer.inputs[0].producer
    is_indices = value.dtype in ("int32", "int64", "bool")
    is_passed_in = producer.kind == "input" and table_of(model).is_weight_input(producer)
    return (producer.kind == "constant" or is_passed_in) and len(value.shape or ()) == 2 and not is_indices


def _fused_body(model: Model, call: Node) -> Graph | None:
    if "body" in call.regions:
        return call.regions["body"]
    callee = model.functions.get(call.callee or "")
    return callee if callee is not None and table_of(model).is_fused(callee) else None


def _family_of_call(model: Model, call: Node) -> str:
    table = table_of(model)
    if table.names_calls_as_operators and (named := table.families.get(call.op)):
        return named
    found: list[str | None] = []
    pending, visits = [call], 0
    while pending:
        node = pending.pop()
        if node.kind == "op":
            found.append(known_family(model, node) or "other")
        elif node.kind == "call" and (body := _fused_body(model, node)) is not None:
            visits += len(body.nodes) + 1
            if visits > _MOST_FUSED_NODES:
                return family_of_compound_name(call.callee or "") or "control"
            pending += body.nodes
    return most_important(found) or "control"


def uniform_attrs(model: Model, node: Node) -> dict[str, Any]:
    """Attributes under the names that every format shares. One that cannot be told is left out."""
    table = table_of(model)
    rules = table.attrs.get(table.key(node), {}) if node.kind == "op" else {}
    attrs: dict[str, Any] = {}
    for name, rule in rules.items():
        with suppress(UnknownError):
            found = rule(Reading(model, node))
            if name == "Padding":
                attrs["Padding before"], attrs["Padding after"] = found
            else:
                attrs[name] = found
    return attrs


def attrs_with_defaults(model: Model, node: Node) -> dict[str, Any]:
    """The node's own attributes, and those that it leaves to their defaults."""
    defaults = table_of(model).defaults(model, node) if node.kind == "op" else None
    return {**defaults, **node.attrs} if defaults else node.attrs


def description(model: Model, node: Node) -> str:
    """One line from the framework's own documentation if the framework is loaded, else empty."""
    return table_of(model).describe(model, node) if node.kind == "op" else ""


def flow(model: Model, node: Node) -> Literal["data", "shape", "source"]:
    """Whether the result depends on the operands' contents, on their types alone, or on something else."""
    table = table_of(model)
    if table.is_drawn or node.kind == "ref":
        return "source"
    if node.kind != "op":
        return "data"
    key = table.key(node)
    if key in table.sources:
        return "source"
    return "shape" if key in table.shape_only or table.reads_types(node) else "data"


def shape_only_operands(model: Model, node: Node) -> tuple[int, ...]:
    """The slots of a "data" operator whose operands lend only a shape or a dtype."""
    table = table_of(model)
    slots = table.shape_only_operands.get(table.key(node), ()) if node.kind == "op" else ()
    return tuple(slot for slot in slots if slot < len(node.inputs))
