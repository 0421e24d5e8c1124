"""Plain Python values and arrays as strict JSON, and back.

What JSON has no exact form for is an object with one key, which starts with `$`. A dict that has such a
key of its own is written as `$dict`, so no data can be mistaken for an escape.
"""

import math
import re
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.ir import OpscopeError
from opscope.ir.errors import quoted
from opscope.ir.limits import check_nesting

# JavaScript, for one, rounds larger integers.
_LARGEST_EXACT_INT = 2**53 - 1
# Python refuses to convert much longer integers to decimal text.
_MOST_DECIMAL_BITS = 2048
_NUMPY_DTYPE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")
_ITEM_DTYPES = {"U": "str", "S": "bytes"}
# NumPy pads every string of an array to the longest.
_MOST_PADDED_CHARACTERS = 2**26


def encode(value: Any, depth: int = 0) -> Any:
    """An object of any other class than the plain ones is written as its text."""
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if kind is int:
        if abs(value) <= _LARGEST_EXACT_INT:
            return value
        return {"$int": str(value) if value.bit_length() <= _MOST_DECIMAL_BITS else hex(value)}
    if kind is float:
        return value if math.isfinite(value) else {"$float": str(value)}
    check_nesting(depth, "attributes")
    if isinstance(value, list | tuple):
        items = [encode(item, depth + 1) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, Mapping):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: encode(item, depth + 1) for key, item in value.items()}
        return {"$dict": [[encode(key, depth + 1), encode(item, depth + 1)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        return {"$array": encode_array(value, depth)}
    if isinstance(value, bytes | bytearray):
        return {"$bytes": b64encode(value).decode()}
    if kind is complex:
        return {"$complex": [encode(value.real), encode(value.imag)]}
    if isinstance(value, np.generic) and not isinstance(item := value.item(), np.generic):
        return encode(item, depth + 1)
    for number in (int, float):
        if isinstance(value, number):
            return encode(number(value))
    return "".join(str(value))


def decode(value: Any, depth: int = 0) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    check_nesting(depth, "attributes")
    if isinstance(value, list | tuple):
        return [decode(item, depth + 1) for item in value]
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise OpscopeError(f"a {type(value).__name__} in the attributes is not JSON")
    if len(value) != 1 or not (key := next(iter(value))).startswith("$"):
        return {key: decode(item, depth + 1) for key, item in value.items()}
    if key not in _ESCAPES:
        raise OpscopeError(f"there is no escape {quoted(key)}")
    holds, convert = _ESCAPES[key]
    try:
        if isinstance(value[key], holds):
            return convert(value[key], depth)
    except (ValueError, TypeError, OverflowError):
        pass
    raise OpscopeError(f"what {quoted(key)} holds is malformed")


_ESCAPES: dict[str, tuple[Any, Callable[[Any, int], Any]]] = {
    "$int": (str, lambda text, _: int(text, 0)),
    "$float": (str, lambda text, _: float(text)),
    "$bytes": (str, lambda text, _: b64decode(text, validate=True)),
    "$complex": (list | tuple, lambda parts, depth: complex(*decode(parts, depth))),
    "$tuple": (list | tuple, lambda items, depth: tuple(decode(items, depth))),
    "$dict": (
        list | tuple,
        lambda pairs, depth: {decode(key, depth + 1): decode(item, depth + 1) for key, item in pairs},
    ),
    "$array": (Mapping, lambda fields, depth: decode_array(fields, depth)),
}


def encode_array(array: NDArray[Any], depth: int = 0) -> dict[str, Any]:
    name, shape = array.dtype.name, list(array.shape)
    if _numeric_dtype(name) is None:
        items = encode(array.ravel().tolist(), depth)
        return {"dtype": _ITEM_DTYPES.get(array.dtype.kind, "object"), "shape": shape, "items": items}
    native = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    return {"dtype": name, "shape": shape, "base64": b64encode(_little_endian(native).tobytes()).decode()}


def decode_array(fields: Mapping[str, Any], depth: int = 0) -> NDArray[Any]:
    """Allocates no more than the stored text justifies."""
    name, shape = fields.get("dtype"), fields.get("shape")
    if not isinstance(shape, list | tuple) or not all(type(size) is int and size >= 0 for size in shape):
        raise OpscopeError("an array's shape must be a list of sizes")
    dtype = _numeric_dtype(name) if isinstance(name, str) else None
    if dtype is None and name not in ("object", *_ITEM_DTYPES.values()):
        raise OpscopeError(f"an array has the unknown dtype {quoted(name if isinstance(name, str) else '?')}")
    try:
        if dtype is None:
            return _array_of_items(name, decode(fields.get("items"), depth)).reshape(shape)
        stored = np.frombuffer(b64decode(fields.get("base64", 0), validate=True), dtype)
        return _little_endian(stored).reshape(shape)
    except (ValueError, TypeError, OverflowError):
        raise OpscopeError("an array's data does not fit its dtype and shape") from None


def _array_of_items(dtype: Any, items: Any) -> NDArray[Any]:
    element = {"str": str, "bytes": bytes, "object": object}[dtype]
    if not isinstance(items, list) or not all(isinstance(item, element) for item in items):
        raise TypeError
    if element is object:
        return np.fromiter(items, object, len(items))
    if len(items) * max(map(len, items), default=0) > _MOST_PADDED_CHARACTERS:
        raise OpscopeError("an array of strings is too large")
    return np.array(items, element)


def _numeric_dtype(name: str) -> np.dtype[Any] | None:
    if _NUMPY_DTYPE.fullmatch(name):
        return np.dtype(name)
    import ml_dtypes

    scalar = vars(ml_dtypes).get(name)
    return np.dtype(scalar) if isinstance(scalar, type) and issubclass(scalar, np.generic) else None


def _little_endian(array: NDArray[Any]) -> NDArray[Any]:
    return array if sys.byteorder == "little" else array.byteswap()
