"""The operators that a figure leaves out, though data passes through them or ends in them."""

from opscope.ir import Node
from opscope.operators.primitives import primitive
from opscope.structure.flow import Flow, Role

_REARRANGING = frozenset({"identity", "reshape", "transpose", "expand"})
_STORING = _REARRANGING | {"cast", "dequantize"}


def passing_nodes(flow: Flow, words: dict[Node, str]) -> set[Node]:
    """Those that hand one value on with the same numbers. A line is drawn through them."""
    inputs, users = flow.inputs, flow.users
    found = set()
    for node, word in words.items():
        if word in _REARRANGING:
            is_passing = True
        elif word == "cast":
            source, dtype = node.inputs[0], node.outputs[0].dtype
            is_passing = source is not None and source.dtype == dtype != ""
        elif word == "quantize":
            # One that finds its own scale is undone inside the layer that follows.
            is_dynamic = len(node.outputs) > 1
            is_passing = is_dynamic or all(words[user] == "dequantize" for user in users[node])
        elif word == "dequantize":
            is_passing = any(source in found for source in inputs[node])
        elif node.kind == "item":
            is_passing = (
                len(inputs[node]) == 1 and inputs[node][0].kind == "op" and len(users[inputs[node][0]]) == 1
            )
        else:
            continue
        if is_passing and users[node] and len(inputs[node]) == 1 and node not in flow.pinned:
            found.add(node)
    return found - _alone_between_terminals(flow, found)


def _alone_between_terminals(flow: Flow, passing: set[Node]) -> set[Node]:
    """Where rearranging is all that happens to an input, it is what there is to see."""
    from_inputs = {node for node in flow.nodes if node.kind == "input"}
    pending = list(from_inputs)
    for node in pending:
        pending += (user for user in flow.users[node] if user in passing)
    alone: set[Node] = set()
    for node in reversed(pending):
        if node in passing and any(user.kind == "output" or user in alone for user in flow.users[node]):
            alone.add(node)
    return alone


def checking_nodes(flow: Flow) -> set[Node]:
    """Those whose results reach nothing but assertions."""
    found: set[Node] = set()
    users, model = flow.users, flow.model
    for node in reversed(flow.nodes):
        if node.kind not in ("op", "item") or node in flow.pinned:
            continue
        if users[node]:
            if users[node][0] in found and all(
                user in found for user in flow.consumers(node) if user in users
            ):
                found.add(node)
        elif all(primitive(model, user) == "assert" for user in flow.consumers(node) or [node]):
            found.add(node)
    return found


def stored_weights(flow: Flow) -> set[Node]:
    """The folded operators that only bring a constant into shape or out of its quantized form."""
    found: set[Node] = set()
    roles, model = flow.roles, flow.model
    for node in flow.every_node:
        if roles[node] is Role.FOLDED and node.inputs and node.inputs[0] is not None:
            source = flow.source(node.inputs[0]).producer
            if (roles.get(source) is Role.CONSTANT or source in found) and primitive(model, node) in _STORING:
                found.add(node)
    return found
