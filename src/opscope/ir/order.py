"""What a node depends on, and orders of a graph's nodes. All linear in the graph, with no recursion."""

from collections.abc import Iterable

from opscope.ir.errors import OpscopeError, quoted
from opscope.ir.model import Graph, Model, Node, Value, walk


def captures(node: Node) -> list[Value]:
    """The outer values that the regions of `node` use, each once, in order of first use."""
    inner = [nested for region in node.regions.values() for nested in walk(region)]
    local = {value for producer in (node, *inner) for value in producer.outputs}
    used = (value for nested in inner for value in nested.inputs if value is not None and value not in local)
    return list(dict.fromkeys(used))


def dependencies(node: Node) -> list[Value]:
    """The operands of `node` from left to right, then its captures."""
    operands = [value for value in node.inputs if value is not None]
    return operands + captures(node) if node.regions else operands


def first_mentions(model: Model, graph: Graph) -> dict[str, Node]:
    """For each function of `model` that `graph` can reach, the node of `graph` that first leads there."""
    mentions: dict[str, Node] = {}
    for site in walk(graph):
        pending = [site.callee]
        while pending:
            name = pending.pop()
            if name in model.functions and name not in mentions and model.functions[name] is not graph:
                mentions[name] = site
                pending += (node.callee for node in walk(model.functions[name]) if node.callee is not None)
    return mentions


def post_order(graph: Graph, roots: Iterable[Node], *, allow_cycles: bool = True) -> list[Node]:
    """The nodes of `graph` that `roots` depend on, depth first, each after its dependencies."""
    unvisited = set(graph.nodes)
    unfinished: set[Node] = set()
    order: list[Node] = []
    for root in roots:
        if root not in unvisited:
            continue
        unvisited.remove(root)
        unfinished.add(root)
        path = [(root, iter(dependencies(root)))]
        while path:
            node, values = path[-1]
            for value in values:
                producer = value.producer
                if producer in unvisited:
                    unvisited.remove(producer)
                    unfinished.add(producer)
                    path.append((producer, iter(dependencies(producer))))
                    break
                if not allow_cycles and producer in unfinished:
                    raise OpscopeError(f"the graph has a cycle: {quoted(value.name)} depends on itself")
            else:
                path.pop()
                unfinished.remove(node)
                order.append(node)
    return order
