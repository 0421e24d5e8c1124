"""Checksums of the weights that stay in a user's object, which keeps no count of the writes to it."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from opscope.ir import OpscopeError
from opscope.ir.constants import LiveData, Unwatched

# So loading stays quick at any size. Small weights, which a training step changes too, are always watched.
_MOST_BYTES, _SMALL_BYTES = 128 * 2**20, 16 * 2**10


class Watcher:
    """For the weights of one model."""

    def __init__(self) -> None:
        self._bytes_left = _MOST_BYTES

    def watch(self, holder: object, size: int, read: Callable[[], Any]) -> Callable[[], bool]:
        """Tells whether `holder` has changed since now. `read` gives its `size` bytes, or an array."""
        if size > max(self._bytes_left, _SMALL_BYTES):
            return Unwatched(holder)
        self._bytes_left -= size
        return _Checksum(read)

    def live(self, array: Any, read: Callable[[], Any]) -> LiveData:
        """The `data` of a weight that `read` takes from an array of any framework."""
        # Frameworks have no common word for the size of an element.
        return LiveData(read, self.watch(array, 4 * int(np.prod([*map(int, array.shape)])), read))


class _Checksum:
    def __init__(self, read: Callable[[], Any]) -> None:
        self._read = read
        self._first = self._present()

    def _present(self) -> int | None:
        # A weight with no data is refused when it is asked for.
        with suppress(OpscopeError, RuntimeError, TypeError, ValueError):
            contents = self._read()
            return zlib.crc32(contents if isinstance(contents, bytes) else np.asarray(contents).tobytes())
        return None

    def __call__(self) -> bool:
        return self._present() != self._first

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds its own numbers, which are the model's only if they have not changed by now."""
        return partial, (bool, self())
