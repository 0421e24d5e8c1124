"""Which loops run through a stack of layers, taking one slice of the weights in each turn."""

from opscope.formats.xla.finishing import WEIGHT_INPUT
from opscope.formats.xla.keys import key
from opscope.formats.xla.operands import is_weight
from opscope.ir import Node, Value

# A state that only these read is a total or a record of the turns, and feeds no layer.
_COLLECTING = frozenset({"add", "add_any", "dynamic_update_slice"})
_MOST_NODES_BEHIND = 200


def is_over_layers(loop: Node) -> bool:
    body = loop.regions.get("body")
    if body is None or not isinstance(loop.attrs.get("length", loop.attrs.get("trip_count")), int):
        return False
    skipped = len(loop.inputs) - len(body.inputs)
    if skipped < 0 or any(value.consumers for value in loop.outputs[: len(loop.outputs) - len(body.outputs)]):
        return False
    for slot, (port, start) in enumerate(zip(body.inputs, loop.inputs[skipped:], strict=True), start=skipped):
        if start is None or port.producer.attrs.get("slot", slot) != slot:
            return False
        feeds_layers = any(user.kind != "output" and key(user) not in _COLLECTING for user in port.consumers)
        if feeds_layers and not is_weight(port) and _is_fixed(start):
            return False
    return any(map(_gives_slice_of_weights, body.nodes))


def _gives_slice_of_weights(node: Node) -> bool:
    is_slice = node.op == WEIGHT_INPUT or (key(node) == "dynamic_slice" and node.op != "dynamic_slice")
    return is_slice and any(
        len(it.shape or ()) > 1 and it.dtype != "bool" and is_weight(it) for it in node.outputs
    )


def _is_fixed(value: Value) -> bool:
    """Whether no input reaches it, as with the zeros that a recurrent layer starts from."""
    nodes = [value.producer]
    for node in nodes:
        if (
            node.regions
            or (node.kind == "input" and node.op != WEIGHT_INPUT)
            or len(nodes) > _MOST_NODES_BEHIND
        ):
            return False
        nodes += dict.fromkeys(it.producer for it in node.inputs if it and it.producer not in nodes)
    return True
