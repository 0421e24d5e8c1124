"""A Relay module as expressions: what the text and JSON readers both build, and `graphs` turns into a Model.

Expressions compare by identity, as in TVM: one that has two users is computed once. They form no cycle.
A scalar literal, a global and a constructor are made anew for each use, since text cannot tell otherwise.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

from opscope.formats.relay.types import UNKNOWN, Type
from opscope.ir import Span

ExprKind = Literal[
    "var",
    "constant",
    # These three stand for what they name; the next three are calls of them.
    "operator",
    "global",
    "constructor",
    "operator call",
    "global call",
    "constructor call",
    # A call of its first argument.
    "call",
    "function",
    "control",
    "tuple",
    "item",
    "ref",
    # `let` has two arguments: a `bind`, which gives `var` the value of its own argument, and the body.
    "let",
    "bind",
]
_CALL_KINDS: dict[ExprKind, ExprKind] = {
    "operator": "operator call",
    "global": "global call",
    "constructor": "constructor call",
}


@dataclass(slots=True, eq=False, repr=False)
class Expr:
    kind: ExprKind
    name: str = ""
    args: Sequence[Expr] = ()
    attrs: dict[str, Any] | None = None
    blocks: Sequence[Block] = ()
    type: Type = UNKNOWN
    span: Span | None = None
    var: Expr | None = None
    # A variable's name in TVM's printed text, where names are unique and start with a letter.
    printed_name: str = ""
    data: Callable[[], NDArray[Any]] | None = None
    # The class of a call's attributes, where it is not the operator's own.
    attrs_class: str | None = None


@dataclass(slots=True, eq=False, repr=False)
class Block:
    """A function's body, a branch or a clause, with the variables that it binds."""

    name: str
    params: list[Expr]
    body: Expr
    result: Type = UNKNOWN


@dataclass(frozen=True)
class Kernel:
    """A TIR function, of which only the outside is read."""

    params: list[str]
    script: str = ""


@dataclass
class Module:
    functions: dict[str, Expr | Kernel] = field(default_factory=dict)
    # For each data type: {"type_params": [name], "constructors": {name: [type]}}.
    data_types: dict[str, dict[str, Any]] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    # Text declares its free variables; in JSON, they are those that nothing binds.
    declares_free_variables: bool = True


def call(callee: Expr, args: list[Expr], attrs: dict[str, Any]) -> Expr:
    if callee.kind in _CALL_KINDS:
        return Expr(_CALL_KINDS[callee.kind], callee.name, args, attrs)
    return Expr("call", "call", [callee, *args], attrs)


def let(var: Expr | None, value: Expr, body: Expr) -> Expr:
    return Expr("let", args=(Expr("bind", args=(value,), var=var), body))


def function(params: list[Expr], body: Expr, result: Type, attrs: dict[str, Any]) -> Expr:
    return Expr("function", "fn", attrs=attrs, blocks=(Block("body", params, body, result),))


def conditional(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return Expr("control", "if", (condition,), blocks=(Block("then", [], then), Block("else", [], otherwise)))


def match(subject: Expr, clauses: list[Block], complete: bool) -> Expr:
    return Expr("control", "match", (subject,), {} if complete else {"complete": False}, clauses)


def as_function(expr: Expr) -> Expr:
    """A bare expression is shown as the function that returns it."""
    return expr if expr.kind == "function" else function([], expr, UNKNOWN, {})


def pattern_text(constructor: str, parts: Sequence[str]) -> str:
    """`Nil`, `Cons(%head, _)`, or with no constructor, a tuple."""
    return f"{constructor}({', '.join(parts)})" if parts or not constructor else constructor


def printed_stem(name: str) -> str:
    """What TVM's printer makes of a variable's name, before it numbers repeats."""
    return name if name[:1].isascii() and name[:1].isalpha() else f"v{name}"


def span(name: str, line: int = 0, column: int = 0) -> Span:
    """TVM's importers write 0 for no line."""
    return Span(name, line, column) if line > 0 else Span(name)
