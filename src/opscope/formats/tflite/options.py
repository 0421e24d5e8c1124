"""An operator's options as attributes: the fields of its options table, or a custom operator's FlexBuffer."""

from typing import Any

import numpy as np
from flatbuffers import flexbuffers
from numpy.typing import NDArray

from opscope.formats.tflite.buffer import BINDING_ERRORS, Buffer
from opscope.formats.tflite.schema import Field, Schema
from opscope.ir.floats import tidy
from opscope.ir.limits import MAX_NESTING

# Larger options are a delegate's compiled program, not settings.
_LARGEST_FLEXBUFFER = 2**16
# Equal strings and keys are stored once.
_MOST_SHARING = 4


def builtin_options(operator: Any, buffer: Buffer, schema: Schema) -> dict[str, Any]:
    """Empty if the operator has no options, or has some that are newer than the bindings."""
    options: dict[str, Any] = {}
    for union in ("BuiltinOptions", "BuiltinOptions2"):
        name = schema.enum(union).get(getattr(operator, f"{union}Type")(), "NONE")
        stored = None if name == "NONE" else getattr(operator, union)()
        if stored is None:
            continue
        table = schema.table(name)()
        table.Init(stored.Bytes, stored.Pos)
        for field in schema.fields(name):
            if field.name in ("composite_attributes", "custom_attributes"):
                options[field.name] = _decoded(buffer.array(table, field.accessor), buffer)
            elif field.name == "quant_spec":
                if specification := _decoded(buffer.array(table, field.accessor), buffer):
                    options[field.name] = specification
            elif field.is_vector:
                options[field.name] = [
                    _plain(x, field, buffer) for x in buffer.numbers(table, field.accessor)
                ]
            else:
                options[field.name] = _plain(getattr(table, field.accessor)(), field, buffer)
    return options


def flexible_options(stored: NDArray[np.uint8], name: str, buffer: Buffer) -> dict[str, Any]:
    """The entries of a FlexBuffers map. Any other encoding stays bytes, as `name`."""
    decoded = _decoded(stored, buffer)
    return decoded if isinstance(decoded, dict) else {name: decoded}


def _decoded(stored: NDArray[np.uint8], buffer: Buffer) -> dict[str, Any] | bytes:
    buffer.spend(stored.size)
    data = stored.tobytes()
    if not data:
        return {}
    try:
        root = flexbuffers.GetRoot(data)
        if len(data) <= _LARGEST_FLEXBUFFER and root.IsMap:
            return dict(_FlexReader(len(data)).read(root, depth=0))
    except (*BINDING_ERRORS, KeyError, AssertionError):
        pass
    return data


def _plain(value: Any, field: Field, buffer: Buffer) -> Any:
    if value is None or isinstance(value, bytes):
        return buffer.text(value)
    if isinstance(value, float):
        return tidy(value)
    return field.enum.get(value, value)


class _FlexReader:
    """As `flexbuffers.Loads`, but in bounded time and memory: offsets may form cycles and share parts."""

    def __init__(self, size: int) -> None:
        self._allowance = _MOST_SHARING * size

    def read(self, ref: Any, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise ValueError("nested too deeply")
        if ref.IsMap:
            entries = ref.AsMap
            self._spend(len(entries))
            keys = entries.Keys
            return {
                self.read(keys[at], depth): self.read(entries[at], depth + 1) for at in range(len(entries))
            }
        if ref.IsVector or ref.IsTypedVector or ref.IsFixedTypedVector:
            members = (
                ref.AsVector
                if ref.IsVector
                else ref.AsTypedVector
                if ref.IsTypedVector
                else ref.AsFixedTypedVector
            )
            self._spend(len(members))
            return [self.read(members[at], depth + 1) for at in range(len(members))]
        value = ref.Value
        if isinstance(value, str | bytes):
            self._spend(len(value) // _MOST_SHARING)
        return value

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise ValueError("describes more than it holds")
