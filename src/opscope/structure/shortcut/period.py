"""Finds where the operators repeat exactly. Whole lists are compared at once, as that is quick."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter, eq, is_

from opscope.ir import Graph, Model, Node, Scope, Value
from opscope.ir.constants import small_data
from opscope.ir.scopes import common_scope
from opscope.structure.sameness import is_surely_learned

# The passes see this many turns, so that first, middle and last layers are all among them.
KEPT_TURNS = 6
_FEWEST_TURNS = 10
_MOST_COMPARED_ELEMENTS = 4096
_OUTSIDE = ("input", "output", "constant")


@dataclass(frozen=True)
class Period:
    """`operators[start + at]` is as `operators[start + at + length]`, but for weights and names."""

    operators: list[Node]
    start: int
    length: int
    turns: int
    # Which part of a scope names the layer. None if the scopes do not change.
    depth: int | None

    @property
    def cut(self) -> int:
        """Where the turns that are left out begin."""
        return self.start + KEPT_TURNS // 2 * self.length

    @property
    def skipped(self) -> int:
        return self.turns - KEPT_TURNS


def find_period(model: Model, function: Graph) -> Period | None:
    operators = [node for node in function.nodes if node.kind not in _OUTSIDE]
    if not operators or any(map(attrgetter("regions"), operators)):
        return None
    letters: dict[str, str] = {}
    text = "".join([letters.setdefault(node.op, chr(len(letters) % 0xD000)) for node in operators])
    middle = len(text) // 2
    length = text.find(text[middle : middle + len(text) // _FEWEST_TURNS + 1], middle + 1) - middle
    if not 0 < length * _FEWEST_TURNS <= len(text):
        return None
    try:
        start, end = _Comparer(model, operators, length, middle).stretch()
    except ValueError:
        return None  # An attribute is an array, which has no plain equality.
    if end - start < _FEWEST_TURNS * length:
        return None
    # A turn begins where a layer does.
    scopes = [node.scope for node in operators]
    start = min(
        range(start + 1, start + length + 1), key=lambda at: len(common_scope(scopes[at - 1], scopes[at]))
    )
    turns = (end - start) // length
    if scopes[start : end - length] == scopes[start + length : end]:
        return Period(operators, start, length, turns, None)
    depth = len(common_scope(scopes[start - 1], scopes[start]))
    period = Period(operators, start, length, turns, depth)
    return period if _differ_only_in_layer(model, scopes, period, depth) else None


def _differ_only_in_layer(model: Model, scopes: list[Scope], period: Period, depth: int) -> bool:
    classes, layers = model.scope_classes, set[Scope]()
    patterns = set()
    known = {scope: (scope[:depth], scope[depth + 1 :], classes.get(scope)) for scope in set(scopes)}
    for at in range(period.start, period.start + period.turns * period.length, period.length):
        turn = scopes[at : at + period.length]
        names = {scope[: depth + 1] for scope in set(turn)}
        (layer, *others) = names
        if others or len(layer) <= depth or layer in layers:
            return False
        layers.add(layer)
        patterns.add((classes.get(layer), layer[-1].rstrip("0123456789"), *map(known.__getitem__, turn)))
    return len(patterns) == 1


class _Comparer:
    """Narrows the stretch round `middle` in which each operator is as the one that comes `length` later."""

    def __init__(self, model: Model, operators: list[Node], length: int, middle: int) -> None:
        self._model, self._operators, self._length, self._middle = model, operators, length, middle
        self._start, self._end = 0, len(operators) - length
        self._learned: dict[int, bool] = {}

    def stretch(self) -> tuple[int, int]:
        operators, length = self._operators, self._length
        own = [
            (node.op, node.domain, node.callee, node.attrs, len(node.inputs), len(node.outputs))
            for node in operators
        ]
        self._narrow(list(map(eq, own, own[length:])), range(len(operators) + 1))

        values = [value for node in operators for value in node.outputs]
        first_value = [0, *accumulate(row[-1] for row in own)]
        step = first_value[self._middle + length] - first_value[self._middle]
        types = [(value.dtype, value.shape, len(value.consumers)) for value in values]
        self._narrow(list(map(eq, types, types[step:])), first_value)

        operands = [value for node in operators for value in node.inputs]
        first_operand = [0, *accumulate(row[-2] for row in own)]
        later = operands[first_operand[self._middle + length] - first_operand[self._middle] :]
        successors: dict[Value | None, Value] = dict(zip(values, values[step:], strict=False))
        are_alike = list(map(is_, map(successors.get, operands), later))
        for at, (one, other) in enumerate(zip(operands, later, strict=False)):
            if not are_alike[at] or other is None:
                are_alike[at] = one is other or self._is_like(
                    one, other, at % (len(operands) - len(later) or 1)
                )
        self._narrow(are_alike, first_operand)
        return self._start, self._end + length

    def _narrow(self, are_alike: list[bool], firsts: Sequence[int]) -> None:
        """`firsts` has, per operator, the place of its first entry in `are_alike`."""
        marks, middle = bytes(are_alike), firsts[self._middle]
        before, after = marks.rfind(0, 0, middle), marks.find(0, middle)
        self._start = max(self._start, bisect_right(firsts, before))
        self._end = min(self._end, bisect_right(firsts, len(marks) if after < 0 else after) - 1)

    def _is_like(self, one: Value | None, other: Value | None, slot: int) -> bool:
        """Of two constants or inputs."""
        if one is None or other is None:
            return False
        kind = one.producer.kind
        if (
            kind != other.producer.kind
            or kind not in _OUTSIDE
            or one.shape != other.shape
            or one.dtype != other.dtype
        ):
            return False
        if one._data is other._data is not None:
            return True
        if len(one.consumers) != len(other.consumers) or len(one.consumers) > self._length:
            return False
        if kind == "input":
            return len(one.consumers) < _FEWEST_TURNS // 2
        if not self._learned.get(slot):
            self._learned[slot] = is_surely_learned(self._model, one)
        if self._learned[slot]:
            return True
        first, second = (small_data(value, _MOST_COMPARED_ELEMENTS) for value in (one, other))
        return first is not None and second is not None and first.tobytes() == second.tobytes()
