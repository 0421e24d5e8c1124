"""The calls that a model makes, from the graph that Keras keeps or from a call on symbolic tensors."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import keras

from opscope.formats.keras.network import leaves, mapped

_PATCHING = threading.RLock()
_BOLD = re.compile(r"\x1b\[\d+m")


@dataclass(frozen=True)
class Step:
    operation: Any
    args: Any
    kwargs: dict[str, Any]
    outputs: list[Any]

    @property
    def tensors(self) -> list[Any]:
        """The symbolic ones among its arguments."""
        return [leaf for leaf in leaves((self.args, self.kwargs)) if _is_symbolic(leaf)]


@dataclass(frozen=True)
class Trace:
    inputs: list[tuple[str, Any]]
    steps: list[Step]
    outputs: Any
    # The positional and keyword arguments, in which the inputs lie.
    arguments: tuple[Any, dict[str, Any]]


def _is_symbolic(item: Any) -> bool:
    return isinstance(item, keras.KerasTensor)


def stored_trace(model: Any) -> Trace | None:
    """That of a Functional model, or of a Sequential one that is built."""
    graph = getattr(model, "_functional", None) if isinstance(model, keras.Sequential) else model
    if not isinstance(graph, keras.Function):
        return None
    by_depth = graph._nodes_by_depth
    steps = [
        Step(node.operation, node.arguments.args, node.arguments.kwargs, node.outputs)
        for depth in sorted(by_depth, reverse=True)
        for node in by_depth[depth]
        if node.operation and not node.is_input
    ]
    inputs = [(tensor._keras_history.operation.name, tensor) for tensor in graph.inputs]
    return Trace(inputs, steps, graph._outputs_struct, ((graph._inputs_struct,), {}))


def resized(graph: Trace, inputs: list[Any]) -> Trace:
    """The same calls on tensors of other shapes, with the shapes that Keras works out for their results."""
    if [it.shape for it in inputs] == [it.shape for _, it in graph.inputs]:
        return graph
    now = {id(old): _like(new) for (_, old), new in zip(graph.inputs, inputs, strict=True)}

    def current(item: Any) -> Any:
        return mapped(item, lambda leaf: now.get(id(leaf), leaf))

    steps = []
    for step in graph.steps:
        args, kwargs = current((step.args, step.kwargs))
        try:
            results = list(leaves(step.operation.compute_output_spec(*args, **kwargs)))
        except Exception:
            # The sizes that the model leaves open stay so, and a run tells why.
            results = step.outputs
        results = [_like(result) for result in results]
        now.update(zip(map(id, step.outputs), results, strict=False))
        steps.append(Step(step.operation, args, kwargs, results))
    named = [(name, now[id(old)]) for name, old in graph.inputs]
    return Trace(named, steps, current(graph.outputs), current(graph.arguments))


def _like(item: Any) -> Any:
    return keras.KerasTensor(item.shape, item.dtype) if _is_symbolic(item) else item


def said(error: Exception) -> str:
    """Keras's message on one line, without the codes that make parts of it bold."""
    return " ".join(_BOLD.sub("", str(error)).split())


@contextmanager
def calls_forgotten(model: Any) -> Iterator[None]:
    """A layer remembers each symbolic call, and would list ours in `summary` and in `output`."""
    lists = [
        nodes for layer in model._flatten_layers() for nodes in (layer._inbound_nodes, layer._outbound_nodes)
    ]
    lengths = [len(nodes) for nodes in lists]
    try:
        yield
    finally:
        for nodes, length in zip(lists, lengths, strict=True):
            del nodes[length:]


def trace(step: Step) -> Trace | None:
    """The inside of one call. None if it works on real tensors, as the backend's own operators do."""
    args, kwargs = mapped((step.args, step.kwargs), _like)
    inputs = [leaf for leaf in leaves((args, kwargs)) if _is_symbolic(leaf)]
    recorder = _Recorder()
    try:
        # The scope keeps what the call adds to its losses and state from staying.
        with recorder.listening(), keras.StatelessScope():
            outputs = step.operation.call(*args, **kwargs)
    except Exception:
        return None
    # What only feeds a loss is left out.
    needed, steps = {id(it) for it in leaves(outputs) if it is not None}, []
    for each in reversed(recorder.steps):
        if not needed.isdisjoint(map(id, each.outputs)):
            needed = needed.difference(map(id, each.outputs)).union(map(id, each.tensors))
            steps.append(each)
    # A size that is open reads as None, and a reshape to that has no meaning in a run.
    is_sized = all(None not in leaves(getattr(each.operation, "newshape", ())) for each in steps)
    if not is_sized or not needed.issubset(map(id, inputs)):
        return None
    return Trace([("input", tensor) for tensor in inputs], steps[::-1], outputs, (args, kwargs))


class _Recorder:
    """Takes down the outermost calls of layers and operations on this thread."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._thread = threading.get_ident()
        self._is_inside = False

    @property
    def _is_mine(self) -> bool:
        return threading.get_ident() == self._thread

    @contextmanager
    def listening(self) -> Iterator[None]:
        with _PATCHING:
            layer_call, symbolic_call = keras.Layer.__call__, keras.Operation.symbolic_call
            add_loss = keras.Layer.add_loss
            with (
                patch.object(keras.Layer, "__call__", lambda it, *a, **k: self._record(layer_call, it, a, k)),
                patch.object(keras.Layer, "add_loss", lambda it, loss: self._is_mine or add_loss(it, loss)),
                patch.object(
                    keras.Operation,
                    "symbolic_call",
                    lambda it, *a, **k: self._record(symbolic_call, it, a, k),
                ),
            ):
                yield

    def _record(self, call: Any, operation: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._is_inside or not self._is_mine:
            return call(operation, *args, **kwargs)
        self._is_inside = True
        try:
            result = call(operation, *args, **kwargs)
        finally:
            self._is_inside = False
        if not any(map(_is_symbolic, leaves(result))):
            # Such as an embedding of positions. What follows it must be seen too.
            result = mapped(
                result,
                lambda it: keras.KerasTensor(tuple(it.shape), keras.backend.standardize_dtype(it.dtype)),
            )
        # Copies, as the caller may go on to change a list that it passed.
        args, kwargs = mapped((args, kwargs), lambda it: it)
        self.steps.append(Step(operation, args, kwargs, list(leaves(result))))
        return result
