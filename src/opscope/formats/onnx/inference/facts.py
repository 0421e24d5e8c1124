"""What inference knows about a value, and what a rule is given."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opscope.formats.onnx.types import element_fields, spell
from opscope.ir import Dim, Shape

# Contents are followed for tensors that are small enough to be shapes, pads, axes or scales.
MAX_CONTENTS = 64
MAX_RANK = 32


class Facts(NamedTuple):
    dtype: str = ""
    shape: Shape | None = None
    type: str = ""
    # The elements in row-major order: dimensions, or floats.
    contents: tuple[Any, ...] | None = None
    # The tensors of a sequence, where their number is known.
    members: "tuple[Facts, ...] | None" = None
    # Their number, where a loop has made them.
    count_of_members: Dim = None

    @property
    def dims(self) -> Shape:
        if self.shape is None or len(self.shape) > MAX_RANK:
            raise NotKnownError
        return self.shape

    def array(self) -> NDArray[Any]:
        """The contents of a small tensor, with None for what is not known."""
        shape: Any = self.dims
        if self.contents is None:
            return np.full(shape, None)
        return np.fromiter(self.contents, object, len(self.contents)).reshape(shape)


NOTHING = Facts()


class NotKnownError(Exception):
    """A rule needs a rank or a constant that is not known."""


class MisfitError(ValueError):
    """The operands have sizes that the runtime would refuse."""


# What a rule raises on a node that breaks its schema, by lacking an operand or having an axis out of range.
RULE_ERRORS = (NotKnownError, LookupError, TypeError, ValueError, ArithmeticError)


@dataclass(slots=True)
class Operation:
    op: str
    # None for an omitted operand.
    inputs: tuple[Facts | None, ...]
    attrs: dict[str, Any]
    output_count: int
    opset: int
    # Whether it is in onnxruntime's layout with the channels in blocks.
    is_blocked: bool = False

    def __getitem__(self, slot: int) -> Facts:
        return (self.inputs[slot] if slot < len(self.inputs) else None) or NOTHING

    def taking(self, *slots: int) -> "Operation":
        """The same with only these operands, for a quantized form that has scales between them."""
        return replace(self, inputs=tuple(self[slot] for slot in slots))

    def has(self, slot: int) -> bool:
        return slot < len(self.inputs) and self.inputs[slot] is not None

    def operands(self) -> list[Facts]:
        return [facts for facts in self.inputs if facts is not None]

    def integer(self, name: str, default: int) -> int:
        number = self.attrs.get(name, default)
        if not isinstance(number, int):
            raise NotKnownError
        return number

    def integers(self, name: str, default: list[int]) -> list[int]:
        numbers = self.attrs.get(name, default)
        if not isinstance(numbers, list) or not all(isinstance(number, int) for number in numbers):
            raise NotKnownError
        return numbers

    def scalar(self, slot: int) -> Any:
        """An operand's one element, or None if it is not known."""
        return (self[slot].contents or [None])[0]

    def vector(self, slot: int, attribute: str = "") -> list[Any] | None:
        """An operand's elements, or those of the attribute that it was in older opsets. None if omitted."""
        if attribute in self.attrs:
            return list(self.integers(attribute, []))
        if not self.has(slot):
            return None
        facts = self[slot]
        if facts.contents is not None:
            return list(facts.contents)
        if not is_small(facts.shape):
            raise NotKnownError
        return [None] * math.prod(facts.dims)  # type: ignore[arg-type]


Rule = Callable[[Operation], Facts | list[Facts]]


def is_small(shape: Shape | None) -> bool:
    count = 1
    for dim in shape or ():
        if not isinstance(dim, int) or not 0 <= dim <= MAX_CONTENTS:
            return False
        count *= dim or 1
    return shape is not None and len(shape) <= 2 and count <= MAX_CONTENTS


def tensor(dtype: str, dims: Iterable[Dim], contents: Iterable[Any] | None = None) -> Facts:
    """Negative sizes become unknown, and contents that do not fit the shape are dropped."""
    shape = tuple(
        dim if isinstance(dim, str) or (isinstance(dim, int) and dim >= 0) else None for dim in dims
    )
    if len(shape) > MAX_RANK:
        return Facts(dtype)
    elements = tuple(contents) if contents is not None and is_small(shape) else None
    fits = elements is not None and len(elements) == math.prod(shape)  # type: ignore[arg-type]
    return Facts(dtype, shape, "", elements if fits else None)


def agreed(sizes: Iterable[Dim], what: str) -> Dim:
    """The most telling of sizes that the operator needs to be equal."""
    known = list(dict.fromkeys(dim for dim in sizes if dim is not None))
    numbers = [dim for dim in known if isinstance(dim, int)]
    if len(numbers) > 1:
        raise MisfitError(f"its operands' {what} are {numbers[0]} and {numbers[1]}")
    return numbers[0] if numbers else min(known, key=lambda dim: len(str(dim)), default=None)


def from_array(dtype: str, array: Any) -> Facts:
    if not isinstance(array, np.ndarray):
        return tensor(dtype, (), [array])
    return tensor(dtype, array.shape, array.ravel().tolist())


def common(first: Facts, second: Facts) -> Facts:
    """What holds for a value that may be either."""
    if first == second:
        return first
    shape = None
    if first.shape is not None and second.shape is not None and len(first.shape) == len(second.shape):
        shape = tuple(a if a == b else None for a, b in zip(first.shape, second.shape, strict=True))
    dtype = (
        "" if first.dtype and second.dtype and first.dtype != second.dtype else first.dtype or second.dtype
    )
    if first.type == second.type:
        return Facts(dtype, shape, first.type)
    if first.type.startswith("sequence<") and second.type.startswith("sequence<"):
        # An empty sequence has no member to disagree.
        members = [Facts(*element_fields(it.type)) for it in (first, second) if it.members != ()]
        return Facts(type=f"sequence<{spell(reduce(common, members or [NOTHING])[:3])}>")
    return Facts(dtype, shape)
