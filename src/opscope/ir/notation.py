"""Symbolic sizes as a person writes them: `⌈h/16⌉` for `floor((floor(h/8 - 1/8) + 2)/2)`."""

import ast
import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from itertools import count
from typing import NamedTuple

from opscope.ir import dims
from opscope.ir.bounds import as_quotient
from opscope.ir.expressions import function_name, names_in, parsed, spelled
from opscope.ir.model import Dim, Shape, Value
from opscope.ir.polynomial import Polynomial, polynomial_of

# What fits on a line in the view.
_LONGEST_SYMBOL, _LONGEST_DIMENSION, _LONGEST_SHAPE = 16, 20, 44

_Namer = Callable[[str], str]


def abbreviated(text: str) -> str:
    """The usual short names of the usual long dimensions. Its twin is in js/src/graph/format.ts."""
    return re.sub("sequence(_length)?", "seq", text.replace("batch_size", "batch"))


def shape_text(value: Value) -> str | None:
    """Like `batch×seq×768`; empty for a scalar, and None where the rank is unknown."""
    if value.shape is None:
        return None
    return "×".join(map(dimension_text, value.shape))


@lru_cache(maxsize=4096)
def dimension_text(dim: Dim) -> str:
    """As it stands between two `×`."""
    return _dimension_text(dim, str)


class Label(NamedTuple):
    text: str
    # Each short name in the text, and what it stands for.
    names: dict[str, str]


class ShortNames:
    """Gives the long dimensions of one model names such as `d1`, so that a shape's numbers stay in view."""

    def __init__(self, taken: Callable[[], set[str]]) -> None:
        self._names: dict[str, str] = {}
        self._unused = self._fresh_names(taken)

    @staticmethod
    def _fresh_names(taken: Callable[[], set[str]]) -> Iterator[str]:
        symbols = taken()
        yield from (name for number in count(1) if (name := f"d{number}") not in symbols)

    def label(self, shape: Shape) -> Label:
        parts = [self._part(dim) for dim in shape]
        for axis in sorted(range(len(shape)), key=lambda axis: -len(parts[axis].text)):
            is_too_long = len("×".join(part.text for part in parts)) > _LONGEST_SHAPE
            if is_too_long and isinstance(dim := shape[axis], str) and len(parts[axis].text) > 3:
                parts[axis] = self._named(dim)
        names = {name: meaning for part in parts for name, meaning in part.names.items()}
        return Label("×".join(part.text for part in parts), names)

    def _part(self, dim: Dim) -> Label:
        if not isinstance(dim, str):
            return Label(dimension_text(dim), {})
        names: dict[str, str] = {}

        def symbol_text(symbol: str) -> str:
            if len(short := abbreviated(symbol)) <= _LONGEST_SYMBOL:
                return short
            named = self._named(symbol)
            names.update(named.names)
            return named.text

        text = _dimension_text(dim, symbol_text)
        return Label(text, names) if len(text) <= _LONGEST_DIMENSION else self._named(dim)

    def _named(self, dim: str) -> Label:
        meaning = _sum_text(Polynomial.of(_simplified(dim)), str)
        if meaning not in self._names:
            self._names[meaning] = next(self._unused)
        return Label(self._names[meaning], {self._names[meaning]: meaning})


def _dimension_text(dim: Dim, name: _Namer) -> str:
    if not isinstance(dim, str):
        return "?" if dim is None else str(dim)
    return name(dim) if parsed(dim) is None else _operand_text(Polynomial.of(_simplified(dim)), name)


def _operand_text(size: Polynomial, name: _Namer) -> str:
    return f"({_sum_text(size, name)})" if len(size.terms) > 1 else _sum_text(size, name)


def _sum_text(size: Polynomial, name: _Namer) -> str:
    terms, text = size.terms, ""
    for symbols in sorted(terms, key=lambda symbols: (terms[symbols] < 0, -len(symbols), symbols)):
        factors = [str(abs(terms[symbols]))] if abs(terms[symbols]) != 1 or not symbols else []
        for symbol in dict.fromkeys(symbols):
            power = symbols.count(symbol)
            factors.append(_symbol_text(symbol, name) + {1: "", 2: "²", 3: "³"}.get(power, f"^{power}"))
        text += ("-" if terms[symbols] < 0 else "+") + re.sub("·(?=[⌈⌊])", "", "·".join(factors))
    return text.removeprefix("+") or "0"


def _symbol_text(symbol: str, name: _Namer) -> str:
    tree = parsed(symbol)
    if tree is None:
        return name(symbol)
    if quotient := as_quotient(symbol):
        dividend, divisor = quotient
        if dividend.terms.get(()) == divisor - 1:
            return f"⌈{_operand_text(dividend - (divisor - 1), name)}/{divisor}⌉"
        return f"⌊{_operand_text(dividend, name)}/{divisor}⌋"
    if isinstance(tree, ast.Call) and function_name(tree) in ("min", "max"):
        return f"{function_name(tree)}({','.join(_sum_text(polynomial_of(it), name) for it in tree.args)})"
    text = spelled(tree).replace(" ", "").replace("*", "·")
    for inner in names_in(symbol):
        text = text.replace(inner, name(inner))
    return text if isinstance(tree, ast.Call) else f"({text})"


class _Fraction(NamedTuple):
    dividend: Dim
    divisor: int = 1


@lru_cache(maxsize=4096)
def _simplified(dim: str) -> int | str:
    """With nested quotients joined, whichever framework wrote it."""
    tree = parsed(dim)
    simple = None if tree is None else _whole(tree)
    return dim if simple is None else simple


def _whole(tree: ast.expr) -> Dim:
    """Rounding changes nothing, as a size is a whole number."""
    return dims.divide(*_fraction(tree))


def _fraction(tree: ast.expr) -> _Fraction:
    match tree:
        case ast.Constant(value=float(number)):
            dividend, divisor = number.as_integer_ratio() if math.isfinite(number) else (0, 0)
            return _Fraction(dividend, divisor) if 0 < divisor <= 256 else _Fraction(None)
        case ast.Constant(value=int(size) | str(size)):
            return _Fraction(size)
        case ast.Name() | ast.Attribute():
            return _Fraction(ast.unparse(tree))
        case ast.UnaryOp(operand=operand):
            return _combined(ast.Mult(), _Fraction(-1), _fraction(operand))
        case ast.BinOp(left=left, op=op, right=right):
            return _combined(op, _fraction(left), _fraction(right))
        case ast.Call(args=arguments):
            return _applied(function_name(tree), [_fraction(argument) for argument in arguments])
    return _Fraction(None)


def _combined(op: ast.operator, left: _Fraction, right: _Fraction) -> _Fraction:
    divisor = left.divisor * right.divisor
    first, second = dims.multiply(left.dividend, right.divisor), dims.multiply(right.dividend, left.divisor)
    match op:
        case ast.Add() | ast.Sub():
            return _Fraction((dims.add if isinstance(op, ast.Add) else dims.subtract)(first, second), divisor)
        case ast.Mult():
            return _Fraction(dims.multiply(left.dividend, right.dividend), divisor)
        case ast.Div() if isinstance(second, int) and second > 0:
            return _Fraction(first, second)
        case ast.FloorDiv():
            return _Fraction(dims.divide(first, second))
    return _Fraction(None)


def _applied(function: str, arguments: list[_Fraction]) -> _Fraction:
    match function, arguments:
        case ("floor" | "floortoint", [only]):
            return _Fraction(dims.divide(*only))
        case ("ceil" | "ceiling" | "ceiltoint", [only]):
            return _Fraction(dims.divide_up(*only))
        case ("trunc" | "trunctoint" | "int64" | "int32", [only]):
            return _Fraction(dims.divide_toward_zero(*only))
        case ("tofloat" | "identity", [only]):
            return only
        case ("floordiv" | "cleandiv", [left, right]):
            return _combined(ast.FloorDiv(), left, right)
        case ("inttruediv" | "floattruediv", [left, right]):
            return _combined(ast.Div(), left, right)
        case ("min" | "max", [_, *_]) if all(argument.divisor == 1 for argument in arguments):
            choose = dims.minimum if function == "min" else dims.maximum
            return _Fraction(reduce(choose, (argument.dividend for argument in arguments)))
    return _Fraction(None)
