"""Dropping the matches between values that are alike, and were never the same thing.

One that stayed would have a large error of its own, and take the blame from the node that is at fault.
"""

from opscope.ir import Model, Value
from opscope.operators import primitive
from opscope.operators.vocabulary import PLUMBING
from opscope.running.distance import is_real
from opscope.running.following import UNRELATED, Matches
from opscope.running.matching import Proposals
from opscope.running.records import place_of
from opscope.running.run import Run
from opscope.structure.flow import in_order

ROUNDING = 1e-6
# An error that is this many times all that follow it was between two different things.
_MOST_DAMPING = 100
_REARRANGING = ("identity", "reshape", "transpose", "expand")


def confirmed(b: Run, matches: Matches, proposals: Proposals) -> Matches:
    trusted = {value for value, (partner, _) in matches.items() if proposals.vouches_for(partner, value)}
    matches = _without_rearranged(b.model, matches, trusted)
    return _undamped(b, _unrivalled(b.model, matches, trusted), proposals)


def _without_rearranged(model: Model, matches: Matches, trusted: set[Value]) -> Matches:
    """Rearranging adds no error. Where it seems to, the other model has those numbers in another order."""
    kept: Matches = {}
    for node in in_order(model.main):
        source = node.inputs[0] if primitive(model, node) in _REARRANGING and node.inputs else None
        most = 2 * kept[source][1].error + ROUNDING if source in kept and source else UNRELATED
        for value in node.outputs:
            if value in matches and (source is None or value in trusted or matches[value][1].error <= most):
                kept[value] = matches[value]
    return kept


def _unrivalled(model: Model, matches: Matches, trusted: set[Value]) -> Matches:
    """A step on the way to a result, as a product before its bias, is near that result and is not it."""
    least: dict[Value, float] = {}
    for partner, own in matches.values():
        least[partner] = min(own.error, least.get(partner, own.error))
    kept: Matches = {}
    for value, (partner, own) in matches.items():
        node = value.producer
        # Rounding or reshaping a value leaves it the same thing.
        sources = node.inputs[:1] if primitive(model, node) in PLUMBING else ()
        is_handed_on = any(it and it in kept and kept[it][0] is partner for it in sources)
        if value in trusted or is_handed_on or own.error <= least[partner] + ROUNDING:
            kept[value] = partner, own
    return kept


def _undamped(b: Run, matches: Matches, proposals: Proposals) -> Matches:
    """Without those whose error is gone in the next matched values: they were never the same thing."""
    following: dict[Value, float] = {}
    kept: Matches = {}
    for node in reversed(list(in_order(b.model.main))):
        for value in node.outputs:
            later = [following[it] for user in value.consumers for it in user.outputs if it in following]
            record, match = b._values.get(place_of(value)), matches.get(value)
            is_doubted = later and value not in proposals.certain
            if match and not (is_doubted and match[1].error > _MOST_DAMPING * max(*later, ROUNDING)):
                kept[value] = match
            # That a shape or an index is right says nothing of the numbers before it.
            if value in kept and record and is_real(record):
                following[value] = kept[value][1].error
            elif later:
                following[value] = max(later)
    return dict(reversed(kept.items()))
