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
_NUMBER = re.compile(r"[0-9]+")
# What a checkpoint of training keeps beside the model.
_OF_TRAINING = re.compile(
    r"(optim(izer)?|opt|callbacks)(_state(_dict|s)?)?[./]|(\w+_)?(loss|acc|accuracy|epoch|step|rng(_state)?)$"
)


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
        add_constant(graph, value, "Tensor", scope=scope_from_parts(_parts(value)[:-1]))
    model = build_model(name, format, [graph], attrs=attrs)
    model._remarks = Remarks(notices=(notice,))
    return model


def in_natural_order(tensors: Sequence[Value]) -> list[Value]:
    """Files sort by name: this puts `layers.2` before `layers.10`, and keeps the rest of their order."""
    firsts: dict[tuple[int, str], int] = {}

    def place(value: Value) -> list[tuple[int, list[str]]]:
        steps, holder = [], -1
        for part in _parts(value):
            holder = firsts.setdefault((holder, _NUMBER.sub("#", part)), len(firsts))
            steps.append((holder, [digits.zfill(20) for digits in _NUMBER.findall(part)]))
        return steps

    return sorted(tensors, key=place)


def _parts(value: Value) -> list[str]:
    return re.split(r"[./]", value.name, maxsplit=MAX_NESTING)


def _is_parameter(node: Node) -> bool:
    value = node.outputs[0]
    is_buffer = value.dtype in _COUNTS_AND_INDICES or is_named_like_buffer(value.name)
    return not (is_buffer or "tied" in node.attrs or _OF_TRAINING.match(value.name))


TABLE = Table(key=lambda node: node.op, families={}, is_parameter=_is_parameter)
