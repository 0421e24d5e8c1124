"""A value's type, quantization and data, and a node's span."""

from typing import Any

from opscope.formats.relayviz.codec import decode, decode_array
from opscope.formats.relayviz.fields import Fields, is_integer
from opscope.ir import Quantization, Span, Value
from opscope.ir.limits import check_nesting


def read_value(fields: Fields, name: str, depth: int = 0) -> Value:
    shape = None
    if "shape" in fields:
        shape = tuple(fields.items("shape", _is_dimension, "integers, strings or nulls"))
    value = Value(fields.text("value_name", name), fields.text("dtype"), shape)
    spelling = fields.text("type")
    if spelling != value.type:
        value._type = spelling
    if "members" in fields:
        check_nesting(depth, "tuples")
        value._fields = [read_value(member, "", depth + 1) for member in fields.children("members")]
    if "quantization" in fields:
        value.quantization = _read_quantization(fields.child("quantization"))
    if "data" in fields:
        stored = fields.child("data").raw
        value._data = fields.decoded("data", lambda _: decode_array(stored)).copy
    return value


def read_span(fields: Fields) -> Span:
    return Span(
        fields.text("name", None),
        fields.optional_integer("line"),
        fields.optional_integer("column"),
        fields.text("text"),
        fields.flag("inherited"),
    )


def _is_dimension(item: Any) -> bool:
    return item is None or isinstance(item, str) or is_integer(item)


def _read_quantization(fields: Fields) -> Quantization:
    scale, zero_point = fields.decoded("scale", decode), fields.decoded("zero_point", decode)
    if not isinstance(scale, list) or not all(isinstance(item, float) or is_integer(item) for item in scale):
        raise fields.error('"scale" must be a list of numbers')
    if not isinstance(zero_point, list) or not all(map(is_integer, zero_point)):
        raise fields.error('"zero_point" must be a list of integers')
    return Quantization(tuple(map(float, scale)), tuple(zero_point), fields.optional_integer("axis"))
