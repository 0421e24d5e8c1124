"""Dimensions that are expressions, such as `floor(h/2) + 1`. They are parsed and walked, never run."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache

# Bounds that keep a hostile dimension from costing time, memory or stack.
_LONGEST_EXPRESSION = 300
_HIGHEST_POWER = 8
_LARGEST_VALUE = 2**128

SYMBOL = re.compile(r"[^\W\d][\w.]*")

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


@lru_cache(maxsize=4096)
def names_in(dim: str) -> tuple[str, ...]:
    """The symbols that a dimension is made of: itself, unless it is an expression."""
    tree = parsed(dim)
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


@lru_cache(maxsize=4096)
def parsed(dim: str) -> ast.expr | None:
    """None for a plain name, and for whatever is not arithmetic."""
    if len(dim) > _LONGEST_EXPRESSION or SYMBOL.fullmatch(dim) or not re.fullmatch(r"[\w.,()+*/% -]+", dim):
        return None
    # Python warns of `1if`, and no printer writes such a thing.
    if re.search(r"\b\d+[^\W\d]", dim):
        return None
    try:
        tree = ast.parse(dim.strip(), mode="eval").body
        return tree if _is_arithmetic(tree) else None
    except (SyntaxError, RecursionError, MemoryError):
        return None


def _function_name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2].lower()


def _is_arithmetic(tree: ast.AST) -> bool:
    match tree:
        case ast.Constant(value=value):
            return type(value) is int
        case ast.Name() | ast.Attribute():
            return bool(SYMBOL.fullmatch(ast.unparse(tree)))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _is_arithmetic(operand)
        case ast.BinOp(left=left, op=ast.Pow(), right=ast.Constant(value=int(power))):
            return power <= _HIGHEST_POWER and _is_arithmetic(left)
        case ast.BinOp(left=left, op=op, right=right):
            return type(op) in _OPERATORS and _is_arithmetic(left) and _is_arithmetic(right)
        case ast.Call(args=arguments, keywords=[]):
            return _function_name(tree) in _FUNCTIONS and all(map(_is_arithmetic, arguments))
    return False


def evaluated(symbol: str, dims: Mapping[str, int]) -> int | None:
    """The size of an expression. None for a plain name, and where `dims` does not give a whole number."""
    tree = parsed(symbol)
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
