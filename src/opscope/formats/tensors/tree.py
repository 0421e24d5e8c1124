"""Named tensors as a model: a constant for each, in the groups that its name spells."""

import re
from collections.abc import Sequence
from typing import Any

from opscope.ir import Graph, Model, Node, OpscopeError, Value, add_constant, build_model
from opscope.ir.limits import MAX_NESTING, check_node_count
from opscope.ir.remarks import Remarks
from opscope.ir.scopes import scope_from_parts
from opscope.operators.parameters import is_named_like_buffer
from opscope.operators.table import Table

NO_FLOW = "Weights only: no data flow is known"
_COUNTS_AND_INDICES = ("int64", "bool", "")


def tree_of(
    name: str,
    format: str,
    tensors: Sequence[Value],
    attrs: dict[str, Any] | None = None,
    notice: str = NO_FLOW,
) -> Model:
    """In the order given."""
    check_node_count(len(tensors))
    if not tensors:
        raise OpscopeError("it holds no tensors")
    graph = Graph("main")
    for value in tensors:
        modules = re.split(r"[./]", value.name, maxsplit=MAX_NESTING)[:-1]
        add_constant(graph, value, "Tensor", scope=scope_from_parts(modules))
    model = build_model(name, format, [graph], attrs=attrs)
    model._remarks = Remarks(notices=(notice,))
    return model


def in_natural_order(tensors: Sequence[Value]) -> list[Value]:
    """For files that sort by name or by type: `layers.2` comes before `layers.10`."""
    return sorted(tensors, key=lambda value: re.sub(r"\d+", lambda digits: digits[0].zfill(12), value.name))


def _is_parameter(node: Node) -> bool:
    value = node.outputs[0]
    is_buffer = value.dtype in _COUNTS_AND_INDICES or is_named_like_buffer(value.name)
    return not is_buffer and "tied" not in node.attrs


TABLE = Table(key=lambda node: node.op, families={}, is_parameter=_is_parameter)
