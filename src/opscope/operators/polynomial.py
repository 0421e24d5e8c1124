"""Sizes that depend on symbolic dimensions, as sums of terms with integer coefficients.

A dimension such as `past + seq` is expanded. One that is no polynomial, such as `floor(h/2)`, stays one
symbol. Expressions are parsed and walked, never run.
"""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from types import MappingProxyType

Terms = Mapping[tuple[str, ...], int]

# Bounds that keep a hostile dimension from costing time, memory or stack.
_LONGEST_EXPRESSION = 300
_MOST_TERMS = 64
_HIGHEST_POWER = 8
_LARGEST_VALUE = 2**128

_SYMBOL = re.compile(r"[^\W\d][\w.]*")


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
        terms = ("*".join([str(factor), *(f"({s})" for s in symbols)]) for symbols, factor in self._items())
        return Polynomial({(f"ceiling(({' + '.join(terms)})/{divisor})",): 1})

    def evaluate(self, dims: Mapping[str, int] = MappingProxyType({})) -> int | None:
        """The value with `dims` for the symbols, or None if one is missing."""
        total = 0
        for symbols, factor in self._terms.items():
            for symbol in symbols:
                size = dims[symbol] if symbol in dims else _evaluated(symbol, dims)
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


def short_number(number: int) -> str:
    """Three digits and a suffix, as in `45.1M`."""
    if abs(number) < 10_000:
        return str(number)
    for power, suffix in enumerate("KMGTPE", start=1):
        if abs(number) * 2 < 1999 * 1000**power:
            return f"{number / 1000**power:.3g}{suffix}"
    return f"1e{math.log10(abs(number)):.0f}"


def _term_text(symbols: tuple[str, ...], factor: int) -> str:
    parts = [] if factor == 1 and symbols else [short_number(factor)]
    for symbol in dict.fromkeys(symbols):
        power = symbols.count(symbol)
        text = symbol if _SYMBOL.fullmatch(symbol) else f"({symbol})"
        parts.append(text + {1: "", 2: "²", 3: "³"}.get(power, f"^{power}"))
    return " × ".join(parts)


@lru_cache(maxsize=4096)
def names_in(dim: str) -> tuple[str, ...]:
    """The symbols that a dimension is made of: itself, unless it is an expression."""
    tree = _parsed(dim)
    if tree is None:
        return (dim,)
    names, pending = [], [tree]
    while pending:
        match pending.pop():
            case ast.Name() | ast.Attribute() as name:
                names.append(ast.unparse(name))
            case ast.Call(args=arguments):
                pending += arguments
            case other:
                pending += [child for child in ast.iter_child_nodes(other) if isinstance(child, ast.expr)]
    return tuple(dict.fromkeys(reversed(names)))


_OPERATORS: dict[type[ast.operator], Callable[[Fraction, Fraction], Fraction | int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
# As SymPy, PyTorch and TVM print them, in lower case.
_FUNCTIONS: dict[str, Callable[..., Fraction | int]] = {
    **dict.fromkeys(("floor", "floortoint"), math.floor),
    **dict.fromkeys(("ceil", "ceiling", "ceiltoint"), math.ceil),
    **dict.fromkeys(("floordiv", "cleandiv"), operator.floordiv),
    **dict.fromkeys(("mod", "floormod", "pythonmod"), operator.mod),
    **dict.fromkeys(("int64", "int32", "trunctoint"), math.trunc),
    "ceildiv": lambda left, right: -(-left // right),
    "inttruediv": operator.truediv,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "abs": abs,
}


def _function_name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2].lower()


def _is_arithmetic(tree: ast.AST) -> bool:
    match tree:
        case ast.Constant(value=value):
            return type(value) is int
        case ast.Name() | ast.Attribute():
            return bool(_SYMBOL.fullmatch(ast.unparse(tree)))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _is_arithmetic(operand)
        case ast.BinOp(left=left, op=ast.Pow(), right=ast.Constant(value=int(power))):
            return power <= _HIGHEST_POWER and _is_arithmetic(left)
        case ast.BinOp(left=left, op=op, right=right):
            return type(op) in _OPERATORS and _is_arithmetic(left) and _is_arithmetic(right)
        case ast.Call(args=arguments, keywords=[]):
            return _function_name(tree) in _FUNCTIONS and all(map(_is_arithmetic, arguments))
    return False


@lru_cache(maxsize=4096)
def _parsed(dim: str) -> ast.expr | None:
    """None for a plain name, and for whatever is not arithmetic."""
    if len(dim) > _LONGEST_EXPRESSION or _SYMBOL.fullmatch(dim) or not re.fullmatch(r"[\w.,()+*/% -]+", dim):
        return None
    # Python warns of `1if`, and no printer writes such a thing.
    if re.search(r"\b\d+[^\W\d]", dim):
        return None
    try:
        tree = ast.parse(dim.strip(), mode="eval").body
        return tree if _is_arithmetic(tree) else None
    except (SyntaxError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=4096)
def _expanded(dim: str) -> Polynomial:
    tree = _parsed(dim)
    return Polynomial({(dim,): 1}) if tree is None else _expand(tree)


def _expand(tree: ast.expr) -> Polynomial:
    result = None
    match tree:
        case ast.BinOp() if _has_fraction(tree):
            pass
        case ast.Constant(value=int(value)):
            result = Polynomial(value)
        case ast.UnaryOp(operand=operand):
            result = _expand(operand) * -1
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            result = _expand(left) + _expand(right)
        case ast.BinOp(left=left, op=ast.Sub(), right=right):
            result = _expand(left) - _expand(right)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            result = _expand(left) * _expand(right)
        case ast.BinOp(left=ast.Name(id=name), op=ast.Pow(), right=ast.Constant(value=int(power))):
            result = Polynomial({(name,) * power: 1})
    if result is None or len(result._terms) > _MOST_TERMS:
        return Polynomial({(ast.unparse(tree),): 1})
    return result


def _has_fraction(tree: ast.expr) -> bool:
    """In `h/2 + 1/2` only the whole need be an integer, so it cannot be taken apart."""
    match tree:
        case ast.BinOp(left=left, op=op, right=right):
            return isinstance(op, ast.Div) or _has_fraction(left) or _has_fraction(right)
        case ast.UnaryOp(operand=operand):
            return _has_fraction(operand)
    return False


def _evaluated(symbol: str, dims: Mapping[str, int]) -> int | None:
    tree = _parsed(symbol)
    if tree is None:
        return None
    try:
        value = _value(tree, dims)
    except (KeyError, ArithmeticError, TypeError, ValueError):
        # A missing symbol, a division by zero or a wrong number of arguments.
        return None
    return int(value) if value.denominator == 1 else None


def _value(tree: ast.expr, dims: Mapping[str, int]) -> Fraction:
    value: Fraction | int
    match tree:
        case ast.Constant(value=int(number)):
            value = number
        case ast.UnaryOp(operand=operand):
            value = -_value(operand, dims)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            value = _value(left, dims) ** int(_value(right, dims))
        case ast.BinOp(left=left, op=op, right=right):
            value = _OPERATORS[type(op)](_value(left, dims), _value(right, dims))
        case ast.Call(args=arguments):
            value = _FUNCTIONS[_function_name(tree)](*(_value(argument, dims) for argument in arguments))
        case _:
            value = dims[ast.unparse(tree)]
    if max(abs(value.numerator), value.denominator) > _LARGEST_VALUE:
        raise OverflowError
    return Fraction(value)
