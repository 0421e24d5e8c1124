"""The operators that a figure leaves out, though data passes through them or ends in them."""

from opscope.ir import Node
from opscope.operators.facts import shape_only_operands
from opscope.operators.primitives import primitive
from opscope.operators.sizes import tensors_of
from opscope.structure.flow import Flow, Role

_REARRANGING = frozenset({"identity", "reshape", "transpose", "expand"})
_MASKING = _REARRANGING | {"cast", "slice", "gather", "and", "or", "not"}
_STORING = _REARRANGING | {"cast", "dequantize"}


def passing_nodes(flow: Flow, words: dict[Node, str]) -> set[Node]:
    """Those that hand one value on with the same numbers. A line is drawn through them."""
    inputs, users = flow.inputs, flow.users
    found = set()
    for node, word in words.items():
        if word in _REARRANGING:
            is_passing = True
        elif word in ("split", "concat"):
            parts = [
                part for value in (*node.inputs[:1], *node.outputs) if value for part in tensors_of(value)
            ]
            sizes = [part.shape for part in parts if 0 not in (part.shape or ())]
            is_passing = len(sizes) == 2 and sizes[0] == sizes[1] is not None and None not in (sizes[0] or ())
        elif word == "cast":
            source, dtype = node.inputs[0], node.outputs[0].dtype
            is_passing = source is not None and source.dtype == dtype != ""
        elif word == "quantize":
            # One that finds its own scale is undone inside the layer that follows.
            is_dynamic = len(node.outputs) > 1
            is_passing = is_dynamic or all(words[user] == "dequantize" for user in users[node])
        elif word == "dequantize":
            is_passing = any(source in found for source in inputs[node])
        elif _takes_part_of_split(flow, words, node):
            is_passing = True
        elif node.kind == "item":
            is_passing = (
                len(inputs[node]) == 1 and inputs[node][0].kind == "op" and len(users[inputs[node][0]]) == 1
            )
        else:
            continue
        if is_passing and users[node] and node not in flow.pinned and _has_one_source(flow, node):
            found.add(node)
    return found - _alone_between_terminals(flow, found)


def _takes_part_of_split(flow: Flow, words: dict[Node, str], node: Node) -> bool:
    """Some formats give a split's parts as one list, and pick from that."""
    sources = flow.inputs[node]
    if len(sources) != 1 or words[sources[0]] != "split" or node.inputs[0] is None:
        return False
    return node.kind == "item" or (words[node] == "slice" and node.inputs[0].shape is None)


def _has_one_source(flow: Flow, node: Node) -> bool:
    """Beside those that only lend it their shape or dtype."""
    if len(flow.inputs[node]) < 2:
        return bool(flow.inputs[node])
    return flow.carries(node.inputs[0]) and len(shape_only_operands(flow.model, node)) == len(node.inputs) - 1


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


def checking_nodes(flow: Flow, words: dict[Node, str]) -> set[Node]:
    """Those whose results reach nothing but assertions, and rearrangements and masks that nothing uses."""
    checks: set[Node] = set()
    unused: set[Node] = set()
    users, model = flow.users, flow.model
    # A value that decided the program's way was used, though by no operator.
    kept = {*flow.pinned, *(model[it.node] for it in model._remarks.decisions if it.node in model)}
    for node in reversed(flow.nodes):
        if node.kind not in ("op", "item") or node in kept:
            continue
        if not users[node]:
            consumers = flow.consumers(node)
            if all(primitive(model, user) == "assert" for user in consumers or [node]):
                checks.add(node)
            elif not consumers and words[node] in _MASKING and flow.function.outputs:
                unused.add(node)
        elif users[node][0] in checks or users[node][0] in unused:
            if checks.issuperset(users[node]):
                checks.add(node)
            elif words[node] in _MASKING and all(user in checks or user in unused for user in users[node]):
                unused.add(node)
    return checks | unused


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
