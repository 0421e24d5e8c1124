"""How what was inferred meets what the file stores.

The runtime follows the operators and not the stored shapes, which go stale when a model is edited and
often hold only an exporter's placeholders. So a stored size counts only where none can be inferred.
"""

import re
from functools import lru_cache

from opscope.formats.onnx.inference.facts import Facts
from opscope.formats.onnx.inference.folding import exact_fraction
from opscope.formats.onnx.types import TypeFields, element_fields, spell
from opscope.ir import Dim, Shape
from opscope.ir.expressions import parsed

# An input's dimension with no name is followed under one of these, which is never shown.
_HIDDEN = "opscope_unnamed_"
# PyTorch's older exporter names a size after an operator and its result, and gives unequal sizes one name.
_PLACEHOLDER = re.compile(r"[A-Z].*_dim_[0-9]+")
_WRAPPERS = re.compile(r"(?:(?:sequence|optional)<)*(?=(?:sequence|optional)<)")


def with_hidden_names(shape: Shape | None, input_index: int) -> Shape | None:
    if shape is None:
        return None
    return tuple(f"{_HIDDEN}{input_index}_{axis}" if dim is None else dim for axis, dim in enumerate(shape))


def is_hidden(dim: Dim) -> bool:
    return isinstance(dim, str) and _HIDDEN in dim


def completed(inferred: Facts, stored: TypeFields) -> Facts:
    """`inferred`, with its gaps filled from `stored`."""
    dtype, shape, spelling = stored
    if spelling.startswith("sparse<"):
        return completed(inferred._replace(type=""), (dtype, shape, ""))._replace(type=spelling)
    if spelling or (inferred.type and not dtype):
        return (
            inferred
            if not spelling or "[" in inferred.type
            else Facts(type=spelling, members=inferred.members)
        )
    if shape is not None and (inferred.shape is None or None in inferred.shape):
        shape = tuple(None if isinstance(dim, str) and _is_unreliable(dim) else dim for dim in shape)
    if inferred.shape is not None and shape is not None and len(shape) == len(inferred.shape):
        shape = tuple(old if new is None else new for old, new in zip(shape, inferred.shape, strict=True))
    elif inferred.shape is not None:
        shape = inferred.shape
    dtype = dtype or inferred.dtype
    return inferred if (dtype, shape) == inferred[:2] else Facts(dtype, shape)


def _is_unreliable(dim: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(dim)) or _is_rounded(dim)


def _is_rounded(dim: str) -> bool:
    """PyTorch's `TruncToInt(0.7*ToFloat(s))` is in float64, and what it exports is in float32."""
    factors = re.findall(r"\b[0-9]+\.[0-9]+", dim) if parsed(dim) else ()
    return any(exact_fraction(float(factor)) is None for factor in factors)


@lru_cache(maxsize=4096)
def shown(inferred: TypeFields, stored: TypeFields) -> TypeFields:
    """A value's type, with no hidden name in it."""
    dtype, shape, spelling = inferred
    if _HIDDEN in spelling and (wrappers := _WRAPPERS.match(spelling)):
        depth = wrappers[0].count("<")
        innermost = spelling[wrappers.end() : len(spelling) - depth]
        member = spell(shown(element_fields(innermost), ("", None, "")))
        return "", None, f"{wrappers[0]}{innermost.partition('<')[0]}<{member}>{'>' * depth}"
    if shape is not None and any(map(is_hidden, shape)):
        bare = tuple(None if is_hidden(dim) else dim for dim in shape)
        return completed(Facts(dtype, bare), stored)[:3]
    return inferred
