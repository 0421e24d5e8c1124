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
_BLOCK = 256
# GGML stores elements in blocks, each with its scales. Its largest blocks have 256.
_GGML_KINDS = """q1_0:36 q4_0:144 q4_1:160 q5_0:176 q5_1:192 q8_0:272 q8_1:288 mxfp4:136 nvfp4:144
    q2_k:84 q3_k:110 q4_k:144 q5_k:176 q6_k:210 q8_k:292 tq1_0:54 tq2_0:66 iq1_s:50 iq1_m:56
    iq2_xxs:66 iq2_xs:74 iq2_s:82 iq3_xxs:98 iq3_s:110 iq4_xs:136 iq4_nl:144"""
_BYTES_IN_A_BLOCK = {"bool": _BLOCK} | {
    f"ggml_{kind}": int(size) for kind, size in re.findall(r"(\w+):(\d+)", _GGML_KINDS)
}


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
