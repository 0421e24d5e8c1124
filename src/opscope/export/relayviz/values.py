"""The fields that describe a value: its type, its quantization, and the data of a small constant."""

from typing import Any

from opscope.formats.relayviz.codec import encode, encode_array
from opscope.ir import Value
from opscope.ir.constants import small_data
from opscope.ir.limits import check_nesting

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
    if (data := small_data(value, _MOST_STORED_ELEMENTS)) is not None:
        fields["data"] = encode_array(data)
    return fields


def type_fields(value: Value) -> dict[str, Any]:
    return {
        "type": value.type,
        "dtype": value.dtype,
        "shape": None if value.shape is None else list(value.shape),
    }
