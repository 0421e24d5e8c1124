"""A quantized layer is one box with the operators that convert what it takes and gives."""

from collections import defaultdict

from opscope.ir import Node
from opscope.operators.titles import wording
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.steps import Steps

_CONVERTING = ("quantize", "dequantize")


def find_widened_pools(steps: Steps) -> None:
    """An average of integers is taken in a wider type."""
    flow = steps.flow
    for step in steps.having("pool"):
        around = [*flow.inputs[step.node], *flow.users[step.node]]
        if len(flow.inputs[step.node]) == 1 and [*map(steps.plumbing.get, around)] == ["cast", "cast"]:
            is_own = len(flow.users[around[0]]) == 1
            if is_own and "int" in step.node.outputs[0].dtype:
                concept = Concept(
                    "pool", wording(steps.model, step.node).heading, "pooling", core=(step.node,)
                )
                steps.record(concept, [*around, step.node])


def add_conversions(steps: Steps) -> None:
    """Each goes to the largest box that it serves alone, and to all that hold that box."""
    if not any(word in _CONVERTING for word in steps.plumbing.values()):
        return
    flow = steps.flow
    holders: defaultdict[Node, list[Concept]] = defaultdict(list)
    for concept in sorted(steps.found, key=lambda it: len(it.nodes)):
        for node in concept.nodes if concept not in steps.withdrawn else ():
            holders[node].append(concept)
    gained: defaultdict[Concept, list[Node]] = defaultdict(list)

    def join(node: Node, layer: Node) -> None:
        boxes = holders.get(layer, [])
        atoms = [at for at, concept in enumerate(boxes) if concept.is_atom]
        own = holders.get(node, [])
        is_free = all(concept in boxes and not concept.is_atom for concept in own)
        if atoms and is_free and steps.share_graph(node, layer):
            holders[node] = boxes[atoms[-1] :]
            for concept in holders[node]:
                gained[concept].append(node)

    # Dynamic quantization, which gives a scale too, serves whichever layers follow.
    converting = [it for it, word in steps.plumbing.items() if word in _CONVERTING and len(it.outputs) == 1]
    for node in converting:
        source, *others = flow.inputs[node]
        is_result = steps.plumbing[node] == "quantize" or steps.plumbing.get(source) == "quantize"
        if not others and is_result and len(flow.users[source]) == 1:
            join(node, source)
    for node in reversed(converting):
        users = flow.users[node]
        if users and all(_share_box(holders, user, users[0]) for user in users):
            join(node, users[0])
    for concept, nodes in gained.items():
        concept.nodes = tuple(sorted({*concept.nodes, *nodes}, key=flow.position.__getitem__))


def _share_box(holders: dict[Node, list[Concept]], one: Node, other: Node) -> bool:
    return any(concept.is_atom and concept in holders.get(other, ()) for concept in holders.get(one, ()))
