"""Scopes from span names, and what a fused function is called and where it belongs."""

import re
from functools import lru_cache, reduce

from opscope.ir import Graph, Node, Scope, Span
from opscope.ir.limits import MAX_NESTING
from opscope.ir.model import walk
from opscope.ir.scopes import common_scope, scope_from_parts

# TFLite and TVM's rewrites join the names of merged operators. The first is that of the result.
_JOINT = re.compile(r";|, ")
_SLASHED = re.compile(r"[^\s<>]*")
_DOTTED = re.compile(r"[\w:\-]+(?:\.[\w:\-]+)+")
_SOURCE_FILES = (".py", ".rly", ".relay", ".cc", ".txt", ".ipynb")
_MOST_OPERATORS_NAMED = 4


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


def label_fused_call(call: Node, body: Graph) -> None:
    """Name the call after the operators in it. With no span of its own, it also goes where they are."""
    held = [node for node in walk(body) if node.kind in ("op", "control") or node.callee]
    names = [node.op.rpartition(".")[2] for node in held]
    if len(names) > _MOST_OPERATORS_NAMED:
        names[_MOST_OPERATORS_NAMED - 2 : -1] = ["…"]
    call.name = " + ".join(names) or "fn"
    if call.span is None:
        call.span = next((node.span for node in held if node.span), None)
        if scopes := [node.scope for node in held if not node._unscoped]:
            call.scope, call._unscoped = reduce(common_scope, scopes), False
