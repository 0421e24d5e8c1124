"""Relay's types, spelled as its printer spells them, whichever form they were read from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from opscope.ir import Shape, Value
from opscope.ir.limits import check_nesting

NUMPY_NAMES = {"uint1": "bool", "e4m3_float8": "float8_e4m3fn", "e5m2_float8": "float8_e5m2"}


@dataclass(frozen=True, slots=True, eq=False)
class Type:
    """`parts` are a tuple's fields, a function's arguments and then its result, or what a reference holds."""

    kind: Literal["tensor", "tuple", "function", "ref", "named", "opaque"]
    text: str
    dtype: str = ""
    shape: Shape | None = None
    parts: Sequence[Type] = ()
    fields: Sequence[Value] = ()
    depth: int = 0

    def value(self, name: str = "") -> Value:
        return Value(name, self.dtype, self.shape, self.text, fields=self.fields)


UNKNOWN = Type("opaque", "")


def tensor_type(shape: Shape, dtype: str) -> Type:
    dims = ", ".join("?" if dim is None else str(dim) for dim in shape)
    text = f"Tensor[({dims}), {dtype}]" if shape else dtype
    return Type("tensor", text, NUMPY_NAMES.get(dtype, dtype), shape)


def tuple_type(parts: Sequence[Type]) -> Type:
    text = f"({_listed(parts)}{',' if len(parts) == 1 else ''})"
    return Type("tuple", text, parts=parts, fields=[part.value() for part in parts], depth=_depth(parts))


def function_type(arguments: Sequence[Type], result: Type, type_params: Sequence[str] = ()) -> Type:
    generic = f"[{', '.join(type_params)}]" if type_params else ""
    parts = (*arguments, result)
    text = f"fn {generic}({_listed(arguments)}) -> {_listed([result])}"
    return Type("function", text, parts=parts, depth=_depth(parts))


def ref_type(held: Type) -> Type:
    return Type("ref", f"ref({_listed([held])})", parts=(held,), depth=_depth([held]))


def named_type(name: str, arguments: Sequence[Type] | None = None) -> Type:
    """A type variable, or with `arguments`, a data type."""
    if arguments is None:
        return Type("named", name)
    return Type("named", f"{name}[{_listed(arguments)}]", parts=arguments, depth=_depth(arguments))


def first_known(*types: Type) -> Type:
    for type in types:
        if type is not UNKNOWN:
            return type
    return UNKNOWN


def _listed(types: Sequence[Type]) -> str:
    return ", ".join(type.text or "_" for type in types)


def _depth(parts: Sequence[Type]) -> int:
    depth = 1 + max((part.depth for part in parts), default=0)
    check_nesting(depth, "types")
    return depth
