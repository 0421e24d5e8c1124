"""Relax's types, spelled briefly: `Tensor((n, 4), float32)` for `R.Tensor((n, 4), dtype="float32")`."""

from collections.abc import Callable, Iterable
from typing import Any

from opscope.formats.relax.fields import class_of, dimension
from opscope.ir import Shape, Value
from opscope.ir.limits import check_nesting


def typed_value(name: str, ty: Any, data: Callable[[], Any] | None = None, depth: int = 0) -> Value:
    check_nesting(depth, "types")
    kind = class_of(ty)
    if kind == "DTensorType":
        return typed_value(name, ty.tensor_ty, data)
    if kind == "TensorType":
        return _tensor_value(name, "Tensor", ty.dtype, _shape(ty.shape, ty.ndim), data, _device(ty.vdevice))
    if kind == "BufferType":
        return _tensor_value(name, "Buffer", ty.dtype, tuple(map(dimension, ty.shape)))
    if kind == "PrimType":
        return Value(name, _dtype(ty), (), _dtype(ty), data)
    if kind == "TupleType":
        fields = [typed_value("", field, depth=depth + 1) for field in ty.fields]
        return Value(name, type=f"Tuple({_listed(fields)})", fields=fields)
    if kind == "ShapeType":
        shape = _dimensions(ty.values, ty.ndim)
        return Value(name, type="Shape" if shape is None else f"Shape({_spelled(shape)})", data=data)
    if kind == "FuncType" and getattr(ty, "params", None) is not None:
        result, *params = (typed_value("", part, depth=depth + 1) for part in (ty.ret, *ty.params))
        return Value(name, type=f"Callable(({_listed(params)}), {_listed([result])})")
    if ty is None or ty.is_missing():
        return Value(name, data=data)
    return Value(name, type="Callable" if kind == "FuncType" else kind.removesuffix("Type"), data=data)


def _tensor_value(
    name: str,
    title: str,
    dtype: Any,
    shape: Shape | None,
    data: Callable[[], Any] | None = None,
    device: str = "",
) -> Value:
    dtype = _dtype(dtype)
    dims = "" if shape is None else f"({_spelled(shape)}{',' * (len(shape) == 1)})"
    details = ", ".join(filter(None, (dims, dtype, device)))
    return Value(name, dtype, shape, f"{title}({details})" if details else title, data)


def _shape(shape: Any, rank: int) -> Shape | None:
    """A tensor's shape is a list of dimensions, or a variable whose own type may list them."""
    if shape is None or class_of(shape) == "ShapeExpr":
        return _dimensions(None if shape is None else shape.values, rank)
    return _dimensions(getattr(shape.ty, "values", None), rank)


def _dimensions(values: Any, rank: int) -> Shape | None:
    if values is not None:
        return tuple(map(dimension, values))
    return None if rank < 0 else (None,) * rank


def _dtype(dtype: Any) -> str:
    name = "" if dtype is None else "".join(str(getattr(dtype, "dtype", dtype)))
    return "" if name == "void" else name


def _device(vdevice: Any) -> str:
    if vdevice is None or vdevice.target is None:
        return ""
    return f"{vdevice.target.kind.name}:{vdevice.vdevice_id}"


def _spelled(shape: Shape) -> str:
    return ", ".join("?" if dim is None else str(dim) for dim in shape)


def _listed(values: Iterable[Value]) -> str:
    return ", ".join(value.type or "?" for value in values)
