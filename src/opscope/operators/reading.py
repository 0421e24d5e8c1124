"""Checked access to a node's operands and attributes.

A node comes from a file, so nothing about it is sure. Each accessor gives what its type says or raises
UnknownError, which lets a table state an operator's rule with no checks of its own.
"""

from collections.abc import Iterable
from typing import Any

from opscope.ir import Dim, Model, Node, Shape, Value
from opscope.ir.constants import small_data
from opscope.ir.polynomial import Polynomial
from opscope.operators.sizes import size_of

# Axes, pads and bounds are this short. Anything longer is a weight, and is never read.
_LONGEST_CONSTANT = 128

# An operand, by position or by its name in the schema.
Slot = int | str


class UnknownError(Exception):
    """A fact that the node does not tell. The message completes "not counted: ..."."""


class Reading:
    """One node. A `default` of None means that the attribute is required."""

    __slots__ = ("model", "node")

    def __init__(self, model: Model, node: Node) -> None:
        self.model = model
        self.node = node

    def find(self, slot: Slot) -> Value | None:
        inputs = self.node.inputs
        if isinstance(slot, str):
            names = self.node.input_names
            return inputs[names.index(slot)] if slot in names else None
        return inputs[slot] if slot < len(inputs) else None

    def has(self, slot: Slot) -> bool:
        return self.find(slot) is not None

    def operand(self, slot: Slot) -> Value:
        value = self.find(slot)
        if value is None:
            raise UnknownError("an operand is missing")
        return value

    def shape(self, slot: Slot = 0, min_rank: int = 0) -> Shape:
        return shape_of(self.operand(slot), min_rank)

    def dim(self, slot: Slot, axis: int) -> Dim:
        return self.shape(slot, axis + 1 if axis >= 0 else -axis)[axis]

    def result(self, min_rank: int = 0) -> Shape:
        """The shape of the first output."""
        require(bool(self.node.outputs))
        value = self.node.outputs[0]
        return shape_of(value._fields[0] if value._fields else value, min_rank)

    def rank(self) -> int | None:
        """The rank of the first operand, for an operator that keeps it."""
        values = (self.find(0), *self.node.outputs[:1])
        return next((len(v.shape) for v in values if v is not None and v.shape is not None), None)

    def given(self, name: str) -> bool:
        return self.node.attrs.get(name) is not None or self.has(name)

    def numbers(self, name: str, default: Any = None, slot: Slot | None = None) -> list[Any]:
        """The attribute `name`, else the operand in `slot` or of that name, else `default`, flattened."""
        found = self.node.attrs.get(name)
        if found is None:
            operand = self.find(name if slot is None else slot)
            found = default if operand is None else _contents(operand)
        items = [item for row in _items(found) for item in _items(row)]
        require(all(isinstance(item, int | float) for item in items))
        return items

    def number(self, name: str, default: float | None = None, slot: Slot | None = None) -> float:
        return float(_only(self.numbers(name, default, slot), limit=1e308))

    def integers(self, name: str, default: Any = None, slot: Slot | None = None) -> list[int]:
        items = self.numbers(name, default, slot)
        require(all(isinstance(item, int) for item in items))
        return [int(item) for item in items]

    def integer(self, name: str, default: int | None = None, slot: Slot | None = None) -> int:
        return int(_only(self.integers(name, default, slot), limit=2**64))

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.integer(name)) if self.given(name) else default

    def text(self, name: str, default: str | None = None) -> str:
        found = self.node.attrs.get(name, default)
        if not isinstance(found, str):
            raise UnknownError("its attributes or operands are malformed")
        return found


def require(condition: bool) -> None:
    if not condition:
        raise UnknownError("its attributes or operands are malformed")


def shape_of(value: Value, min_rank: int = 0) -> Shape:
    if value.shape is None:
        raise UnknownError("a shape is unknown")
    require(len(value.shape) >= min_rank)
    return tuple(value.shape)


def size(*dims: Dim) -> Polynomial:
    found = size_of(dims)
    if found is None:
        raise UnknownError("a dimension is no possible size")
    return found


def fixed(dims: Iterable[Dim]) -> list[int]:
    sizes = list(dims)
    known = [dim for dim in sizes if isinstance(dim, int) and dim >= 0]
    if len(known) != len(sizes):
        raise UnknownError("a dimension is unknown")
    return known


def members(value: Value) -> list[Value]:
    """The fields of a tuple, as they were put in where that is known."""
    if value.producer.kind == "tuple":
        return [member for member in value.producer.inputs if member is not None]
    require(bool(value._fields))
    return list(value._fields)


def _items(found: Any) -> list[Any]:
    if not isinstance(found, list | tuple):
        return [found]
    require(len(found) <= _LONGEST_CONSTANT)
    return list(found)


def _only(items: list[Any], limit: float) -> Any:
    require(len(items) == 1 and (isinstance(items[0], float) or abs(items[0]) <= limit))
    return items[0]


def _contents(value: Value) -> list[Any]:
    if value.producer.kind == "tuple":
        return [_tensor_contents(member) for member in _items(members(value))]
    return _tensor_contents(value)


def _tensor_contents(value: Value) -> list[Any]:
    if value.producer.kind != "constant":
        raise UnknownError("an operand is computed at run time")
    data = small_data(value, _LONGEST_CONSTANT)
    if data is None:
        raise UnknownError("the data of an operand is not at hand")
    return list(data.ravel().tolist())
