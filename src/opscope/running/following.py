"""Partners by position, for the values that names and groups leave with none, or with a poor one.

A pass that fuses or quantizes gives its results new names. But what follows a matched value in one model
is likely to be among what follows its partner in the other, and the numbers tell which.
"""

from collections.abc import Callable, Collection, Iterable
from itertools import islice

from opscope.ir import Model, Value
from opscope.running.distance import Distance, distance, is_real
from opscope.running.records import Record, place_of
from opscope.running.run import Run
from opscope.structure import Role, structure_of
from opscope.structure.flow import in_order

# For a value of the second run: its partner in the first, and how far it is from that.
Matches = dict[Value, tuple[Value, Distance]]

_MOST_ANCHORS = 4
_MOST_FOLLOWERS = 48
_MOST_CANDIDATES = 12
# Under this error, a partner is not doubted.
_CLOSE = 0.01
# Unrelated tensors of positive numbers are about this far apart.
UNRELATED = 0.6
# Another partner must be this many times nearer than the one that the names gave.
_LEAST_GAIN = 2


def with_followers(
    a: Run, b: Run, named: Matches, certain: Collection[Value], advanced: Callable[[int, int], None]
) -> Matches:
    """`certain` values keep the partners that they have."""
    found: Matches = {}
    # The partners of the last matched values on the way to each.
    anchors: dict[Value, list[Value]] = {}
    nodes = list(in_order(b.model.main))
    for done, node in enumerate(nodes):
        advanced(done, len(nodes))
        before = (anchor for value in node.inputs if value for anchor in anchors.get(value, ()))
        inherited = list(dict.fromkeys(before))[:_MOST_ANCHORS]
        for value in node.outputs:
            record, match = b._values.get(place_of(value)), named.get(value)
            is_doubted = value not in certain and not (match and match[1].error < _CLOSE)
            if is_doubted and record and is_real(record):
                # An operand's poor partner may be this value's, as when a norm was fused into a product.
                poor = (named[it][1].error / _LEAST_GAIN for it in node.inputs if it and it in named)
                limit = min(UNRELATED, match[1].error / _LEAST_GAIN) if match else max([UNRELATED, *poor])
                if nearer := _nearest(a, record, _followers(a.model, inherited), limit):
                    match = found[value] = nearer
            is_anchor = match and (node.kind == "input" or (inherited and match[1].error < UNRELATED))
            anchors[value] = [match[0]] if match and is_anchor else inherited
    return named | found


def _followers(model: Model, anchors: list[Value]) -> list[Value]:
    """They and the data that is computed from them, the nearest first."""
    reached, seen = list(anchors), set(anchors)
    for value in reached:
        if len(reached) >= _MOST_FOLLOWERS:
            break
        for user in value.consumers:
            if structure_of(model).roles.get(user) is Role.DATA:
                reached += [it for it in user.outputs if it not in seen]
                seen.update(user.outputs)
    return reached


def _nearest(a: Run, new: Record, values: Iterable[Value], limit: float) -> tuple[Value, Distance] | None:
    records = ((value, old) for value in values if (old := a._values.get(place_of(value))))
    rough = ((it.error, value, old) for value, old in records if (it := distance(old, new, is_quick=True)))
    best = min(islice(rough, _MOST_CANDIDATES), key=lambda each: each[0], default=None)
    exact = best and best[0] < limit and distance(best[2], new)
    return (best[1], exact) if best and exact and exact.error < limit else None
