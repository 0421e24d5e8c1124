"""A file of weights, of which only the parts that are asked for are read."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from opscope.formats.content import Content
from opscope.ir import OpscopeError
from opscope.ir.constants import ExternalData
from opscope.ir.errors import printable, quoted


class StoredFile:
    """On disk, or in memory if it came as bytes or was packed."""

    def __init__(self, place: Path | bytes) -> None:
        self._place = place
        self._stamp = self._stamp_now()

    @staticmethod
    def of(content: Content) -> "StoredFile":
        return StoredFile(content.whole_at or content.data)

    def _stamp_now(self) -> tuple[int, int] | None:
        try:
            status = self._place.stat() if isinstance(self._place, Path) else None
        except OSError:
            return None
        return status and (status.st_size, status.st_mtime_ns)

    def has_changed(self) -> bool:
        return self._stamp != self._stamp_now()

    def open(self) -> BinaryIO:
        return self._place.open("rb") if isinstance(self._place, Path) else io.BytesIO(self._place)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """For a library that takes only a path."""
        if isinstance(self._place, Path):
            yield self._place
            return
        with TemporaryDirectory(prefix="opscope-", ignore_cleanup_errors=True) as folder:
            (path := Path(folder, "weights")).write_bytes(self._place)
            yield path

    def check_unchanged(self) -> None:
        if self.has_changed():
            raise OpscopeError(
                f"{quoted(str(self._place))} has changed or gone since it was read: load it again"
            )

    def read(self, offset: int, size: int) -> bytes:
        self.check_unchanged()
        try:
            with self.open() as file:
                if offset < 0 or offset + size > file.seek(0, io.SEEK_END):
                    raise OpscopeError("the file is cut off before the end of this tensor")
                file.seek(offset)
                return file.read(size)
        except OSError as error:
            raise OpscopeError(f"the file cannot be read: {error.strerror}") from None

    def data(self, read: Callable[[], NDArray[Any]]) -> ExternalData:
        return ExternalData(read, self.has_changed)


@dataclass(frozen=True, eq=False)
class Extent:
    """An array that lies in a file as it does in memory. `dtype` is a name of NumPy's or of ml_dtypes'."""

    file: StoredFile
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def __call__(self) -> NDArray[Any]:
        import ml_dtypes  # Slow to import, and not needed to draw.

        try:
            dtype = np.dtype(getattr(ml_dtypes, self.dtype, self.dtype))
            data = self.file.read(self.offset, math.prod(self.shape) * dtype.itemsize)
            return np.frombuffer(data, dtype).reshape(self.shape)
        except (TypeError, ValueError):
            raise OpscopeError(f"data of the type {printable(self.dtype)} has no NumPy form") from None
