"""Operators that only turn inputs into something that every layer is given, such as a mask."""

from collections.abc import Callable, Collection

from opscope.ir import Node
from opscope.operators.primitives import primitive
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.steps import Steps
from opscope.structure.flow import Flow


def name_side_inputs(
    steps: Steps, results: Collection[Node], words: Collection[str], concept: Callable[[], Concept]
) -> None:
    """`results` make what concepts have taken. Those built from the same input become one concept."""
    flow = steps.flow
    taken = {node for found in steps.found for node in found.nodes} if results else set()
    candidates = _made_from_inputs(flow, results, words, taken)
    builders: set[Node] = set()
    for node in reversed(candidates):
        if all(user in builders or (node in results and user in taken) for user in flow.users[node]):
            builders.add(node)
    for part in _connected(flow, [node for node in candidates if node in builders]):
        if not all(node in steps.plumbing for node in part) and steps.record(made := concept(), part):
            made.core = made.nodes[-1:]


def _made_from_inputs(
    flow: Flow, results: Collection[Node], words: Collection[str], taken: set[Node]
) -> list[Node]:
    found: set[Node] = set()
    pending = [*results]
    while pending:
        node = pending.pop()
        if node not in found and node not in taken and primitive(flow.model, node) in words:
            found.add(node)
            pending += flow.inputs[node]
    pure: dict[Node, None] = {}
    for node in sorted(found, key=flow.position.__getitem__):
        if all(source in pure or source.kind == "input" for source in flow.inputs[node]):
            pure[node] = None
    return [*pure]


def _connected(flow: Flow, nodes: list[Node]) -> list[list[Node]]:
    left, parts = set(nodes), []
    inputs: set[Node] = set()
    for first in nodes:
        if first in left:
            left.remove(first)
            parts.append(part := [first])
            for node in part:
                near = [*flow.inputs[node], *flow.users[node]]
                for source in flow.inputs[node]:
                    if source.kind == "input" and source not in inputs:
                        inputs.add(source)
                        near += flow.users[source]
                part += [other for other in dict.fromkeys(near) if other in left]
                left.difference_update(near)
    return parts
