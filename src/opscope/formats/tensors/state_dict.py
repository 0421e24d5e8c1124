"""A dict of the tensors of any framework, flat or nested."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from opscope.formats.options import Options
from opscope.formats.record import is_from
from opscope.formats.tensors import is_tensor
from opscope.formats.tensors.tree import tree_of
from opscope.ir import Model, OpscopeError, Value
from opscope.ir.constants import LiveData
from opscope.ir.limits import MAX_NODES, check_nesting


def read(source: Any, options: Options) -> Model:
    if not isinstance(source, Mapping):
        raise OpscopeError(f"a {type(source).__name__} is not a state dict: give a dict of tensors")
    tensors: list[Value] = []
    seen: set[object] = set()
    tied: list[str] = []
    for name, tensor in islice(_leaves(source, "", 0), MAX_NODES + 1):
        value, identity = _value(name, tensor)
        tensors.append(value)
        if identity in seen:
            tied.append(name)
        seen.add(identity)
    model = tree_of("state dict", "state_dict", tensors)
    for name in tied:
        model[name].attrs["tied"] = True
    return model


def _leaves(holder: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    check_nesting(depth, "dicts")
    for key, item in holder.items() if isinstance(holder, Mapping) else enumerate(holder):
        if is_tensor(item):
            yield f"{prefix}{key}", item
        elif isinstance(item, Mapping | list | tuple):
            yield from _leaves(item, f"{prefix}{key}.", depth + 1)


def _value(name: str, tensor: Any) -> tuple[Value, object]:
    """With what is equal for tied tensors."""
    if is_from(tensor, "torch"):
        from opscope.formats.pytorch.marks import Weight
        from opscope.formats.pytorch.tensors import Types, identity

        weight = Weight(name, "Tensor", tensor)
        return Types().constant(weight), identity(weight)
    dtype = getattr(tensor.dtype, "name", str(tensor.dtype))
    shape = tuple(map(int, tensor.shape))
    return Value(name, dtype, shape, data=LiveData(partial(np.array, tensor))), id(tensor)
