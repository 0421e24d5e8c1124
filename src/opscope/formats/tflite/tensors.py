"""A tensor as a Value, and its stored bytes as an array."""

import math
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.formats.beside import has_changed, read_beside, stamp_of
from opscope.formats.tflite.records import Stored, Tensor
from opscope.formats.tflite.sparse import dense_array
from opscope.ir import OpscopeError, Value
from opscope.ir.constants import ExternalData, StoredData
from opscope.ir.errors import printable, quoted
from opscope.ir.limits import MAX_DECOMPRESSED_BYTES

_HANDLES = ("resource", "variant")
_MOST_NUMPY_DIMENSIONS = 32


def value_of(tensor: Tensor) -> Value:
    if tensor.type in _HANDLES:
        return Value(tensor.name, type=tensor.type)
    return Value(tensor.name, tensor.type, tensor.shape, quantization=tensor.quantization)


def constant_of(tensor: Tensor, folder: Path | None) -> Value:
    value, stored, read = value_of(tensor), tensor.stored, partial(_array, tensor, folder)
    if stored is None or tensor.type in _HANDLES:
        value._data = read if 0 in (value.shape or ()) else None
        return value
    value._data = data = StoredData(read, stored.size, (stored.file, stored.offset, stored.size))
    if stored.content is None:
        value._data = ExternalData(
            data, partial(has_changed, folder, stored.file, stamp_of(folder, stored.file))
        )
    return value


def _array(tensor: Tensor, folder: Path | None) -> NDArray[Any]:
    """The stored numbers: a quantized tensor is not scaled."""
    what = f"the data of {quoted(tensor.name)}"
    stored = tensor.stored or Stored(0, 0, np.empty(0, np.uint8))
    if stored.packing:
        raise OpscopeError(
            f"{what} is stored in a {printable(stored.packing)} form, which opscope does not unpack"
        )
    shape = tuple(dim for dim in tensor.shape or () if isinstance(dim, int))
    if shape != tensor.shape or len(shape) > _MOST_NUMPY_DIMENSIONS:
        raise OpscopeError(f"{what} has no shape that an array can have")
    content = stored.content
    if content is None:
        read = read_beside(folder, stored.file, stored.offset, stored.size, quoted(tensor.name))
        content = np.frombuffer(read, np.uint8)
    try:
        elements = _elements(content, tensor.type, math.prod(shape))
        if stored.sparsity is None:
            return elements.reshape(shape)
        if math.prod(shape) * elements.itemsize <= MAX_DECOMPRESSED_BYTES:
            return dense_array(elements, shape, stored.sparsity)
    except TypeError:
        raise OpscopeError(f"{what} is {tensor.type}, which has no NumPy form") from None
    except (ValueError, LookupError):
        form = "a sparse " if stored.sparsity else ""
        raise OpscopeError(
            f"{what} is damaged: its {content.size:,} bytes are not {form}{tensor.type}{list(shape)}"
        ) from None
    raise OpscopeError(f"the sparse tensor {quoted(tensor.name)} is too large to make dense")


def _elements(content: NDArray[np.uint8], type: str, count: int) -> NDArray[Any]:
    import ml_dtypes  # Slow to import, and not needed to draw.

    if type == "string":
        return _strings(content.tobytes(), count)
    if type in ("int2", "int4", "uint4"):
        # Several to a byte, the first in the low bits. ml_dtypes has one to a byte, also in the low bits.
        bits = int(type[-1])
        parts = (content[:, None] >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)).reshape(-1)
        padding = parts.size - count if 0 <= parts.size - count < 8 // bits else 0
        return np.asarray(parts[: parts.size - padding].view(getattr(ml_dtypes, type)))
    if type == "bool":
        return content.astype(bool)
    if type.startswith(("bfloat", "float8")):
        return content.view(type)
    return content.view(np.dtype(type).newbyteorder("<"))


def _strings(content: bytes, count: int) -> NDArray[Any]:
    """Stored as their number, where each starts, where the last ends, and then their bytes."""
    if count == 0:
        return np.empty(0, object)
    stated, *offsets = np.frombuffer(content, "<i4", min(count, len(content)) + 2).tolist()
    if stated != count or offsets != sorted(offsets) or offsets[0] < 0 or offsets[-1] > len(content):
        raise ValueError("the offsets do not fit")
    return np.array([content[start:end].decode(errors="replace") for start, end in pairwise(offsets)], object)
