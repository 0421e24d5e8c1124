"""Places the operators of a graph whose weights are named by paths.

A node with a weight is in that weight's layer. One without stays in the block that its data comes from.
"""

from functools import reduce

from opscope.ir import Graph, Node, Scope, Value
from opscope.ir.scopes import common_scope
from opscope.structure.weights.names import scope_of_path_name


def scopes_of(graph: Graph) -> dict[Node, Scope]:
    # The layer of each value that is computed from constants alone; empty if no name tells.
    weights: dict[Value, Scope] = {}
    layers: dict[Node, Scope] = {}
    operators = []
    for node in graph.nodes:
        operands = [value for value in node.inputs if value is not None]
        layer = next((weights[value] for value in operands if weights.get(value)), ())
        if node.kind == "constant" or (operands and all(value in weights for value in operands)):
            weights.update((value, layer or scope_of_path_name(value.name)) for value in node.outputs)
        elif node._unscoped:
            operators.append(node)
            if layer:
                layers[node] = layer
    if len(set(layers.values())) < 2:
        return {}
    scopes: dict[Node, Scope] = {}
    # For each node, the last layer that its data went through, and that layer's place in the graph.
    latest: dict[Node, tuple[int, Scope]] = {}
    for position, node in enumerate(operators):
        sources = [value.producer for value in node.inputs if value is not None and value.producer in latest]
        if node in layers:
            latest[node] = position, layers[node]
            scope: Scope | None = layers[node]
        else:
            if sources:
                latest[node] = max(latest[source] for source in sources)
            scope = (
                None
                if _opens_a_layer(node, layers, weights)
                else _between_layers(node, sources, latest, layers, scopes)
            )
        if scope is not None:
            scopes[node] = scope
    return scopes


def _opens_a_layer(node: Node, layers: dict[Node, Scope], weights: dict[Value, Scope]) -> bool:
    """A MatMul whose weight lost its name but whose bias did not, or the pooling that starts a branch."""
    users = [user for value in node.outputs for user in value.consumers]
    if len(users) != 1 or users[0] not in layers or not node.inputs or node.inputs[0] is None:
        return False
    if "Pool" in node.op:
        return len(node.inputs[0].consumers) > 1
    return node.op == "MatMul" and node.inputs[-1] in weights


def _between_layers(
    node: Node,
    sources: list[Node],
    latest: dict[Node, tuple[int, Scope]],
    layers: dict[Node, Scope],
    scopes: dict[Node, Scope],
) -> Scope:
    if not sources or "Pool" in node.op:
        return ()
    if len(sources) == 1:
        source = sources[0]
        scope = scopes.get(source, source.scope)
        goes_on = any(layers.get(user) == scope for value in node.outputs for user in value.consumers)
        return scope[:-1] if source in layers and not goes_on else scope
    # A residual Add closes the later of the two blocks that it joins.
    shared = reduce(common_scope, (latest[source][1] for source in sources))
    return latest[node][1][:-1][: len(shared) + 1] or shared
