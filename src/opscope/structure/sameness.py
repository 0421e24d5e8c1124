"""Whether two groups are the same: all but the values that were learned.

That covers operators, attributes, types and wiring, the folded operators and the constants behind them,
and which outer value is read.
"""

from typing import Any

import numpy as np

from opscope.ir import Model, Node, Value
from opscope.ir.constants import small_data
from opscope.operators.parameters import is_parameter
from opscope.operators.primitives import primitive
from opscope.operators.sizes import size_of
from opscope.operators.tables import table_of
from opscope.structure.flow import Role
from opscope.structure.forms import CONTRACTING
from opscope.structure.groups import Group
from opscope.structure.tree import Tree

# A larger constant that is no parameter is the same only as itself.
_MOST_COMPARED_ELEMENTS = 2**22
_QUANTIZED = frozenset({"int8", "uint8", "int4", "uint4"})


def are_same(tree: Tree, first: Group, second: Group) -> bool:
    """Of two siblings of one form."""
    return _Comparison(tree, first, second).holds()


def is_surely_learned(model: Model, value: Value) -> bool:
    """Where the format does not tell, one number by which an operator scales may as well be a setting."""
    is_told = table_of(model).is_parameter is not None
    is_factor = size_of(value.shape) == 1 and all(
        primitive(model, user) not in CONTRACTING for user in value.consumers[:1]
    )
    return is_parameter(model, value.producer) and (is_told or not is_factor)


def share_weights(tree: Tree, groups: list[Group]) -> bool:
    """Whether all apply the same matrices, as the turns of an unrolled loop do."""
    first = _matrices(tree, groups[0])
    return bool(first) and all(_matrices(tree, group) == first for group in groups[1:])


def _matrices(tree: Tree, group: Group) -> set[Node]:
    flow, found = tree.flow, set()
    for node in group.nodes:
        for value in node.inputs if tree.words[node] in CONTRACTING else ():
            while value is not None and flow.roles[(value := flow.source(value)).producer] is Role.FOLDED:
                value = value.producer.inputs[0] if value.producer.inputs else None
            if (
                value is not None
                and flow.roles[value.producer] is Role.CONSTANT
                and len(value.shape or ()) > 1
            ):
                found.add(value.producer)
    return found


class _Comparison:
    def __init__(self, tree: Tree, first: Group, second: Group) -> None:
        self._tree, self._flow = tree, tree.flow
        self._first, self._second = first, second
        # Each node of the first, or behind it, and its counterpart.
        self._twins: dict[Node, Node] = {}
        self._inside_second = set(second.nodes)

    def holds(self) -> bool:
        checking = self._tree.checking
        firsts, seconds = (
            [n for n in group.nodes if n not in checking] for group in (self._first, self._second)
        )
        if len(firsts) != len(seconds):
            return False
        # Equal blocks need not list their nodes in one order, so they are paired from their results.
        pending = list(zip(self._results(firsts), self._results(seconds), strict=False))
        self._twins.update(pending)
        self._inside_first = set(firsts)
        for one, other in pending:
            if (
                one.op != other.op
                or one.callee != other.callee
                or not self._has_same_parts(one, other, pending)
            ):
                return False
        return all(node in self._twins for node in firsts)

    def _results(self, nodes: list[Node]) -> list[Node]:
        inside, users = set(nodes), self._flow.users
        return [node for node in nodes if inside.isdisjoint(users[node])]

    def _has_same_parts(self, one: Node, other: Node, pending: list[tuple[Node, Node]]) -> bool:
        if len(one.inputs) != len(other.inputs) or len(one.outputs) != len(other.outputs):
            return False
        if (one.attrs or other.attrs) and not _equal(one.attrs, other.attrs):
            return False
        for a, b in zip(one.outputs, other.outputs, strict=True):
            if a.shape != b.shape or a.dtype != b.dtype:
                return False
        if one.regions:
            ports = [[n for n in self._flow.inputs.get(it, ()) if n.kind == "output"] for it in (one, other)]
            pending += zip(*ports, strict=False)
            self._twins.update(zip(*ports, strict=False))
        return all(
            self._is_same_operand(*pair, one, pending) for pair in zip(one.inputs, other.inputs, strict=True)
        )

    def _is_same_operand(
        self, a: Value | None, b: Value | None, user: Node, pending: list[tuple[Node, Node]]
    ) -> bool:
        flow = self._flow
        if a is None or b is None:
            return a is b
        a, b = flow.source(a), flow.source(b)
        one, other = a.producer, b.producer
        role = flow.roles[one]
        if role is not flow.roles[other]:
            return False
        if role is Role.CONSTANT:
            return self._is_same_constant(a, b, user)
        if role is Role.DATA:
            if (one in self._inside_first) != (other in self._inside_second):
                return False
            if one not in self._inside_first:
                return a is b or (
                    a.dtype == b.dtype and a.shape == b.shape and self._are_own_inputs(a, b, user)
                )
        elif a is b:
            return True
        if len(one.outputs) > 1 and (a in one.outputs and one.outputs.index(a)) != other.outputs.index(b):
            return False
        if one not in self._twins:
            self._twins[one] = other
            pending.append((one, other))
        # Exporters share a folded result in one block and compute it again in the next.
        return self._twins[one] is other or (role is Role.FOLDED and self._pair_again(one, other, pending))

    def _pair_again(self, one: Node, other: Node, pending: list[tuple[Node, Node]]) -> bool:
        self._twins[one] = other
        pending.append((one, other))
        return len(pending) < 100 * len(self._first.nodes) + 1000

    def _are_own_inputs(self, a: Value, b: Value, user: Node) -> bool:
        """Each block may have an input of its own, but not one of two masks that many blocks read."""
        if self._flow.roles[user] is Role.FOLDED:
            return True
        return not (self._is_broadcast(a, self._inside_first) or self._is_broadcast(b, self._inside_second))

    def _is_broadcast(self, value: Value, inside: set[Node]) -> bool:
        """Whether a sibling of the same form reads it too."""
        home, parent, form = self._tree.home, self._first.parent, self._first.form
        for user in value.consumers:
            group = None if user in inside else home.get(user)
            while group is not None and group.parent is not parent:
                group = group.parent
            if group is not None and group.form == form:
                return True
        return False

    def _is_same_constant(self, a: Value, b: Value, user: Node) -> bool:
        if a is b:
            return True
        if a.shape != b.shape or a.dtype != b.dtype:
            return False
        if a._data is b._data is not None or a.producer.kind == "input":
            return True
        is_learned = is_surely_learned(self._tree.model, a) and not self._are_two_masks(a, b, user)
        if is_learned or self._is_calibrated(a, user):
            return True
        one, other = small_data(a, _MOST_COMPARED_ELEMENTS), small_data(b, _MOST_COMPARED_ELEMENTS)
        if one is None or other is None:
            return a._data is b._data is None and _equal(a.producer.attrs, b.producer.attrs)
        return one.tobytes() == other.tobytes()

    def _are_two_masks(self, a: Value, b: Value, user: Node) -> bool:
        """A table that an exporter folded looks like a weight, but several blocks add the same one."""
        if len(a.shape or ()) < 2 or self._tree.words.get(user) in CONTRACTING:
            return False
        return self._is_broadcast(a, self._inside_first) and self._is_broadcast(b, self._inside_second)

    def _is_calibrated(self, value: Value, user: Node) -> bool:
        """A scale, a zero point or a running statistic comes from the data, as a weight does."""
        if value.dtype == "int64":
            return False
        word = primitive(self._tree.model, user)
        neighbours = (*user.inputs, *user.outputs)
        return (
            word in ("quantize", "dequantize", "batchnorm")
            or any(other is not None and other.dtype in _QUANTIZED for other in neighbours)
            or any(
                other is not None and self._tree.words.get(other.producer) == "quantize"
                for other in user.inputs
            )
        )


def _equal(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except ValueError:
        # NumPy compares its arrays element by element.
        if isinstance(first, dict) and isinstance(second, dict):
            return first.keys() == second.keys() and all(
                _equal(item, second[key]) for key, item in first.items()
            )
        if isinstance(first, list) and isinstance(second, list):
            return len(first) == len(second) and all(map(_equal, first, second))
        return np.array_equal(first, second)
