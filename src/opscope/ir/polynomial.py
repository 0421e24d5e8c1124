"""Sizes that depend on symbolic dimensions, as sums of terms with integer coefficients.

A dimension such as `past + seq` is expanded. One that is no polynomial, such as `floor(h/2)`, stays one
symbol.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType

from opscope.ir.expressions import SYMBOL, as_operand, evaluated, names_in, parsed, spelled
from opscope.ir.text import short_number

Terms = Mapping[tuple[str, ...], int]

# Keeps a hostile dimension from costing time and memory.
_MOST_TERMS = 64


class Polynomial:
    """Immutable. `terms` maps sorted symbols to a coefficient that is never zero; `()` is the constant."""

    __slots__ = ("_terms",)

    def __init__(self, terms: Terms | int = 0) -> None:
        items = [((), terms)] if isinstance(terms, int) else terms.items()
        self._terms = {symbols: factor for symbols, factor in items if factor}

    @property
    def terms(self) -> dict[tuple[str, ...], int]:
        return dict(self._terms)

    @staticmethod
    def of(dim: int | str) -> Polynomial:
        """The size of a dimension."""
        return Polynomial(dim) if isinstance(dim, int) else _expanded(dim)

    @property
    def symbols(self) -> set[str]:
        """The names that `evaluate` needs, those inside expressions included."""
        return {name for symbols in self._terms for symbol in symbols for name in names_in(symbol)}

    def __add__(self, other: Polynomial | int) -> Polynomial:
        terms = dict(self._terms)
        for symbols, factor in (Polynomial(other) if isinstance(other, int) else other)._terms.items():
            terms[symbols] = terms.get(symbols, 0) + factor
        return Polynomial(terms)

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial({symbols: factor * other for symbols, factor in self._terms.items()})
        if len(self._terms) * len(other._terms) > _MOST_TERMS**2:
            raise OverflowError("the product has too many terms")
        terms: dict[tuple[str, ...], int] = {}
        for left, left_factor in self._terms.items():
            for right, right_factor in other._terms.items():
                symbols = tuple(sorted(left + right))
                terms[symbols] = terms.get(symbols, 0) + left_factor * right_factor
        return Polynomial(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + other * -1

    def divided_up(self, divisor: int) -> Polynomial:
        """The quotient, rounded up. Where symbols keep it from being exact, it is one symbol."""
        if all(factor % divisor == 0 for symbols, factor in self._terms.items() if symbols):
            return Polynomial({symbols: -(-factor // divisor) for symbols, factor in self._terms.items()})
        terms = ("*".join([str(factor), *map(as_operand, symbols)]) for symbols, factor in self._items())
        return Polynomial({(f"ceiling(({' + '.join(terms)})/{divisor})",): 1})

    def evaluate(self, dims: Mapping[str, int] = MappingProxyType({})) -> int | None:
        """The value with `dims` for the symbols, or None if one is missing."""
        total = 0
        for symbols, factor in self._terms.items():
            for symbol in symbols:
                size = dims[symbol] if symbol in dims else evaluated(symbol, dims)
                if size is None:
                    return None
                factor *= size
            total += factor
        return total

    def __bool__(self) -> bool:
        return bool(self._terms)

    def __eq__(self, other: object) -> bool:
        other = Polynomial(other) if isinstance(other, int) else other
        return isinstance(other, Polynomial) and self._terms == other._terms

    def __hash__(self) -> int:
        constant = self._terms.keys() <= {()}
        return hash(self._terms.get((), 0) if constant else frozenset(self._terms.items()))

    def _items(self) -> list[tuple[tuple[str, ...], int]]:
        return sorted(self._terms.items(), key=lambda term: (-len(term[0]), term[0]))

    def __str__(self) -> str:
        text = " + ".join(_term_text(symbols, factor) for symbols, factor in self._items())
        return text.replace("+ -", "- ") or "0"

    def __repr__(self) -> str:
        return f"<Polynomial {self}>"


def product(dims: Iterable[int | str]) -> Polynomial:
    """Raises OverflowError if the sums among `dims` multiply out to thousands of terms."""
    constant, symbolic = 1, None
    for dim in dims:
        if isinstance(dim, int):
            constant *= dim
        else:
            symbolic = _expanded(dim) if symbolic is None else symbolic * _expanded(dim)
    return Polynomial(constant) if symbolic is None else symbolic * constant


def _term_text(symbols: tuple[str, ...], factor: int) -> str:
    parts = [] if factor == 1 and symbols else [short_number(factor)]
    for symbol in dict.fromkeys(symbols):
        power = symbols.count(symbol)
        text = symbol if SYMBOL.fullmatch(symbol) else f"({symbol})"
        parts.append(text + {1: "", 2: "²", 3: "³"}.get(power, f"^{power}"))
    return " × ".join(parts)


@lru_cache(maxsize=4096)
def _expanded(dim: str) -> Polynomial:
    tree = parsed(dim)
    return Polynomial({(dim,): 1}) if tree is None else polynomial_of(tree)


def polynomial_of(tree: ast.expr) -> Polynomial:
    result = None
    match tree:
        case ast.BinOp() if _has_fraction(tree):
            pass
        case ast.Constant(value=int(value)):
            result = Polynomial(value)
        case ast.Constant(value=str(name)):
            result = Polynomial({(name,): 1})
        case ast.UnaryOp(operand=operand):
            result = polynomial_of(operand) * -1
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            result = polynomial_of(left) + polynomial_of(right)
        case ast.BinOp(left=left, op=ast.Sub(), right=right):
            result = polynomial_of(left) - polynomial_of(right)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            result = polynomial_of(left) * polynomial_of(right)
        case ast.BinOp(left=ast.Name(id=name), op=ast.Pow(), right=ast.Constant(value=int(power))):
            result = Polynomial({(name,) * power: 1})
    if result is None or len(result._terms) > _MOST_TERMS:
        return Polynomial({(spelled(tree),): 1})
    return result


def _has_fraction(tree: ast.expr) -> bool:
    """In `h/2 + 1/2` only the whole need be an integer, so it cannot be taken apart."""
    match tree:
        case ast.BinOp(left=left, op=op, right=right):
            return isinstance(op, ast.Div) or _has_fraction(left) or _has_fraction(right)
        case ast.UnaryOp(operand=operand):
            return _has_fraction(operand)
    return isinstance(tree, ast.Constant) and isinstance(tree.value, float)
