"""The fields that describe a value: its type, its quantization, and the data of a small constant."""

import math
from functools import partial
from typing import Any

from opscope.ir import OpscopeError, Value
from opscope.ir.limits import check_nesting
from opscope.readers.relayviz.codec import encode, encode_array

_MOST_STORED_ELEMENTS = 1024


def value_fields(value: Value, implied_name: str = "", depth: int = 0) -> dict[str, Any]:
    fields = type_fields(value)
    if value.name != implied_name:
        fields["value_name"] = value.name
    if value._fields:
        check_nesting(depth, "tuples")
        fields["members"] = [value_fields(member, "", depth + 1) for member in value._fields]
    if (quantization := value.quantization) is not None:
        fields["quantization"] = {
            "scale": encode(list(quantization.scale)),
            "zero_point": encode(list(quantization.zero_point)),
            "axis": quantization.axis,
        }
    if value._data is not None and (data := _stored_data(value)) is not None:
        fields["data"] = data
    return fields


def type_fields(value: Value) -> dict[str, Any]:
    return {
        "type": value.type,
        "dtype": value.dtype,
        "shape": None if value.shape is None else list(value.shape),
    }


def _stored_data(value: Value) -> dict[str, Any] | None:
    if not _is_small(value) or _is_external(value):
        return None
    try:
        array = value.data()
    except OpscopeError:
        return None  # A model whose weights are missing can still be shown, so it can be saved.
    return encode_array(array) if array.size <= _MOST_STORED_ELEMENTS else None


def _is_small(value: Value) -> bool:
    """Told from the type alone. A literal that is no tensor, such as a shape, is small."""
    if value.shape is None:
        return bool(value.type) and not value.dtype and value.producer.op == "Constant"
    sizes = [size for size in value.shape if isinstance(size, int)]
    return len(sizes) == len(value.shape) and 0 <= math.prod(sizes) <= _MOST_STORED_ELEMENTS


def _is_external(value: Value) -> bool:
    """Only ONNX keeps weights in other files. Its `data` is a method of their store, bound to a tensor."""
    if not isinstance(value._data, partial):
        return False
    is_external = getattr(getattr(value._data.func, "__self__", None), "is_external", None)
    return is_external is not None and any(
        is_external(getattr(tensor, "values", tensor)) for tensor in value._data.args
    )
