"""Which parameters of a function are weights, and their data."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from opscope.formats.relax.fields import class_of, plain
from opscope.formats.relax.types import typed_value
from opscope.formats.watching import Watcher
from opscope.ir import OpscopeError, Value
from opscope.ir.errors import quoted, suggestion

# By the parameter's position: its tensor, or None where the data was not given.
Weights = dict[int, Any]


def weights_by_function(functions: dict[str, Any], params: Any) -> dict[str, Weights]:
    """The parameters after `num_input`, and those that `params` gives data for.

    `params` is what `detach_params` returns (a list for each function), a mapping or pairs of parameter
    name and tensor, or the list for the first function.
    """
    functions = {name: function for name, function in functions.items() if class_of(function) == "Function"}
    weights = {name: _declared_weights(name, function) for name, function in functions.items()}
    given = _as_mapping(params, next(iter(functions), "main"))
    tensors = {}
    for key, item in given.items():
        if key in functions and _is_list(item):
            weights[key].update(_by_position(key, functions[key], item))
        else:
            tensors[key] = item
    if tensors:
        _match_names(functions, tensors, weights)
    return {name: found for name, found in weights.items() if found}


def weight_value(parameter: Any, tensor: Any, watcher: Watcher) -> Value:
    data = None if tensor is None else watcher.live(tensor, ArrayReader(tensor))
    value = typed_value(str(parameter.name), parameter.ty, data)
    if tensor is not None and value.shape is not None:
        shape = tuple(map(plain, tensor.shape))
        if len(shape) != len(value.shape) or any(
            isinstance(dim, int) and dim != size for dim, size in zip(value.shape, shape, strict=True)
        ):
            raise OpscopeError(f"the parameter {quoted(value.name)} is {value.type}, but its data is {shape}")
    return value


class ArrayReader:
    """A tensor of TVM, PyTorch or NumPy. TVM's cannot be pickled, so the array is."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor

    def __call__(self) -> Any:
        source = self._tensor.detach().cpu() if hasattr(self._tensor, "detach") else self._tensor
        try:
            return source.numpy() if hasattr(source, "numpy") else np.asarray(source)
        except (RuntimeError, TypeError, ValueError) as error:
            raise OpscopeError(f"the tensor cannot be read as a NumPy array: {error}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return ArrayReader, (self(),)
        except OpscopeError as error:
            return partial, (_refuse, str(error))


def _refuse(reason: str) -> NoReturn:
    raise OpscopeError(reason)


def _is_list(item: Any) -> bool:
    return isinstance(item, Sequence) and not isinstance(item, str | bytes)


def _as_mapping(params: Any, first_function: str) -> dict[str, Any]:
    if params is None:
        return {}
    if isinstance(params, Mapping):
        return {str(getattr(key, "name", key)): item for key, item in params.items()}
    if not _is_list(params):
        raise OpscopeError(f"the params of a Relax module are a dict or a list, not a {class_of(params)}")
    if all(isinstance(item, tuple) and len(item) == 2 for item in params):
        return _as_mapping(dict(params), first_function)
    return {first_function: params}


def _declared_weights(name: str, function: Any) -> Weights:
    attrs = function.attrs or {}
    if "params" in attrs:
        return _by_position(name, function, attrs["params"])
    if "num_input" in attrs:
        return dict.fromkeys(range(plain(attrs["num_input"]), len(function.params)))
    return {}


def _by_position(name: str, function: Any, tensors: Sequence[Any]) -> Weights:
    attrs, count = function.attrs or {}, len(function.params)
    first = plain(attrs["num_input"]) if "num_input" in attrs else max(0, count - len(tensors))
    if first + len(tensors) != count:
        raise OpscopeError(f"{quoted(name)} takes {count - first} weights, but {len(tensors)} were given")
    return {first + offset: _tensor(item) for offset, item in enumerate(tensors)}


def _match_names(functions: dict[str, Any], tensors: dict[str, Any], weights: dict[str, Weights]) -> None:
    """Extra names are allowed, as passes bind and drop parameters, but not a mapping that fits nowhere."""
    known = []
    for name, function in functions.items():
        attrs = function.attrs or {}
        # Fused functions name their parameters after their operands, which must stay operands.
        if name == next(iter(functions)) or "num_input" in attrs:
            for position, parameter in enumerate(function.params):
                known.append(str(parameter.name))
                if known[-1] in tensors:
                    weights[name][position] = _tensor(tensors[known[-1]])
    is_packed = any(
        class_of(functions[name].params[at].ty) == "TupleType" for name in weights for at in weights[name]
    )
    if tensors.keys().isdisjoint(known) and not is_packed:
        key = next(iter(tensors))
        raise OpscopeError(
            f"no name in the params, such as {quoted(key)}, is a parameter.{suggestion(key, known)}"
        )


def _tensor(item: Any) -> Any:
    if class_of(item) == "Parameter" and type(item).__module__.startswith("tvm"):
        return item.data
    if not hasattr(item, "shape"):
        raise OpscopeError(f"a weight must be a tensor or an array, not a {class_of(item)}")
    return item
