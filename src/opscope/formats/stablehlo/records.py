"""A module as `child.py` describes it."""

from collections.abc import Iterator
from typing import Any, TypedDict


class Type(TypedDict):
    text: str
    dtype: str
    shape: list[int | None] | None


class Definition(TypedDict, total=False):
    # Unique in the module.
    number: int
    # A place in the list of types.
    type: int
    # Of a block's argument: the name in its location.
    name: str


class Constant(TypedDict, total=False):
    # All of them, or the one that they all are.
    elements: list[Any]
    # Its place among the constants that are read on demand.
    large: int


class Block(TypedDict):
    arguments: list[Definition]
    operations: list["Operation"]


class Operation(TypedDict, total=False):
    op: str
    operands: list[int]
    results: list[Definition]
    attrs: dict[str, Any]
    regions: list[list[Block]]
    # From its location: a name, and a file with line and column.
    name: str
    place: tuple[str, int, int] | None
    constant: Constant


def held_by(operation: Operation) -> Iterator[Operation]:
    return (inner for region in operation["regions"] for block in region for inner in block["operations"])


def all_within(operation: Operation) -> list[Operation]:
    found = list(held_by(operation))
    for inner in found:
        found += held_by(inner)
    return found
