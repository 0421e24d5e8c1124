"""How many elements and bytes a value has. Types narrower than a byte count as packed.

Inside this package and in `cost`, a dimension with no name is the symbol `?`. The package's own interface
gives None for such a size, since two of them need not be equal.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from opscope.ir import Dim, Value
from opscope.ir.polynomial import Polynomial, product

UNNAMED = "?"

# No framework has tensors of a higher rank, and a product of more could grow without bound.
_HIGHEST_RANK = 64
_DTYPE = re.compile(r"(?:[qu]*int|b?float|complex|mxfp|mxint)(\d{1,3})(?:_\w+?)??(?:_?x(\d{1,3}))?")
_BLOCK = 32
# GGML stores each block of elements with its scale.
_BYTES_IN_A_BLOCK = {"bool": 32, "ggml_q4_0": 18, "ggml_q4_1": 20, "ggml_q8_0": 34, "ggml_q8_1": 36}


def size_of(dims: Iterable[Dim] | None) -> Polynomial | None:
    """The product of `dims`. None if the rank is unknown, or no tensor could have them."""
    if dims is None:
        return None
    named = [UNNAMED if dim is None or dim == "" else dim for dim in dims]
    if len(named) > _HIGHEST_RANK or any(isinstance(dim, int) and not 0 <= dim < 2**64 for dim in named):
        return None
    try:
        return product(named)
    except OverflowError:
        return None


def if_named(size: Polynomial | None) -> Polynomial | None:
    return None if size is None or any(UNNAMED in symbol for term in size.terms for symbol in term) else size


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
    return if_named(total_bytes(tensors_of(value)))


def total_bytes(tensors: Iterable[Value]) -> Polynomial | None:
    sizes = [_bytes(value.dtype, None if value.shape is None else tuple(value.shape)) for value in tensors]
    if len(sizes) == 1:
        return sizes[0]
    terms: dict[tuple[str, ...], int] = {}
    for size in sizes:
        if size is None:
            return None
        for symbols, factor in size.terms.items():
            terms[symbols] = terms.get(symbols, 0) + factor
    return Polynomial(terms)


@lru_cache(maxsize=4096)
def _bytes(dtype: str, shape: tuple[Dim, ...] | None) -> Polynomial | None:
    found, elements = _DTYPE.fullmatch(dtype), size_of(shape)
    block = int(found[1]) * int(found[2] or 1) * _BLOCK // 8 if found else _BYTES_IN_A_BLOCK.get(dtype)
    return None if block is None or elements is None else (elements * block).divided_up(_BLOCK)
