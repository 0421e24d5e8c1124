"""Example inputs as Keras's symbolic tensors."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from opscope.formats.keras.network import leaves, mapped
from opscope.formats.keras.tracing import Trace
from opscope.ir import OpscopeError
from opscope.ir.errors import printable, quoted

_LENGTH = 16
_SIDE = 224


def _is_shape(item: Any) -> bool:
    return isinstance(item, tuple) and bool(item) and all(size is None or type(size) is int for size in item)


def _holds_only_numbers(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and not _is_shape(item) and all(map(_holds_only_numbers, item))
    return isinstance(item, int | float | str)


def symbolic(item: Any) -> Any:
    """A shape stands for a tensor of floats."""
    if _is_shape(item):
        return keras.KerasTensor(item, keras.config.floatx())
    if isinstance(item, Mapping):
        return {key: symbolic(part) for key, part in item.items()}
    if isinstance(item, list | tuple) and not _holds_only_numbers(item):
        return [symbolic(part) for part in item]
    try:
        array = item if hasattr(item, "shape") and hasattr(item, "dtype") else np.asarray(item)
        dtype = keras.backend.standardize_dtype(array.dtype)
    except (ValueError, TypeError):
        raise OpscopeError(f"example inputs are arrays or shapes, not {printable(repr(item), 60)}") from None
    return keras.KerasTensor(tuple(array.shape), keras.config.floatx() if dtype == "float64" else dtype)


def assumed(graph: Trace) -> Any:
    """The inputs with a batch of one, and a usual length or side for other open sizes. Else None."""
    if all(None not in tensor.shape for _, tensor in graph.inputs):
        return None

    def sized(tensor: Any) -> Any:
        usual = _SIDE if len(tensor.shape) > 3 else _LENGTH
        sizes = [size or (usual if axis else 1) for axis, size in enumerate(tensor.shape)]
        return keras.KerasTensor(sizes, tensor.dtype)

    args, kwargs = mapped(graph.arguments, sized)
    return kwargs or (args[0] if len(args) == 1 else list(args))


def fitted(graph: Trace, given: Any, title: str) -> list[Any]:
    """One for each input of a model that knows its own, with the dtype that it has there."""
    names = [name for name, _ in graph.inputs]
    is_named = isinstance(given, dict) and set(names) <= set(given)
    tensors = [given[name] for name in names] if is_named else list(leaves(given))
    if len(tensors) != len(names):
        takes = f"{len(names)} input{'s' * (len(names) > 1)} ({printable(', '.join(names))})"
        raise OpscopeError(f"{quoted(title)} takes {takes}, and was given {len(tensors)}")
    inputs = []
    for (name, own), tensor in zip(graph.inputs, tensors, strict=True):
        # Keras adds a last axis of one, as to an image with no channels.
        shape = (*tensor.shape, 1) if own.shape[len(tensor.shape) :] == (1,) else tensor.shape
        if len(own.shape) != len(shape) or any(
            size is not None and size != other for size, other in zip(own.shape[1:], shape[1:], strict=True)
        ):
            raise OpscopeError(
                f"the input {quoted(name)} takes the shape {own.shape}, and got {tensor.shape}"
            )
        inputs.append(keras.KerasTensor(shape, own.dtype))
    return inputs
