"""A tensor as a Value, and its stored bytes as an array."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.formats.tflite.records import Tensor
from opscope.ir import OpscopeError, Value
from opscope.ir.errors import quoted

_HANDLES = ("resource", "variant")
_MOST_NUMPY_DIMENSIONS = 32


def value_of(tensor: Tensor, is_constant: bool = False) -> Value:
    if tensor.type in _HANDLES:
        return Value(tensor.name, type=tensor.type)
    has_data = is_constant and (tensor.content is not None or 0 in (tensor.shape or ()))
    data = partial(_array, tensor) if has_data else None
    return Value(tensor.name, tensor.type, tensor.shape, data=data, quantization=tensor.quantization)


def _array(tensor: Tensor) -> NDArray[Any]:
    """The stored numbers: a quantized tensor is not scaled."""
    what = f"the data of {quoted(tensor.name)}"
    if tensor.packing:
        raise OpscopeError(f"{what} is stored in a {tensor.packing} form, which opscope does not unpack")
    shape = tuple(dim for dim in tensor.shape or () if isinstance(dim, int))
    if shape != tensor.shape or len(shape) > _MOST_NUMPY_DIMENSIONS:
        raise OpscopeError(f"{what} has no shape that an array can have")
    content = np.empty(0, np.uint8) if tensor.content is None else tensor.content
    try:
        return _elements(content, tensor.type, math.prod(shape)).reshape(shape)
    except TypeError:
        raise OpscopeError(f"{what} is {tensor.type}, which has no NumPy form") from None
    except ValueError:
        raise OpscopeError(
            f"{what} is damaged: its {content.size:,} bytes are not {tensor.type}{list(shape)}"
        ) from None


def _elements(content: NDArray[np.uint8], type: str, count: int) -> NDArray[Any]:
    import ml_dtypes  # Slow to import, and not needed to draw.

    if type == "string":
        return _strings(content.tobytes(), count)
    if type in ("int4", "uint4"):
        # Two to a byte, the first in the low half. ml_dtypes has one to a byte, also in the low half.
        halves = np.stack([content & 0xF, content >> 4], axis=1).reshape(-1)
        return np.asarray(halves[: halves.size - count % 2].view(getattr(ml_dtypes, type)))
    if type == "bool":
        return content.astype(bool)
    return content.view(ml_dtypes.bfloat16 if type == "bfloat16" else np.dtype(type).newbyteorder("<"))


def _strings(content: bytes, count: int) -> NDArray[Any]:
    """Stored as their number, where each starts, where the last ends, and then their bytes."""
    if count == 0:
        return np.empty(0, object)
    stated, *offsets = np.frombuffer(content, "<i4", min(count, len(content)) + 2).tolist()
    if stated != count or offsets != sorted(offsets) or offsets[0] < 0 or offsets[-1] > len(content):
        raise ValueError("the offsets do not fit")
    return np.array([content[start:end].decode(errors="replace") for start, end in pairwise(offsets)], object)
