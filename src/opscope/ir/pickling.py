"""Pickles and deep copies of nodes, values and graphs, with no recursion along the graph.

`pickle` follows references depth first, so a chain of a few hundred nodes would exhaust the stack. Here each
object is stored empty and points to its `_Web`: all that it is linked with, whose slots are stored in a list.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any, TypeVar

_Self = TypeVar("_Self", bound="Linked")

# By the id of each member. A web lives as long as the memo of the pickler or copy that met it.
_webs: dict[int, weakref.ref[_Web]] = {}


class Linked:
    __slots__: tuple[str, ...] = ()

    def _links(self) -> Iterable[Linked | None]:
        raise NotImplementedError

    def _filled_slots(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__ if hasattr(self, name)}

    def __reduce__(self) -> tuple[Any, ...]:
        return _empty, (type(self),), _web_of(self) or _Web(self)

    def __setstate__(self, web: _Web) -> None:
        """The web fills in its members, once they all exist."""

    def __copy__(self: _Self) -> _Self:
        copy = object.__new__(type(self))
        _fill(copy, self._filled_slots())
        return copy


class _Web:
    def __init__(self, first: Linked) -> None:
        self._members = members = [first]
        reference = _webs[id(first)] = weakref.ref(self)
        for member in members:
            for other in member._links():
                if other is not None and _web_of(other) is None:
                    _webs[id(other)] = reference
                    members.append(other)
        weakref.finalize(self, _forget, [id(member) for member in members], reference)

    def __reduce__(self) -> tuple[Any, ...]:
        return _empty, (_Web,), (self._members, [member._filled_slots() for member in self._members])

    def __setstate__(self, state: tuple[list[Linked], list[dict[str, Any]]]) -> None:
        for member, slots in zip(*state, strict=True):
            _fill(member, slots)


def _web_of(member: Linked) -> _Web | None:
    reference = _webs.get(id(member))
    return reference() if reference else None


def _forget(ids: list[int], reference: weakref.ref[_Web]) -> None:
    for key in ids:
        if _webs.get(key) is reference:
            del _webs[key]


def _empty(kind: type) -> Any:
    return object.__new__(kind)


def _fill(member: Linked, slots: dict[str, Any]) -> None:
    for name, item in slots.items():
        setattr(member, name, item)
