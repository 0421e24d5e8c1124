"""Arithmetic on dimensions. None is unknown, and so is whatever is computed from it or grows too large."""

from collections.abc import Iterable
from functools import lru_cache, reduce

from opscope.ir import Dim
from opscope.ir.polynomial import Polynomial

LONGEST_EXPRESSION = 120
_LARGEST = 2**63


def add(left: Dim, right: Dim) -> Dim:
    if isinstance(left, int) and isinstance(right, int):
        return _bounded(left + right)
    return None if left is None or right is None else _combine(left, right, multiplied=False)


def multiply(left: Dim, right: Dim) -> Dim:
    if isinstance(left, int) and isinstance(right, int):
        return _bounded(left * right)
    return None if left is None or right is None else _combine(left, right, multiplied=True)


def subtract(left: Dim, right: Dim) -> Dim:
    return add(left, multiply(right, -1))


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
    if left == right or right == 1:
        return 1 if left == right else left
    terms, divisor = Polynomial.of(left).terms, Polynomial.of(right).terms
    if len(divisor) == 1:
        [(symbols, factor)] = divisor.items()
        exact = (f % factor == 0 or not (term or symbols) for term, f in terms.items())
        if all(exact) and all(term.count(it) >= symbols.count(it) for term in terms for it in symbols):
            return _spelled(Polynomial({_without(term, symbols): f // factor for term, f in terms.items()}))
    return _short(f"floor({_bracketed(left)}/{_bracketed(right)})")


def divide_up(left: Dim, right: int) -> Dim:
    return divide(add(left, right - 1), right)


@lru_cache(maxsize=4096)
def is_negative(dim: Dim) -> bool | None:
    """Whether an index counts from the end, taking a symbol to be large. None if its terms disagree."""
    if not isinstance(dim, str):
        return None if dim is None else dim < 0
    signs = {factor < 0 for symbols, factor in Polynomial.of(dim).terms.items() if symbols}
    return signs.pop() if len(signs) == 1 else None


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
    """As SymPy and PyTorch write it: `2*past + seq - 1`."""
    terms = polynomial.terms
    if terms.keys() <= {()}:
        return _bounded(terms.get((), 0))
    if list(terms.values()) == [1] and len(only := next(iter(terms))) == 1:
        return only[0]
    parts = []
    for symbols in sorted(terms, key=lambda symbols: (-len(symbols), symbols)):
        factors = [str(abs(terms[symbols]))] if abs(terms[symbols]) != 1 or not symbols else []
        parts.append(("- " if terms[symbols] < 0 else "+ ") + "*".join([*factors, *map(_bracketed, symbols)]))
    text = " ".join(parts)
    return _short(text[2:] if text[0] == "+" else f"-{text[2:]}")


def _bracketed(dim: int | str) -> str:
    text = str(dim)
    name, bracket, rest = text.partition("(")
    is_call = len(rest) < LONGEST_EXPRESSION and rest.endswith(")") and _is_balanced(rest[:-1])
    is_plain = name.replace("_", "").replace(".", "").isalnum() and (is_call or not bracket)
    return text if is_plain else f"({text})"


def _is_balanced(text: str) -> bool:
    return all(text.count("(", 0, end) >= text.count(")", 0, end) for end in range(len(text) + 1))


def _short(expression: str) -> Dim:
    return expression if len(expression) <= LONGEST_EXPRESSION else None


def _bounded(number: int) -> Dim:
    return number if abs(number) <= _LARGEST else None
