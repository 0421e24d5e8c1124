"""A dict of the tensors of any framework, flat or nested."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.formats.options import Options
from opscope.formats.record import is_from
from opscope.formats.tensors import is_tensor
from opscope.formats.tensors.tree import tree_of
from opscope.formats.watching import Watcher
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.constants import LiveData
from opscope.ir.limits import MAX_NODES, check_nesting


def read(source: Any, options: Options) -> Model:
    if not isinstance(source, Mapping):
        raise OpscopeError(f"a {type(source).__name__} is not a state dict: give a dict of tensors")
    tensors: list[Value] = []
    seen: set[object] = set()
    tied: list[Value] = []
    watcher = Watcher()
    # They stay alive meanwhile: a dict that reads from a file makes new ones, which would reuse an id.
    for name, tensor in list(islice(_leaves(source, "", 0), MAX_NODES + 1)):
        value, identity = _value(name, tensor, watcher)
        tensors.append(value)
        if identity in seen and value.shape:
            tied.append(value)
        seen.add(identity)
    model = tree_of("state dict", "state_dict", tensors)
    for value in tied:
        value.producer.attrs["tied"] = True
    return model


def _leaves(holder: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    check_nesting(depth, "dicts")
    for key, item in holder.items() if isinstance(holder, Mapping) else enumerate(holder):
        if is_tensor(item):
            yield f"{prefix}{key}", item
        elif isinstance(item, Mapping | list | tuple):
            yield from _leaves(item, f"{prefix}{key}.", depth + 1)


def _value(name: str, tensor: Any, watcher: Watcher) -> tuple[Value, object]:
    """With what is equal for tied tensors."""
    if is_from(tensor, "torch"):
        from opscope.formats.pytorch.marks import Weight
        from opscope.formats.pytorch.tensors import Types, identity

        weight = Weight(name, "Tensor", tensor)
        return Types().constant(weight), identity(weight)
    dtype = getattr(tensor.dtype, "name", str(tensor.dtype))
    shape = tuple(None if size is None else int(size) for size in tensor.shape)
    if type(tensor) is np.ndarray:
        return Value(name, dtype, shape, data=watcher.live(tensor, partial(_array, tensor))), id(tensor)
    has_data = hasattr(tensor, "__array__") or hasattr(tensor, "numpy")
    return Value(name, dtype, shape, data=LiveData(partial(_array, tensor)) if has_data else None), id(tensor)


def _array(tensor: Any) -> NDArray[Any]:
    return np.array(tensor if hasattr(tensor, "__array__") else tensor.numpy())
