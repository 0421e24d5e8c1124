"""Arithmetic that turns integer inputs into positions, masks or scaled numbers before any layer sees them."""

from collections import defaultdict

from opscope.ir import Node
from opscope.operators.facts import family
from opscope.operators.primitives import primitive
from opscope.operators.titles import listed
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.side_inputs import connected
from opscope.structure.concepts.steps import Steps

_FEWEST_STEPS = 3
_PLAIN_FAMILIES = ("shape", "elementwise", "reduction")


def find_preparations(steps: Steps) -> None:
    """In a program with no layer, such arithmetic is what there is to see."""
    flow, model = steps.flow, steps.model
    if not any(concept.kind in ("linear", "conv") for concept in steps.found):
        return
    taken = {node for concept in steps.found for node in concept.nodes}
    taken.update(flow.pinned, (model[it.node] for it in model._remarks.decisions if it.node in model))
    pending = [node for node in flow.nodes if node.kind == "input" and _is_integer(node)]
    reached = set(pending)
    for node in pending:
        for user in flow.users[node]:
            is_next = user not in reached and user not in taken and reached.issuperset(flow.inputs[user])
            if is_next and _is_plain(steps, user):
                reached.add(user)
                pending.append(user)
    operators = sorted((node for node in reached if node.kind == "op"), key=flow.position.__getitem__)
    by_scope = defaultdict(list)
    for node in operators:
        by_scope[node.scope].append(node)
    for part in (part for nodes in by_scope.values() for part in connected(flow, nodes)):
        real = [node for node in part if steps.plumbing.get(node, "cast") == "cast"]
        real.sort(key=flow.position.__getitem__)
        if len(real) >= _FEWEST_STEPS:
            heading = "Indices" if "int" in real[-1].outputs[0].dtype else "Preprocessing"
            concept = Concept("preprocessing", heading, "shape", listed(model, real), core=(real[-1],))
            steps.record(concept, part)


def _is_integer(node: Node) -> bool:
    return all(("int" in it.dtype or it.dtype == "bool") and not it.quantization for it in node.outputs)


def _is_plain(steps: Steps, node: Node) -> bool:
    if node.kind != "op" or not node.outputs:
        return False
    return family(steps.model, node) in _PLAIN_FAMILIES or primitive(steps.model, node) == "clip"
