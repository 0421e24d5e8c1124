"""Tagging nodes with where they came from, as TVM's frontends do."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from opscope.ir import Graph, Model, Node, OpscopeError, Span, Value
from opscope.ir.errors import WrongTypeError
from opscope.ir.scopes import scope_of_span
from opscope.loading import load

Target = TypeVar("Target")


def set_span(node: Target, span: Span | str | bytes) -> Target:
    """Tag `node`, and towards the inputs all that has no span, in place. Returns `node`.

    `node` is a Node, a Value, a Graph, or a list or tuple of them in which None is skipped. The walk goes
    through regions and the outer values that they use, but not into called functions. It stops at a node
    that has its own span, neither overwriting nor passing it; an inherited span counts as none. A span
    that looks like a path (`encoder/block1/conv`) also gives its scope (`encoder.block1`) to nodes with none.

    `load` fills in missing spans from consumers, marked `inherited`. To turn that off, pass it
    `fill_spans=False` or set the environment variable OPSCOPE_SPANFILLING=0. The switch is on by
    default, and has no effect on this function.
    """
    tag = _as_span(span)
    scope = scope_of_span(tag)
    pending = list(_starts(node))
    while pending:
        current = pending.pop()
        if current.span is not None and not current.span.inherited:
            continue
        current.span = tag
        if scope and current.kind not in ("input", "output") and (current._unscoped or not current.scope):
            current.scope, current._unscoped = scope, False
            if current._model is not None:
                current._model._structure = None
        pending.extend(value.producer for value in current.inputs if value is not None)
        for region in current.regions.values():
            pending.extend(_ends(region))
    return node


def fill_spans(model: Any) -> Model:
    """A new Model in which each node with no span has that of its nearest tagged consumer, as `inherited`.

    Nodes with no scope take their consumers' common scope. This works whatever OPSCOPE_SPANFILLING says.
    """
    return load(model, fill_spans=True)


def _as_span(span: object) -> Span:
    if isinstance(span, Span):
        return replace(span, inherited=False) if span.inherited else span
    if isinstance(span, bytes):
        span = span.decode(errors="replace")
    if not isinstance(span, str):
        raise WrongTypeError(f"a span is a Span, str or bytes, not {type(span).__name__}")
    if not span:
        raise OpscopeError("a span's name cannot be empty")
    return Span(span)


def _starts(target: object) -> Iterator[Node]:
    if isinstance(target, Node):
        yield target
    elif isinstance(target, Value):
        yield target.producer
    elif isinstance(target, Graph):
        yield from _ends(target)
    elif isinstance(target, list | tuple):
        for item in target:
            yield from _starts(item)
    elif target is not None:
        raise WrongTypeError(
            f"set_span tags a Node, Value or Graph, or a list of them, not {type(target).__name__}: "
            "take one from a loaded model, as in model[id] or model.main.outputs"
        )


def _ends(graph: Graph) -> Iterator[Node]:
    """The outputs, and what is there only for its effect, such as a write to a reference."""
    return (node for node in graph.nodes if not any(value.consumers for value in node.outputs))
