"""What one node computes and writes, without its regions or its callee."""

import re

from opscope.ir import Model, Node, Value
from opscope.ir.polynomial import Polynomial
from opscope.operators.facts import flow, known_family
from opscope.operators.reading import Reading, UnknownError
from opscope.operators.sizes import tensors_of, total_bytes
from opscope.operators.table import CONTRACTIONS, Formula
from opscope.operators.tables import table_of

_CALLED_ROLES = ("function", "func")
_ZERO = Polynomial()
_HOLDS_TENSORS = re.compile(r"tensor|buffer|seq|optional|map|list|object|any|\[|^\??$", re.IGNORECASE)


def macs(model: Model, node: Node) -> Polynomial | None:
    """Multiply-accumulates: zero for an operator that has none, None if they cannot be counted.

    A dimension with no name is the symbol `?`.
    """
    try:
        return count_macs(model, node)
    except UnknownError:
        return None


def count_macs(model: Model, node: Node) -> Polynomial:
    """As `macs`, but raises UnknownError with the reason."""
    table = table_of(model)
    key = table.key(node)
    if node.kind != "op" and not (node.kind == "control" and key in table.macs):
        return _ZERO
    if key in table.macs:
        return _applied(table.macs[key], model, node)
    family = known_family(model, node)
    if family is None:
        raise UnknownError("the operator is unknown")
    if family in CONTRACTIONS:
        raise UnknownError("opscope has no formula for the operator")
    return _ZERO


def trip_count(model: Model, node: Node) -> Polynomial | None:
    """How often a loop runs its body, where that does not depend on the data."""
    if node.id in model._turns:
        return Polynomial.of(model._turns[node.id])
    table = table_of(model)
    formula = table.trips.get(table.key(node))
    try:
        return None if formula is None else _applied(formula, model, node)
    except UnknownError:
        return None


def is_branching(model: Model, node: Node) -> bool:
    """Whether a control node runs just one of its regions."""
    table = table_of(model)
    return table.key(node) in table.branching


def called_value(node: Node) -> Value | None:
    """The first operand of a call, where that is what is called."""
    return node.inputs[0] if node.inputs and node.input_names[0] in _CALLED_ROLES else None


def is_constructor(model: Model, call: Node) -> bool:
    """Whether a call of nothing that the model holds only builds a value of a data type."""
    return table_of(model).is_constructor(call)


def _applied(formula: Formula, model: Model, node: Node) -> Polynomial:
    try:
        return formula(Reading(model, node))
    except OverflowError:
        raise UnknownError("its dimensions are too intricate") from None


def output_bytes(model: Model, node: Node) -> Polynomial | None:
    """The size of all the tensors that `node` gives. A shape, a function or a check's result has none."""
    parts = [part for value in node.outputs for part in tensors_of(value)]
    size = total_bytes(parts)
    if size is not None:
        return size
    if flow(model, node) == "shape" and not any(value.consumers for value in node.outputs):
        return _ZERO
    return total_bytes(filter(_may_be_tensor, parts))


def _may_be_tensor(value: Value) -> bool:
    is_function = value.type.startswith(("fn", "Callable"))
    return bool(value.dtype) or (not is_function and bool(_HOLDS_TENSORS.search(value.type)))
