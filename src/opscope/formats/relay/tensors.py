"""Constants: scalar literals, and arrays in TVM's binary form, which are decoded only on demand."""

import base64
import math
import struct
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from opscope.formats.relay.types import NUMPY_NAMES
from opscope.ir import OpscopeError
from opscope.ir.errors import quoted

MAGIC = 0xDD5E40F096B4A13F
# Magic, reserved, device type, device id, rank, type code, bits, lanes. Shape and byte count follow.
HEADER = struct.Struct("<QQiiiBBH")
TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 6: "e4m3_float", 7: "e5m2_float"}
# The scalars that TVM prints in place, with the suffix of each.
LITERAL_SUFFIXES = {
    "bool": "",
    "int16": "i16",
    "int32": "",
    "int64": "i64",
    "float16": "f16",
    "float32": "f",
    "float64": "f64",
}
_MAX_RANK = 64


@dataclass(frozen=True, slots=True)
class StoredArray:
    dtype: str
    shape: tuple[int, ...]
    encoded: str
    offset: int
    size: int

    def read(self) -> NDArray[Any]:
        dtype = numpy_dtype(NUMPY_NAMES.get(self.dtype, self.dtype))
        try:
            data = _decoded(self.encoded)[self.offset : self.offset + self.size]
            return np.frombuffer(data, dtype).reshape(self.shape)
        except ValueError:
            raise OpscopeError("a constant's data does not fit its shape and type") from None


def stored_array(encoded: str) -> StoredArray:
    """Read the header alone, and check it against the length of the data."""
    head = _decoded(encoded[: 4 * math.ceil((HEADER.size + 8 * _MAX_RANK + 8) / 3)])
    try:
        magic, _, _, _, rank, code, bits, lanes = HEADER.unpack_from(head)
        if magic != MAGIC or not 0 <= rank <= _MAX_RANK:
            raise OpscopeError("a constant's data is not a TVM array")
        *shape, size = struct.unpack_from(f"<{rank + 1}q", head, HEADER.size)
    except struct.error:
        raise OpscopeError("a constant's data is cut off") from None
    offset = HEADER.size + 8 * (rank + 1)
    # Types of under a byte are packed by some versions and not by others.
    least = math.prod(shape) * bits * lanes // 8
    if min(shape, default=0) < 0 or not least <= size <= len(encoded) * 3 // 4 - offset:
        raise OpscopeError(f"a constant of shape {tuple(shape)} does not have that much data")
    dtype = f"{TYPE_CODES.get(code, f'custom{code}_')}{bits}{f'x{lanes}' if lanes != 1 else ''}"
    return StoredArray("bool" if dtype == "uint1" else dtype, tuple(shape), encoded, offset, size)


def scalar_array(number: float, dtype: str) -> NDArray[Any]:
    try:
        with np.errstate(over="ignore"):
            return np.array(number, numpy_dtype(dtype))
    except (OverflowError, ValueError, TypeError):
        raise OpscopeError(f"{number} is no value of type {quoted(dtype)}") from None


def numpy_dtype(name: str) -> np.dtype[Any]:
    scalar = np.bool_ if name == "bool" else getattr(ml_dtypes, name, None) or np.sctypeDict.get(name)
    if not (isinstance(scalar, type) and issubclass(scalar, np.generic)):
        raise OpscopeError(f"NumPy has no type for data of type {quoted(name)}")
    return np.dtype(scalar)


def _decoded(encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded)
    except ValueError:
        raise OpscopeError("a constant's data is not valid base64") from None
