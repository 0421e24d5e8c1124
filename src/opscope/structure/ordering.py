"""Orders of the parts of one group, given which feed which."""

from collections.abc import Sequence

from opscope.ir import Node
from opscope.structure.flow import Flow


def feeders_of(flow: Flow, parts: Sequence[Sequence[Node]]) -> list[list[int]]:
    """Per part, the other parts that feed it, each once."""
    part_of = {node: number for number, nodes in enumerate(parts) for node in nodes}.get
    inputs, found = flow.inputs, []
    for number, nodes in enumerate(parts):
        feeders = {part_of(source, number): None for node in nodes for source in inputs[node]}
        feeders.pop(number, None)
        found.append(list(feeders))
    return found


def strong_components(feeders: list[list[int]]) -> list[list[int]]:
    """Tarjan's algorithm. Each component comes after those that feed it."""
    if all(other < part for part, others in enumerate(feeders) for other in others):
        return [[part] for part in range(len(feeders))]
    count = len(feeders)
    entered, low, following = [0] * count, [0] * count, [0] * count
    components: list[list[int]] = []
    waiting: list[int] = []
    clock = 0
    for root in range(count):
        path = [] if entered[root] else [root]
        while path:
            part = path[-1]
            if not entered[part]:
                entered[part] = low[part] = clock = clock + 1
                waiting.append(part)
            if following[part] == len(feeders[part]):
                path.pop()
                if low[part] == entered[part]:
                    components.append([])
                    while low[part] <= count:
                        components[-1].append(member := waiting.pop())
                        low[member] = count + 1
            elif entered[other := feeders[part][following[part]]]:
                low[part] = min(low[part], low[other])
                following[part] += 1
            else:
                path.append(other)
    return components


def contracted(feeders: list[list[int]], sets: list[list[int]]) -> list[list[int]]:
    """All parts in an order where data runs forwards, with each of `sets` as one entry.

    A set that would lie on a cycle is given up, and its parts are entries of their own.
    """
    while True:
        set_of = {part: members for members in sets for part in members}
        entries = [
            set_of.get(part, [part]) for part in range(len(feeders)) if set_of.get(part, [part])[0] == part
        ]
        entry_of = {part: number for number, members in enumerate(entries) for part in members}
        between = [
            sorted({entry_of[other] for part in members for other in feeders[part]} - {number})
            for number, members in enumerate(entries)
        ]
        components = strong_components(between)
        on_cycles = {entries[number][0] for each in components if len(each) > 1 for number in each}
        if not on_cycles:
            return [entries[number] for (number,) in components]
        sets = [members for members in sets if members[0] not in on_cycles]
