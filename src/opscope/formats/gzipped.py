"""Unpacking gzip, within the limit on size."""

import gzip
import io
import re
import shutil
import zlib
from itertools import chain

from opscope.ir import OpscopeError
from opscope.ir.errors import printable
from opscope.ir.limits import MAX_DECOMPRESSED_BYTES

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**20
# How far Python's gzip may have read past what it has unpacked.
_READ_AHEAD_BYTES = 2**17
# Data that unpacks to more than this is measured before it is kept.
_UNCHECKED_BYTES = 2**26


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
    # A trailer's size is modulo 4 GB, and is noise in a file that is cut off. So the sizes are believed
    # only if the rate so far agrees; otherwise the rest is unpacked and thrown away.
    projected = file.tell() * len(data) // max(1, packed_so_far - _READ_AHEAD_BYTES)
    is_declared = projected > MAX_DECOMPRESSED_BYTES and _declared(data) > MAX_DECOMPRESSED_BYTES
    if is_declared or _skipped(file) > MAX_DECOMPRESSED_BYTES:
        raise OpscopeError(
            f"it unpacks to more than {MAX_DECOMPRESSED_BYTES:,} bytes, which is opscope's limit"
        )


def _declared(data: bytes) -> int:
    """The sum of the sizes that end the members, which are known by a header like the first but in time."""
    header = re.compile(re.escape(data[:4]) + b"...." + re.escape(data[8:10]), re.S)
    ends = chain((found.start() for found in header.finditer(data, 4)), [len(data)])
    return sum(int.from_bytes(data[end - 4 : end], "little") for end in ends)


def _skipped(file: gzip.GzipFile) -> int:
    while file.tell() <= MAX_DECOMPRESSED_BYTES and file.read(_CHUNK_BYTES):
        pass
    return file.tell()
