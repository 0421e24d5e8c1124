"""A Keras object as a network. Functional and Sequential models hold their graph; any other is traced."""

import json
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from opscope.formats.keras.examples import assumed, fitted, symbolic
from opscope.formats.keras.graphs import build
from opscope.formats.keras.network import (
    CUSTOM,
    OPERATION,
    Call,
    Layer,
    Literal,
    Network,
    Tensor,
    Weight,
    leaves,
    mapped,
)
from opscope.formats.keras.settings import attrs_of
from opscope.formats.keras.tracing import Step, Trace, calls_forgotten, resized, said, stored_trace, trace
from opscope.formats.watching import Watcher
from opscope.ir import Model, OpscopeError
from opscope.ir.errors import printable, quoted
from opscope.ir.limits import check_nesting


def read_model(source: Any, examples: Any) -> Model:
    if isinstance(source, type):
        raise OpscopeError(f"{source.__name__} is a class: give an instance, as in {source.__name__}(...)")
    if not isinstance(source, keras.Layer):
        raise OpscopeError(
            f"a {type(source).__name__} is not a Keras 3 model or layer. "
            "Save a model of Keras 2, and open the file"
        )
    if isinstance(source, keras.Sequential) and not source.layers:
        raise OpscopeError(f"{quoted(source.name)} has no layers")
    with warnings.catch_warnings(), calls_forgotten(source):
        warnings.simplefilter("ignore")
        reader = _Reader(source, None if examples is None else symbolic(examples))
        sizes = assumed(reader.found) if examples is None and reader.unopened and reader.found else None
        if sizes is not None:
            # Code that computes with the sizes of its tensors cannot be traced while they are open.
            second = _Reader(source, sizes, is_assumed=True)
            reader = second if len(second.unopened) < len(reader.unopened) else reader
        return reader.model()


def array_of(tensor: Any) -> NDArray[Any]:
    return np.asarray(keras.ops.convert_to_numpy(tensor))


def _built_for(source: Any) -> Any:
    shapes = list((source._build_shapes_dict or {}).values())
    if not shapes:
        raise OpscopeError(
            f"{quoted(source.name)} has no graph until it is called: give example inputs or their shape, "
            'as in opscope.show(model, (1, 28, 28, 1), format="keras")'
        )
    return symbolic(shapes[0] if len(shapes) == 1 else shapes)


def _required_arguments(layer: Any) -> int:
    parameters = layer._call_signature.parameters.values()
    return sum(it.default is it.empty and it.kind is it.POSITIONAL_OR_KEYWORD for it in parameters)


@dataclass(frozen=True, eq=False)
class _VariableData:
    variable: Any

    def __call__(self) -> NDArray[Any]:
        return array_of(self.variable)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the numbers, and needs no Keras."""
        return partial, (np.array, self())


def _is_custom(operation: Any) -> bool:
    return type(operation).__module__.partition(".")[0] != "keras"


class _Reader:
    """Reads one model, at the sizes that it has or at those of `given`."""

    def __init__(self, source: Any, given: Any, is_assumed: bool = False) -> None:
        self._source = source
        self._notices: list[str] = []
        self._has_traced = False
        self._layers: dict[int, Layer] = {}
        self._weights: dict[int, Weight] = {}
        self._watcher = Watcher()
        # The classes whose calls could not be traced.
        self.unopened: dict[str, None] = {}
        self.found = stored_trace(source)
        if not self.found and given is None and isinstance(source, keras.Sequential):
            self._notices.append("Not built: give example inputs to see shapes and parameters")
            self._network = self.chain(source)
            return
        if not self.found:
            is_assumed |= given is None
            self.found = self._first_call(given)
        elif given is not None:
            self.found = resized(self.found, fitted(self.found, given, source.name))
        if is_assumed:
            shapes = ["×".join(str(size or "?") for size in it.shape) for _, it in self.found.inputs]
            self._notices.append(f"Input{'s' * (len(shapes) > 1)} assumed: {', '.join(shapes)}")
        self._network = self.network(self.found, 0)

    def model(self) -> Model:
        source = self._source
        boxes = [f"{printable(name)} is one box: its call needs real tensors" for name in self.unopened]
        model = build(source.name, self._network, self.weights_of(source), [*self._notices, *boxes])
        model._source.traced = (source, self.found.arguments) if self.found and self._has_traced else None
        return model

    def _first_call(self, given: Any) -> Trace:
        source, name = self._source, quoted(self._source.name)
        if type(source).call is keras.Model.call:
            parts = ", ".join(part.name for part in source.layers) or "it has none"
            raise OpscopeError(f"{name} defines no `call`: show one of its parts ({printable(parts)})")
        given = _built_for(source) if given is None else given
        # Several inputs are one argument of a model, and may be several of a layer.
        is_spread = isinstance(given, list | dict) and _required_arguments(source) > 1
        args = tuple(given) if is_spread and isinstance(given, list) else () if is_spread else (given,)
        kwargs = given if is_spread and isinstance(given, dict) else {}
        try:
            outputs = source(*args, **kwargs)
        except Exception as error:
            raise OpscopeError(f"{name} fails on these inputs: {printable(said(error), 600)}") from error
        if built := stored_trace(source):
            return built
        whole = Step(source, args, kwargs, list(leaves(outputs)))
        found = self.opened(whole, is_model=isinstance(source, keras.Model)) or Trace(
            [("", tensor) for tensor in whole.tensors], [whole], outputs, (args, kwargs)
        )
        keys = {id(it): key for key, it in given.items()} if isinstance(given, dict) else {}
        names = (
            keys.get(id(it), f"input_{at}" if len(found.inputs) > 1 else "input")
            for at, it in enumerate(whole.tensors)
        )
        return replace(found, inputs=[(name, it) for name, (_, it) in zip(names, found.inputs, strict=True)])

    def network(self, found: Trace, depth: int) -> Network:
        check_nesting(depth, "models")
        tensors: dict[int, Tensor] = {}

        def converted(item: Any) -> Any:
            if isinstance(item, keras.KerasTensor):
                return tensors.setdefault(id(item), Tensor(tuple(item.shape), str(item.dtype)))
            if isinstance(item, keras.Variable):
                return self._weight(item, item.name, item.trainable)
            return Literal(array_of(item)) if hasattr(item, "shape") and hasattr(item, "dtype") else item

        inputs = {converted(tensor): name for name, tensor in found.inputs}
        calls = []
        for step in found.steps:
            inner = stored_trace(step.operation)
            inner = resized(inner, step.tensors[: len(inner.inputs)]) if inner else self.opened(step)
            args, kwargs, outputs = mapped((list(step.args), step.kwargs, step.outputs), converted)
            results = [it if isinstance(it, Tensor) else Tensor() for it in outputs]
            body = self.network(inner, depth + 1) if inner else None
            calls.append(Call(self._layer(step.operation, body is None), args, kwargs, results, body))
        ends = [it for it in leaves(found.outputs) if it is not None]
        is_named = isinstance(found.outputs, Mapping) and len(found.outputs) == len(ends)
        names = sorted(map(str, found.outputs)) if is_named else ["output"] * len(ends)
        return Network(inputs, calls, list(zip(names, map(converted, ends), strict=True)))

    def chain(self, model: Any, depth: int = 0) -> Network:
        """A Sequential model that has not been built."""
        first = last = Tensor()
        calls = []
        for layer in model.layers:
            body: Network | None
            if stored := stored_trace(layer):
                body = self.network(stored, depth + 1)
            else:
                body = self.chain(layer, depth + 1) if isinstance(layer, keras.Sequential) else None
            calls.append(Call(self._layer(layer, body is None), [last], {}, [last := Tensor()], body))
        return Network({first: "input"}, calls, [("output", last)])

    def opened(self, step: Step, is_model: bool = False) -> Trace | None:
        """What a layer of the user's own does with the layers that it holds."""
        layer = step.operation
        holds_layers = isinstance(layer, keras.Layer) and bool(layer._layers)
        is_chain = isinstance(layer, keras.Sequential | keras.layers.Pipeline)
        if not (is_model or is_chain or (holds_layers and _is_custom(layer))):
            return None
        found = trace(step)
        if found is None:
            self.unopened[type(layer).__name__] = None
        self._has_traced |= found is not None
        return found

    def _layer(self, operation: Any, is_leaf: bool) -> Layer:
        if id(operation) not in self._layers or not is_leaf:
            is_layer = isinstance(operation, keras.Layer)
            domain = CUSTOM if _is_custom(operation) else "" if is_layer else OPERATION
            layer = Layer(operation.name, type(operation).__name__, domain, {}, live=operation)
            if not is_leaf:
                return layer
            layer.attrs, layer.weights = _attrs(operation), self.weights_of(operation) if is_layer else []
            self._layers[id(operation)] = layer
        return self._layers[id(operation)]

    def weights_of(self, layer: Any) -> list[Weight]:
        return list(dict.fromkeys(self._held(layer, "", set())))

    def _held(self, layer: Any, prefix: str, seen: set[int]) -> Iterator[Weight]:
        seen.add(id(layer))
        # A frozen weight stays in the first list.
        for is_learned, variables in (
            (True, layer._trainable_variables),
            (False, layer._non_trainable_variables),
        ):
            yield from (self._weight(variable, prefix + variable.name, is_learned) for variable in variables)
        for part in layer._layers:
            if id(part) not in seen:
                yield from self._held(part, f"{prefix}{part.name}/", seen)

    def _weight(self, variable: Any, role: str, is_learned: bool) -> Weight:
        if id(variable) not in self._weights:
            data, shape = self._watcher.live(variable, _VariableData(variable)), tuple(variable.shape)
            # Quantizing moves a kernel among the state.
            is_learned |= variable.name in ("kernel", "embeddings")
            is_frozen = is_learned and not variable.trainable
            self._weights[id(variable)] = Weight(role, variable.dtype, shape, data, is_learned, is_frozen)
        return self._weights[id(variable)]


def _attrs(operation: Any) -> dict[str, Any]:
    """Through JSON, so that they are those of the saved model."""
    try:
        return attrs_of(json.loads(json.dumps(keras.saving.serialize_keras_object(operation.get_config()))))
    except Exception:
        # A layer of the user's own need not have a config.
        return {}
