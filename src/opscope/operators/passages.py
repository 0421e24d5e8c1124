"""The ways into a node's regions, which no operand shows: from its operands, and from the turn before."""

from collections.abc import Iterator
from contextlib import suppress

from opscope.ir import Model, Node, Value
from opscope.operators.facts import family
from opscope.operators.reading import Reading, UnknownError
from opscope.operators.tables import table_of
from opscope.operators.work import is_branching

# Of a pattern that takes one operand apart, or a region whose inputs are not told apart.
_MOST_OPERANDS_FOR_ALL = 16


def entries(model: Model, node: Node) -> Iterator[tuple[Value, Node]]:
    """Each operand, with the input of a region that starts from it."""
    operands = node.inputs
    for region in node.regions.values():
        # The first operands only choose a branch, or are used in the region as they are.
        skipped = len(operands) - len(region.inputs)
        is_in_order = skipped in (0, 1) or (skipped > 0 and _is_loop(model, node))
        for position, value in enumerate(region.inputs):
            slot = value.producer.attrs.get("slot", position + skipped if is_in_order else None)
            given = operands[slot : slot + 1] if isinstance(slot, int) else operands[:_MOST_OPERANDS_FOR_ALL]
            yield from ((operand, value.producer) for operand in given if operand is not None)


def carried(model: Model, node: Node) -> Iterator[tuple[Node, Node]]:
    """Each output of a loop's body, with an input that it becomes in the next turn."""
    if not _is_loop(model, node):
        return
    table = table_of(model)
    body = node.regions.get("body") or [*node.regions.values()][-1]
    state = slice(None)
    if rule := table.loop_state.get(table.key(node)):
        with suppress(UnknownError):
            state = rule(Reading(model, node))
    results = [it for it in body.nodes if it.kind == "output"]
    for region in node.regions.values():
        yield from zip(results, (value.producer for value in region.inputs[state]), strict=False)


def _is_loop(model: Model, node: Node) -> bool:
    return node.kind == "control" and family(model, node) == "control" and not is_branching(model, node)
