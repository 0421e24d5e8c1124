"""Checked access to the JSON objects of a document. An error says which object and which field."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from opscope.formats.relayviz.codec import decode
from opscope.ir import OpscopeError

T = TypeVar("T")

# Shapes, lines and indexes. Far larger numbers cannot even be printed.
_LARGEST_NUMBER = 2**128


def is_integer(value: object) -> bool:
    return type(value) is int and abs(value) < _LARGEST_NUMBER


class Fields:
    """An absent field, or a null, has its default."""

    __slots__ = ("raw", "where")

    def __init__(self, raw: object, where: str) -> None:
        if type(raw) is not dict and not isinstance(raw, Mapping):
            raise OpscopeError(f"{where} must be an object")
        self.raw: Mapping[str, Any] = raw
        self.where = where

    def __contains__(self, key: str) -> bool:
        return self.raw.get(key) is not None

    def error(self, problem: str) -> OpscopeError:
        return OpscopeError(f"{self.where}: {problem}")

    def _wrong(self, key: str, expected: str) -> OpscopeError:
        return self.error(f'"{key}" must be {expected}' if key in self else f'"{key}" is missing')

    def text(self, key: str, default: str | None = "") -> str:
        """With no default, the field is required."""
        value = self.raw.get(key)
        if value is None and default is not None:
            return default
        if not isinstance(value, str):
            raise self._wrong(key, "a string")
        return value

    def flag(self, key: str) -> bool:
        value = self.raw.get(key)
        if value is not None and not isinstance(value, bool):
            raise self._wrong(key, "true or false")
        return bool(value)

    def integer(self, key: str) -> int:
        if not is_integer(self.raw.get(key)):
            raise self._wrong(key, "an integer")
        value: int = self.raw[key]
        return value

    def optional_integer(self, key: str) -> int | None:
        return self.integer(key) if key in self else None

    def items(self, key: str, fits: Callable[[Any], bool] | None = None, of: str = "") -> Sequence[Any]:
        value = self.raw.get(key)
        if value is None:
            return ()
        if not isinstance(value, list | tuple) or not (fits is None or all(map(fits, value))):
            raise self._wrong(key, f"a list of {of}" if of else "a list")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self.items(key, lambda item: isinstance(item, str), "strings"))

    def integers(self, key: str) -> Sequence[int]:
        return self.items(key, is_integer, "integers")

    def operands(self, key: str) -> Sequence[int | None]:
        return self.items(key, lambda item: item is None or is_integer(item), "indexes or nulls")

    def child(self, key: str) -> Fields:
        return Fields(self.raw.get(key), f"{self.where}.{key}")

    def children(self, key: str) -> list[Fields]:
        return [Fields(item, f"{self.where}.{key}[{at}]") for at, item in enumerate(self.items(key))]

    def decoded(self, key: str, decoder: Callable[[Any], T]) -> T:
        try:
            return decoder(self.raw.get(key))
        except OpscopeError as error:
            raise self.error(f'in "{key}", {error}') from None

    def attrs(self) -> dict[str, Any]:
        if "attrs" not in self:
            return {}
        attrs = self.decoded("attrs", decode)
        if not isinstance(attrs, dict) or not all(isinstance(key, str) for key in attrs):
            raise self._wrong("attrs", "an object")
        return attrs
