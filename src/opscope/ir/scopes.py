"""Scopes from the paths that frameworks write, and back."""

import re
from collections.abc import Iterable
from functools import lru_cache

from opscope.ir.limits import MAX_NESTING
from opscope.ir.model import Scope, Span

# TFLite and TVM's rewrites join the names of merged operators. The first is that of the result.
_JOINT = re.compile(r";|, ")
_SLASHED = re.compile(r"[^\s<>]*")
_DOTTED = re.compile(r"[\w:\-]+(?:\.[\w:\-]+)+")
_SOURCE_FILES = (".py", ".rly", ".relay", ".cc", ".txt", ".ipynb")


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


def scope_of_span(span: Span | None) -> Scope | None:
    """All but the last part of a layer's path, which names the operator. None for any other span."""
    return None if span is None or span.line else _scope_of_name(span.name)


@lru_cache(maxsize=256)
def _scope_of_name(name: str) -> Scope | None:
    path = _JOINT.split(name, maxsplit=1)[0]
    separator, form = ("/", _SLASHED) if "/" in path else (".", _DOTTED)
    if not form.fullmatch(path) or path.endswith(_SOURCE_FILES):
        return None
    parts: list[str] = []
    for part in path.split(separator)[:-1][:MAX_NESTING]:
        # PyTorch's ONNX exporter writes `/layer1/layer1.0` for the module `layer1.0`.
        if parts and part.startswith(f"{parts[-1]}."):
            parts.pop()
        parts.append(part)
    return scope_from_parts(parts)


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
