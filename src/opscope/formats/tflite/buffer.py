"""A file's bytes for the bindings, which trust every offset and length that they read.

FlatBuffers may point at one table or string any number of times, so a small file could stand for a huge
model. All that is decoded is therefore counted against an allowance in proportion to the file.
"""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opscope.ir import OpscopeError
from opscope.ir.limits import MAX_NODES

# What the bindings raise on an offset that leads nowhere.
BINDING_ERRORS = (struct.error, IndexError, TypeError, ValueError, OverflowError)
DAMAGED = "the file is cut off or damaged"
# An offset to a table, and the table's own to its layout.
_LEAST_TABLE_BYTES = 8


class _StrictBytes(np.ndarray[Any, np.dtype[np.uint8]]):
    """The bindings read a string with a slice, which would quietly end where the file does."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) and (index.stop or 0) > len(self):
            raise IndexError(index)
        return super().__getitem__(index)


class Buffer:
    def __init__(self, data: bytes) -> None:
        self.bytes = np.frombuffer(data, np.uint8).view(_StrictBytes)
        self._allowance = 4 * len(data) + 2**20

    def spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise OpscopeError(f"{DAMAGED}: it describes far more than it holds")

    def tables(self, table: Any, field: str) -> Iterator[Any]:
        count = getattr(table, f"{field}Length")()
        self.spend(count * _LEAST_TABLE_BYTES)
        if count > 4 * MAX_NODES:
            raise OpscopeError(f"the file lists {count:,} {field.lower()}, which is past opscope's limit")
        return map(getattr(table, field), range(count))

    def numbers(self, table: Any, field: str) -> list[Any]:
        vector = self.array(table, field)
        self.spend(vector.nbytes)
        return list(vector.tolist())

    def array(self, table: Any, field: str) -> NDArray[Any]:
        """A view of the file, not a copy."""
        vector = getattr(table, f"{field}AsNumpy")()
        # An absent vector is 0.
        return np.empty(0, np.uint8) if isinstance(vector, int) else vector

    def stretch(self, offset: int, size: int) -> NDArray[np.uint8]:
        """Bytes stored past the FlatBuffer, at `offset` from the start of the file."""
        return np.asarray(self.bytes[offset : offset + size])

    def offset_of(self, view: NDArray[Any]) -> int:
        return int(view.ctypes.data - self.bytes.ctypes.data)

    def text(self, raw: bytes | None) -> str:
        self.spend(len(raw or b""))
        return (raw or b"").decode(errors="replace")
