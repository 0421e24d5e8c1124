"""ONNX's types as a dtype, a shape and, for what is not a dense tensor, a spelling."""

import re
from functools import cache
from typing import Any

import onnx

from opscope.formats.onnx.messages import as_text, parse_standard
from opscope.ir import Dim, Shape, Value

# The dtype, shape and type of a Value.
TypeFields = tuple[str, Shape | None, str]
UNKNOWN: TypeFields = ("", None, "")

# What converters and shape inference write for a dimension that they do not know.
_PLACEHOLDER = re.compile(r"unk__\d+|\?|-1|None|")
_DTYPE_NAMES = {
    code: "string" if code == onnx.TensorProto.STRING else onnx.helper.tensor_dtype_to_np_dtype(code).name
    for code in onnx.helper.get_all_tensor_dtypes()
}
DTYPE_CODES = {name: code for code, name in _DTYPE_NAMES.items()}


def dtype_name(code: int) -> str:
    return _DTYPE_NAMES.get(code, "")


@cache
def dtype_bits(code: int) -> int:
    width = re.search(r"\d+", dtype_name(code))
    return int(width[0]) if width else 8


def read_type(data: bytes) -> TypeFields:
    return type_fields(parse_standard("TypeProto", data))


def type_fields(proto: Any) -> TypeFields:
    kind = proto.WhichOneof("value")
    if kind is None:
        return UNKNOWN
    inner = getattr(proto, kind)
    if kind in ("tensor_type", "sparse_tensor_type"):
        shape = tuple(map(_dimension, inner.shape.dim)) if inner.HasField("shape") else None
        dense = dtype_name(inner.elem_type), shape, ""
        return dense if kind == "tensor_type" else (*dense[:2], f"sparse<{spell(dense)}>")
    if kind == "map_type":
        return "", None, f"map<{dtype_name(inner.key_type) or '?'}, {spell(type_fields(inner.value_type))}>"
    if kind == "opaque_type":
        return "", None, f"opaque<{'.'.join(as_text(part) for part in (inner.domain, inner.name) if part)}>"
    return "", None, f"{kind.removesuffix('_type')}<{spell(type_fields(inner.elem_type))}>"


def spell(fields: TypeFields) -> str:
    return Value("", *fields).type or "?"


def _dimension(dim: Any) -> Dim:
    if dim.HasField("dim_value"):
        return int(dim.dim_value) if dim.dim_value >= 0 else None
    symbol = as_text(dim.dim_param)
    return None if _PLACEHOLDER.fullmatch(symbol) else symbol


def type_proto(value: Value) -> onnx.TypeProto | None:
    """The reverse of `type_fields`. None if the value's dtype or a tensor's rank is unknown."""
    if value._type.startswith("sparse<") and value.dtype in DTYPE_CODES:
        return onnx.helper.make_sparse_tensor_type_proto(DTYPE_CODES[value.dtype], value.shape)
    if value._type:
        return _parse_spelling(value._type)
    if value.dtype not in DTYPE_CODES or value.shape is None:
        return None
    return onnx.helper.make_tensor_type_proto(DTYPE_CODES[value.dtype], value.shape)


def element_fields(spelling: str) -> TypeFields:
    """The type of what a `sequence<…>` or an `optional<…>` holds."""
    inner = spelling.partition("<")[2][:-1]
    dtype, bracket, dims = inner.partition("[")
    if "<" in dtype:
        return "", None, inner
    sizes = (int(dim) if dim.isdecimal() and len(dim) < 19 else dim for dim in _split_dimensions(dims[:-1]))
    shape = tuple(None if size == "?" else size for size in sizes) if bracket else None
    return dtype if dtype in DTYPE_CODES else "", shape, ""


def _split_dimensions(text: str) -> list[str]:
    """At the commas between dimensions, and not at those of `max(a, b)`."""
    dims: list[str] = []
    depth = 0
    for part in filter(None, text.split(", ")):
        dims.append(f"{dims.pop()}, {part}" if depth > 0 else part)
        depth += part.count("(") - part.count(")")
    return dims


def _parse_spelling(spelling: str) -> onnx.TypeProto | None:
    kind, _, contents = spelling.partition("<")
    key, _, mapped = contents.partition(", ")
    dtype, shape, nested = element_fields(f"<{mapped}" if kind == "map" else spelling)
    if nested:
        inner = _parse_spelling(nested)
    else:
        inner = onnx.helper.make_tensor_type_proto(DTYPE_CODES[dtype], shape) if dtype else None
    if inner is None or (kind == "map" and key not in DTYPE_CODES):
        return None
    if kind == "map":
        return onnx.helper.make_map_type_proto(DTYPE_CODES[key], inner)
    wrap = (
        onnx.helper.make_sequence_type_proto if kind == "sequence" else onnx.helper.make_optional_type_proto
    )
    return wrap(inner)
