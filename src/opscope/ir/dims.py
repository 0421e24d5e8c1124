"""Arithmetic on dimensions. None is unknown, and so is whatever is computed from it or grows too large.

A result is exact for every size of 1 or more that its symbols may take. Equal sizes mostly have equal
spellings, as sums are expanded and nested quotients are joined into one.
"""

import math
from collections.abc import Iterable
from functools import lru_cache, reduce

from opscope.ir.bounds import as_extreme, as_quotient, is_never_negative
from opscope.ir.expressions import as_operand
from opscope.ir.model import Dim
from opscope.ir.polynomial import Polynomial

LONGEST_EXPRESSION = 160
_LARGEST = 2**63


def add(left: Dim, right: Dim) -> Dim:
    if isinstance(left, int) and isinstance(right, int):
        return _bounded(left + right)
    return None if left is None or right is None else _combine(left, right, multiplied=False)


def multiply(left: Dim, right: Dim) -> Dim:
    if isinstance(left, int) and isinstance(right, int):
        return _bounded(left * right)
    return None if left is None or right is None else _combine(left, right, multiplied=True)


def negate(dim: Dim) -> Dim:
    return multiply(dim, -1)


def subtract(left: Dim, right: Dim) -> Dim:
    return add(left, negate(right))


def product(dims: Iterable[Dim]) -> Dim:
    one: Dim = 1
    return reduce(multiply, dims, one)


@lru_cache(maxsize=4096)
def divide(left: Dim, right: Dim) -> Dim:
    """The quotient, rounded down."""
    if left is None or right is None or right == 0:
        return None
    if isinstance(left, int) and isinstance(right, int):
        return left // right
    if right == 1:
        return left
    if isinstance(right, int):
        return _spelled(_floored(Polynomial.of(left) * (1 if right > 0 else -1), abs(right)))
    exact = _exact_quotient(Polynomial.of(left), Polynomial.of(right))
    return _short(f"floor({as_operand(left)}/{as_operand(right)})") if exact is None else _spelled(exact)


def divide_up(left: Dim, right: Dim) -> Dim:
    return negate(divide(negate(left), right))


def divide_toward_zero(left: Dim, right: Dim) -> Dim:
    if left is None or right is None or right == 0:
        return None
    signs = {is_negative(left), is_negative(right)}
    if None not in signs:
        return divide(left, right) if len(signs) == 1 else divide_up(left, right)
    if (down := divide(left, right)) == divide_up(left, right):
        return down
    return _short(f"trunc({as_operand(left)}/{as_operand(right)})")


def is_at_most(left: Dim, right: Dim) -> bool:
    """Whether that can be shown for all sizes."""
    if isinstance(left, int) and isinstance(right, int):
        return left <= right
    if left is None or right is None:
        return False
    return left == right or is_never_negative(Polynomial.of(right) - Polynomial.of(left))


@lru_cache(maxsize=4096)
def is_negative(dim: Dim) -> bool | None:
    """None if that depends on the sizes."""
    return False if is_at_most(0, dim) else True if is_at_most(dim, -1) else None


@lru_cache(maxsize=4096)
def minimum(left: Dim, right: Dim) -> Dim:
    return (
        left if is_at_most(left, right) else right if is_at_most(right, left) else _call("min", left, right)
    )


@lru_cache(maxsize=4096)
def maximum(left: Dim, right: Dim) -> Dim:
    return (
        left if is_at_most(right, left) else right if is_at_most(left, right) else _call("max", left, right)
    )


def _call(function: str, left: Dim, right: Dim) -> Dim:
    if left is None or right is None:
        return None
    for outer, nested in ((left, right), (right, left)):
        extreme = as_extreme(nested) if isinstance(nested, str) else None
        if extreme and extreme.is_maximum == (function == "max"):
            # `min(min(seq, 512), 3)` is `min(seq, 3)`.
            choose, operands = maximum if extreme.is_maximum else minimum, [*map(_spelled, extreme.operands)]
            for kept, dropped in (operands, operands[::-1]):
                if is_at_most(*((dropped, outer) if extreme.is_maximum else (outer, dropped))):
                    return choose(kept, outer)
    ordered = sorted((left, right), key=lambda dim: (isinstance(dim, int), str(dim)))
    return _short(f"{function}({', '.join(_sum_text(Polynomial.of(dim)) for dim in ordered)})")


def _floored(dividend: Polynomial, divisor: int) -> Polynomial:
    """A whole part, and at most one `floor` of a dividend whose constant is from 0 to below its divisor."""
    terms = dividend.terms
    carried, constant = divmod(terms.pop((), 0), divisor)
    whole = Polynomial({symbols: f // divisor for symbols, f in terms.items() if f % divisor == 0}) + carried
    rest = {symbols: factor for symbols, factor in terms.items() if factor % divisor}
    if not rest:
        return whole
    if (shared := math.gcd(divisor, *rest.values())) > 1:
        reduced = Polynomial({symbols: factor // shared for symbols, factor in rest.items()})
        return whole + _floored(reduced + constant // shared, divisor // shared)
    if max(rest.values()) < 0:
        return whole - _floored(Polynomial(rest) * -1 + (divisor - 1 - constant), divisor)
    [(symbols, factor), *others] = rest.items()
    if factor == len(symbols) == 1 and not others and (inner := as_quotient(symbols[0])):
        return whole + _floored(inner.dividend + constant * inner.divisor, divisor * inner.divisor)
    text = _sum_text(Polynomial(rest) + constant)
    is_lone = factor == len(symbols) == 1 and not others and not constant
    return whole + Polynomial.of(f"floor({text if is_lone else f'({text})'}/{divisor})")


def _exact_quotient(dividend: Polynomial, divisor: Polynomial) -> Polynomial | None:
    """Long division, by the leading term."""

    def leading(polynomial: Polynomial) -> tuple[tuple[str, ...], int]:
        return min(polynomial.terms.items(), key=lambda term: (-len(term[0]), term[0]))

    quotient = Polynomial()
    for _ in range(len(dividend.terms) + 1 if divisor else 0):
        if not dividend:
            return quotient
        (above, factor), (below, part) = leading(dividend), leading(divisor)
        if factor % part or any(above.count(symbol) < below.count(symbol) for symbol in below):
            return None
        term = Polynomial({_without(above, below): factor // part})
        quotient, dividend = quotient + term, dividend - term * divisor
    return None


@lru_cache(maxsize=4096)
def _combine(left: int | str, right: int | str, multiplied: bool) -> Dim:
    if int(multiplied) in (left, right):
        return right if left == int(multiplied) else left
    first, second = Polynomial.of(left), Polynomial.of(right)
    return _spelled(first * second if multiplied else first + second)


def _without(term: tuple[str, ...], symbols: tuple[str, ...]) -> tuple[str, ...]:
    rest = list(term)
    for symbol in symbols:
        rest.remove(symbol)
    return tuple(rest)


def _spelled(polynomial: Polynomial) -> Dim:
    terms = polynomial.terms
    if terms.keys() <= {()}:
        return _bounded(terms.get((), 0))
    if list(terms.values()) == [1] and len(only := next(iter(terms))) == 1:
        return _short(only[0])
    return _short(_sum_text(polynomial))


def _sum_text(polynomial: Polynomial) -> str:
    """As SymPy and PyTorch write it: `2*past + seq - 1`."""
    terms, parts = polynomial.terms, []
    for symbols in sorted(terms, key=lambda symbols: (terms[symbols] < 0, -len(symbols), symbols)):
        factors = [str(abs(terms[symbols]))] if abs(terms[symbols]) != 1 or not symbols else []
        parts.append(("- " if terms[symbols] < 0 else "+ ") + "*".join([*factors, *map(as_operand, symbols)]))
    text = " ".join(parts) or "+ 0"
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def _short(expression: str) -> Dim:
    return expression if len(expression) <= LONGEST_EXPRESSION else None


def _bounded(number: int) -> Dim:
    return number if abs(number) <= _LARGEST else None
