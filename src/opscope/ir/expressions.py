"""Dimensions that are expressions, such as `floor(h/2) + 1`. They are parsed and walked, never run.

Any other string is a symbol. Inside an expression, one that is no identifier is quoted: `2*'batch size'`.
"""

import ast
import keyword
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

# Bounds that keep a hostile dimension from costing time, memory or stack.
_LONGEST_EXPRESSION = 300
_HIGHEST_POWER = 8
_LARGEST_VALUE = 2**128

SYMBOL = re.compile(r"[^\W\d][\w.]*")
# No printer of expressions leaves the spaces out of a difference of names.
_HYPHENATED = re.compile(r"[^\W\d]\w*(-[^\W\d]\w*)+")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\[\\'nrtxuU])*'|"(?:[^"\\]|\\[\\nrtxuU])*\"""")
_TIGHT = re.compile(rf" ([*/]) |{_QUOTED.pattern}")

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
    **dict.fromkeys(("int64", "int32", "trunc", "trunctoint"), math.trunc),
    "ceildiv": lambda left, right: -(-left // right),
    **dict.fromkeys(("inttruediv", "floattruediv"), operator.truediv),
    **dict.fromkeys(("tofloat", "identity"), lambda value: value),
    "roundtoint": round,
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
            case ast.Name() | ast.Attribute() as written:
                names.append(ast.unparse(written))
            case ast.Constant(value=str(name)):
                names.append(name)
            case ast.Call(args=arguments):
                pending += arguments
            case other:
                pending += [child for child in ast.iter_child_nodes(other) if isinstance(child, ast.expr)]
    return tuple(dict.fromkeys(reversed(names)))


@lru_cache(maxsize=4096)
def parsed(dim: str) -> ast.expr | None:
    """None for a plain name, and for whatever is not arithmetic."""
    if len(dim) > _LONGEST_EXPRESSION or SYMBOL.fullmatch(dim) or _HYPHENATED.fullmatch(dim):
        return None
    bare = _QUOTED.sub("x", dim)
    # Python warns of `1if`, and no printer writes such a thing.
    if not re.fullmatch(r"[\w.,()+*/% -]+", bare) or re.search(r"\b\d+\.?[^\W\d]", bare):
        return None
    try:
        tree = ast.parse(dim.strip(), mode="eval").body
        return tree if _is_arithmetic(tree) else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def as_operand(dim: int | str) -> str:
    """`dim` as it may stand beside any operator."""
    if isinstance(dim, int):
        return str(dim) if dim >= 0 else f"({dim})"
    tree = parsed(dim)
    if tree is not None:
        return dim if isinstance(tree, ast.Call) else f"({dim})"
    # Python would normalize the letters of a name that is not ASCII.
    is_name = dim.isascii() and all(it.isidentifier() and not keyword.iskeyword(it) for it in dim.split("."))
    return dim if is_name else repr(dim)


def spelled(tree: ast.expr) -> str:
    """As SymPy writes it, with no spaces in a product or quotient."""
    return _TIGHT.sub(lambda found: found[1] or found[0], ast.unparse(tree))


def function_name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2].lower()


def _is_arithmetic(tree: ast.AST) -> bool:
    match tree:
        case ast.Constant(value=value):
            return type(value) in (int, float, str)
        case ast.Name() | ast.Attribute():
            return bool(SYMBOL.fullmatch(ast.unparse(tree)))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _is_arithmetic(operand)
        case ast.BinOp(left=left, op=ast.Pow(), right=ast.Constant(value=int(power))):
            return power <= _HIGHEST_POWER and _is_arithmetic(left)
        case ast.BinOp(left=left, op=op, right=right):
            return type(op) in _OPERATORS and _is_arithmetic(left) and _is_arithmetic(right)
        case ast.Call(args=arguments, keywords=[]):
            return function_name(tree) in _FUNCTIONS and all(map(_is_arithmetic, arguments))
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


def substituted(dim: int | str, dims: Mapping[str, int]) -> int | str:
    """A dimension with the sizes of `dims` put in for its symbols."""
    if isinstance(dim, int) or dim in dims:
        return dim if isinstance(dim, int) else dims[dim]
    if dims.keys().isdisjoint(names_in(dim)):
        return dim
    size = evaluated(dim, dims)
    if size is not None and size >= 0:
        return size
    return spelled(_Substitution(dims).visit(ast.parse(dim.strip(), mode="eval").body))


class _Substitution(ast.NodeTransformer):
    def __init__(self, dims: Mapping[str, int]) -> None:
        self._dims = dims

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Call():
                return ast.Call(node.func, [self.visit(it) for it in node.args], [])
            case ast.Constant(value=str(name)):
                return ast.Constant(self._dims.get(name, name))
            case ast.Name() | ast.Attribute() if ast.unparse(node) in self._dims:
                return ast.Constant(self._dims[ast.unparse(node)])
            case ast.Attribute():
                return node
        return self.generic_visit(node)


def _value(tree: ast.expr, dims: Mapping[str, int]) -> Fraction:
    value: Fraction | int
    match tree:
        case ast.Constant(value=int(number)):
            value = number
        case ast.Constant(value=str(name)):
            value = dims[name]
        case ast.Constant(value=float(factor)):
            value = Fraction(factor)
        case ast.BinOp(left=left, op=op, right=right) if _is_float(tree):
            # Rounded as the framework rounds it: in binary, 0.7 is a little less than it reads.
            value = Fraction(float(_OPERATORS[type(op)](_value(left, dims), _value(right, dims))))
        case ast.UnaryOp(operand=operand):
            value = -_value(operand, dims)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            value = _value(left, dims) ** int(_value(right, dims))
        case ast.BinOp(left=left, op=op, right=right):
            value = _OPERATORS[type(op)](_value(left, dims), _value(right, dims))
        case ast.Call(args=arguments):
            value = _FUNCTIONS[function_name(tree)](*(_value(argument, dims) for argument in arguments))
        case _:
            value = dims[ast.unparse(tree)]
    if max(abs(value.numerator), value.denominator) > _LARGEST_VALUE:
        raise OverflowError
    return Fraction(value)


def _is_float(tree: ast.expr) -> bool:
    match tree:
        case ast.BinOp(left=left, op=op, right=right):
            return type(op) in _OPERATORS and (_is_float(left) or _is_float(right))
        case ast.Call():
            return function_name(tree) in ("tofloat", "floattruediv")
    return isinstance(tree, ast.Constant) and isinstance(tree.value, float)
