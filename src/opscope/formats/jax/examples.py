"""The example inputs as the arguments of a call."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import jax
import numpy as np

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def is_array(item: object) -> bool:
    return isinstance(item, jax.Array | jax.ShapeDtypeStruct | np.ndarray | np.generic)


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    with suppress(TypeError, ValueError):
        return list(inspect.signature(function).parameters.values())
    return []


def arguments_of(inputs: Any, function: Callable[..., Any]) -> tuple[list[Any], dict[str, Any]]:
    """A tuple holds positional arguments, and a dict of the function's own names holds keywords."""
    parameters = parameters_of(function)
    if inputs is None:
        return [], {}
    if _is_shape(inputs):
        return [_array_of(inputs)], {}
    if type(inputs) is tuple or (type(inputs) is list and len(_positional(parameters)) != 1):
        are_shapes = all(map(_is_shape, inputs))
        return [_array_of(item) if are_shapes else item for item in inputs], {}
    if isinstance(inputs, Mapping) and inputs and {it.name for it in parameters}.issuperset(inputs):
        return [], dict(inputs)
    return [inputs], {}


def argument_names(function: Callable[..., Any], count: int) -> list[str]:
    names = _positional(parameters_of(function))[:count]
    return names + [f"arg{place}" for place in range(len(names), count)]


def _positional(parameters: list[inspect.Parameter]) -> list[str]:
    return [parameter.name for parameter in parameters if parameter.kind in _POSITIONAL]


def _is_shape(item: object) -> bool:
    return type(item) is tuple and bool(item) and all(type(size) is int and size >= 0 for size in item)


def _array_of(shape: tuple[int, ...]) -> Any:
    return jax.ShapeDtypeStruct(shape, np.float32)
