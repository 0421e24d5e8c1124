"""The most memory that a run needs at once, if each tensor is freed after its last use."""

from opscope.ir import Model, Value
from opscope.ir.order import dependencies
from opscope.operators import primitive, value_bytes

# They give their operand's own memory.
_VIEWS = ("identity", "reshape", "dropout")


def peak_bytes(model: Model) -> int | None:
    """Of the tensors that depend on the inputs. None if the size of one is not known."""
    nodes = model.main.nodes
    owners: dict[Value, Value] = {}
    last_use: dict[Value, int] = {}
    changes = [0] * (len(nodes) + 1)
    for at, node in enumerate(nodes):
        operands = [owners[value] for value in dependencies(node) if value in owners]
        last_use.update(dict.fromkeys(operands, len(nodes) - 1 if node.kind == "output" else at))
        if primitive(model, node) in _VIEWS and node.inputs[0] in owners:
            owners.update(dict.fromkeys(node.outputs, operands[0]))
        elif operands or node.kind == "input":
            owners.update((value, value) for value in node.outputs)
    order = {node: at for at, node in enumerate(nodes)}
    for value in set(owners.values()):
        size = value_bytes(value)
        count = size and size.evaluate({})
        if count is None and value.dtype:
            return None
        born = order[value.producer]
        changes[born] += count or 0
        changes[last_use.get(value, born) + 1] -= count or 0
    live = peak = 0
    for change in changes:
        live += change
        peak = max(peak, live)
    return peak
