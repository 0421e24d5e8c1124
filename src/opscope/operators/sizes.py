"""How many elements and bytes a value has. Types narrower than a byte count as packed."""

import re
from collections.abc import Iterable
from functools import lru_cache

from opscope.ir import Dim, Value
from opscope.operators.polynomial import Polynomial, product

# No framework has tensors of a higher rank, and a product of more could grow without bound.
_HIGHEST_RANK = 64
_DTYPE = re.compile(r"(?:[qu]*int|b?float|complex|mxfp|mxint)(\d{1,3})(?:_\w+?)??(?:_?x(\d{1,3}))?")


@lru_cache(maxsize=256)
def dtype_bits(dtype: str) -> int | None:
    """None for strings, handles and whatever else has no fixed width."""
    if dtype == "bool":
        return 8
    found = _DTYPE.fullmatch(dtype)
    return int(found[1]) * int(found[2] or 1) if found else None


def size_of(dims: Iterable[Dim] | None) -> Polynomial | None:
    """The product of `dims`, or None if one is unknown."""
    if dims is None:
        return None
    known = []
    for dim in dims:
        if dim is None or dim == "" or (isinstance(dim, int) and dim < 0):
            return None
        known.append(dim)
    try:
        return product(known) if len(known) <= _HIGHEST_RANK else None
    except OverflowError:
        return None


def tensors_of(value: Value) -> list[Value]:
    """`value` itself, or the members of a tuple at any depth."""
    tensors, pending = [], [value]
    while pending:
        value = pending.pop()
        if value._fields:
            pending += reversed(value._fields)
        else:
            tensors.append(value)
    return tensors


def value_bytes(value: Value) -> Polynomial | None:
    """The size of a tensor, or of all in a tuple. None if a dtype or dimension is unknown."""
    if value._fields:
        return total_bytes(tensors_of(value))
    return _bytes(value.dtype, value.shape if value.shape is None else tuple(value.shape))


def total_bytes(values: Iterable[Value]) -> Polynomial | None:
    total = None
    for value in values:
        size = value_bytes(value)
        if size is None:
            return None
        total = size if total is None else total + size
    return total or Polynomial()


@lru_cache(maxsize=4096)
def _bytes(dtype: str, shape: tuple[Dim, ...] | None) -> Polynomial | None:
    bits, elements = dtype_bits(dtype), size_of(shape)
    return None if bits is None or elements is None else (elements * bits).divided_up(8)
