"""The contents of small tensors, carried through arithmetic: exporters compute sizes so.

An element is a number, a symbolic size, a `_Ratio`, or None where it is not known. Floats are rounded
as the runtime rounds them, since a size is often the floor of one.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from opscope.ir import Dim, dims

FLOATS = ("float32", "float64")
INTEGERS = ("int64", "int32", "bool")
# A size times a fraction with a larger denominator may not fit a float32.
_LARGEST_EXACT_DENOMINATOR = 256


class _Ratio(NamedTuple):
    """A symbolic size as a float."""

    dividend: Dim
    divisor: int


def exact_fraction(number: Any) -> Fraction | None:
    """A float such as 0.5 or 1.25, by which a size is multiplied with no rounding."""
    if not isinstance(number, int | float) or not abs(number) < 2**24:
        return None
    fraction = Fraction(number)
    return fraction if fraction.denominator <= _LARGEST_EXACT_DENOMINATOR else None


def cast(element: Any, dtype: str) -> Any:
    if dtype == "bool":
        return _negation(_equal(element, 0)) if not isinstance(element, _Ratio) else None
    if dtype in FLOATS:
        if isinstance(element, int | float):
            return float(np.dtype(dtype).type(element)) if abs(element) < 1e38 else None
        return _Ratio(element, 1) if isinstance(element, str) else element
    if isinstance(element, _Ratio):
        return dims.divide_toward_zero(*element)
    if isinstance(element, float):
        element = int(element) if math.isfinite(element) else None
    is_too_large = isinstance(element, int) and abs(element) > (2**31 if dtype == "int32" else 2**63)
    return None if is_too_large else element


def _equal(left: Any, right: Any) -> int | None:
    if isinstance(left, float):
        return int(left == right)
    if _less(left, right) or _less(right, left):
        return 0
    return 1 if left is not None and left == right else None


def _less(left: Dim, right: Dim) -> int | None:
    if isinstance(left, int) and isinstance(right, int):
        return int(left < right)
    # A symbol is taken to be 1 or more for a size, and never to decide a branch: a cache may be empty.
    if 0 in (left, right) and not dims.is_negative(left) and not dims.is_negative(right):
        return 0 if right == 0 and dims.is_at_most(0, left) else None
    return 1 if dims.is_at_most(dims.add(left, 1), right) else 0 if dims.is_at_most(right, left) else None


def _negation(truth: Any) -> int | None:
    return int(not truth) if isinstance(truth, int) else None


def _power(base: Dim, power: Dim) -> Dim:
    return dims.product([base] * power) if isinstance(power, int) and 0 <= power < 64 else None


def _remainder(divide: Callable[[Dim, Dim], Dim]) -> Callable[[Dim, Dim], Dim]:
    return lambda left, right: dims.subtract(left, dims.multiply(divide(left, right), right))


def _over_all(fold: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *elements: reduce(fold, elements)


_ON_INTEGERS: dict[str, Callable[..., Dim]] = {
    "Add": dims.add,
    "Sum": _over_all(dims.add),
    "Sub": dims.subtract,
    "Mul": dims.multiply,
    "Div": dims.divide_toward_zero,
    "Mod": _remainder(dims.divide),
    "FMod": _remainder(dims.divide_toward_zero),
    "Pow": _power,
    "Neg": dims.negate,
    "Abs": lambda dim: dims.maximum(dim, dims.negate(dim)),
    "Relu": lambda dim: dims.maximum(dim, 0),
    "Max": _over_all(dims.maximum),
    "Min": _over_all(dims.minimum),
    "Equal": _equal,
    "Less": _less,
    "Greater": lambda left, right: _less(right, left),
    "LessOrEqual": lambda left, right: _negation(_less(right, left)),
    "GreaterOrEqual": lambda left, right: _negation(_less(left, right)),
    "Not": _negation,
    "And": lambda left, right: 0 if 0 in (left, right) else 1 if left == right == 1 else None,
    "Or": lambda left, right: 1 if 1 in (left, right) else 0 if left == right == 0 else None,
    "Xor": lambda left, right: _negation(_equal(left, right)),
}
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Mod": np.fmod,
    "FMod": np.fmod,
    "Pow": np.power,
    "Neg": np.negative,
    "Abs": np.abs,
    "Max": _over_all(np.maximum),
    "Min": _over_all(np.minimum),
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.rint,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Equal": operator.eq,
    "Less": operator.lt,
    "Greater": operator.gt,
    "LessOrEqual": operator.le,
    "GreaterOrEqual": operator.ge,
}
FOLDED = frozenset({*_ON_INTEGERS, *_ON_FLOATS, "Where"})


def folded(op: str, dtype: str, *elements: Any) -> Any:
    """One element of the result of `op` on operands of `dtype`."""
    if op == "Where":
        condition, yes, no = elements
        return yes if yes == no else {1: yes, 0: no}.get(condition)
    if dtype in INTEGERS:
        are_sizes = not any(isinstance(element, float | _Ratio) for element in elements)
        return _ON_INTEGERS[op](*elements) if op in _ON_INTEGERS and are_sizes else None
    if op not in _ON_FLOATS or dtype not in FLOATS or None in elements:
        return None
    if any(isinstance(element, _Ratio | str) for element in elements):
        return _on_ratios(op, *elements)
    with np.errstate(all="ignore"):
        result = _ON_FLOATS[op](*map(np.dtype(dtype).type, elements)).item()
    return int(result) if isinstance(result, bool) else result if math.isfinite(result) else None


def _on_ratios(op: str, first: Any, second: Any = None, *others: Any) -> _Ratio | None:
    if op in ("Floor", "Ceil") and isinstance(first, _Ratio):
        return _Ratio((dims.divide if op == "Floor" else dims.divide_up)(*first), 1)
    left, right = _exact_ratio(first), _exact_ratio(second)
    if left is None or right is None:
        return None
    divisor = left.divisor * right.divisor
    if op == "Mul":
        return _Ratio(dims.multiply(left.dividend, right.dividend), divisor)
    if op == "Div" and isinstance(right.dividend, int) and right.dividend > 0:
        return _Ratio(dims.multiply(left.dividend, right.divisor), left.divisor * right.dividend)
    if op in ("Add", "Sub"):
        parts = dims.multiply(left.dividend, right.divisor), dims.multiply(right.dividend, left.divisor)
        return _Ratio((dims.add if op == "Add" else dims.subtract)(*parts), divisor)
    return None


def _exact_ratio(element: Any) -> _Ratio | None:
    """A quotient by 3 was rounded, so only its floor or ceiling can be told."""
    if isinstance(element, _Ratio):
        return element if _LARGEST_EXACT_DENOMINATOR % element.divisor == 0 else None
    fraction = exact_fraction(element)
    return None if fraction is None else _Ratio(fraction.numerator, fraction.denominator)
