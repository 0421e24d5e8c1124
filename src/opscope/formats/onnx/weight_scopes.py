"""Scopes for a graph whose nodes have no telling names, from the names of their weights.

A node with a weight is in that weight's layer. One without stays in the block that its data comes from.
"""

import re
from functools import reduce

from opscope.formats.onnx.name_scopes import scope_of_path
from opscope.ir import Graph, Node, Scope, Value
from opscope.ir.scopes import common_scope

_CAFFE2_WEIGHT = re.compile(r"(.+?)(?:[_/]bn(?:/sc)?)?_(?:w|b|s|rm|riv|scale|bias|mean|var)_0(?:__SHAPE)?")
# res2_0_branch2a is the layer branch2a of block 0 of the stage res2.
_STAGE_BLOCK_LAYER = re.compile(r"(?<![^/])([A-Za-z]+\d+)_(\d+)[_/](?=[A-Za-z])")
_MODULE_WEIGHT = re.compile(r"([\w.]+)\.[A-Za-z]\w*")
_TENSORFLOW_WEIGHT = re.compile(r"(.+?)/(?:\w+/ReadVariableOp.*|\w+(?:/read)?(?::0)?)")
_LONGEST_NAME = 500


def scope_by_weights(graph: Graph) -> None:
    # The layer of each value that is computed from constants alone; empty if no name tells.
    weights: dict[Value, Scope] = {}
    layers: dict[Node, Scope] = {}
    operators = []
    for node in graph.nodes:
        operands = [value for value in node.inputs if value is not None]
        layer = next((weights[value] for value in operands if weights.get(value)), ())
        if node.kind == "constant" or (operands and all(value in weights for value in operands)):
            weights.update((value, layer or _layer_of_weight(value.name)) for value in node.outputs)
        elif node._unscoped:
            operators.append(node)
            if layer:
                layers[node] = layer
    if len(set(layers.values())) < 2:
        return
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
                else _between_layers(node, sources, latest, layers)
            )
        if scope is not None:
            node.scope, node._unscoped = scope, False


def _opens_a_layer(node: Node, layers: dict[Node, Scope], weights: dict[Value, Scope]) -> bool:
    """A MatMul whose weight lost its name but whose bias did not, or the pooling that starts a branch."""
    users = [user for value in node.outputs for user in value.consumers]
    if len(users) != 1 or users[0] not in layers or not node.inputs or node.inputs[0] is None:
        return False
    if "Pool" in node.op:
        return len(node.inputs[0].consumers) > 1
    return node.op == "MatMul" and node.inputs[-1] in weights


def _between_layers(
    node: Node, sources: list[Node], latest: dict[Node, tuple[int, Scope]], layers: dict[Node, Scope]
) -> Scope:
    if not sources or "Pool" in node.op:
        return ()
    if len(sources) == 1:
        source = sources[0]
        goes_on = any(layers.get(user) == source.scope for value in node.outputs for user in value.consumers)
        return source.scope[:-1] if source in layers and not goes_on else source.scope
    # A residual Add closes the later of the two blocks that it joins.
    shared = reduce(common_scope, (latest[source][1] for source in sources))
    return latest[node][1][:-1][: len(shared) + 1] or shared


def _layer_of_weight(name: str) -> Scope:
    if len(name) > _LONGEST_NAME:
        return ()
    if caffe2 := _CAFFE2_WEIGHT.fullmatch(name):
        return scope_of_path(_STAGE_BLOCK_LAYER.sub(r"\1.\2/", caffe2[1]))
    found = _MODULE_WEIGHT.fullmatch(name) or _TENSORFLOW_WEIGHT.fullmatch(name)
    return scope_of_path(found[1]) if found else ()
