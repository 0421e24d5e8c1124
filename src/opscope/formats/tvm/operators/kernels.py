"""What a TIR kernel's TVMScript tells. It is parsed and never run.

A statement `C[...] = C[...] + A[...] * B[...]` is a multiply-accumulate at each turn of its loops.
"""

import ast
import re
import warnings
from functools import lru_cache

from opscope.ir.polynomial import Polynomial
from opscope.operators.names import family_of_compound_name
from opscope.operators.reading import UnknownError, size
from opscope.operators.table import CONTRACTIONS, words

_LONGEST_SCRIPT = 200_000
_LOOPS = words("range serial parallel vectorized unroll thread_binding")
_CASTS = words("Cast cast int32 int64")
# Work that is handed to a library or an instruction cannot be seen.
_OPAQUE = re.compile(r"call_\w*(extern|packed|intrin)|tvm_b?mma|ptx_mma|simdgroup_multiply")
_UNCLEAR = "the kernel's loops do not tell its work"

Extents = tuple[int | str | None, ...]


@lru_cache(maxsize=1024)
def kernel_macs(name: str, script: str) -> Polynomial:
    if len(script) > _LONGEST_SCRIPT or _OPAQUE.search(script):
        raise UnknownError(_UNCLEAR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            total = _count(ast.parse(script))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UnknownError(_UNCLEAR) from None
    if not total and family_of_compound_name(name) in CONTRACTIONS - {"attention"}:
        raise UnknownError(_UNCLEAR)
    return total


def nameless_script(script: str) -> str:
    """The script less the kernel's name and attributes, so that equal code is equal text."""
    script = re.sub(r"\bdef \w+\(", "def kernel(", script, count=1)
    return re.sub(r"(?m)^ *T\.func_attr\(.*\n", "", script)


def _count(tree: ast.Module) -> Polynomial:
    total = Polynomial()
    pending: list[tuple[ast.stmt, Extents]] = [(statement, ()) for statement in tree.body]
    while pending:
        statement, extents = pending.pop()
        match statement:
            case ast.Assign(targets=[ast.Subscript() as target], value=value) if _accumulates(target, value):
                if None in extents:
                    raise UnknownError(_UNCLEAR)
                total += size(*extents)
            case ast.For(iter=loop, body=body):
                pending += [(inner, extents + _extents(loop)) for inner in body]
            case ast.With(items=items, body=body):
                calls = [item.context_expr for item in items]
                calls += [inner.value for inner in body if isinstance(inner, ast.Expr)]
                is_guarded = any(_name(call) in ("where", "launch_thread") for call in calls)
                pending += [(inner, (*extents, None) if is_guarded else extents) for inner in body]
            case ast.FunctionDef(body=body):
                is_threaded = any(_name(getattr(inner, "value", inner)) == "launch_thread" for inner in body)
                pending += [(inner, (None,) if is_threaded else ()) for inner in body]
            case ast.If(body=body, orelse=other) | ast.While(body=body, orelse=other):
                pending += [(inner, (None,)) for inner in body + other]
    return total


def _name(call: ast.AST | None) -> str:
    match call:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
    return ""


def _accumulates(target: ast.Subscript, value: ast.expr) -> bool:
    """A sum of squares, as in a normalization, reads one element twice and does not count."""
    match value:
        case ast.BinOp(left=held, op=ast.Add(), right=added) if ast.unparse(held) == ast.unparse(target):
            match _without_casts(added):
                case ast.BinOp(left=left, op=ast.Mult(), right=right):
                    reads = all(
                        any(isinstance(part, ast.Subscript) for part in ast.walk(side))
                        for side in (left, right)
                    )
                    return reads and ast.dump(left) != ast.dump(right)
    return False


def _without_casts(value: ast.expr) -> ast.expr:
    while isinstance(value, ast.Call) and _name(value) in _CASTS and value.args:
        value = value.args[-1]
    return value


def _extents(loop: ast.expr) -> Extents:
    bounds = [_bound(argument) for argument in loop.args] if isinstance(loop, ast.Call) else []
    if _name(loop) == "grid":
        return tuple(bounds)
    if _name(loop) in _LOOPS and bounds and bounds[:-1] in ([], [0]):
        return (bounds[-1],)
    return (None,)


def _bound(bound: ast.expr) -> int | str:
    text = re.sub(r"\bT\.int(?:32|64)\((\d+)\)", r"\1", ast.unparse(_without_casts(bound)))
    return int(text) if text.isdecimal() else text
