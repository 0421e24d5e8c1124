"""Operators that only turn inputs into something that every layer is given, such as a mask."""

from collections.abc import Callable, Collection

from opscope.ir import Node
from opscope.operators.primitives import primitive
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.steps import Steps
from opscope.structure.flow import Flow


def name_side_inputs(
    steps: Steps,
    results: Collection[Node],
    words: Collection[str],
    concept: Callable[[], Concept],
    as_one: bool = False,
) -> None:
    """`results` are handed to concepts. What builds them is named `as_one`, or each connected part."""
    flow = steps.flow
    taken = {node for found in steps.found for node in found.nodes} if results else set()
    # What each layer does to it in passing is that layer's own.
    results = {_before_plumbing(steps, node) for node in results}
    candidates = _made_from_inputs(flow, results, words, taken)
    builders: set[Node] = set()
    for node in reversed(candidates):
        others = (user for user in flow.users[node] if user not in builders)
        if all(node in results and (user in taken or user in steps.plumbing) for user in others):
            builders.add(node)
    ordered = [node for node in candidates if node in builders]
    for part in [ordered] if as_one else connected(flow, ordered):
        if not results.isdisjoint(part) and steps.record(made := concept(), part):
            made.core = made.nodes[-1:]


def _before_plumbing(steps: Steps, node: Node) -> Node:
    while node in steps.plumbing:
        node = steps.flow.inputs[node][0]
    return node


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


def connected(flow: Flow, nodes: list[Node]) -> list[list[Node]]:
    left, parts = set(nodes), []
    for first in nodes:
        if first in left:
            left.remove(first)
            parts.append(part := [first])
            for node in part:
                near = [other for other in (*flow.inputs[node], *flow.users[node]) if other in left]
                part += near
                left.difference_update(near)
    return parts
