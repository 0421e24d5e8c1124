"""The order that a split cuts, and the stage that each node falls into.

- A stage is a stretch of the post-order from the outputs. Inputs and constants are in no stretch: they
  go to every stage that uses them.
- A node that no output depends on is kept, in the first stage that has all its operands.
- Effects stay in the model's order. Cuts that would swap two of them are refused.
"""

from collections.abc import Iterator, Sequence

from opscope.ir import Graph, Model, Node, OpscopeError, Value
from opscope.ir.errors import quoted
from opscope.ir.order import dependencies, post_order


def is_operator(node: Node) -> bool:
    return node.kind in ("op", "call", "control")


def is_portable(node: Node) -> bool:
    """Whether every stage can have its own copy of the node, so that its value never crosses."""
    return node.kind in ("input", "constant") or (node.kind == "function" and not node.regions)


def result_nodes(graph: Graph) -> list[Node]:
    """The output nodes. A drawn graph may have none, and then its sinks give the results."""
    outputs = [node for node in graph.nodes if node.kind == "output"]
    return outputs or [node for node in graph.nodes if not any(value.consumers for value in node.outputs)]


def result_values(graph: Graph) -> list[Value]:
    return graph.outputs or [value for node in result_nodes(graph) for value in node.outputs]


def order_from_outputs(graph: Graph) -> list[Node]:
    """Post-order from the results, operands left to right."""
    return post_order(graph, result_nodes(graph))


def sequence_of(graph: Graph) -> list[Node]:
    """The nodes that the stages share out, in the order in which operators are counted."""
    try:
        post_order(graph, graph.nodes, allow_cycles=False)
    except OpscopeError as error:
        raise OpscopeError(f"{error}, so it cannot be split into stages") from None
    return [node for node in order_from_outputs(graph) if node.kind != "output" and not is_portable(node)]


def assign_stages(model: Model, sequence: Sequence[Node], cuts: Sequence[Node]) -> dict[Node, int]:
    """The stage of each node of the main function but its outputs; of a portable one, the first to use it."""
    stage_of: dict[Node, int] = {}
    stage, ends = 0, set(cuts)
    for node in sequence:
        stage_of[node] = stage
        for value in dependencies(node):
            stage_of.setdefault(value.producer, stage)
        stage += node in ends

    effects = set(_effects(model))
    last_effect: Node | None = None
    for node in model.main.nodes:
        if node.kind == "output" or is_portable(node):
            continue
        earliest = stage_of[last_effect] if last_effect and node in effects else 0
        if node not in stage_of:
            producers = [value.producer for value in dependencies(node)]
            stage_of[node] = max([earliest, *(stage_of.get(producer, 0) for producer in producers)])
        if node in effects:
            if last_effect and stage_of[node] < earliest:
                raise OpscopeError(
                    f"these cuts would run {quoted(node.id)} before {quoted(last_effect.id)}, but both may "
                    "read or write a reference, so their order matters: cut somewhere else"
                )
            last_effect = node
    return stage_of


def _effects(model: Model) -> Iterator[Node]:
    """The nodes of the main function that may touch a reference. Any call may, if some function does."""
    main = model.main
    top_level = set(main.nodes)
    if any(node.kind == "ref" and node not in top_level for node in model.nodes()):
        yield from (node for node in main.nodes if node.kind in ("call", "control"))
    yield from (node for node in main.nodes if node.kind == "ref")
