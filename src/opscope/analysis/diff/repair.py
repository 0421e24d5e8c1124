"""Uncrossing a matching.

Branches that start alike, as the query, key and value of an attention block do, may be paired crosswise
from above, and then look rewired where they end. Each such end is followed back, and the branches are
exchanged if that leaves fewer differences.
"""

from opscope.analysis.diff.flow import NONE
from opscope.analysis.diff.keys import Pair
from opscope.analysis.diff.matching import Matching

# How many pairs one exchange may set, and how many operands or users each of their items may have.
_MOST_PAIRS = 48


def uncross(matching: Matching) -> None:
    old, new = matching.before.flow, matching.after.flow
    touched: set[int] = set()
    for user in reversed(range(len(old))):
        if (partner := matching.forward[user]) == NONE:
            continue
        for a, b in zip(old.operands(user), new.operands(partner), strict=False):
            if _may_exchange(matching, a, b):
                touched.update(_try_exchange(matching, (a, b)))
    matching.grow((a, b) for a in sorted(touched) if (b := matching.forward[a]) != NONE)


def _may_exchange(matching: Matching, a: int, b: int) -> bool:
    if a == NONE or b == NONE or matching.forward[a] == b:
        return False
    old = matching.before.flow
    return (
        matching.before.labels[a] == matching.after.labels[b]
        and old.nodes[a].kind != "input"
        and all(
            len(old.users[item]) + len(old.sources[item]) <= _MOST_PAIRS
            for item in (a, matching.backward[b])
            if item != NONE
        )
    )


def _try_exchange(matching: Matching, start: Pair) -> list[int]:
    """Gives the old items that got another partner: none, if that was no better."""
    old, new = matching.before.flow, matching.after.flow
    was: dict[int, int] = {}
    settled: set[int] = set()
    pending = [start]
    for a, b in pending:
        if len(was) >= _MOST_PAIRS or a in settled or not _may_exchange(matching, a, b):
            continue
        rival, given_up = matching.backward[b], matching.forward[a]
        if rival in settled:
            continue
        settled.add(a)
        partners = {a: b}
        if rival != NONE:
            is_alike = given_up != NONE and matching.before.ops[rival] == matching.after.ops[given_up]
            partners[rival] = given_up if is_alike else NONE
        for item in partners:
            was.setdefault(item, matching.forward[item])
        _assign(matching, partners)
        pending += zip(old.operands(a), new.operands(b), strict=False)

    now = {item: matching.forward[item] for item in was}
    affected = {
        *was,
        *(user for item in was for user, _ in old.users[item] if len(old.sources[user]) <= _MOST_PAIRS),
    }
    distance = sum(map(matching.distance_at, affected))
    _assign(matching, was)
    if distance >= sum(map(matching.distance_at, affected)):
        return []
    _assign(matching, now)
    return list(now)


def _assign(matching: Matching, partners: dict[int, int]) -> None:
    for a in partners:
        if matching.forward[a] != NONE:
            matching.unmatch(a)
    for a, b in partners.items():
        if b != NONE:
            matching.pair(a, b)
