"""A primitive's parameters as plain data, and an abstract value as a Value."""

import enum
import re
from typing import Any

import jax
import numpy as np

from opscope.ir import Dim, Value

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_DOT_AXES = ("lhs_contracting", "rhs_contracting", "lhs_batching", "rhs_batching")
_PAD_SIDES = ("edge_padding_low", "edge_padding_high", "interior_padding")


def value_of(aval: Any) -> Value:
    if not hasattr(aval, "shape") or not hasattr(aval, "dtype"):
        return Value(type=str(aval))
    if jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key):
        stored = value_of(jax.eval_shape(jax.random.key_data, jax.ShapeDtypeStruct(aval.shape, aval.dtype)))
        return Value(dtype=stored.dtype, shape=stored.shape, type=str(aval))
    return Value(dtype=str(aval.dtype), shape=tuple(map(_dim, aval.shape)))


def _dim(size: Any) -> Dim:
    return str(size).replace("^", "**") if jax.export.is_symbolic_dim(size) else int(size)


def attrs_of(primitive: str, params: dict[str, Any]) -> dict[str, Any]:
    """Tuples of axes are spread out under the names that StableHLO gives their parts."""
    params = dict(params)
    numbers = params.pop("dimension_numbers", None)
    if primitive == "dot_general":
        params |= {
            f"{name}_dimensions": it for name, it in zip(_DOT_AXES, sum(map(tuple, numbers), ()), strict=True)
        }
    elif hasattr(numbers, "_asdict"):
        params |= numbers._asdict()
    elif numbers is not None:
        params["dimension_numbers"] = numbers
    if primitive == "pad":
        config = params.pop("padding_config")
        params |= {name: [axis[place] for axis in config] for place, name in enumerate(_PAD_SIDES)}
    return {name: _plain(item) for name, item in params.items() if item is not None}


def _plain(item: Any) -> Any:
    if isinstance(item, enum.Enum):
        return item.name
    if isinstance(item, np.generic):
        return item.item()
    if item is None or type(item) in (bool, int, float, str):
        return item
    if isinstance(item, tuple | list):
        return list(map(_plain, item))
    if jax.export.is_symbolic_dim(item):
        return _dim(item)
    return str(item.__name__) if callable(item) and hasattr(item, "__name__") else _ADDRESS.sub("", str(item))
