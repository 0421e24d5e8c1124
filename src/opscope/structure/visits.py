"""A module that is entered twice is cut into one part for each visit."""

from dataclasses import dataclass

from opscope.ir import Node
from opscope.structure.flow import Flow, Role
from opscope.structure.ordering import feeders_of, strong_components

_FEWEST_CALLS = 3


@dataclass(eq=False, slots=True)
class Part:
    key: object
    # In execution order.
    nodes: list[Node]
    # While visits are cut: where it stands among them, and whether another has used its result.
    position: int = 0
    is_consumed: bool = False


def in_visits(flow: Flow, parts: list[Part]) -> list[Part]:
    """`parts` in an order where data runs forwards, cut where they would otherwise make a cycle."""
    parts = [call for part in parts for call in _calls_of(flow, part)]
    ordered: list[Part] = []
    for component in strong_components(feeders_of(flow, [part.nodes for part in parts])):
        members = [parts[number] for number in component]
        ordered += _cut(flow, members) if len(members) > 1 else members
    return ordered


def _calls_of(flow: Flow, part: Part) -> list[Part]:
    """A layer that a loop applies to each step's input makes no cycle, and is many calls all the same."""
    nodes = part.nodes
    if len(nodes) < _FEWEST_CALLS:
        return [part]
    weights = _weights(flow, nodes[0])
    period = next((at for at in range(1, min(len(nodes), 8)) if nodes[at].op == nodes[0].op), 0)
    if not weights or not period or len(nodes) % period or _weights(flow, nodes[period]) != weights:
        return [part]
    calls = [nodes[start : start + period] for start in range(0, len(nodes), period)]
    is_repeated = all(_weights(flow, call[0]) == weights for call in calls)
    return [Part(part.key, call) for call in calls] if is_repeated else [part]


def _weights(flow: Flow, node: Node) -> list[Node]:
    operands = (value for value in node.inputs if value is not None and len(value.shape or ()) > 1)
    return [value.producer for value in operands if flow.roles.get(value.producer) is Role.CONSTANT]


def _cut(flow: Flow, parts: list[Part]) -> list[Part]:
    """A node joins its module's latest visit unless it needs what came of that visit or after it."""
    part_of = {node: part for part in parts for node in part.nodes}
    latest: dict[Part, Part] = {}
    visit_of: dict[Node, Part] = {}
    clock = 0
    for node in sorted(part_of, key=flow.position.__getitem__):
        part = part_of[node]
        sources = [visit_of[source] for source in flow.inputs[node] if source in visit_of]
        visit = latest.get(part)
        must_move = visit is None or any(source.position > visit.position for source in sources)
        if visit is None or (must_move and visit.is_consumed):
            visit = latest[part] = Part(part.key, [])
        if must_move:
            visit.position = clock = clock + 1
        visit.nodes.append(node)
        visit_of[node] = visit
        for source in sources:
            source.is_consumed |= source is not visit
    return sorted(dict.fromkeys(visit_of.values()), key=lambda visit: visit.position)
