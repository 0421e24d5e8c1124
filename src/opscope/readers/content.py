"""The bytes of a model, from a file, a buffer or a pasted string."""

import errno
import gzip
import io
import shutil
import stat
import zlib
from dataclasses import dataclass
from pathlib import Path

from opscope.ir import OpscopeError
from opscope.ir.errors import printable
from opscope.ir.limits import MAX_DECOMPRESSED_BYTES
from opscope.readers.foreign import HEAD_BYTES, refuse_foreign

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**20
# Gzip data that unpacks to more than this is measured before it is kept.
_UNCHECKED_BYTES = 2**26
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL)


@dataclass(frozen=True)
class Content:
    """`name` is the file's, or empty. `folder` is where external weights may be, and nowhere else."""

    data: bytes
    name: str = ""
    folder: Path | None = None

    def text(self) -> str:
        try:
            return self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise OpscopeError(f"the text is not UTF-8 (at byte {error.start}): save it as UTF-8") from None


def read_file(path: Path) -> Content:
    try:
        if path.is_dir():
            raise OpscopeError("this is a folder: name the model file in it")
        if not stat.S_ISREG(path.stat().st_mode):
            raise OpscopeError("it is a pipe or a device, not a file")
        with path.open("rb", buffering=0) as file:
            # A file of weights alone may be larger than the memory.
            refuse_foreign(file.read(HEAD_BYTES))
            file.seek(0)
            data = file.readall()
    except (OSError, ValueError) as error:
        if isinstance(error, ValueError) or error.errno in _NO_SUCH_FILE:
            raise OpscopeError("there is no such file") from None
        raise OpscopeError(f"the file cannot be read: {error.strerror}") from None
    return Content(decompressed(data), path.name, path.absolute().parent)


def decompressed(data: bytes) -> bytes:
    """The data, unpacked if it is gzip. What is over the limit is refused without being held in memory."""
    if not data.startswith(_GZIP_MAGIC):
        return data
    plain = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=(packed := io.BytesIO(data))) as file:
            while plain.tell() < _UNCHECKED_BYTES and plain.write(file.read(_CHUNK_BYTES)):
                pass
            if file.peek(1):
                _check_size(file, packed.tell(), data)
                file.seek(plain.tell())
                shutil.copyfileobj(file, plain, _CHUNK_BYTES)
    except EOFError:
        raise OpscopeError("the gzip data is cut off") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise OpscopeError(f"the gzip data is damaged: {printable(str(error))}") from None
    return plain.getvalue()


def _check_size(file: gzip.GzipFile, packed_so_far: int, data: bytes) -> None:
    # The trailer's size is of the last member only, modulo 4 GB, and is noise in a file that is cut off.
    # So it is believed only if the rate so far agrees; otherwise the rest is unpacked and thrown away.
    declared = int.from_bytes(data[-4:], "little")
    projected = file.tell() * len(data) // packed_so_far
    if min(declared, projected) > MAX_DECOMPRESSED_BYTES or _skipped(file) > MAX_DECOMPRESSED_BYTES:
        raise OpscopeError(
            f"it unpacks to more than {MAX_DECOMPRESSED_BYTES:,} bytes, which is opscope's limit"
        )


def _skipped(file: gzip.GzipFile) -> int:
    while file.tell() <= MAX_DECOMPRESSED_BYTES and file.read(_CHUNK_BYTES):
        pass
    return file.tell()
