"""Cuts that give stages of near-equal work, with few bytes between them. O(n log n) in the operators.

The heaviest stage is made as light as it can be, give or take a tolerance. Each cut in turn then takes,
among the places that are about as even as the most even one, the place that the fewest bytes cross.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

from opscope.analysis.split.sequence import is_operator
from opscope.ir import Node, Value
from opscope.ir.order import dependencies

# How much of a stage's fair share of the work may be traded for a narrower cut.
_TOLERANCE = 0.1
# Operators with no MACs still count, for this much of the work in all, so that they are spread out too.
_FLOOR = 0.01


def balanced_cuts(
    sequence: Sequence[Node], count: int, macs: Callable[[Node], int], size: Callable[[Value], int | None]
) -> list[Node]:
    """The `count - 1` operators to cut after. `sequence` has at least `count` operators."""
    operators = [node for node in sequence if is_operator(node)]
    # Place p is the boundary that has p operators before it.
    work_before = [0.0, *accumulate(_weights([macs(node) for node in operators], count))]
    crossing = _crossing_bytes(sequence, len(operators), size)
    share = work_before[-1] / count
    heaviest = _least_bottleneck(work_before, count) + _TOLERANCE * share
    earliest = _earliest_places(work_before, count, heaviest)

    places = [0]
    for cut in range(1, count):
        done = work_before[places[-1]]
        first = max(places[-1] + 1, earliest[cut])
        last = min(len(operators) - (count - cut), bisect_right(work_before, done + heaviest) - 1)
        ideal = done + (work_before[-1] - done) / (count - cut + 1)
        near = _places_near(work_before, ideal, first, max(first, last), _TOLERANCE * share)
        places.append(min((crossing[place], abs(work_before[place] - ideal), place) for place in near)[2])
    return [operators[place - 1] for place in places[1:]]


def _weights(macs: list[int], count: int) -> list[float]:
    """Each operator's part of the work.

    One that is more than a stage's share counts as one share: it fills a stage whatever is done, and the
    other stages should share the rest evenly.
    """
    total = sum(macs) or 1
    weights = [work / total + _FLOOR / len(macs) for work in macs]
    rest, stages = sum(weights), count
    for weight in sorted(weights, reverse=True):
        if stages == 1 or weight <= rest / stages:
            break
        rest, stages = rest - weight, stages - 1
    return [min(weight, rest / stages) for weight in weights]


def _crossing_bytes(
    sequence: Sequence[Node], operators: int, size: Callable[[Value], int | None]
) -> list[int]:
    """The bytes that cross each place. A value of unknown size counts as the largest known one."""
    # The first place that has the node before it.
    place_after: dict[Node, int] = {}
    last_use: dict[Value, int] = {}
    place = 1
    for node in sequence:
        place_after[node] = place
        last_use.update((value, place) for value in dependencies(node) if value.producer in place_after)
        place += is_operator(node)
    sizes = {value: size(value) for value in last_use}
    unknown = max((known for known in sizes.values() if known), default=1)
    steps = [0] * (operators + 2)
    for value, known in sizes.items():
        steps[place_after[value.producer]] += unknown if known is None else known
        steps[last_use[value]] -= unknown if known is None else known
    return list(accumulate(steps))


def _least_bottleneck(work_before: list[float], count: int) -> float:
    low, high = work_before[-1] / count, work_before[-1] * 2
    while high > low * 1.001:
        middle = (low + high) / 2
        if _earliest_places(work_before, count, middle)[0] == 0:
            high = middle
        else:
            low = middle
    return high


def _earliest_places(work_before: list[float], count: int, heaviest: float) -> list[int]:
    """For each stage, the first place where it can start with no stage from there on above `heaviest`."""
    places = [len(work_before) - 1]
    for _ in range(count):
        places.append(bisect_left(work_before, work_before[places[-1]] - heaviest))
    return places[::-1]


def _places_near(work_before: list[float], ideal: float, first: int, last: int, slack: float) -> range:
    """The places from `first` to `last` that miss `ideal` by at most `slack` more than the best does."""
    above = bisect_left(work_before, ideal, first, last)
    miss = slack + min(abs(work_before[place] - ideal) for place in (max(first, above - 1), above))
    return range(
        bisect_left(work_before, ideal - miss, first, last),
        bisect_right(work_before, ideal + miss, first, last + 1),
    )
