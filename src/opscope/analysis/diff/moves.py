"""Operators that are better told as one removed and one added than as one that moved.

A Relu that goes and another that comes nearby look alike, and are paired. Then the Relu, its old users and
its new users all have other operands: five changes, where two edits were made.
"""

from opscope.analysis.diff.changes import is_same_operand
from opscope.analysis.diff.flow import NONE
from opscope.analysis.diff.matching import Matching

_MOST_NEIGHBOURS = 48
_REMOVED_AND_ADDED = 2


def part_moved(matching: Matching) -> None:
    old, new = matching.before.flow, matching.after.flow
    moved = [a for a, node in enumerate(old.nodes) if node.kind == "op" and _is_rewired(matching, a)]
    # Of two that traded places, the one with no weights has moved.
    for a in sorted(moved, key=lambda a: len(old.sources[a])):
        b = matching.forward[a]
        around = {
            a,
            *(user for user, _ in old.users[a]),
            *(matching.backward[user] for user, _ in new.users[b]),
        }
        around.discard(NONE)
        if sum(len(old.sources[item]) for item in around) > _MOST_NEIGHBOURS:
            continue
        paired = sum(_is_rewired(matching, item) for item in around)
        matching.unmatch(a)
        if sum(_is_rewired(matching, item) for item in around) + _REMOVED_AND_ADDED >= paired:
            matching.pair(a, b)


def _is_rewired(matching: Matching, a: int) -> bool:
    if (b := matching.forward[a]) == NONE:
        return False
    operands = zip(matching.before.flow.operands(a), matching.after.flow.operands(b), strict=False)
    return any(
        not matching.same_edge(a, slot, b, slot) and not is_same_operand(matching, was, now)
        for slot, (was, now) in enumerate(operands)
    )
