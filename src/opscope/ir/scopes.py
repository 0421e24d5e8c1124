"""Scopes from the paths that frameworks write, and back."""

from collections.abc import Iterable

from opscope.ir.model import Scope


def scope_from_parts(parts: Iterable[str]) -> Scope:
    """An index stays with its list: `layers`, `0`, `mlp` gives `("layers.0", "mlp")`."""
    scope: list[str] = []
    for part in parts:
        if part.isdigit() and scope and not scope[-1].rpartition(".")[2].isdigit():
            scope[-1] += f".{part}"
        elif part:
            scope.append(part)
    return tuple(scope)


def scope_from_path(path: str) -> Scope:
    """The scope of `a/b.0/c`, or with no slash, of `a.b.0.c`."""
    return scope_from_parts(path.split("/" if "/" in path else "."))


def scope_path(scope: Scope) -> str:
    """How users name a scope: `layers.0.mlp`."""
    return ".".join(scope)


def common_scope(first: Scope, second: Scope) -> Scope:
    if first == second:
        return first
    shared = 0
    while shared < min(len(first), len(second)) and first[shared] == second[shared]:
        shared += 1
    return first[:shared]
