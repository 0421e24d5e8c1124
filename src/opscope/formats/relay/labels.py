"""What a fused function is called, and where nodes belong when their spans do not tell."""

from functools import reduce

from opscope.formats.tvm import is_named_as_weight
from opscope.ir import Graph, Node
from opscope.ir.evidence import NamedWeights
from opscope.ir.model import walk
from opscope.ir.scopes import common_scope

_MOST_OPERATORS_NAMED = 4


def label_fused_call(call: Node, body: Graph) -> None:
    """Name the call after the operators in it. With no span of its own, it also goes where they are."""
    held = [node for node in walk(body) if node.kind in ("op", "control") or node.callee]
    names = [node.op.rpartition(".")[2] for node in held]
    if len(names) > _MOST_OPERATORS_NAMED:
        names[_MOST_OPERATORS_NAMED - 2 : -1] = ["…"]
    call.name = " + ".join(names) or "fn"
    if call.span is None:
        call.span = next((node.span for node in held if node.span), None)
        if scopes := [node.scope for node in held if not node._unscoped]:
            call.scope, call._unscoped = reduce(common_scope, scopes), False


def named_weights(graph: Graph) -> NamedWeights:
    weights = [n for n in graph.nodes if n.kind in ("input", "constant") and is_named_as_weight(n.name)]
    return NamedWeights(graph, weights, "flattened", needs_blocks=True)
