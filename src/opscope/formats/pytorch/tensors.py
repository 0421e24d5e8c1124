"""Types of traced values, with the user's names for their dimensions, and the data of weights."""

from collections.abc import Hashable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch._subclasses.fake_tensor import FakeTensor

from opscope.formats.pytorch.marks import Seen, Weight
from opscope.ir import Dim, OpscopeError, Value
from opscope.ir.constants import LiveData
from opscope.ir.errors import quoted

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
# bool comes before int, which it is a kind of.
_SCALAR_DTYPES = (
    ((bool, torch.SymBool), "bool"),
    ((int, torch.SymInt), "int64"),
    ((float, torch.SymFloat), "float64"),
)
_STORED_AS = {"qint8": "int8", "quint8": "uint8", "qint32": "int32"}
_BITS_BY_SIZE = {1: torch.uint8, 2: torch.int16}


class Types:
    """Makes the values of one model."""

    def __init__(self) -> None:
        self._dims: dict[Any, Dim] = {}
        self._names: dict[Any, dict[Any, Any]] = {}

    def value(self, name: str, traced: Any) -> Value:
        """A value with the type of `traced`: a tensor, a number, a tuple of those, or None if unknown."""
        if isinstance(traced, Seen):
            shape = None if traced.shape is None else tuple(map(self.dim, traced.shape))
            return Value(name, _dtype_name(traced.dtype), shape)
        if isinstance(traced, np.ndarray | np.generic):
            return Value(name, traced.dtype.name, traced.shape)
        if isinstance(traced, torch.Tensor) or (hasattr(traced, "_fields") and hasattr(traced, "dtype")):
            known = not torch.nn.parameter.is_lazy(traced)
            return Value(
                name, _dtype_name(traced.dtype), tuple(map(self.dim, traced.shape)) if known else None
            )
        if isinstance(traced, tuple | list):
            fields = [self.value("", member) for member in traced]
            return Value(name, type=f"({', '.join(field.type or '?' for field in fields)})", fields=fields)
        for classes, dtype in _SCALAR_DTYPES:
            if isinstance(traced, classes):
                return Value(name, dtype, ())
        return Value(name, type="" if traced is None else type(traced).__name__)

    def constant(self, weight: Weight) -> Value:
        value = self.value(weight.name, weight.content)
        if value.dtype:
            value._data = LiveData(partial(_data, weight), weight.has_changed)
        return value

    def dim(self, size: Any) -> Dim:
        """A number, or an expression in the names of the user's `Dim`s and torch's own symbols."""
        if type(size) is int or not isinstance(size, _SYMBOLIC):
            return int(size)
        expression = size.node.expr
        if expression not in self._dims:
            named = expression.xreplace(self._names_in(size.node.shape_env))
            self._dims[expression] = int(named) if named.is_Integer else str(named)
        return self._dims[expression]

    def _names_in(self, shape_env: Any) -> dict[Any, Any]:
        if shape_env not in self._names:
            names = self._names[shape_env] = dict[Any, Any]()
            for symbol, sources in shape_env.var_to_sources.items():
                for source in sources:
                    path = source.name() if callable(source.name) else source.name
                    # A Dim that is only used in expressions, as in `2 * half`, is a source of its own.
                    name = shape_env.source_name_to_debug_name.get(path, path)
                    if name.isidentifier():
                        names.setdefault(symbol, type(symbol)(name, **symbol.assumptions0))
        return self._names[shape_env]


def identity(weight: Weight) -> Hashable:
    """Equal for tied weights, also where loading has made two objects over one storage."""
    tensor = weight.content
    if not isinstance(tensor, torch.Tensor):
        return weight
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
        return id(tensor)
    return (
        tensor.untyped_storage()._cdata,
        tensor.storage_offset(),
        tensor.shape,
        tensor.stride(),
        tensor.dtype,
    )


@cache
def _dtype_name(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.")
    return _STORED_AS.get(name, name)


def numpy_form(tensor: torch.Tensor) -> NDArray[Any]:
    import ml_dtypes  # Slow to import, and not needed to draw.

    tensor = tensor.detach().cpu()
    tensor = tensor.int_repr() if tensor.is_quantized else tensor.to_dense()
    if (beyond_numpy := getattr(ml_dtypes, _dtype_name(tensor.dtype), None)) is not None:
        return np.asarray(tensor.view(_BITS_BY_SIZE[tensor.element_size()]).numpy().view(beyond_numpy))
    return tensor.numpy(force=True)


def _data(weight: Weight) -> NDArray[Any]:
    tensor = weight.content
    if not isinstance(tensor, torch.Tensor):
        return np.array(tensor)
    if tensor.is_meta or isinstance(tensor, FakeTensor) or torch.nn.parameter.is_lazy(tensor):
        raise OpscopeError(
            f"{quoted(weight.name)} has a shape but no data: it is on the meta device, or fake"
        )
    try:
        array = numpy_form(tensor)
    except (TypeError, RuntimeError) as error:
        raise OpscopeError(f"the data of {quoted(weight.name)} has no NumPy form: {error}") from error
    # It is the module's own memory.
    array.flags.writeable = False
    return array
