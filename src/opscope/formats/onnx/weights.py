"""The contents of tensors, read on demand: inline, set aside while loading, or in an external file.

Nothing is allocated that the stored bytes do not justify.
"""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from opscope.formats.beside import FileStamp, has_changed, read_beside, stamp_of
from opscope.formats.onnx.messages import as_text, parse_standard
from opscope.formats.onnx.types import dtype_bits, dtype_name
from opscope.formats.watching import Watcher
from opscope.ir import OpscopeError
from opscope.ir.errors import quoted
from opscope.ir.limits import MAX_DECOMPRESSED_BYTES

# A tensor that was set aside poses as an external one, whose location is this and its index.
_SET_ASIDE = "#opscope:"
_DATA_FIELDS = ("float_data", "int32_data", "string_data", "int64_data", "double_data", "uint64_data")


class Weights:
    """Methods take a tensor in our form of the message or in ONNX's."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._set_aside: dict[str, Callable[[], onnx.TensorProto]] = {}
        self._stamps: dict[str, FileStamp | None] = {}
        self._watcher = Watcher()
        self._watches: dict[str, Callable[[], bool]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy holds its tensors' bytes, and no longer looks into a file's buffer or the user's model."""
        stored = {
            location: partial(parse_standard, "TensorProto", fetch().SerializeToString())
            for location, fetch in self._set_aside.items()
        }
        return vars(self) | {"_set_aside": stored}

    def watch(self, tensor: Any) -> Callable[[], bool]:
        """Tells whether the file of an external tensor has been written since now."""
        location = next((as_text(it.value) for it in tensor.external_data if it.key == "location"), "")
        if location not in self._stamps:
            self._stamps[location] = stamp_of(self.folder, location)
        return partial(has_changed, self.folder, location, self._stamps[location])

    def set_aside(self, fetch: Callable[[], onnx.TensorProto]) -> str:
        """The location that stands for the tensor which `fetch` gives. That tensor is never changed."""
        location = f"{_SET_ASIDE}{len(self._set_aside)}"
        self._set_aside[location] = fetch
        return location

    def borrow(self, holder: object, size: int, fetch: Callable[[], onnx.TensorProto]) -> str:
        """As `set_aside`, for a tensor of the user's own model, which they may go on to change."""
        location = self.set_aside(fetch)
        self._watches[location] = self._watcher.watch(holder, size, lambda: _contents(fetch()))
        return location

    def watch_of_borrowed(self, tensor: Any) -> Callable[[], bool] | None:
        return self._watches.get(tensor.external_data[0].value) if tensor.external_data else None

    def is_external(self, tensor: Any) -> bool:
        return bool(tensor.data_location == onnx.TensorProto.EXTERNAL and not self._fetcher(tensor))

    def inline(self, tensor: Any) -> onnx.TensorProto:
        """The tensor with its data in it. It may be the user's own message: do not change it."""
        fetch = self._fetcher(tensor)
        whole: onnx.TensorProto = (
            fetch() if fetch else parse_standard("TensorProto", tensor.SerializeToString())
        )
        if whole.data_location == onnx.TensorProto.EXTERNAL:
            raw_data = self._read_external(whole)
            return onnx.TensorProto(data_type=whole.data_type, dims=whole.dims, raw_data=raw_data)
        stored = whole.HasField("raw_data") or any(getattr(whole, field) for field in _DATA_FIELDS)
        if not stored and 0 not in whole.dims:
            raise OpscopeError(f"the data of {_label(tensor)} was not stored with the model")
        return whole

    def array(self, tensor: Any) -> NDArray[Any]:
        whole = self.inline(tensor)
        try:
            if whole.data_type == onnx.TensorProto.STRING:
                return np.array([as_text(text) for text in whole.string_data], object).reshape(whole.dims)
            if not dtype_name(whole.data_type) or min(whole.dims, default=0) < 0:
                raise ValueError
            # ONNX pads packed types to the declared size, whatever that is.
            packed = dtype_bits(whole.data_type) < 8
            if packed and byte_size(whole) > len(whole.raw_data) + len(whole.int32_data):
                raise ValueError
            return numpy_helper.to_array(whole)
        except (ValueError, TypeError, OverflowError):
            raise OpscopeError(f"the data of {_label(tensor)} does not fit its type and shape") from None

    def dense_array(self, sparse: Any) -> NDArray[Any]:
        values, indices = self.array(sparse.values), self.array(sparse.indices)
        if math.prod(sparse.dims) * values.itemsize > MAX_DECOMPRESSED_BYTES:
            raise OpscopeError(f"the sparse tensor {_label(sparse.values)} is too large to make dense")
        try:
            dense = np.zeros(tuple(sparse.dims), values.dtype)
            if indices.ndim == 1:
                dense.reshape(-1)[indices] = values
            else:
                dense[tuple(indices.T)] = values
        except (ValueError, TypeError, IndexError):
            raise OpscopeError(f"the indices of {_label(sparse.values)} do not fit its shape") from None
        return dense

    def _fetcher(self, tensor: Any) -> Callable[[], onnx.TensorProto] | None:
        return self._set_aside.get(tensor.external_data[0].value) if tensor.external_data else None

    def _read_external(self, tensor: onnx.TensorProto) -> bytes:
        entries = {entry.key: as_text(entry.value) for entry in tensor.external_data}
        location = entries.get("location", "")
        return read_beside(self.folder, location, entries.get("offset", 0), byte_size(tensor), _label(tensor))


def byte_size(tensor: onnx.TensorProto) -> int:
    return (math.prod(tensor.dims) * dtype_bits(tensor.data_type) + 7) // 8


def _contents(tensor: onnx.TensorProto) -> bytes:
    """Less its name, which says nothing of its numbers."""
    listed = {field: getattr(tensor, field) for field in _DATA_FIELDS if getattr(tensor, field)}
    return bytes(onnx.TensorProto(**listed).SerializeToString() if listed else tensor.raw_data)


def _label(tensor: Any) -> str:
    return quoted(as_text(tensor.name)) if tensor.name else "this constant"
