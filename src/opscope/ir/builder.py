"""How a reader makes a Model: append nodes to graphs, in any order, then call `build_model`."""

from collections.abc import Iterable
from typing import Any

from opscope.ir.errors import OpscopeError, quoted
from opscope.ir.limits import check_nesting, check_node_count
from opscope.ir.model import Graph, Model, Node, Scope, Value, walk
from opscope.ir.order import post_order


def add_input(graph: Graph, value: Value, **fields: Any) -> Node:
    """Append an input of `graph` that gives `value`. `fields` are those of Node."""
    node = Node("input", outputs=(value,), **{"name": value.name, "scope": (), **fields})
    graph.nodes.append(node)
    graph.inputs.append(value)
    return node


def add_output(graph: Graph, value: Value, **fields: Any) -> Node:
    """Append an output of `graph` that returns `value`."""
    node = Node("output", inputs=(value,), **{"name": value.name, "scope": (), **fields})
    graph.nodes.append(node)
    graph.outputs.append(value)
    return node


def add_constant(graph: Graph, value: Value, op: str = "Constant", **fields: Any) -> Node:
    """Append a weight or literal that gives `value`."""
    node = Node("constant", op, outputs=(value,), **{"name": value.name, **fields})
    graph.nodes.append(node)
    return node


def build_model(
    name: str,
    format: str,
    functions: Iterable[Graph],
    *,
    attrs: dict[str, Any] | None = None,
    scope_classes: dict[Scope, str] | None = None,
    source: Any = None,
    allow_cycles: bool = False,
    keep_order: bool = False,
) -> Model:
    """Link producers and consumers, sort where needed, and give each node its id. Linear in the model.

    A node keeps the `id` it came with, else takes its name, its operator or its kind; a repeat gets
    `#2`, `#3` and so on. The nodes and values must be new: they now belong to this model.
    `keep_order` is for nodes whose order is known to be right: sorting a cycle would move its back edge.
    """
    graphs: dict[str, Graph] = {}
    for graph in functions:
        if graphs.setdefault(graph.name, graph) is not graph:
            raise OpscopeError(f"two functions are named {quoted(graph.name)}")
    if not graphs:
        raise OpscopeError("the model has no function to show")

    nodes: list[Node] = []
    in_order = [_link_producers(graph, nodes, depth=0) for graph in graphs.values()]
    check_node_count(len(nodes))
    if not keep_order and not all(in_order):
        _check_references(nodes)
        for graph in (*graphs.values(), *(region for node in nodes for region in node.regions.values())):
            graph.nodes = post_order(graph, graph.nodes, allow_cycles=allow_cycles)
        nodes = [node for graph in graphs.values() for node in walk(graph)]
    _link_consumers(nodes)
    return Model(name, format, graphs, attrs or {}, scope_classes or {}, _assign_ids(nodes), source)


def _link_producers(graph: Graph, nodes: list[Node], depth: int) -> bool:
    """Collect the nodes, and tell whether each came after its operands."""
    check_nesting(depth)
    in_order = True
    for node in graph.nodes:
        nodes.append(node)
        for operand in node.inputs:
            if operand is not None and not hasattr(operand, "producer"):
                in_order = False
        for value in node.outputs:
            if hasattr(value, "producer"):
                raise OpscopeError(f"the value {quoted(value.name)} is defined twice")
            value.producer = node
        if node.regions:
            for region in node.regions.values():
                in_order &= _link_producers(region, nodes, depth + 1)
    return in_order


def _check_references(nodes: list[Node]) -> None:
    for node in nodes:
        for value in node.inputs:
            if value is not None and not hasattr(value, "producer"):
                user = f"{node.kind if node.kind == 'output' else 'node'} {quoted(node.name or node.op)}"
                raise OpscopeError(f"{user} uses {quoted(value.name)}, which nothing defines")


def _link_consumers(nodes: list[Node]) -> None:
    for node in nodes:
        for value in node.inputs:
            if value is not None:
                consumers = value.consumers
                if not consumers or consumers[-1] is not node:
                    consumers.append(node)
        if len(node.input_names) != len(node.inputs):
            node.input_names = _one_per_slot(node.input_names, len(node.inputs))
        if len(node.output_names) != len(node.outputs):
            node.output_names = _one_per_slot(node.output_names, len(node.outputs))


def _one_per_slot(names: Iterable[str], slots: int) -> tuple[str, ...]:
    return (tuple(names) + ("",) * slots)[:slots]


def _assign_ids(nodes: list[Node]) -> dict[str, Node]:
    # Given ids go first and names second, so that a made-up id never takes what another node asked for.
    taken: dict[str, Node] = {}
    for node in nodes:
        if node.id:
            taken.setdefault(node.id, node)
    for node in nodes:
        if not node.id and node.name and taken.setdefault(node.name, node) is node:
            node.id = node.name
    repeats: dict[str, int] = {}
    for node in nodes:
        if taken.get(node.id) is not node:
            node.id = stem = node.id or node.name or node.op or node.kind
            while taken.setdefault(node.id, node) is not node:
                repeats[stem] = repeats.get(stem, 1) + 1
                node.id = f"{stem}#{repeats[stem]}"
    return {node.id: node for node in nodes}
