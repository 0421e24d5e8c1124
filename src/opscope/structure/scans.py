"""A scan: the turns of an unrolled loop, with what prepares their operands and gathers their results."""

from opscope.ir import Node
from opscope.structure.groups import Group, Label
from opscope.structure.tree import Block, Level

_FEWEST_OTHERS = 4
_SCAN = Label("scan", "Scan", family="recurrent")
_OUTSIDE = -1


def scan_blocks(level: Level) -> list[Block]:
    turns = [
        at for at, unit in enumerate(level.units) if isinstance(unit, Group) and unit.label.concept == "step"
    ]
    if not turns or (source := _dominator(level, turns)) == _OUTSIDE:
        return []
    inside, pending = set(turns), list(turns)
    for unit in pending:
        earlier = [other for other in level.feeders[unit] if other > source and other not in inside]
        inside.update(earlier)
        pending += earlier
    # What follows belongs to it for as long as the source has other ways out.
    for unit in range(turns[0], len(level.units)):
        is_open = not inside.issuperset(level.users[source]) or unit <= turns[-1] + 1
        node, feeders = level.units[unit], set(level.feeders[unit])
        is_fed = isinstance(node, Node) and node.kind == "op" and feeders and feeders - {source} <= inside
        if is_fed and (is_open or (len(feeders) > 1 and source not in feeders)):
            inside.add(unit)
    is_worth_a_box = len(turns) + _FEWEST_OTHERS <= len(inside) < len(level.units) - 1
    return [Block([level.units[unit] for unit in sorted(inside)], _SCAN)] if is_worth_a_box else []


def _dominator(level: Level, units: list[int]) -> int:
    """The last unit that every way to these passes through."""
    above: list[int] = []

    def common(first: int, second: int) -> int:
        while first != second:
            first, second = (above[first], second) if first > second else (first, above[second])
        return first

    for feeders in level.feeders[: units[-1] + 1]:
        found = feeders[0] if feeders else _OUTSIDE
        for other in feeders[1:]:
            found = common(found, other)
        above.append(found)
    found = above[units[0]]
    for unit in units[1:]:
        found = common(found, unit)
    return found
