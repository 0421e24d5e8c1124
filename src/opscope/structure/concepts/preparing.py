"""Arithmetic that turns integer inputs into positions, masks or scaled numbers before any layer sees them."""

from collections import defaultdict
from collections.abc import Callable

from opscope.ir import Node
from opscope.operators.facts import family
from opscope.operators.parameters import is_parameter
from opscope.operators.primitives import primitive
from opscope.operators.titles import listed
from opscope.structure.concepts.concept import Concept
from opscope.structure.concepts.side_inputs import connected
from opscope.structure.concepts.steps import Steps

_FEWEST_STEPS = 3
_MOST_DECISIONS = 3
_PLAIN_FAMILIES = ("shape", "elementwise", "reduction")


def find_preparations(steps: Steps) -> None:
    """In a program with no layer, such arithmetic is what there is to see."""
    flow, model = steps.flow, steps.model
    if not any(concept.kind in ("linear", "conv") for concept in steps.found):
        return
    taken = {node for concept in steps.found for node in concept.nodes}
    taken.update(flow.pinned)
    decisions = {model[it.node] for it in model._remarks.decisions if it.node in model}
    # A few decisions are worth their own boxes. Many are bookkeeping, as of an image's grid.
    operators = _reached(steps, taken, _has_no_weight) if len(decisions) > _MOST_DECISIONS else []
    is_bookkeeping = len(decisions.intersection(operators)) > _MOST_DECISIONS
    by_scope = defaultdict(list)
    for node in operators if is_bookkeeping else _reached(steps, taken | decisions, _is_plain):
        by_scope[node.scope].append(node)
    parts = (part for nodes in by_scope.values() for part in connected(flow, nodes))
    for part in by_scope.values() if is_bookkeeping else parts:
        real = [node for node in part if steps.plumbing.get(node, "cast") == "cast"]
        real.sort(key=flow.position.__getitem__)
        if len(real) >= _FEWEST_STEPS:
            is_index = not is_bookkeeping and "int" in real[-1].outputs[0].dtype
            heading = "Indices" if is_index else "Preprocessing"
            concept = Concept("preprocessing", heading, "shape", listed(model, real), core=(real[-1],))
            steps.record(concept, part)


def _reached(steps: Steps, taken: set[Node], may_pass: Callable[[Steps, Node], bool]) -> list[Node]:
    """The operators whose data all comes from integer inputs, in execution order."""
    flow = steps.flow
    pending = [node for node in flow.nodes if node.kind == "input" and _is_integer(node)]
    reached = set(pending)
    for node in pending:
        for user in flow.users[node]:
            is_next = user not in reached and user not in taken and reached.issuperset(flow.inputs[user])
            if is_next and may_pass(steps, user):
                reached.add(user)
                pending.append(user)
    return sorted((node for node in reached if node.kind != "input"), key=flow.position.__getitem__)


def _has_no_weight(steps: Steps, node: Node) -> bool:
    operands = (value.producer for value in node.inputs if value)
    return node.kind in ("op", "item") and not any(is_parameter(steps.model, each) for each in operands)


def _is_integer(node: Node) -> bool:
    return all(("int" in it.dtype or it.dtype == "bool") and not it.quantization for it in node.outputs)


def _is_plain(steps: Steps, node: Node) -> bool:
    if node.kind != "op" or not node.outputs:
        return False
    return family(steps.model, node) in _PLAIN_FAMILIES or primitive(steps.model, node) == "clip"
