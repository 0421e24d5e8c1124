"""Proofs that a size is never negative, given that each symbol is 1 or more.

They let `min(seq, seq + 1)` be `seq`. One that fails only leaves an expression longer.
"""

import ast
from functools import lru_cache
from typing import NamedTuple

from opscope.ir.expressions import function_name, parsed
from opscope.ir.polynomial import Polynomial, polynomial_of

# Each step of a proof may fork in two.
_MOST_STEPS = 6


class Quotient(NamedTuple):
    dividend: Polynomial
    divisor: int


class Extreme(NamedTuple):
    is_maximum: bool
    operands: list[Polynomial]


@lru_cache(maxsize=4096)
def as_quotient(symbol: str) -> Quotient | None:
    """The parts of `floor(a/3)` or `a // 3`."""
    match tree := parsed(symbol):
        case ast.BinOp(left=left, op=ast.FloorDiv(), right=ast.Constant(value=int(divisor))) if divisor > 0:
            return Quotient(polynomial_of(left), divisor)
        case ast.Call(args=[ast.BinOp(left=left, op=ast.Div(), right=ast.Constant(value=int(divisor)))]):
            is_plain = function_name(tree) == "floor" and divisor > 0 and _is_whole(left)
            return Quotient(polynomial_of(left), divisor) if is_plain else None
    return None


def _is_whole(tree: ast.expr) -> bool:
    match tree:
        case ast.BinOp(left=left, op=op, right=right):
            return not isinstance(op, ast.Div) and _is_whole(left) and _is_whole(right)
        case ast.UnaryOp(operand=operand):
            return _is_whole(operand)
    return not (isinstance(tree, ast.Constant) and isinstance(tree.value, float))


@lru_cache(maxsize=4096)
def as_extreme(symbol: str) -> Extreme | None:
    tree = parsed(symbol)
    if isinstance(tree, ast.Call) and len(tree.args) == 2 and function_name(tree) in ("min", "max"):
        return Extreme(function_name(tree) == "max", [polynomial_of(operand) for operand in tree.args])
    return None


@lru_cache(maxsize=16384)
def is_never_negative(size: Polynomial, steps: int = _MOST_STEPS) -> bool:
    terms = size.terms
    if all(factor > 0 for symbols, factor in terms.items() if symbols):
        least = [_least(symbols, steps) for symbols in terms]
        if (
            None not in least
            and sum(f * (low or 0) for f, low in zip(terms.values(), least, strict=True)) >= 0
        ):
            return True
    if not steps:
        return False
    lone = {symbols[0]: factor for symbols, factor in terms.items() if len(symbols) == 1}
    extremes = [(symbol, found) for symbol in lone if (found := as_extreme(symbol))]
    if extremes:
        # Where every operand must pass, nothing is lost by forking, so those go first.
        symbol, extreme = min(extremes, key=lambda it: it[1].is_maximum == (lone[it[0]] > 0))
        rest = size - Polynomial({(symbol,): lone[symbol]})
        cases = (is_never_negative(rest + it * lone[symbol], steps - 1) for it in extreme.operands)
        return any(cases) if extreme.is_maximum == (lone[symbol] > 0) else all(cases)
    for symbol, factor in lone.items():
        if quotient := as_quotient(symbol):
            # A whole number is not negative if `divisor` times it is more than `-divisor`.
            dividend, divisor = quotient
            bound = dividend - (divisor - 1 if factor > 0 else 0)
            rest = size - Polynomial({(symbol,): factor})
            return is_never_negative(rest * divisor + bound * factor + (divisor - 1), steps - 1)
    return False


def _least(symbols: tuple[str, ...], steps: int) -> int | None:
    """1 or 0 if a product is sure to be at least that."""
    least = 1
    for symbol in symbols:
        if parsed(symbol) is None:
            continue
        size = Polynomial({(symbol,): 1})
        if not steps or not is_never_negative(size, steps - 1):
            return None
        least *= is_never_negative(size - 1, steps - 1)
    return least
