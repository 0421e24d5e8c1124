"""The bytes of a model, from a file, a buffer or a pasted string."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from opscope.ir import OpscopeError
from opscope.ir.limits import MAX_DECOMPRESSED_BYTES

_GZIP_MAGIC = b"\x1f\x8b"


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
        data = path.read_bytes()
    except FileNotFoundError:
        raise OpscopeError("there is no such file") from None
    except IsADirectoryError:
        raise OpscopeError("this is a folder: name the model file in it") from None
    except (OSError, ValueError) as error:
        raise OpscopeError(f"the file cannot be read: {error}") from None
    return Content(decompressed(data), path.name, path.absolute().parent)


def decompressed(data: bytes) -> bytes:
    if not data.startswith(_GZIP_MAGIC):
        return data
    inflater = zlib.decompressobj(wbits=31)
    try:
        plain = inflater.decompress(data, MAX_DECOMPRESSED_BYTES)
    except zlib.error as error:
        raise OpscopeError(f"the gzip data is damaged: {error}") from None
    if inflater.unconsumed_tail:
        raise OpscopeError(
            f"it unpacks to more than {MAX_DECOMPRESSED_BYTES:,} bytes, which is opscope's limit"
        )
    if not inflater.eof:
        raise OpscopeError("the gzip data is cut off")
    return plain
